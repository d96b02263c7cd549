"""One conversation loop, with its budgets and retries, for every provider.

theow's own gateways do not work with current client libraries.
"""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import suppress
from functools import cache
from typing import Any, Protocol

from theow._core._tools import Done, Escalate, ExplorationSignal, GiveUp
from theow._gateway._base import ConversationResult, LLMGateway

from parrot._base.console import Heartbeat, say
from parrot._base.errors import Escaping
from parrot._base.redact import Redactor
from parrot._base.settings import Settings
from parrot._base.text import one_line
from parrot._llm.catalog import ModelGone
from parrot._llm.chat import (
    Chat,
    Message,
    ModelError,
    NoAnswer,
    SessionError,
    Stop,
    ToolSpec,
    Turn,
    Usage,
)
from parrot._llm.toolbox import Toolbox
from parrot._theow.budget import Budget
from parrot._theow.import_shim import leave_out_telemetry

_TRIES = 4
_LONGEST_PAUSE = 300
_MAX_NUDGES = 2
_MAX_CUT_OFF = 2
_CUT_OFF = (
    "Your answer was cut off at the output limit, so none of its calls was run. "
    "Say less, and edit in smaller steps."
)
_ENDING_TOOLS = ("_done", "_submit_rule", "_give_up", "_escalate")


class Listener(Protocol):
    def started(self, llm: str) -> None: ...
    def replaced(self, gone: str, llm: str) -> None: ...
    def spent(self, usage: Usage) -> None: ...
    def heard(self, role: str, content: object) -> None: ...
    def ended(self, how: str, findings: str) -> None: ...
    def ran_out(self, how: str, findings: str) -> None: ...
    def failed(self, how: str, findings: str) -> None: ...


class _Stopped(Exception):
    """The LLM is fine; this session is over."""


class _OverBudget(_Stopped):
    pass


class Gateway(LLMGateway):
    def __init__(
        self,
        model: str,
        system: Callable[[], str],
        settings: Settings,
        redact: Redactor,
        listener: Listener,
        hand_over: Callable[[], str],
    ) -> None:
        """`hand_over` gives what this LLM must know of one that had the same task before it."""
        self._hand_over = hand_over
        self.model = self._model = model
        self.failure: str | None = None
        """Why this model cannot be used any more."""
        self._is_replaceable = model not in settings.named_llms
        self._system = system
        self._settings = settings
        self._redact = redact
        self._listener = listener
        self._last_words = ""

    def generate(self, prompt: str, schema: dict[str, Any] | None = None) -> dict[str, Any]:
        raise NotImplementedError("theow's loop never calls this, and neither does parrot")

    def conversation(
        self,
        messages: list[dict[str, Any]],
        tools: list[Callable[..., Any]],
        budget: dict[str, Any],
    ) -> ConversationResult:
        try:
            self._converse(messages[-1]["content"], tools, budget)
        except (ExplorationSignal, ModelError):
            raise
        except Exception as error:  # theow would take it for the LLM's failure
            raise Escaping(error) from None
        return ConversationResult(messages)

    def _converse(
        self, prompt: str, tools: list[Callable[..., Any]], budget: dict[str, Any]
    ) -> None:
        if self.failure:
            raise ModelError(self.failure)
        prompt = f"{prompt}\n\n{self._hand_over()}".strip()
        self._listener.started(self.model)
        self._last_words = ""
        toolbox = Toolbox(tools)
        limits = Budget(*self._extract_budget(budget), self._settings.llm_timeout)
        try:
            try:
                self._session(toolbox, prompt, limits)
            except ModelGone as gone:
                if not self._replace_default(gone):
                    raise
                self._session(toolbox, prompt, limits)
        except ExplorationSignal as signal:
            self._listener.ended(*map(self._redact, _ending(signal)))
            raise
        except _OverBudget as stop:
            self._listener.ran_out(str(stop), self._last_words)
        except _Stopped as stop:
            self._listener.ended(str(stop), self._last_words)
        # theow only logs these two, before it turns to the secondary LLM.
        except SessionError as error:
            self._listener.ran_out(str(error), self._last_words)
            raise
        except ModelError as error:
            self.failure = self._redact(_explain(self.model, error))
            self._listener.failed(self.failure, self._last_words)
            raise

    def _replace_default(self, gone: ModelGone) -> bool:
        """Turn to the closest listed model that is not the other LLM, and return True if so."""
        provider = self.model.partition("/")[0]
        listed = (f"{provider}/{name}" for name in gone.alternatives)
        chosen = next((llm for llm in listed if llm not in self._settings.llms), None)
        if not (chosen and self._is_replaceable):
            return False
        self._listener.replaced(self.model, chosen)
        self.model = self._model = chosen
        self._is_replaceable = False
        return True

    def _session(self, toolbox: Toolbox, prompt: str, left: Budget) -> None:
        chat = self._open(toolbox.specs)
        try:
            self._talk(chat, toolbox, prompt, left)
        finally:
            with suppress(Exception):
                asyncio.run_coroutine_threadsafe(chat.close(), _loop()).result(2)

    def _open(self, specs: list[ToolSpec]) -> Chat:
        provider, _, name = self.model.partition("/")
        if provider == "copilot":
            from parrot._llm.copilot_chat import CopilotChat

            environ, idle_timeout = self._settings.environ, self._settings.llm_idle_timeout
            return CopilotChat(name, self._system(), specs, environ, idle_timeout)
        leave_out_telemetry()
        from parrot._llm.pydantic_chat import PydanticChat

        return PydanticChat(provider, name, self._system(), specs)

    def _talk(self, chat: Chat, toolbox: Toolbox, prompt: str, left: Budget) -> None:
        endings = " or ".join(spec.name for spec in toolbox.specs if spec.name in _ENDING_TOOLS)
        message: Message = self._sent("user", prompt)
        nudges = times_cut_off = 0
        while True:
            turn = self._ask(chat, message, left)
            if turn.usage:
                self._listener.spent(turn.usage)
                left.charge(turn.usage)
            if turn.text.strip():
                self._last_words = self._sent("assistant", turn.text)
            if turn.stop:
                times_cut_off += 1
                if turn.stop is not Stop.OUTPUT_LIMIT or times_cut_off > _MAX_CUT_OFF:
                    raise SessionError(turn.stop)
                say(f"{self.model}: {turn.stop}; asking again")
            message = []
            for call in turn.calls:
                self._listener.heard("call", {"tool": call.name, "arguments": call.arguments})
                left.calls -= 1
                if left.calls < 0 and (call.name not in _ENDING_TOOLS or left.calls < -3):
                    raise _OverBudget("the budget of tool calls is used up")
                with left.clock_stopped():
                    result = _CUT_OFF if turn.stop else toolbox.call(call)
                if left.is_nearly_spent:
                    result += f"\n\n[The budget is nearly spent. Finish now, with {endings}.]"
                message.append((call, self._sent("result", result)))
            # A runtime may report a request's cost before it hands over that request's calls.
            if left.tokens <= 0 and (turn.calls or turn.is_over):
                raise _OverBudget("the budget of tokens is used up")
            if left.requests < 0:
                raise _OverBudget("the budget of requests is used up")
            if turn.is_over and turn.stop:
                message = self._sent("user", _CUT_OFF)
            elif turn.is_over:
                if (nudges := nudges + 1) > _MAX_NUDGES:
                    raise _Stopped("the LLM kept answering without calling a tool")
                message = self._sent("user", f"Go on with the tools, and finish with {endings}.")

    def _sent(self, role: str, text: str) -> str:
        text = self._redact(text).encode(errors="replace").decode()
        self._listener.heard(role, text)
        return text

    def _ask(self, chat: Chat, message: Message, left: Budget) -> Turn:
        for attempt in range(_TRIES - 1):
            try:
                return self._await(chat, message, left)
            except ModelError as error:
                if not error.may_pass:
                    raise
                pause = error.retry_after or self._settings.backoff * 2**attempt
                if error.retry_after and pause > _LONGEST_PAUSE:
                    raise ModelError(f"it asks for a wait of {pause:.0f} s ({error})") from None
                say(
                    self._redact(f"{self.model}: {one_line(str(error), 120)}; again in {pause:g} s")
                )
                with left.clock_stopped():
                    time.sleep(pause)
        return self._await(chat, message, left)

    def _await(self, chat: Chat, message: Message, left: Budget) -> Turn:
        """The clients run on another thread, so that tools and signals stay on this one."""
        idle, heartbeat = self._settings.llm_idle_timeout, Heartbeat(self.model)
        signs, last_sign = chat.signs_of_life, time.monotonic()
        future = asyncio.run_coroutine_threadsafe(chat.exchange(message), _loop())
        try:
            while True:
                if left.is_out_of_time:
                    limit = self._settings.llm_timeout
                    raise _OverBudget(f"the session ran over {limit:g} s (PARROT_LLM_TIMEOUT)")
                if wait([future], 0.2).done:
                    return future.result()
                if chat.signs_of_life != signs:
                    signs, last_sign = chat.signs_of_life, time.monotonic()
                if time.monotonic() > last_sign + idle:
                    raise NoAnswer(idle)
                heartbeat.tick()
        finally:
            future.cancel()


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    loop.set_exception_handler(lambda *_: None)  # a client that was cut off complains as it dies
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def _ending(signal: ExplorationSignal) -> tuple[str, str]:
    """How a session ended, unless it was as hoped, and what the model had to say."""
    match signal:
        case Done():
            return "", signal.message
        case GiveUp():
            return "the LLM gave up", signal.reason
        case Escalate():
            return "the LLM escalated", signal.findings
    return "", ""


def _explain(model: str, error: ModelError) -> str:
    said = one_line(str(error))
    if error.status in (401, 403):
        is_copilot = model.startswith("copilot/")
        remedy = "give the job `copilot-requests: write`" if is_copilot else "check the key"
        return f"{model} refused the credential ({said}); {remedy}"
    remedy = "; choose one with PARROT_LLM or PARROT_LLM_SECONDARY"
    return f"{model} is not usable: {said}{remedy if isinstance(error, ModelGone) else ''}"
