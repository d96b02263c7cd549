"""report.json: everything that a run found and did. Other renderings are made from it."""

import json
import time
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

from parrot._base.errors import Refused
from parrot._base.settings import Collection
from parrot._checks.diagnostics import Diagnostic

if TYPE_CHECKING:
    from parrot._steps.check import FirstRun
    from parrot._workspace.fix import Fix

FORMAT = 1
MAX_REPORT_BYTES = 4 * 2**20


class Outcome(StrEnum):
    PASSED = "passed"
    FLAKY = "flaky"
    HEALED = "healed"
    PARTIAL = "partial"
    UNHEALED = "unhealed"


class Result(StrEnum):
    GREEN = "green"
    PROGRESS = "progress"
    RED = "red"
    REJECTED = "rejected"
    NO_FIX = "no fix"


@dataclass
class Tried:
    rule: str
    result: Result = Result.NO_FIX
    detail: str = ""
    model: str = ""


@dataclass
class Learned:
    rule: str
    state: str
    """pushed, proposed, known, saved, kept or rejected."""
    detail: str = ""


@dataclass
class ChangedFile:
    path: str
    added: int
    removed: int


@dataclass
class Report:
    outcome: Outcome
    collection: Collection
    charm: str
    format: int = FORMAT
    charm_path: str = "."
    suite: str = ""
    head: str = ""
    rules: list[str] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    remaining: list[Diagnostic] = field(default_factory=list)
    log: str = ""
    files: list[ChangedFile] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    verified: list[str] = field(default_factory=list)
    attempts: list[Tried] = field(default_factory=list)
    observations: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    cause: str = ""
    evidence: dict[str, str] = field(default_factory=dict)
    live_commands: list[str] = field(default_factory=list)
    learned: list[Learned] = field(default_factory=list)
    patch_is_private: bool = False
    """The patch is to uncommitted or unmerged lines, so it is never posted."""
    models: list[str] = field(default_factory=list)
    llm_calls: int = 0
    tokens: int = 0
    tox_runs: int = 0
    seconds: float = 0.0
    pr_url: str | None = None

    def as_data(self) -> dict[str, Any]:
        return {"format": self.format, **asdict(self)}


def new_report(first: "FirstRun", outcome: Outcome) -> Report:
    check = first.check
    return Report(
        outcome,
        check.collection,
        check.charm.name,
        charm_path=first.charm_dir,
        suite=check.suite,
        tox_runs=check.runs,
        seconds=round(time.monotonic() - first.started, 2),
    )


def summarise(fix: "Fix") -> list[ChangedFile]:
    return [ChangedFile(change.path, *change.line_counts) for change in fix]


def parse_report(data: bytes, source: Path) -> Report:
    from pydantic import TypeAdapter, ValidationError

    if len(data) > MAX_REPORT_BYTES:
        raise Refused(f"{source} is larger than {MAX_REPORT_BYTES // 2**20} MiB")
    try:
        loaded = json.loads(data)
        if (version := loaded.get("format")) != FORMAT:
            raise Refused(f"{source} has format {version!r}, and this parrot reads format {FORMAT}")
        return TypeAdapter(Report).validate_python(loaded)
    except ValidationError as error:
        first = error.errors()[0]
        reason = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    except (ValueError, AttributeError, RecursionError) as error:
        reason = str(error)
    raise Refused(f"{source} is not a parrot report: {reason}")
