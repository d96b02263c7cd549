"""Add up reports: how often each rule heals, and how much healing still needs an LLM."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from parrot._report.output import CHECKS_FOLDER, results_folder
from parrot._report.result import MAX_REPORT_BYTES, Effect, Outcome, Result, parse_report


def report_files(paths: Iterable[Path]) -> list[Path]:
    """Return the report of each check among these files and below these folders."""
    files: set[Path] = set()
    for path in paths:
        found = results_folder(path).rglob("report.json") if path.is_dir() else [path]
        files.update(file.resolve() for file in found)
    # The report of a `parrot fix` only adds up those of its checks.
    sums = {file.parents[2] / file.name for file in files if file.parts[-3:-2] == (CHECKS_FOLDER,)}
    return sorted(files - sums)


def read_report(path: Path) -> Result:
    with path.open("rb") as stream:
        return parse_report(stream.read(MAX_REPORT_BYTES + 1), path)


def add_up(results: list[Result]) -> dict[str, Any]:
    """Return the totals that `parrot rules stats --json` prints."""
    healed = [result for result in results if result.outcome is Outcome.HEALED]
    recovered = (result for result in results if result.outcome in (Outcome.HEALED, Outcome.FLAKY))
    heals = Counter(rule for result in recovered for rule in set(result.rules))
    misses = Counter(rule for result in results for rule in _missed(result))
    without_llm = sum(result.llm_calls == 0 for result in healed)
    return {
        "runs": len(results),
        "outcomes": dict(Counter(result.outcome.value for result in results)),
        "heals_without_llm": without_llm,
        "share_without_llm": without_llm / len(healed) if healed else None,
        "llm_calls": sum(result.llm_calls for result in results),
        "tokens": sum(result.tokens for result in results),
        "rules": [
            {"rule": rule, "heals": heals[rule], "misses": misses[rule]}
            for rule in sorted({*heals, *misses}, key=lambda name: (-heals[name], name))
        ],
    }


def _missed(result: Result) -> set[str]:
    """Return the rules that were tried in a run and never helped."""
    helpful = (each for each in result.attempts if each.result in (Effect.GREEN, Effect.PROGRESS))
    return {each.rule for each in result.attempts} - {each.rule for each in helpful}
