"""Turn the checks of CI's jobs into entries for `[tool.parrot.checks]`, and add them to a file."""

import json
import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path, PurePosixPath

from parrot._base.charm import METADATA_FILES, slug, tox_config
from parrot._base.command_checks import checks_in, configured_checks
from parrot._base.errors import ParrotError, SetupError
from parrot._base.folder_files import reader
from parrot._base.settings import CharmSettings
from parrot._checks.commands import text_of
from parrot._workflows.job_checks import JobCheck, in_folder
from parrot._workflows.step_commands import QUICK, checks_in_command, commands_of


@dataclass(frozen=True)
class Proposal:
    """A check of CI's, as an entry in the settings of a charm or of the repository's root."""

    source: JobCheck
    owner: Path
    name: str
    command: str
    is_run_already: bool


def proposals_for(
    checks: Sequence[JobCheck], root: Path, charms: Collection[Path]
) -> list[Proposal]:
    """Return an entry for each usable check once, in the nearest charm above it or the root."""
    proposals: list[Proposal] = []
    known = {call for folder in {root, *charms} for call in _calls_of_its_checks(folder)}
    seen = []
    for check in (each for each in checks if not each.why_not):
        folder = root / check.folder
        owner = next(each for each in (folder, *folder.parents) if each in (root, *charms))
        command = in_folder(folder.relative_to(owner).as_posix(), check.command)
        calls = _checking_calls(command, owner)
        if calls in seen:
            continue
        seen.append(calls)
        taken = {each.name for each in proposals if each.owner == owner}
        name = next(each for each in _names(check, owner, command) if each not in taken)
        # An entry of this name is the person's own wording of the same check.
        is_run = calls <= known or name in configured_checks(reader(owner), owner)
        proposals.append(Proposal(check, owner, name, command, is_run))
    return proposals


def _calls_of_its_checks(folder: Path) -> Iterator[tuple[str, ...]]:
    for check in checks_in(folder).values():
        yield from _checking_calls(check.command, folder)


def _checking_calls(command: str, folder: Path) -> set[tuple[str, ...]]:
    """Return the folder and the words of each call that checks, or else of the whole command."""
    calls = set()
    for argv, cwd in commands_of({"run": command}, folder):
        place = posixpath.normpath(cwd)
        if argv[0] in ("make", "just") and all(re.fullmatch(r"\w[\w-]*", each) for each in argv):
            calls |= {(place, argv[0], target) for target in argv[1:]}
        elif checks_in_command(tuple(argv)):
            calls.add((place, *argv))
    return calls or {(str(folder), command)}


def _names(check: JobCheck, owner: Path, command: str) -> Iterator[str]:
    """Yield names for a check, the best first. None hides a tox env or one of the usual recipes."""
    name = slug(check.name)[:60] or "check"
    if re.match(r"cd docs?\b", command) and "doc" not in name:
        name = f"docs-{name}"
    is_an_env = re.search(rf"(testenv:|env\.).*\b{name}\b".encode(), tox_config(owner))
    if is_an_env or (name in QUICK and (tox_config(owner) or command.split()[1:] != [name])):
        name = f"ci-{name}"
    yield name
    if check.folder != ".":
        yield f"{name}-{slug(PurePosixPath(check.folder).name)[:30]}"
    yield from (f"{name}-{number}" for number in count(2))


def settings_file(owner: Path) -> Path:
    """Return the file that holds a folder's settings, or that should."""
    project, own = owner / "pyproject.toml", owner / "parrot.toml"
    return project if project.is_file() and not (project.is_symlink() or own.exists()) else own


def entries_text(proposals: Sequence[Proposal]) -> str:
    """Return the TOML for one folder's entries."""
    file = settings_file(proposals[0].owner)
    text = text_of(file)
    has_bare_keys = re.search(r"(?m)^\s*[^#\s]", text) and not re.search(r"(?m)^\s*\[?tool\b", text)
    table = "checks" if file.name == "parrot.toml" and has_bare_keys else "tool.parrot.checks"
    return "\n".join(
        f"[{table}.{each.name}]\n"
        f"command = {_as_toml(each.command)}\n"
        f'collection = "{each.source.collection}"\n'
        for each in proposals
    )


def _as_toml(text: str) -> str:
    if "\n" in text and "'''" not in text and text.replace("\n", "").isprintable():
        return f"'''\n{text}\n'''"
    return json.dumps(text, ensure_ascii=False)


def addition_for(proposals: Sequence[Proposal]) -> bytes:
    """Return what to append to a folder's settings file. Raise an error if that would break it."""
    owner = proposals[0].owner
    file, read = settings_file(owner), reader(owner)
    old, text = read(file.name) or b"", entries_text(proposals)
    if old:
        text = ("\n" if old.endswith(b"\n") else "\n\n") + text
    else:
        text = _licence_header(owner) + text
    addition = text.replace("\n", "\r\n" if b"\r\n" in old else "\n").encode()
    try:
        CharmSettings.read(lambda name: old + addition if name == file.name else read(name), owner)
    except SetupError as error:
        raise ParrotError(
            f"nothing was written, since the checks cannot go at the end of {file} ({error}); "
            "run `parrot init` without --add-checks, and add them by hand"
        ) from None
    return addition


def _licence_header(folder: Path) -> str:
    """Return the header of a neighbouring file, since CI may want one in a new file too."""
    for name in ("tox.ini", *METADATA_FILES, "Makefile", ".licenserc.yaml"):
        lines = text_of(folder / name).splitlines(keepends=True)
        header = "".join(takewhile(lambda line: line.startswith("#"), lines))
        if "Copyright" in header:
            return f"{header}\n"
    return ""
