"""Add up reports: how each rule does, and how much healing still needs a model."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from parrot._report.output import CHECKS_FOLDER, results_folder
from parrot._report.result import MAX_REPORT_BYTES, Effect, Outcome, Result, parse_report


def report_files(paths: Iterable[Path]) -> list[Path]:
    found = (
        file
        for path in paths
        for file in (results_folder(path).rglob("report.json") if path.is_dir() else [path])
    )
    files = {file.resolve() for file in found}
    # The report of a `parrot fix` only adds up those of its checks.
    tops = {file.parents[2] / file.name for file in files if file.parts[-3:-2] == (CHECKS_FOLDER,)}
    return sorted(files - tops)


def read_report(path: Path) -> Result:
    with path.open("rb") as stream:
        return parse_report(stream.read(MAX_REPORT_BYTES + 1), path)


def add_up(results: list[Result]) -> dict[str, Any]:
    healed = [result for result in results if result.outcome is Outcome.HEALED]
    cured = (result for result in results if result.outcome in (Outcome.HEALED, Outcome.FLAKY))
    heals = Counter(rule for result in cured for rule in set(result.rules))
    misses = Counter(rule for result in results for rule in _missed(result))
    free = sum(result.llm_calls == 0 for result in healed)
    return {
        "runs": len(results),
        "outcomes": dict(Counter(result.outcome.value for result in results)),
        "heals_without_llm": free,
        "share_without_llm": free / len(healed) if healed else None,
        "llm_calls": sum(result.llm_calls for result in results),
        "tokens": sum(result.tokens for result in results),
        "rules": [
            {"rule": rule, "heals": heals[rule], "misses": misses[rule]}
            for rule in sorted({*heals, *misses}, key=lambda name: (-heals[name], name))
        ],
    }


def _missed(result: Result) -> Iterator[str]:
    """Rules that had a turn in this run and never helped."""
    helped = {t.rule for t in result.attempts if t.result in (Effect.GREEN, Effect.PROGRESS)}
    return iter({tried.rule for tried in result.attempts} - helped)
