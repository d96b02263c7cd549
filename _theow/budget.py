"""What one session with an LLM may still spend."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from parrot._llm.chat import Usage

_SPARE_REQUESTS = 10  # for an LLM that never gets a call through
_LAST_CALLS, _LAST_TOKENS = 5, 16_000


class Budget:
    def __init__(self, calls: int, tokens: int, seconds: float) -> None:
        self.calls, self.tokens = calls, tokens
        self.requests = calls + _SPARE_REQUESTS
        self._last_tokens = min(_LAST_TOKENS, tokens // 4)
        self._deadline = time.monotonic() + seconds
        self._counted = 0
        """The size of the conversation so far, which every request sends again."""

    def charge(self, usage: Usage) -> None:
        """Each token counts once, when it first enters the conversation."""
        self.requests -= 1
        self.tokens -= max(usage.sent - self._counted, 0) + usage.received
        self._counted = usage.sent + usage.received

    @property
    def is_nearly_spent(self) -> bool:
        return self.calls < _LAST_CALLS or self.tokens < self._last_tokens

    @property
    def seconds(self) -> float:
        return self._deadline - time.monotonic()

    @property
    def is_out_of_time(self) -> bool:
        return self.seconds < 0

    @contextmanager
    def clock_stopped(self) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        finally:
            self._deadline += time.monotonic() - began
