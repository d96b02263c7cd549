"""Name the likely cause of a failed job."""

# ruff: noqa: E501

import re
from collections.abc import Sequence

from parrot._checks.log import TOX_COMMAND, TOX_EXIT, Log
from parrot._ci.cause_kinds import Cause, Kind
from parrot._ci.complaints import Complaint, failed_tests, last_complaint, test_seen_failing
from parrot._ci.job_log import JobLog
from parrot._ci.juju_trouble import trouble_in
from parrot._ci.known_errors import failed_packing, is_a_check, known_error, other_findings
from parrot._ci.outages import is_outage

__all__ = ["Cause", "Kind", "cause_of"]

_FULL_DISK = re.compile(r"(?i)no space left on device|ENOSPC|running out of disk space")
_TIME_LIMIT = re.compile(r"exceeded the maximum execution time|The action .{0,300}has timed out")
_LOST_RUNNER = re.compile(
    r"lost communication with the server|runner has received a shutdown signal"
    r"|was not acquired by Runner|GitHub Actions has encountered an internal error"
    r"|hosted runner encountered an error|request was received to deprovision"
)
_CANCELLED_FOR_ANOTHER = re.compile(r"(?:job|strategy configuration) was cancell?ed because")
_CANCELLED = "The operation was canceled"
_NEEDS = re.compile(
    r"""(?x)
      alls-green | ['"](?:failure|cancelled|skipped)['"]\ (?:==?|!=)\ ['"]?success
    | \bneeds\.[\w*-]+\.result | "result":\ "(?:failure|cancelled)"
    | \[\ ['"]?(?:failure|cancelled)['"]?\ (?:==?|!=)[ ]
    """
)
_ANOTHER_JOB = re.compile(
    r"(?i)Some of the required to succeed jobs failed|Artifact not found for name"
    r"|Unable to find (?:an artifact with the name|any artifacts for)|no (?:valid )?artifacts? (?:found|matches)"
    r"|(?:one or more|some|required|dependent|upstream|previous)(?: \w+){0,3} jobs? (?:\w+ )?(?:failed|did not (?:succeed|pass))"
)
_WAITS = re.compile(
    r"(?i)Timeout|timed out|WaitError|Juju(?:Unit|App|Agent|Machine)Error|UnitError"
    r"|\b(?:active|blocked|waiting)\b|hook failed|ImagePull"
)
_OF_A_TEST = re.compile(r'E {3}|AssertionError|.*File ".*/test_\w+\.py"|\S*test_\w+\.py:\d+: ')
_BUILDS_A_WHEEL = re.compile(r"Failed building wheel|Failed to build|Failed to run the build")


def cause_of(log: JobLog | None, annotations: Sequence[str] = ()) -> Cause:
    """Return the likely cause. `annotations` are what the forge itself says of the job."""
    log = log or JobLog("", Log())
    notes = [line for note in annotations[:50] for line in note[:2000].splitlines()]
    lines = log.lines or log.log.output.splitlines()
    causes = [
        _cause_in(env.lines or env.log.output.splitlines(), env.log, log) for env in log.failed_envs
    ] or [_cause_in(lines or notes, log.log, log)]
    # An outage in one env does not excuse a real failure in another.
    own = min(causes, key=lambda cause: (cause.kind is Kind.OUTAGE, cause.kind is Kind.UNKNOWN))
    has_failed_by_itself = own.kind is not Kind.OUTAGE and bool(
        log.failed_envs or log.log.diagnostics or test_seen_failing(lines)
    )
    stopped = _stopped_from_outside([*notes, *log.errors, *lines[-5:]], has_notes=bool(notes))
    if stopped and not (stopped.kind is Kind.OUTAGE and has_failed_by_itself):
        hung_on = own.lines if own.kind is Kind.DEPLOYMENT else ()
        return Cause.brief(stopped.kind, stopped.summary, [*stopped.lines, *hung_on])
    return (None if has_failed_by_itself else _failure_of_another(log, lines)) or own


def _stopped_from_outside(said: Sequence[str], *, has_notes: bool) -> Cause | None:
    """Return the cause if the runner or the forge ended the job."""
    for pattern, kind, summary in (
        (_TIME_LIMIT, Kind.TIME_LIMIT, "the job ran out of time: {}"),
        (_CANCELLED_FOR_ANOTHER, Kind.ANOTHER_JOB, "the job was cancelled since another failed"),
        (_LOST_RUNNER, Kind.OUTAGE, "the runner was lost: {}"),
    ):
        for line in said:
            found = pattern.search(line)
            if found and kind is Kind.OUTAGE and any(map(_FULL_DISK.search, said)):
                return _full_disk(said)
            if found:
                words = found[0] if kind is Kind.OUTAGE else line[found.start() :]
                return Cause.brief(kind, summary.format(words), [line])
    cancelled = [line for line in said if _CANCELLED in line]
    if cancelled and has_notes:
        return Cause.brief(Kind.UNKNOWN, "the job was cancelled", said[:3])
    if cancelled:
        summary = "the job was cancelled as it ran, probably at its time limit"
        return Cause.brief(Kind.TIME_LIMIT, summary, cancelled)
    return None


def _full_disk(said: Sequence[str]) -> Cause | None:
    lines = list(filter(_FULL_DISK.search, said))
    summary = "the runner's disk is full: no space left on device"
    return Cause.brief(Kind.SET_UP, summary, lines) if lines else None


def _failure_of_another(job: JobLog, output: Sequence[str]) -> Cause | None:
    """Return the cause if the job only checks that others passed, or needs what one would make."""
    lines = list(filter(_ANOTHER_JOB.search, output[-40:]))
    if lines and "rtifact" in lines[-1]:
        return Cause.brief(
            Kind.ANOTHER_JOB, f"no earlier job uploaded what it needs: {lines[-1]}", lines
        )
    only_exits = job.command and all(
        re.match(r"\s*(?:exit 1|false|echo .*|)$", line) for line in job.command.splitlines()
    )
    is_silent_gate = only_exits and re.fullmatch(
        r"exit 1|false|(?is:.*\b(?:jobs?|checks|tests)\b.*fail.*)", job.command
    )
    if lines or is_silent_gate or _NEEDS.search("\n".join([job.command, *output[-40:]])):
        failed = [line for line in output[-40:] if re.search(r"fail|cancel", line)]
        return Cause.brief(Kind.ANOTHER_JOB, "a job that this one needs has failed", failed)
    return None


def _cause_in(output: Sequence[str], log: Log, job: JobLog) -> Cause:
    """Return the cause of the failure of one tox env, or of a step that has none."""
    tests = failed_tests(output, log)
    if tests:
        return _cause_of_tests(tests, output, log, job)
    output = _of_the_failed_command(output)
    findings = [str(each) for each in log.diagnostics]
    if findings and not any(map(_BUILDS_A_WHEEL.search, output)):
        more = f" (and {log.diagnostic_count - 1} more)" if log.diagnostic_count > 1 else ""
        summary = f"{log.diagnostics[0].tool} reports {findings[0]}{more}"
        return Cause.brief(Kind.FINDINGS, summary, findings)
    command = log.failed_command or job.command
    complaint = last_complaint(output, job.errors)
    if not complaint:
        what = f"`{command.splitlines()[0]}`" if command else "the job"
        return Cause.brief(Kind.UNKNOWN, f"{what} failed, and no log says why")
    test = test_seen_failing(output)
    in_a_test = bool(test) or any(map(_OF_A_TEST.match, output[-400:]))
    cause = _full_disk(output[-100:])
    if not cause and not test and is_outage(complaint, log, in_a_test=in_a_test):
        cause = _outage(complaint)
    was_waiting = bool(_WAITS.search(complaint.text)) or not in_a_test
    return (
        cause
        or failed_packing(complaint, command, output)
        or trouble_in(complaint.lines, [*job.afterwards, *output], was_waiting=was_waiting)
        or (known_error(complaint, in_a_test=in_a_test) if complaint.is_last_word else None)
        or (None if in_a_test else other_findings(command, output))
        or known_error(complaint, in_a_test=in_a_test)
        or _in_its_own_words(complaint, command, test, in_a_test=in_a_test)
    )


def _of_the_failed_command(output: Sequence[str]) -> Sequence[str]:
    """Leave out what an env's commands printed before the first that failed."""
    start = 0
    for index, line in enumerate(output):
        if ": exit " in line and TOX_EXIT.match(line):
            break
        if ": commands" in line and TOX_COMMAND.match(line):
            start = index
    return output[start:]


def _cause_of_tests(
    tests: Sequence[Complaint], output: Sequence[str], log: Log, job: JobLog
) -> Cause:
    real = [test for test in tests if not is_outage(test, log, in_a_test=True)]
    if not real:
        return _outage(tests[0])
    first = real[0]
    was_waiting = bool(_WAITS.search(first.lines[0]))
    cause = (
        _full_disk(first.lines)
        or failed_packing(first, "", output)
        or trouble_in(first.lines, [*job.afterwards, *output], was_waiting=was_waiting)
        or known_error(first, in_a_test=True)
    )
    if cause and cause.kind is Kind.OUTAGE and not all(_WAITS.search(t.lines[0]) for t in real):
        return Cause(Kind.DEPLOYMENT, cause.summary, cause.lines)
    if cause:
        return cause
    others = [f"{test.test}: {test.headline}" for test in tests if test is not first]
    more = f" (and {len(others)} more test{'s' * (len(others) > 1)})" if others else ""
    summary = f"{first.test} fails with {first.headline[:200]}{more}"
    return Cause.brief(Kind.TESTS, summary, [*first.shown[:5], *others])


def _outage(complaint: Complaint) -> Cause:
    return Cause.brief(Kind.OUTAGE, complaint.headline, complaint.shown)


def _in_its_own_words(complaint: Complaint, command: str, test: str, *, in_a_test: bool) -> Cause:
    if in_a_test:
        summary = f"{test or 'a test'} fails: {complaint.headline}"
        return Cause.brief(Kind.TESTS, summary, complaint.shown)
    kind = Kind.FINDINGS if is_a_check(command) else Kind.UNKNOWN
    return Cause.brief(kind, complaint.headline, complaint.shown)
