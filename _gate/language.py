"""Tell prose that is not English, where codespell takes good words for typos.

The evidence is the short words that every sentence needs. Statistical detectors take a terse
English comment with a typo in it for another language.
"""

import re
from collections.abc import Iterator, Sequence

from parrot._gate.prose import Span

ENGLISH_WORDS = frozenset(
    """
    the and that this these those with without from for to of is are be been was were it its not
    if when then than or but by at into about after before because which what who where while how
    you your we our they their there has have had can should would must does each only any all
    """.split()  # noqa: SIM905
)
# Words that are also English, or common in programs, are left out.
_OTHER_WORDS = frozenset(
    """
    le la les un une des du de et est sont pour avec dans sur pas ne que qui ce cette ces au aux
    il elle nous vous votre ou mais si se par doit peut
    der das und ist sind nicht ein eine einen einem einer mit von zu zum zur auf aus dem den wird
    werden wenn oder sie wir ich auch bei nach noch nur kann muss im vom dieser diese als
    el los las una del es para con por como este esta pero sin su al cuando debe puede
    um uma da dos em na ao seu sua mais foi
    di che della delle dei gli lo nel nella sono questo questa anche alla viene
    het een van niet voor zijn wordt worden deze dit dat naar ook bij aan te
    och att det som inte av ett og ikke til har skal
    nie jest dla oraz jak czy je pro nebo jsou sau este pentru
    bir ve bu ile yang dan untuk dengan ini tidak dari ja ei az
    """.split()  # noqa: SIM905
)
_CODES = "ar|ca|cs|da|de|el|es|fi|fr|hu|it|ja|ko|nb|nl|pl|pt|ro|ru|sv|tr|uk|vi|zh"
_TRANSLATION = re.compile(
    rf"(?:^|/)(?:docs?|locales?|i18n|l10n|translations?)/(?:.*/)?(?:{_CODES})(?:[-_]\w\w)?/"
    rf"|(?:\.|README[-_])(?:{_CODES})(?:[-_]\w\w)?\.(?:md|rst|txt|html)$"
)
_DECLARED = re.compile(r"""\A\s*#\s*language\s*:\s*(?!\s|en)|<html[^>]*\slang=["']?(?!["']|en)""")
_CLAUSE_END = re.compile(r"""[.:;!?] |["\n()«»“”„|]""")
_NOT_WORDS = re.compile(r"`[^`]*`|(?<!\S)\S*(?:[/_=@]|\w\.\w)\S*")


def is_foreign(path: str, text: str, spans: Sequence[Span], place: int, meant: str) -> bool:
    """Return whether the word at that place is in another language. `meant` is codespell's word."""
    if _TRANSLATION.search(path) or _DECLARED.search(text):
        return True
    bonus = meant.lower() in ENGLISH_WORDS
    for passage in _passages(text, spans, place):
        if balance := _englishness(passage) + bonus:
            return balance < 0
    return False


def _passages(text: str, spans: Sequence[Span], place: int) -> Iterator[str]:
    """Yield the prose of the word's clause, then of its paragraph, then of the whole file."""
    for ending in (_CLAUSE_END, re.compile(r"\n\s*\n"), re.compile(r"\Z")):
        cuts = [0, *(each.end() for each in ending.finditer(text)), len(text)]
        start, end = max(c for c in cuts if c <= place), min(c for c in cuts if c > place)
        yield " ".join(text[max(each.start, start) : min(each.end, end)] for each in spans)


def _englishness(passage: str) -> int:
    words = re.findall(r"[^\W\d_]+", _NOT_WORDS.sub(" ", passage))
    plain = [word.lower() for word in words if not word.isupper()]
    accented = sum(not word.isascii() and not word.istitle() for word in words)
    foreign = accented + sum(word in _OTHER_WORDS for word in plain)
    return sum(word in ENGLISH_WORDS for word in plain) - foreign
