"""Try the work that has been done already: other checks' fixes, and an LLM's earlier ones."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from parrot._base.console import say
from parrot._base.errors import ParrotError
from parrot._gate.syntax import is_same_code
from parrot._report.result import Attempt
from parrot._review.review import review_footing
from parrot._state.history import History
from parrot._state.run import Run
from parrot._workspace.change import Change, Fix
from parrot._workspace.checkpoints import Tree
from parrot._workspace.fix import applied, rebased
from parrot.actions import format_code


def try_the_footing(run: Run, history: History) -> None:
    """Either it is enough, or healing starts from the failure that it leaves."""
    verdict = review_footing(run, history)
    if verdict.is_green:
        history.success = verdict
    elif verdict.failure:
        history.as_tested = history.failure
        failure = replace(verdict.failure, rewritten=history.failure.rewritten)
        history.checkpoints[0] = replace(history.checkpoints[0], failure=failure)


class EarlierFixes:
    """They get a turn at each checkpoint, since a rule may have removed what hid their failure."""

    def __init__(self, run: Run, history: History) -> None:
        self._run, self._history = run, history
        self._tried_at: set[Tree] = set()

    @property
    def are_untried(self) -> bool:
        history = self._history
        if history.success or history.tree in self._tried_at or not self._run.memory.fixes:
            return False
        return not self._run.is_transient(history.failure)

    def put_back(self) -> Iterator[tuple[Attempt, Tree]]:
        """Each in turn, for the caller to judge, until one of them is kept."""
        history, checkpoint = self._history, self._history.tree
        self._tried_at.add(checkpoint)
        if self._run.confine(checkpoint, history.failure):
            return
        for earlier in self._run.memory.fixes:
            tree = _as_far_as_it_fits(self._run, history, earlier.fix)
            if tree != checkpoint:
                say("trying the fix from an earlier run")
                yield earlier.attempt, tree
            self._run.workspace.restore(history.tree)
            if history.tree != checkpoint:
                return


def _as_far_as_it_fits(run: Run, history: History, fix: Fix) -> Tree:
    workspace, repo, tree = run.workspace, run.workspace.repo, history.tree
    edits: list[Change] = []
    needs_formatting = bool(run.prior_fixes.tested) and not run.is_for_the_base
    for change in fix:
        if workspace.is_ignored(change.path):
            continue
        fitted, conflicts = rebased(repo, (change,), tree)
        if conflicts:
            side = "--ours" if _has_the_author_edited(run, change) else "--theirs"
            fitted, needs_formatting = rebased(repo, (change,), tree, side)[0], True
        edits += fitted
    workspace.restore(applied(repo, tuple(edits), tree))
    if edits and needs_formatting:  # another fix may have laid these files out
        with suppress(ParrotError):
            format_code(run.site(tree, history.failure))
    return workspace.snapshot()


def _has_the_author_edited(run: Run, change: Change) -> bool:
    """Their lines always stand. Those of another fix, or of a formatter, give way."""
    repo, tree = run.workspace.repo, run.workspace.as_found
    if not rebased(repo, (change,), tree)[1]:
        return False
    now = (repo.read(tree, change.path) or b"").decode("utf-8-sig", errors="replace")
    return not (change.path.endswith(".py") and is_same_code(change.old, now))
