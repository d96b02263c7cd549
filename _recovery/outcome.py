"""Name the outcome of a recovery: first in the copy, and then on the head that the fix is for."""

from dataclasses import dataclass, field, replace

from parrot._base.console import say
from parrot._base.errors import ParrotError
from parrot._checks.log import Log
from parrot._gate import judge
from parrot._report.result import Fault, Outcome
from parrot._review.head import Head
from parrot._review.reviewer import Reviewer
from parrot._review.verifier import Trial
from parrot._state.history import History, Verdict
from parrot._state.notes import Notes
from parrot._workspace.change import MAX_PATCH_BYTES, Fix, to_patch


@dataclass(frozen=True)
class Ending:
    outcome: Outcome
    fix: Fix = ()
    verified: tuple[str, ...] = ()
    remaining: Log = field(default_factory=Log)
    """What the check still reports, with a partial fix or with the fixes for other checks."""
    left_out: tuple[str, ...] = ()
    """The envs that were not cross-checked, each with the reason."""
    is_private: bool = False
    """True if the fix is to lines that the head does not have."""
    postponed: tuple[Trial, ...] = ()
    """The trials of the fix that have yet to be run: in the copy, and perhaps on the head."""


def ending_in_the_copy(history: History, reviewer: Reviewer, *, has_prior_fixes: bool) -> Ending:
    """Return the outcome for the files as they were tested. A partial fix is cross-checked now."""
    workspace, success = reviewer.workspace, history.success
    if history.tree == workspace.origin:
        if not success:  # the fixes for other checks may have cured some of the first failure
            remaining = history.failure.log if has_prior_fixes else Log()
            return Ending(Outcome.UNHEALED, remaining=remaining)
        return Ending(Outcome.HEALED if has_prior_fixes else Outcome.FLAKY, (), success.verified)
    verdict = success or reviewer.review_the_partial_fix(history)
    fix = workspace.fix_to_commit(history.tree)
    if not fix:
        return _dropped(reviewer.notes, "git would commit none of it")
    if len(to_patch(workspace.repo, fix)) > MAX_PATCH_BYTES:
        return _dropped(reviewer.notes, f"its patch is over {MAX_PATCH_BYTES // 2**20} MiB")
    if verdict.rejection:
        return _dropped(reviewer.notes, verdict.rejection)
    if not success:
        return Ending(Outcome.PARTIAL, fix, verdict.verified, history.failure.log, verdict.left_out)
    postponed = (reviewer.trial_of(history.tree),) if success.is_postponed else ()
    return Ending(
        Outcome.HEALED, fix, success.verified, left_out=success.left_out, postponed=postponed
    )


def _dropped(notes: Notes, reason: str) -> Ending:
    notes.add(f"The fix was dropped: {reason}")
    return Ending(Outcome.UNHEALED)


def ending_on_the_head(
    ending: Ending, head: Head, history: History, reviewer: Reviewer, fault: Fault
) -> Ending:
    """Move the fix to the head and verify it there. One that fails there is only partial."""
    try:
        moved = _moved_and_verified(ending, head, history, reviewer, fault)
    except (ParrotError, OSError) as error:
        reviewer.notes.fail(f"the fix could not be verified on the head: {error}")
        moved = replace(ending, outcome=Outcome.PARTIAL, is_private=True)
    if moved.outcome is ending.outcome:
        return moved
    if fault is Fault.TOGETHER:  # on the head, which passes as it is, the fix would only do harm
        return replace(ending, outcome=Outcome.PARTIAL, verified=(), is_private=True)
    # Beside a check that is still red, "passes" would read as a contradiction.
    return replace(moved, verified=())


def _moved_and_verified(
    ending: Ending, head: Head, history: History, reviewer: Reviewer, fault: Fault
) -> Ending:
    moved = head.trial_of(ending.fix)
    if moved is None:
        return ending
    trial, misfits = moved
    if misfits:
        reviewer.notes.add(
            f"Edits to {', '.join(misfits[:10])} are to lines that the head does not have. "
            "They come from the base branch or from uncommitted work, and need fixing there."
        )
    # What is left out of a fix for the merge would be missing from the merge too.
    is_incomplete = fault is Fault.TOGETHER and misfits
    if is_incomplete or (ending.fix and not trial.fix):
        return replace(ending, outcome=Outcome.PARTIAL, is_private=True)
    # What was verified with more edits than these says nothing about them.
    ending = replace(ending, fix=trial.fix, verified=() if misfits else ending.verified)
    if ending.outcome is Outcome.PARTIAL:
        return ending
    sha, refusals = head.sha[:12], judge(trial.fix, reviewer.sites.policy).refusals
    if refusals:
        verdict = Verdict(history.tree, "; ".join(refusals[:5]))
    elif ending.postponed:
        return replace(ending, postponed=(*ending.postponed, trial))
    else:
        say(f"the tested tree differs from the head, {sha}; verifying the fix there too")
        verdict = reviewer.verifier.verify_all(trial, history)
    if verdict.is_green:
        return replace(ending, verified=ending.verified + verdict.verified)
    why = verdict.rejection or "the check is still red there"
    reviewer.notes.add(f"The fix heals the tested tree, but not the head, {sha}: {why}")
    remaining = verdict.failure.log if verdict.failure else Log()
    return replace(ending, outcome=Outcome.PARTIAL, remaining=remaining)
