"""Tell a person why a word that Vale, pyspelling or woke reports is left, and what they can do."""

from collections import defaultdict
from collections.abc import Iterator

from parrot._gate.site import Site
from parrot._gate.spelling import reported_words
from parrot._gate.spelling.acceptance import acceptances

_MOST_EXPLAINED = 10


def advice_on_words(site: Site) -> Iterator[str]:
    """Yield a note for each word that is left, and one for each list that could accept them."""
    left = [each for each in reported_words(site) if each.doubt and each.tool != "codespell"]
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
