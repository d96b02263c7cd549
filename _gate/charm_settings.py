"""Find a charm's settings that would have no effect, before a fix ignores them.

Only `parrot check` and a run that is about to heal call this, since its errors must neither turn a
green check red nor make `publish` refuse a finished fix.
"""

import difflib
import os
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from parrot._base.charm import METADATA_FILES, tox_config
from parrot._base.command_checks import configured_checks, found_checks, has_checks
from parrot._base.errors import SetupError
from parrot._base.folder_files import reader
from parrot._base.settings import CharmSettings
from parrot._gate.policy import protects

_KEYS = [name.replace("_", "-") for name in CharmSettings._fields]
_TOML_FILES = ("pyproject.toml", "tox.toml", "parrot.toml", ".parrot.toml")
_TABLE = "[tool.parrot]"
_INI_FILES = ("tox.ini", "setup.cfg")
_INI_SECTION = re.compile(r"(?mi)^\[ *((?:tool[.:])?parrot) *\]")
_LISTS_A_CHECK = re.compile(rb"(?m)^\[.*\bchecks?\.")
_TOOL_FOLDERS = {".git", ".tox", ".venv", "venv", "node_modules", "__pycache__"}


def require_effective_settings(
    charm_path: Path, root: Path, rule_names: Collection[str] = ()
) -> None:
    """Raise SetupError for a table that is not read, or an entry that misses what it names."""
    settings, own = CharmSettings.of(charm_path), _settings_file(charm_path).relative_to(root)
    for path, table in _unread_tables(charm_path, root):
        raise SetupError(
            f"{path.relative_to(root)}: parrot does not read {table} there; "
            f"the charm's settings go under [tool.parrot] in {own}"
        )
    for folder in (charm_path, *charm_path.parents):
        if folder.is_relative_to(root) and (folder == charm_path or _has_a_table(folder)):
            _require_matches(folder, root)
    # A name that resembles no rule's may be a retired rule, or one in another PARROT_HOME.
    for name in settings.disable_rules:
        plain = name.lower().replace("-", "_").partition(".")[0]
        close = difflib.get_close_matches(plain, rule_names, n=1, cutoff=0.9)
        if close and name not in rule_names:
            raise SetupError(
                f"{own}: [tool.parrot] disable-rules has {name!r}, which is not a rule; "
                f"did you mean {close[0]}?"
            )


def require_read_checks(folder: Path, root: Path) -> None:
    """Raise SetupError if a folder lists checks wrongly, since it would seem to pass them."""
    configured_checks(reader(folder), folder)
    for path, table in _tables_in(folder):
        if not _is_in_its_place(path, table) and _LISTS_A_CHECK.search(path.read_bytes()):
            raise SetupError(
                f"{os.path.relpath(path, root)}: parrot does not read {table} there; checks go "
                "under [tool.parrot.checks.NAME] in pyproject.toml or parrot.toml"
            )


def _require_matches(folder: Path, root: Path) -> None:
    """Raise SetupError if an entry of a folder's `protect` matches nothing."""
    entries = CharmSettings.of(folder).protect
    paths = list(_paths_in(folder)) if entries else []
    for entry in entries:
        if not any(protects(entry, path) for path in paths):
            raise SetupError(
                f"{_settings_file(folder).relative_to(root)}: [tool.parrot] protect has {entry!r}, "
                f"which matches nothing; {_advice(entry, paths, folder, root)}"
            )


def require_known_envs(cross_check: Sequence[str], envs: Collection[str]) -> None:
    """Raise SetupError if `cross-check` names a check that the charm does not have."""
    for name in cross_check:
        if name not in envs:
            known = ", ".join(envs)
            raise SetupError(f"[tool.parrot] cross-check names {name}, and there are only {known}")


def _settings_file(folder: Path) -> Path:
    own = folder / "parrot.toml"
    return own if own.is_file() else folder / "pyproject.toml"


def _has_a_table(folder: Path) -> bool:
    return (_settings_file(folder), _TABLE) in _tables_in(folder)


def _unread_tables(charm_path: Path, root: Path) -> Iterator[tuple[Path, str]]:
    """Yield each file and table that holds settings meant for this charm, but is not read."""
    yield from (each for each in _tables_in(charm_path) if not _is_in_its_place(*each))
    others = [
        above
        for above in charm_path.parents
        if above.is_relative_to(root)
        # A folder above can be checked itself, and its table is read then.
        and not (_has_a_table(charm_path) or (tox_config(above) and _is_a_charm(above)))
    ]
    if not _is_a_charm(charm_path):  # it stands for the charms below it that have no checks
        below = sorted([*charm_path.glob("*/"), *charm_path.glob("*/*/")])
        others += (each for each in below if _is_a_charm(each) and not has_checks(reader(each)))
    for folder in others:
        for path, table in _tables_in(folder):
            if not _is_in_its_place(path, table) or not _serves_by_itself(folder):
                yield path, table


def _is_in_its_place(path: Path, table: str) -> bool:
    return path.name in ("pyproject.toml", "parrot.toml") and table == _TABLE


def _serves_by_itself(folder: Path) -> bool:
    """Return whether a folder's settings are for checks of its own, or hold for every charm."""
    settings = CharmSettings.of(folder)
    if settings.checks or (found_checks(reader(folder)) and _is_a_charm(folder)):
        return True
    return settings._replace(protect=(), rerun=True) == CharmSettings()


def _is_a_charm(folder: Path) -> bool:
    return any((folder / name).is_file() for name in METADATA_FILES)


def _tables_in(folder: Path) -> Iterator[tuple[Path, str]]:
    for path in filter(Path.is_file, map(folder.joinpath, (*_TOML_FILES, *_INI_FILES))):
        text = path.read_text("utf-8-sig", errors="replace")
        if path.name in _INI_FILES:
            yield from ((path, f"[{name}]") for name in _INI_SECTION.findall(text))
        elif "parrot" in path.name:
            yield path, _TABLE if path.name == "parrot.toml" else "settings"
        else:
            try:
                document = tomllib.loads(text)
            except tomllib.TOMLDecodeError:
                continue  # the tools that read this file report that
            yield from ((path, f"[{name}]") for name in _settings_tables(document, ""))


def _settings_tables(table: Mapping[str, Any], prefix: str) -> Iterator[str]:
    """Yield the dotted names of the tables whose name and keys are like those of parrot's."""
    for key, value in table.items():
        if not isinstance(value, dict):
            continue
        name = prefix + (f'"{key}"' if "." in key else key)
        has_our_name = _is_like(key.rpartition(".")[2], ["parrot"])
        if name == "tool.parrot" or (has_our_name and any(_is_like(k, _KEYS) for k in value)):
            yield name
        else:
            yield from _settings_tables(value, f"{name}.")


def _is_like(word: str, known: Sequence[str]) -> bool:
    return bool(difflib.get_close_matches(word.lower(), known, cutoff=0.8))


def _paths_in(charm_path: Path) -> Iterator[str]:
    """Yield the files and folders on disk, including those that git ignores."""
    for folder, folders, files in charm_path.walk():
        yield from ((folder / name).relative_to(charm_path).as_posix() for name in folders + files)
        folders[:] = (name for name in folders if name not in _TOOL_FOLDERS)


def _advice(entry: str, paths: Sequence[str], charm_path: Path, root: Path) -> str:
    """Say how to correct an entry of `protect` that matches nothing."""
    meant = entry.strip().replace("\\", "/").removeprefix("./")
    for prefix in (charm_path.as_posix(), charm_path.relative_to(root).as_posix()):
        meant = meant.removeprefix("/").removeprefix(f"{prefix.lstrip('/')}/")
    if any(protects(meant, path) for path in paths):
        return f"paths start at the charm's folder and use /, so write {meant!r}"
    close = difflib.get_close_matches(meant, paths, n=1)
    if close:
        return f"did you mean {close[0]!r}?"
    return "paths start at the charm's folder; correct the entry or remove it"
