"""Print parrot's own lines. Nothing that they quote can act on a terminal or a runner."""

import os
import re
import sys
import time
from contextlib import suppress
from functools import cache

HEARTBEAT_SECONDS = 30.0
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def inert(text: str) -> str:
    """Drop terminal escapes and break `##[cmd]`, which a runner obeys anywhere in a line."""
    text = _CONTROL.sub("", text).replace("##[", "## [")
    return text.encode(errors="replace").decode()


def say(text: str) -> None:
    """Print to stderr. The prefix keeps a quoted `::cmd::` from starting a line."""
    lines = "".join(f"parrot: {line}\n" for line in inert(text).splitlines())
    with suppress(OSError):  # a closed or full stream must not stop the run
        sys.stderr.write(lines)
        sys.stderr.flush()


def annotate(level: str, message: str, **properties: str) -> None:
    """Emit a workflow annotation when running under Actions."""
    if os.environ.get("GITHUB_ACTIONS") != "true":
        return
    fields = ",".join(
        f"{key}={_escape(value).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in properties.items()
        if value
    )
    with suppress(OSError):
        print(f"::{level} {fields}::{_escape(message)}", flush=True)


def _escape(text: str) -> str:
    return inert(text).replace("%", "%25").replace("\n", "%0A")


def count(number: int, noun: str) -> str:
    """Return a number with its noun, such as `1 file` or `2 files`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@cache
def warn_once(text: str) -> None:
    """Say a warning that several stages of a run may come upon."""
    say(f"warning: {text}")


class Heartbeat:
    """A periodic message that a silent step is still running. Call `tick` while waiting."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._started = self._last = time.monotonic()

    def reset(self) -> None:
        self._last = time.monotonic()

    def tick(self) -> None:
        now = time.monotonic()
        if self._label and now - self._last >= HEARTBEAT_SECONDS:
            say(f"still waiting for {self._label} ({now - self._started:.0f} s)")
            self._last = now
