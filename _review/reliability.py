"""Find out whether a check fails with nothing changed, and whether a fix is why it passes.

A quick run of the failing tests alone can only raise a doubt, since a test may depend on those
before it. Whole runs of tox decide.
"""

import re
import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from parrot._base.console import say
from parrot._checks.failure import Seeds
from parrot._checks.log import Log
from parrot._checks.pytest_runs import Outcomes, run_tests
from parrot._checks.reruns import Rerun, Reruns
from parrot._gate.site import Site
from parrot._review.visibility import could_notice
from parrot._state.notes import Notes
from parrot._workspace.checkpoints import Tree

_QUICK_RUNS, _FULL_RUNS = 2, 4
_FULL_RUNS_SECONDS = 300
_MOST_NAMED = 5
_NUMBER = re.compile(r"0x[0-9a-f]+|\d+")


@dataclass(frozen=True)
class Reliability:
    """Experiments on failing tests. Each test that comes and goes is named in a note."""

    reruns: Reruns
    notes: Notes
    _alone: dict[Tree, Outcomes | None] = field(default_factory=dict)

    def run_alone(self, tree: Tree, tests: Collection[str]) -> Outcomes | None:
        """Return how the failing tests fare on the tree by themselves, with the failing seeds."""
        if tree not in self._alone:
            say("running the failing tests again")
            self._alone[tree] = run_tests(self.reruns, tree, only=tests)
        return self._alone[tree]

    def fails_every_time(self, tree: Tree, log: Log) -> bool:
        """Return whether the tests of this log always fail on the tree, given their seeds."""
        failing = log.failed_tests
        ran = self.run_alone(tree, failing)
        if ran and not is_the_same_failure(log, ran.log):  # they may need the tests before them
            ran = run_tests(self.reruns, tree)
        if not ran:
            if self.reruns.failure_on(tree, "again, with nothing changed"):
                return True
        elif not failing & ran.passed and not any(r.passed for r in self._quick(tree, failing)):
            return True
        seeds = self.reruns.toolchain.seeds
        same = list(self._full_runs(tree, seeds))
        others = list(self._full_runs(tree, None)) if seeds != Seeds() else []
        for test in sorted(failing)[:_MOST_NAMED]:
            self._name_if_unreliable(test, same, others)
        return not any(rerun.passed for rerun in same)

    def why_not_the_cause(self, site: Site, tree: Tree) -> str | None:
        """Return why the edits since the site's checkpoint may not be why its tests now pass."""
        failing, env = site.log.failed_tests, site.toolchain.check_env
        if env and not could_notice(site, env, site.workspace.fix(site.checkpoint, tree)):
            self._note(failing, "it passed after an edit that no test can see")
            return "it changes only comments, layout or prose, so it is not why the tests pass"
        if any(ran.failed for ran in self._quick(tree, failing)):
            reruns = list(self._full_runs(tree, None))
            red = sum(bool(failing & rerun.log.failed_tests) for rerun in reruns)
            if red:
                count = f"with this fix it failed {red} of {len(reruns) + 1} runs"
                self._note(failing, count)
                return f"the test passes only at times: {count}"
        control = run_tests(self.reruns, site.checkpoint, only=failing)
        if (control and control.failed) or self.reruns.failure_on(site.checkpoint, "without it"):
            return None
        self._note(failing, "it failed at first, and later passed in 1 of 1 runs with no change")
        return "the check now passes without it too, so it is not why the tests pass"

    def _quick(self, tree: Tree, tests: Collection[str]) -> Iterator[Outcomes]:
        """Run only these tests a few times, each time with new seeds."""
        for _ in range(_QUICK_RUNS):
            seeds = self.reruns.toolchain.seeds.randomized()
            if ran := run_tests(self.reruns, tree, only=tests, seeds=seeds):
                yield ran

    def _full_runs(self, tree: Tree, seeds: Seeds | None) -> Iterator[Rerun]:
        """Run the check a few times, or fewer if it is slow. With no seeds, each draws its own."""
        reruns, deadline = self.reruns, time.monotonic() + _FULL_RUNS_SECONDS
        for _ in range(_FULL_RUNS):
            say(f"running {reruns.check.title}, to count how often it fails")
            yield reruns.of_the_check(tree, seeds=seeds or reruns.toolchain.seeds.randomized())
            if time.monotonic() > deadline:
                return

    def _name_if_unreliable(
        self, test: str, same: Sequence[Rerun], others: Sequence[Rerun]
    ) -> None:
        """`same` are the runs with the failing run's seeds, and `others` those with new ones."""
        passes = [_has_passed(test, rerun) for rerun in (*same, *others)]
        if not any(passes):
            return
        failures = 1 + sum(test in rerun.log.failed_tests for rerun in (*same, *others))
        count = f"it failed {failures} of {failures + sum(passes)} runs with nothing changed"
        if not any(passes[: len(same)]):
            count += f". It fails every time with {self.reruns.toolchain.seeds}"
        self._note([test], count)

    def _note(self, tests: Collection[str], evidence: str) -> None:
        self.notes.add(f"{', '.join(sorted(tests)[:_MOST_NAMED])} is unreliable: {evidence}.")


def is_the_same_failure(one: Log, other: Log) -> bool:
    """Return whether two runs fail the same tests with the same messages, numbers aside."""
    said = [{_NUMBER.sub("", each.message) for each in log.diagnostics} for log in (one, other)]
    return one.failed_tests == other.failed_tests and said[0] == said[1]


def _has_passed(test: str, rerun: Rerun) -> bool:
    tally = rerun.log.tests
    return rerun.passed or bool(tally and tally.complete and test not in rerun.log.failed_tests)
