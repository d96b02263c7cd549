"""Define what every LLM client takes, returns and raises."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Protocol

from parrot._base.errors import ParrotError

_TOO_LONG = re.compile(
    r"(?i)context.(length|limit|size|window)|(prompt|input) (is|as) too long|prompt token count"
)


class Stop(StrEnum):
    """The reasons for an incomplete answer. Each value is worded for the user."""

    OUTPUT_LIMIT = "its answer was cut off at the output limit (max_tokens)"
    REFUSAL = "it refused to answer, or the provider's filter did (refusal)"
    OVERFLOW = "the conversation is too long for its context window"


STOP_REASONS: Mapping[str | None, Stop] = {
    **dict.fromkeys(("max_tokens", "max_output_tokens", "length"), Stop.OUTPUT_LIMIT),
    **dict.fromkeys(("refusal", "content_filter"), Stop.REFUSAL),
    **dict.fromkeys(("model_context_window_exceeded", "model_length"), Stop.OVERFLOW),
}
"""Maps each provider's finish reason to a Stop. The reasons for a complete answer are absent."""


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    schema: dict[str, Any]


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    arguments: Any
    """The arguments are a mapping, or the text that the LLM sent, which may not be JSON."""


@dataclass(frozen=True)
class Usage:
    """The number of tokens that one request took."""

    sent: int
    received: int
    cached: int = 0
    """The number of the sent tokens that the provider read from its cache."""


@dataclass(frozen=True)
class Turn:
    """What arrived from the LLM. Copilot gives the text, calls and usage as separate turns."""

    text: str = ""
    calls: tuple[Call, ...] = ()
    usage: Usage | None = None
    is_waiting: bool = False
    """True if the LLM has ended its answer with no tool call, and waits for a message."""
    stop: Stop | None = None


type Message = str | Sequence[tuple[Call, str]]
"""A message is text for the LLM, or its tool calls with their results."""


class LLMError(ParrotError):
    """A request failed. Unless that is transient, the LLM is not asked again in this run."""

    def __init__(
        self,
        reason: str,
        status: int | None = None,
        *,
        is_transient: bool = False,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(reason)
        self.status, self.retry_after = status, retry_after
        self.is_transient = is_transient or status in (408, 429) or (status or 0) >= 500


class SessionError(LLMError):
    """This conversation cannot go on, but the LLM can be asked again in another."""


class NoAnswer(LLMError):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"no answer within {seconds:g} s (PARROT_LLM_IDLE_TIMEOUT)")


def is_overflow(message: str, status: int | None) -> bool:
    """Return whether a provider's error says that the conversation is too long."""
    return status == 413 or (status in (None, 400, 422) and bool(_TOO_LONG.search(message)))


class Chat(Protocol):
    """A client that holds one conversation with one LLM."""

    @property
    def activity(self) -> int:
        """Return a number that changes whenever something arrives, even if only a ping."""
        ...

    async def exchange(self, message: Message) -> Turn:
        """Send the message and return the next turn. After an LLMError, it may be sent again."""
        ...

    async def close(self) -> None: ...
