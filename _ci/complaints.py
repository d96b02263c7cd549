"""Find what a failed command complained of: each failed test's exception, or its last error."""

# ruff: noqa: E501

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from parrot._checks.error_lines import ErrorLines
from parrot._checks.log import Log
from parrot._checks.tracebacks import own_frame

_MAX_TESTS = 200
_SEARCHED = 400
"""The number of lines at the end of the output in which the last error is looked for."""
_LONGEST_GAP = 4
_MAX_DETAILS = 12

_TIME = r"\d{4}[-/]\d\d[-/]\d\d[T ][\d:.,]+Z? "
_MARGIN = re.compile(
    rf"(?:{_TIME}| {{0,4}}::(?: |$)|E(?: {{3}}|$)|#\d+ [\d.]+ |[\u2502\u2577\u2575] ?)*+"
)
_EXCEPTION = re.compile(
    r"(?:[a-z_][\w.]*\.[A-Z]\w+|[A-Z]\w*(?:Error|Exception|Timeout|Expired|Failed|Interrupt)"
    r"|Exception|Failed|StopIteration)(?:: |:?$)"
)
_ERROR = re.compile(
    r"""(?x)
      (?i:error|fatal|panic|critical)(?:\[[\w-]+\])?(?::|\ (?=\S)) | E:\ | \[(?:ERROR|FATAL)\]
    | FATAL\b | assert\ | [\u2717\u2718\u274c]
    | (?:[\w./-]{1,80}:\ ){1,3}(?:line\ \d+:\ |\d+:\ )?(?:\S{1,200}:\ )?
        (?:(?i:error|fatal|cannot|failed|unable|invalid|unrecognized)\b|\(\d+\)\ |HandledError
          |(?:command\ )?not\ found|No\ such\ file|Permission\ denied|unbound\ variable)
    | (?:Failed|Unable|Could\ not|Couldn't|Cannot|Can't|Timed\ out)\ [a-z]
    | \S{1,200}\ (?:ERROR|FATAL)\ \S | .{0,80}\blevel=(?i:error|fatal)\b
    | (?:Bad|Invalid)\ \S+\.yaml | (?:Parts\ processing|\w+\ internal|Store\ operation)\ \w+:
    | .{0,200}(?:No\ module\ named|No\ space\ left\ on\ device|version\ solving\ failed)
    """
)
_WORRY = re.compile(
    r"(?i)(?<![\w/.-])(?<!\b0 )(?<!\bno )(?:errors?|fail(?:ed|s|ure)?|fatal|missing|invalid|denied|not found"
    r"|broken|cannot|unable|must|out of date|outdated|not (?:allowed|supported|signed)|killed"
    r"|timed out|refused|exceeded)(?![\w/=-])"
)
# These say that something failed, and leave it to another line to say why.
_ONLY_PASSES_ON = re.compile(
    r"""(?x)
      returned\ non-zero\ exit\ status | failed\ with\ (?:exit\ )?(?:code|status):?\ \d+\.?$
    | (?i:exit(?:ed\ with)?\ (?:code|status)):?\ \d+\)?\.?$ | RetryError:\ RetryError
    | unsuccessful\ run | subprocess-exited-with-error | did\ not\ run\ successfully
    | Failed\ to\ (?:execute|run)\ \w+\ in\ instance | Failed\ to\ build\ charm\ for\ bases
    | InvocationError | ^E:\ (?:Unable\ to\ fetch\ some|Some\ index\ files) | nodeenv\ failed
    | ^Cannot\ install\ \S+\.$ | ^Error\ (?:executing|preparing|restoring)\ \S+:
    | No\ matching\ distribution\ found | ^(?:Error|ERROR|error):?$ | ^Failed\ (?:tasks|\w+\ \w+):\ \d
    | ^fatal:\ (?:early\ EOF|.*invalid\ index-pack) | ^npm\ (?:error|ERR!)\ A\ complete\ log
    """
)
_NOISE = re.compile(
    r"""(?x)
      \W*$ | (?:Error:\ )?Process\ completed\ with\ exit\ code | (?:Error:\ )?The\ operation\ was\ canceled
    | g?make(?:\[\d+\])?:\ (?:\*\*\*\ \[|Leaving|Entering) | \+{1,9}\ | \[command\] | \ +at\ \S
    | \ {0,2}[\w.-]+:\ (?:exit\ -?\d|FAIL\ |OK\ |SKIP\ |commands|freeze>|install_\w+>|venv>)
    | (?:ERROR:\ +)[\w.-]+:\ commands\ failed | \ *evaluation\ failed | _+\ summary\ _+
    | Full\ execution\ log | For\ more\ information | Recommended\ resolution | \[notice\]
    | \ *(?:hint|note|help): | Traceback\ \(most | During\ handling\ of | The\ above\ exception
    | Std(?:err|out):$ | error:\ [Rr]ecipe\ `
    """
)
_CAUSE = re.compile(r" *(?:cause:|Caused by:|[\u251c\u2570]\u2500+[\u25b6>]|\* |- |Detail\w*[ :])")
_RECOVERY = re.compile(
    r"(?i)\W*(?:retrying|trying again|attempt \d|waiting \d+ seconds before|successfully|success\b)"
    r"|.{0,120}(?: installed| succeeded| successfully\W?|retrying\b.{0,40})$"
)
_HEADING = re.compile(r"={3,}+ (.+) ={3,}$")
_TEST_TITLE = re.compile(
    r"_++ (?:ERROR (?:collecting|at (?P<phase>\w+) of) )?(?P<name>[^_ ].*) _+$"
)
_LIVE_FAILURE = re.compile(r"(\S+\.py::\S+) (?:FAILED|ERROR)\b|(?:FAIL|ERROR): (test\w+) \(")


@dataclass(frozen=True)
class Complaint:
    """One error, in its tool's own words."""

    lines: tuple[str, ...]
    """The error's own line, and then those that go on with it."""
    before: tuple[str, ...] = ()
    """The errors that led up to it, or the place in a test that raised it."""
    test: str = ""
    is_last_word: bool = True
    """False if the command went on afterwards, so that it may have failed for something else."""

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    @property
    def shown(self) -> tuple[str, ...]:
        return *self.before[-3:], *self.lines

    @property
    def headline(self) -> str:
        """The error on one line, with the detail that explains it if its own line does not."""
        first, *details = self.lines
        if _ONLY_PASSES_ON.search(first) and details:
            return next((line for line in reversed(details) if _is_error(line)), details[-1])
        causes = [index for index, line in enumerate(details) if _CAUSE.match(line)]
        if causes and not _EXCEPTION.match(first):
            last_cause = " ".join(details[causes[-1] :][:4])
            return f"{first.rstrip(':.')}: {_CAUSE.sub('', last_cause, count=1).strip()}"
        return " ".join([first, *details[:2]]) if first.endswith(":") else first


def without_margin(line: str) -> str:
    """Remove what pytest, charmcraft, Docker or Terraform puts before the lines that it shows."""
    margin = _MARGIN.match(line)
    return line[margin.end() if margin else 0 :].rstrip()


def failed_tests(lines: Sequence[str], log: Log) -> list[Complaint]:
    """Return the exception of each failed test. Those of a teardown come last."""
    sections = sorted(_test_sections(lines), key=lambda each: each[0]["phase"] == "teardown")
    found = [_exception_in(body, title["name"]) for title, body in sections]
    if found:
        return found
    for each in log.diagnostics:
        if each.tool == "pytest":
            test, _, message = each.message.partition(": ")
            test, message = (
                (test, message)
                if test.isidentifier() or "[" in test or not test.endswith("Error")
                else (each.path, each.message)
            )
            found.append(Complaint((message or "failed",), (str(each),), test))
    return found


def test_seen_failing(lines: Sequence[str]) -> str:
    """Return the first test that failed as the suite ran, for a log with no report at its end."""
    running = ""
    for line in lines:
        failure = _LIVE_FAILURE.match(line)
        if failure:
            return failure[1] or failure[2]
        if ".py::" in line:
            running = line.split()[0]
        elif running and line.startswith("FAILED"):
            return running
    return ""


def _test_sections(lines: Sequence[str]) -> Iterator[tuple[re.Match[str], list[str]]]:
    """Yield the title and the traceback of each failure in pytest's report."""
    sections: list[tuple[re.Match[str], list[str]]] = []
    body, heading = None, "FAILURES"  # An excerpt may begin below the heading.
    for line in lines:
        title = line.startswith("_") and _TEST_TITLE.match(line)
        if line.startswith("===") and (found := _HEADING.match(line)):
            body, heading = None, found[1]
        elif title and heading in ("FAILURES", "ERRORS") and title["name"] != "summary":
            body = []
            sections.append((title, body))
        elif line.startswith("---") and " Captured " in line:
            body = None
        elif body is not None:
            body.append(line)
    yield from sections[:_MAX_TESTS]


def _exception_in(traceback: Sequence[str], test: str) -> Complaint:
    """Return the last exception in a test's traceback, in pytest's style or Python's own."""
    marked = [index for index, line in enumerate(traceback) if line.startswith("E ") or line == "E"]
    if marked:
        start = end = marked.pop()
        while marked and marked[-1] == start - 1:
            start = marked.pop()
        message = traceback[start : end + 1]
    else:
        frames = [index for index, line in enumerate(traceback) if line.startswith('  File "')]
        below = range(frames[-1] if frames else 0, len(traceback))
        start = next((index for index in below if traceback[index][:1].strip()), len(traceback))
        message = traceback[start:]
    said = [without_margin(line).strip() for line in message]
    said = [line for line in said if not _NOISE.match(line)] or ["failed"]
    if said[0].startswith('File "'):  # A syntax error shows its place first.
        said.insert(0, said.pop())
    places = [line for line in traceback if ".py" in line and own_frame(line)]
    source = [line for line in traceback if line.startswith("> ")]
    return Complaint(tuple(said), (*places[-1:], *source[:1]), test)


def last_complaint(output: Sequence[str], marked: Sequence[str] = ()) -> Complaint | None:
    """Return the error that ended a command. `marked` are lines that are known to be errors."""
    lines = [without_margin(line) for line in output[-_SEARCHED:]]
    known = ErrorLines()
    is_known = [known.feed(line) or line in marked for line in lines]
    starts = [
        index
        for index, line in enumerate(lines)
        if not _NOISE.match(line)
        and ((_is_error(line.strip()) and len(line) - len(line.lstrip()) < 4) or is_known[index])
        and not (index and is_known[index - 1] and _goes_on(line))
        and not _CAUSE.match(line)
    ]
    telling = [index for index in starts if not _ONLY_PASSES_ON.search(lines[index])]
    if not telling:
        return _guess(lines, starts)
    start = telling.pop()
    end = _end_of(lines, start)
    before, top = [], start
    for index in reversed(telling):
        between = _remarks(lines[_end_of(lines, index) : top])
        if len(between) > _LONGEST_GAP or any(map(_RECOVERY.match, between)):
            break
        before.insert(0, lines[index].strip())
        top = index
    after = _remarks(lines[end:])
    said = [line.strip() for line in lines[start:end] if not _NOISE.match(line)]
    is_last_word = len(after) <= _LONGEST_GAP and not any(map(_RECOVERY.match, after))
    return Complaint(tuple(said), tuple(before), is_last_word=is_last_word)


def _is_error(line: str) -> bool:
    return bool(_EXCEPTION.match(line) or _ERROR.match(line))


def _goes_on(line: str) -> bool:
    return line.startswith("    ") or bool(_CAUSE.match(line))


def _end_of(lines: Sequence[str], start: int) -> int:
    """Return the index after the last line of the error that begins at `start`."""
    end = start + 1
    while end < min(len(lines), start + _MAX_DETAILS):
        line = lines[end]
        is_announced = lines[end - 1].endswith(":") and line.strip() and not _NOISE.match(line)
        if not (
            is_announced or (line.startswith(" ") and not _NOISE.match(line)) or _CAUSE.match(line)
        ):
            break
        end += 1
    return end


def _remarks(lines: Sequence[str]) -> list[str]:
    """Return the lines that show a command going on, which a traceback's frames do not."""
    return [
        line
        for line in lines
        if not (line.startswith("  ") or _NOISE.match(line) or _ONLY_PASSES_ON.search(line))
    ]


def _guess(lines: Sequence[str], passing_on: Sequence[int]) -> Complaint | None:
    """Return the last line that sounds like a failure, or else the last that says anything."""
    said = [line.strip() for line in lines if not _NOISE.match(line)]
    plain = [line for line in said if not _ONLY_PASSES_ON.search(line)]
    worrying = [line for line in plain[-30:] if _WORRY.search(line)]
    best = worrying or [lines[index] for index in passing_on] or said
    if not best:
        return None
    before = [line for line in (worrying or plain)[-4:] if line != best[-1]]
    return Complaint(
        (best[-1],), tuple(before), is_last_word=bool(worrying) and plain[-1] == best[-1]
    )
