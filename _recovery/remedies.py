"""What a person can do about the findings that parrot leaves on purpose."""

import configparser
import posixpath
import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress

from parrot._base.errors import Refused
from parrot._checks.checker import WARNING, Role
from parrot._checks.checkers import BY_NAME
from parrot._checks.env_kinds import format_commands
from parrot._checks.failure import Failure
from parrot._gate.policy import path_refusal
from parrot._gate.site import Site
from parrot._gate.spelling import reported_typos

_KEY = "ignore-words-list"
_INI_FILES = (".codespellrc", "setup.cfg")  # the first one overrides the rest
_MAX_WORDS = 10


def remedies(site: Site) -> list[str]:
    """Return a note for each kind of finding in the site's log that is left to a person."""
    return [*_files_out_of_reach(site), *_spelling(site), *_hidden_fixers(site)]


def is_all_in_ci_files(failure: Failure) -> bool:
    """Return whether the failure lies wholly under `.github/`, where no edit could be kept."""
    found = [
        each for each in failure.log.diagnostics if BY_NAME[each.tool].role is not Role.WRAPPER
    ]
    errors = [each for each in found if each.code != WARNING] or found
    paths = [each.path for each in errors] or failure.rewritten
    is_all_known = bool(paths) and not failure.log.unlisted
    return is_all_known and all(".github" in path.split("/") for path in paths)


def _files_out_of_reach(site: Site) -> Iterator[str]:
    reported = dict.fromkeys(each.path for each in site.log.diagnostics if each.path)
    paths = (posixpath.normpath(site.in_repository(site.located(path))) for path in reported)
    if refusals := list(filter(None, (path_refusal(path, site.policy) for path in paths))):
        yield f"The check complains about files that no fix may touch: {'; '.join(refusals[:3])}."


def _hidden_fixers(site: Site) -> Iterator[str]:
    # No fixer mends a plain error, such as a file that does not parse.
    reporters = dict.fromkeys(each.tool for each in site.log.diagnostics if each.code != "error")
    tools = [name for name in reporters if BY_NAME[name].fixing]
    hidden = [name for name in tools if not site.toolchain.commands(name)]
    if hidden and not format_commands(site.toolchain.envs):
        yield (
            f"Parrot cannot see how the check calls {' and '.join(hidden)}. To have such findings "
            "fixed, call the tool directly, or add a tox env named fmt that makes the fixes."
        )


def _spelling(site: Site) -> Iterator[str]:
    left = {each.word: each for each in reversed(reported_typos(site)) if each.doubt}
    for each in list(reversed(left.values()))[:_MAX_WORDS]:
        yield (
            f'Parrot left "{each.word}" in {each.path}:{each.line} alone, because {each.doubt}. '
            f"If it is a typo, change it wherever it is used. codespell suggests {each.suggestions}"
        )
    if left:
        words = sorted({word.lower() for word in left})
        yield f"If it is meant to be so, have codespell accept it. {_ignore_line(site, words)}"


def _ignore_line(site: Site, words: Sequence[str]) -> str:
    """Return how to add the words to the list that the charm keeps, with what that has already."""
    on_the_command = f"Add to the codespell command:\n--{_KEY}={','.join(words)}"
    for command in site.toolchain.commands("codespell"):
        if file := re.search(r" (?:-I|--ignore-words)[ =](\S+)", str(command)):
            return f"Add to {file[1].removeprefix(f'{site.path}/')}:\n" + "\n".join(words)
        has_other_settings = re.search(r" --(toml|config)[ =]", str(command))
        if has_other_settings or site.toolchain.envs[command.env].cwd != site.path:
            return on_the_command
    for name in _INI_FILES:
        parser = configparser.ConfigParser(interpolation=None, strict=False)
        with suppress(Refused, configparser.Error):
            parser.read_string(site.read(name))
        if parser.has_section("codespell"):
            listed = _joined(parser["codespell"].get(_KEY, ""), words)
            return f"Under [codespell] in {name}, set:\n{_KEY} = {listed}"
    with suppress(Refused, ValueError, KeyError):
        table = tomllib.loads(site.read("pyproject.toml"))["tool"]["codespell"]
        listed = _joined(table.get(_KEY, ""), words)
        return f'Under [tool.codespell] in pyproject.toml, set:\n{_KEY} = "{listed}"'
    return on_the_command


def _joined(listed: str | list[str], words: Sequence[str]) -> str:
    known = listed if isinstance(listed, list) else re.findall(r"[^\s,]+", listed)
    return ",".join(dict.fromkeys([*known, *words]))
