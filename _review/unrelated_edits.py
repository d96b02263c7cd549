"""Apply a rule, and deal with those of its edits at which the failure does not point.

A learned rule was written for one charm, and what it matches in another may only look alike. So
those edits are dropped if the check is green without them. Any that stay are flagged.
"""

import re
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from parrot._base.console import say
from parrot._base.errors import Refused
from parrot._checks.compare import is_further
from parrot._gate.site import Site
from parrot._python.hunks import Hunk, changes_code, changes_text, hunks, without_hunks
from parrot._python.source import Source
from parrot._review.refused_edits import explanation, without_refused
from parrot._review.review import checked
from parrot._rules.execute import apply_rule
from parrot._rules.library import Rule
from parrot._state.history import History, Verdict
from parrot._state.run import Run
from parrot._workspace.change import Change, File
from parrot._workspace.checkpoints import Tree
from parrot._workspace.fix import tree_with

_FIXERS = {
    *("ruff_fix", "format_code", "codespell_fix", "refresh_lock", "run_fixers", "fix_findings"),
    *("format_findings", "run_format_env", "bump_libpatch", "retry", "keep_check_edits"),
}
_MOST_RUNS, _MOST_SECONDS = 8, 300
_MOST_NAMED = 8
_IMPORT = re.compile(r"\s*(import |from \S+ import |$)")
NOT_NAMED = "which the failure does not name"


@dataclass(frozen=True)
class _Stray:
    change: Change
    hunks: tuple[Hunk, ...]
    """Empty for the whole file."""
    is_text: bool
    """Whether it is to a string, a comment or a file that is not Python."""


def apply_with_care(
    run: Run, history: History, site: Site, rule: Rule, captures: Mapping[str, str]
) -> Tree:
    """Raises Refused if an action fails or no edit may stay. Afterwards the copy holds the tree."""
    if not rule.scripts and all(step.action in _FIXERS for step in rule.spec.then):
        return _apply(run, history, site, rule, captures)
    named = {site.in_repository(path): lines for path, lines in site.named_places.items()}
    tree = _apply(run, history, site, rule, captures)
    changes = run.workspace.fix(site.checkpoint, tree)
    if rule.is_learned:
        strays = [each for change in changes for each in _strays(change, named.get(change.path))]
        tree = _Trials(run, history, site.checkpoint, tree, strays).smallest()
        run.workspace.restore(tree)
        changes = run.workspace.fix(site.checkpoint, tree)
        if lines := [each for c in changes for each in _doubtful_lines(c, named.get(c.path))]:
            site.flag(f"{rule.name} may have changed what only looks alike, at {_listed(lines)}")
    if others := [change.path for change in changes if change.path not in named]:
        site.flag(f"{rule.name} edits {_listed(others)}, {NOT_NAMED}")
    return tree


def _apply(run: Run, history: History, site: Site, rule: Rule, captures: Mapping[str, str]) -> Tree:
    """Carry out the rule's actions, and take out any edit that has been refused before."""
    apply_rule(site, rule, captures, run.library.registries)
    history.left |= site.left
    tree, reasons = without_refused(run, history, site.checkpoint, site.snapshot())
    if reasons:
        run.workspace.restore(tree)
    reasons += (explanation(run, edit, why) for edit, why in site.left.items())
    if reasons and tree == site.checkpoint and not site.wants_rerun:
        raise Refused(reasons[0])
    return tree


def _listed(items: Sequence[str]) -> str:
    rest = f" and {len(items) - _MOST_NAMED} more" if len(items) > _MOST_NAMED else ""
    return ", ".join(items[:_MOST_NAMED]) + rest


def _strays(change: Change, named_lines: Collection[int] | None) -> Iterator[_Stray]:
    """`named_lines` is None for a file that is not named. In one that is, code is kept."""
    is_python = change.path.endswith((".py", ".pyi"))
    if not change.before or not change.after or (not is_python and not named_lines):
        if named_lines is None:
            yield _Stray(change, (), is_text=not is_python)
        return
    pointed_at, code = _statements(change, named_lines or ()), []
    for hunk in hunks(change.old, change.new):
        if hunk.touches(pointed_at):
            continue
        if not is_python or changes_text(hunk, change.old, change.new):
            yield _Stray(change, (hunk,), is_text=True)
        else:
            code.append(hunk)
    if code and named_lines is None:
        yield _Stray(change, tuple(code), is_text=False)


def _statements(change: Change, lines: Collection[int]) -> Collection[int]:
    source = Source.parse(change.old) if change.path.endswith((".py", ".pyi")) else None
    return {each for line in lines for each in source.statement_at(line)} if source else lines


def _doubtful_lines(change: Change, named_lines: Collection[int] | None) -> Iterator[str]:
    """In a file that is named. Even on a named line, text that changes with code is in doubt."""
    if named_lines is None or not change.path.endswith((".py", ".pyi")):
        return
    pointed_at, texts = _statements(change, named_lines), (change.old, change.new)
    lines = change.new.split("\n")
    for hunk in hunks(*texts):
        of_text, of_code = changes_text(hunk, *texts), changes_code(hunk, *texts)
        is_an_import = all(_IMPORT.match(lines[number - 1]) for number in hunk.new)
        if hunk.touches(pointed_at):
            is_in_doubt = of_text and of_code
        else:
            is_in_doubt = of_text or (of_code and not (hunk.new and is_an_import))
        if is_in_doubt:
            yield f"{change.path}:{hunk.new.start}"


class _Trials:
    def __init__(
        self, run: Run, history: History, start: Tree, whole: Tree, strays: Sequence[_Stray]
    ) -> None:
        self._run, self._history, self._start, self._whole = run, history, start, whole
        self._strays = strays
        self._verdicts: dict[Tree, Verdict] = {}

    def smallest(self) -> Tree:
        """The tree with as few of the strays as the check needs, as far as a few runs can tell."""
        code = [each for each in self._strays if not each.is_text]
        choices = {self._tree(kept): kept for kept in ([], code, self._strays)}
        choices.pop(self._start, None)
        if not choices or (len(choices) == 1 and len(self._strays) <= 1):
            return self._whole
        best = next(iter(choices))
        for tree, kept in choices.items():
            if self._verdict(tree).is_green:
                return self._tree(self._fewest(kept))
            if _is_ahead(self._verdict(tree), self._verdict(best)):
                best = tree
        return best

    def _fewest(self, kept: Sequence[_Stray]) -> Sequence[_Stray]:
        """Drop half of them at a time, then a quarter, and so on."""
        deadline = time.monotonic() + _MOST_SECONDS
        groups = [sorted(kept, key=lambda each: not each.is_text)]
        while groups and len(self._verdicts) < _MOST_RUNS and time.monotonic() < deadline:
            group = groups.pop(0)
            rest = [each for each in kept if each not in group]
            if (tree := self._tree(rest)) != self._start and self._verdict(tree).is_green:
                kept = rest
            elif len(group) > 1:
                groups += [group[: len(group) // 2], group[len(group) // 2 :]]
        return kept

    def _verdict(self, tree: Tree) -> Verdict:
        if tree not in self._verdicts:
            say("finding out which of the rule's edits the check needs")
            self._verdicts[tree] = checked(self._run, self._history, tree)
        return self._verdicts[tree]

    def _tree(self, kept: Sequence[_Stray]) -> Tree:
        dropped = [each for each in self._strays if each not in kept]
        files = {
            change.path: _undone(
                change, [h for e in dropped if e.change is change for h in e.hunks]
            )
            for change in {each.change.path: each.change for each in dropped}.values()
        }
        return tree_with(self._run.workspace.repo, self._whole, files) if files else self._whole


def _undone(change: Change, undone: Sequence[Hunk]) -> File | None:
    if not undone or not change.before or not change.after:
        return change.before
    old, new = (
        side.data.decode(errors="surrogateescape") for side in (change.before, change.after)
    )
    return replace(
        change.after, data=without_hunks(old, new, undone).encode(errors="surrogateescape")
    )


def _is_ahead(one: Verdict, other: Verdict) -> bool:
    if not one.failure or not other.failure:
        return bool(one.failure)
    return is_further(other.failure.log, one.failure.log)
