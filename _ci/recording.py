"""Put a run into the ledger, and draw the conclusions from what has failed before.

A test that failed then and passes now, on the same commit, is a flake. A check needs its fix no
longer once the jobs that failed in it pass. The action does this for a green run with nothing
installed, so only the standard library may be imported.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from parrot._base.errors import Outdated
from parrot._base.redact import Redactor
from parrot._delivery.branch_state import BranchState
from parrot._delivery.ci_run import CIRun, RunRecord, is_the_same_job, passed_and_others
from parrot._delivery.delivery import tidy
from parrot._delivery.forge import DeliveryError
from parrot._delivery.hosts import GitHub
from parrot._delivery.ledger import Entry, State
from parrot._report.job_rows import JobRow


@dataclass(frozen=True)
class Passes:
    """What passed in a run, by the names of its jobs."""

    jobs: Collection[str] = ()
    others: Collection[str] = ()
    """The jobs that failed, were cancelled or were skipped."""
    envs: Mapping[str, Collection[str]] = field(default_factory=dict)
    """The tox envs that passed within each job that failed."""
    tests: Mapping[str, Collection[str]] = field(default_factory=dict)


def earlier_record(state: BranchState, entries: Mapping[str, Entry]) -> RunRecord | None:
    """Return the record of the target's run, if it has one. Raise Outdated if a later run has."""
    run = state.target.run
    assert run
    entry = entries.get(run.name.key)
    if not entry or not entry.run or entry.head != state.target.head:
        return None
    if (entry.run.id, entry.run.attempt) > (run.id, run.attempt):
        raise Outdated(f"a later run of {run.workflow} has replaced this one")
    return entry.run if (entry.run.id, entry.run.attempt) == (run.id, run.attempt) else None


def record_failure(
    state: BranchState, record: RunRecord, passes: Passes, redact: Redactor, *, may_comment: bool
) -> None:
    """Record a run that has failed, and show its jobs in the comment."""
    entries = state.entries()
    _Recorder(state, entries, passes).record(record, redact)
    state.show(create=may_comment and bool(record.jobs))
    if not entries:
        with suppress(DeliveryError):  # the next new branch that fails tries again
            state.ledger.prune_other_branches()


def record_pass(state: BranchState, redact: Redactor) -> None:
    """Record a run that has passed, unless parrot knows of nothing that is red."""
    run, entries = state.target.run, state.entries()
    assert run
    is_all_green = all(entry.state is State.GREEN for entry in entries.values())
    # The job for an earlier attempt may be yet to come, and must then find this one.
    if (is_all_green and run.attempt == 1) or earlier_record(state, entries):
        return
    earlier = entries.get(run.name.key)
    if (earlier and earlier.head == state.target.head) or state.is_current():
        recorder = _Recorder(state, entries, _passes_of(state, run, redact))
        recorder.record(RunRecord(run.id, run.attempt), redact)
        state.show(create=False)


def _passes_of(state: BranchState, run: CIRun, redact: Redactor) -> Passes:
    """Return which jobs of a green run passed, or none if the forge will not say."""
    with suppress(DeliveryError):
        if isinstance(state.forge, GitHub):
            return Passes(*passed_and_others(state.forge.jobs(run.id, run.attempt), redact))
    return Passes()


class _Recorder:
    """Compares one run with the ledger as it was before."""

    def __init__(self, state: BranchState, entries: Mapping[str, Entry], passes: Passes) -> None:
        assert state.target.run
        self._state, self._run, self._passes = state, state.target.run, passes
        self._entries = entries
        self._earlier = self._entries.get(self._run.name.key)

    def record(self, record: RunRecord, redact: Redactor) -> None:
        state, run = self._state, self._run
        if not state.target.fork:  # whose logs anyone can write
            state.flakes.add(self._flaky_tests(), state.target.head)
        colour = State.GREEN if run.has_passed else State.RED
        own = Entry(run.name, state.target.head, colour, place=state.place, run=record)
        state.record([(entry, ()) for entry in (*self._superseded(), own)])
        red = (entry for entry in self._entries.values() if entry.state is not State.GREEN)
        mended = [entry.name for entry in red if not entry.run and self._is_mended(entry)]
        if mended:
            tidy(state, mended, redact)

    @property
    def _failed_before(self) -> Sequence[JobRow]:
        return self._earlier.run.jobs if self._earlier and self._earlier.run else ()

    def _flaky_tests(self) -> list[str]:
        """Return the tests that pass now, if the workflow's last failure was on the same code."""
        earlier, target = self._earlier, self._state.target
        if not earlier or not earlier.run or earlier.head != target.head:
            return []
        if target.pr and earlier.run.id != self._run.id:  # which tested another merge
            return []
        return [
            test
            for job in self._failed_before
            for test in job.tests
            if self._has_passed(job.name) or test in self._passes.tests.get(job.name, ())
        ]

    def _superseded(self) -> list[Entry]:
        """Return, as green, this workflow's runs of older commits for other events."""
        own, head = self._run.name, self._state.target.head
        return [
            Entry(entry.name, head, State.GREEN, run=replace(entry.run, jobs=()))
            for entry in self._entries.values()
            if entry.run and entry.state is not State.GREEN and entry.head != head
            if entry.name != own and entry.name.charm_path == own.charm_path
        ]

    def _has_passed(self, job: str) -> bool:
        """Return whether a job of this workflow passed. A green PR may no longer have the job."""
        passes = self._passes
        is_gone = job not in passes.others and (bool(self._state.source) or not passes.jobs)
        return job in passes.jobs or (self._run.has_passed and is_gone)

    def _is_mended(self, check: Entry) -> bool:
        """Return whether this run shows that CI no longer fails in a check."""
        run, name = self._run, check.name
        if not check.failed_in:
            jobs = [job.name for job in self._failed_before if job.names(name)]
            if not jobs:
                return run.has_passed and self._unread_failures() == [run.name.key]
        elif check.failed_in.path != run.path:  # as for the base, which may call the same jobs
            return not self._state.source and all(
                any(is_the_same_job(job, other) for other in self._passes.jobs)
                for job in check.failed_in.jobs
            )
        elif self._state.source and run.event not in (check.failed_in.event, "pull_request"):
            return False  # it has not tested the merge
        else:
            jobs = check.failed_in.jobs
        return all(
            self._has_passed(job) or name.check in self._passes.envs.get(job, ()) for job in jobs
        )

    def _unread_failures(self) -> list[str]:
        """Return the keys of the red runs whose jobs are not known. Any check may be theirs."""
        red = (entry for entry in self._entries.values() if entry.state is not State.GREEN)
        return [entry.name.key for entry in red if entry.run and not entry.run.jobs]
