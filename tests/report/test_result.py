"""report.json, and the results that are made from other results."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import pytest

from parrot._base.errors import Refused
from parrot._checks.diagnostics import Diagnostic
from parrot._report.names import findings
from parrot._report.result import Fault, Outcome, parse_report
from support.deliveries import LINT, unhealed

STORED = Path(__file__).with_name("stored-report.json")
"""A report as an earlier release wrote it. The file must not be edited."""


def parsed(**changes):
    return parse_report(json.dumps(json.loads(STORED.read_text()) | changes).encode(), STORED)


def test_a_stored_report_opens_with_every_field():
    result = pickle.loads(pickle.dumps(parsed()))
    assert (
        json.loads(json.dumps(result.as_data())).items() >= json.loads(STORED.read_text()).items()
    )


def test_a_report_neither_shows_nor_sets_what_lives_only_in_memory():
    assert not LINT.as_data().keys() & {"fix", "under", "verified_tree", "is_applied"}
    forged = parsed(verified_tree="a", fix=[1], attempts=[{"rule": "a", "stands_for": ["b"]}])
    assert (forged.verified_tree, forged.fix, forged.attempts[0].stands_for) == ("", (), ())


@pytest.mark.parametrize(
    ("wrong", "reason"),
    [
        ({"format": 2}, "has format 2"),
        ({"outcome": "fine"}, "outcome: Input should be"),
        ({"notes": [0] * 20_001}, "notes has more than 20,000 items"),
        ({"log": "x" * 2**22}, "larger than 4 MiB"),
        ({"head": "a\nb"}, "head holds a control character"),
        ({"attempts": [1]}, "is not a parrot report"),
    ],
)
def test_a_wrong_report_is_refused_with_the_reason(wrong, reason):
    with pytest.raises(Refused, match=reason):
        parsed(**wrong)


@pytest.mark.parametrize(
    ("fault", "on_base", "outcome", "pr_url", "fix"),
    [
        (Fault.BASE, replace(LINT, pr_url="base"), Outcome.HEALED, "base", ()),
        (Fault.BASE, replace(LINT, outcome=Outcome.PARTIAL), Outcome.PARTIAL, None, LINT.fix),
        (Fault.BASE, replace(LINT, left_alone="closed"), Outcome.UNHEALED, None, ()),
        (Fault.BOTH, replace(LINT, pr_url="base"), Outcome.UNHEALED, None, ()),
    ],
)
def test_only_a_fault_of_the_base_alone_takes_on_the_bases_fix(
    fault, on_base, outcome, pr_url, fix
):
    result = replace(unhealed(LINT), fault=fault).with_base_result(on_base)
    assert (result.outcome, result.pr_url, result.fix) == (outcome, pr_url, fix)
    assert result.base_pr_url == on_base.pr_url


def test_a_failure_is_the_same_when_only_its_lines_and_data_differ():
    def of(line, message, tool="ruff"):
        return findings([Diagnostic("a.py", line, "E", message, tool)])

    assert of(1, "`os` is unused") == of(9, "`os` is unused") != of(1, "`re` is unused")
    assert of(1, "test_a: at /tmp/x", "pytest") == of(2, "test_a: at /tmp/y", "pytest")
    assert of(1, "test_a: no", "pytest") != of(1, "test_b: no", "pytest")
