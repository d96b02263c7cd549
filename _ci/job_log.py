"""Find, in the log of an Actions job, the step that failed and what it reported."""

from dataclasses import dataclass
from typing import IO

from parrot._base.redact import Redactor
from parrot._checks.log import Log


@dataclass(frozen=True)
class FailedEnv:
    """One tox env that failed in a job."""

    name: str
    folder: str | None
    """Where tox ran, from the repository's root, or None if the log does not say."""
    log: Log
    """The env's own output, with paths relative to that folder."""


@dataclass(frozen=True)
class JobLog:
    """What a job's log says about its failure. All of it is bounded and redacted."""

    command: str
    """The script of the step that failed, or the action that it used."""
    log: Log
    """That step's output."""
    failed_envs: tuple[FailedEnv, ...] = ()
    passed_envs: tuple[str, ...] = ()
    """The tox envs that passed, in any step."""


def read_job_log(
    stream: IO[bytes], redact: Redactor, failed_between: tuple[str, str] | None = None
) -> JobLog:
    """Read a job's log. `failed_between` is when the failed step began and ended, by the API."""
    raise NotImplementedError
