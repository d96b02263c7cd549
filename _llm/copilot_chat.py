"""Chat with Copilot through its SDK and runtime, with parrot's tools and none of its own."""

import asyncio
import logging
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any

from copilot import CopilotClient, CopilotSession
from copilot.tools import Tool, ToolInvocation, ToolResult

from parrot._base.process import without_credentials
from parrot._base.settings import COPILOT_TOKENS
from parrot._llm.catalog import require_listed
from parrot._llm.chat import (
    STOP_REASONS,
    Call,
    LLMError,
    Message,
    NoAnswer,
    SessionError,
    Stop,
    ToolSpec,
    Turn,
    Usage,
    is_overflow,
)


class CopilotChat:
    """Queues the runtime's callbacks as turns, since the runtime runs the loop itself."""

    def __init__(
        self,
        name: str,
        system: str,
        specs: Sequence[ToolSpec],
        environ: Mapping[str, str],
        idle_timeout: float,
    ) -> None:
        self._environ, self._idle_timeout = environ, idle_timeout
        self._name, self._system, self._specs = name, system, specs
        self._scratch = tempfile.TemporaryDirectory(
            prefix="parrot-copilot-", ignore_cleanup_errors=True
        )
        self._client: CopilotClient | None = None
        self._session: CopilotSession | None = None
        self._turns: asyncio.Queue[Turn | LLMError] = asyncio.Queue()
        self._waiting: dict[str, asyncio.Future[str]] = {}
        self._error: LLMError | None = None
        self._failed = False
        self._activity = 0
        self._has_an_open_request = False
        logging.getLogger("copilot").setLevel(logging.CRITICAL)

    @property
    def activity(self) -> int:
        """Return a number that changes with each event, and always while a request is open.

        The runtime passes on no ping, and itself times out a request that gets no answer.
        """
        if self._has_an_open_request:
            self._activity += 1
        return self._activity

    async def exchange(self, message: Message) -> Turn:
        try:
            session = self._session or await self._start()
            if self._failed:  # the runtime has the message already, and has gone idle over it
                await session.send("Continue.")
            elif isinstance(message, str):
                await session.send(message)
            else:
                for call, result in message:
                    self._waiting.pop(call.id).set_result(result)
        except LLMError:
            raise
        except Exception as error:
            raise LLMError(f"the Copilot runtime failed: {error}") from None
        turn = await self._turns.get()
        self._failed = isinstance(turn, LLMError)
        if isinstance(turn, LLMError):
            raise turn
        return turn

    async def _start(self) -> CopilotSession:
        provider = _custom_provider(self._environ)
        # With no logged-in user the runtime ignores tokens in its environment, so one is passed.
        tokens = [self._environ[name] for name in COPILOT_TOKENS if self._environ.get(name)]
        variables = {
            "COPILOT_MODEL": self._name,
            "COPILOT_NATIVE_HTTP_TIMEOUT_MS": f"{self._idle_timeout * 1000:.0f}",
        }
        # A scratch folder and no discovery, or the repository's own hooks would run.
        self._client = await asyncio.to_thread(  # which may download the runtime
            CopilotClient,
            mode="empty",
            base_directory=self._scratch.name,
            working_directory=self._scratch.name,
            use_logged_in_user=False,
            github_token=tokens[0] if tokens and not provider else None,
            env=without_credentials(self._environ) | variables,
            log_level="error",
        )
        await self._client.start()
        if not provider and self._name != "auto":
            # Given an LLM that is not listed, the runtime may silently use another.
            require_listed(self._name, await _enabled_models(self._client))
        loop = asyncio.get_running_loop()
        self._session = await self._client.create_session(
            model=self._name,
            tools=[self._tool(spec) for spec in self._specs],
            available_tools=["custom:*"],
            enable_config_discovery=False,
            enable_session_telemetry=False,
            system_message={"mode": "replace", "content": self._system},
            provider=provider,
            streaming=True,
            on_event=lambda event: loop.call_soon_threadsafe(self._on_event, event) and None,
        )
        return self._session

    def _tool(self, spec: ToolSpec) -> Tool:
        async def handle(invocation: ToolInvocation) -> ToolResult:
            call = Call(invocation.tool_call_id, spec.name, invocation.arguments)
            result = self._waiting[call.id] = asyncio.get_running_loop().create_future()
            self._turns.put_nowait(Turn(calls=(call,)))
            return ToolResult(text_result_for_llm=await result)

        # Without the override, the runtime answers `read_file` itself.
        return Tool(
            spec.name,
            spec.description,
            handle,
            spec.schema,
            overrides_built_in_tool=True,
            skip_permission=True,
            defer="never",
        )

    def _on_event(self, event: Any) -> None:
        data = event.data
        self._activity += 1
        match event.type.value:
            case "assistant.usage":
                counts = data.input_tokens, data.output_tokens, data.cache_read_tokens
                usage = Usage(*(int(each or 0) for each in counts))
                self._turns.put_nowait(Turn(usage=usage, stop=STOP_REASONS.get(data.finish_reason)))
            case "model.call_start":
                self._has_an_open_request = True
            case "model.call_finished":
                self._has_an_open_request = False
            case "model.call_failure" if "stream timed out" in (data.error_message or ""):
                self._turns.put_nowait(NoAnswer(self._idle_timeout))
            case "assistant.message" if data.content:
                self._turns.put_nowait(Turn(data.content))
            case "session.error" if is_overflow(
                f"{data.error_type} {data.message}", data.status_code
            ):
                self._error = SessionError(Stop.OVERFLOW)
            case "session.error":
                self._error = LLMError(data.message, data.status_code)
            case "session.idle":
                error, self._error = self._error, None
                self._turns.put_nowait(error or Turn(is_waiting=True))

    async def close(self) -> None:
        try:
            if self._client:
                await self._client.force_stop()
        finally:
            for waiting in self._waiting.values():
                waiting.cancel()
            self._scratch.cleanup()


async def _enabled_models(client: CopilotClient) -> list[str]:
    """Return the LLMs that this account may use, or none if Copilot gives no list."""
    try:
        models = await client.list_models()
    except Exception:  # the first request then shows the cause, such as a refused token
        return []
    enabled = (each for each in models if not each.policy or each.policy.state != "disabled")
    return [each.id for each in enabled if each.id != "auto"]


def _custom_provider(environ: Mapping[str, str]) -> Any:
    """Return the server that the variables of Copilot's CLI name in GitHub's place, or None."""
    url = environ.get("COPILOT_PROVIDER_BASE_URL")
    if not url:
        return None
    names = {"type": "TYPE", "api_key": "API_KEY", "wire_api": "WIRE_API"}
    given = {key: environ.get(f"COPILOT_PROVIDER_{name}") for key, name in names.items()}
    defaults = {"type": "openai", "base_url": url}
    return defaults | {key: value for key, value in given.items() if value}
