"""Compare two runs of one env: is the later one really green, further on, or worse?"""

import re
from collections import Counter
from collections.abc import Container

from parrot._checks.log import Log

_FAILED_TARGET = re.compile(r"(?m)^make\S*: \*\*\* \[(?:\S+: )?(\S+)\] Error")
_IDLE_TARGET = re.compile(r"(?m)^make\S*: (?=Nothing to be done|\S+ is up to date).*?'(\S+)'")


def why_hollow(before: Log, after: Log, *, needs_tests: bool) -> str | None:
    """Return why the later run's exit code of 0 does not count, if it does not."""
    if after.commands_started < before.commands_started:
        return "the check exits 0 without running the command that failed"
    targets = _FAILED_TARGET.findall(before.output)
    if before.echoed - after.echoed or set(targets) & set(_IDLE_TARGET.findall(after.output)):
        return "the check exits 0 without running the recipe that failed"
    if (before.tests or needs_tests) and not (after.tests and after.tests.passed):
        return "the check exits 0, but no test ran"
    return None


def why_fewer_tests(before: Log, after: Log, renamed: Container[str]) -> str | None:
    """Return how the later run lacks a test that the earlier one had, if it does.

    This backs up the gate, which sees only what the syntax shows.
    """
    was, now = before.tests, after.tests
    if not was or not now:
        return None
    if now.passed < was.passed + was.failed or now.collected < was.collected:
        total = max(was.collected, was.passed + was.failed)
        return f"fewer tests run: {now.passed} pass now, of {total}"
    if was.subtests_passed is not None:
        subtests, passing = was.subtests_passed + was.subtests_failed, now.subtests_passed or 0
        if passing < subtests:
            return f"fewer subtests run: {passing} pass now, of {subtests}"
    if (
        was.complete
        and now.skipped_or_xfailed > was.skipped_or_xfailed
        and now.collected == was.collected
    ):
        return "more tests are skipped, deselected or expected to fail than before"
    lost = sorted(name for name in was.ran - now.ran if name.rpartition("::")[2] not in renamed)
    # Without -v, pytest does not name the tests that pass.
    return f"{lost[0]} ran before and no longer does" if lost and now.ran else None


def is_progress(before: Log, after: Log, *, has_mended_a_fault: bool = False) -> bool:
    """Return whether a run that is still red is a better place to go on from.

    It is if it gets to a later command, passes more tests or reports less. A fix that is known to
    have mended a fault need only get as far, since mending one fault can uncover others.
    """
    if _steps_gained(before, after):
        return _steps_gained(before, after) > 0
    if has_mended_a_fault:
        return True
    if before.tests:
        return _tests_passed(after) > _tests_passed(before)
    return 0 < after.diagnostic_count < before.diagnostic_count


def is_worse(before: Log, after: Log) -> bool:
    """Return whether an env that was red already has been broken further."""
    if _tests_passed(after) < _tests_passed(before):
        return True
    if _steps_gained(before, after):
        return _steps_gained(before, after) < 0
    return after.diagnostic_count > before.diagnostic_count


def kinds(log: Log) -> Counter[tuple[str, str, str]]:
    """Count the log's findings by tool, file and code. Their lines move when a file is edited."""
    return Counter((each.tool, each.path, each.code) for each in log.diagnostics)


def _steps_gained(before: Log, after: Log) -> int:
    """Return how many commands further the later run gets, or else how many calls of one."""
    commands = after.commands_passed - before.commands_passed
    if commands or before.calls_passed is None or after.calls_passed is None:
        return commands
    return after.calls_passed - before.calls_passed


def _tests_passed(log: Log) -> int:
    # A unittest method counts as passed even if its subtests failed, so those are taken off.
    return log.tests.passed - log.tests.subtests_failed if log.tests else 0
