"""What the two client stacks have in common."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from parrot._base.errors import ParrotError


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
class Turn:
    text: str = ""
    calls: tuple[Call, ...] = ()
    requests: int = 0
    tokens: int = 0
    is_over: bool = False
    """The model has stopped, and waits for a message."""


type Message = str | Sequence[tuple[Call, str]]
"""Text for the model, or the results of its calls."""


class ModelError(ParrotError):
    def __init__(self, reason: str, status: int | None = None, *, may_pass: bool = False) -> None:
        super().__init__(reason)
        self.status = status
        self.may_pass = may_pass or status in (408, 429) or (status or 0) >= 500


class Chat(Protocol):
    async def exchange(self, message: Message) -> Turn:
        """Raises ModelError, after which the same message may be given again."""
        ...

    async def close(self) -> None: ...
