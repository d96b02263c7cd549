"""Add up reports: how each rule does, and how much healing still needs a model."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from parrot._delivery.report import MAX_REPORT_BYTES, Outcome, Report, Result, parse_report


def report_files(paths: Iterable[Path]) -> list[Path]:
    found = (
        file for path in paths for file in (path.rglob("report.json") if path.is_dir() else [path])
    )
    return sorted({file.resolve() for file in found})


def read_report(path: Path) -> Report:
    with path.open("rb") as stream:
        return parse_report(stream.read(MAX_REPORT_BYTES + 1), path)


def add_up(reports: list[Report]) -> dict[str, Any]:
    healed = [report for report in reports if report.outcome is Outcome.HEALED]
    cured = (report for report in reports if report.outcome in (Outcome.HEALED, Outcome.FLAKY))
    heals = Counter(rule for report in cured for rule in set(report.rules))
    misses = Counter(rule for report in reports for rule in _missed(report))
    free = sum(report.llm_calls == 0 for report in healed)
    return {
        "runs": len(reports),
        "outcomes": dict(Counter(report.outcome.value for report in reports)),
        "heals_without_model": free,
        "share_without_model": free / len(healed) if healed else None,
        "llm_calls": sum(report.llm_calls for report in reports),
        "tokens": sum(report.tokens for report in reports),
        "rules": [
            {"rule": rule, "heals": heals[rule], "misses": misses[rule]}
            for rule in sorted({*heals, *misses}, key=lambda name: (-heals[name], name))
        ],
    }


def _missed(report: Report) -> Iterator[str]:
    """Rules that had a turn in this run and never helped."""
    helped = {t.rule for t in report.attempts if t.result in (Result.GREEN, Result.PROGRESS)}
    return iter({tried.rule for tried in report.attempts} - helped)
