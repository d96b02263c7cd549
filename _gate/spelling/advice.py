"""Tell a person why a word that a checker reports is left, and what they can do."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from parrot._gate.site import Site
from parrot._gate.spelling import reported_words
from parrot._gate.spelling.acceptance import acceptances
from parrot._gate.spelling.misspellings import Misspelling
from parrot._gate.word_lists import CODESPELL_SETTINGS, LIST_SETTING, codespell_settings, entries

_MOST_EXPLAINED = 10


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
    for name, text in site.texts(CODESPELL_SETTINGS):
        if codespell_settings(name, text) is not None:
            listed = ",".join(dict.fromkeys([*(entries(name, text) or ()), *words]))
            if name == "pyproject.toml":
                return f'Under [tool.codespell] in {name}, set:\n{LIST_SETTING} = "{listed}"'
            return f"Under [codespell] in {name}, set:\n{LIST_SETTING} = {listed}"
    return on_the_command
