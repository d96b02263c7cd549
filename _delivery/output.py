"""The output folder, and the files through which a step talks to its workflow."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from parrot._base.console import say
from parrot._base.errors import SetupError
from parrot._base.text import one_line

if TYPE_CHECKING:
    from parrot._base.redact import Redactor

_OF_ONE_RUN = ("report.json", "report.md", "fix.patch", "transcript.jsonl", "observations.jsonl")
_CRASH_LOG = "logs/crash.log"
CHECKS_FOLDER = "checks"
"""Where `parrot fix` has an output folder for each check."""
BASE_FOLDER = "on-base"
"""The output folder of the same check, healed on the base branch."""


class OutputFolder:
    def __init__(self, path: Path | None, environ: Mapping[str, str]) -> None:
        """Clears what an earlier run left, so that an old patch is never taken for this run's."""
        try:
            self.path = (path or _temporary_folder(environ)).resolve()
            self.path.mkdir(parents=True, exist_ok=True)
            of_checks = [file.parent for file in self.path.glob(f"{CHECKS_FOLDER}/*/report.md")]
            tops = (self.path, *of_checks)
            for folder in (*tops, *(top / BASE_FOLDER for top in tops)):
                logs = [*folder.glob("logs/tox-*.log"), folder / _CRASH_LOG]
                for old in (*map(folder.joinpath, _OF_ONE_RUN), *logs):
                    old.unlink(missing_ok=True)
        except OSError as error:
            raise SetupError(
                f"cannot use the output folder {error.filename}: {error.strerror}; "
                "give another with --output-dir"
            ) from None

    @classmethod
    def existing(cls, path: Path) -> "OutputFolder":
        """One that this run has already begun to fill."""
        folder = cls.__new__(cls)
        folder.path = path
        return folder

    @property
    def contents(self) -> list[Path]:
        """What parrot may write, for when the folder is inside the repository."""
        return [self.path / name for name in (*_OF_ONE_RUN, "logs", "learned", BASE_FOLDER)]

    def read_patch(self) -> bytes:
        """Empty if there is none."""
        path = self.path / "fix.patch"
        return path.read_bytes() if path.is_file() else b""

    def keep_patch(self, patch: bytes) -> None:
        """An empty one removes any that was kept earlier."""
        if patch:
            self.write("fix.patch", patch)
        else:
            (self.path / "fix.patch").unlink(missing_ok=True)

    def write(self, name: str, content: str | bytes) -> Path:
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}.draft")
        try:
            draft.write_bytes(
                content.encode(errors="replace") if isinstance(content, str) else content
            )
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        return path

    def log(self, name: str, content: str | bytes) -> None:
        """Write something that is worth keeping and not worth failing for."""
        with suppress(OSError):
            self.write(name, content)

    def append(self, name: str, entry: dict[str, Any]) -> None:
        with suppress(OSError), (self.path / name).open("a", encoding="utf-8") as stream:
            stream.write(json.dumps(entry, default=str) + "\n")


def _temporary_folder(environ: Mapping[str, str]) -> Path:
    import tempfile  # which a green run can do without

    return Path(tempfile.mkdtemp(prefix="parrot-", dir=environ.get("RUNNER_TEMP") or None))


def report_crash(error: Exception, output: OutputFolder, redact: "Redactor") -> str:
    """Save the traceback of a bug in parrot, say so, and return a line for the report."""
    import traceback

    path = output.path / _CRASH_LOG
    with suppress(OSError):
        path.parent.mkdir(exist_ok=True)
        with path.open("a", encoding="utf-8", errors="replace") as log:
            log.write(redact("".join(traceback.format_exception(error))))
    what = one_line(redact(repr(error)))
    say(f"crashed: internal error ({what}); please report it with {path}")
    return f"Parrot crashed: internal error ({what}); please report it with {_CRASH_LOG}."


def append_to_workflow_file(variable: str, text: str) -> None:
    if path := os.environ.get(variable):
        try:
            with Path(path).open("a", encoding="utf-8", errors="replace") as stream:
                stream.write(text)
        except OSError as error:
            say(f"cannot write ${variable}: {error.strerror}")


def set_outputs(outcome: str, pr_url: str | None = None) -> None:
    url = "".join((pr_url or "").split())
    append_to_workflow_file("GITHUB_OUTPUT", f"outcome={outcome}\npr-url={url}\n")
