"""Split the difference between two texts into hunks that can each be kept or undone."""

import difflib
import io
import tokenize
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

from parrot._python.syntax import tokens_of

_TEXT = (tokenize.STRING, tokenize.COMMENT, tokenize.FSTRING_MIDDLE)
_CODE = (tokenize.NAME, tokenize.NUMBER)
_MOST_PAIRS = 400


@dataclass(frozen=True)
class Hunk:
    """Some lines of the old text, counted from 1, and the lines that replace them in the new.

    For an insertion, `old` is empty and starts at the line that follows.
    """

    old: range
    new: range

    def touches(self, lines: Collection[int]) -> bool:
        return any(line in lines for line in self.old or (self.old.start - 1, self.old.start))


@lru_cache(maxsize=8)
def _lines(text: str) -> list[str]:
    return io.StringIO(text, newline="\n").readlines()


def hunks(old: str, new: str) -> Iterator[Hunk]:
    """Yield the hunks of an edit. Neighbouring lines that change one for one each get their own."""
    before, after = ([line.rstrip("\r\n") for line in _lines(text)] for text in (old, new))
    for kind, i1, i2, j1, j2 in difflib.SequenceMatcher(None, before, after).get_opcodes():
        if kind == "replace" and i2 - i1 == j2 - j1:
            pairs = zip(range(i1 + 1, i2 + 1), range(j1 + 1, j2 + 1), strict=True)
            yield from (Hunk(range(i, i + 1), range(j, j + 1)) for i, j in pairs)
        elif kind != "equal":
            yield Hunk(range(i1 + 1, i2 + 1), range(j1 + 1, j2 + 1))


def fine_hunks(old: str, new: str) -> Iterator[Hunk]:
    """Yield hunks of one line each, pairing every changed line with the one most like it."""
    before, after = _lines(old), _lines(new)

    def similarity(pair: tuple[int, int]) -> float:
        was, now = before[pair[0] - 1].strip(), after[pair[1] - 1].strip()
        return difflib.SequenceMatcher(None, was, now).ratio()

    def split(was: range, now: range) -> Iterator[Hunk]:
        if not was or not now:
            yield from (Hunk(range(line, line + 1), now) for line in was)
            yield from (Hunk(was, range(line, line + 1)) for line in now)
        elif len(was) * len(now) > _MOST_PAIRS:
            yield Hunk(was, now)
        else:
            i, j = max(product(was, now), key=similarity)
            yield from split(range(was.start, i), range(now.start, j))
            yield Hunk(range(i, i + 1), range(j, j + 1))
            yield from split(range(i + 1, was.stop), range(j + 1, now.stop))

    for kind, i1, i2, j1, j2 in difflib.SequenceMatcher(None, before, after).get_opcodes():
        if kind != "equal":
            yield from split(range(i1 + 1, i2 + 1), range(j1 + 1, j2 + 1))


def text_of(text: str, lines: range) -> str:
    return "".join(_lines(text)[lines.start - 1 : lines.stop - 1])


def without_hunks(old: str, new: str, undone: Iterable[Hunk]) -> str:
    """Return the new text with these hunks undone."""
    before, lines = _lines(old), list(_lines(new))
    for hunk in sorted(undone, key=lambda each: (each.new.start, each.old.start), reverse=True):
        lines[hunk.new.start - 1 : hunk.new.stop - 1] = before[
            hunk.old.start - 1 : hunk.old.stop - 1
        ]
    return "".join(lines)


def lines_after_edit(old: str, new: str, lines: Collection[int]) -> set[int]:
    """Return the numbers that these lines of the old text have in the new."""
    edits = list(hunks(old, new)) if lines else []
    found = set()
    for line in lines:
        own = next((hunk for hunk in edits if line in hunk.old), None)
        if own:
            found.update(own.new)
        else:
            found.add(line + sum(len(h.new) - len(h.old) for h in edits if h.old.stop <= line))
    return found


def changes_text(hunk: Hunk, old: str, new: str) -> bool:
    """Return whether the hunk rewords a Python string or comment."""
    was, now = _token_counts(hunk, old, new, _TEXT)
    return bool(was - now) and bool(now - was)


def changes_code(hunk: Hunk, old: str, new: str) -> bool:
    """Return whether the hunk changes a Python name, keyword or number."""
    was, now = _token_counts(hunk, old, new, _CODE)
    return was != now


def _token_counts(hunk: Hunk, old: str, new: str, kinds: Collection[int]) -> list[Counter[str]]:
    """Count the tokens of these kinds on the hunk's old side, and on its new side."""
    return [
        Counter(
            piece for line in lines for kind, piece in _tokens_by_line(text)[line] if kind in kinds
        )
        for text, lines in ((old, hunk.old), (new, hunk.new))
    ]


@lru_cache(maxsize=8)
def _tokens_by_line(code: str) -> dict[int, list[tuple[int, str]]]:
    """Return each line's tokens, without the quotes that a formatter may change."""
    found = defaultdict(list)
    for token in tokens_of(code):
        for number, piece in enumerate(token.string.split("\n"), token.start[0]):
            found[number].append((token.type, piece.strip("\"' ")))
    return found
