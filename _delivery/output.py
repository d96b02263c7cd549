"""The output folder, and the files through which a step talks to its workflow."""

import json
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from parrot._base.console import say
from parrot._base.errors import SetupError

_OF_ONE_RUN = ("report.json", "report.md", "fix.patch", "transcript.jsonl", "observations.jsonl")


class OutputFolder:
    def __init__(self, path: Path | None) -> None:
        """Clears what an earlier run left, so that an old patch is never taken for this run's."""
        try:
            base = os.environ.get("RUNNER_TEMP") or None
            self.path = (path or Path(tempfile.mkdtemp(prefix="parrot-", dir=base))).resolve()
            self.path.mkdir(parents=True, exist_ok=True)
            for old in (*map(self.path.joinpath, _OF_ONE_RUN), *self.path.glob("logs/tox-*.log")):
                old.unlink(missing_ok=True)
        except OSError as error:
            raise SetupError(
                f"cannot use the output folder {error.filename}: {error.strerror}; "
                "give another with --output-dir"
            ) from None

    @property
    def contents(self) -> list[Path]:
        """What parrot may write, for when the folder is inside the repository."""
        return [self.path / name for name in (*_OF_ONE_RUN, "logs", "learned", "swept")]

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
