"""Hold one conversation with an LLM: send the task, run its tool calls, and enforce the limits."""

import asyncio
import importlib
import os
import sys
import threading
import time
from collections.abc import Sequence
from concurrent.futures import wait
from contextlib import suppress
from functools import cache
from types import ModuleType
from typing import NoReturn, Protocol, cast

from parrot._base.console import Heartbeat, say
from parrot._base.redact import Redactor
from parrot._base.settings import Settings
from parrot._base.text import one_line
from parrot._llm.budget import Budget
from parrot._llm.chat import (
    Call,
    Chat,
    LLMError,
    Message,
    NoAnswer,
    SessionError,
    Stop,
    ToolSpec,
    Turn,
    Usage,
)
from parrot._llm.toolbox import Toolbox

_TRIES = 4
_LONGEST_PAUSE_SECONDS = 300
_CLOSING_SECONDS = 2
_MAX_REMINDERS = 2
_MAX_CUT_OFF_ANSWERS = 2
_ENDING_TOOLS = ("_done", "_submit_rule", "_give_up", "_escalate")
_ENDING_CALLS_OVER_BUDGET = 3
_CUT_OFF = (
    "Your answer was cut off at the output limit, so none of its calls was run. "
    "Say less, and edit in smaller steps."
)


class Recorder(Protocol):
    """Receives what each request cost, and each message, tool call and result."""

    def spent(self, usage: Usage) -> None: ...
    def heard(self, role: str, content: object) -> None: ...


class OverBudget(Exception):
    """The session has used up one of its limits."""


class OnlyTalks(Exception):
    """The LLM goes on answering in words, though it has been told to call a tool."""


class Conversation:
    def __init__(
        self,
        llm: str,
        toolbox: Toolbox,
        budget: Budget,
        settings: Settings,
        redact: Redactor,
        recorder: Recorder,
    ) -> None:
        self._llm = llm
        self._toolbox = toolbox
        self._budget = budget
        self._settings = settings
        self._redact = redact
        self._recorder = recorder
        self._endings = " or ".join(name for name in toolbox.names if name in _ENDING_TOOLS)
        self._reminders = 0
        self._cut_off_answers = 0
        self.last_words = ""
        """The latest text that the LLM wrote outside a tool call."""

    def run(self, system: str, task: str) -> NoReturn:
        """Converse until a tool such as `_done` raises, or raise why the session cannot go on."""
        chat = _open_chat(self._llm, system, self._toolbox.specs, self._settings)
        try:
            message: Message = self._record("user", task)
            while True:
                turn = self._ask_with_retries(chat, message)
                self._take_note_of(turn)
                results = [(call, self._run_call(call, turn)) for call in turn.calls]
                self._require_budget(turn)
                message = self._reminder(turn) if turn.is_waiting else results
        finally:
            with suppress(Exception):  # a client that fails to close must not hide the ending
                closing = asyncio.run_coroutine_threadsafe(chat.close(), _event_loop())
                closing.result(_CLOSING_SECONDS)

    def _take_note_of(self, turn: Turn) -> None:
        """Record the turn's cost and text. Raise if its answer is incomplete beyond repair."""
        if turn.usage:
            self._recorder.spent(turn.usage)
            self._budget.charge(turn.usage)
        if turn.text.strip():
            self.last_words = self._record("assistant", turn.text)
        if turn.stop:
            self._cut_off_answers += 1
            if turn.stop is not Stop.OUTPUT_LIMIT or self._cut_off_answers > _MAX_CUT_OFF_ANSWERS:
                raise SessionError(turn.stop)
            say(f"{self._llm}: {turn.stop}; asking again")

    def _run_call(self, call: Call, turn: Turn) -> str:
        """Return the call's result. A call from an answer that was cut off is not run."""
        self._recorder.heard("call", {"tool": call.name, "arguments": call.arguments})
        self._budget.calls -= 1
        spare_calls = _ENDING_CALLS_OVER_BUDGET if call.name in _ENDING_TOOLS else 0
        if self._budget.calls + spare_calls < 0:
            raise OverBudget("the budget of tool calls is used up")
        with self._budget.clock_stopped():
            result = _CUT_OFF if turn.stop else self._toolbox.call(call)
        if self._budget.is_nearly_spent:
            result += f"\n\n[The budget is nearly spent. Finish now, with {self._endings}.]"
        return self._record("result", result)

    def _require_budget(self, turn: Turn) -> None:
        # Copilot reports a request's cost in a turn before that request's calls, which still run.
        if self._budget.tokens <= 0 and (turn.calls or turn.is_waiting):
            raise OverBudget("the budget of tokens is used up")
        if self._budget.requests < 0:
            raise OverBudget("the budget of requests is used up")

    def _reminder(self, turn: Turn) -> str:
        """Return the message for an LLM whose answer had no tool call."""
        if turn.stop:
            return self._record("user", _CUT_OFF)
        self._reminders += 1
        if self._reminders > _MAX_REMINDERS:
            raise OnlyTalks("the LLM kept answering without calling a tool")
        return self._record("user", f"Go on with the tools, and finish with {self._endings}.")

    def _record(self, role: str, text: str) -> str:
        """Record the text without secrets or lone surrogates, and return it in that form."""
        text = self._redact(text).encode(errors="replace").decode()
        self._recorder.heard(role, text)
        return text

    def _ask_with_retries(self, chat: Chat, message: Message) -> Turn:
        for attempt in range(_TRIES - 1):
            try:
                return self._ask(chat, message)
            except LLMError as error:
                if not error.is_transient:
                    raise
                self._pause_after(error, attempt)
        return self._ask(chat, message)

    def _pause_after(self, error: LLMError, attempt: int) -> None:
        pause = error.retry_after or self._settings.backoff * 2**attempt
        if error.retry_after and pause > _LONGEST_PAUSE_SECONDS:
            raise LLMError(f"it asks for a wait of {pause:.0f} s ({error})") from None
        say(self._redact(f"{self._llm}: {one_line(str(error), 120)}; again in {pause:g} s"))
        with self._budget.clock_stopped():
            time.sleep(pause)

    def _ask(self, chat: Chat, message: Message) -> Turn:
        """Send the message, and wait for the next turn within the idle and session limits."""
        idle_timeout = self._settings.llm_idle_timeout
        heartbeat = Heartbeat(self._llm)
        activity, active_at = chat.activity, time.monotonic()
        future = asyncio.run_coroutine_threadsafe(chat.exchange(message), _event_loop())
        try:
            while not self._budget.is_out_of_time:
                if wait([future], 0.2).done:
                    return future.result()
                if chat.activity != activity:
                    activity, active_at = chat.activity, time.monotonic()
                if time.monotonic() > active_at + idle_timeout:
                    raise NoAnswer(idle_timeout)
                heartbeat.tick()
        finally:
            future.cancel()
        limit = self._settings.llm_timeout
        raise OverBudget(f"the session ran over {limit:g} s (PARROT_LLM_TIMEOUT)")


def _open_chat(llm: str, system: str, specs: Sequence[ToolSpec], settings: Settings) -> Chat:
    """Return the provider's client. Each takes seconds to import, so only that one is loaded."""
    provider, _, name = llm.partition("/")
    if provider == "copilot":
        from parrot._llm.copilot_chat import CopilotChat

        return CopilotChat(name, system, specs, settings.environ, settings.llm_idle_timeout)
    _leave_out_telemetry()
    from parrot._llm.pydantic_chat import PydanticChat

    return PydanticChat(provider, name, system, specs)


def _leave_out_telemetry() -> None:
    """Keep pydantic-ai from loading logfire, which theow installs and which takes half a second."""
    if "logfire" not in sys.modules:
        sys.modules["logfire"] = cast(ModuleType, None)  # which makes its import fail
        try:
            importlib.import_module("logfire_api")
        finally:
            del sys.modules["logfire"]


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """Return the clients' event loop, which has its own thread so that signals never land in it."""
    loop = asyncio.new_event_loop()
    loop.set_exception_handler(lambda *_: None)  # a cancelled client logs errors as it closes
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


os.register_at_fork(after_in_child=_event_loop.cache_clear)  # a fork does not have that thread
