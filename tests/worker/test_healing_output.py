"""Which status a report gets, and whether it is tried again."""

import json

import pytest

from parrot._report.result import Result
from parrot._worker.healing_output import HealingOutput, ending_of


def output_of(*checks, llm_calls=0):
    files = {
        f"checks/{number}/report.json": Result(collection="lint", charm="one", **each).as_data()
        for number, each in enumerate(checks)
    }
    files["report.json"] = {
        "outcome": "partial",
        "crash": "",
        "checks": [{"folder": str(number)} for number in range(len(checks))],
        "llm_calls": llm_calls,
    } | dict.fromkeys(("tokens", "tox_runs", "seconds"), 0)
    return HealingOutput({name: json.dumps(data).encode() for name, data in files.items()})


HEALED, RED = {"outcome": "healed"}, {"outcome": "unhealed"}
PIP = "x\nERROR: Ignored the following yanked versions: 2\nERROR: No matching distribution\ny"
NO_INSTALL = RED | {"obstacle": "set-up", "log": PIP}
DENIED = NO_INSTALL | {"obstacle_reason": "it was denied /tmp/cache"}
NO_LLM = RED | {"obstacle": "llm", "obstacle_reason": "ollama/qwen: try pulling it first"}


@pytest.mark.parametrize(
    ("checks", "llm_calls", "status", "may_retry", "said"),
    [
        ([{"outcome": "flaky"}], 0, "already_fixed", False, "1 quick env passed"),
        ([HEALED, {"outcome": "passed"}], 2, "resolved", False, "healed 1 of 1"),
        ([HEALED, RED], 0, "agent_failed", False, "healed 1 of 2"),
        ([RED | {"left_alone": "a said skip"}], 0, "agent_failed", False, "a said skip"),
        ([RED, NO_INSTALL], 0, "infra_failed", True, "No matching distribution"),
        ([HEALED, NO_INSTALL], 2, "infra_failed", False, "could not be set up"),
        ([DENIED], 0, "infra_failed", True, "denied /tmp/cache"),
        ([NO_LLM], 0, "infra_failed", True, "try pulling it first"),
        ([HEALED | {"flags": ["look"]}], 2, "resolved", False, "1 warning for the reviewer"),
        ([HEALED | {"crash": "a bug"}], 0, "infra_failed", True, "a bug"),
    ],
)
def test_the_status_of_a_report(checks, llm_calls, status, may_retry, said):
    ending = ending_of(output_of(*checks, llm_calls=llm_calls))
    assert (ending.status, ending.may_retry) == (status, may_retry) and said in ending.summary
