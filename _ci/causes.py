"""Name the likely cause of a failed job."""

import re
from collections.abc import Sequence
from dataclasses import replace

from parrot._base.redact import Redactor
from parrot._base.text import head, one_line
from parrot._checks.broken_links import is_a_bad_link, is_only_unreachable
from parrot._checks.log import TOX_COMMAND, TOX_EXIT, Log
from parrot._ci.cause_kinds import Cause, Kind
from parrot._ci.complaints import EXCEPTION, Complaint, last_complaint
from parrot._ci.failed_tests import failed_tests, first_seen_failing
from parrot._ci.job_log import JobLog
from parrot._ci.juju_trouble import trouble_in
from parrot._ci.known_errors import failed_packing, kind_of_command, known_error
from parrot._ci.other_checkers import other_findings
from parrot._ci.outages import is_outage
from parrot._ci.outside_causes import failure_of_another, full_disk, stopped_from_outside

__all__ = ["Cause", "Kind", "cause_of"]

_MAX_ENVS = 30
_WAITS = re.compile(
    r"(?i)Timeout|timed out|WaitError|Juju(?:Unit|App|Agent|Machine)Error|UnitError"
    r"|\b(?:active|blocked|waiting)\b|hook failed|ImagePull|pull image"
)
_OF_A_TEST = re.compile(
    r'AssertionError|--- FAIL: | +File ".*\btest_\w+\.py"|\S*test_\w+\.py:\d+: '
)
_OF_A_TOOL = re.compile(r"(?:site|dist)-packages/|PEP 517")
_STOPPED = re.compile(r": (?:exit|FAIL code) (?:-\d+|13[07]|143) \(")
_COMPILES = re.compile(r"Failed building wheel|Failed to build|Failed to run the build")


def cause_of(log: JobLog | None, annotations: Sequence[str] = ()) -> Cause:
    """Return the likely cause. `annotations` are what the forge itself says of the job."""
    job = log or JobLog("", Log())
    notes = Redactor()("\n".join(head(note, 2000) for note in annotations[:50])).splitlines()
    output = job.lines or job.log.output.splitlines()
    own = _cause_of_envs(job) if job.failed_envs else _cause_in(output or notes, job.log, job)
    own = full_disk(own.lines) or own
    has_failed_by_itself = own.kind is not Kind.OUTAGE and _has_a_red_check(job, output)
    stopped = stopped_from_outside(notes, [*job.errors, *output[-15:]])
    if stopped and (stopped.kind is Kind.TIME_LIMIT or not has_failed_by_itself):
        # What the job was waiting for tells the author more than the limit does.
        lines = own.lines if has_failed_by_itself or own.kind is Kind.DEPLOYMENT else ()
        return Cause.brief(stopped.kind, stopped.summary, [*stopped.lines, *lines])
    if has_failed_by_itself or own.kind is Kind.OUTAGE:
        return own
    unexplained = own.kind is Kind.UNKNOWN
    return failure_of_another(job, output or notes) or (unexplained and full_disk(notes)) or own


def _has_a_red_check(job: JobLog, output: Sequence[str]) -> bool:
    """Return whether a test, a checker or an env failed, other than by being stopped."""
    ran_to_the_end = any(not _STOPPED.search(env.log.output) for env in job.failed_envs)
    return bool(ran_to_the_end or job.log.diagnostics or first_seen_failing(output))


def _cause_of_envs(job: JobLog) -> Cause:
    """Return the cause of the first env that has a real one. An outage in another is no excuse."""
    causes = [
        _cause_in(env.lines or env.log.output.splitlines(), env.log, job)
        for env in job.failed_envs[:_MAX_ENVS]
    ]
    first = min(causes, key=lambda cause: (cause.kind is Kind.OUTAGE, cause.kind is Kind.UNKNOWN))
    if first.kind is Kind.OUTAGE and len(job.failed_envs) > _MAX_ENVS:
        return replace(first, kind=Kind.UNKNOWN)
    others = [
        f"{env.name}: {cause.summary}"
        for env, cause in zip(job.failed_envs, causes, strict=False)
        if cause.signature != first.signature
    ]
    return Cause.brief(first.kind, first.summary, [*first.lines[: 5 if others else None], *others])


def _cause_in(output: Sequence[str], log: Log, job: JobLog) -> Cause:
    """Return the cause of the failure of one tox env, or of a step that has none."""
    tests = failed_tests(output, log)
    if tests:
        return _cause_of_tests(tests, [*output, *job.afterwards], log)
    command = log.failed_command or job.command or _echoed_command(output)
    output = _of_the_failed_command(output)
    if log.diagnostics and not any(map(_COMPILES.search, output)):
        return _findings(log, command)
    links = list(filter(is_a_bad_link, output))
    if links and all(map(is_only_unreachable, links)):
        others = [line for line in output if not is_a_bad_link(line)]
        if not other_findings(command, others, of_any_tool=False):
            return Cause.brief(Kind.OUTAGE, f"a link could not be reached: {links[0]}", links)
    complaint = last_complaint(output, job.errors)
    if not complaint:
        what = f"`{one_line(command, 100)}`" if command else "the job"
        return full_disk(output) or Cause(Kind.UNKNOWN, f"{what} failed, and no log says why")
    return full_disk(output[-100:]) or _cause_of_error(complaint, command, output, log, job)


def _echoed_command(output: Sequence[str]) -> str:
    """Return the last command that a shell, an action or GitHub's own page shows as it starts."""
    starts = ("Run ", "$ ", "+ ", "[command]")
    return next((line for line in reversed(output) if line.startswith(starts)), "")


def _kind_by_setting(command: str, output: Sequence[str], log: Log, *, has_crashed: bool) -> Kind:
    """Return the likely kind of an error, outside any test, whose words are not known."""
    is_in_a_tool = has_crashed and any(map(_OF_A_TOOL.search, output[-40:]))
    if is_in_a_tool or (log.failed_command and not log.reached_commands):
        return Kind.SET_UP
    kind = kind_of_command(command)
    return kind_of_command(_echoed_command(output)) if kind is Kind.UNKNOWN else kind


def _of_the_failed_command(output: Sequence[str]) -> Sequence[str]:
    """Leave out what an env's other commands printed."""
    start, has_exited = 0, False
    for index, line in enumerate(output):
        has_exited = has_exited or bool(": exit " in line and TOX_EXIT.match(line))
        if ": commands" in line and TOX_COMMAND.match(line):
            if has_exited:
                return output[start:index]
            start = index
    return output[start:]


def _findings(log: Log, command: str) -> Cause:
    findings = [str(each) for each in log.diagnostics]
    # Other tools print their findings in the same forms as parrot's checkers do.
    tool = log.diagnostics[0].tool
    name = tool if re.search(rf"\b{tool}\b", f"{command}\n{log.output}") else "a checker"
    more = f" (and {log.diagnostic_count - 1} more)" if log.diagnostic_count > 1 else ""
    summary = f"{name} reports {one_line(findings[0], 240)}{more}"
    return Cause.brief(Kind.FINDINGS, summary, findings)


def _cause_of_error(
    complaint: Complaint, command: str, output: Sequence[str], log: Log, job: JobLog
) -> Cause:
    """Return the cause of a failure for which no checker or test runner has a report."""
    test = first_seen_failing(output)
    in_a_test = bool(test) or any(map(_OF_A_TEST.match, output[-400:]))
    has_crashed = not complaint.is_guess and bool(EXCEPTION.match(complaint.lines[0]))
    kind = (
        Kind.TESTS if in_a_test else _kind_by_setting(command, output, log, has_crashed=has_crashed)
    )
    findings = None
    if not in_a_test and not has_crashed:
        of_any_tool = complaint.is_guess or kind is Kind.FINDINGS
        findings = other_findings(command, output, of_any_tool=of_any_tool)
    was_waiting = complaint.is_guess or bool(_WAITS.search(complaint.text))
    is_transient = not test and not findings and is_outage(complaint, log, in_a_test=in_a_test)
    trouble = trouble_in(
        complaint.lines, [*output, *job.afterwards], was_waiting=was_waiting and not is_transient
    )
    if is_transient and not trouble:
        return Cause.brief(Kind.OUTAGE, complaint.headline, complaint.shown)
    known = known_error(complaint, in_a_test=in_a_test)
    summary = complaint.headline
    if test:
        summary = f"{test} fails" if complaint.is_guess else f"{test} fails: {summary}"
    return (
        failed_packing(complaint, command, output)
        or trouble
        or (findings if complaint.is_guess or not complaint.is_last_word else None)
        or known
        or findings
        or Cause.brief(kind, summary, complaint.shown)
    )


def _cause_of_tests(tests: Sequence[Complaint], output: Sequence[str], log: Log) -> Cause:
    """Return the cause of the first real failure. The later ones often follow from it."""
    real = [test for test in tests if not is_outage(test, log, in_a_test=True)]
    first = (real or tests)[0]
    was_waiting = bool(real and _WAITS.search(first.lines[0]))
    trouble = trouble_in(first.lines, output, was_waiting=was_waiting)
    if not real and not trouble:
        return Cause.brief(Kind.OUTAGE, first.headline, first.shown)
    if trouble and trouble.kind is Kind.OUTAGE and not all(_WAITS.search(t.text) for t in real):
        trouble = replace(trouble, kind=Kind.DEPLOYMENT)
    packing = failed_packing(last_complaint(first.lines) or first, "", first.lines)
    cause = full_disk(first.lines) or packing or trouble or known_error(first, in_a_test=True)
    if cause:
        return cause
    others = [f"{test.test}: {test.headline}" for test in tests if test is not first]
    more = f" (and {len(others)} more test{'s' * (len(others) > 1)})" if others else ""
    summary = f"{one_line(first.test, 80)} fails: {one_line(first.headline, 190)}{more}"
    return Cause.brief(Kind.TESTS, summary, [*first.shown[: 5 if others else None], *others])
