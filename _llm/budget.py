"""Track the tool calls, requests, tokens and time that one session with an LLM has left."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from parrot._llm.chat import Usage

_SPARE_REQUESTS = 10  # these bound an LLM whose requests never lead to a tool call
_FEW_CALLS = 5
_FEW_TOKENS = 16_000


class Budget:
    def __init__(self, calls: int, tokens: int, seconds: float) -> None:
        self.calls = calls
        self.tokens = tokens
        self.requests = calls + _SPARE_REQUESTS
        self._few_tokens = min(_FEW_TOKENS, tokens // 4)
        self._deadline = time.monotonic() + seconds
        self._conversation_size = 0

    def charge(self, usage: Usage) -> None:
        """Deduct one request and its new tokens.

        Every request sends the whole conversation again, and a token counts only the first time.
        """
        self.requests -= 1
        self.tokens -= max(usage.sent - self._conversation_size, 0) + usage.received
        self._conversation_size = usage.sent + usage.received

    @property
    def is_nearly_spent(self) -> bool:
        return self.calls < _FEW_CALLS or self.tokens < self._few_tokens

    @property
    def seconds(self) -> float:
        return self._deadline - time.monotonic()

    @property
    def is_out_of_time(self) -> bool:
        return self.seconds < 0

    @contextmanager
    def clock_stopped(self) -> Iterator[None]:
        """Leave the time that the block takes out of the session's time."""
        began = time.monotonic()
        try:
            yield
        finally:
            self._deadline += time.monotonic() - began
