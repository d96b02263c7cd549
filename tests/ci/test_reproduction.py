"""Whether parrot's run of a check is the failure that CI had."""

from dataclasses import replace

import pytest

from parrot._checks.diagnostics import Diagnostic
from parrot._checks.log import Log
from parrot._checks.pytest_output import Tally
from parrot._ci.reproduction import difference, is_hidden_by_formatting


def lint(*codes, line=1):
    found = tuple(Diagnostic("src/a.py", line, code, "wrong", "ruff") for code in codes)
    return Log(diagnostics=found, failed_command="ruff check src")


def unit(*names, complete=True):
    return Log(tests=Tally(failed_ids=frozenset(names), complete=complete))


NO_INSTALL = Log(reached_commands=False, error_lines=("error: no wheel for this platform",))


@pytest.mark.parametrize(
    ("in_ci", "here", "expected"),
    [
        (lint("F401"), lint("F401", line=9), ""),
        (lint(), lint("F401"), ""),
        (NO_INSTALL, NO_INSTALL, ""),
        (unit("t::a", "t::b", complete=False), unit("t::b", "t::c", complete=False), ""),
        (unit("t::a"), Log(error_lines=("error: no option --cov",)), "another point: error: no"),
        (lint("F401"), None, "It passes"),
        (lint("F401"), NO_INSTALL, "could not be set up: error: no wheel"),
        (NO_INSTALL, lint("F401"), "fails at another point: src/a.py:1: F401"),
        (lint("F401"), lint("F401", "E501"), "reports src/a.py E501, which CI did not"),
        (unit("t::a", "t::b"), unit("t::a"), "does not report t::b"),
        (unit("t::a"), unit("t", complete=False), "reports t, which CI did not"),
    ],
)
def test_the_difference_is_named(in_ci, here, expected):
    found = difference(in_ci, here)
    assert expected in found and bool(found) == bool(expected)


def test_jobs_that_share_an_env_count_together():
    shards = [unit("a::one"), unit("b::two")]
    assert difference(shards[0], unit("a::one", "b::two"), shards) == ""


def test_a_format_env_may_hide_only_an_earlier_stop():
    in_ci = replace(lint("F821"), commands_passed=1)
    assert is_hidden_by_formatting(in_ci, lint("I001"))
    assert is_hidden_by_formatting(lint("F821"), lint("F821", "I001"))
    assert not is_hidden_by_formatting(lint("F821"), lint("I001"))
    assert not is_hidden_by_formatting(in_ci, NO_INSTALL)
