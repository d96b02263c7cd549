"""Put a run into the ledger, and draw the conclusions from its workflow's previous failure.

A test that failed then and passes now, on the same commit, is a flake. A check that failed then and
passes now needs its fix no longer. The action does this for a green run with nothing installed, so
only the standard library may be imported.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from parrot._base.redact import Redactor
from parrot._delivery.branch_state import BranchState
from parrot._delivery.ci_run import CIRun, RunRecord
from parrot._delivery.delivery import tidy
from parrot._delivery.forge import DeliveryError
from parrot._delivery.ledger import Entry, State
from parrot._report.job_rows import JobRow
from parrot._report.names import CheckName


@dataclass(frozen=True)
class Passes:
    """What passed in a run that failed."""

    jobs: Collection[str] = ()
    envs: Mapping[str, Collection[str]] = field(default_factory=dict)
    """The tox envs that passed, by the name of a job that failed."""
    tests: Mapping[str, Collection[str]] = field(default_factory=dict)

    def has_test(self, job: JobRow, test: str) -> bool:
        return job.name in self.jobs or test in self.tests.get(job.name, ())

    def has_check(self, job: JobRow, check: CheckName) -> bool:
        return job.name in self.jobs or check.check in self.envs.get(job.name, ())


def earlier_record(state: BranchState) -> RunRecord | None:
    """Return the record of the target's run, or of a later one, if a job has left it."""
    run = state.target.run
    assert run
    entry = state.entries().get(run.name.key)
    if not entry or not entry.run or entry.head != state.target.head:
        return None
    return entry.run if (entry.run.id, entry.run.attempt) >= (run.id, run.attempt) else None


def record_run(
    state: BranchState, record: RunRecord, passes: Passes, redact: Redactor, *, may_comment: bool
) -> None:
    """Record a run that has failed, and show its jobs in the comment."""
    target, entries, known = state.target, state.entries(), earlier_record(state)
    assert target.run
    if known and (known.id, known.attempt) > (record.id, record.attempt):
        return
    before = _failed_before(target.run, entries)
    if _is_a_retry(state, target.run, entries):
        flaky = [test for job in before for test in job.tests if passes.has_test(job, test)]
        state.flakes.add(flaky, target.head)
    entry = Entry(target.run.name, target.head, State.RED, place=state.place, run=record)
    state.record([(entry, ())])
    mended = [
        check
        for check in _unclaimed(entries | {entry.name.key: entry})
        if any(job.names(check) and passes.has_check(job, check) for job in before)
    ]
    if mended:
        tidy(state, mended, redact)
    if record.jobs or before:
        state.show(create=may_comment and bool(record.jobs))
    if not entries:
        with suppress(DeliveryError):  # the next new branch that fails tries again
            state.ledger.prune_other_branches()


def record_pass(state: BranchState, redact: Redactor) -> None:
    """Record a run that has passed, and withdraw each fix that no other failed run may need."""
    target, entries = state.target, state.entries()
    run = target.run
    assert run
    earlier = entries.get(run.name.key)
    if not earlier or earlier.state is State.GREEN:
        return
    if _is_a_retry(state, run, entries):
        flaky = [test for job in _failed_before(run, entries) for test in job.tests]
        state.flakes.add(flaky, target.head)
    if earlier.head != target.head and not state.is_current():
        return
    record = RunRecord(run.id, run.attempt)
    entry = Entry(run.name, target.head, State.GREEN, place=earlier.place, run=record)
    state.record([(entry, ())])
    tidy(state, _unclaimed(entries | {run.name.key: entry}), redact)
    state.show(create=False)


def _failed_before(run: CIRun, entries: Mapping[str, Entry]) -> list[JobRow]:
    earlier = entries.get(run.name.key)
    return list(earlier.run.jobs) if earlier and earlier.run else []


def _is_a_retry(state: BranchState, run: CIRun, entries: Mapping[str, Entry]) -> bool:
    """Return whether the workflow's previous failure was on the very same code."""
    earlier = entries.get(run.name.key)
    if not earlier or not earlier.run or earlier.head != state.target.head:
        return False
    # A new run for a PR tests a new merge with the base.
    return earlier.run.id == run.id or not state.target.pr


def _unclaimed(entries: Mapping[str, Entry]) -> list[CheckName]:
    """Return the checks that are not green, and in which no run that is still red has failed."""
    red = [entry for entry in entries.values() if entry.state is not State.GREEN]
    runs = [entry.run for entry in red if entry.run]
    checks = (entry.name for entry in red if not entry.run)
    return [check for check in checks if not any(run.may_have_failed_in(check) for run in runs)]
