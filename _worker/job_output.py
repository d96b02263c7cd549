"""What `parrot fix` wrote, taken as forged, since with `PARROT_SANDBOX=off` it may be."""

import io
import os
import re
import stat
import zipfile
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, ValidationError

from parrot._base.errors import Refused
from parrot._base.text import one_line
from parrot._checks.diagnostics import Diagnostic
from parrot._report.result import Obstacle, Outcome, Result, parse_report

LIMIT = 32 * 2**20
_MOST_FILES = 5000
_CAREFULLY = os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW
_KEPT = re.compile(
    r"(checks/[\w-]+/)?(on-base/)?"
    r"(report\.(json|md)|(fix|partial)\.patch|learned/(rules|actions)/\w[\w.-]*)"
)
_ERROR = re.compile(r"(?:^|: )(?:[\w.]+\.)?(\w*(?:Error|Exception|Warning): .*)")
_QUOTED = re.compile(r"`[^`]*`|\b\d+\b")
_PARTICULARS = re.compile(r" \(?/\S+|\b0x\w+|\b\d+\b")
type _Count = Annotated[int, Field(ge=0, lt=10**12)]


class _Check(BaseModel):
    folder: str


class _Summary(BaseModel):
    outcome: Outcome
    checks: list[_Check]
    crash: str
    llm_calls: _Count
    tokens: _Count
    tox_runs: _Count
    seconds: Annotated[float, Field(ge=0, lt=10**9)]


@dataclass(frozen=True)
class Output:
    files: Mapping[str, bytes]

    @classmethod
    def collect(cls, folder: Path, owner: int) -> Self:
        """Only the healer's own files, so that no link can make the worker read out one of its."""
        files, room = {}, LIMIT
        for parent, _, names in folder.walk():
            for path in (parent / name for name in names):
                if not _KEPT.fullmatch(name := path.relative_to(folder).as_posix()):
                    continue
                with os.fdopen(os.open(path, _CAREFULLY), "rb") as file:
                    found = os.fstat(file.fileno())
                    if not stat.S_ISREG(found.st_mode) or found.st_uid != owner:
                        raise Refused(f"{name} is not a plain file that healing wrote")
                    files[name] = file.read(room + 1)
                if (room := room - len(files[name])) < 0 or len(files) > _MOST_FILES:
                    raise Refused(f"its output is over {LIMIT // 2**20} MiB or {_MOST_FILES} files")
        return cls(files)

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return cls(
                {name: archive.read(name) for name in filter(_KEPT.fullmatch, archive.namelist())}
            )

    def packed(self) -> bytes:
        with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in self.files.items():
                archive.writestr(name, content)
        return data.getvalue()

    def write_to(self, folder: Path) -> None:
        for name, content in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)

    @cached_property
    def summary(self) -> _Summary:
        try:
            return _Summary.model_validate_json(self.files["report.json"])
        except ValidationError:
            raise Refused("its report.json is not one of `parrot fix`") from None

    @cached_property
    def results(self) -> list[Result]:
        names = (f"checks/{each.folder}/report.json" for each in self.summary.checks)
        return [parse_report(self.files.get(name, b""), Path(name)) for name in names]

    @property
    def red(self) -> list[Result]:
        """The checks that failed, with those that have no fix first."""
        failed = (result for result in self.results if not result.is_green)
        return sorted(failed, key=lambda result: result.outcome is Outcome.HEALED)

    def as_data(self) -> dict[str, Any]:
        """For the column `result`."""
        names = ("charm", "charm_path", "env", "outcome", "fault", "obstacle", "rules")
        checks = [
            {name: getattr(result, name) for name in names}
            | {
                "files": [each.path for each in result.files][:100],
                "diagnostics": [one_line(str(each)) for each in result.diagnostics[:20]],
                "flags": [one_line(each, 1000) for each in result.flags[:20]],
                "observations": [one_line(each, 3000) for each in result.observations[:5]],
            }
            for result in self.results
        ]
        return self.summary.model_dump(mode="json") | {"checks": checks}

    @property
    def failure(self) -> str:
        """In words that leave out what is particular to one repository."""
        for result in self.red[:1]:
            if result.obstacle is Obstacle.SET_UP:
                return f"{result.collection}: set-up"
            kinds = Counter(map(_kind, result.remaining or result.diagnostics))
            commonest = min(kinds, key=lambda kind: (-kinds[kind], kind), default="")
            return f"{result.collection}: {commonest or 'no diagnostic'}"
        return ""


def _kind(found: Diagnostic) -> str:
    if found.tool == "ruff":  # which gives a rule's code or its name, as its settings say
        return one_line(_QUOTED.sub("X", found.message).partition(";")[0], 100)
    if found.tool != "pytest":
        return f"{found.tool} {found.code}"
    error = _ERROR.search(found.message[:2000])
    if error and not error[1].startswith("AssertionError"):
        return one_line(_PARTICULARS.sub("", error[1]), 100)
    test = found.message.partition(": ")[0].partition("[")[0].rpartition("::")[2]
    return f"{one_line(test, 100)} fails"
