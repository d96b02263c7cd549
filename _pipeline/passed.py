"""Write the output folder of a passing run.

It does without `Result` and the Markdown renderer, because loading them would double what parrot
adds to a green job. A test holds its fields to `Result`'s.
"""

import json
import time

from parrot._base.console import say
from parrot._base.errors import SetupError
from parrot._pipeline.first_run import FirstRun
from parrot._report.output import OutputFolder

_EMPTY_LISTS = (
    *("rules", "diagnostics", "remaining", "files", "flags", "verified", "left_out", "attempts"),
    *("observations", "notes", "live_commands", "learned", "models"),
    "changed_expectations",
)
_EMPTY_TEXTS = (
    *("head", "log", "cause", "crash", "last_words"),
    *("fault", "base_branch", "left_alone", "guidance", "gave_up_on", "obstacle"),
)


def save_passed(first: FirstRun) -> None:
    """A folder that cannot be written is only warned of, since a green check stays green."""
    try:
        _write(first, OutputFolder(first.options.output_dir, first.environ))
    except (SetupError, OSError) as error:
        say(f"warning: the check passed, but its report was not saved: {error}")


def _write(first: FirstRun, output: OutputFolder) -> None:
    check = first.check
    report = {
        "format": 1,
        "outcome": "passed",
        "collection": check.collection,
        "charm": check.charm.name,
        "charm_path": first.charm_dir,
        "suite": check.suite,
        "env": check.env,
        "tox_runs": check.runs,
        "seconds": round(time.monotonic() - first.started, 2),
        **dict.fromkeys(("llm_calls", "tokens", "cached_tokens"), 0),
        **dict.fromkeys(("more_diagnostics", "more_remaining"), 0),
        **dict.fromkeys(("pr_url", "base_pr_url", "review_url")),
        **dict.fromkeys(("patch_is_private", "by_llm", "by_python_action"), False),
        "evidence": {},
        "rule_origins": {},
        **dict.fromkeys(_EMPTY_TEXTS, ""),
        **dict.fromkeys(_EMPTY_LISTS, ()),
    }
    output.write("report.json", json.dumps(report, indent=2) + "\n")
    output.write("report.md", f"### {check.env} for `{check.charm.name}` passed\n")
