"""theow's engine and explorer, subclassed where their choices have to be parrot's.

theow's own loop does the recovering: it calls the hooks, asks for a rule, runs it, calls the marked
function again, escalates and explores. Each override below says why it is needed.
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
from parrot._rules.library import Library
from parrot._rules.registries import Mark, Permission, Registries
from parrot._rules.schema import Constraints
from parrot._theow.import_shim import LOG
from parrot._theow.rule_counts import RuleCounts

if TYPE_CHECKING:
    from parrot._theow.gateway import Gateway

__all__ = ["Done", "Driver", "Engine", "GiveUp", "Step", "StillRed", "SubmitRule", "Tool"]

type Tool = Callable[..., Any]
_COUNTS_FILE = "rule-counts.jsonl"


class StillRed(Exception):
    """What a marked function raises for theow to recover from."""


@dataclass(frozen=True)
class Step:
    """One thing to try, which theow's loop takes for a rule."""

    name: str
    carry_out: Callable[[], bool]
    """Edits the files, and returns whether there is anything to run the check on."""
    escalate: Callable[[], bool] = lambda: False
    """Does the same with the secondary LLM, after the first one's fix has failed."""


class Driver(Protocol):
    """What a marked function is called with. It answers the questions of theow's loop."""

    @property
    def progress(self) -> int:
        """A number that rises whenever an attempt's work is kept."""
        ...

    def next_step(self) -> Step | None: ...
    def explore(self) -> Step | None: ...


def context_of(driver: Driver, error: Exception) -> dict[str, Any]:
    """Return theow's context for a marked function that has raised, or pass on a real error."""
    if not isinstance(error, StillRed):
        raise error
    return {"driver": driver, "progress": driver.progress}


def _unswallowed[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Wrap a function that theow calls, so that its errors get past theow's `except Exception`."""

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return function(*args, **kwargs)
        except Exception as error:
            raise Escaping(error) from None

    return call


class _StepAsRule(TheowRule):
    def __init__(self, step: Step) -> None:
        super().__init__(step.name, "", when=[])
        self.step = step

    def matches(self, context: dict[str, Any]) -> dict[str, Any]:
        """Capture only the driver's progress, since theow takes any new capture for progress."""
        return {"progress": context["progress"]}


def _escalate(findings: str) -> None:
    """Hand the task to a more capable LLM, if you are stuck on something that looks solvable.

    Say in `findings` what you tried, what you found and what you suspect.
    """
    raise Escalate(findings)


class _GatedExplorer(Explorer):
    """Gives an LLM parrot's tools. theow's own read and write files by names that it chooses."""

    offered: Sequence[Tool] = ()
    prompt = ""

    def _gated(self, tools: Sequence[Tool]) -> list[Tool]:
        may_escalate = any(tool.__name__ == _escalate.__name__ for tool in tools)
        return [*self.offered, _escalate] if may_escalate else list(self.offered)

    def _converse(self, messages: Any, tools: Any, budget: Any = None) -> Any:
        return super()._converse(messages, self._gated(tools), budget)

    def _converse_on(self, gateway: Any, messages: Any, tools: Any, budget: Any) -> Any:
        return super()._converse_on(gateway, messages, self._gated(tools), budget)

    def _run_conversation(
        self, context: Any, tools: Any, collection: str, *_: Any, **__: Any
    ) -> tuple[TheowRule | None, bool]:
        """Use parrot's prompt alone, since theow's speaks of tools that the LLM does not get."""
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
        """Skip theow's import of the draft, which parrot's own tool has vetted and kept."""
        return TheowRule(rule_file, "", when=[])

    @_unswallowed
    def explore(self, context: Any, *_: Any, **__: Any) -> tuple[TheowRule | None, bool]:
        """Let the driver decide whether to explore, which it does through `Engine.write_rule`."""
        step = context["driver"].explore()
        return (_StepAsRule(step), True) if step else (None, False)


class Engine(Theow):
    _explorer: _GatedExplorer
    _observe: Callable[[dict[str, Any]], None]

    def _setup_directories(self) -> None:
        """Write nothing beside the code, which may be read-only or shared by parallel runs."""

    def _setup_components(self) -> None:
        """Leave out theow's vector store, which downloads a model and fails in parallel runs."""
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
        """Mark a function as theow does, and remember its collection's tags for the library."""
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
        """Read the settings from the variables, with this engine's LLMs as the defaults."""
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
    def serving(
        self, settings: Settings, scratch: Path, observe: Callable[[dict[str, Any]], None]
    ) -> Iterator[None]:
        """Serve the healing of one check, with a count of sessions of its own.

        `observe` is given what theow archives of each LLM's attempt. An error inside theow's loop,
        which theow would only log, is raised from the block.
        """
        counts = RuleCounts(state_folder(settings.environ) / _COUNTS_FILE)
        handler = _RaiseSwallowed()
        self._chroma, self._observe = cast(Any, counts), observe
        self._explorer = self._new_explorer(scratch / "theow")
        LOG.addHandler(handler)
        try:
            yield
        except Escaping as escaping:
            raise escaping.error from escaping.error.__cause__
        finally:
            LOG.removeHandler(handler)
            counts.save()

    @property
    def sessions_left(self) -> int:
        return self._session_limit - self.session_count

    @_unswallowed
    def resolve(self, context: Any, *_: Any, **loop: Any) -> TheowRule | None:
        """Ask the driver, since theow's resolver tries rules in the file system's order.

        The loop passes `max_retries` as `n_results`. It goes on past that limit until it has
        explored, so no more rules are offered then.
        """
        if len(loop["exclude_rules"]) >= loop["n_results"]:
            return None
        step = context["driver"].next_step()
        return _StepAsRule(step) if step else None

    @_unswallowed
    def execute_rule(
        self, rule: TheowRule, context: Any = None, escalation_context: str | None = None
    ) -> bool:
        """Carry out a step. theow's version would run its actions unguarded, in the checkout."""
        step = cast(_StepAsRule, rule).step
        return step.escalate() if escalation_context else step.carry_out()

    def allowance(self, limits: Constraints) -> tuple[int, int]:
        """Return the tool calls and the tokens that one session may use."""
        calls, tokens = self._max_tool_calls_per_session, self._max_tokens_per_session
        return min(limits.max_tool_calls or calls, calls), min(limits.max_tokens or tokens, tokens)

    def converse(
        self,
        gateways: "Sequence[Gateway]",
        prompt: str,
        tools: Sequence[Tool],
        limits: Constraints,
        escalation: str | None,
    ) -> None:
        """Run an LLM rule's session. With an `escalation`, it is the second gateway's turn."""
        self._offer(gateways, tools)
        calls, tokens = self.allowance(limits)
        budget = {"max_tool_calls_per_session": calls, "max_tokens_per_session": tokens}
        self._explorer.run_direct(prompt, [], budget, limits.allow_escalation, escalation)
        if not limits.allow_escalation:
            self._explorer._secondary_gateway = None  # the loop would escalate all the same

    def write_rule(
        self, gateways: "Sequence[Gateway]", prompt: str, tools: Sequence[Tool], collection: str
    ) -> None:
        """Run theow's exploration, with these tools in place of its own."""
        self._offer(gateways, tools)
        self._explorer.prompt = prompt
        self._explorer._session_cache = None  # which would hand back a rule that has just failed
        self._explorer._last_done_message = None
        Explorer.explore(self._explorer, {}, [], collection, allow_escalation=True)

    def _offer(self, gateways: "Sequence[Gateway]", tools: Sequence[Tool]) -> None:
        primary, secondary, *_ = [*gateways, None, None]
        self._explorer._gateway, self._explorer._secondary_gateway = primary, secondary
        self._explorer.offered = tools

    def _ensure_gateway(self) -> None:
        """Make none of theow's gateways, which do not work with current client libraries."""

    def _flush_observation(self, observation: dict[str, Any]) -> None:
        """Hand the observation over, since theow would write it beside the code."""
        self._observe(observation)


class _RaiseSwallowed(logging.Handler):
    """Raises the bugs that theow catches in its loop, which it logs from the `except` block."""

    def emit(self, record: logging.LogRecord) -> None:
        error = sys.exception()
        if isinstance(error, Exception) and "internal error" in record.getMessage()[:40]:
            raise Escaping(error)
