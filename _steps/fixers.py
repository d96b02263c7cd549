"""Apply one deterministic rule after another, so that stacked faults cost one verification."""

from collections.abc import Mapping
from dataclasses import dataclass

from parrot._base.console import say
from parrot._base.errors import ParrotError
from parrot._checks.diagnostics import Diagnostic
from parrot._checks.failure import Failure
from parrot._delivery.report import Attempt
from parrot._rules.execute import apply_rule
from parrot._rules.library import Rule
from parrot._steps.look_ahead import has_mended_something, is_in_view, what_is_left
from parrot._steps.run import Run
from parrot._workspace.checkpoints import Tree

_MAX_STEPS = 12
_NEED_TOX = {"retry", "keep_check_edits"}


@dataclass(frozen=True)
class Step:
    """One rule's work."""

    attempt: Attempt
    tree: Tree
    left: Failure
    """What the check's quick commands still report."""
    has_helped: bool
    """Whether they show that it mended something."""


class Fixers:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._in_vain: set[tuple[str, Tree, frozenset[Diagnostic]]] = set()

    def was_in_vain(self, rule: Rule, tree: Tree, failure: Failure) -> bool:
        return (rule.name, tree, frozenset(failure.log.diagnostics)) in self._in_vain

    def follow(self, attempt: Attempt, start: Tree, tree: Tree, failure: Failure) -> list[Step]:
        """The step from `start` to `tree`, then those of the rules that mend what it leaves.

        Afterwards the copy holds the last step's tree.
        """
        steps = [self._step(attempt, tree, failure)]
        if is_in_view(self._run, failure.log) and not steps[0].has_helped:
            return steps
        while steps[-1].left.log.red_commands and len(steps) < _MAX_STEPS:
            if not (step := self._next(steps[-1], {start, *(each.tree for each in steps)})):
                break
            steps.append(step)
        return steps

    def _step(self, attempt: Attempt, tree: Tree, before: Failure) -> Step:
        left = what_is_left(self._run, tree, before.log)
        return Step(attempt, tree, Failure(left), has_mended_something(self._run, before.log, left))

    def _next(self, last: Step, seen: set[Tree]) -> Step | None:
        run = self._run
        facts = run.facts(last.left)
        for rule in run.rules:
            if rule.spec.llm_config or _NEED_TOX & {each.action for each in rule.spec.then}:
                continue
            if (captures := run.match(rule, facts)) is None:
                continue
            step = self._try(rule, captures, last)
            # Two fixers that undo each other's work would go on for ever.
            if step and step.has_helped and step.tree not in seen:
                return step
            self._in_vain.add((rule.name, last.tree, frozenset(last.left.log.diagnostics)))
            run.workspace.restore(last.tree)
        return None

    def _try(self, rule: Rule, captures: Mapping[str, str], last: Step) -> Step | None:
        run = self._run
        say(f"trying {rule.name}")
        site = run.site(last.tree, last.left)
        try:
            apply_rule(site, rule, captures, run.library.registries)
        except (ParrotError, OSError):
            return None
        if (tree := site.snapshot()) == last.tree:
            return None
        return self._step(Attempt(rule.name, flags=tuple(site.flags)), tree, last.left)
