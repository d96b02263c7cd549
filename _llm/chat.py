"""What the two client stacks have in common."""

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
    """Why an answer is not whole. The value says so to a person."""

    OUTPUT_LIMIT = "its answer was cut off at the output limit (max_tokens)"
    REFUSAL = "it refused to answer, or the provider's filter did (refusal)"
    OVERFLOW = "the conversation is too long for its context window"


STOP_REASONS: Mapping[str | None, Stop] = {
    **dict.fromkeys(("max_tokens", "max_output_tokens", "length"), Stop.OUTPUT_LIMIT),
    **dict.fromkeys(("refusal", "content_filter"), Stop.REFUSAL),
    **dict.fromkeys(("model_context_window_exceeded", "model_length"), Stop.OVERFLOW),
}
"""The providers' own words for them."""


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
    """A mapping, or whatever text the model sent in place of one."""


@dataclass(frozen=True)
class Usage:
    """The tokens of one request."""

    sent: int
    received: int
    cached: int = 0
    """Those of the sent ones that the provider read from its cache."""


@dataclass(frozen=True)
class Turn:
    text: str = ""
    calls: tuple[Call, ...] = ()
    usage: Usage | None = None
    is_over: bool = False
    """The model has stopped, and waits for a message."""
    stop: Stop | None = None


type Message = str | Sequence[tuple[Call, str]]
"""Text for the model, or the results of its calls."""


class ModelError(ParrotError):
    def __init__(
        self,
        reason: str,
        status: int | None = None,
        *,
        may_pass: bool = False,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(reason)
        self.status, self.retry_after = status, retry_after
        self.may_pass = may_pass or status in (408, 429) or (status or 0) >= 500


class SessionError(ModelError):
    """This conversation cannot go on, but the LLM can be asked again in another."""


class NoAnswer(ModelError):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"no answer within {seconds:g} s (PARROT_LLM_IDLE_TIMEOUT)")


def is_an_overflow(message: str, status: int | None) -> bool:
    """Return whether a refusal of a request says that the conversation is too long."""
    return status == 413 or (status in (None, 400, 422) and bool(_TOO_LONG.search(message)))


class Chat(Protocol):
    @property
    def signs_of_life(self) -> int:
        """A number that changes whenever something arrives, even if that is only a ping."""
        ...

    async def exchange(self, message: Message) -> Turn:
        """Raises ModelError, after which the same message may be given again."""
        ...

    async def close(self) -> None: ...
