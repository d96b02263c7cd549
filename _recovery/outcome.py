"""When recovery is over: name the outcome, and build the Result."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise

from parrot._agents.transcript import Transcript
from parrot._base.errors import ParrotError
from parrot._base.settings import Deliver
from parrot._checks.log import Log
from parrot._delivery.context import Target
from parrot._gate import judge
from parrot._gate.needed_imports import lost_side_effects
from parrot._gate.unproven import changes_to_tests
from parrot._pipeline.conclude import unhealed
from parrot._recovery.remedies import files_out_of_reach, hidden_fixers, spelling_remedies
from parrot._report import statements
from parrot._report.result import Attempt, Fault, Obstacle, Outcome, Result, summarise
from parrot._review.look_ahead import with_hidden_failures
from parrot._review.moved_fix import moved_to_the_head
from parrot._review.review import review_on_head, review_partial
from parrot._state.history import History
from parrot._state.memory import EARLIER_FIX
from parrot._state.run import Run
from parrot._workspace.change import MAX_PATCH_BYTES, Fix, joined
from parrot._workspace.fix import applied, is_within, to_patch
from parrot.actions._libraries import raises_libpatch


@dataclass(frozen=True)
class _Ending:
    outcome: Outcome
    fix: Fix = ()
    verified: tuple[str, ...] = ()
    remaining: Log = field(default_factory=Log)
    left_out: tuple[str, ...] = ()
    is_private: bool = False
    """The fix is to lines that are not on the head."""


def settle(
    run: Run, history: History, transcript: Transcript, fault: Fault = Fault.UNKNOWN
) -> Result:
    ending = _in_the_copy(run, history)
    proof = history.checkpoints[-1].proof
    shown = history.failure if ending.outcome is Outcome.PARTIAL else history.failures[0]
    has_a_fix = bool(ending.fix) or ending.outcome is Outcome.HEALED
    head = _head_to_fix(run)
    if has_a_fix and head and run.target:
        ending = _on_the_head(run, history, ending, run.target, fault)
    is_on_the_head = bool(head) and not ending.is_private
    floor = run.prior_fixes.on_head if is_on_the_head else run.prior_fixes.tested
    verified_tree = ""
    if ending.outcome is Outcome.HEALED:
        bottom = head or run.workspace.tree_as_tested()
        verified_tree = applied(run.workspace.repo, joined(floor, ending.fix), bottom)
    is_flaky = ending.outcome is Outcome.FLAKY
    for caveat in run.check.caveats(is_flaky=is_flaky):
        run.notes.add(caveat)
    if ending.outcome is Outcome.HEALED and run.doubtful_files:
        run.notes.add(
            "The fix was verified beside files that no commit holds, and that the failing run may "
            f"have written: {', '.join(run.doubtful_files[:5])}."
        )
    credited = _contributions(run, history, ending.fix)
    flags = _flags(run, history, credited, ending.fix, floor) if ending.fix else []
    if is_flaky:
        credited = history.attempts[-1:]
    rules = [rule for attempt in credited for rule in attempt.stands_for or [attempt.rule]]
    if any(attempt.rule == EARLIER_FIX for attempt in credited) and not transcript.requests:
        run.notes.add(
            "The fix comes from an earlier run. It was reviewed again, and no LLM was asked."
        )
    if any(map(raises_libpatch, ending.fix)):
        rules += run.rules_with("bump_libpatch")[:1]
    if not history.success:
        _advise(run, history)
    failures = list(filter(None, (history.as_tested, *history.failures)))
    found = (each for failure in failures for each in failure.log.diagnostics)
    memory = run.memory
    is_hopeless = not history.success and (history.gave_up or memory.has_been_asked)
    redact = run.notes.redact
    return replace(
        unhealed(run.first, shown),
        outcome=ending.outcome,
        head=run.target.head if run.target else "",
        fix=ending.fix,
        under=_in_the_charm(run, floor) if has_a_fix else (),
        verified_tree=verified_tree,
        files=summarise(ending.fix),
        fault=fault,
        base_branch=run.target.base_branch if run.target else "",
        by_llm=any(attempt.by_llm for attempt in credited),
        by_python_action=any(r.is_learned and r.scripts for r in run.rules if r.name in rules),
        guidance=memory.guidance_digest,
        gave_up_on=memory.question if is_hopeless else "",
        patch_is_private=ending.is_private,
        rules=list(dict.fromkeys(rules)),
        rule_origins={name: redact(origin) for name in rules if (origin := _origin(run, name))},
        flags=list(dict.fromkeys(map(redact, flags))),
        changed_expectations=proof.changed_expectations if proof and ending.fix else (),
        last_words=next((each.last_words for each in reversed(credited) if each.last_words), ""),
        verified=ending.verified,
        left_out=ending.left_out,
        diagnostics=list(dict.fromkeys(found)),
        more_diagnostics=max(failure.log.unlisted for failure in failures),
        remaining=ending.remaining.diagnostics,
        more_remaining=ending.remaining.unlisted,
        attempts=list(history.attempts),
        observations=list(memory.observations if memory.has_been_asked else transcript.findings),
        live_commands=[redact(command) for command in run.check.outside_changes()],
        models=list(transcript.llms),
        llm_calls=transcript.requests,
        tokens=transcript.tokens,
        cached_tokens=transcript.cached_tokens,
        tox_runs=run.reruns.count,
        obstacle=_obstacle(run, history),
    )


def _contributions(run: Run, history: History, fix: Fix) -> list[Attempt]:
    """Return the attempts that have an edit in the fix, less their flags on files that it lacks.

    A later attempt may have undone an edit, and the head may not have the lines for one.
    """
    delivered, attempts = {change.path for change in fix}, []
    for old, new in pairwise(history.checkpoints):
        edited = set(run.workspace.checkpoints.differences(old.tree, new.tree))
        if new.made_by and edited & delivered:
            flags = tuple(
                flag
                for flag in new.made_by.flags
                if _names_any(run, flag, delivered) or not _names_any(run, flag, edited)
            )
            attempts.append(replace(new.made_by, flags=flags))
    return attempts


def _names_any(run: Run, flag: str, paths: set[str]) -> bool:
    prefix = f"{run.policy.charm_dir}/"
    words = {word.rstrip(".").removeprefix(prefix) for word in re.split(r"[\s,:;`]+", flag)}
    return any(path.removeprefix(prefix) in words for path in paths)


def _flags(
    run: Run, history: History, credited: Sequence[Attempt], fix: Fix, floor: Fix
) -> list[str]:
    """Return what a reviewer should look at in the fix as it is delivered, on top of `floor`."""
    proof = history.checkpoints[-1].proof
    flags = list(proof.flags[:1] if proof else changes_to_tests(fix, run.policy))
    flags += (flag for attempt in credited for flag in attempt.flags)
    flags += judge(fix, run.policy).flags
    run.workspace.restore(history.tree)
    flags += lost_side_effects(run.site(history.tree, history.failure), fix)
    # There can be one for each test, and a page shows only the first flags.
    flags += proof.flags[1:] if proof else ()
    return [
        flag for flag in flags if statements.holds(flag, run.policy.charm_dir, joined(floor, fix))
    ]


def _obstacle(run: Run, history: History) -> Obstacle:
    if history.success:
        return Obstacle.NONE
    if run.is_of_the_set_up(history.failure):
        return Obstacle.SET_UP
    return Obstacle.LLM if history.llm_has_failed else Obstacle.NONE


def _origin(run: Run, name: str) -> str:
    rule = run.library.rules.get(name)
    if not rule or not rule.is_learned:
        return ""
    return str(rule.spec.origin or "its file does not say where it came from")


def _head_to_fix(run: Run) -> str:
    """Empty if the fix is for the files as they were tested."""
    return run.target.head if run.target and run.options.deliver is not Deliver.LOCAL else ""


def _in_the_charm(run: Run, fix: Fix) -> Fix:
    return tuple(change for change in fix if is_within(change.path, run.policy.charm_dir))


def _advise(run: Run, history: History) -> None:
    log = history.failure.log
    if names := run.unfetched_libraries(history.failure):
        run.notes.add(
            f"charmcraft.yaml lists {', '.join(names[:5])}, which lib/ lacks. "
            "Run `charmcraft fetch-libs` before the check."
        )
    if log.diagnostics and not log.tests:
        run.workspace.restore(history.tree)
        with suppress(ParrotError):  # tox could not be asked where the check runs
            site = run.site(history.tree, with_hidden_failures(run, history.tree, history.failure))
            for remedy in (
                *files_out_of_reach(site),
                *spelling_remedies(site),
                *hidden_fixers(site),
            ):
                run.notes.add(remedy)


def _in_the_copy(run: Run, history: History) -> _Ending:
    workspace, success = run.workspace, history.success
    if history.tree == workspace.origin:
        if not success:
            return _Ending(Outcome.UNHEALED)
        prior_fixes = run.prior_fixes
        helped = (
            _in_the_charm(run, prior_fixes.on_head) if run.is_for_the_base else prior_fixes.tested
        )
        return _Ending(Outcome.HEALED if helped else Outcome.FLAKY, (), success.verified)
    fix = workspace.fix_to_commit(history.tree)
    if not fix:
        return _dropped(run, "git would commit none of it")
    if len(to_patch(workspace.repo, fix)) > MAX_PATCH_BYTES:
        return _dropped(run, f"its patch is over {MAX_PATCH_BYTES // 2**20} MiB")
    if success:
        return _Ending(Outcome.HEALED, fix, success.verified, left_out=success.left_out)
    verdict = review_partial(run, history)
    if verdict.rejection:
        return _dropped(run, verdict.rejection)
    return _Ending(Outcome.PARTIAL, fix, verdict.verified, history.failure.log, verdict.left_out)


def _dropped(run: Run, reason: str) -> _Ending:
    run.notes.add(f"The fix was dropped: {reason}")
    return _Ending(Outcome.UNHEALED)


def _on_the_head(
    run: Run, history: History, ending: _Ending, target: Target, fault: Fault
) -> _Ending:
    try:
        moved = _moved_and_verified(run, history, ending, target, fault)
    except (ParrotError, OSError) as error:
        run.notes.fail(f"the fix could not be verified on the head: {error}")
        moved = replace(ending, outcome=Outcome.PARTIAL, is_private=True)
    if moved.outcome is ending.outcome:
        return moved
    if fault is Fault.TOGETHER:  # on the head, which passes as it is, the fix would only do harm
        return replace(ending, outcome=Outcome.PARTIAL, verified=(), is_private=True)
    # Beside a check that is still red, "passes" would read as a contradiction.
    return replace(moved, verified=())


def _moved_and_verified(
    run: Run, history: History, ending: _Ending, target: Target, fault: Fault
) -> _Ending:
    moved = moved_to_the_head(run, target, ending.fix)
    if moved is None:
        return ending
    if moved.left_out:
        run.notes.add(
            f"Edits to {', '.join(moved.left_out[:10])} are to lines that the head does not have. "
            "They come from the base branch or from uncommitted work, and need fixing there."
        )
    # What is left out of such a fix would be missing from the merge too.
    is_incomplete = fault is Fault.TOGETHER and moved.left_out
    if is_incomplete or (ending.fix and not moved.fix):
        return replace(ending, outcome=Outcome.PARTIAL, is_private=True)
    # What was verified with more edits than these says nothing about them.
    ending = replace(ending, fix=moved.fix, verified=() if moved.left_out else ending.verified)
    if ending.outcome is Outcome.PARTIAL:
        return ending
    verdict = review_on_head(run, history, moved)
    if verdict.is_green:
        return replace(ending, verified=ending.verified + verdict.verified)
    why = verdict.rejection or "the check is still red there"
    run.notes.add(f"The fix heals the tested tree, but not the head, {target.head[:12]}: {why}")
    remaining = verdict.failure.log if verdict.failure else Log()
    return replace(ending, outcome=Outcome.PARTIAL, remaining=remaining)
