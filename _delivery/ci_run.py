"""A run of one of the repository's own workflows, and what the ledger keeps of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from parrot._base.redact import Redactor
from parrot._base.text import one_line
from parrot._delivery.forge import Json
from parrot._report.job_rows import JobRow
from parrot._report.names import CheckName


@dataclass(frozen=True)
class CIRun:
    """One attempt of a workflow run, which has ended."""

    id: int
    attempt: int
    workflow: str
    """The workflow's name."""
    path: str
    """The workflow's file."""
    event: str
    conclusion: str

    @classmethod
    def of(cls, data: Json) -> Self:
        """Read a run as the API and the `workflow_run` event give it."""
        path = str(data.get("path") or data.get("name") or "")
        return cls(
            id=int(data.get("id") or 0),
            attempt=int(data.get("run_attempt") or 1),
            workflow=str(data.get("name") or path),
            path=path,
            event=data["event"],
            conclusion=str(data.get("conclusion") or ""),
        )

    @property
    def has_passed(self) -> bool:
        return self.conclusion == "success"

    @property
    def has_failed(self) -> bool:
        return self.conclusion in ("failure", "timed_out", "startup_failure")

    @property
    def name(self) -> CheckName:
        """The name of its entry in the ledger, which the workflow's next such run replaces."""
        return CheckName(self.path, self.workflow, "workflow", self.event)


@dataclass(frozen=True)
class RunRecord:
    """What parrot has found out about a run, and has done about it."""

    id: int
    attempt: int
    jobs: Sequence[JobRow] = ()
    """The jobs that failed. There are none if the run passed, or if they could not be read."""
    was_rerun: bool = False

    @property
    def is_worth_healing(self) -> bool:
        """True if a quick check may be among what failed."""
        has_a_check = not self.jobs or any(job.envs or job.may_hide_a_check for job in self.jobs)
        return has_a_check and not self.was_rerun


@dataclass(frozen=True)
class FailedIn:
    """The jobs of CI that failed in one check, and whose passing will show that it is mended."""

    path: str
    """Their workflow's file."""
    event: str
    jobs: Sequence[str]


def job_name(job: Json, redact: Redactor) -> str:
    """Return the name of a job, or of a step, as parrot shows and stores it."""
    return one_line(redact(str(job["name"])), 200)


def passed_and_others(jobs: Sequence[Json], redact: Redactor) -> tuple[set[str], set[str]]:
    """Return the names of the jobs that passed, and of the rest. A name need not be unique."""
    others = {job_name(job, redact) for job in jobs if job["conclusion"] != "success"}
    return {job_name(job, redact) for job in jobs} - others, others


def is_the_same_job(name: str, other: str) -> bool:
    """Return whether two workflows call one job. Each caller puts its own name before the job's."""
    if name.endswith(f" / {other}") or other.endswith(f" / {name}"):
        return True
    called = name.partition(" / ")[2]
    return bool(called) and called == other.partition(" / ")[2]
