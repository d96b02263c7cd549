"""Whether the failing tests fail every time, and whether a fix is the cause of their passing.

A quick run of a few tests only raises a doubt, since a test may depend on those before it.
Whole runs of tox settle it.
"""

import time
from collections.abc import Collection, Iterator

from parrot._base.console import say
from parrot._checks.pytest_runs import run_tests
from parrot._checks.reruns import Rerun
from parrot._checks.seeds import Seeds
from parrot._review.visibility import could_notice
from parrot._state.history import History
from parrot._state.run import Run
from parrot._workspace.checkpoints import Tree

_QUICK_RUNS, _FULL_RUNS = 2, 4
_FULL_RUNS_SECONDS = 300
_MOST_NAMED = 5


def fails_every_time(run: Run, history: History) -> bool:
    """With the failing run's seeds. Each test that comes and goes is named in a note."""
    tree, failing = history.tree, history.failure.log.failed_tests
    say("running the failing tests again, with nothing changed")
    whole = run_tests(run.reruns, tree)
    if whole:
        history.whole_logs[tree] = whole.log
        if not failing & whole.passed and not _any_passes(run, tree, failing):
            return True
    elif not run.reruns.of_the_check(tree).passed:
        return True
    seeds = run.reruns.toolchain.seeds
    same = list(_full_runs(run, tree, seeds))
    others = list(_full_runs(run, tree, None)) if seeds != Seeds() else []
    for test in sorted(failing)[:_MOST_NAMED]:
        _name_if_unreliable(run, test, same, others)
    return not any(rerun.passed for rerun in same)


def why_not_the_cause(run: Run, history: History, tree: Tree) -> str | None:
    """For a tree on which the check has just passed."""
    failing = history.failure.log.failed_tests
    site, env = run.site(history.tree, history.failure), run.reruns.toolchain.check_env
    if env and not could_notice(site, env, run.workspace.fix(history.tree, tree)):
        _note(run, failing, "it passed after an edit that no test can see")
        return "it changes only comments, layout or prose, so it is not why the tests pass"
    if _any_fails(run, tree, failing):
        reruns = list(_full_runs(run, tree, None))
        if red := sum(bool(failing & rerun.log.failed_tests) for rerun in reruns):
            count = f"with this fix it failed {red} of {len(reruns) + 1} runs"
            _note(run, failing, count)
            return f"the test passes only at times: {count}"
    control = run_tests(run.reruns, history.tree, only=failing)
    if (not control or not control.failed) and run.reruns.of_the_check(history.tree).passed:
        _note(run, failing, "it failed at first, and later passed in 1 of 1 runs with no change")
        return "the check now passes without it too, so it is not why the tests pass"
    return None


def _any_passes(run: Run, tree: Tree, tests: Collection[str]) -> bool:
    return any(passed for passed, _ in _quick_runs(run, tree, tests))


def _any_fails(run: Run, tree: Tree, tests: Collection[str]) -> bool:
    return any(failed for _, failed in _quick_runs(run, tree, tests))


def _quick_runs(
    run: Run, tree: Tree, tests: Collection[str]
) -> Iterator[tuple[Collection[str], Collection[str]]]:
    for _ in range(_QUICK_RUNS):
        seeds = run.reruns.toolchain.seeds.drawn_anew()
        if ran := run_tests(run.reruns, tree, only=tests, seeds=seeds):
            yield ran.passed, ran.failed


def _full_runs(run: Run, tree: Tree, seeds: Seeds | None) -> Iterator[Rerun]:
    """With no seeds given, each run draws its own. A slow suite gets fewer runs."""
    deadline = time.monotonic() + _FULL_RUNS_SECONDS
    for _ in range(_FULL_RUNS):
        say(f"running tox -e {run.check.env}, to count how often it fails")
        yield run.reruns.of_the_check(tree, seeds=seeds or run.reruns.toolchain.seeds.drawn_anew())
        if time.monotonic() > deadline:
            return


def _name_if_unreliable(run: Run, test: str, same: list[Rerun], others: list[Rerun]) -> None:
    passes = [_has_passed(test, rerun) for rerun in (*same, *others)]
    if not any(passes):
        return
    failures = 1 + sum(test in rerun.log.failed_tests for rerun in (*same, *others))
    count = f"it failed {failures} of {failures + sum(passes)} runs with nothing changed"
    if not any(passes[: len(same)]):
        count += f". It fails every time with {run.reruns.toolchain.seeds}"
    _note(run, [test], count)


def _has_passed(test: str, rerun: Rerun) -> bool:
    tally = rerun.log.tests
    return rerun.passed or bool(tally and tally.complete and test not in rerun.log.failed_tests)


def _note(run: Run, tests: Collection[str], evidence: str) -> None:
    run.notes.add(f"{', '.join(sorted(tests)[:_MOST_NAMED])} is unreliable: {evidence}.")
