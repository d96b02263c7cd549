"""What a person can do about the misspellings that parrot leaves."""

import configparser
import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress

from parrot._base.errors import Refused
from parrot._gate.site import Site

_KEY = "ignore-words-list"
_INI_FILES = (".codespellrc", "setup.cfg")  # the first one overrides the rest
_MAX_WORDS = 10


def spelling_remedies(site: Site) -> Iterator[str]:
    left = {each.word: each for each in reversed(site.misspellings()) if each.doubt}
    for each in list(reversed(left.values()))[:_MAX_WORDS]:
        yield (
            f'Parrot left "{each.word}" in {each.path}:{each.line} alone, because {each.doubt}. '
            f"If it is a typo, change it wherever it is used. codespell suggests {each.suggestions}"
        )
    if left:
        words = sorted({word.lower() for word in left})
        yield f"If it is meant to be so, have codespell accept it. {_ignore_line(site, words)}"


def _ignore_line(site: Site, words: Sequence[str]) -> str:
    """The line goes where the charm keeps its list, and holds what that list already has."""
    for command in site.toolchain.commands("codespell"):
        if file := re.search(r"(?:-I|--ignore-words)[ =](\S+)", str(command)):
            name = file[1].removeprefix(f"{site.path}/")
            return f"Add to {name}:\n" + "\n".join(words)
    for name in _INI_FILES:
        parser = configparser.ConfigParser(interpolation=None, strict=False)
        with suppress(Refused, configparser.Error):
            parser.read_string(site.read(name))
        if parser.has_section("codespell"):
            listed = _joined(parser["codespell"].get(_KEY, ""), words)
            return f"Under [codespell] in {name}, set:\n{_KEY} = {listed}"
    try:
        table = tomllib.loads(site.read("pyproject.toml")).get("tool", {}).get("codespell")
    except (Refused, ValueError):
        table = None
    if table is None:  # before Python 3.11, codespell reads no TOML without another package
        return f"Put this in a new file, .codespellrc:\n[codespell]\n{_KEY} = {_joined('', words)}"
    listed = _joined(table.get(_KEY, ""), words)
    return f'Under [tool.codespell] in pyproject.toml, set:\n{_KEY} = "{listed}"'


def _joined(listed: str | list[str], words: Sequence[str]) -> str:
    known = listed if isinstance(listed, list) else re.findall(r"[^\s,]+", listed)
    return ",".join(dict.fromkeys([*known, *words]))
