"""Say how a `parrot fix` ended, and choose its exit code."""

from parrot._base.console import annotate, say
from parrot._base.errors import ParrotHealed
from parrot._base.settings import Deliver
from parrot._pipeline.summary import Summary
from parrot._report import explain
from parrot._report.output import set_outputs
from parrot._report.result import Fault, Outcome
from parrot._state.notes import Notes
from parrot._workspace.checkout import Checkout


def conclude(
    fail_on_flaky: bool,
    summary: Summary,
    notes: Notes,
    checkout: Checkout,
) -> int:
    """Returns the exit code, or raises ParrotHealed."""
    outcome = summary.outcome
    set_outputs(outcome, summary.pr_url)
    troubles = [notes.problem, notes.crash, *(each.problem for each in summary.checked)]
    for trouble in dict.fromkeys(filter(None, troubles)):
        say(trouble := notes.redact(trouble))
        annotate("error", trouble, title="Parrot")
    if outcome is Outcome.PASSED and not notes.crash:
        say("passed" if summary.checked else "there was nothing to check")
        return 0
    if outcome is Outcome.FLAKY:
        say("flaky: a check failed, then passed with nothing changed")
        return int(fail_on_flaky or bool(notes.crash))
    where = _where_the_fix_is(summary, notes, checkout)
    if outcome is Outcome.HEALED:
        raise ParrotHealed(f"healed: {where}", summary.pr_url)
    say(f"{outcome}: not every check is green" + (f"; {where}" if where else ""))
    return 2 if any(each.is_setup_error for each in summary.checked) else 1


def _where_the_fix_is(summary: Summary, notes: Notes, checkout: Checkout) -> str:
    results = summary.results
    steps = [f"merge {r.pr_url}" for r in results if r.pr_url and r.fault is not Fault.BASE]
    steps += (f"commit the suggestions in {r.review_url}" for r in results if r.review_url)
    if summary.fix and summary.plan.deliver is Deliver.LOCAL and not (notes.problem or notes.crash):
        steps += _after_applying(summary, checkout)
    elif summary.fix and not steps and notes.patch_applies:
        steps.append(f"to apply the fix: {explain.apply_command(checkout.root, notes.output.path)}")
    elif summary.fix and not steps:
        steps.append(f"the fix is in {notes.output.path / 'fix.patch'}")
    for result in results:
        if result.base_pr_url:
            steps.append(f"merge {result.base_pr_url}, then update this branch")
        elif result.fault is Fault.BASE:
            part = ", and its report has a fix for part of that" if result.files else ""
            steps.append(f"{result.name} already fails on {result.base_branch}{part}")
    return "; ".join(dict.fromkeys(steps))


def _after_applying(summary: Summary, checkout: Checkout) -> list[str]:
    """Say which charms have their fixes, and where those of the others are."""
    tops = {each.job.label: each for each in summary.checked if summary.plan.takes(each.result)}
    applied = [label for label, each in tops.items() if each.result.is_applied]
    which = f" for {', '.join(applied)}" if len(applied) < len(tops) else ""
    steps = [f"the fix{which} is in the working tree, uncommitted"] if applied else []
    for label, each in tops.items():
        if label in applied:
            continue
        if each.result.patch_applies:
            command = explain.apply_command(checkout.root, each.folder)
            steps.append(f"to apply the fix for {label}: {command}")
        else:
            steps.append(f"the fix for {label} is in {each.folder / 'fix.patch'}")
    return steps
