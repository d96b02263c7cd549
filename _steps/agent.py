"""An LLM with gated tools, which fixes a failure or writes a rule for it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from parrot._base.console import say
from parrot._base.errors import Refused
from parrot._base.settings import Settings, why_no_llm
from parrot._gate.site import Site
from parrot._rules.registries import bound
from parrot._rules.schema import Constraints
from parrot._steps.briefing import prompt
from parrot._steps.history import Verdict
from parrot._steps.notes import Notes
from parrot._steps.transcript import Transcript
from parrot._theow.engine import Done, Engine, GiveUp, Tool
from parrot.actions import format_code

if TYPE_CHECKING:
    from parrot._theow.gateway import Gateway


@dataclass(frozen=True)
class Task:
    """What an LLM rule asks for."""

    prompt: str
    tools: Sequence[str]
    limits: Constraints
    review: Callable[[], Verdict]
    """Judges the site as it is."""
    escalation: str | None = None
    """Why the primary LLM failed, when this is the secondary's turn."""


class Agent:
    def __init__(self, engine: Engine, settings: Settings, notes: Notes) -> None:
        self._engine, self._settings, self._notes = engine, settings, notes
        self.transcript = Transcript(notes)

    @cached_property
    def _configured(self) -> "list[Gateway]":
        settings = self._settings
        if reason := why_no_llm(settings.llm, settings.environ):
            self._notes.add(f"LLM rules were skipped: {reason}.")
            return []
        from parrot._theow.gateway import Gateway

        llms = dict.fromkeys(filter(None, (settings.llm, settings.llm_secondary)))
        return [
            Gateway(llm, prompt("system"), settings, self._notes.redact, self.transcript)
            for llm in llms
            if not why_no_llm(llm, settings.environ)
        ]

    @property
    def gateways(self) -> "list[Gateway]":
        return [gateway for gateway in self._configured if not gateway.failure]

    def is_available(self) -> bool:
        return bool(self.gateways) and self._engine.sessions_left > 0

    def fix(self, task: Task, site: Site) -> Verdict | None:
        """The verdict on the last fix that the LLM handed in, if it handed one in."""
        verdicts: list[Verdict] = []

        def _done(message: str = "") -> str:
            """Hand in your fix, saying in a few sentences what the cause was and what you changed.

            It is formatted, reviewed and checked. If review rejects it, you are told why.
            """
            with suppress(Refused):  # a charm need not have a formatter
                format_code(site)
            earlier = verdicts[-1].rejection if verdicts else ""
            verdicts.append(task.review())
            if not (rejection := verdicts[-1].rejection):
                raise Done(message)
            say(f"review rejected the fix: {rejection}")
            if rejection == earlier:
                raise GiveUp(f"{message} (rejected twice for the same reason)".strip())
            return (
                f"Rejected: {rejection}\nYour edits are still in place. Undo that part and "
                "fix the cause, or call _give_up with what you found."
            )

        tools = [*self.tools(task.tools, site), _done]
        self._engine.converse(task.prompt, tools, task.limits, task.escalation)
        return verdicts[-1] if verdicts else None

    def write_rule(self, briefing: str, tools: Sequence[Tool], collection: str) -> None:
        """The rule is handed in through one of the tools."""
        hint = f"{prompt('explore')}\n\n{self._engine.registries.mark(collection).hint}"
        self._engine.write_rule(briefing, hint.strip(), tools, collection)

    def tools(self, names: Sequence[str], site: Site) -> list[Tool]:
        registered = self._engine.registries.tools
        return [bound(name, registered[name], site) for name in names]
