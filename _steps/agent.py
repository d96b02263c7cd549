"""A run's sessions with a model: fixing, exploring and distilling, and the record of each."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from parrot._base.console import say
from parrot._base.errors import Refused
from parrot._base.settings import why_no_model
from parrot._base.text import clip
from parrot._delivery.report import Result
from parrot._engine import parrot
from parrot._rules.execute import fill
from parrot._rules.library import Rule
from parrot._steps.briefing import briefing, prompt
from parrot._steps.review import review
from parrot._steps.run import Run
from parrot._theow.engine import Choice, Done, GiveUp, Tool
from parrot.actions import BUILT_IN

if TYPE_CHECKING:
    from parrot._steps.explore import Workbench
    from parrot._theow.gateway import Gateway


class Sessions:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.workbenches: list[Workbench] = []
        self.model = ""
        """The model that spoke last."""

    @cached_property
    def _configured(self) -> "list[Gateway]":
        run, environment = self.run, self.run.environment
        if reason := why_no_model(environment.llm):
            run.note(f"LLM rules were skipped: {reason}.")
            return []
        from parrot._theow.gateway import Gateway

        models = dict.fromkeys(m for m in (environment.llm, environment.llm_secondary) if m)
        return [
            Gateway(model, prompt("system"), environment, run.redact, self)
            for model in models
            if not why_no_model(model)
        ]

    @property
    def gateways(self) -> "list[Gateway]":
        return [gateway for gateway in self._configured if not gateway.failure]

    def available(self) -> bool:
        return bool(self.gateways) and parrot.sessions_left > 0

    def fix(self, rule: Rule, captures: Mapping[str, str], escalation: str | None) -> bool:
        """Run an LLM rule. True if the model says that it is done and review has no objection."""
        assert rule.spec.llm_config
        run, config = self.run, rule.spec.llm_config
        text = fill(rule.prompt, {**run.facts(), **captures, "briefing": briefing(run)})
        tools = [*self._tools(config.tools), self._done_tool()]
        return parrot.converse(text, tools, config.constraints, escalation)

    def explore(self, verified_fix: str = "") -> Choice | None:
        """Ask for a rule: from the failure alone, or from the failure and a fix that worked."""
        from parrot._steps.explore import Workbench

        run = self.run
        bench = Workbench(run)
        self.workbenches.append(bench)
        # Exploration gets what the collection's catch-all rule gets, and distilling only reads.
        config = run.library.rules[f"{run.check.collection}_llm"].spec.llm_config
        names = (
            config.tools
            if config and not verified_fix
            else ["read_file", "list_directory", "search_code"]
        )
        task = fill(prompt("distil"), {"diff": verified_fix}) if verified_fix else ""
        tools = [*self._tools(names), *bench.tools()]
        parrot.write_rule(
            f"{briefing(run)}\n\n{task}", prompt("explore"), tools, run.check.collection
        )
        bench.model = self.model
        return bench.submitted

    def _tools(self, names: list[str]) -> list[Tool]:
        from parrot._tools import bound

        return [bound(name, self.run) for name in names]

    def _done_tool(self) -> Tool:
        run = self.run
        rejections: list[str] = []

        def _done(message: str = "") -> str:
            """Hand in your fix, saying in a few sentences what the cause was and what you changed.

            It is formatted, reviewed and checked. If review rejects it, you are told why.
            """
            with run.workspace.writing(), suppress(Refused):  # a charm need not have a formatter
                BUILT_IN["format_code"](run)
            verdict = review(run)
            if not verdict.rejection:
                run.attempt.verdict = verdict
                raise Done(message)
            record = run.attempt.record
            record.result, record.detail = Result.REJECTED, run.redact(verdict.rejection)
            say(f"review rejected the fix: {record.detail}")
            if rejections[-1:] == [verdict.rejection]:
                raise GiveUp(f"{message} (rejected twice for the same reason)".strip())
            rejections.append(verdict.rejection)
            return (
                f"Rejected: {verdict.rejection}\nYour edits are still in place. Undo that part and "
                "fix the cause, or call _give_up with what you found."
            )

        return _done

    # The gateways' Listener.

    def started(self, model: str) -> None:
        say(f"asking {model}")
        self.model = self.run.attempt.record.model = model
        if model not in self.run.report.models:
            self.run.report.models.append(model)

    def spent(self, requests: int, tokens: int) -> None:
        self.run.report.llm_calls += requests
        self.run.report.tokens += tokens

    def heard(self, role: str, content: object) -> None:
        run = self.run
        entry = {"rule": run.attempt.rule, "model": self.model, "role": role, "content": content}
        run.output.append("transcript.jsonl", run.redact.deep(entry))

    def ended(self, how: str, findings: str, *, is_fault: bool = False) -> None:
        self.heard("end", how or "done")
        run, record = self.run, self.run.attempt.record
        if is_fault:
            run.note(how)
        if record.result is not Result.REJECTED:
            record.detail = "the model failed" if is_fault else how
        if findings.strip() and not run.success and findings not in run.report.observations:
            run.report.observations.append(clip(findings, 3000))
