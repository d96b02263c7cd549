"""Run the check's quick commands or its tests without tox, to see what its first failure hides.

This only steers the fixers. Whether the check passes is always for tox to say.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from parrot._base import process
from parrot._checks.compare import kinds
from parrot._checks.failure import Failure
from parrot._checks.log import Log, read_command
from parrot._checks.pytest_runs import run_tests
from parrot._state.run import Run
from parrot._workspace.checkpoints import Tree


def with_hidden_failures(run: Run, tree: Tree, failure: Failure) -> Failure:
    """The failure, and those of the quick commands that tox never came to."""
    log = failure.log
    if log.tests or (log.failed_command and not log.red_commands):
        return failure  # it is no linter's, or the env could not be set up
    later = [place for place in _quick_places(run) if place > max(log.red_commands, default=-1)]
    return replace(failure, log=reduce(Log.followed_by, _red_logs(run, tree, later), log))


def what_is_left(run: Run, tree: Tree, before: Log) -> Log:
    """What the quick commands say to a fixer's work. It has no red commands if they all pass."""
    commands = run.reruns.toolchain.check_commands
    was_run = bool(before.red_commands)
    # No fixer adds a typo, so a spelling check that has passed need not run again.
    places = [
        place
        for place in _quick_places(run)
        if place in before.red_commands or not was_run or not commands[place].checks_spelling
    ]
    logs = _red_logs(run, tree, places)
    return reduce(Log.followed_by, logs) if logs else Log()


def tests_left(run: Run, tree: Tree, before: Log, *, only_the_failed: bool) -> Log | None:
    """What the tests say to a rule's work. It has no red commands if they pass.

    A test stops at its first error, so each rewrite may only uncover the next one.
    """
    only = before.failed_tests if only_the_failed else None
    ran = run_tests(run.reruns, tree, only=only or None)
    run.workspace.restore(tree)
    if ran is None:
        return None
    if ran.passed and not ran.failed:
        return Log()
    tally = ran.log.tests and replace(ran.log.tests, complete=False)
    return replace(ran.log, red_commands=before.red_commands, tests=tally)


def has_lost_an_error(before: Log, after: Log) -> bool:
    """Of tests. One that has only moved to a later line counts."""
    was, now = ({(e.path, e.line, e.message) for e in log.diagnostics} for log in (before, after))
    return bool(was - now)


def is_in_view(run: Run, log: Log) -> bool:
    """Whether looking ahead runs every command that failed."""
    return bool(log.red_commands) and set(log.red_commands) <= set(_quick_places(run))


def has_mended_something(run: Run, before: Log, after: Log) -> bool:
    """Mending one fault can raise another, so it is enough that one has gone."""
    if set(before.red_commands).intersection(_quick_places(run)) - set(after.red_commands):
        return True
    return any(tool in after.checkers for tool, _, _ in kinds(before) - kinds(after))


def _quick_places(run: Run) -> list[int]:
    return [
        place
        for place, command in enumerate(run.reruns.toolchain.check_commands)
        if command.checker and command.checker.is_quick and command.can_fail
    ]


def _red_logs(run: Run, tree: Tree, places: Sequence[int]) -> list[Log]:
    if not places:
        return []
    toolchain, workspace = run.reruns.toolchain, run.workspace
    commands = [toolchain.check_commands[place] for place in places]
    for command in commands:
        toolchain.install(command)
    runs = process.side_by_side(toolchain.run, commands)
    workspace.restore(tree)
    return [
        read_command(finished, command, place, workspace.charm_path, run.notes.redact)
        for place, command, finished in zip(places, commands, runs, strict=True)
        if not finished.ok
    ]
