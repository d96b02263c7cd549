"""Digest a check's output of any size into a bounded, redacted Log."""

import hashlib
import os
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Self

from parrot._base.errors import SetupError
from parrot._base.process import Finished
from parrot._base.redact import Redactor
from parrot._base.text import head
from parrot._checks.checkers import BY_NAME
from parrot._checks.commands import Command, parse_command
from parrot._checks.diagnostics import Diagnostic, DiagnosticParser, reporters
from parrot._checks.error_lines import ErrorLines
from parrot._checks.pytest_output import PytestParser, Tally
from parrot._checks.tracebacks import ESCAPE, own_frame

FACTS = (
    *("output", "stdout", "stderr", "errors", "failed_command", "evidence"),
    *("diagnostics", "checkers", "fixers"),
)
_LINE_LIMIT = 2000
_MAX_FRAMES = 5000
_MAX_FAILED_COMMANDS = 100
# A long stream is cut to this many characters from its start, its notable lines and its end.
_HEAD, _NOTABLE, _TAIL = 12_000, 12_000, 40_000

# Actions stamps each line of a saved log, and `gh run view --log` puts the job and step first.
_ACTIONS_STAMP = re.compile(
    r"\ufeff?(?:[^\t]*+\t[^\t]*+\t\ufeff?)??(\d{4}-\d\d-\d\dT[\d:.]+Z) ?|\ufeff"
)
_ACTIONS_MARKS = ("##[error]", "##[warning]")
TOX_COMMAND = re.compile(r"[\w.-]+: commands(_pre|_post)?\[(\d{1,9})\](?:.*?> (.*))?")
_TOX_IGNORES = ": command failed but is marked ignore outcome"
TOX_EXIT = re.compile(r"[\w.-]+: exit -?\d+ \([\d.]+ seconds\) (.+?)> (.*?)(?: pid=\d+)?$")
_STUCK_UNIT = re.compile(r"hook failed|current='(?:blocked|error)'|\b(?:is|workload:) blocked\b")
_WAIT_TIMEOUT = re.compile(r"TimeoutError|timed out (?:after|waiting)")
# An env prints these if a program is missing, or if it installs in a command, as `uv run` does.
_NOT_INSTALLED = re.compile(
    r"No solution found when resolving|Failed to (download|build|fetch|spawn)"
    r"|No matching distribution found|ResolutionImpossible|Failed building wheel"
    r"|Unable to find installation candidates|version solving failed|All attempts to connect to"
    r"|Exception running subprocess .*No such file"
)
_VOLATILE = re.compile(r"0x[0-9a-f]+|\d+")


@dataclass(frozen=True)
class Log:
    """The output of one run of a check, without colour and with paths relative to the charm."""

    stdout: str = ""
    stderr: str = ""
    output: str = ""
    error_lines: tuple[str, ...] = ()
    diagnostics: tuple[Diagnostic, ...] = ()
    diagnostic_count: int = 0
    commands_started: int = 0
    commands_passed: int = 0
    """The number of commands before the first that failed."""
    failed_command: str = ""
    red_commands: tuple[int, ...] = ()
    """The indexes of the failed commands in the env's `commands`."""
    red_calls: tuple[int, ...] = ()
    """The indexes of the failed calls in the env's `calls`, where parrot has run them singly."""
    calls_passed: int | None = None
    """The number of calls that the first failed command got past, if the output shows it."""
    echoed: frozenset[str] = frozenset()
    """The checkers whose command lines make or just has printed."""
    checkers: tuple[str, ...] = ()
    """The names of the checkers that failed or reported something."""
    tests: Tally | None = None
    frames: tuple[tuple[str, int], ...] = ()
    """The charm's own files and lines in its tracebacks."""
    reached_commands: bool = True
    """False if tox stopped before the first of the env's `commands`."""

    def facts(self, evidence: str = "") -> dict[str, str]:
        """Return the values that a rule's `when` is matched against."""
        errors = self.error_lines
        if _STUCK_UNIT.search(self.output) or _STUCK_UNIT.search(evidence):
            # The wait timed out because a unit is stuck, and no retry cures that.
            errors = tuple(line for line in errors if not _WAIT_TIMEOUT.search(line))
        return {
            "output": self.output,
            "stdout": self.stdout,
            "stderr": self.stderr,
            "errors": "\n".join(errors),
            "failed_command": self.failed_command,
            "evidence": evidence,
            "diagnostics": "\n".join(map(_as_fact, self.diagnostics)),
            "checkers": "\n".join(self.checkers),
            "fixers": "\n".join(name for name in self.checkers if BY_NAME[name].fixing),
        }

    def followed_by(self, later: "Log") -> Self:
        """Return the log that tox would have printed had it gone on to the later failure."""
        return replace(
            self,
            stdout=self.stdout + later.stdout,
            stderr=self.stderr + later.stderr,
            output=self.output + later.output,
            error_lines=self.error_lines + later.error_lines,
            diagnostics=self.diagnostics + later.diagnostics,
            diagnostic_count=self.diagnostic_count + later.diagnostic_count,
            red_commands=self.red_commands + later.red_commands,
            red_calls=self.red_calls + later.red_calls,
            checkers=tuple(dict.fromkeys(self.checkers + later.checkers)),
            tests=self.tests or later.tests,
            frames=self.frames + later.frames,
        )

    @property
    def unlisted(self) -> int:
        """The number of diagnostics that were counted and not kept."""
        return max(self.diagnostic_count - len(self.diagnostics), 0)

    @property
    def failed_tests(self) -> frozenset[str]:
        return self.tests.failed_ids if self.tests else frozenset()

    @property
    def is_setup_failure(self) -> bool:
        """Whether the run failed before any checker started, as when an install fails."""
        if self.tests or any(not BY_NAME[each.tool].lock for each in self.diagnostics):
            return False
        return not self.reached_commands or bool(_NOT_INSTALLED.search(self.output))

    @property
    def digest(self) -> str:
        """A hash that is equal for two runs that failed alike, whatever their timings and pids."""
        normal_form = [self.failed_command, *map(str, self.diagnostics), *self.error_lines]
        return hashlib.sha256(_VOLATILE.sub("", "\n".join(normal_form)).encode()).hexdigest()[:16]


def _as_fact(found: Diagnostic) -> str:
    mark = " (mendable)" if found.code in BY_NAME[found.tool].fixed_by_ruff else ""
    return f"{found.tool} {found.code} {found.path}{mark}"


def read_run(finished: Finished, charm_path: Path, redact: Redactor, command: str = "") -> Log:
    """Read the output of a run of tox, or of a check that is this `command`."""
    reader = _Reader(charm_path, redact)
    if command:
        reader.expect_command(command, has_failed=not finished.ok)
    return reader.read_both(finished)


def read_command(
    finished: Finished, command: Command, place: int, charm_path: Path, redact: Redactor
) -> Log:
    """Read the output of an env's command at index `place`, which parrot ran without tox."""
    reader = _Reader(charm_path, redact)
    reader.expect_failed(_FailedCommand(place, place, str(command), calls=(command,)))
    return reader.read_both(finished)


def read_saved(path: Path, charm_path: Path | None, redact: Redactor, command: str = "") -> Log:
    """Read a saved log. Its streams are mixed, so the whole stands for each of them."""
    reader = _Reader(charm_path, redact)
    if command:
        reader.expect_command(command, has_failed=True)
    try:
        with path.open("rb") as stream:
            text = reader.read(unmarked(line) for _, line in stamped_lines(stream))
    except OSError as error:
        raise SetupError(f"cannot read the log {path}: {error.strerror}") from None
    return reader.log(text, text, text)


def read_lines(
    lines: Iterable[str],
    folder: Path | None,
    redact: Redactor,
    stderr: Iterable[str] = (),
    command: str = "",
) -> Log:
    """Read a part of a CI job's log. `stderr` has the lines that may be out of their place.

    With a `command`, all of it is taken for the output of that command, which has failed, and
    whose recipes are read in the folder.
    """
    reader = _Reader(folder, redact, has_the_files=bool(command))
    if command:
        reader.expect_command(command, has_failed=True)
    text = reader.read(lines) + reader.read_stderr(stderr)
    return reader.log(text, text, text)


@dataclass(frozen=True)
class _FailedCommand:
    commands_before: int
    place: int | None
    """Its index in the env's `commands`, or None for a step that sets up or cleans up."""
    line: str
    folder: str = ""
    calls: tuple[Command, ...] = ()
    """The simple commands that it comes down to."""


class _Reader:
    """A parser that reads the streams of one run, line by line, and builds its Log."""

    def __init__(
        self, charm_path: Path | None, redact: Redactor, *, has_the_files: bool = True
    ) -> None:
        self._charm = charm_path if has_the_files else None
        self._prefix = f"{charm_path}/" if charm_path else None
        self._redact = redact
        self._findings = DiagnosticParser()
        self._pytest = PytestParser()
        self._errors = ErrorLines()
        self._started = 0
        self._reached_commands = False
        self._place: int | None = None
        self._failed: list[_FailedCommand] = []
        self._frames: dict[tuple[str, int], None] = {}
        self._calls: tuple[Command, ...] = ()
        """The calls of the command that is running."""
        self._echoed: dict[Command, None] = {}
        self._is_one_command = False

    def expect_command(self, line: str, *, has_failed: bool) -> None:
        """Take the whole output for that of one command, which prints none of tox's lines."""
        self._started, self._reached_commands = 1, True
        self._is_one_command = True
        self._see_through(Command("", ("sh",), ("-e", "-c", line)), "")
        if has_failed:
            self.expect_failed(_FailedCommand(0, 0, line, calls=self._calls))

    def _see_through(self, command: Command | None, folder: str) -> None:
        self._calls = ()
        if command and self._charm:
            # A green itest loads this module, and has only the standard library.
            from parrot._checks.calls import calls_of

            self._calls = tuple(calls_of(command, self._charm / folder))

    def expect_failed(self, failed: _FailedCommand) -> None:
        self._reached_commands = True
        self._failed.append(failed)
        self._findings.expect(_lines_of(failed.line, failed.calls))

    def read_both(self, finished: Finished) -> Log:
        stdout = self.read(_lines(finished.stdout.rewound()))
        stderr = self.read_stderr(_lines(finished.stderr.rewound()))
        if finished.timed_out:
            stderr += f"parrot stopped the check after {finished.seconds:.0f} s\n"
        return self.log(stdout, stderr, stdout + stderr)

    def read_stderr(self, lines: Iterable[str]) -> str:
        # tox names its commands on stdout only, and what matters on stderr is from the failed ones.
        failed = self._failed
        self._findings.expect(
            [line for each in failed for line in _lines_of(each.line, each.calls)]
        )
        self._calls = failed[0].calls if failed else self._calls
        return self.read(lines)

    def read(self, lines: Iterable[str]) -> str:
        """Parse the lines of one stream, and return a redacted excerpt of them."""
        excerpt = _Excerpt()
        for line in lines:
            if self._prefix:
                line = line.replace(self._prefix, "")
            excerpt.add(line, notable=self._feed(line))
        return self._redact(excerpt.text())

    def _feed(self, line: str) -> bool:
        """Parse a line, and return whether it is worth keeping from the middle of a long log."""
        seen = self._findings.total
        self._findings.feed(line)
        self._pytest.feed(line)
        if self._calls and self._calls[0].cwd:
            self._note_echo(line)
        frame = ".py" in line and len(self._frames) < _MAX_FRAMES and own_frame(line)
        if frame:
            self._frames[frame] = None
        return self._feed_tox_line(line) or self._errors.feed(line) or self._findings.total > seen

    def _note_echo(self, line: str) -> None:
        """Note the next call that starts, if make or just prints it in this line."""
        for call in self._calls:
            is_next = line.startswith(call.program[0]) and call not in self._echoed
            words = [*call.program, *call.args[:1]]
            if is_next and line.split()[: len(words)] == words:
                self._echoed[call] = None
                return

    def _feed_tox_line(self, line: str) -> bool:
        """Note that tox starts a command or reports its failure. Return False for other lines."""
        started = ": commands" in line and TOX_COMMAND.match(line)
        exited = ": exit " in line and TOX_EXIT.match(line)
        if started:
            is_pre_or_post, index, command_line = started.groups("")
            self._started += 1
            self._place = None if is_pre_or_post else int(index)
            self._reached_commands |= not is_pre_or_post
            folder = line.partition("]")[2].partition("> ")[0].strip()
            self._see_through(parse_command("", command_line), folder)
            self._findings.expect(_lines_of(command_line, self._calls))
        elif exited:
            if len(self._failed) < _MAX_FAILED_COMMANDS:
                folder, command_line = exited.groups()
                before = max(self._started - 1, 0)
                place = None if self._is_one_command else self._place  # That tox is a call's.
                self._failed.append(
                    _FailedCommand(before, place, command_line, folder, self._calls)
                )
        elif self._failed and _TOX_IGNORES in line:
            self._failed.pop()
        else:
            return False
        return True

    def log(self, stdout: str, stderr: str, output: str) -> Log:
        failures = self._pytest.diagnostics
        first = self._failed[0] if self._failed else _FailedCommand(self._started, None, "")
        diagnostics = tuple(
            self._redacted(each, first) for each in (*self._findings.found, *failures)
        )
        return Log(
            stdout=stdout,
            stderr=stderr,
            output=output,
            error_lines=tuple(map(self._redact, self._errors.lines)),
            diagnostics=diagnostics,
            diagnostic_count=self._findings.total + len(failures) + self._pytest.unlisted,
            commands_started=self._started,
            commands_passed=first.commands_before,
            failed_command=self._redact(first.line),
            red_commands=tuple(each.place for each in self._failed if each.place is not None),
            calls_passed=self._calls_passed(first.calls, diagnostics),
            echoed=frozenset(each.checker.name for each in self._echoed if each.checker),
            checkers=_failed_checkers(self._failed, diagnostics),
            tests=self._pytest.tally,
            frames=tuple(self._frames),
            reached_commands=self._reached_commands,
        )

    def _calls_passed(self, calls: Sequence[Command], found: Sequence[Diagnostic]) -> int | None:
        if self._is_one_command and len(self._failed) > 1:
            return self._failed[1].commands_before  # The command has started tox.
        echoed = [index for index, call in enumerate(calls) if call in self._echoed]
        failed = [index for index in reporters(calls, found) if calls[index].can_fail]
        later = [index for index in failed if index >= max(echoed, default=0)]
        if later or not echoed:
            return min(later, default=None)
        # After a checker that has reported nothing, it is a silent call that has failed.
        last = calls[echoed[-1]]
        return None if last.checker or last.installs else echoed[-1]

    def _located(self, found: Diagnostic, path: str) -> str:
        """Return the path from the charm of a file that a call in another folder has named."""
        calls = [call for each in self._failed for call in each.calls if call.cwd]
        if not calls or not self._charm or path.startswith("/"):
            return path
        own = [calls[index] for index in reporters(calls, [found])] or calls
        # Of several calls of one tool, the last that has started is the one that failed.
        started = [call for call in reversed(own) if call in self._echoed]
        for folder in dict.fromkeys(call.cwd for call in (*started, *own)):
            with suppress(OSError):  # What a pattern takes for a path may be far too long.
                if folder and (folder / path).is_file():
                    return os.path.relpath(folder / path, self._charm)
        return path

    def _redacted(self, found: Diagnostic, failed: _FailedCommand) -> Diagnostic:
        # A log from another machine has that machine's paths.
        path = found.path.removeprefix(f"{failed.folder}/") if failed.folder else found.path
        path = self._redact(self._located(found, path))
        return replace(found, path=path, message=self._redact(found.message))


def _lines_of(line: str, calls: Sequence[Command]) -> list[str]:
    """Return the command lines whose output a command gives. A simple command has only its own."""
    return [str(calls[0])] if len(calls) == 1 and calls[0].checker else [line, *map(str, calls)]


def _failed_checkers(
    failed: Sequence[_FailedCommand], diagnostics: Sequence[Diagnostic]
) -> tuple[str, ...]:
    """Return the names of the checkers that failed or reported something."""
    names = [each.tool for each in diagnostics]
    # Where the launcher has found the lock stale, the checker behind it never started.
    if not any(BY_NAME[name].lock for name in names):
        commands = filter(None, map(_only_call, failed))
        names += (command.checker.name for command in commands if command.checker)
    return tuple(dict.fromkeys(names))


def _only_call(failed: _FailedCommand) -> Command | None:
    """Return the call that has failed, if only one can have."""
    calls = [call for call in failed.calls if call.can_fail and not call.installs]
    return calls[0] if len(calls) == 1 else parse_command("", failed.line)


def stamped_lines(stream: IO[bytes]) -> Iterator[tuple[str, str]]:
    """Yield the time and the text of each line of a saved log. The time may be empty."""
    for line in _lines(stream):
        stamp = _ACTIONS_STAMP.match(line)
        yield (stamp[1] or "", line[stamp.end() :]) if stamp else ("", line)


def unmarked(line: str) -> str:
    """Return a line without the mark that Actions puts on an error or a warning."""
    return line.partition("]")[2] if line.startswith(_ACTIONS_MARKS) else line


def _lines(stream: IO[bytes]) -> Iterator[str]:
    """Yield the lines of a stream without colour, each cut to a bounded length."""
    limit = 4 * _LINE_LIMIT
    while raw := stream.readline(limit):
        rest = raw
        while len(rest) >= limit and not rest.endswith(b"\n"):
            rest = stream.readline(limit)
        line = raw.decode(errors="replace").rstrip("\r\n")
        if "\x1b" in line:
            line = ESCAPE.sub("", line)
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
