"""A red check, in its private copy: recall, blame, recover, review, deliver, learn."""

from dataclasses import replace

from parrot._agents.agent import BuiltinAgent
from parrot._agents.aider_agent import AiderAgent
from parrot._base.console import say
from parrot._base.errors import ParrotError
from parrot._checks.failure import Failure
from parrot._learning.learn import learn
from parrot._pipeline.conclude import Mended, unhealed, up_to_date
from parrot._pipeline.deliver import Handover
from parrot._pipeline.recall import on_the_fix_branch, with_memory
from parrot._recovery.outcome import settle
from parrot._recovery.recovery import Recovery
from parrot._report import explain
from parrot._report.result import Fault, Outcome, Result
from parrot._review.blame import Blame, is_only_the_bases, run_for_the_base, whose_fault
from parrot._runner import MARKED, parrot
from parrot._state.history import History
from parrot._state.memory import EarlierFix
from parrot._state.run import Run

_MOST_ROUNDS = 4
_AGENTS = {"builtin": BuiltinAgent, "aider": AiderAgent}


def mend(run: Run, failure: Failure) -> Mended:
    run = with_memory(run, failure)  # 1. Recall.
    if run.memory.veto:
        return _report(run, failure, left_alone=run.memory.veto)
    run.early_word.give_if_slow()
    blame = whose_fault(run, failure)  # 2. Blame.
    if not blame.on_the_base:
        return _heal(run, failure, blame.fault)
    on_base = _mend_the_base(run, blame)
    if is_only_the_bases(run, failure, blame, on_base):
        return replace(_report_the_base(run, failure, on_base), on_the_base=on_base)
    if on_base:
        fixes = (*run.memory.fixes, *EarlierFix.of(on_base))
        run = replace(run, memory=replace(run.memory, fixes=fixes))
    mended = _heal(run, failure, Fault.BOTH, on_base.pr_url if on_base else None)
    return replace(mended, on_the_base=on_base)


def _heal(run: Run, failure: Failure, fault: Fault, base_pr_url: str | None = None) -> Mended:
    """It takes another round whenever a sibling job has pushed a fix that this one does not fit."""
    agent, notes = _AGENTS[run.settings.agent](parrot, run.settings, run.notes), run.notes
    for round_number in range(1, _MOST_ROUNDS + 1):
        run = on_the_fix_branch(run, failure, after_a_race=round_number > 1)
        recovery = Recovery(run, parrot, failure, agent)
        with parrot.driven_by(recovery, run.settings, run.workspace.scratch):
            with notes.catching():
                recovery.recover(MARKED[run.check.collection])  # 3. Recover, 4. review.
            result = settle(run, recovery.history, agent.transcript, fault)
            result = replace(result, base_pr_url=base_pr_url)
            handover = Handover(run, recovery.history)
            sent = handover.send(result, may_heal_again=round_number < _MOST_ROUNDS)  # 5. Deliver.
            if sent:
                with notes.catching():
                    sent = learn(recovery, sent)  # 6. Learn.
        if sent:
            return Mended(handover.finish(sent), *handover.edits)
        fixes = (*EarlierFix.of(result), *run.memory.fixes)
        run = replace(run, memory=replace(run.memory, fixes=fixes))
    raise AssertionError("the last round always delivers")


def _mend_the_base(run: Run, blame: Blame) -> Result | None:
    """Every PR that meets the fault comes to the same fix PR, and only the first pays for it."""
    assert blame.on_the_base
    try:
        if not (base := run_for_the_base(run)):
            return None
        say("the base fails in the same way; healing it there")
        base = with_memory(base, blame.on_the_base)
        if base.memory.veto:
            run.notes.add(f"The base is left alone. {base.memory.veto}")
            return None
        result = up_to_date(
            base.first, _heal(base, blame.on_the_base, Fault.UNKNOWN).result, base.notes
        )
    except ParrotError as error:
        run.notes.add(f"The base could not be healed: {error}")
        return None
    explain.save(result, base.notes.output, base.notes.redact)
    if base.notes.problem:
        run.notes.add(f"The fix for the base was not delivered: {base.notes.problem}")
    if result.is_green:
        run.notes.add("The check passes on the base's newest commit, so update this branch.")
    return result


def _report_the_base(run: Run, failure: Failure, on_base: Result | None) -> Mended:
    if not on_base:
        return _report(run, failure, fault=Fault.BASE)
    is_healed = on_base.outcome is Outcome.HEALED
    return _report(
        run,
        failure,
        on_base,
        fault=Fault.BASE,
        outcome=Outcome.HEALED if is_healed else Outcome.UNHEALED,
        pr_url=on_base.pr_url,
        base_pr_url=on_base.pr_url,
        notes=() if is_healed else on_base.notes,
        observations=() if is_healed else on_base.observations,
        obstacle=on_base.obstacle,
    )


def _report(run: Run, failure: Failure, on_base: Result | None = None, **fields: object) -> Mended:
    """For a failure that gets no fix on this branch."""
    assert run.target
    result = replace(
        unhealed(run.first, failure),
        head=run.target.head,
        base_branch=run.target.base_branch,
        guidance=run.memory.guidance_digest if run.memory.veto else "",
        tox_runs=run.reruns.count,
        **fields,
    )
    if on_base:
        result = result.offering(on_base)
    history = History.starting_at(run.workspace.origin, failure)
    return Mended(Handover(run, history).send(result) or result)
