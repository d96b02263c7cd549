"""Start from the CI run that failed, and hold each of parrot's first runs against it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from parrot._base.charm import Charm
from parrot._base.errors import ParrotError, SetupError
from parrot._base.options import under_actions
from parrot._checks.charm_libs import absent_libraries
from parrot._checks.failure import Failure
from parrot._checks.needs import Supply, needs_of
from parrot._ci.answer import answer_the_run, explain_the_run, holding_back_no_fix
from parrot._ci.causes import Kind
from parrot._ci.reproduction import difference, is_hidden_by_formatting, python_of, shares_a_finding
from parrot._delivery.branch_state import scratch_branch_state
from parrot._pipeline.batch import Batch, by_charm
from parrot._pipeline.check_state import CheckState
from parrot._pipeline.failed_run import FailedRun, InCI, Suspicion
from parrot._report.result import Obstacle
from parrot._workspace.inputs import with_inputs
from parrot._workspace.repo import Repo

_HOW_TO_MATCH_CI = (
    "If CI prepares something before this check, list those commands under `setup` in "
    "[tool.parrot], or add the steps to parrot's job."
)


def read_the_failed_run(batch: Batch) -> FailedRun | None:
    """Read and explain the run's failed jobs. Return None if there is no run, or it is unread."""
    target, redact = batch.target_of_the_run, batch.notes.redact
    if not target or not target.run or not target.run.has_failed or not batch.start:
        return None
    with scratch_branch_state(batch.start.checkout, target, batch.request.signing) as state:
        explanation = explain_the_run(state, redact)
        if batch.is_for_a_forge and not target.is_fix_branch:
            with holding_back_no_fix(redact):
                answer_the_run(state, redact, explanation)
    jobs, rows = explanation
    return FailedRun(jobs, rows, target.base_branch) if jobs else None


def require_the_runs_commit(batch: Batch) -> None:
    """Raise SetupError unless the checkout is at the run's commit, or at a merge of it."""
    start, target = batch.start, batch.target_of_the_run
    assert start and target
    parents = Repo(start.checkout.root).commit_text(start.head).parents
    if start.head != target.head and not (target.head in parents and len(parents) > 1):
        raise SetupError(
            f"nothing was run: that run tested {target.head[:12]}, and this checkout is at "
            f"{start.head[:12]}; check that commit out, or run `parrot fix` without --run"
        )


def compare_with_ci(batch: Batch, suspicions: Mapping[Charm, Suspicion]) -> None:
    """Leave as red only the checks that fail as they did in CI, so that no other is healed."""
    for checks in by_charm(batch.checks):
        suspicion = suspicions[checks[0].first.check.charm]
        loose_ends = suspicion.loose_ends([each.result.env for each in checks])
        for state in checks:
            if state.result.env in suspicion.envs:
                _compare(state, _read_as(state, suspicion.envs[state.result.env]), batch)
            elif state.failure and suspicion.unread:  # so there is nothing to compare it with
                state.ci_jobs = tuple(job.name for job in suspicion.unread)
            elif state.failure:
                possible = suspicion.possible.get(state.result.env, ())
                _keep_if_reported(state, possible, loose_ends, batch)
            elif not state.result.is_green:  # it could not be run
                state.ci_jobs = tuple(job.name for job in suspicion.jobs)


def _read_as(state: CheckState, failures: Sequence[InCI]) -> list[InCI]:
    """Return CI's failures, with the output of a command check read as parrot's own run was."""
    check, redact = state.first.check, state.notes.redact
    if not check.command:
        return list(failures)
    prefix = re.compile(rf"(?<![\w./-]){re.escape(state.first.charm_dir)}/")
    logs = (check.read_text(prefix.sub("", each.log.output), redact) for each in failures)
    return [replace(each, log=log) for each, log in zip(failures, logs, strict=True)]


def _compare(state: CheckState, failures: Sequence[InCI], batch: Batch) -> None:
    """Compare a check with the jobs that failed in it, as several of a matrix can."""
    here = state.failure.log if state.failure else None
    if state.result.is_green and all(each.is_transient for each in failures):
        return
    logs = [each.log for each in failures]
    alike = [each for each in failures if here and not difference(each.log, here, logs)]
    if here and not alike:
        alike = [e for e in failures if e.formats_first and is_hidden_by_formatting(e.log, here)]
        if alike:
            state.notes.add(
                "CI formats the code before this check, and parrot does not. "
                "So the check may also report what that formatting hides in CI."
            )
    state.ci_jobs = tuple(each.job.name for each in alike or failures)
    in_ci = next((each for each in failures if not each.is_transient), failures[0])
    could_not_run = "" if here else state.result.obstacle_reason
    if alike or (could_not_run and in_ci.job.cause.kind is Kind.SET_UP):
        return
    sentences = [could_not_run or difference(in_ci.log, here, logs)]
    if not could_not_run:
        sentences += _what_differs(state, in_ci, batch)
    reason = state.notes.redact("\n".join(sentences))
    state.notes.add(reason)
    state.failure = None
    state.result = replace(
        state.showing(Failure(in_ci.log)), obstacle=Obstacle.NOT_REPRODUCED, obstacle_reason=reason
    )


def _keep_if_reported(
    state: CheckState, possible: Sequence[InCI], loose_ends: Sequence[InCI], batch: Batch
) -> None:
    """Drop a red check that parrot only guessed at, unless a job has failed as it does."""
    assert state.failure
    log = state.failure.log
    alike = [each for each in _read_as(state, possible) if not difference(each.log, log)]
    others = (*loose_ends, *_read_as(state, [*possible, *loose_ends]))
    alike = alike or [each for each in others if shares_a_finding(each.log, log)]
    state.ci_jobs = tuple(dict.fromkeys(each.job.name for each in alike))
    if not alike:
        batch.checks.remove(state)
        batch.not_run.append(
            f"{state.label}: {state.result.title} fails in parrot's run, and is left alone: "
            "no job of CI failed in that way"
        )


def _what_differs(state: CheckState, in_ci: InCI, batch: Batch) -> Iterator[str]:
    """Yield a sentence for each thing that parrot's run lacks, or has and CI's did not."""
    target, start = batch.target_of_the_run, state.start
    assert target
    yield from _missing(state)
    absent = absent_libraries(state.first.check.charm.path)
    if absent:
        yield f"Parrot's run lacked the libraries {', '.join(each.name for each in absent[:5])}."
    theirs = python_of(in_ci.log.output)
    if theirs and state.python and theirs != state.python:
        yield f"CI used Python {theirs}, and parrot {state.python}."
    edited = start.edited.keys() - with_inputs(start, batch.environ).inputs
    if not under_actions(batch.environ) and (edited or start.staged):
        yield "The checkout has uncommitted changes, which CI did not test."
    if target.pr and start.head == target.head:
        yield f"CI tested the merge with {target.base_branch}, and parrot this branch alone."
    if in_ci.log.failed_tests and not state.failure:
        yield "A test may also be flaky."
    yield _HOW_TO_MATCH_CI


def _missing(state: CheckState) -> list[str]:
    """Return a sentence for each thing that the check plainly needs, and this machine lacks."""
    env = state.result.env
    try:
        needs = needs_of(state.first.check.executor, [env])
    except ParrotError:
        return []
    missing = (need for need in needs if need.supply is Supply.MISSING)
    return [need.sentence for need in missing if env in need.envs or not need.envs]
