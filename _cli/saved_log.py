"""Read a log that a person has saved: a check's own output, or that of a whole job of Actions."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from parrot._base.errors import SetupError
from parrot._base.redact import Redactor
from parrot._checks.log import Log, read_lines
from parrot._ci.job_log import read_job_log

_TOX_FOLDER = re.compile(r"\S+: exit \S+ \(.*?\) (.+?)> ")
_TOX_ENV = re.compile(r"(?m)^(lint|static|unit|integration): (?:commands|exit |install|FAIL|OK)")


@dataclass(frozen=True)
class SavedLog:
    path: Path
    log: Log
    """The failure as a heal would see it, which leaves out a job's other steps."""

    @property
    def collection(self) -> str | None:
        """The collection of the tox env that ran, if its name says."""
        env = _TOX_ENV.search(self.log.output)
        return env[1].replace("integration", "itest") if env else None


def read_saved_log(path: Path, charm_path: Path) -> SavedLog:
    """Read a log, and take the folder in which the check ran out of its paths."""
    redact = Redactor.from_environment(os.environ)
    try:
        with path.open("rb") as stream:
            job = read_job_log(stream, redact)
    except OSError as error:
        raise SetupError(f"cannot read the log {path}: {error.strerror}") from None
    if any("\0" in line for line in job.lines[:1]):
        raise SetupError(f"{path} is not UTF-8 text; unpack it, or save it as that")
    if job.command and job.failed_envs:
        return SavedLog(path, job.failed_envs[0].log)
    named = next(filter(None, map(_TOX_FOLDER.match, job.lines)), None)
    folder = Path(named[1]) if named else charm_path.resolve()
    # A formatter's bare list of files means something only once the step's command is known.
    command = "" if named else job.command
    return SavedLog(path, read_lines(job.lines, folder, redact, command=command))
