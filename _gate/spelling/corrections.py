"""Find a correction that is beyond doubt, for the checkers that offer none or too many."""

import importlib.util
from functools import cache
from pathlib import Path

from parrot._base.errors import Refused
from parrot._checks.checker import Objection, WordFinding

# What replaces `master`, `slave`, `dummy` or `sanity` depends on the sentence, and `blackbox` is
# the name of an exporter. Of two replacements here, the checker may offer either.
_INCLUSIVE = {
    "whitelist": ("allowlist",),
    "white-list": ("allowlist",),
    "blacklist": ("denylist", "blocklist"),
    "black-list": ("denylist", "blocklist"),
    "man hour": ("person hour",),
    "man-hour": ("person-hour",),
    "illegal character": ("invalid character",),
}
_ENDINGS = ("", "s", "ed", "ing")


def correction(finding: WordFinding) -> str:
    """Return what the word should be, several candidates with commas between them, or ""."""
    match finding.objection:
        case Objection.UNKNOWN:
            meant = known_misspellings().get(finding.word.lower(), "")
        case Objection.NOT_INCLUSIVE:
            meant = _inclusive(finding.word.lower(), finding.offered.replace("-", " "))
        case _:
            return finding.offered
    if finding.word.isupper():
        return meant.upper()
    return meant[:1].upper() + meant[1:] if finding.word[0].isupper() else meant


@cache
def known_misspellings() -> dict[str, str]:
    """Return codespell's clear typos, with the British and American spellings of each other.

    A checker reports only the spelling that its own dictionary lacks, so both directions are safe.
    """
    american = _dictionary("dictionary_en-GB_to_en-US.txt")
    british: dict[str, str] = {}
    for word, meant in american.items():
        british[meant] = f"{british[meant]}, {word}" if meant in british else word
    return british | american | _dictionary("dictionary.txt")


def _dictionary(name: str) -> dict[str, str]:
    package = importlib.util.find_spec("codespell_lib")
    if not package or not package.origin:
        raise Refused("parrot's own codespell is not installed; install parrot again")
    lines = Path(package.origin).with_name("data").joinpath(name).read_text("utf-8").splitlines()
    return {word: meant for word, _, meant in (line.partition("->") for line in lines)}


def _inclusive(term: str, offered: str) -> str:
    for ending in _ENDINGS:
        for meant in _INCLUSIVE.get(term.removesuffix(ending), ()):
            if not offered or meant.replace("-", " ") in offered:
                return meant + ending
    return ""
