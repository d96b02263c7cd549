"""The benchmarks are too slow to run here, so only their imports and their arithmetic are tested."""

import importlib
from pathlib import Path

import pytest
from timing import paired

SCRIPTS = sorted(path.stem for path in (Path(__file__).parents[2] / "benchmarks").glob("*.py"))


@pytest.mark.parametrize("name", SCRIPTS)
def test_each_script_can_be_imported_and_says_what_it_is(name):
    assert importlib.import_module(name).__doc__


def test_paired_runs_alternate_and_are_compared_within_each_round():
    order, seconds = [], {"a": [1, 10, 2], "b": [2, 30, 8]}

    def run(name):
        order.append(name)
        return seconds[name].pop(0)

    pairs = paired(lambda: run("a"), lambda: run("b"), rounds=3)

    assert "".join(order) == "abbaab"
    assert (pairs.ratio, pairs.added) == (3, 6)
