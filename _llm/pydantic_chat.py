"""Chat with every provider but Copilot, through pydantic-ai."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from pydantic_ai import ToolDefinition
from pydantic_ai.direct import model_request_stream
from pydantic_ai.exceptions import (
    ContentFilterError,
    ModelAPIError,
    ModelConnectionError,
    ModelContextWindowExceededError,
    ModelHTTPError,
    ModelNotFoundError,
    ModelQuotaExceededError,
    ModelRequestRejectedError,
    UserError,
)
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    SystemPromptPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import (
    Model,
    ModelRequestParameters,
    create_async_httpx2_client,
    infer_model,
)
from pydantic_ai.providers import infer_provider_class
from pydantic_ai.settings import ModelSettings

from parrot._llm.catalog import require_listed
from parrot._llm.chat import (
    STOP_REASONS,
    Call,
    LLMError,
    Message,
    SessionError,
    Stop,
    ToolSpec,
    Turn,
    Usage,
    is_overflow,
)

_LISTING_SECONDS = 30


class PydanticChat:
    def __init__(self, provider: str, name: str, system: str, specs: Sequence[ToolSpec]) -> None:
        self._provider, self._name, self._system = provider, name, system
        self._http = create_async_httpx2_client()
        self._http.event_hooks["response"].append(self._note_response)
        self._response: Any = None
        self._history: list[ModelMessage] = []
        self._parameters = ModelRequestParameters(
            function_tools=[
                ToolDefinition(
                    name=s.name, description=s.description, parameters_json_schema=s.schema
                )
                for s in specs
            ],
            allow_text_output=True,
        )

    async def _note_response(self, response: Any) -> None:
        self._response = response

    @property
    def activity(self) -> int:
        """Return the size so far of the latest response, which counts pings that the SDKs drop."""
        return self._response.num_bytes_downloaded if self._response else -1

    @cached_property
    def _connection(self) -> Any:
        return _connect(self._provider, self._http)

    @cached_property
    def _model(self) -> Model:
        name = f"{self._provider}:{self._name}"
        return infer_model(name, provider_factory=lambda _: self._connection)

    async def listed_models(self) -> list[str]:
        """Return the names that the provider lists, or none if it gives no list."""
        with suppress(Exception):  # each SDK has its own errors
            async with asyncio.timeout(_LISTING_SECONDS):
                models = self._connection.client.models
                if self._provider == "mistral":
                    return [each.id for each in (await models.list_async()).data]
                return [each.id async for each in models.list()]
        return []

    async def exchange(self, message: Message) -> Turn:
        parts: list[ModelRequestPart] = [] if self._history else [SystemPromptPart(self._system)]
        if isinstance(message, str):
            parts.append(UserPromptPart(message))
        else:
            parts += (ToolReturnPart(call.name, result, call.id) for call, result in message)
        request = ModelRequest(parts)
        try:
            response = await self._streamed([*self._history, request])
        except Exception as error:  # each SDK has its own errors for what it cannot parse or find
            if _may_mean_unknown_llm(error):
                require_listed(self._name, await self.listed_models())
            raise _translated(error) from None
        self._history += [request, response]
        calls = tuple(Call(c.tool_call_id, c.tool_name, c.args) for c in response.tool_calls)
        used = response.usage
        usage = Usage(used.input_tokens, used.output_tokens, used.cache_read_tokens)
        # The provider's own word tells a full context window from the output limit.
        reason = (response.provider_details or {}).get("finish_reason")
        stop = STOP_REASONS.get(reason) or STOP_REASONS.get(response.finish_reason)
        return Turn(response.text or "", calls, usage, is_waiting=not calls, stop=stop)

    async def _streamed(self, messages: list[ModelMessage]) -> ModelResponse:
        """Return the whole response. It is streamed, so that a long answer shows activity."""
        async with model_request_stream(
            self._model,
            messages,
            model_settings=ModelSettings(cache=True),
            model_request_parameters=self._parameters,
            instrument=False,
        ) as stream:
            async for _ in stream:
                pass
            return stream.get()

    async def close(self) -> None:
        await self._http.aclose()


def _may_mean_unknown_llm(error: Exception) -> bool:
    """Return True for a 404, and for the 400 that Mistral and OpenRouter give an unknown name."""
    return isinstance(error, ModelNotFoundError) or "valid model" in str(error)


def _translated(error: Exception) -> LLMError:
    """Return the error with its real cause, and with whether another try can help."""
    status = error.status_code if isinstance(error, ModelHTTPError) else None
    said = f"HTTP {status}: {error.body}" if isinstance(error, ModelHTTPError) else str(error)
    if isinstance(error, ModelContextWindowExceededError) or is_overflow(said, status):
        return SessionError(Stop.OVERFLOW)
    match error:
        case ContentFilterError():
            return SessionError(Stop.REFUSAL)
        case ModelQuotaExceededError():  # which may be a 429, though no wait helps
            return LLMError(f"the account's quota is used up ({said})")
        case ModelHTTPError():
            return LLMError(said, status, retry_after=error.retry_after)
        case UserError() | ModelRequestRejectedError(in_stream=False):
            said = said.replace("`OpenAIResponsesModel`", "the provider `openai`")
            return LLMError(f"the client did not send the request: {said}")
        case ModelConnectionError():
            return LLMError(f"the endpoint cannot be reached: {said}", is_transient=True)
        case ModelAPIError():  # such as an error in the middle of a stream
            is_transient = not isinstance(error, ModelRequestRejectedError)
            return LLMError(said, is_transient=is_transient, retry_after=error.retry_after)
    return LLMError(f"{type(error).__name__}: {said}")


def _connect(name: str, http_client: Any) -> Any:
    """Return pydantic-ai's provider, with the base URLs that it does not read by itself."""
    options = {"base_url": os.environ.get("MISTRAL_BASE_URL")} if name == "mistral" else {}
    provider_class: Any = infer_provider_class(name)
    provider = provider_class(http_client=http_client, **options)
    if hasattr(provider.client, "max_retries"):
        provider.client.max_retries = 0  # Conversation retries, and tells the user
    if name == "openrouter" and os.environ.get("OPENROUTER_BASE_URL"):
        provider.client.base_url = os.environ["OPENROUTER_BASE_URL"]
    return provider
