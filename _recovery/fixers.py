"""Apply one deterministic rule after another, so that stacked faults cost one verification."""

from collections.abc import Mapping
from dataclasses import dataclass

from parrot._base.console import say
from parrot._base.errors import ParrotError
from parrot._checks.diagnostics import Diagnostic
from parrot._checks.failure import Failure
from parrot._report.result import Attempt
from parrot._review.formatter_conflicts import refuse_contested_edits
from parrot._review.look_ahead import (
    has_lost_an_error,
    has_mended_something,
    is_in_view,
    tests_left,
    what_is_left,
)
from parrot._review.refused_edits import without_refused
from parrot._review.unrelated_edits import apply_with_care
from parrot._rules.library import Rule
from parrot._state.history import History
from parrot._state.run import Run
from parrot._workspace.checkpoints import Tree

_MAX_STEPS = 25
_NEED_TOX = {"retry", "keep_check_edits"}


@dataclass(frozen=True)
class Step:
    """One rule's work."""

    attempt: Attempt
    tree: Tree
    left: Failure
    """What the check's quick commands, or its tests, still report."""
    has_helped: bool
    """Whether they show that it mended something."""
    has_moved_on: bool = False
    """Whether tests now stop at another error. That is no progress yet, but may lead to some."""


class Fixers:
    def __init__(self, run: Run, history: History) -> None:
        self._run, self._history = run, history
        self._in_vain: set[tuple[str, Tree, frozenset[Diagnostic]]] = set()
        self._has_met_a_conflict = False

    def was_in_vain(self, rule: Rule, tree: Tree, failure: Failure) -> bool:
        return (rule.name, tree, frozenset(failure.log.diagnostics)) in self._in_vain

    def follow(self, attempt: Attempt, start: Tree, tree: Tree, failure: Failure) -> list[Step]:
        """The step from `start` to `tree`, then those of the rules that mend what it leaves.

        There are none if all that they did was to undo each other.
        """
        self._has_met_a_conflict = False
        steps = [self._step(attempt, tree, failure, is_first=True)]
        is_seen = is_in_view(self._run, failure.log) or self._is_of_tests(failure)
        if is_seen and not (steps[0].has_helped or steps[0].has_moved_on):
            return steps
        while steps[-1].left.log.red_commands and len(steps) < _MAX_STEPS:
            if not (step := self._next(start, steps)):
                break
            steps.append(step)
        return self._uncontested(start, steps, failure) if self._has_met_a_conflict else steps

    def _uncontested(self, start: Tree, steps: list[Step], failure: Failure) -> list[Step]:
        """Return the steps without the edits over which two formatters disagree."""
        kept: list[Step] = []
        for step in steps:
            tree, _ = without_refused(self._run, self._history, start, step.tree)
            if tree != (kept[-1].tree if kept else start):
                self._run.workspace.restore(tree)
                kept.append(self._step(step.attempt, tree, failure))
        if not kept:
            self._run.workspace.restore(start)
        return kept

    def _is_of_tests(self, failure: Failure) -> bool:
        is_pytests = any(each.tool == "pytest" for each in failure.log.diagnostics)
        return is_pytests and self._run.can_experiment(failure)

    def _step(
        self, attempt: Attempt, tree: Tree, before: Failure, *, is_first: bool = False
    ) -> Step:
        if self._is_of_tests(before):
            left = tests_left(self._run, tree, before.log, only_the_failed=not is_first)
            if left is not None:
                return Step(
                    attempt, tree, Failure(left), False, has_lost_an_error(before.log, left)
                )
        left = what_is_left(self._run, tree, before.log)
        return Step(attempt, tree, Failure(left), has_mended_something(self._run, before.log, left))

    def _next(self, start: Tree, steps: list[Step]) -> Step | None:
        run, last, seen = self._run, steps[-1], {start, *(each.tree for each in steps)}
        facts = run.facts(last.left)
        for rule in run.rules:
            if rule.spec.llm_config or _NEED_TOX & {each.action for each in rule.spec.then}:
                continue
            if (captures := run.match(rule, facts)) is None:
                continue
            step = self._try(rule, captures, last)
            if step and step.tree in seen:  # two fixers undo each other, and would go on for ever
                trees, logs = (last.tree, step.tree), (last.left.log, step.left.log)
                if refuse_contested_edits(run, self._history, start, trees, logs):
                    self._has_met_a_conflict = True
            elif step and (step.has_helped or step.has_moved_on):
                return step
            self._in_vain.add((rule.name, last.tree, frozenset(last.left.log.diagnostics)))
            run.workspace.restore(last.tree)
        return None

    def _try(self, rule: Rule, captures: Mapping[str, str], last: Step) -> Step | None:
        run = self._run
        say(f"trying {rule.name}")
        site = run.site(last.tree, last.left)
        try:
            tree = apply_with_care(run, self._history, site, rule, captures)
        except (ParrotError, OSError):
            return None
        if tree == last.tree:
            return None
        return self._step(Attempt(rule.name, flags=tuple(site.flags)), tree, last.left)
