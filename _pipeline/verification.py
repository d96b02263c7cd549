"""Run healed checks once more, on fixes that their own healing has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from parrot._base.console import say
from parrot._base.errors import ParrotError
from parrot._checks.failure import Failure
from parrot._checks.log import Log
from parrot._pipeline.batch import Batch
from parrot._pipeline.check_state import CheckState
from parrot._pipeline.copies import copy_for, healer_for
from parrot._report.result import Outcome
from parrot._report.statements import WITH_THE_OTHERS
from parrot._state.history import History
from parrot._workspace.change import Fix, difference

if TYPE_CHECKING:
    from parrot._pipeline.check_healer import CheckHealer
    from parrot._review.verifier import Trial


@dataclass(frozen=True)
class Red:
    """A check that is not green with all the fixes."""

    why: str
    log: Log = field(default_factory=Log)


@dataclass(frozen=True)
class Whole:
    """All the fixes that would be delivered together."""

    fix: Fix
    by_llm: bool
    """True if an LLM may have written any of it, so that it may run only confined."""
    is_on_the_fix_branch: bool = False
    """True if it is about to be pushed with other jobs' commits, so that no env may break."""
    of_other_jobs: Fix = ()


def red_with(whole: Whole, checks: Sequence[CheckState], batch: Batch) -> dict[str, Red]:
    """Return, by key, the checks that are not green with the whole."""
    red: dict[str, Red] = {}
    for of_a_charm, answer in batch.for_each_charm(partial(_of_a_charm, whole, batch), checks):
        if isinstance(answer, ParrotError):
            why = f"it could not be run with the other fixes ({answer})"
            answer = {each.key: Red(why) for each in of_a_charm}
        red |= answer
    return red


def _of_a_charm(whole: Whole, batch: Batch, checks: list[CheckState]) -> dict[str, Red]:
    with copy_for(checks, batch) as copy:
        healers = [healer_for(each, copy, batch) for each in checks]
        first, workspace = healers[0], copy.workspace
        envs = [each.result.env for each in checks]
        to_confine = () if whole.is_on_the_fix_branch else envs
        tree, known = workspace.as_found, copy.first_failures
        obstacle = whole.by_llm and first.confinement.begin(tree, known, to_confine)
        if obstacle:
            raise ParrotError(f"they hold an LLM's code, and {obstacle}")
        where = " on the fix branch" if whole.is_on_the_fix_branch else WITH_THE_OTHERS
        trial = first.trial_of_commits(whole.fix, whole.of_other_jobs, where)
        if len(checks) > 1:
            say(f"running {' and '.join(envs)} with all the fixes")
            first.reruns.side_by_side(trial.with_fix, envs)
        verdicts = {healer.state.key: _why_red(healer, trial, whole) for healer in healers}
        return {key: red for key, red in verdicts.items() if red}


def _why_red(healer: "CheckHealer", trial: "Trial", whole: Whole) -> Red | None:
    state, env = healer.state, healer.state.result.env
    seen = healer.reruns.seen(trial.with_fix, env)
    if seen and not seen.passed and state.result.outcome is not Outcome.HEALED:
        return _red(state, seen.log)  # only a healed check gets a second run, and alone
    history = History.starting_at(healer.workspace.origin, state.failure or Failure(Log()))
    verdict = healer.verifier.verify(trial, history)
    if verdict.is_green and whole.is_on_the_fix_branch and _has_its_charm_changed(healer, whole):
        verdict = healer.verifier.cross_check(trial, verdict)
    if verdict.failure:
        return _red(state, verdict.failure.log)
    return Red(verdict.rejection) if verdict.rejection else None


def _has_its_charm_changed(healer: "CheckHealer", whole: Whole) -> bool:
    """Return whether the charm's files differ from those on which its fix was cross-checked."""
    result = healer.state.result
    trees = healer.tree_with(result.whole_fix), healer.tree_with(whole.fix)
    return bool(difference(healer.workspace.repo, *trees, result.charm_path))


def _red(state: CheckState, log: Log) -> Red:
    first = "".join(f" ({found})" for found in log.diagnostics[:1])
    return Red(f"{state.result.title} fails with all of them{first}", log)
