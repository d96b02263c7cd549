"""Split a fix into edits that can each be kept or left out, and find those that must go."""

import ast
import codecs
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from parrot._python.hunks import Hunk, fine_hunks, hunks, text_of, without_hunks
from parrot._python.import_edits import (
    import_lines,
    lost_imports,
    with_imports_back,
    without_imports,
    without_orphans,
)
from parrot._python.imports import imports_of
from parrot._python.source import Source
from parrot._python.syntax import FUNCTIONS
from parrot._workspace.change import Change, File

INCOMPLETE = "that is part of a larger edit, which is left too"


@dataclass(frozen=True)
class Edit:
    """The removal of one imported name, a change to one statement or line, or a whole file's."""

    path: str
    removed: str = ""
    added: str = ""
    line: int = 0
    """The edit starts at this line of the old file. It is 0 for a whole file."""
    is_lost_import: bool = False
    hunks: tuple[Hunk, ...] = ()
    neighbourhood: tuple[int, int] = (0, 0)
    """These are the first lines of its function and of its run of changed lines."""

    @property
    def key(self) -> tuple[str, str, str]:
        """Return what stays the same when a rule makes this edit again, at another line."""
        return self.path, self.removed, self.added

    def placed_in(self, text: str) -> "Edit":
        """Return the edit with the line that it has in a later text of the file."""
        wanted = self.removed.strip().partition("\n")[0]
        lines = enumerate(text.split("\n"), 1)
        found = [number for number, line in lines if wanted and line.strip() == wanted]
        return replace(self, line=min(found, key=lambda n: abs(n - self.line), default=self.line))

    def is_pending_in(self, text: str) -> bool:
        """Return whether a later text of the file still has what this edit would remove."""
        if self.is_lost_import and Source.parse(text):
            return self.removed in map(str, imports_of(text))
        squeezed = "".join(text.replace("'", '"').split())  # since a formatter may have run
        return all(
            "".join(e.split()) in squeezed for e in self.removed.replace("'", '"').split(",")
        )


class SplitChange:
    """The change to one file, split into a list of edits."""

    def __init__(self, change: Change) -> None:
        self.change = change
        self._old, self._new = (_text(side) for side in (change.before, change.after))
        self._is_python = change.is_python and all(map(Source.parse, (self._old, self._new)))
        self._lost = lost_imports(self._old, self._new) if self._is_python else {}
        # Hunks start from here, so that one name can be put back without its neighbours.
        self._base = without_imports(self._old, self._lost)
        has_lines = change.before and change.after and "\0" not in self._old + self._new
        edits = [*self._import_edits(), *self._other_edits()] if has_lines else []
        self.edits = edits or [Edit(change.path)]

    def without(self, undone: Collection[Edit]) -> File | None:
        """Return the file with only the other edits. Raise ValueError if they need these."""
        before, after = self.change.before, self.change.after
        own = [edit for edit in self.edits if edit in undone]
        if not own:
            return after
        if len(own) == len(self.edits) or not after:
            return before
        text = without_hunks(self._base, self._new, [hunk for e in own for hunk in e.hunks])
        if self._is_python:
            text = self._with_its_imports(text, {e.removed for e in own if e.is_lost_import})
        mark = codecs.BOM_UTF8 if after.data.startswith(codecs.BOM_UTF8) else b""
        return replace(after, data=mark + text.encode(errors="surrogateescape"))

    def _import_edits(self) -> Iterator[Edit]:
        for each, line in self._lost.items():
            yield Edit(self.change.path, str(each), line=line, is_lost_import=True)

    def _other_edits(self) -> Iterator[Edit]:
        base, new = self._base, self._new
        groups = [[hunk] for hunk in fine_hunks(base, new)]
        functions: list[range] = []
        if self._is_python:
            source = Source(base)
            groups = _by_statement([hunk for (hunk,) in groups], source, Source(new))
            functions = [
                range(node.lineno, (node.end_lineno or 0) + 1) for node in source.nodes(FUNCTIONS)
            ]
        removed_lines = list(hunks(self._old, base))
        run_start, run_end = 0, -1
        for group in groups:
            start = group[0].old.start
            run_start, run_end = run_start if start == run_end else start, group[-1].old.stop
            function = next((lines.start for lines in functions if start in lines), 0)
            shift = sum(len(h.old) - len(h.new) for h in removed_lines if h.new.stop <= start)
            yield Edit(
                self.change.path,
                "".join(text_of(base, hunk.old) for hunk in group),
                "".join(text_of(new, hunk.new) for hunk in group),
                start + shift,
                hunks=tuple(group),
                neighbourhood=(function, run_start),
            )

    def _with_its_imports(self, text: str, wanted: Collection[str]) -> str:
        """Put back the wanted imports and those in use again, and remove unused new ones."""
        source = Source.parse(text)
        if not source:
            raise ValueError(INCOMPLETE)
        old, new = Source(self._old), Source(self._new)
        needed = _unbound(source) - _unbound(old) - _unbound(new)
        back = {each for each in self._lost if str(each) in wanted or each.binds in needed}
        if needed - {each.binds for each in back}:
            raise ValueError(INCOMPLETE)
        text = without_orphans(self._new, text)
        with_them = without_imports(self._old, self._lost.keys() - back)
        return with_imports_back(with_them, text, back)


def refused_edits(
    edits: Sequence[Edit],
    why: str,
    objection: Callable[[Collection[Edit]], str],
    may_go_on: Callable[[], bool],
) -> dict[Edit, str]:
    """Find by bisection which edits are to blame for `why`, the objection to all of them together.

    `objection` takes the edits to leave out, and returns "" if the rest are acceptable. Once
    `may_go_on` returns False, every edit that is still under suspicion is refused.
    """
    kept: set[Edit] = set()
    refused: dict[Edit, str] = {}

    def objection_to(group: Sequence[Edit]) -> str:
        try:
            return objection(set(edits) - kept - set(group))
        except ValueError:
            return INCOMPLETE

    def search(group: Sequence[Edit], why: str) -> None:
        if not why:
            kept.update(group)
        elif len(group) == 1 or not may_go_on():
            refused.update(dict.fromkeys(group, why))
        else:
            first, second = _halves(group)
            why_first = objection_to(first)
            search(first, why_first)
            search(second, objection_to(second) if why_first else why)

    search(sorted(edits, key=lambda edit: (not edit.is_lost_import, edit.path, edit.line)), why)
    return refused


def _halves(edits: Sequence[Edit]) -> tuple[Sequence[Edit], Sequence[Edit]]:
    """Cut where the edits have least to do with each other, then nearest the middle."""
    places = [(edit.is_lost_import, edit.path, *edit.neighbourhood) for edit in edits]

    def cost(cut: int) -> tuple[list[bool], float]:
        shared = [a == b for a, b in zip(places[cut - 1], places[cut], strict=True)]
        return shared, abs(cut - len(edits) / 2)

    cut = min(range(1, len(edits)), key=cost)
    return edits[:cut], edits[cut:]


def _text(file: File | None) -> str:
    return file.data.decode("utf-8-sig", errors="surrogateescape") if file else ""


def _unbound(source: Source) -> set[str]:
    """Return the names that the source uses, and neither assigns nor imports."""
    used = {node.id for node in source.nodes(ast.Name)} | source.quoted_names
    return used - source.all_assigned - source.imported.keys()


def _by_statement(all_hunks: Sequence[Hunk], old: Source, new: Source) -> list[list[Hunk]]:
    """Group the hunks of one statement. Sorting moves imports, so all of theirs are one group."""
    was, now = import_lines(old), import_lines(new)
    of_imports = [h for h in all_hunks if was.intersection(h.old) or now.intersection(h.new)]
    groups: list[list[Hunk]] = []
    for hunk in (each for each in all_hunks if each not in of_imports):
        last = groups[-1][-1] if groups else None
        if last and (_is_within(old, last.old, hunk.old) or _is_within(new, last.new, hunk.new)):
            groups[-1].append(hunk)
        else:
            groups.append([hunk])
    return [of_imports, *groups] if of_imports else groups


def _is_within(source: Source, earlier: range, later: range) -> bool:
    """Return whether one statement reaches from the end of `earlier` to the start of `later`."""
    return later.start > earlier.stop - 1 and earlier.stop - 1 in source.statement_at(later.start)
