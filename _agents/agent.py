"""What recovery needs of a coding agent, and the built-in one: an LLM with gated tools."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from parrot._agents.briefing import prompt, system_prompt
from parrot._agents.session import Session
from parrot._agents.transcript import Transcript
from parrot._base.settings import Settings, why_no_llm
from parrot._gate.site import Site
from parrot._rules.registries import bound
from parrot._rules.schema import Constraints
from parrot._state.history import Verdict
from parrot._state.notes import Notes
from parrot._theow.engine import Engine, Tool

if TYPE_CHECKING:
    from parrot._theow.gateway import Gateway


@dataclass(frozen=True)
class Task:
    """What an LLM rule asks for."""

    prompt: str
    tools: Sequence[str]
    limits: Constraints
    review: Callable[[], Verdict]
    """Judges the files as they are now."""
    escalation: str | None = None
    """Why the primary LLM failed, when this is the secondary's turn."""


@dataclass(frozen=True)
class Work:
    """What came of a task."""

    verdict: Verdict | None
    """The verdict on its best work, or None if it handed in and edited nothing."""
    warning: str
    was_given_up: bool


class Agent(ABC):
    """Puts tasks to the configured LLMs, for the healing of one check."""

    def __init__(self, engine: Engine, settings: Settings, notes: Notes) -> None:
        self._engine, self._settings, self._notes = engine, settings, notes
        self.transcript = Transcript(notes)
        self._has_stood_down = False

    @abstractmethod
    def fix(self, task: Task, site: Site) -> Work:
        """Have an LLM work on the task, and leave its best work in the site."""

    @abstractmethod
    def is_available(self) -> bool:
        """Return whether an LLM may be asked now."""

    @property
    @abstractmethod
    def is_configured(self) -> bool:
        """True if there is an LLM with a credential."""

    @property
    @abstractmethod
    def has_failed(self) -> bool:
        """True if an LLM that was asked could not answer."""

    def stand_down(self) -> None:
        """Ask no LLM in this run."""
        self._has_stood_down = True


class BuiltinAgent(Agent):
    """An LLM with gated tools. Unlike Aider, it can also write a rule."""

    _session: Session | None = None

    @cached_property
    def _configured(self) -> "list[Gateway]":
        settings = self._settings
        if reason := why_no_llm(settings.llm, settings.environ):
            self._notes.add(f"LLM rules were skipped: {reason}.")
            return []
        from parrot._theow.gateway import Gateway

        return [
            Gateway(
                llm,
                self._system_prompt,
                settings,
                self._notes.redact,
                self.transcript,
                self._hand_over,
            )
            for llm in settings.llms
            if not why_no_llm(llm, settings.environ)
        ]

    @property
    def gateways(self) -> "list[Gateway]":
        """The LLMs that have not failed, the primary first."""
        return [gateway for gateway in self._configured if not gateway.failure]

    @property
    def is_configured(self) -> bool:
        return bool(self._configured)

    @property
    def has_failed(self) -> bool:
        return bool(self.transcript.llms) and len(self.gateways) < len(self._configured)

    def is_available(self) -> bool:
        has_sessions = self._engine.sessions_left > 0 and not self._has_stood_down
        return has_sessions and bool(self.gateways)

    def fix(self, task: Task, site: Site) -> Work:
        session = self._session = Session(site, task.review, self.transcript)
        try:
            tools = [*map(session.watched, self.tools(task.tools, site)), *session.tools]
            self._engine.converse(self.gateways, task.prompt, tools, task.limits, task.escalation)
        finally:
            self._session = None
        self._has_stood_down |= session.needs_the_author
        return Work(session.finish(), session.warning, session.has_given_up)

    def _system_prompt(self) -> str:
        return system_prompt("system") if self._session else prompt("rule_writer")

    def _hand_over(self) -> str:
        return self._session.hand_over() if self._session else ""

    def write_rule(self, task: str, tools: Sequence[Tool], collection: str) -> None:
        """Ask an LLM for a rule, which it hands in through one of the tools."""
        hint = self._engine.registries.mark(collection).hint
        self._engine.write_rule(self.gateways, f"{task}\n\n{hint}".strip(), tools, collection)

    def tools(self, names: Sequence[str], site: Site) -> list[Tool]:
        """Return the registered tools of these names, bound to the site."""
        registered = self._engine.registries.tools
        return [bound(name, registered[name], site) for name in names]
