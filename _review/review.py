"""Decide what an attempt is worth: the gate, the check itself, then the charm's other envs."""

import os
import time
from dataclasses import replace

from parrot._base.console import count, say
from parrot._base.errors import ParrotError
from parrot._checks.checker import Role
from parrot._checks.compare import is_further, kinds, why_fewer_tests, why_hollow
from parrot._checks.failure import Failure
from parrot._checks.log import Log
from parrot._delivery.stack import Stack
from parrot._gate import Ruling, judge, size_refusal
from parrot._gate.locks import foreign_addresses
from parrot._gate.needed_imports import lost_imports
from parrot._gate.shadows import hidden_modules
from parrot._gate.typos import respelled_names
from parrot._review.check_edits import acceptable, as_rewritten
from parrot._review.cross_check import TRANSIENT_TRIES, Trial, cross_checked
from parrot._review.expectations import prove
from parrot._review.formatter_conflicts import hooks_in_conflict
from parrot._review.look_ahead import has_mended_something, what_is_left, with_hidden_failures
from parrot._review.mirror import is_a_relock
from parrot._review.moved_fix import MovedFix
from parrot._review.refused_edits import explanations, salvage, without_refused
from parrot._review.reliability import why_not_the_cause
from parrot._state.history import Checkpoint, History, Verdict
from parrot._state.run import Run
from parrot._workspace.checkpoints import Tree
from parrot._workspace.fix import difference
from parrot._workspace.workspace import Commit
from parrot.actions._libraries import bump_touched_libraries, is_library

_CHECK_EDIT_PASSES = 3
_SALVAGE_PASSES = 3
_MOST_GATE_SPLITS, _MOST_ENV_SPLITS = 60, 10


def review(run: Run, history: History, *, by_llm: bool, has_helped: bool = False) -> Verdict:
    """Judge the copy's files as they are now. Afterwards they are the verdict's tree.

    `has_helped` says that they mend a fault, which tox may not come as far as to show. If some of
    a rule's edits are refused, the verdict is on the others, provided that those help.
    """
    if not by_llm and history.refused:
        tree, _ = without_refused(run, history, history.tree, run.workspace.snapshot())
        run.workspace.restore(tree)
    verdict = _review(run, history, by_llm, has_helped)
    if not by_llm:
        verdict = _review_the_rest(run, history, verdict) or verdict
    run.workspace.restore(verdict.tree)
    return replace(verdict, rejection=run.notes.redact(verdict.rejection))


def _review(run: Run, history: History, by_llm: bool, has_helped: bool) -> Verdict:
    tree = _with_libpatch(run, history, run.workspace.snapshot())
    verdict = _judge(run, history, tree, by_llm)
    if verdict.failure and run.takes_check_edits:
        verdict = _with_check_edits(run, history, verdict, by_llm)
    if verdict.failure:
        if not by_llm and not has_helped:
            relocks = is_a_relock(history.failure, run.workspace.fix(history.tree, tree))
            is_rewritten = verdict.tree != tree and tree == history.tree
            has_helped = (
                relocks or is_rewritten or _got_past_a_finding(run, history, verdict.failure)
            )
        verdict = replace(verdict, is_progress=_is_progress(run, history, verdict, has_helped))
    if verdict.is_green or verdict.is_progress:
        verdict = _with_experiments(run, history, verdict)
    return _cross_checked(run, history, verdict, by_llm) if verdict.is_green else verdict


def _cross_checked(run: Run, history: History, verdict: Verdict, by_llm: bool = False) -> Verdict:
    verdict = cross_checked(run, _trial(run, history, verdict.tree, by_llm), verdict)
    return replace(verdict, refused_by="env") if verdict.rejection else verdict


def _review_the_rest(run: Run, history: History, verdict: Verdict) -> Verdict | None:
    """Review a rule's fix without its refused edits. Returns None if the rest is of no help."""
    since = history
    if not history.before_llm():  # the edit to blame may be an earlier rule's
        since = replace(history, checkpoints=history.checkpoints[:1])
    for _ in range(_SALVAGE_PASSES):
        if not verdict.refused_by:
            break
        tree = _salvaged(run, since, verdict)
        if tree == since.tree or (tree == history.tree != verdict.tree):
            break
        has_helped = _mends_something(run, since, tree)
        run.workspace.restore(tree)
        verdict = _review(run, since, False, has_helped)
        if verdict.is_green or verdict.is_progress:
            return verdict
    return None


def _salvaged(run: Run, history: History, rejected: Verdict) -> Tree:
    def by_the_gate(tree: Tree) -> str:
        run.workspace.restore(tree)
        trial = _trial(run, history, tree, by_llm=False)
        why = _gate(run, history, trial, tree, by_llm=False).refusals
        return f"that is refused: {why[0]}" if why else ""

    def by_another_env(tree: Tree) -> str:
        return _cross_checked(run, history, Verdict(tree)).rejection

    tree = rejected.tree
    if rejected.refused_by == "gate":
        return salvage(run, history, tree, by_the_gate, by_the_gate(tree), _MOST_GATE_SPLITS)
    return salvage(run, history, tree, by_another_env, rejected.rejection, _MOST_ENV_SPLITS)


def _mends_something(run: Run, history: History, tree: Tree) -> bool:
    """Return whether a finding has gone, though tox may stop at a refused one before it."""
    if history.failure.log.tests:
        return False
    run.workspace.restore(history.tree)
    before = with_hidden_failures(run, history.tree, history.failure).log
    run.workspace.restore(tree)
    is_the_checks_own = bool(history.failure.rewritten) and run.takes_check_edits
    return is_the_checks_own or has_mended_something(run, before, what_is_left(run, tree, before))


def checked(run: Run, history: History, tree: Tree) -> Verdict:
    """The gate and the check alone, for choosing between trees. One of them is then reviewed."""
    run.workspace.restore(tree)
    return _judge(run, history, _with_libpatch(run, history, tree), by_llm=False)


def review_partial(run: Run, history: History) -> Verdict:
    """A fix that leaves the check red must not break another env either."""
    if history.tree not in history.partial_verdicts:
        history.partial_verdicts[history.tree] = _cross_checked(run, history, Verdict(history.tree))
    return history.partial_verdicts[history.tree]


def review_what_is_kept(run: Run, history: History) -> None:
    """End recovery: take from a partial fix what breaks another env, and explain what was left."""
    is_partial = not history.success and history.tree != run.workspace.origin
    if is_partial and not history.before_llm():
        rest = _review_the_rest(run, history, review_partial(run, history))
        if rest and rest.failure:
            last = history.checkpoints[-1]
            history.checkpoints[-1] = Checkpoint(rest.tree, rest.failure, last.made_by, rest.proof)
        run.workspace.restore(history.tree)
    for sentence in explanations(run, history):
        run.notes.add(sentence)


def review_on_head(run: Run, history: History, moved: MovedFix) -> Verdict:
    """Test the very tree that would be pushed."""
    assert run.target
    head = run.target.head[:12]
    say(f"the tested tree differs from the head, {head}; verifying the fix there too")
    if refusals := judge(moved.fix, run.policy).refusals:
        return Verdict(history.tree, "; ".join(refusals[:5]))
    by_llm = history.before_llm() is not None
    under = run.prior_fixes.on_head
    where = f" on {head}" + (" with the other fixes" if under else "")
    trial = Trial(moved.fix, moved.fixed, moved.floor, by_llm, where=where, under=under)
    verdict = _verify(run, history, trial, renamed_tests=None)
    return cross_checked(run, trial, verdict) if verdict.is_green else verdict


def review_footing(run: Run, history: History) -> Verdict:
    """Run the check on the other checks' fixes alone."""
    say("trying the fixes that other checks already have")
    trial = _trial(run, history, history.tree, False)
    verdict = _verify(run, history, replace(trial, where=" with the other fixes"), None)
    run.workspace.restore(history.tree)
    return verdict


def review_on_the_branch(
    run: Run, history: History, stack: Stack, *, has_the_charm_changed: bool
) -> Verdict:
    """Test the fix with commits that have come to the fix branch since it was made."""
    repo, others = stack.repo, stack.without([run.name.key])
    fixed, floor = (Commit(repo.commit(x.tree, [x.head], "The fix")) for x in (stack, others))
    fix, by_llm = difference(repo, others.tree, stack.tree), history.before_llm() is not None
    trial = Trial(fix, fixed, floor, by_llm, where=" on the fix branch", under=others.fix)
    verdict = _verify(run, history, trial, renamed_tests=None)
    if verdict.is_green and has_the_charm_changed:
        return cross_checked(run, trial, verdict)
    return verdict


def _trial(run: Run, history: History, tree: Tree, by_llm: bool) -> Trial:
    origin = run.workspace.origin
    by_llm = by_llm or history.before_llm() is not None
    fix = run.workspace.fix(origin, tree)
    return Trial(fix, tree, origin, by_llm, history.baselines, under=run.prior_fixes.tested)


def _with_libpatch(run: Run, history: History, tree: Tree) -> Tree:
    """Whoever made the fix, a library that it changes needs a new LIBPATCH to be published."""
    workspace = run.workspace
    if not run.rules_with("bump_libpatch"):
        return tree
    if not any(map(is_library, workspace.fix(workspace.origin, tree))):
        return tree
    workspace.restore(tree)
    bump_touched_libraries(run.site(tree, history.failure))
    return workspace.snapshot()


def _judge(run: Run, history: History, tree: Tree, by_llm: bool) -> Verdict:
    """The gate, then the check."""
    trial = _trial(run, history, tree, by_llm)
    ruling = _gate(run, history, trial, tree, by_llm)
    if ruling.refusals:
        return Verdict(tree, "; ".join(ruling.refusals[:5]), refused_by="gate")
    return replace(_verify(run, history, trial, ruling.renamed_tests), tree=tree)


def _gate(run: Run, history: History, trial: Trial, tree: Tree, by_llm: bool) -> Ruling:
    """Judge the tree without running anything. The copy holds it."""
    ruling = judge(trial.fix, run.policy)
    refusals = ruling.refusals
    if trial.by_llm:
        llm_work = run.workspace.fix((history.before_llm() or history).tree, tree)
        refusals += filter(None, [size_refusal(llm_work, run.policy)])
    site = run.site(history.tree, history.failure)
    refusals += [*lost_imports(site, trial.fix), *hidden_modules(site, trial.fix)]
    refusals += foreign_addresses(run.workspace, trial.fix)
    if trial.by_llm:  # a person's rule may rename what it likes
        for name in respelled_names(site, run.workspace.fix(history.tree, tree)):
            refusals.append(f'"{name.word}" in {name.path} is for a person to change: {name.doubt}')
    scratch = os.fsencode(run.workspace.scratch)
    for change in trial.fix:
        if change.after and scratch in change.after.data:
            refusals.append(f"{change.path} holds a path of parrot's private copy")
    if not trial.fix and by_llm and run.workspace.was_ever_changed:
        # That code may have changed what no diff shows, such as a file in the home folder.
        refusals.append("no diff is left, and a pass only after edited code was run proves nothing")
    return ruling


def _with_experiments(run: Run, history: History, verdict: Verdict) -> Verdict:
    """Syntax cannot tell whether a fix is why tests pass, or whether they still test anything."""
    fix = run.workspace.fix(run.workspace.origin, verdict.tree)
    if not fix or not run.can_experiment(history.failure):
        return verdict
    is_an_edit = verdict.tree != history.tree
    if verdict.is_green and is_an_edit and history.failure.log.failed_tests:
        run.workspace.restore(verdict.tree)
        if doubt := why_not_the_cause(run, history, verdict.tree):
            return Verdict(verdict.tree, doubt)
    proof = prove(run, history, verdict, judge(fix, run.policy).former_names)
    if proof is None:
        run.notes.add(
            "The changes to tests were not put to the experiments, since the commands of "
            f"{run.check.env} started no pytest when parrot ran them itself."
        )
        return verdict
    if proof.rejection:
        return Verdict(verdict.tree, proof.rejection)
    lines = (proof.line,) if proof.line and verdict.is_green else ()
    return replace(verdict, verified=verdict.verified + lines, proof=proof)


def _with_check_edits(run: Run, history: History, red: Verdict, by_llm: bool) -> Verdict:
    """If the check has just rewritten files, see whether it fares better with those edits."""
    assert red.failure
    verdict, failure, has_settled = red, red.failure, False
    for _ in range(_CHECK_EDIT_PASSES):  # one hook's edit can give an earlier hook more to do
        tree = as_rewritten(run, verdict.tree)
        if tree != verdict.tree:
            if verdict.tree == run.workspace.origin:
                history.first_check_edits = tree
            tree = acceptable(run, history, verdict.tree, tree, failure)
        elif conflict := hooks_in_conflict(failure.log):
            run.notes.add(conflict)
            break
        if has_settled := tree == verdict.tree:
            break
        say("the check rewrote files itself; running it again with those edits")
        verdict = _judge(run, history, _with_libpatch(run, history, tree), by_llm)
        if not verdict.failure:
            return verdict
        failure = verdict.failure
    # With ruff's `fix = true`, such edits get no further until a formatter has followed them.
    has_fixed_code = has_settled and any(
        c.is_python for c in run.workspace.fix(red.tree, verdict.tree)
    )
    return verdict if has_fixed_code or is_further(red.failure.log, failure.log) else red


def _verify(run: Run, history: History, trial: Trial, renamed_tests: set[str] | None) -> Verdict:
    """Run the failing env. `renamed_tests` is None where the tests are not the first run's."""
    check, fix = run.check, trial.all_edits
    if check.needs_tests:  # a build is packed from the files
        run.workspace.prepare(trial.with_fix)
    try:
        check.deploy(fix, trial.with_fix)
    except ParrotError as error:
        return Verdict(history.tree, f"the fix could not be deployed: {error}")
    log = _run_check(run, history, trial)
    if isinstance(log, Failure):
        return Verdict(history.tree, failure=log)
    for earlier in history.failures:
        if doubt := why_hollow(earlier.log, log, needs_tests=check.needs_tests):
            return Verdict(history.tree, doubt)
        if renamed_tests is not None and (
            doubt := why_fewer_tests(earlier.log, log, renamed_tests)
        ):
            return Verdict(history.tree, doubt)
    if doubt := check.why_not_proof(fix):
        return Verdict(history.tree, doubt)
    if not fix and run.doubtful_files:
        return Verdict(
            history.tree, "it passes, but with files that the failing run may have written"
        )
    line = f"tox -e {check.env} passes{trial.where}"
    if log.tests:
        line += f" ({count(log.tests.passed, 'test')})"
    return Verdict(history.tree, verified=(line + check.what_was_tested(),), output=log.output)


def _run_check(run: Run, history: History, trial: Trial) -> Log | Failure:
    """The log if the check passes."""
    # A network blip is no verdict on new edits. With none, trying again is the rule's business.
    tries_left = 1 if trial.with_fix == history.tree else TRANSIENT_TRIES
    # A pass with no fix exits 0, so not even what the failing run installed may help it.
    # A check that rewrites files is expected to fail again, and is reinstalled only if it does not.
    reinstall = not trial.all_edits and not history.failure.rewritten
    while True:
        say(f"running tox -e {run.check.env}{trial.where}")
        rerun = run.reruns.of_the_check(trial.with_fix, reinstall=reinstall)
        if rerun.passed and (trial.all_edits or reinstall):
            return rerun.log
        if rerun.passed:
            reinstall = True
            continue
        failure = run.check.failure(rerun.log, run.notes.redact)
        tries_left -= 1
        if not tries_left or not run.is_transient(failure):
            return failure
        time.sleep(run.settings.backoff)


def _got_past_a_finding(run: Run, history: History, failure: Failure) -> bool:
    """Behind make or a shell, the next tool's failure looks no further on than the last one's."""
    before, after = history.failure.log, failure.log
    commands = run.site(history.tree, history.failure).red_commands
    is_opaque = bool(commands) and all(each.role in (None, Role.WRAPPER) for each in commands)
    return is_opaque and not before.tests and bool(kinds(before) - kinds(after))


def _is_progress(run: Run, history: History, verdict: Verdict, has_helped: bool) -> bool:
    """Whether a tree that is still red is a better place to go on from."""
    assert verdict.failure
    if verdict.tree == history.tree:  # a retry got past a blip, to the real failure
        return run.is_transient(history.failure) and not run.is_transient(verdict.failure)
    if any(verdict.tree == checkpoint.tree for checkpoint in history.checkpoints):
        return False
    before, after = history.failure.log, verdict.failure.log
    return is_further(before, after) or (
        has_helped and after.commands_passed == before.commands_passed
    )
