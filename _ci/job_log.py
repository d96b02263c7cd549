"""Find, in the log of an Actions job, the step that failed and what it reported."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import IO, Self

from parrot._base.redact import Redactor
from parrot._base.text import head
from parrot._checks.log import Log, read_lines, stamped_lines
from parrot._ci.job_steps import failed_step, steps_in
from parrot._ci.tox_output import EnvOutput, failed_envs, passed_env

_MAX_COMMAND = 4000
_MAX_NOTED = 200
# A hosted runner, a self-hosted one, a job's container and a container action, in that order.
_WORKSPACE = re.compile(r".*?/(?:work|_work|__w)/([^/]+)/\1(?=/|$)|/github/workspace(?=/|$)")
_SYNCING = "Syncing repository: "
_CHECKED_OUT = "Working directory is '"


@dataclass(frozen=True)
class FailedEnv:
    """One tox env that failed in a job."""

    name: str
    folder: str | None
    """Where tox ran, from the repository's root, or None if the log does not say."""
    log: Log
    """The env's own output, with paths relative to that folder."""
    lines: tuple[str, ...] = field(default=(), repr=False)
    """Far more of that output than `log` keeps."""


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
    lines: tuple[str, ...] = field(default=(), repr=False)
    """Far more of the step's output than `log` keeps."""
    errors: tuple[str, ...] = ()
    """The step's last lines that the runner marked as errors."""
    afterwards: tuple[str, ...] = field(default=(), repr=False)
    """The output of the later steps, which often dump the state of a Juju model."""
    has_checked_out: bool = False
    """False for a job with no code to work on, such as one that only gathers others' results."""

    def without_its_text(self) -> Self:
        """Return a copy that is small enough to keep for every job of a run."""
        envs = tuple(replace(env, lines=()) for env in self.failed_envs)
        return replace(self, failed_envs=envs, lines=(), afterwards=())


def read_job_log(
    stream: IO[bytes], redact: Redactor, failed_between: tuple[str, str] | None = None
) -> JobLog:
    """Read a job's log. `failed_between` is when the failed step began and ended, by the API."""
    job = _WholeJob()
    step, afterwards = failed_step(steps_in(job.watch(stamped_lines(stream))), failed_between)
    envs = failed_envs(step.output)
    root = job.root_of(envs[0].folder if envs else "") or next(iter(job.checkouts), "")
    return JobLog(
        command=head(redact(step.command), _MAX_COMMAND),
        log=read_lines(step.output, Path(root) if root else None, redact),
        failed_envs=tuple(_failed_env(env, job, redact) for env in envs),
        passed_envs=tuple(map(redact, job.passed_envs)),
        lines=_redacted(step.output, root, redact),
        errors=_redacted(step.errors, root, redact),
        afterwards=_redacted(afterwards, root, redact),
        has_checked_out=bool(job.checkouts),
    )


class _WholeJob:
    """What any step of a job may say: where it checked out, and which envs passed."""

    def __init__(self) -> None:
        self.passed_envs: dict[str, None] = {}
        self.checkouts: dict[str, str] = {}
        """The name of the repository in each folder that actions/checkout filled."""
        self._syncing = ""

    def watch(self, lines: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
        for time, line in lines:
            passed = passed_env(line)
            if passed and len(self.passed_envs) < _MAX_NOTED:
                self.passed_envs[passed] = None
            elif line.startswith(_SYNCING):
                self._syncing = line.rpartition("/")[2]
            elif self._syncing and line.startswith(_CHECKED_OUT):
                if len(self.checkouts) < _MAX_NOTED:
                    self.checkouts[line.removeprefix(_CHECKED_OUT).rstrip("'")] = self._syncing
                self._syncing = ""
            yield time, line

    def root_of(self, folder: str) -> str | None:
        """Return the root of the job's own repository, if the folder is in that."""
        workspace = _WORKSPACE.match(folder)
        roots = [root for root in self.checkouts if PurePosixPath(folder).is_relative_to(root)]
        if not roots:
            return workspace[0] if workspace else None
        root = max(roots, key=len)
        # The workspace is named after the repository that the run belongs to.
        own_name = workspace[1] if workspace else None
        return root if not own_name or own_name.lower() == self.checkouts[root].lower() else None


def _failed_env(env: EnvOutput, job: _WholeJob, redact: Redactor) -> FailedEnv:
    root = job.root_of(env.folder)
    folder = PurePosixPath(env.folder).relative_to(root) if root else None
    return FailedEnv(
        name=redact(env.name),
        folder=redact(str(folder)) if folder and ".." not in folder.parts else None,
        log=read_lines(env.lines, Path(env.folder) if env.folder else None, redact, env.stderr),
        lines=_redacted([*env.lines, *env.stderr], env.folder, redact),
    )


def _redacted(lines: Iterable[str], folder: str, redact: Redactor) -> tuple[str, ...]:
    """Redact the lines together, as a key spans several, and make paths relative to a folder."""
    text = "\n".join(lines)
    if folder:
        text = text.replace(f"{folder}/", "")
    return tuple(redact(text).split("\n")) if text else ()
