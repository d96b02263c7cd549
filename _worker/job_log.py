"""A report's log: bounded, redacted, and also shown in the worker's terminal."""

import re
import threading
import time
from typing import Any

from parrot._base.console import inert, say
from parrot._base.redact import Redactor
from parrot._base.text import clip, head

LIMIT = 64_000
_LONGEST_LINE = 2000
# Both folders are gone by the time that anyone reads the log.
_IN_A_WORK_FOLDER = re.compile(r"(?<![^\s'\"(])/\S*/parrot-worker-\w+/healer/work/")
_OF_THE_OUTPUT_FOLDER = re.compile(
    r"parrot-worker-\w+/healer/output|so the report is only in the output folder"
)


class Log:
    def __init__(self, number: int, earlier: str, redact: Redactor) -> None:
        self._number, self._text, self._redact = number, earlier, redact
        self._partial = b""
        self._lock = threading.Lock()
        self.last_line = ""
        """Of those that a process has printed."""

    @property
    def text(self) -> str:
        return clip(self._text, LIMIT)

    def clean(self, text: str) -> str:
        return self._redact(inert(text)).replace("rerun the job", "retry the report")

    def clean_data(self, data: Any) -> Any:
        """PostgreSQL refuses a NUL, in JSON too."""
        if isinstance(data, dict):
            return {key: self.clean_data(value) for key, value in data.items()}
        if isinstance(data, list | tuple):
            return list(map(self.clean_data, data))
        return self.clean(data) if isinstance(data, str) else data

    def add(self, line: str) -> None:
        line = head(self.clean(line), _LONGEST_LINE)
        say(f"report {self._number}: {line}")
        with self._lock:
            self._text += f"{time.strftime('%H:%M:%S', time.gmtime())} {line}\n"
            if len(self._text) > 2 * LIMIT:
                self._text = self.text

    def hear(self, data: bytes) -> None:
        """Take a process's output. Only parrot's own lines are kept, and not its tables."""
        *lines, partial = (self._partial + data).split(b"\n")
        self._partial = partial[: 10 * _LONGEST_LINE]
        for line in lines:
            text = _IN_A_WORK_FOLDER.sub("", line.decode(errors="replace"))
            if text.startswith("parrot: ") and not _OF_THE_OUTPUT_FOLDER.search(text):
                self.last_line = self.clean(text.removeprefix("parrot: "))
                self.add(self.last_line)
