"""Tell a person why a word that a checker reports is left, and what they can do."""

import configparser
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from parrot._base.errors import Refused
from parrot._gate.site import Site
from parrot._gate.spelling import reported_words
from parrot._gate.spelling.acceptance import acceptances
from parrot._gate.spelling.misspellings import Misspelling
from parrot._gate.word_lists import LIST_SETTING

_MOST_EXPLAINED = 10
_INI_FILES = (".codespellrc", "setup.cfg")  # the first one overrides the rest


def advice_on_words(site: Site) -> Iterator[str]:
    """Yield a note for each word that is left, and one for each list that could accept them."""
    left = [each for each in reported_words(site) if each.doubt]
    yield from _on_codespells(site, [each for each in left if each.tool == "codespell"])
    yield from _on_the_others(site, [each for each in left if each.tool != "codespell"])


def _on_the_others(site: Site, left: Sequence[Misspelling]) -> Iterator[str]:
    judged = acceptances(site, left)
    obstacles = {each.word: each.obstacle for each in judged}
    first = {each.word: each for each in reversed(left)}
    for word in list(dict.fromkeys(each.word for each in left))[:_MOST_EXPLAINED]:
        typo = first[word]
        note = f'Parrot left "{word}" in {typo.path}:{typo.line} alone, because {typo.doubt}.'
        if obstacles.get(word):
            note += f" It is not added to a word list, because {obstacles[word]}."
        yield note + (f" It may stand for: {typo.suggestions}" if typo.suggestions else "")
    by_list = defaultdict(list)
    for each in judged:
        if each.word_list:
            by_list[each.word_list].append(each.word)
    for path, words in by_list.items():
        yield f"Add those that are meant to be so to {path}:\n" + "\n".join(words)


def _on_codespells(site: Site, typos: Sequence[Misspelling]) -> Iterator[str]:
    left = {each.word: each for each in reversed(typos)}
    for each in list(reversed(left.values()))[:_MOST_EXPLAINED]:
        yield (
            f'Parrot left "{each.word}" in {each.path}:{each.line} alone, because {each.doubt}. '
            f"If it is a typo, change it wherever it is used. codespell suggests {each.suggestions}"
        )
    if left:
        words = sorted({word.lower() for word in left})
        yield f"If it is meant to be so, have codespell accept it. {_ignore_line(site, words)}"


def _ignore_line(site: Site, words: Sequence[str]) -> str:
    """Return how to add the words to the list that the charm keeps, with what that has already."""
    on_the_command = f"Add to the codespell command:\n--{LIST_SETTING}={','.join(words)}"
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
            listed = _joined(parser["codespell"].get(LIST_SETTING, ""), words)
            return f"Under [codespell] in {name}, set:\n{LIST_SETTING} = {listed}"
    with suppress(Refused, ValueError, KeyError):
        table = tomllib.loads(site.read("pyproject.toml"))["tool"]["codespell"]
        listed = _joined(table.get(LIST_SETTING, ""), words)
        return f'Under [tool.codespell] in pyproject.toml, set:\n{LIST_SETTING} = "{listed}"'
    return on_the_command


def _joined(listed: str | list[str], words: Sequence[str]) -> str:
    known = listed if isinstance(listed, list) else re.findall(r"[^\s,]+", listed)
    return ",".join(dict.fromkeys([*known, *words]))
