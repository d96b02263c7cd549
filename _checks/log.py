"""Digest a check's output of any size into a bounded, redacted Log."""

import hashlib
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from parrot._base.errors import SetupError
from parrot._base.process import Finished
from parrot._base.redact import Redactor
from parrot._base.text import head
from parrot._checks.diagnostics import Diagnostic, DiagnosticParser
from parrot._checks.pytest_output import PytestParser, Tally

FACTS = ("output", "stdout", "stderr", "errors", "failed_command", "evidence")
_LINE_LIMIT = 2000
_HEAD, _NOTABLE, _TAIL = 12_000, 12_000, 40_000

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|\([A-Z])")
_TOX_COMMAND = re.compile(r"[\w.-]+: commands(?:_pre|_post)?\[\d+\]")
_TOX_EXIT = re.compile(r"[\w.-]+: exit -?\d+ \([\d.]+ seconds\) (.+?)> (.*?)(?: pid=\d+)?$")
_ERROR_LINE = re.compile(
    r"(?:E +)?(?:[\w.]*(?:Error|Exception|Timeout|TimeoutExpired|Disconnected): "
    r"|(?:error|fatal|Error|ERROR):? \S|npm (?:ERR!|error) "
    r"| *(?:Caused by:|cause:|[\u00d7\u251c\u2570]))"
)
# Assertions quote whatever the test was about, and so do the lines of pytest's summary.
_NOT_AN_ERROR = re.compile(r"(?:E +)?AssertionError|ERROR \S+\.py")
_STUCK_UNIT = re.compile(r"hook failed|current='(?:blocked|error)'|\b(?:is|workload:) blocked\b")
_WAIT_TIMEOUT = re.compile(r"TimeoutError|timed out (?:after|waiting)")
_VOLATILE = re.compile(r"0x[0-9a-f]+|\d+")


@dataclass(frozen=True)
class Log:
    """What one run of a check printed, without colour and with paths relative to the charm."""

    stdout: str = ""
    stderr: str = ""
    output: str = ""
    error_lines: tuple[str, ...] = ()
    diagnostics: tuple[Diagnostic, ...] = ()
    diagnostic_count: int = 0
    commands_started: int = 0
    commands_passed: int = 0
    """How many commands came before the first that failed."""
    failed_command: str = ""
    tests: Tally | None = None

    def facts(self, evidence: str = "") -> dict[str, str]:
        """What a rule's `when` is matched against."""
        errors = self.error_lines
        if _STUCK_UNIT.search(self.output) or _STUCK_UNIT.search(evidence):
            # The wait timed out because a unit is stuck: a symptom, which no retry cures.
            errors = tuple(line for line in errors if not _WAIT_TIMEOUT.search(line))
        return {
            "output": self.output,
            "stdout": self.stdout,
            "stderr": self.stderr,
            "errors": "\n".join(errors),
            "failed_command": self.failed_command,
            "evidence": evidence,
        }

    @property
    def digest(self) -> str:
        """The same for two runs that failed alike, whatever their timings and pids."""
        essence = [self.failed_command, *map(str, self.diagnostics), *self.error_lines]
        return hashlib.sha256(_VOLATILE.sub("", "\n".join(essence)).encode()).hexdigest()[:16]


def read_run(finished: Finished, charm_path: Path, redact: Redactor) -> Log:
    reader = _Reader(charm_path, redact)
    stdout = reader.read(finished.stdout.rewound())
    stderr = reader.read(finished.stderr.rewound())
    if finished.timed_out:
        stderr += f"parrot stopped the check after {finished.seconds:.0f} s\n"
    return reader.log(stdout, stderr, stdout + stderr)


def read_saved(path: Path, charm_path: Path | None, redact: Redactor) -> Log:
    """A saved log has its streams mixed, so it stands for each of them."""
    reader = _Reader(charm_path, redact)
    try:
        with path.open("rb") as stream:
            text = reader.read(stream)
    except OSError as error:
        raise SetupError(f"cannot read the log {path}: {error.strerror}") from None
    return reader.log(text, text, text)


class _Reader:
    def __init__(self, charm_path: Path | None, redact: Redactor) -> None:
        self._prefix = f"{charm_path}/" if charm_path else None
        self._redact = redact
        self._tools = DiagnosticParser()
        self._pytest = PytestParser()
        self._errors: dict[str, None] = {}
        self._started = 0
        self._failure: tuple[int, str] | None = None

    def read(self, stream: IO[bytes]) -> str:
        excerpt = _Excerpt()
        for line in _lines(stream):
            if self._prefix:
                line = line.replace(self._prefix, "")
            excerpt.add(line, notable=self._feed(line))
        return self._redact(excerpt.text())

    def _feed(self, line: str) -> bool:
        """Parse a line; True if it is worth keeping from the middle of a long log."""
        seen = self._tools.total
        self._tools.feed(line)
        self._pytest.feed(line)
        if ": commands" in line and _TOX_COMMAND.match(line):
            self._started += 1
        elif ": exit " in line and (match := _TOX_EXIT.match(line)):
            self._failure = self._failure or (max(self._started - 1, 0), match[2])
        elif _ERROR_LINE.match(line) and not _NOT_AN_ERROR.match(line):
            if len(self._errors) < 100:
                self._errors[line.strip()] = None
        else:
            return self._tools.total > seen
        return True

    def log(self, stdout: str, stderr: str, output: str) -> Log:
        failures = self._pytest.diagnostics
        passed, command = self._failure or (self._started, "")
        return Log(
            stdout=stdout,
            stderr=stderr,
            output=output,
            error_lines=tuple(map(self._redact, self._errors)),
            diagnostics=tuple(
                replace(found, path=self._redact(found.path), message=self._redact(found.message))
                for found in (*self._tools.found, *failures)
            ),
            diagnostic_count=self._tools.total + len(failures),
            commands_started=self._started,
            commands_passed=passed,
            failed_command=self._redact(command),
            tests=self._pytest.tally,
        )


def _lines(stream: IO[bytes]) -> Iterator[str]:
    limit = 4 * _LINE_LIMIT
    while raw := stream.readline(limit):
        rest = raw
        while len(rest) >= limit and not rest.endswith(b"\n"):
            rest = stream.readline(limit)
        line = raw.decode(errors="replace").rstrip("\r\n")
        if "\x1b" in line:
            line = _ESCAPE.sub("", line)
        yield line if len(line) <= _LINE_LIMIT else head(line, _LINE_LIMIT) + "[...]"


class _Excerpt:
    """The start of a stream, its end, and the notable lines between them."""

    def __init__(self) -> None:
        self._kept: list[str] = []
        self._kept_size = 0
        self._tail: deque[tuple[str, bool]] = deque()
        self._tail_size = 0
        self._dropped = 0

    def add(self, line: str, *, notable: bool) -> None:
        self._tail.append((line, notable))
        self._tail_size += len(line) + 1
        while self._tail_size > _TAIL:
            old, was_notable = self._tail.popleft()
            self._tail_size -= len(old) + 1
            if self._kept_size < _HEAD + (_NOTABLE if was_notable else 0):
                self._kept.append(old)
                self._kept_size += len(old) + 1
            else:
                self._dropped += 1

    def text(self) -> str:
        gap = [f"[... {self._dropped:,} lines cut ...]"] if self._dropped else []
        lines = [*self._kept, *gap, *(line for line, _ in self._tail)]
        return "".join(f"{line}\n" for line in lines)
