"""Waiting, and the two unrestricted actions that only a person's rule may use."""

import shlex
import time
from typing import TYPE_CHECKING

from parrot._base import process
from parrot._base.errors import Refused
from parrot._base.text import tail
from parrot._checks.toolchain import TOOL_TIMEOUT
from parrot._gate.site import confine

if TYPE_CHECKING:
    from parrot._steps.run import Run


def retry(run: "Run") -> None:
    """Change nothing and wait, twice as long each time, before the check runs again."""
    earlier = sum(attempt.rule == run.attempt.rule for attempt in run.report.attempts) - 1
    time.sleep(run.environment.backoff * 2 ** min(max(earlier, 0), 4))
    run.attempt.is_retry = True


def write_file(run: "Run", path: str, content: str) -> None:
    """Write any file in the charm. The policy gate still judges the result."""
    target = confine(path, [run.charm.path])
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(content, encoding="utf-8")


def run_command(run: "Run", cmd: str | list[str]) -> None:
    """Run any program in the charm, with no shell. As a list, each item is one argument."""
    argv = shlex.split(cmd) if isinstance(cmd, str) else [str(word) for word in cmd]
    finished = process.run(argv, cwd=run.charm.path, timeout=TOOL_TIMEOUT, label=argv[0])
    if not finished.ok:
        raise Refused(f"{argv[0]} exited {finished.code}: {tail(finished.text, 500)}")
