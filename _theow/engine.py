"""theow's engine and explorer, subclassed where their choices have to be parrot's.

theow's own loop still does the recovering: it calls the hooks, asks for a rule, runs it, checks
again, escalates and explores. The Driver answers those calls for one run.
"""

import functools
import logging
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, cast

from theow import Rule as TheowRule
from theow import Theow
from theow._core._decorators import ActionRegistry, MarkDecorator, ToolRegistry
from theow._core._explorer import Explorer
from theow._core._stats import meow
from theow._core._tools import Done, Escalate, GiveUp, SubmitRule

from parrot._base.errors import Escaping
from parrot._base.settings import Settings, state_folder
from parrot._rules.library import Library, Rule
from parrot._rules.registries import Mark, Permission, Registries
from parrot._rules.schema import Constraints
from parrot._theow.import_shim import LOG
from parrot._theow.rule_counts import RuleCounts

if TYPE_CHECKING:
    from parrot._theow.gateway import Gateway

__all__ = ["Choice", "Done", "Driver", "Engine", "GiveUp", "SubmitRule", "Tool"]

type Tool = Callable[..., Any]
_COUNTS_FILE = "rule-counts.jsonl"


@dataclass(frozen=True)
class Choice:
    rule: Rule
    captures: Mapping[str, str]
    explored: bool = False


class Driver(Protocol):
    def choose(self) -> Choice | None: ...
    def explore(self) -> Choice | None: ...
    def carry_out(self, choice: Choice, escalation: str | None) -> bool: ...
    def gateways(self) -> "Sequence[Gateway]": ...
    def observe(self, observation: dict[str, Any]) -> None: ...


def _unswallowed[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """For what theow calls, since it catches every Exception."""

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return function(*args, **kwargs)
        except Exception as error:
            raise Escaping(error) from None

    return call


class _Chosen(TheowRule):
    """A choice in the form that theow's loop handles."""

    def __init__(self, choice: Choice) -> None:
        super().__init__(choice.rule.name, choice.rule.spec.description, when=[])
        self.choice = choice

    def matches(self, context: dict[str, Any]) -> dict[str, Any]:
        """theow takes a change of captures for progress, so the only capture is parrot's count."""
        return {"progress": context.get("progress")}


def _escalate(findings: str) -> None:
    """Hand the task to a more capable LLM, if you are stuck on something that looks solvable.

    Say in `findings` what you tried, what you found and what you suspect.
    """
    raise Escalate(findings)


class _GatedExplorer(Explorer):
    driver: Driver
    offered: Sequence[Tool] = ()
    prompt = ""

    def _gated(self, tools: Sequence[Tool]) -> list[Tool]:
        """theow's own tools read or write files by names that an LLM chooses."""
        may_escalate = any(tool.__name__ == _escalate.__name__ for tool in tools)
        return [*self.offered, _escalate] if may_escalate else list(self.offered)

    def _converse(self, messages: Any, tools: Any, budget: Any = None) -> Any:
        return super()._converse(messages, self._gated(tools), budget)

    def _converse_on(self, gateway: Any, messages: Any, tools: Any, budget: Any) -> Any:
        return super()._converse_on(gateway, messages, self._gated(tools), budget)

    def _run_conversation(
        self, context: Any, tools: Any, collection: str, *_: Any, **__: Any
    ) -> tuple[TheowRule | None, bool]:
        """With parrot's prompt alone, since theow's speaks of tools that the LLM does not get."""
        messages = [{"role": "user", "content": self.prompt}]
        secondary = self._secondary_gateway
        tools = [_escalate] if secondary else []
        if secondary and self._escalate_next:
            self._escalate_next = False
            signal = self._converse_on(secondary, messages, [], self._default_budget)
        else:
            signal = self._converse(messages, tools)
        return self._handle_signal(signal, messages, tools, context, collection)

    def _check_chroma(self, context: Any, collection: str) -> None:
        return None  # `resolve` has tried every rule already

    def _validate_rule(self, rule_file: str, *_: Any, **__: Any) -> TheowRule:
        """Parrot's own `_submit_rule` has validated it, and `write_rule`'s caller holds it."""
        return TheowRule(rule_file, "", when=[])

    @_unswallowed
    def explore(self, *_: Any, **__: Any) -> tuple[TheowRule | None, bool]:
        choice = self.driver.explore()
        return (_Chosen(choice), True) if choice else (None, False)


class Engine(Theow):
    _driver: Driver | None = None
    _explorer: _GatedExplorer

    def _setup_directories(self) -> None:
        """Nothing is written beside the code, which may be read-only or shared by parallel runs."""

    def _setup_components(self) -> None:
        self._tool_registry = ToolRegistry()
        self._action_registry = ActionRegistry()
        self._permissions: dict[str, Permission] = {}
        self._vetted: set[str] = set()
        self._marks: dict[str, Mark] = {}
        self._chroma = cast(Any, None)  # each run has counts of its own
        self._explorer = self._new_explorer(self._theow_dir)
        self._mark_decorator = MarkDecorator(
            cast(Any, None), self._explorer, self._tool_registry, self
        )

    def tool[**P, R](
        self, name: str | None = None, *, permission: Permission = Permission.ANY_LLM
    ) -> Callable[[Callable[P, R]], Callable[P, R]]:
        """Register a tool, which a rule can then name."""

        def register(function: Callable[P, R]) -> Callable[P, R]:
            self._permissions[name or function.__name__] = permission
            return self._tool_registry.register(name)(function)

        return register

    def action[**P, R](
        self, name: str, *, vetted: bool = False
    ) -> Callable[[Callable[P, R]], Callable[P, R]]:
        """Register an action, which a rule can then name. A learned rule needs it to be vetted."""
        self._vetted.discard(name)
        if vetted:
            self._vetted.add(name)
        return self._action_registry.register(name)

    def mark(self, context_from: Callable[..., dict[str, Any]], *args: Any, **options: Any) -> Any:
        self._marks[options.get("collection", "default")] = Mark(
            options.get("tags") or (), options.get("explorable", False), options.get("hint") or ""
        )
        for hook in ("setup", "teardown"):
            if options.get(hook):
                options[hook] = _unswallowed(options[hook])
        return super().mark(_unswallowed(context_from), *args, **options)

    @property
    def registries(self) -> Registries:
        return Registries(
            self._action_registry.get_all(),
            self._tool_registry.get_all(),
            self._permissions,
            frozenset(self._vetted),
            self._marks,
        )

    def settings(self, environ: Mapping[str, str]) -> Settings:
        """The variables' values, with this engine's LLMs as the defaults."""
        return Settings.read(environ, self._llm, self._llm_secondary)

    def library(self, environ: Mapping[str, str]) -> Library:
        return Library.load(self.settings(environ).home, self.registries)

    def meow(self) -> None:
        """Print how often each rule has been tried on this machine, and how often it helped."""
        rules = self.library(os.environ).rules.values()
        meow(cast(Any, RuleCounts(state_folder(os.environ) / _COUNTS_FILE, rules)))

    stats = meow

    def _new_explorer(self, folder: Path) -> _GatedExplorer:
        return _GatedExplorer(
            chroma=self._chroma,
            gateway=None,
            action_registry=self._action_registry,
            rules_dir=folder / "rules",
            session_limit=self._session_limit,
            max_tool_calls_per_session=self._max_tool_calls_per_session,
            max_tokens_per_session=self._max_tokens_per_session,
            archive_llm_attempt=self._archive_llm_attempt,
        )

    @contextmanager
    def driven_by(self, driver: Driver, settings: Settings, scratch: Path) -> Iterator[None]:
        """Serve one run, with a session count of its own.

        An error in the driver or in theow leaves the marked function as `Escaping`.
        """
        counts = RuleCounts(state_folder(settings.environ) / _COUNTS_FILE)
        handler = _RaiseSwallowed()
        self._chroma = cast(Any, counts)
        self._explorer = self._new_explorer(scratch / "theow")
        self._driver = self._explorer.driver = driver
        LOG.addHandler(handler)
        try:
            yield
            counts.save()
        finally:
            self._driver = None
            LOG.removeHandler(handler)

    @property
    def driver(self) -> Driver:
        if self._driver is None:
            raise RuntimeError("parrot's engine works only inside a run: use `python -m parrot`")
        return self._driver

    @property
    def sessions_left(self) -> int:
        return self._session_limit - self.session_count

    @_unswallowed
    def resolve(self, *_: Any, **__: Any) -> TheowRule | None:
        choice = self.driver.choose()
        return _Chosen(choice) if choice else None

    @_unswallowed
    def execute_rule(
        self, rule: TheowRule, context: Any = None, escalation_context: str | None = None
    ) -> bool:
        return self.driver.carry_out(cast(_Chosen, rule).choice, escalation_context)

    def allowance(self, limits: Constraints) -> tuple[int, int]:
        """The tool calls and the tokens of one session."""
        calls, tokens = self._max_tool_calls_per_session, self._max_tokens_per_session
        return min(limits.max_tool_calls or calls, calls), min(limits.max_tokens or tokens, tokens)

    def converse(
        self, prompt: str, tools: Sequence[Tool], limits: Constraints, escalation: str | None
    ) -> None:
        """Run an LLM rule's session with these tools in place of theow's own."""
        self._offer(tools)
        calls, tokens = self.allowance(limits)
        budget = {"max_tool_calls_per_session": calls, "max_tokens_per_session": tokens}
        self._explorer.run_direct(prompt, [], budget, limits.allow_escalation, escalation)
        if not limits.allow_escalation:
            self._explorer._secondary_gateway = None  # the loop would escalate all the same

    def write_rule(self, prompt: str, tools: Sequence[Tool], collection: str) -> None:
        """Run theow's exploration with these tools in place of its own."""
        self._offer(tools)
        self._explorer.prompt = prompt
        self._explorer._session_cache = None  # which would hand back a rule that has just failed
        self._explorer._last_done_message = None
        Explorer.explore(self._explorer, {}, [], collection, allow_escalation=True)

    def _offer(self, tools: Sequence[Tool]) -> None:
        self._ensure_gateway()
        self._explorer.offered = tools

    def _ensure_gateway(self) -> None:
        primary, secondary, *_ = [*self.driver.gateways(), None, None]
        self._explorer._gateway, self._explorer._secondary_gateway = primary, secondary

    def _flush_observation(self, observation: dict[str, Any]) -> None:
        self.driver.observe(observation)


class _RaiseSwallowed(logging.Handler):
    """theow catches its own bugs and logs them, from inside the `except` block."""

    def emit(self, record: logging.LogRecord) -> None:
        error = sys.exception()
        if isinstance(error, Exception) and "internal error" in record.getMessage()[:40]:
            raise Escaping(error)
