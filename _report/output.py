"""The output folder, in which parrot replaces and removes only the files that it wrote.

Parrot lists each file that it writes, with its size and checksum, in a hidden record. A file that
someone has edited since no longer matches, and so is theirs. A green run uses this module, so it
imports only the standard library.
"""

import json
import os
import re
import zlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import Any

from parrot._base.console import say
from parrot._base.errors import SetupError
from parrot._base.text import one_line

CHECKS_FOLDER = "checks"
"""The subfolder in which `parrot fix` has an output folder for each check."""
BASE_FOLDER = "on-base"
"""The subfolder with the output of the same check, healed on the base branch."""
RECORD = ".parrot-files"
_HEADER = b"# Parrot wrote these files, and replaces them while they have this size and CRC-32.\n"
_CRASH_LOG = "logs/crash.log"
_FILES_OF_A_RUN = (
    *("report.json", "report.md", "fix.patch", "partial.patch"),
    *("transcript.jsonl", "observations.jsonl", _CRASH_LOG),
)
_SUBFOLDERS = (
    *("logs", BASE_FOLDER, CHECKS_FOLDER),
    *("learned", "learned/rules", "learned/actions", "learned/rejected"),
)
_SPARE_FOLDER = "parrot-results-"
_REPORT_PAGE = re.compile(
    rb"### (Parrot: \w+\n.*(\||</details>)|.*<sub>Parrot [^\n]*</sub>|\S+ for `[^\n]*` passed)\n",
    re.DOTALL,
)
_SECONDS_TO_SAVE_A_REPORT = 2


class OutputFolder:
    """The folder that gets a run's report, patch and logs. All results are written through it."""

    def __init__(self, path: Path | None, environ: Mapping[str, str]) -> None:
        """Clear what an earlier run left, so that an old patch is never taken for this run's.

        If someone else's file has a name that parrot needs, the results go to a subfolder.
        """
        self._cleared: list[Path] = []
        try:
            given = (path or _temporary_folder(environ)).resolve()
            given.mkdir(parents=True, exist_ok=True)
            self.path = results_folder(given)
            foreign = self._clear(self.path)
            if foreign:
                self.path = _new_spare_folder(given)
                say(f"{foreign[0]} is not parrot's to replace, so the results go to {self.path}")
        except OSError as error:
            raise SetupError(
                f"cannot use the output folder {error.filename}: {error.strerror}; "
                "give another with --output-dir"
            ) from None

    @property
    def contents(self) -> list[Path]:
        """The files that parrot has written here or may write, which are no part of the charm."""
        learned = _learned_files(self.path)
        return [*self._cleared, *_files_of_a_run(self.path), *learned, self.path / RECORD]

    def read_patch(self) -> bytes:
        """Return fix.patch, or no bytes if there is none."""
        path = self._path_for("fix.patch")
        return path.read_bytes() if path.exists() else b""

    def keep_patch(self, patch: bytes, name: str = "fix.patch") -> None:
        """Write a patch. An empty patch removes the one that was written earlier."""
        if patch:
            self.write(name, patch)
        else:
            self._path_for(name).unlink(missing_ok=True)

    def write(self, name: str, content: str | bytes) -> Path:
        """Write a file atomically, and return its path."""
        data = content.encode(errors="replace") if isinstance(content, str) else content
        path = self._prepare(name)
        _record(self.path, path, data)
        draft = path.with_name(f".parrot-draft-{os.urandom(8).hex()}")
        try:
            draft.write_bytes(data)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        return path

    def log(self, name: str, content: str | bytes) -> None:
        """Write a file that the run can do without, and ignore an `OSError`."""
        with suppress(OSError):
            self.write(name, content)

    def append(self, name: str, entry: dict[str, Any]) -> None:
        """Add a line to a JSON Lines file, and ignore an `OSError`."""
        self.append_text(name, json.dumps(entry, default=str) + "\n")

    def append_text(self, name: str, text: str) -> None:
        """Add text to a file, and ignore an `OSError`."""
        data = text.encode(errors="replace")
        with suppress(OSError):
            path = self._prepare(name)
            with path.open("a+b") as stream:
                stream.seek(0)
                _record(self.path, path, stream.read() + data)
                stream.write(data)

    def _prepare(self, name: str) -> Path:
        """Return the path at which to write a file, once its folder exists."""
        path = self._path_for(name)
        if path.parent.resolve() != path.parent:
            raise OSError(f"{path} was not written, because a symlink leads there")
        path.parent.mkdir(parents=True, exist_ok=True)
        if path != self.path / name and not path.exists():
            say(f"{self.path / name} is not parrot's to replace, so its own is {path}")
        return path

    def _path_for(self, name: str) -> Path:
        """Return a file's usual path, or a numbered one if someone has taken that meanwhile."""
        usual = self.path / name
        numbered = (usual.with_name(f"parrot-{number}-{usual.name}") for number in count(1))
        return next(
            path
            for path in chain([usual], numbered)
            if not os.path.lexists(path) or _is_recorded(self.path, path)
        )

    def _clear(self, folder: Path) -> list[Path]:
        """Remove an earlier run's files but its learned rules. Return those that are in the way."""
        subfolders = [path for path in map(folder.joinpath, _SUBFOLDERS) if os.path.lexists(path)]
        foreign = [path for path in subfolders if path.is_symlink() or not path.is_dir()]
        found = [path for path in _files_of_a_run(folder) if os.path.lexists(path)]
        stale = _written_by_parrot(folder, (path for path in found if path.parent not in foreign))
        foreign += (path for path in found if path not in stale)
        for inner in (folder / BASE_FOLDER, *folder.glob(f"{CHECKS_FOLDER}/*")):
            if inner.is_dir() and inner.resolve() == inner:
                foreign += self._clear(inner)
        record = folder / RECORD
        if _is_recorded(folder, record):
            if not _learned_files(folder):
                stale.append(record)
        elif os.path.lexists(record):
            foreign.append(record)
        for path in stale:
            path.unlink(missing_ok=True)
        self._cleared += stale
        return foreign


def results_folder(given: Path) -> Path:
    """Return where the newest results are in a folder that was given as `--output-dir`.

    It does not use the record, since an artifact has no hidden files.
    """
    newest = given
    for number in count(1):
        spare = given / f"{_SPARE_FOLDER}{number}"
        if not os.path.lexists(spare):
            break
        if spare.is_dir() and not spare.is_symlink():
            newest = spare
    return newest


def is_output(path: Path) -> bool:
    """Return whether parrot wrote a file, to whichever output folder."""
    return any(_is_recorded(folder, path) for folder in path.parents if (folder / RECORD).exists())


def report_crash(error: Exception, output: OutputFolder, redact: Callable[[str], str]) -> str:
    """Save the traceback of a bug in parrot, say so, and return a line for the report."""
    import traceback  # which a green run can do without

    output.append_text(_CRASH_LOG, redact("".join(traceback.format_exception(error))))
    what = one_line(redact(repr(error)))
    say(f"crashed: internal error ({what}); please report it with {output.path / _CRASH_LOG}")
    return f"Parrot crashed: internal error ({what}); please report it with {_CRASH_LOG}."


def _temporary_folder(environ: Mapping[str, str]) -> Path:
    import tempfile  # which a green run can do without

    return Path(tempfile.mkdtemp(prefix="parrot-", dir=environ.get("RUNNER_TEMP") or None))


def _new_spare_folder(given: Path) -> Path:
    spares = (given / f"{_SPARE_FOLDER}{number}" for number in count(1))
    folder = next(each for each in spares if not os.path.lexists(each))
    folder.mkdir(exist_ok=True)
    return folder


def _files_of_a_run(folder: Path) -> list[Path]:
    return [*map(folder.joinpath, _FILES_OF_A_RUN), *folder.glob("logs/tox-*.log")]


def _learned_files(folder: Path) -> list[Path]:
    return [path for path in folder.glob("learned/*/*") if _is_recorded(folder, path)]


def _record(folder: Path, path: Path, content: bytes) -> None:
    """List a file before it is written, so that a killed run leaves none that is unlisted.

    Several processes may add to one record at once.
    """
    with suppress(FileExistsError), (folder / RECORD).open("xb") as record:
        record.write(_HEADER)
    descriptor = os.open(folder / RECORD, os.O_WRONLY | os.O_APPEND | os.O_NOFOLLOW)
    with os.fdopen(descriptor, "wb") as record:
        record.write(_record_line(folder, path, content))


def _is_recorded(folder: Path, path: Path) -> bool:
    """Return whether a file is as the folder's record lists it, or is that record itself."""
    record = _read(folder / RECORD) or b""
    if path == folder / RECORD:
        return record.startswith(_HEADER)
    content = _read(path)
    return content is not None and _record_line(folder, path, content) in record


def _record_line(folder: Path, path: Path, content: bytes) -> bytes:
    return os.fsencode(f"{len(content)} {zlib.crc32(content):08x} {path.relative_to(folder)}\n")


def _written_by_parrot(folder: Path, paths: Iterable[Path]) -> list[Path]:
    """Return those of a folder's files that parrot wrote.

    A folder that came as an artifact has lost its record. There, a file is parrot's if it agrees
    with the folder's report.
    """
    report = folder / "report.json"
    has_a_record = b" report.json\n" in (_read(folder / RECORD) or b"")
    outcome = "" if has_a_record else _outcome_in(report)
    return [
        path
        for path in paths
        if is_output(path) or (outcome and _was_written_with(report, outcome, path))
    ]


def _outcome_in(report: Path) -> str:
    """Return a report's outcome, or an empty string if the file is not a report of parrot's."""
    with suppress(ValueError, AttributeError, RecursionError):
        data = json.loads(_read(report) or b"")
        if data.keys() >= {"format", "outcome", "llm_calls", "tox_runs"}:
            return data["outcome"]
    return ""


def _was_written_with(report: Path, outcome: str, path: Path) -> bool:
    """Return whether a file is from the run that wrote the report, which it writes last."""
    content = _read(path)
    if content is None or path.stat().st_mtime > report.stat().st_mtime + _SECONDS_TO_SAVE_A_REPORT:
        return False
    if path.name == "report.md":
        return bool(_REPORT_PAGE.fullmatch(content))
    if path.name == "fix.patch":
        return outcome in ("healed", "partial") and content.startswith(b"diff --git ")
    return True


def _read(path: Path) -> bytes | None:
    """Return None for anything but a readable regular file, which is all that parrot writes."""
    with suppress(OSError):
        if path.is_file() and not path.is_symlink():
            return path.read_bytes()
    return None
