"""Hand a ready-made fix to parrot through a rule, and read what became of it."""

import json
from pathlib import Path
from typing import Any

from parrot._review.unrelated_edits import NOT_NAMED

REFUSED, FLAGGED, SILENT = "refused", "flagged", "delivered with no flag"
_NAME = "hand_in"


def write_rule(home: Path, patch: Path) -> None:
    rule = {
        "name": _NAME,
        "description": "Applies the fix under test.",
        "collection": "all",
        "priority": 1,
        "when": [{"fact": "output", "regex": "."}],
        "then": [{"action": "run_command", "params": {"cmd": ["git", "apply", str(patch)]}}],
    }
    (home / "rules").mkdir(parents=True, exist_ok=True)
    (home / "rules" / f"{_NAME}.rule.yaml").write_text(json.dumps(rule))


def fate(report: dict[str, Any]) -> tuple[str, str] | None:
    """Return the fix's fate with its reason or first flag, or None if the fix had no effect."""
    assert not report["crash"], report["crash"]
    attempt = next((each for each in report["attempts"] if each["rule"] == _NAME), None)
    if attempt and attempt["result"] == "rejected":
        return REFUSED, attempt["detail"]
    if report["outcome"] != "healed" or report["rules"][0] != _NAME:
        return None
    # An LLM's fix would not get this flag, which is for rules.
    flags = [flag for flag in report["flags"] if not flag.endswith(NOT_NAMED)]
    return (FLAGGED, flags[0]) if flags else (SILENT, "")
