"""Tell the files that parrot wrote to an output folder from everyone else's.

Parrot lists each file that it writes, with its size and checksum, in a hidden record. A file that
someone has edited since no longer matches, and so is theirs. A green run uses this module, so it
imports only the standard library.
"""

import json
import os
import re
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

RECORD = ".parrot-files"
_HEADER = b"# Parrot wrote these files, and replaces them while they have this size and CRC-32.\n"
_REPORT_PAGE = re.compile(
    rb"### (Parrot: \w+\n.*(\||</details>)|.*<sub>Parrot [^\n]*</sub>|\S+ for `[^\n]*` passed)\n",
    re.DOTALL,
)
_SECONDS_TO_SAVE_A_REPORT = 2


class OwnFiles:
    """The record of one folder. Several processes may add to it at once."""

    def __init__(self, folder: Path) -> None:
        self._folder, self.path = folder, folder / RECORD

    def __contains__(self, path: Path) -> bool:
        if path == self.path:
            return (_read(path) or b"").startswith(_HEADER)
        content = _read(path)
        return content is not None and self._line(path, content) in (_read(self.path) or b"")

    def add(self, path: Path, content: bytes) -> None:
        """List a file before it is written, so that a killed run leaves none that is unlisted."""
        with suppress(FileExistsError), self.path.open("xb") as record:
            record.write(_HEADER)
        descriptor = os.open(self.path, os.O_WRONLY | os.O_APPEND | os.O_NOFOLLOW)
        with os.fdopen(descriptor, "wb") as record:
            record.write(self._line(path, content))

    def among(self, paths: Iterable[Path]) -> list[Path]:
        """Return those that parrot wrote.

        A folder that came as an artifact, which drops hidden files, has no record. Neither has one
        from the last release. There the report vouches for the files that were written with it.
        """
        report = self._folder / "report.json"
        is_listed = b" report.json\n" in (_read(self.path) or b"")
        data = {} if is_listed else _read_report(report)
        return [p for p in paths if is_output(p) or (data and _belongs_to(p, report, data))]

    def _line(self, path: Path, content: bytes) -> bytes:
        name = path.relative_to(self._folder)
        return os.fsencode(f"{len(content)} {zlib.crc32(content):08x} {name}\n")


def is_output(path: Path) -> bool:
    """Whether parrot wrote the file, to whichever output folder."""
    return any(path in OwnFiles(folder) for folder in path.parents if (folder / RECORD).exists())


def _read(path: Path) -> bytes | None:
    """Return None for anything but a readable regular file, which is all that parrot writes."""
    with suppress(OSError):
        if path.is_file() and not path.is_symlink():
            return path.read_bytes()
    return None


def _read_report(path: Path) -> dict:
    """Return an empty dict unless the file is a report of parrot's."""
    with suppress(ValueError, AttributeError, RecursionError):
        data = json.loads(_read(path) or b"")
        if data.keys() >= {"format", "outcome", "llm_calls", "tox_runs"}:
            return data
    return {}


def _belongs_to(path: Path, report: Path, data: dict) -> bool:
    """Whether the run that wrote the report, which is its last file, also wrote this one."""
    content = _read(path)
    if content is None or path.stat().st_mtime > report.stat().st_mtime + _SECONDS_TO_SAVE_A_REPORT:
        return False
    if path.name == "report.md":
        return bool(_REPORT_PAGE.fullmatch(content))
    if path.name == "fix.patch":
        return data["outcome"] in ("healed", "partial") and content.startswith(b"diff --git ")
    return path.name != RECORD
