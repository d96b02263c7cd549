"""Tell the name of a person or a product from a misspelled word."""

import re

from parrot._gate.language import ENGLISH_WORDS
from parrot._gate.prose import Files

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


def is_a_person(path: str, word: str, before: str, after: str) -> bool:
    """Return whether the word is credited as a person. `before` and `after` complete its line."""
    is_labelled = _LABEL.search(before) and word[0].isupper()
    is_credited = is_labelled or _CREDIT.search(before) or _BEFORE_AN_ADDRESS.match(after)
    is_alone_after_a_label = _LABEL.search(before) and not re.match(r" \w", after)
    is_listed = _LIST_OF_PEOPLE.search(path)
    return bool(is_alone_after_a_label or (word[0].isupper() and (is_credited or is_listed)))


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
    is_common = meant.lower() in ENGLISH_WORDS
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
