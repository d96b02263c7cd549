"""Answer theow's loop for one run: which rule is next, what it does, and whether it worked."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from parrot._base.console import say
from parrot._base.errors import ParrotError
from parrot._base.text import one_line
from parrot._delivery.report import Result, Tried
from parrot._rules.execute import apply_rule
from parrot._steps.agent import Sessions
from parrot._steps.review import review
from parrot._steps.run import Attempt, Run, Step, Verdict
from parrot._theow.engine import Choice

if TYPE_CHECKING:
    from parrot._theow.gateway import Gateway

_EXPLORATIONS = 2


class StillRed(Exception):
    """What a marked function raises for theow to recover from."""


class Recovery:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.sessions = Sessions(run)
        self._tried: Counter[str] = Counter()
        """Rules, and "" for explorations, since the checkpoint last moved."""
        self._unjudged = False
        self._broken = False
        self._failed_trees: list[Verdict] = []

    def context(self) -> dict[str, Any]:
        # theow tells cycles by the first 500 characters of each fact, where all tox logs are alike.
        return {"digest": self.run.failure.log.digest, "progress": len(self.run.steps)}

    def check(self) -> None:
        """The marked function's body. Before any rule has acted, it replays the known failure."""
        if not self._unjudged:
            raise StillRed
        self._unjudged = False
        try:
            verdict = self.run.attempt.verdict or self._review()
        except Exception as error:  # theow would take it for the check's own failure
            self.engine_said(repr(error), is_fault=True)
            raise StillRed from error
        self._conclude(verdict)
        if not verdict.is_green:
            raise StillRed

    def _review(self) -> Verdict:
        tree = self.run.workspace.snapshot()
        known = (each for each in self._failed_trees if each.tree == tree and tree != self.run.tree)
        return next(known, None) or review(self.run)

    def _conclude(self, verdict: Verdict) -> None:
        run, attempt = self.run, self.run.attempt
        record = attempt.record
        attempt.verdict = verdict
        if verdict.is_green or verdict.is_progress:
            record.result = Result.GREEN if verdict.is_green else Result.PROGRESS
            run.steps.append(Step(attempt, run.tree, verdict.tree, run.failure))
            run.tree, run.failure = verdict.tree, verdict.failure or run.failure
            run.success = verdict if verdict.is_green else None
            self._tried.clear()
        else:
            record.result = Result.REJECTED if verdict.rejection else Result.RED
            left = verdict.failure.log.diagnostics[:1] if verdict.failure else ()
            record.detail = run.redact(verdict.rejection or "".join(map(str, left)))
            self._failed_trees.append(verdict)
        self._say(record)

    def choose(self) -> Choice | None:
        run = self.run
        facts = run.facts()
        for rule in [] if self._broken else run.rules:
            if self._tried[rule.name] >= rule.spec.tries:
                continue
            try:
                captures = rule.spec.match(facts)
            except TimeoutError:
                run.note(f"skipped {rule.path}: its regex takes too long on this log")
                self._tried[rule.name] = rule.spec.tries
                continue
            if isinstance(captures, dict) and (
                not rule.spec.llm_config or self.sessions.available()
            ):
                return Choice(rule, captures)
        return None

    def explore(self) -> Choice | None:
        if not self._may_explore():
            return None
        self._tried[""] += 1
        self._begin("exploration", by_model=True)
        if choice := self.sessions.explore():
            self.run.report.attempts.remove(self.run.attempt.record)  # its rule gets the line
        else:
            self._tried[""] = _EXPLORATIONS
            self._say(self.run.attempt.record)
        return choice

    def _may_explore(self) -> bool:
        wanted = self.run.environment.explore and self._tried[""] < _EXPLORATIONS
        return wanted and not self._broken and self.sessions.available()

    def has_more(self) -> bool:
        return self.choose() is not None or self._may_explore()

    def carry_out(self, choice: Choice, escalation: str | None) -> bool:
        run, rule = self.run, choice.rule
        if escalation and (
            run.attempt.record.result is Result.PROGRESS or not self.sessions.available()
        ):
            return False
        self._tried[rule.name] += 1
        if escalation:  # the secondary model starts from the checkpoint, whose log it is given
            run.workspace.restore(run.tree)
        self._begin(rule.name, by_model=choice.explored or rule.spec.llm_config is not None)
        record = run.attempt.record
        try:
            if rule.spec.llm_config:
                self._unjudged = self.sessions.fix(rule, choice.captures, escalation)
            else:
                apply_rule(run, rule, choice.captures)
                self._unjudged = run.attempt.is_retry or run.workspace.snapshot() != run.tree
                record.detail = "" if self._unjudged else "it changed nothing"
        except (ParrotError, OSError, ValueError, TypeError) as error:
            record.detail = run.redact(one_line(str(error), 500))
        if not self._unjudged:
            self._say(record)
        return self._unjudged

    def _begin(self, name: str, *, by_model: bool) -> None:
        say(f"trying {name}")
        self.run.attempt = Attempt(name, Tried(name), by_model)
        self.run.report.attempts.append(self.run.attempt.record)

    @staticmethod
    def _say(record: Tried) -> None:
        detail = f" ({one_line(record.detail)})" if record.detail else ""
        say(f"{record.rule}: {record.result}{detail}")

    def gateways(self) -> "Sequence[Gateway]":
        return self.sessions.gateways

    def observe(self, observation: dict[str, Any]) -> None:
        self.run.output.append("observations.jsonl", self.run.redact.deep(observation))

    def engine_said(self, message: str, *, is_fault: bool) -> None:
        if is_fault:
            self._broken = True
            self.run.note(f"recovery stopped: {one_line(message, 600)}")
