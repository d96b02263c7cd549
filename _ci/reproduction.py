"""Compare parrot's own run of a check with the failure that CI had."""

import re
from collections.abc import Sequence

from parrot._base.text import one_line
from parrot._checks.commands import parse_command
from parrot._checks.log import Log

_PYTHON = re.compile(r"(?m)^platform \S+ -- Python (\d+\.\d+)")
_MOST_NAMED = 3


def difference(in_ci: Log, here: Log | None, also_in_ci: Sequence[Log] = ()) -> str:
    """Return how parrot's run differs from CI's, or an empty string if it failed in the same way.

    `here` is None if parrot's run passed. `also_in_ci` are other jobs' runs of the same env, each
    of which may have checked only a part of the charm.
    """
    if here is None:
        return "It passes in parrot's run."
    if here.is_setup_failure and not in_ci.is_setup_failure:
        return f"In parrot's run it could not be set up: {_first_error(here)}"
    theirs, ours = _findings(in_ci), _findings(here)
    if not theirs and _place(in_ci) == _place(here):  # Actions can rewrite what a tool reports
        return ""
    if not theirs or not ours:
        return f"In parrot's run it fails at another point: {_first_error(here)}"
    if _is_cut_short(in_ci) or _is_cut_short(here):
        only_ours, only_theirs = set[str]() if theirs & ours else ours, set[str]()
    else:
        only_ours, only_theirs = ours.difference(theirs, *map(_findings, also_in_ci)), theirs - ours
    if only_ours:
        extra = f"Parrot's run reports {_listed(only_ours)}, which CI did not"
        return f"{extra}. Its first error is: {_first_error(here)}"
    return f"Parrot's run does not report {_listed(only_theirs)}." if only_theirs else ""


def is_hidden_by_formatting(in_ci: Log, here: Log) -> bool:
    """Return whether parrot's run may only have stopped at what CI's format env had mended."""
    if here.tests or here.is_setup_failure or not here.diagnostics:
        return False
    if here.commands_passed == in_ci.commands_passed:
        return _findings(in_ci) <= _findings(here)
    return here.commands_passed < in_ci.commands_passed


def shares_a_finding(in_ci: Log, here: Log) -> bool:
    """Return whether two runs, perhaps of different commands and in different folders, agree."""
    ours, places = _findings(here), (f"{e.path}:{e.line}:" for e in here.diagnostics if e.line)
    has_one = any(a.endswith(b) or b.endswith(f"/{a}") for a in _findings(in_ci) for b in ours)
    return has_one or any(place in in_ci.output for place in places)


def python_of(output: str) -> str:
    """Return the version of Python in pytest's header, or an empty string if there is none."""
    found = _PYTHON.search(output)
    return found[1] if found else ""


def _findings(log: Log) -> set[str]:
    """Return what a run reported, without the lines and values that vary from run to run."""
    checkers = (each for each in log.diagnostics if each.tool != "pytest")
    return {*log.failed_tests, *(f"{each.path} {each.code}".strip() for each in checkers)}


def _place(log: Log) -> tuple[bool, int, str]:
    """Return how far a run got, and which checker stopped it."""
    command = parse_command("", log.failed_command)
    checker = command.checker.name if command and command.checker else ""
    return log.is_setup_failure, log.commands_passed, checker


def _is_cut_short(log: Log) -> bool:
    return bool(log.unlisted) or bool(log.tests and not log.tests.complete)


def _listed(findings: set[str]) -> str:
    more = f" and {len(findings) - _MOST_NAMED} more" if len(findings) > _MOST_NAMED else ""
    return ", ".join(sorted(findings)[:_MOST_NAMED]) + more


def _first_error(log: Log) -> str:
    clues = (*map(str, log.diagnostics), *log.error_lines, log.failed_command)
    return one_line(next(filter(None, clues), "see its log"))
