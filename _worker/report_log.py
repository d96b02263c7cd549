"""Keep a report's log, which is bounded, redacted, and also shown in the worker's terminal."""

import io
import re
import sys
import threading
import time
from contextlib import suppress
from typing import Any

from parrot._base.console import inert
from parrot._base.redact import Redactor
from parrot._base.text import clip, head

LIMIT = 64_000
_LONGEST_LINE = 2000
# That folder is gone by the time that anyone reads the log.
_IN_A_WORK_FOLDER = re.compile(r"(?<![^\s'\"(])/\S*/parrot-worker-\w+/healer/(work|output)/")


class ReportLog(io.TextIOBase):
    """The log of one report. It can stand in for stderr, and then keeps what parrot says there."""

    def __init__(self, number: int, earlier: str, redact: Redactor) -> None:
        self._number, self._text, self._redact = number, earlier, redact
        self._terminal = sys.stderr
        self._partial = b""
        self._lock = threading.Lock()
        self.last_line = ""
        """The last line that `hear` has kept."""

    @property
    def text(self) -> str:
        return clip(self._text, LIMIT)

    def clean(self, text: str) -> str:
        """Return the text with no secret or control character, and in a worker's words."""
        return self._redact(inert(text)).replace("rerun the job", "retry the report")

    def clean_data(self, data: Any) -> Any:
        """Clean every string in JSON data, since PostgreSQL refuses a NUL even there."""
        if isinstance(data, dict):
            return {key: self.clean_data(value) for key, value in data.items()}
        if isinstance(data, list | tuple):
            return list(map(self.clean_data, data))
        return self.clean(data) if isinstance(data, str) else data

    def add(self, text: str) -> None:
        text = head(self.clean(text), _LONGEST_LINE)
        with self._lock:
            self._text += f"{time.strftime('%H:%M:%S', time.gmtime())} {text}\n"
            if len(self._text) > 2 * LIMIT:
                self._text = self.text
            with suppress(OSError):  # a closed or full terminal must not stop the worker
                for line in text.splitlines():
                    print(f"parrot: report {self._number}: {line}", file=self._terminal, flush=True)

    def hear(self, data: bytes) -> None:
        """Take a piece of parrot's output, and keep its messages but not its tables."""
        *lines, partial = (self._partial + data).split(b"\n")
        self._partial = partial[: 10 * _LONGEST_LINE]
        for line in lines:
            text = _IN_A_WORK_FOLDER.sub("", line.decode(errors="replace"))
            if text.startswith("parrot: "):
                self.last_line = self.clean(text.removeprefix("parrot: "))
                self.add(self.last_line)

    def write(self, text: str, /) -> int:
        self.hear(text.encode(errors="replace"))
        return len(text)
