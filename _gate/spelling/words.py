"""Recognise the good words that codespell takes for typos: foreign words and proper names.

A language is told by the short words that every sentence needs, because statistical detectors take
a terse English comment with a typo in it for another language.
"""

import re
from collections.abc import Iterator, Sequence

from parrot._gate.spelling.prose import Files, Span

_ENGLISH_WORDS = frozenset(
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
_LANGUAGE_CODES = "ar|ca|cs|da|de|el|es|fi|fr|hu|it|ja|ko|nb|nl|pl|pt|ro|ru|sv|tr|uk|vi|zh"
_TRANSLATION = re.compile(
    rf"(?:^|/)(?:docs?|locales?|i18n|l10n|translations?)/(?:.*/)?(?:{_LANGUAGE_CODES})(?:[-_]\w\w)?/"
    rf"|(?:\.|README[-_])(?:{_LANGUAGE_CODES})(?:[-_]\w\w)?\.(?:md|rst|txt|html)$"
)
_DECLARED = re.compile(r"""\A\s*#\s*language\s*:\s*(?!\s|en)|<html[^>]*\slang=["']?(?!["']|en)""")
_CLAUSE_END = re.compile(r"""[.:;!?] |["\n()«»“”„|]""")
_NOT_WORDS = re.compile(r"`[^`]*`|(?<!\S)\S*(?:[/_=@]|\w\.\w)\S*")

_LIST_OF_PEOPLE = re.compile(r"(?i)(^|/)(authors|contributors|maintainers|credits|thanks)(\.\w+)?$")
_LABEL = re.compile(
    r"(?i)\b(?:author|maintainer|contributor|owner|reviewer|contact|credit|\w+[- ]by)s?\W{0,2}:"
    r"\W*(?:[^\s:]+ ){0,3}$"
)
_CREDIT = re.compile(
    r"(?:(?i:copyright|©|\bthanks|\bcredits?|\bauthors?|\bmaintainers?|\bcontact)\b"
    r"|\b(?:Mr|Mrs|Ms|Dr|Prof)\b)(?:\W|\d|\b(?:c|to|and|[A-Z]\w*+)\b)*+$"
)
_BEFORE_AN_ADDRESS = re.compile(r"(?: [A-Z][\w.-]*)* [<(]\S*@")
_STARTS_A_SENTENCE = re.compile(r"""(?:^|(?<!\b[A-Z])[.:!?] |[#|\["(>]|\\n)[^\w,]*(?:\d+\W+)?$""")
_FOLLOWS_A_CAPITAL = re.compile(r"\b[A-Z](?:[^\W\d_]+|\.) $")
_GOES_ON_AS_A_NAME = re.compile(
    r"(?:,| and| &)? [A-Z](?:[a-z]+\b|\.)| (?:et al|wrote|said|says|found|reported|suggested)\b"
)
_LONGEST_LIKELY_NAME = 7
_LONGEST_ABBREVIATION = 3
_INTRODUCES_A_NAME = re.compile(
    r"(?i)\b(?:branch|called|named|run|type|sudo|deploy|install|checkout|origin|upstream)\W{1,3}$"
)
_FOLLOWS_A_NAME = re.compile(
    r"(?i)[*_]* (?:--?[a-z]|(?:branch|command|option|setting|key|field|parameter|flag|variable"
    r"|directory|folder|module|package|user|status|deploy|config|integrate|bootstrap|refresh"
    # These follow the name of a program, as any word with a hyphen may.
    r"|ssh|scp|exec|run|relate|switch|expose|trust|offer|consume|resolved?|login|info|help|init"
    r"|pack|upload|clean|build|pull|push|get|enable|apply|plan|fmt|validate|install)\b"
    r"|[a-z]+-[a-z])"
)


def is_foreign(path: str, text: str, spans: Sequence[Span], place: int, meant: str) -> bool:
    """Return whether the word at that place is in another language. `meant` is codespell's word."""
    if _TRANSLATION.search(path) or _DECLARED.search(text):
        return True
    bonus = meant.lower() in _ENGLISH_WORDS
    for passage in _passages(text, spans, place):
        balance = _englishness(passage) + bonus
        if balance:
            return balance < 0
    return False


def _passages(text: str, spans: Sequence[Span], place: int) -> Iterator[str]:
    """Yield the prose of the word's clause, then of its paragraph, then of the whole file."""
    for ending in (_CLAUSE_END, re.compile(r"\n\s*\n"), re.compile(r"\Z")):
        cuts = [0, *(each.end() for each in ending.finditer(text)), len(text)]
        start, end = max(c for c in cuts if c <= place), min(c for c in cuts if c > place)
        yield " ".join(text[max(each.start, start) : min(each.end, end)] for each in spans)


def _englishness(passage: str) -> int:
    """Return how many more of the passage's common words are English than foreign."""
    words = re.findall(r"[^\W\d_]+", _NOT_WORDS.sub(" ", passage))
    plain = [word.lower() for word in words if not word.isupper()]
    accented = sum(not word.isascii() and not word.istitle() for word in words)
    foreign = accented + sum(word in _OTHER_WORDS for word in plain)
    return sum(word in _ENGLISH_WORDS for word in plain) - foreign


def is_a_person(path: str, word: str, before: str, after: str) -> bool:
    """Return whether the word is credited as a person. `before` and `after` complete its line."""
    is_labelled = _LABEL.search(before) and word[0].isupper()
    is_credited = is_labelled or _CREDIT.search(before) or _BEFORE_AN_ADDRESS.match(after)
    is_alone_after_a_label = _LABEL.search(before) and not re.match(r" \w", after)
    is_listed = _LIST_OF_PEOPLE.search(path)
    return bool(is_alone_after_a_label or (word[0].isupper() and (is_credited or is_listed)))


def is_named_by_its_neighbours(before: str, after: str) -> bool:
    """Return whether the line calls the word between these a name, as in `the master branch`."""
    return bool(_INTRODUCES_A_NAME.search(before) or _FOLLOWS_A_NAME.match(after))


def has_a_names_capitals(word: str, meant: str) -> bool:
    """Return whether it is written as `AKS` or `assertIn` is, and not as a typo in capitals is."""
    if word.isupper():
        is_a_slip = meant.lower() in _ENGLISH_WORDS and sorted(word) == sorted(meant.upper())
        return len(word) <= _LONGEST_ABBREVIATION and not is_a_slip
    return word[1:] != word[1:].lower()


def may_be_a_proper_name(
    word: str, meant: str, before: str, after: str, *, is_title: bool, files: Files
) -> bool:
    """Return whether the word has a capital that neither a sentence nor a title explains.

    Where one does, a short word needs some sign of being a typo, since a name can stand there too.
    """
    if word[1:] != word[1:].lower():  # such as AKS or assertIn
        return True
    if not word[0].isupper():
        return False
    is_common = meant.lower() in _ENGLISH_WORDS
    if not is_title and not _STARTS_A_SENTENCE.search(before):
        is_a_known_term = not is_common and any(
            meant in files.read(path) for path in files.containing(meant)[:20]
        )
        return bool(_FOLLOWS_A_CAPITAL.search(before)) or not is_a_known_term
    if len(word) > _LONGEST_LIKELY_NAME:
        return False
    if not is_title and not is_common and _GOES_ON_AS_A_NAME.match(after):
        return True
    if re.fullmatch(r"\w{4,}(ed|ing)", word):  # a verb's form
        return False
    has_swapped_letters = sorted(word.lower()) == sorted(meant.lower())
    return not (is_common or has_swapped_letters or files.containing(meant))
