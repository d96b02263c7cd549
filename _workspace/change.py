"""A fix as data: each changed file, before and after."""

import difflib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

MAX_PATCH_BYTES = 5 * 2**20


@dataclass(frozen=True)
class File:
    mode: str
    data: bytes


@dataclass(frozen=True)
class Change:
    """One path, relative to the repository. A side is None where the file does not exist."""

    path: str
    before: File | None
    after: File | None

    @cached_property
    def old(self) -> str:
        return self.before.data.decode("utf-8-sig", errors="replace") if self.before else ""

    @cached_property
    def new(self) -> str:
        return self.after.data.decode("utf-8-sig", errors="replace") if self.after else ""

    @property
    def is_python(self) -> bool:
        first_line = self.old.partition("\n")[0]
        is_a_script = first_line.startswith("#!") and "python" in first_line
        return is_a_script or self.path.endswith((".py", ".pyi"))

    @cached_property
    def line_counts(self) -> tuple[int, int]:
        """Lines added and removed."""
        matcher = difflib.SequenceMatcher(None, self.old.splitlines(), self.new.splitlines())
        edits = [codes for codes in matcher.get_opcodes() if codes[0] != "equal"]
        return sum(e[4] - e[3] for e in edits), sum(e[2] - e[1] for e in edits)

    @property
    def fewest_changed_lines(self) -> int:
        """Those that are added or removed, not counting any that only move."""
        old, new = Counter(self.old.splitlines()), Counter(self.new.splitlines())
        return (old - new).total() + (new - old).total()


type Fix = tuple[Change, ...]


def joined(*fixes: Fix) -> Fix:
    """One fix that does all of these, each to the files as the one before it left them."""
    by_path: dict[str, Change] = {}
    for change in (change for fix in fixes for change in fix):
        before = by_path.get(change.path, change).before
        by_path[change.path] = Change(change.path, before, change.after)
    return tuple(each for _, each in sorted(by_path.items()) if each.before != each.after)


def between(one: Fix, other: Fix) -> Fix:
    """For two fixes to the same files, what leads from the result of one to that of the other."""
    undone = tuple(Change(change.path, change.after, change.before) for change in one)
    return joined(undone, other)


def with_moves_joined(changes: Iterable[Change]) -> Fix:
    """A deleted file and a new one that has most of its lines become one change to the new path."""
    by_path = {change.path: change for change in changes}
    added = {path: set(c.new.splitlines()) for path, c in by_path.items() if not c.before}
    for gone in [change for change in by_path.values() if not change.after]:
        lines = set(gone.old.splitlines())
        shared, path = max(
            ((len(lines & new), path) for path, new in added.items()), default=(0, "")
        )
        if 2 * shared > len(lines):
            by_path[path] = Change(path, gone.before, by_path[path].after)
            del by_path[gone.path], added[path]
    return tuple(by_path.values())
