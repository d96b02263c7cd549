"""Find the exception with which each test failed, whole, in the output of a test run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from parrot._checks.diagnostics import Diagnostic
from parrot._checks.log import Log
from parrot._checks.tracebacks import own_frame
from parrot._ci.complaints import (
    EXCEPTION,
    PASSES_ON,
    Complaint,
    last_complaint,
    said_in,
    without_margin,
)

_MAX_TESTS = 500
_NO_MESSAGE = "the log has no message"
_HEADING = re.compile(r"={3,}+ (.+) ={3,}$")
_TITLE = re.compile(r"_++ (?:ERROR (?:collecting|at (?P<phase>\w+) of) )?(?P<name>[^_ ].*) _+$")
_UNITTEST_TITLE = re.compile(r"(?:FAIL|ERROR): (?P<name>\w+) \([\w.]+\)(?P<phase>)$")
_CHAINED = ("The above exception was the direct cause", "During handling of the above exception")
_LIVE_FAILURE = re.compile(
    r"(?:\[gw\d+\] \[ *\d+%\] )?(?:\S+\.py::\S+ )?(?:FAILED|ERROR)(?: *$| +\[| \S+::)"
)
_TEST_ID = re.compile(r"\.py::(\S+)")


@dataclass
class _Report:
    """What pytest or unittest reports of one test that failed."""

    name: str
    is_teardown: bool
    tracebacks: list[list[str]] = field(default_factory=lambda: [[]])
    """One for each exception in the chain."""
    stderr: list[str] = field(default_factory=list)


def failed_tests(lines: Sequence[str], log: Log) -> list[Complaint]:
    """Return the exception of each failed test. Those of a teardown come last."""
    reports = _reports_in(lines)
    summarised = [_as_complaint(each) for each in log.diagnostics if each.tool == "pytest"]
    marked = [line for line in lines[-_MAX_TESTS:] if line.startswith("E   ")]
    if not reports and marked and len(summarised) < 2:  # An excerpt can lack the report's title.
        reports = [_Report(summarised[0].test if summarised else "a test", False, [marked])]
    # An option such as `--tb=no`, or a cut in a long log, leaves a test only its summary.
    reported = {report.name.replace("::", ".") for report in reports}
    unreported = [each for each in summarised if each.test.replace("::", ".") not in reported]
    return [
        *(_complaint_in(report) for report in reports if not report.is_teardown),
        *(unreported if len(summarised) > len(reports) else ()),
        *(_complaint_in(report) for report in reports if report.is_teardown),
    ]


def _as_complaint(failure: Diagnostic) -> Complaint:
    test, _, message = failure.message.partition(": ")
    if EXCEPTION.match(failure.message):  # A file could not be collected.
        test, message = failure.path, failure.message
    return Complaint((message or _NO_MESSAGE,), (), test)


def first_seen_failing(lines: Sequence[str]) -> str:
    """Return the first test that failed as the suite ran, for a log with no report at its end."""
    running = ""
    for line in lines:
        test = _TEST_ID.search(line)
        running = test[1] if test else running
        if running and _LIVE_FAILURE.match(line):
            return running
    return ""


def _reports_in(lines: Sequence[str]) -> list[_Report]:
    reports: list[_Report] = []
    heading = "FAILURES"  # An excerpt may begin below the heading.
    body: list[str] | None = None
    for line in lines:
        title = _TITLE.match(line) or _UNITTEST_TITLE.match(line)
        new_heading = _HEADING.match(line)
        if new_heading or line.startswith("Ran "):
            body, heading = None, new_heading[1] if new_heading else heading
        elif title and heading in ("FAILURES", "ERRORS") and title["name"] != "summary":
            if len(reports) == _MAX_TESTS:
                break
            reports.append(_Report(title["name"], title["phase"] == "teardown"))
            body = reports[-1].tracebacks[-1]
        elif reports and line.startswith("---") and " Captured " in line:
            body = reports[-1].stderr if " stderr " in line else None
        elif reports and body is reports[-1].tracebacks[-1] and line.startswith(_CHAINED):
            body = []
            reports[-1].tracebacks.append(body)
        elif body is not None:
            body.append(line)
    return reports


def _complaint_in(report: _Report) -> Complaint:
    """Return a test's last exception, or the one before if that only says that retries ran out."""
    *earlier, traceback = report.tracebacks
    said = _message_in(traceback)
    if earlier and "RetryError" in said[0]:
        traceback = earlier[-1]
        said = _message_in(traceback)
    # A subprocess's own words are in what pytest captured.
    captured = len(said) == 1 and PASSES_ON.search(said[0]) and last_complaint(report.stderr)
    if captured:
        said += captured.lines
    places = [line for line in traceback if ".py" in line and own_frame(line)]
    source = [line for line in traceback if line.startswith("> ")]
    return Complaint(tuple(said), (*places[-1:], *source[:1]), report.name)


def _message_in(traceback: Sequence[str]) -> list[str]:
    """Return the lines of the exception in a traceback of pytest's style or of Python's own."""
    message = [line for line in traceback if line.startswith("E ")]
    if not message:
        starts = (
            n
            for n, line in enumerate(traceback)
            if line.startswith("assert ") or EXCEPTION.match(line)
        )
        message = traceback[next(starts, 0) :]
    said = said_in([without_margin(line).strip() for line in message]) or [_NO_MESSAGE]
    if said[0].startswith('File "'):  # A syntax error shows its place first.
        said.insert(0, said.pop())
    return said
