"""Recognise a job that failed because of its runner, its time limit or another job."""

import re
from collections.abc import Sequence

from parrot._ci.cause_kinds import Cause, Kind
from parrot._ci.job_log import JobLog
from parrot._ci.job_steps import ONLY_EXITS, READS_A_RESULT

_FULL_DISK = re.compile(
    r"(?i)no space left on device|ENOSPC|running out of disk space|disk.?pressure"
    r"|low on resource: ephemeral-storage|not enough (?:free )?(?:disk )?space"
)
_ENDINGS = (
    (Kind.TIME_LIMIT, "the job {}", re.compile(r"exceeded the maximum execution time.*")),
    (
        Kind.TIME_LIMIT,
        "a step ran out of time: {}",
        re.compile(
            r"The action .{0,300}has timed out.*"
            r"|kill-timeout reached|Timeout of \d+ms hit|completed with exit code 124\b"
        ),
    ),
    (
        Kind.ANOTHER_JOB,
        "the job was cancelled, since another had failed",
        re.compile(r"(?:job|strategy configuration) was cancell?ed because"),
    ),
    (
        Kind.OUTAGE,
        "the runner was lost: {}",
        re.compile(
            r"lost communication with the server|received a shutdown signal"
            r"|not acquired by Runner|GitHub Actions has encountered an internal error"
            r"|hosted runner encountered an error|request was received to deprovision"
        ),
    ),
    (
        Kind.SET_UP,
        "the command was killed, probably for lack of memory",
        re.compile(r"completed with exit code 137\b|: exit (?:-9|137) \("),
    ),
)
_NO_ARTIFACT = re.compile(
    r"(?i)Artifact not found for name|Unable to find (?:an artifact with|any artifacts for)"
    r"|no (?:valid )?artifacts? (?:found|matches)|can't find \w+ artifact"
)
_OTHER_JOBS = re.compile(
    r"(?i)Some of the required to succeed jobs failed|(?:one or more|some|required|dependent"
    r"|upstream|previous|needed)(?: \w+){0,3} jobs? (?:\w+ )?(?:failed|did not (?:succeed|pass))"
)


def full_disk(said: Sequence[str]) -> Cause | None:
    """Return the cause if any of the lines says that the disk is full."""
    lines = list(filter(_FULL_DISK.search, said))
    summary = "the runner's disk is full: no space left on device"
    return Cause.brief(Kind.SET_UP, summary, lines) if lines else None


def stopped_from_outside(annotations: Sequence[str], last_lines: Sequence[str]) -> Cause | None:
    """Return the cause if the runner or the forge ended the job."""
    said = [*annotations, *last_lines]
    for kind, summary, pattern in _ENDINGS:
        found = next(filter(None, map(pattern.search, said)), None)
        if found:
            # A runner also dies when its disk fills up, and would again.
            disk = full_disk(said) if kind is Kind.OUTAGE else None
            return disk or Cause.brief(kind, summary.format(found[0]), [found.string])
    cancelled = [line for line in said if "The operation was canceled" in line]
    if not cancelled:
        return None
    if annotations:  # They would have named the time limit.
        return full_disk(said) or Cause.brief(Kind.UNKNOWN, "the job was cancelled", annotations)
    summary = "the job was cancelled as it ran, probably at its time limit"
    return full_disk(said) or Cause.brief(Kind.TIME_LIMIT, summary, cancelled)


def failure_of_another(job: JobLog, output: Sequence[str]) -> Cause | None:
    """Return the cause if the job only checks that others passed, or needs what one would make."""
    lines = output[-40:]
    missing = list(filter(_NO_ARTIFACT.search, lines))
    if missing:
        summary = f"no earlier job uploaded what this one needs: {missing[-1]}"
        return Cause.brief(Kind.ANOTHER_JOB, summary, missing)
    # An excerpt has the script among its lines.
    script = job.command or "\n".join(lines)
    has_nothing_to_check = not job.has_checked_out and ONLY_EXITS.fullmatch(job.command)
    if has_nothing_to_check or READS_A_RESULT.search(script) or any(map(_OTHER_JOBS.search, lines)):
        failed = [line for line in lines if "fail" in line or "cancel" in line]
        return Cause.brief(Kind.ANOTHER_JOB, "a job that this one needs has failed", failed)
    return None
