"""After a final green: find the rule behind an LLM's fix, and make it earn its promotion."""

from collections.abc import Iterator
from dataclasses import replace

from parrot._base.console import say
from parrot._base.errors import Escaping, ParrotError
from parrot._base.settings import Deliver, under_actions
from parrot._base.text import clip, fenced
from parrot._delivery.report import Learned, Outcome, Result
from parrot._delivery.rules import keep, publish_rule
from parrot._rules.execute import apply_rule
from parrot._rules.vetting import matches_log
from parrot._steps.explore import Workbench, ask_for_rule
from parrot._steps.history import History, Verdict
from parrot._steps.recover import Recovery
from parrot._steps.review import review
from parrot._steps.run import Run
from parrot._workspace.fix import to_patch


def learn(recovery: Recovery, result: Result) -> Result:
    """The fix is saved by now, and nothing that goes wrong here changes the outcome."""
    run, transcript = recovery.run, recovery.agent.transcript
    learned = []
    try:
        if run.explores and result.outcome is Outcome.HEALED:
            learned += filter(None, [_promote(recovery)])
        learned += _archive_rejected(recovery)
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
    if last_rule in submitted:  # theow has replayed it alone from the checkpoint, to green
        bench, verdict = submitted[last_rule], history.success
    elif recovery.agent.is_available():
        bench = _distil(recovery, past)
        verdict = _replay(run, past, bench)
    else:
        return None
    if verdict is None:
        say("no rule was learned from this fix")
        return None
    rule = bench.stamped()
    if not verdict.is_green:
        reason = verdict.rejection or "the check stays red"
        bench.refusals[rule.name] = f"replayed alone from the checkpoint, {reason}"
        return None
    if matches_log(rule.spec, verdict.output):
        bench.refusals[rule.name] = "it also matches the log of the passing run"
        return None
    del bench.drafts[rule.name]
    kept = keep(rule, run.notes.output)
    if run.options.deliver is Deliver.PATCH:
        return kept
    # In a workflow, an unknown source is not trusted.
    from_fork = bool(run.target.fork) if run.target else under_actions(run.settings.environ)
    return publish_rule(rule, run.settings, run.library, from_fork)


def _distil(recovery: Recovery, past: History) -> Workbench:
    """Go back to where the LLM started, and ask it for the rule behind its fix."""
    workspace = recovery.run.workspace
    patch = to_patch(workspace.repo, workspace.fix(past.tree, recovery.history.tree))
    say("asking whether this fix is a general rule")
    workspace.prepare(past.tree)
    diff = fenced(clip(patch.decode(errors="replace"), 12_000), "diff")
    recovery.workbenches.append(ask_for_rule(recovery.run, past, recovery.agent, diff))
    return recovery.workbenches[-1]


def _replay(run: Run, past: History, bench: Workbench) -> Verdict | None:
    if not (choice := bench.submitted):
        return None
    site = run.site(past.tree, past.failure)
    try:
        apply_rule(site, choice.rule, choice.captures, run.library.registries)
    except ParrotError as error:
        return Verdict(past.tree, str(error))
    if site.snapshot() == past.tree:
        return Verdict(past.tree, "it changes nothing")
    return review(run, past, by_llm=True)


def _archive_rejected(recovery: Recovery) -> Iterator[Learned]:
    """Keep every draft that was not promoted, with the reason."""
    notes = recovery.run.notes
    attempts = {attempt.rule: attempt for attempt in recovery.history.attempts}
    for bench in recovery.workbenches:
        for name, text in bench.drafts.items():
            reason = "it was never submitted"
            if name in bench.refusals:
                reason = bench.refusals[name]
            elif attempt := attempts.get(name):
                reason = f"it did not turn the check green ({attempt.result}) {attempt.detail}"
            reason = notes.redact(reason.strip())
            notes.output.log(f"learned/rejected/{name}.rule.yaml", notes.redact(text))
            notes.output.log(f"learned/rejected/{name}.reason.txt", f"{reason}\n")
            yield Learned(name, "rejected", reason)
