"""What kind of fix a person made for a check outside tox. Parrot has no say."""

import re
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher

from replay.kinds import MECHANICAL, NOT_MECHANICAL, Change, Kind, confirmed, kind_of_diff

WORD_LIST = re.compile(r"wordlist\.txt$|accept\.txt$")
_HEADER_LINE = re.compile(r"(?im)^\W*(copyright |see licen[sc]e file).*|^#$")
_MARKDOWN_MARK = re.compile(r"(?m)^[\s>]*(\d+\.|[-+*]|#+)\s|[*_<>]")
_SETTINGS = re.compile(r"(^|/)(\.[^/]*|Makefile|justfile)$")
_SUPPRESSION = re.compile(r"vale[ -](off|ignore|\S+ = NO)|(lint|pyml|shellcheck)[ -]disable")
_CLOSE = 0.75
"""How alike two words must be, by difflib's ratio, for one to be a respelling of the other."""


def kind_of_fix(changes: Sequence[Change]) -> Kind:
    """Return the diff's kind. A mix counts as its part that is not mechanical, or its rarest."""
    kinds = set(map(_kind_of_file, changes))
    return next(kind for kind in (*NOT_MECHANICAL, *reversed(MECHANICAL)) if kind in kinds)


def confirmed_fix(changes: Sequence[Change], log: str, is_in_code: Callable[[str], bool]) -> Kind:
    """Return the kind, given the parent's log and a test for a word in the base branch's code."""
    kind = kind_of_fix(changes)
    if kind is Kind.KNOWN_WORD:
        entries = [entry for change in changes for entry in _listed(change)]
        reported = [word for word in re.findall(r"'([^'\s]+)'", log) if _is_among(word, entries)]
        return kind if reported and all(map(is_in_code, set(reported))) else Kind.NEW_WORD
    if kind is Kind.SPELLING and "spellcheck" in log:
        return kind
    return confirmed(kind, log)


def _kind_of_file(change: Change) -> Kind:
    path, before, after = change
    if WORD_LIST.search(path):
        return Kind.KNOWN_WORD
    if len(_SUPPRESSION.findall(after)) > len(_SUPPRESSION.findall(before)):
        return Kind.SUPPRESSION
    has_same_body = _HEADER_LINE.sub("", before).split() == _HEADER_LINE.sub("", after).split()
    if has_same_body and before.split() != after.split():
        return Kind.HEADER
    if path.endswith((".py", ".toml", ".lock")):
        return kind_of_diff([change])
    if _squeezed(before) == _squeezed(after):
        return Kind.FORMATTING
    if _SETTINGS.search(path):
        return Kind.SETTINGS
    if path.endswith(".sh") and _squeezed(before, '"{}') == _squeezed(after, '"{}'):
        return Kind.QUOTING
    if path.endswith((".md", ".rst")):
        return _kind_of_prose(before, after)
    return Kind.HAND_EDIT


def _kind_of_prose(before: str, after: str) -> Kind:
    old, new = (_MARKDOWN_MARK.sub(" ", text) for text in (before, after))
    if _squeezed(old) == _squeezed(new):
        return Kind.FORMATTING
    old_words, new_words = (re.findall(r"\w+|\S", text) for text in (old, new))
    if len(old_words) != len(new_words):
        return Kind.HAND_EDIT
    swaps = [pair for pair in zip(old_words, new_words, strict=True) if pair[0] != pair[1]]
    is_close = all(SequenceMatcher(None, a.lower(), b.lower()).ratio() >= _CLOSE for a, b in swaps)
    return Kind.SPELLING if is_close else Kind.HAND_EDIT


def _squeezed(text: str, also: str = "") -> str:
    return re.sub(rf"[\s{also}]", "", text)


def _listed(change: Change) -> set[str]:
    is_list = WORD_LIST.search(change.path)
    return set(change.after.split()) - set(change.before.split()) if is_list else set()


def _is_among(word: str, entries: Sequence[str]) -> bool:
    """Return whether an entry, which Vale takes as a pattern, matches the word."""
    for entry in entries:
        try:
            if re.fullmatch(entry, word, re.IGNORECASE):
                return True
        except re.error:
            continue
    return False
