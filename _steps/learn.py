"""After a final green: find the rule behind a model's fix, and make it earn its promotion."""

from dataclasses import replace
from typing import TYPE_CHECKING

from parrot._base.console import say
from parrot._base.errors import ParrotError
from parrot._base.settings import Deliver, under_actions
from parrot._base.text import clip, fenced
from parrot._delivery.forms.pr import Delivery
from parrot._delivery.report import Learned, Outcome, Tried
from parrot._delivery.rules import keep, publish_rule
from parrot._rules.execute import apply_rule
from parrot._rules.vetting import matches_log
from parrot._steps.review import review
from parrot._steps.run import Attempt, Run, Verdict
from parrot._workspace.fix import between, to_patch

if TYPE_CHECKING:
    from parrot._steps.agent import Sessions


def learn(run: Run, sessions: "Sessions", delivery: Delivery | None) -> None:
    """The fix has been delivered by now, and nothing that goes wrong here changes the outcome."""
    try:
        if run.environment.explore and run.report.outcome is Outcome.HEALED:
            _promote(run, sessions)
        _archive_rejected(run, sessions)
        if run.report.learned and delivery:
            run.case.save()
            delivery.amend()
    except Exception as error:
        run.note(f"Learning failed: {error}")


def _promote(run: Run, sessions: "Sessions") -> None:
    assert run.success
    first = next((i for i, step in enumerate(run.steps) if step.attempt.by_model), None)
    if first is None or not between(run.workspace.repo, run.steps[first].before, run.tree):
        return
    last = run.steps[-1].attempt
    bench = next(
        (b for b in sessions.workbenches if b.submitted and b.submitted.rule.name == last.rule),
        None,
    )
    if bench:  # theow has replayed it alone from the checkpoint, and it ended green
        verdict = run.success
    elif verdict := _distil(run, sessions, first):
        bench = sessions.workbenches[-1]
    else:
        return
    rule = bench.stamped()
    if not verdict.is_green:
        reason = verdict.rejection or "the check stays red"
        bench.refusals[rule.name] = f"replayed alone from the checkpoint, {reason}"
    elif matches_log(rule.spec, verdict.output):
        bench.refusals[rule.name] = "it also matches the log of the passing run"
    else:
        del bench.drafts[rule.name]
        run.report.learned.append(keep(rule, run.output))
        if run.options.deliver is not Deliver.PATCH:
            target = run.case.target
            from_fork = bool(target.fork) if target else under_actions()  # unknown is not trusted
            run.report.learned[-1] = publish_rule(rule, run.environment, run.library, from_fork)


def _archive_rejected(run: Run, sessions: "Sessions") -> None:
    """Keep every draft that was not promoted, with the reason."""
    results = {tried.rule: tried for tried in run.report.attempts}
    for bench in sessions.workbenches:
        for name, text in bench.drafts.items():
            tried = results.get(name)
            outcome = (
                f"it did not turn the check green ({tried.result}) {tried.detail}" if tried else ""
            )
            reason = run.redact(
                bench.refusals.get(name) or outcome.strip() or "it was never submitted"
            )
            run.output.log(f"learned/rejected/{name}.rule.yaml", run.redact(text))
            run.output.log(f"learned/rejected/{name}.reason.txt", f"{reason}\n")
            run.report.learned.append(Learned(name, "rejected", reason))


def _distil(run: Run, sessions: "Sessions", first: int) -> Verdict | None:
    """Go back to where the model started, ask it for a rule, and try that rule there."""
    if not sessions.available():
        return None
    step, workspace = run.steps[first], run.workspace
    patch = to_patch(workspace.repo, between(workspace.repo, step.before, run.tree))
    attempt = Attempt("distilling", Tried("distilling"), by_model=True)
    past = replace(
        run, tree=step.before, failure=step.failure, steps=run.steps[:first], attempt=attempt
    )
    say("asking whether this fix is a general rule")
    workspace.restore(step.before)
    sessions.run = past
    try:
        choice = sessions.explore(fenced(clip(patch.decode(errors="replace"), 12_000), "diff"))
        if choice is None:
            say("no rule was learned from this fix")
            return None
        try:
            apply_rule(past, choice.rule, choice.captures)
        except (ParrotError, ValueError, TypeError) as error:
            return Verdict(past.tree, str(error))
        if workspace.snapshot() == past.tree:
            return Verdict(past.tree, "it changes nothing")
        return review(past)
    finally:
        sessions.run = run
        workspace.restore(run.tree)
