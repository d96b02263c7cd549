"""After a final green: find the rule behind an LLM's fix, and make it earn its promotion."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from parrot._base.console import say
from parrot._base.errors import Escaping, ParrotError
from parrot._base.settings import Deliver, under_actions
from parrot._delivery.rule_publishing import keep, publish_rule
from parrot._learning.explore import RuleDrafts, ask_for_rule
from parrot._learning.replay import diff_of
from parrot._recovery.recovery import Recovery
from parrot._report.result import Attempt, Learned, Outcome, Result
from parrot._rules.library import Rule
from parrot._state.history import History
from parrot._state.notes import Notes
from parrot._state.run import Run


def learn(recovery: Recovery, result: Result) -> Result:
    """The fix is saved by now, and nothing that goes wrong here changes the outcome."""
    run, transcript = recovery.run, recovery.agent.transcript
    learned = []
    try:
        if run.explores and result.outcome is Outcome.HEALED:
            learned += filter(None, [_promote(recovery)])
        learned += archive_rejected(run.notes, recovery.workbenches, recovery.history.attempts)
    except Escaping as escaping:
        raise escaping.error from escaping.error.__cause__
    except (ParrotError, OSError) as error:
        run.notes.add(f"Learning failed: {error}")
    return replace(
        result,
        learned=learned,
        models=list(transcript.llms),
        llm_calls=transcript.requests,
        tokens=transcript.tokens,
        cached_tokens=transcript.cached_tokens,
    )


def _promote(recovery: Recovery) -> Learned | None:
    run, history = recovery.run, recovery.history
    past = history.before_llm()
    if past is None or past.tree == history.tree:
        return None
    if not recovery.agent.transcript.requests:  # the run that made the fix has been asked
        return None
    last_rule = history.attempts[-1].rule
    submitted = {b.submitted.rule.name: b for b in recovery.workbenches if b.submitted}
    if last_rule in submitted:  # its replay, alone from the checkpoint, is the fix
        bench = submitted[last_rule]
    elif recovery.agent.is_available():
        bench = _distil(recovery, past)
    else:
        return None
    if not bench.is_proven:
        say("no rule was learned from this fix")
        return None
    rule = bench.stamped()
    del bench.drafts[rule.name]
    learned = _handed_on(run, rule)
    if alike := bench.near_duplicates.get(rule.name):
        return replace(learned, detail=f"{learned.detail}; it is close to {', '.join(alike)}")
    return learned


def _handed_on(run: Run, rule: Rule) -> Learned:
    kept = keep(rule, run.notes.output)
    if run.options.deliver is Deliver.PATCH:
        return kept
    # In a workflow, an unknown source is not trusted.
    from_fork = bool(run.target.fork) if run.target else under_actions(run.settings.environ)
    return publish_rule(rule, run.settings, run.library, from_fork)


def _distil(recovery: Recovery, past: History) -> RuleDrafts:
    """Go back to where the LLM started, and ask it for the rule behind its fix."""
    run = recovery.run
    diff = diff_of(run, past.tree, recovery.history.tree)
    say("asking whether this fix is a general rule")
    run.workspace.prepare(past.tree)
    recovery.workbenches.append(ask_for_rule(run, past, recovery.agent, diff))
    return recovery.workbenches[-1]


def archive_rejected(
    notes: Notes, benches: Sequence[RuleDrafts], attempts: Sequence[Attempt] = ()
) -> Iterator[Learned]:
    """Keep every draft that was not promoted, with the reason."""
    by_rule = {attempt.rule: attempt for attempt in attempts}
    for bench in benches:
        for name, text in bench.drafts.items():
            reason = "it was never submitted"
            if name in bench.refusals:
                reason = bench.refusals[name]
            elif attempt := by_rule.get(name):
                reason = f"the run did not end in a whole fix ({attempt.result}) {attempt.detail}"
            reason = notes.redact(reason.strip())
            notes.output.log(f"learned/rejected/{name}.rule.yaml", notes.redact(text))
            notes.output.log(f"learned/rejected/{name}.reason.txt", f"{reason}\n")
            yield Learned(name, "rejected", reason)
