"""Split the log of an Actions job into its steps, and keep the one that failed."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from parrot._checks.log import unmarked
from parrot._ci.tox_output import without_verbosity

# A long step is cut to this many characters from its start, from tox's own lines and from its end.
_HEAD, _FROM_TOX, _TAIL = 500_000, 100_000, 2_000_000
_LINE_COST = 50  # Short lines are bounded in number too.
_MAX_SCRIPT_LINES = 200
_MAX_ERRORS = 50

_RUN = "##[group]Run "
_ACTION = re.compile(r"[\w.-]+/[\w./-]+@\S+|\./\S*|docker://\S+|'/\S+'")
_CLOSING = ("Post job cleanup.", "Cleaning up orphan processes")
_FROM_TOX_MARKS = (": commands", ": exit ", ": FAIL ", ": OK ")
_ENDS_A_STEP = re.compile(
    r"Process completed with exit code|The operation was canceled|The action .*has timed out"
    r"|The runner has received a shutdown signal"
)
_GATHERS_EVIDENCE = re.compile(
    r"juju[ -](?:status|debug-log|crashdump|show-|destroy-|kill-|switch)|upload-artifact|tmate"
    r"|kubectl (?:\S+ ){0,4}(?:describe|logs|get|delete)|dump|journalctl|(?:snap|docker) logs"
    r"|inspection-report|sosreport|charmcraft/log"
)
ONLY_EXITS = re.compile(r"(?:echo .*\n)*+(?:exit 1|false)")
READS_A_RESULT = re.compile(
    r"""alls-green|\b(?:failure|cancelled|skipped)['"]? (?:==?|!=) """
    r"""|(?i:result)\w{0,40}(?:=|": )['"]?(?:failure|cancelled)\b"""
    r"""|(?i:result)\w{0,40}\}?['"]? (?:==?|!=) ['"]?(?:success|failure)"""
)
"""A regex for a script that looks at how another step or job ended."""
_RED_CHECK = re.compile(r" *[\w.-]+: FAIL |=+ \d+ (?:failed|error)")


class BoundedLines:
    """The start and the end of any number of lines, and what tox said between them."""

    def __init__(self) -> None:
        self._kept: list[str] = []
        self._kept_size = 0
        self._tail: deque[str] = deque()
        self._tail_size = 0

    def __iter__(self) -> Iterator[str]:
        yield from self._kept
        yield from self._tail

    def add(self, line: str) -> None:
        self._tail.append(line)
        self._tail_size += len(line) + _LINE_COST
        while self._tail_size > _TAIL:
            old = self._tail.popleft()
            self._tail_size -= len(old) + _LINE_COST
            if self._kept_size < _HEAD or self._has_room_as_toxs(old):
                self._kept.append(old)
                self._kept_size += len(old) + _LINE_COST

    def _has_room_as_toxs(self, line: str) -> bool:
        after_name = line[max(line.find(": "), 0) :]
        return self._kept_size < _HEAD + _FROM_TOX and after_name.startswith(_FROM_TOX_MARKS)


@dataclass
class Step:
    """One step of a job, or of a composite action."""

    script: list[str] = field(default_factory=list)
    """The lines of its script, or the name of its action."""
    is_script: bool = False
    is_closing: bool = False
    """True for what the runner does after the job's own steps."""
    began: str = ""
    ended: str = ""
    output: BoundedLines = field(default_factory=BoundedLines)
    errors: deque[str] = field(default_factory=lambda: deque(maxlen=_MAX_ERRORS))
    """The last lines that the runner marked as errors."""
    has_red_check: bool = False

    @property
    def command(self) -> str:
        return "\n".join(self.script).strip()

    @property
    def has_failed(self) -> bool:
        """Whether the step failed. A script can print errors and still pass."""
        return any(not self.is_script or _ENDS_A_STEP.match(error) for error in self.errors)

    @property
    def only_passes_on(self) -> bool:
        """Whether the step has no work of its own, and fails because something else did."""
        return bool(ONLY_EXITS.fullmatch(self.command) or READS_A_RESULT.search(self.command))

    def add(self, time: str, line: str) -> None:
        if time:
            self.began, self.ended = self.began or time, time
        if line.startswith("##["):
            if line.startswith("##[error]"):
                self.errors.append(unmarked(line))
            elif line.startswith(("##[debug]", "##[endgroup]", "##[start-action", "##[end-action")):
                return
            line = line.partition("]")[2]
        if line.endswith("]"):
            line = without_verbosity(line)
        if ": exit 0 (" in line:
            return  # Only `tox -v` prints this, and a reader takes any exit for a failure.
        if "FAIL" in line or line.startswith("="):
            self.has_red_check |= bool(_RED_CHECK.match(line))
        self.output.add(line)


def steps_in(lines: Iterable[tuple[str, str]]) -> Iterator[Step]:
    """Yield each step of a log's stamped lines. A log with no headings is one step."""
    step, lines = Step(), iter(lines)
    title = ""  # A step can open a group of its own called "Run ...", so the next line decides.
    for time, line in lines:
        if title and not line.strip():
            continue
        if title and line.strip() == title:
            yield step
            step = Step([line], is_script=True, began=time, ended=time)
            line = _read_heading(step, lines)
        elif title and _ACTION.fullmatch(title):
            yield step
            step = Step([title], began=time, ended=time)
            line = line if line.startswith("##[") else _read_heading(step, lines)
        title = ""
        if line.startswith(_RUN):
            title = line.removeprefix(_RUN).strip()
        elif line in _CLOSING:
            yield step
            step = Step(is_closing=True, began=time, ended=time)
        else:
            step.add(time, line)
    yield step


def _read_heading(step: Step, lines: Iterator[tuple[str, str]]) -> str:
    """Keep a step's script, skip its inputs and variables, and return the line that ends them."""
    in_script = step.is_script
    for _, line in lines:
        if line.startswith("##["):
            return line
        in_script = in_script and not line.startswith("shell: ") and line != "env:"
        if in_script and len(step.script) < _MAX_SCRIPT_LINES:
            step.script.append(line)
    return ""


def failed_step(
    steps: Iterable[Step], between: tuple[str, str] | None
) -> tuple[Step, BoundedLines]:
    """Return the step that failed the job, and the output of the steps after it."""
    window = _window(between)
    best, best_rank, afterwards = Step(), (), BoundedLines()
    last_failed = None
    for step in steps:
        rank = _rank(step, window)
        # Of equals, the last is the one: the job went on after the others.
        if rank >= best_rank:
            best, best_rank, afterwards = step, rank, BoundedLines()
            if last_failed and step.only_passes_on:
                best = last_failed
        elif not step.is_closing:
            for line in step.output:
                afterwards.add(line)
        if step.has_failed:
            last_failed = step
    return best, afterwards


def _rank(step: Step, window: tuple[datetime, datetime] | None) -> tuple[bool, ...]:
    """Rank a step by how likely it is to be the one that failed the job.

    The API's times do not settle it: they cover all steps of a composite action, and are only
    whole seconds, by a clock that the log's need not match.
    """
    began, ended = _time(step.began), _time(step.ended)
    is_too_early = bool(window and ended and ended < window[0])
    is_in_time = bool(window and began and window[0] <= began < window[1])
    has_failed = step.has_failed
    is_red_check = has_failed and step.has_red_check
    is_aftermath = step.is_closing or bool(_GATHERS_EVIDENCE.search(step.command))
    return (
        not is_too_early,
        has_failed and is_in_time,
        has_failed,
        is_in_time,
        is_red_check,
        not is_aftermath,
        not step.is_closing,
    )


def _window(between: tuple[str, str] | None) -> tuple[datetime, datetime] | None:
    """Return the API's times as a range that includes the whole of their last second."""
    start, end = map(_time, between or ("", ""))
    return (start, end + timedelta(seconds=1)) if start and end else None


def _time(text: str) -> datetime | None:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)
