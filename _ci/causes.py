"""Name the likely cause of a failed job."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from parrot._ci.job_log import JobLog


class Kind(StrEnum):
    """What sort of thing went wrong. The value is how a comment words it."""

    FINDINGS = "a checker's findings"
    TESTS = "failing tests"
    DEPLOYMENT = "the deployment"
    BUILD = "packing"
    SET_UP = "the job's set-up"
    OUTAGE = "an outage"
    """The only transient kind, which running the same job again is likely to cure."""
    TIME_LIMIT = "the time limit"
    ANOTHER_JOB = "another job's failure"
    UNKNOWN = "not known"


@dataclass(frozen=True)
class Cause:
    kind: Kind
    summary: str
    """One line that names what went wrong."""
    lines: tuple[str, ...] = ()
    """The few lines of the log that matter."""

    @property
    def signature(self) -> str:
        """A text that is equal for two jobs that failed for one cause."""
        return f"{self.kind} {self.summary}"


def cause_of(log: JobLog | None, annotations: Sequence[str] = ()) -> Cause:
    """Return the likely cause. `annotations` are what the forge itself says of the job."""
    raise NotImplementedError
