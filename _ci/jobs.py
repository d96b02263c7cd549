"""Ask the forge which jobs of a run failed, and read their logs."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import batched

from parrot._base import process
from parrot._base.console import say
from parrot._base.options import CommandCheck
from parrot._base.redact import Redactor
from parrot._base.text import one_line
from parrot._checks.env_kinds import is_in_a_deploying_folder, is_named_to_deploy
from parrot._checks.log import Log
from parrot._ci.causes import Cause, Kind, cause_of
from parrot._ci.job_log import FailedEnv, JobLog, read_job_log
from parrot._delivery.ci_run import CIRun, job_name, passed_and_others
from parrot._delivery.forge import DeliveryError, Json
from parrot._delivery.hosts import GitHub, Host

FAILED = ("failure", "timed_out")
_MOST_LOGS, _LOGS_AT_ONCE = 60, 6
_TIME_TO_CANCEL = timedelta(minutes=6)
"""A runner gets five minutes to stop a job that its matrix has cancelled."""
_FOLLOWER = Cause(Kind.ANOTHER_JOB, "it was cancelled when another job failed")


@dataclass(frozen=True)
class FailedJob:
    name: str
    url: str
    cause: Cause
    step: str = ""
    log: JobLog | None = None
    steps_begun: tuple[str, ...] = ()
    """The names of the steps up to the one that failed, all of which a rerun would repeat."""
    command_checks: tuple[tuple[str, CommandCheck], ...] = ()
    """The folder of each check that is not tox's, and whose command the failed step has."""

    @property
    def is_a_cause(self) -> bool:
        return self.cause.kind is not Kind.ANOTHER_JOB

    @property
    def quick_envs(self) -> list[FailedEnv]:
        """The tox envs that failed, without those that plainly deploy."""
        envs = self.log.failed_envs if self.log and self.is_a_cause else ()
        return [
            env
            for env in envs
            if not is_named_to_deploy(env.name) or (env.log.diagnostics and not env.log.tests)
        ]

    @property
    def may_hide_a_check(self) -> bool:
        """True if a quick check may have failed outside tox, or the log could not be read."""
        if not self.log:
            return self.cause.kind is Kind.UNKNOWN and not is_named_to_deploy(self.name)
        has_findings = self.cause.kind is Kind.FINDINGS or is_of_a_quick_check(self.log.log)
        return self.is_a_cause and has_findings and not self.log.failed_envs

    @property
    def failed_tests(self) -> list[str]:
        """The ids of the tests that failed, from the repository's root."""
        return [
            from_the_root(folder, test)
            for folder, log in self._logs
            for test in sorted(log.failed_tests)
        ]

    @property
    def passed_tests(self) -> set[str]:
        return {
            from_the_root(folder, test)
            for folder, log in self._logs
            if log.tests and not log.unlisted
            for test in log.tests.ran - log.failed_tests
        }

    @property
    def _logs(self) -> list[tuple[str, Log]]:
        """The output of each env that failed, or else of the step, with its folder."""
        if not self.log:
            return []
        return [(env.folder or ".", env.log) for env in self.log.failed_envs] or [
            (".", self.log.log)
        ]


@dataclass(frozen=True)
class Jobs:
    """The jobs of a run that has failed."""

    failed: Sequence[FailedJob]
    passed: frozenset[str] = frozenset()
    """The names of the jobs that passed."""


def from_the_root(folder: str, test: str) -> str:
    """Return the id of a test that was run in a folder, as it is from the repository's root."""
    return posixpath.normpath(posixpath.join(folder, test))


def is_of_a_quick_check(log: Log) -> bool:
    """Return whether a log has the findings of a checker, or of tests that deploy nothing."""
    return bool(log.diagnostics) and not any(map(is_in_a_deploying_folder, log.failed_tests))


def read_jobs(host: Host, run: CIRun, redact: Redactor) -> Jobs | None:
    """Return the run's jobs, or None on another forge and for a token that may not read them."""
    forge = host.connect()
    if not isinstance(forge, GitHub) or not run.id:
        return None
    try:
        return _Reader(forge, host.run_url(run.id), redact).read(run)
    except DeliveryError as error:
        why = "the job needs `actions: read`" if error.status in (403, 404) else error
        say(redact(f"warning: the jobs of the failed run were not read: {why}"))
        return None


class _Reader:
    def __init__(self, forge: GitHub, run_url: str, redact: Redactor) -> None:
        self._forge, self._run_url, self._redact = forge, run_url, redact

    def read(self, run: CIRun) -> Jobs:
        listed = self._forge.jobs(run.id, run.attempt)
        red = [job for job in listed if job["conclusion"] in FAILED]
        cancelled = [job for job in listed if job["conclusion"] == "cancelled"]
        followers = [job for job in cancelled if any(_ended_soon_after(job, each) for each in red)]
        red += (job for job in cancelled if job not in followers)
        failed: list[FailedJob] = []
        for some in batched(red[:_MOST_LOGS], _LOGS_AT_ONCE):
            failed += process.side_by_side(self._with_its_log, some)
        unread = Cause(Kind.UNKNOWN, f"parrot reads the logs of {_MOST_LOGS} jobs at most")
        failed += (self._without_a_log(job, unread) for job in red[_MOST_LOGS:])
        causes = [data for data, job in zip(red, failed, strict=True) if job.is_a_cause]
        failed = [
            job if job.is_a_cause or _may_have_followed(data, causes) else _by_itself(job)
            for data, job in zip(red, failed, strict=True)
        ]
        failed += (self._without_a_log(job, _FOLLOWER) for job in followers)
        if not failed:
            why = "no job failed, so the workflow's file may be invalid; see the run's page"
            failed.append(FailedJob(run.workflow, self._run_url, Cause(Kind.SET_UP, why)))
        passed, _ = passed_and_others(listed, self._redact)
        return Jobs(failed, frozenset(passed))

    def _name(self, named: Json) -> str:
        return job_name(named, self._redact)

    def _without_a_log(self, job: Json, cause: Cause) -> FailedJob:
        step = _failed_step(job)
        url = f"{self._run_url}/job/{int(job['id'])}"
        steps: list[Json] = job.get("steps") or []
        begun = steps[: steps.index(step) + 1] if step else steps
        names = tuple(self._name(each) for each in begun if each.get("conclusion") != "skipped")
        name = self._name(step) if step else ""
        return FailedJob(self._name(job), url, cause, name, steps_begun=names)

    def _with_its_log(self, job: Json) -> FailedJob:
        step, log, between = _failed_step(job), None, None
        if step and step.get("started_at") and step.get("completed_at"):
            between = step["started_at"], step["completed_at"]
        try:
            with self._forge.job_log(int(job["id"])) as stream:
                log = read_job_log(stream, self._redact, between)
        except DeliveryError as error:
            if error.status in (401, 403):
                raise
            say(self._redact(f"warning: the log of {self._name(job)} was not read: {error}"))
        # Only the forge knows why a job ended with no step failing, as on a lost runner.
        has_failed_by_itself = log and step and step["conclusion"] == "failure"
        remarks = [] if has_failed_by_itself else self._forge.annotations(int(job["id"]))
        cause = cause_of(log, list(map(self._redact, remarks)))
        return replace(self._without_a_log(job, cause), log=log and log.without_its_text())


def _failed_step(job: Json) -> Json | None:
    """Return the first step that failed, or else the one during which the job ended."""
    steps = job.get("steps") or ()
    failed = [step for step in steps if step.get("conclusion") in FAILED]
    cut_short = [
        step
        for step in steps
        if step.get("conclusion") == "cancelled" or step.get("status") == "in_progress"
    ]
    return next(iter(failed or cut_short), None)


def _may_have_followed(job: Json, causes: Sequence[Json]) -> bool:
    """Return whether a job could have failed for another's sake. A gate starts after that one."""
    if job["conclusion"] == "cancelled" or not job.get("started_at"):
        return bool(causes)
    return any((each.get("completed_at") or "") <= job["started_at"] for each in causes)


def _by_itself(job: FailedJob) -> FailedJob:
    """Return a job that only looked like a gate, or like one that lacks another's artifact."""
    command = one_line(job.log.command, 100) if job.log else "the job"
    summary = job.cause.lines[-1] if job.cause.lines else f"{command} failed, and no log says why"
    return replace(job, cause=replace(job.cause, kind=Kind.UNKNOWN, summary=summary))


def _ended_soon_after(job: Json, other: Json) -> bool:
    """Return whether a cancelled job ended as one does that its matrix stops for another's sake."""
    if not job.get("completed_at") or not other.get("completed_at"):
        return True
    ended, failed = (datetime.fromisoformat(each["completed_at"]) for each in (job, other))
    return timedelta() <= ended - failed <= _TIME_TO_CANCEL
