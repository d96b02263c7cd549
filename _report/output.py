"""The output folder, and the files through which a step talks to its workflow."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from parrot._base.console import say
from parrot._base.errors import SetupError
from parrot._base.text import one_line
from parrot._report.own_files import OwnFiles

if TYPE_CHECKING:
    from parrot._base.redact import Redactor

CHECKS_FOLDER = "checks"
"""Where `parrot fix` has an output folder for each check."""
BASE_FOLDER = "on-base"
"""The output folder of the same check, healed on the base branch."""
_CRASH_LOG = "logs/crash.log"
_OF_ONE_RUN = (
    *("report.json", "report.md", "fix.patch", "partial.patch"),
    *("transcript.jsonl", "observations.jsonl", _CRASH_LOG),
)
_SUBFOLDERS = (
    *("logs", BASE_FOLDER, CHECKS_FOLDER),
    *("learned", "learned/rules", "learned/actions", "learned/rejected"),
)
_SPARE_FOLDER = "parrot-results-"


class OutputFolder:
    """The one way in which results are written. It replaces and removes only parrot's own files."""

    def __init__(self, path: Path | None, environ: Mapping[str, str]) -> None:
        """Clear what an earlier run left, so that an old patch is never taken for this run's.

        If someone else's file has a name that parrot needs, the results go to a subfolder.
        """
        self._cleared: list[Path] = []
        try:
            given = (path or _temporary_folder(environ)).resolve()
            given.mkdir(parents=True, exist_ok=True)
            self.path = results_folder(given)
            if foreign := self._clear(self.path):
                self.path = _new_spare_folder(given)
                say(f"{foreign[0]} is not parrot's to replace, so the results go to {self.path}")
        except OSError as error:
            raise SetupError(
                f"cannot use the output folder {error.filename}: {error.strerror}; "
                "give another with --output-dir"
            ) from None

    @classmethod
    def existing(cls, path: Path) -> "OutputFolder":
        """One that this run has already begun to fill."""
        folder = cls.__new__(cls)
        folder.path, folder._cleared = path, []
        return folder

    @property
    def contents(self) -> list[Path]:
        """Parrot's files, past and future, for when the folder is inside the repository."""
        own = OwnFiles(self.path)
        learned = (path for path in self.path.glob("learned/*/*") if path in own)
        return [*self._cleared, *_files_of_a_run(self.path), *learned, own.path]

    def read_patch(self) -> bytes:
        """Empty if there is none."""
        path = self._place_for("fix.patch")
        return path.read_bytes() if path.exists() else b""

    def keep_patch(self, patch: bytes, name: str = "fix.patch") -> None:
        """An empty one removes any that was kept earlier."""
        if patch:
            self.write(name, patch)
        else:
            self._place_for(name).unlink(missing_ok=True)

    def write(self, name: str, content: str | bytes) -> Path:
        data = content.encode(errors="replace") if isinstance(content, str) else content
        path = self._prepare(name)
        OwnFiles(self.path).add(path, data)
        draft = path.with_name(f".parrot-draft-{os.urandom(8).hex()}")
        try:
            draft.write_bytes(data)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        return path

    def log(self, name: str, content: str | bytes) -> None:
        """Write something that is worth keeping and not worth failing for."""
        with suppress(OSError):
            self.write(name, content)

    def append(self, name: str, entry: dict[str, Any]) -> None:
        self.append_text(name, json.dumps(entry, default=str) + "\n")

    def append_text(self, name: str, text: str) -> None:
        with suppress(OSError), (path := self._prepare(name)).open("a+b") as stream:
            data = text.encode(errors="replace")
            stream.seek(0)
            OwnFiles(self.path).add(path, stream.read() + data)
            stream.write(data)

    def _prepare(self, name: str) -> Path:
        path = self._place_for(name)
        if path.parent.resolve() != path.parent:
            raise OSError(f"{path} was not written, because a symlink leads there")
        path.parent.mkdir(parents=True, exist_ok=True)
        if path != self.path / name and not path.exists():
            say(f"{self.path / name} is not parrot's to replace, so its own is {path}")
        return path

    def _place_for(self, name: str) -> Path:
        """Pass over a file that someone has made or edited since the folder was opened."""
        wanted, own = self.path / name, OwnFiles(self.path)
        others = (wanted.with_name(f"parrot-{number}-{wanted.name}") for number in count(1))
        return next(p for p in chain([wanted], others) if not os.path.lexists(p) or p in own)

    def _clear(self, folder: Path) -> list[Path]:
        """Remove an earlier run's files but its learned rules. Return those that are in the way."""
        own = OwnFiles(folder)
        subfolders = [path for path in map(folder.joinpath, _SUBFOLDERS) if os.path.lexists(path)]
        foreign = [path for path in subfolders if path.is_symlink() or not path.is_dir()]
        found = [path for path in _files_of_a_run(folder) if os.path.lexists(path)]
        stale = own.among(path for path in found if path.parent not in foreign)
        foreign += (path for path in found if path not in stale)
        for inner in (folder / BASE_FOLDER, *folder.glob(f"{CHECKS_FOLDER}/*")):
            if inner.is_dir() and inner.resolve() == inner:
                foreign += self._clear(inner)
        if own.path in own:
            if not any(path in own for path in folder.glob("learned/*/*")):
                stale.append(own.path)
        elif os.path.lexists(own.path):
            foreign.append(own.path)
        for path in stale:
            path.unlink(missing_ok=True)
        self._cleared += stale
        return foreign


def results_folder(given: Path) -> Path:
    """Return where the newest results are in a folder that was given as `--output-dir`.

    It needs no hidden file, since an artifact has none.
    """
    newest = given
    for number in count(1):
        if not os.path.lexists(spare := given / f"{_SPARE_FOLDER}{number}"):
            break
        if spare.is_dir() and not spare.is_symlink():
            newest = spare
    return newest


def _new_spare_folder(given: Path) -> Path:
    spares = (given / f"{_SPARE_FOLDER}{number}" for number in count(1))
    folder = next(each for each in spares if not os.path.lexists(each))
    folder.mkdir(exist_ok=True)
    return folder


def _files_of_a_run(folder: Path) -> list[Path]:
    return [*map(folder.joinpath, _OF_ONE_RUN), *folder.glob("logs/tox-*.log")]


def _temporary_folder(environ: Mapping[str, str]) -> Path:
    import tempfile  # which a green run can do without

    return Path(tempfile.mkdtemp(prefix="parrot-", dir=environ.get("RUNNER_TEMP") or None))


def report_crash(error: Exception, output: OutputFolder, redact: "Redactor") -> str:
    """Save the traceback of a bug in parrot, say so, and return a line for the report."""
    import traceback

    path = output.path / _CRASH_LOG
    output.append_text(_CRASH_LOG, redact("".join(traceback.format_exception(error))))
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
