"""Answer a failed run on the forge: explain each job, and rerun what was only unlucky.

This runs none of the charm's code, and takes nothing from another job's artifact.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from parrot._base.console import say
from parrot._base.errors import Outdated, ParrotError
from parrot._base.redact import Redactor
from parrot._ci.job_commands import with_their_commands
from parrot._ci.jobs import Jobs, read_jobs
from parrot._ci.recording import Passes, earlier_record, record_failure
from parrot._ci.rows import describe
from parrot._ci.unlucky import rerun_if_unlucky
from parrot._delivery.branch_state import BranchState, HeadMoved
from parrot._delivery.ci_run import RunRecord
from parrot._report.job_rows import JobRow, plain_lines


class Explanation(NamedTuple):
    jobs: Jobs | None
    """The run's jobs, or None if they could not be read."""
    rows: Sequence[JobRow]


def explain_the_run(state: BranchState, redact: Redactor) -> Explanation:
    """Read the failed jobs of the target's run, and print the cause of each."""
    target = state.target
    assert target.run
    jobs = read_jobs(target.host, target.run, redact)
    jobs = with_their_commands(jobs, state) if jobs else None
    rows = describe(jobs, target, state.flakes) if jobs else []
    say("\n".join(plain_lines(rows, target.base_branch)))
    return Explanation(jobs, rows)


def answer_the_run(
    state: BranchState, redact: Redactor, explanation: Explanation | None = None
) -> RunRecord:
    """Rerun the jobs if that is due, and put them into the comment, unless an earlier job has."""
    run = state.target.run
    assert run
    state.require_current_pr()
    known = earlier_record(state, state.entries())
    if known and known.jobs:
        if state.comment and not state.comment.copies():  # that job could not post it
            state.show(create=_is_wanted(state))
        return known
    jobs, rows = explanation or explain_the_run(state, redact)
    is_wanted = bool(rows) and _is_wanted(state)
    was_rerun = is_wanted and rerun_if_unlucky(state, jobs.failed if jobs else ())
    record = RunRecord(run.id, run.attempt, rows, was_rerun)
    record_failure(state, record, _passes(jobs), redact, may_comment=is_wanted)
    return record


@contextmanager
def holding_back_no_fix(redact: Redactor) -> Iterator[None]:
    """Only warn of an error in answering a run, so that healing and delivery go on."""
    try:
        yield
    except HeadMoved:
        pass  # which delivery reports
    except Outdated:  # a later run of the same commit has its own answer
        raise
    except ParrotError as error:
        say(redact(f"warning: the comment may lack the run's jobs: {error}"))


def _is_wanted(state: BranchState) -> bool:
    return not state.feedback(state.fix_pulls("open", "closed")).skipped_by


def _passes(jobs: Jobs | None) -> Passes:
    if not jobs:
        return Passes()
    return Passes(
        jobs.passed,
        {job.name for job in jobs.failed},
        {job.name: job.log.passed_envs for job in jobs.failed if job.log},
        {job.name: job.passed_tests for job in jobs.failed},
    )
