"""Find the files that define a charm's checks, which no fix may edit.

`publish` uses this and runs none of the charm's code, so the files are only read.
"""

import configparser
import os
import re
import shlex
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from parrot._base.folder_files import Read
from parrot._checks.calls import hooks_in, launched, script_of
from parrot._checks.checker import Role
from parrot._checks.commands import UNKNOWN, Command, option_values, with_its_checker
from parrot._checks.script_inputs import Surroundings

_CHARM = Path("/up/up/up/up/charm")
"""Where the charm is taken to be, with room for paths that lead out of it."""
_OWN_FILES = re.compile(
    r"(?:.*/)?(?:src|lib|hooks|reactive)/.*|(?:.*/)?(?:unit_)?tests?/(?:.*\.py|(?:.*/)?test[^/]*)"
)
"""A check may run these, and a fix must still be able to repair them."""
_TOOLING = re.compile(r"(?i)(scripts?|ci|tools|hack)/.*|.*(makefile|justfile|\.mk|\.just)")
"""These are not the charm's own, even as `scripts/lib/common.sh` or `src/Makefile`."""
_SETTINGS_OPTIONS = ("-c", "--config", "--config-file", "--rcfile", "--ignore-path")
_CODESPELLS_OPTIONS = ("-I", "--ignore-words", "-x", "--exclude-file", "-D", "--dictionary")
_COMMAND_KEYS = ("commands_pre", "commands", "commands_post")


def defining_files(read: Read, lines: Sequence[str]) -> set[str]:
    """Return the recipes, scripts and settings behind tox, the hooks and these shell lines.

    The paths start from the charm's folder. A file that is looked for and absent counts too, since
    a new GNUmakefile would take the place of a Makefile.
    """
    texts: dict[str, str | None] = {}

    def noting(path: Path) -> str | None:
        name = os.path.relpath(path, _CHARM)
        if not Path(os.path.normpath(path)).is_relative_to("/up") or UNKNOWN in name:
            return None
        if name not in texts:
            try:
                data = read(name)
            except (OSError, ValueError):  # What a script takes for a path may be no file's name.
                return None
            texts[name] = None if data is None else data.decode("utf-8-sig", errors="replace")
        return texts[name]

    hooks = hooks_in(_text(read, ".pre-commit-config.yaml"))
    entries = [(line, ".") for line in (*lines, *(hook.get("entry", "") for hook in hooks))]
    for line, folder in (*entries, *_of_tox(read)):
        for argv, cwd in launched(["sh", "-c", line], _CHARM / folder, Surroundings(noting)):
            if script_of(argv):
                noting(cwd / script_of(argv))
            for name in _settings_named_by(argv):
                noting(cwd / name)
    return {name for name in texts if _TOOLING.fullmatch(name) or not _OWN_FILES.fullmatch(name)}


def _settings_named_by(argv: Sequence[str]) -> list[str]:
    """Return the files of settings or of words that a call gives its checker."""
    call = with_its_checker(Command("", tuple(argv[:1]), tuple(argv[1:])))
    if not call.checker or call.role is Role.TESTS:
        return []
    own = _CODESPELLS_OPTIONS if call.calls("codespell") else ()
    return option_values(call.args, *_SETTINGS_OPTIONS, *own)


def _text(read: Read, name: str) -> str:
    return (read(name) or b"").decode("utf-8-sig", errors="replace")


def _of_tox(read: Read) -> Iterator[tuple[str, str]]:
    """Yield each command in the charm's tox configuration, with the folder that it runs in."""
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    for name in ("tox.ini", "setup.cfg"):
        with suppress(configparser.Error):
            parser.read_string(_text(read, name))
    for section in parser.values():
        folder = _substituted(section.get("change_dir", section.get("changedir", ".")), parser)
        text = "\n".join(section.get(key, "") for key in _COMMAND_KEYS).replace("\\\n", " ")
        for line in filter(None, _substituted(text, parser).splitlines()):
            yield re.sub(r"^([\w,!-]+: )?[-! ]*", "", line), folder
    for name in ("tox.toml", "pyproject.toml"):
        with suppress(tomllib.TOMLDecodeError):
            for words in _toml_commands(tomllib.loads(_text(read, name))):
                yield shlex.join(_substituted(word, parser) for word in words), "."


def _toml_commands(table: dict[str, object]) -> Iterator[list[str]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _toml_commands(value)
        elif key in _COMMAND_KEYS and isinstance(value, list):
            commands = (each for each in value if isinstance(each, list))
            yield from ([word for word in each if isinstance(word, str)] for each in commands)


def _substituted(text: str, parser: configparser.ConfigParser) -> str:
    """Return a tox setting with the charm's folder, other settings and defaults filled in."""

    def setting(reference: re.Match[str]) -> str:
        value = parser.get(reference[1], reference[2], fallback="")
        return (
            value if reference[2] in _COMMAND_KEYS else " ".join(value.replace("\\", " ").split())
        )

    for _ in range(3):
        text = re.sub(r"\{\[(.+?)\](\w+)\}", setting, text)
    text = re.sub(r"\{(toxinidir|tox_root)\}", str(_CHARM), text).replace("{/}", "/")
    return re.sub(r"\{(?:posargs:?|env:\w+:)([^{}]*)\}", r"\1", text)
