"""Find a correction that is beyond doubt, for the checkers that offer none or too many."""

import importlib.util
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from parrot._base.errors import Refused
from parrot._checks.checker import Objection, WordFinding
from parrot._gate.spelling.prose import Files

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
_SHORTEST_SLIP, _TIMES_AS_COMMON, _MOST_FILES = 7, 3, 50


def correction(finding: WordFinding, files: Files) -> str:
    """Return what the word should be, several candidates with commas between them, or ""."""
    match finding.objection:
        case Objection.UNKNOWN:
            meant = _spelling(finding.word.lower(), files)
        case Objection.NOT_INCLUSIVE:
            meant = _inclusive(finding.word.lower(), finding.offered.replace("-", " "))
        case _:
            return finding.offered
    if finding.word.isupper():
        return meant.upper()
    return meant[:1].upper() + meant[1:] if finding.word[0].isupper() else meant


def _spelling(word: str, files: Files) -> str:
    """Return codespell's correction, the word's other spelling, or the word that it garbles."""
    american = _dictionary("dictionary_en-GB_to_en-US.txt")
    others = [american[word]] if word in american else [b for b, a in american.items() if a == word]
    # A checker may know neither spelling of a rare word, so the project must use the other one.
    known = _dictionary("dictionary.txt").get(word) or ", ".join(filter(files.containing, others))
    return known or ", ".join(_with_two_letters_swapped(word, files))


def _with_two_letters_swapped(word: str, files: Files) -> Iterator[str]:
    """Yield each word that differs in just that way, and is far more common in the repository."""
    if len(word) < _SHORTEST_SLIP or not word.isalpha():
        return
    swaps = (word[:i] + word[i + 1] + word[i] + word[i + 2 :] for i in range(1, len(word) - 1))
    own_uses = _uses(word, files)
    for meant in dict.fromkeys(swaps):
        if meant != word and _uses(meant, files) >= _TIMES_AS_COMMON * max(own_uses, 1):
            yield meant


def _uses(word: str, files: Files) -> int:
    texts = map(files.read, files.containing(word)[:_MOST_FILES])
    return sum(len(re.findall(rf"(?i)\b{word}\b", text)) for text in texts)


@cache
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
