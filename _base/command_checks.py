"""Find a folder's checks that are not tox envs: those in its settings, its recipes and its hooks.

A green run uses this, so it imports only the standard library, and compiles no regex on import.
"""

import posixpath
import re
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePath
from typing import NamedTuple

from parrot._base.console import warn_once
from parrot._base.errors import SetupError
from parrot._base.folder_files import Read, may_have_setting, reader, tox_config_in
from parrot._base.options import Collection, CommandCheck

JUSTFILES = ("justfile", "Justfile", ".justfile")
MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_MOST_INCLUDES = 20
# A recipe that needs an argument cannot be run by its name alone, and so has no other parameters.
_OPTIONAL_PARAMETER = r"""\*\$?[\w-]+|[$+*\w-]+=(?:'[^'\n]*'|"[^"\n]*"|[^\s:'"]+)"""


class _RecipeRunner(NamedTuple):
    program: str
    files: tuple[str, ...]
    recipe: str
    """A regex for the start of the line that defines the recipe NAME."""
    include: str
    """A regex for the start of a line that includes another file, whose path is its group."""


_RUNNERS = (
    _RecipeRunner(
        "make",
        MAKEFILES,
        r"(?:[\w.-]+ +)*NAME(?: +[\w.-]+)* *:(?!:?=)",
        r"-?include +(\S+)",
    ),
    _RecipeRunner(
        "just",
        JUSTFILES,
        rf"alias +NAME *:=|@?NAME(?: +(?:{_OPTIONAL_PARAMETER}))* *:(?!=)",
        r"import\?? +['\"](.+?)['\"]",
    ),
)
"""Of two recipes with one name, the later runner's counts."""


def checks_in(folder: Path) -> dict[str, CommandCheck]:
    """Return a folder's command checks by their names.

    Wrong settings only draw a warning here, since they must not turn a green check red.
    """
    read = reader(folder)
    try:
        return found_checks(read) | configured_checks(read, folder)
    except SetupError as error:
        warn_once(str(error))
        return found_checks(read)


def configured_checks(read: Read, folder: PurePath) -> dict[str, CommandCheck]:
    """Return the checks that a folder's settings list. Raise SetupError if those are wrong."""
    if not may_have_setting(read, "(checks|command)"):
        return {}
    from parrot._base.settings import CharmSettings  # which other charms need not load

    return {each.name: each for each in CharmSettings.read(read, folder).checks}


def means_to_list_checks(read: Read) -> bool:
    """Return whether a folder's settings list any check, or would if they could be read."""
    try:
        return bool(configured_checks(read, PurePath()))
    except SetupError:
        return True


def has_checks(read: Read) -> bool:
    return bool(tox_config_in(read) or found_checks(read)) or means_to_list_checks(read)


def found_checks(read: Read) -> dict[str, CommandCheck]:
    """Return the usual recipes and the hooks of a folder, unless it has a tox configuration."""
    if tox_config_in(read):
        return {}
    found = {}
    for runner in _RUNNERS:
        text = "\n".join(_recipe_files(read, runner))
        for kind in (Collection.LINT, Collection.STATIC, Collection.UNIT):
            if text and re.search(f"(?m)^(?:{runner.recipe.replace('NAME', kind)})", text):
                command = f"{runner.program} {kind}"
                found[kind.value] = CommandCheck(kind.value, command, kind, is_named=False)
    if read(".pre-commit-config.yaml"):
        name = "pre-commit" if "lint" in found else "lint"
        found[name] = CommandCheck(name, "pre-commit run --all-files", is_named=False)
    return found


def _recipe_files(read: Read, runner: _RecipeRunner) -> Iterator[str]:
    """Yield the text of the file that a runner would read, and of those that it includes."""
    wanted = [name for name in runner.files if read(name)][:1]
    for name in wanted:
        text = (read(name) or b"").decode("utf-8-sig", errors="replace")
        yield text
        if len(wanted) < _MOST_INCLUDES:
            included = re.findall(f"(?m)^{runner.include}", text)
            wanted += (posixpath.join(posixpath.dirname(name), each) for each in included)


def check_for(
    command: str, collection: Collection, known: Mapping[str, CommandCheck]
) -> CommandCheck:
    """Return the check for `--command`. If the folder has it already, it keeps its name."""
    if not command.strip():
        raise SetupError("the command is empty; give the one that runs the check")
    for each in known.values():
        if each.command.split() == command.split() and each.collection is collection:
            return each._replace(is_named=True)
    import zlib  # which a tox env need not load

    # The name is public, and so has no variable's or option's value, which may be a secret.
    start = re.match(r"\s*(?:\w+=[\w./:-]*\s+)*((?:[a-z./_][a-z./_-]*(?:\s+|$)){0,2})", command)
    words = "-".join(re.findall("[a-z]+", start[1] if start else ""))[:30].strip("-") or "command"
    # Each command has a row and a commit of its own, so no two may share a name.
    digest = zlib.crc32(command.strip().encode(errors="replace"))
    return CommandCheck(f"{words}-{digest:08x}"[:-3], command.strip(), collection)
