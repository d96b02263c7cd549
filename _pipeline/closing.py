"""Save the reports of a run, say how it ended and what to do next, and choose its exit code."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from parrot._base.console import annotate, say
from parrot._base.errors import ParrotHealed
from parrot._base.options import Deliver
from parrot._pipeline import batch_report
from parrot._pipeline.batch import Batch
from parrot._pipeline.check_state import CheckState
from parrot._report import explain
from parrot._report.output import BASE_FOLDER
from parrot._report.result import Fault, Outcome, Result, main_url
from parrot._report.workflow import set_outputs
from parrot._workspace.repo import Repo


@dataclass(frozen=True)
class Summary:
    """How a run ended."""

    outcome: Outcome
    results: Sequence[Result]
    problems: Sequence[str]
    """The errors and crashes that cut any part of it short."""
    exit_code: int
    last_line: str
    """The outcome in words, with what the user should do next."""

    def close(self) -> int:
        """Say the last line and return the exit code, or raise ParrotHealed to keep CI red."""
        if self.outcome is Outcome.HEALED:
            raise ParrotHealed(self.last_line, main_url(self.results))
        say(self.last_line)
        return self.exit_code


def report(batch: Batch) -> Summary:
    """Write the output folder, and tell the terminal and the workflow what is in it."""
    notes = batch.notes
    with notes.catching():
        _save_and_announce(batch)
    outcome = batch.outcome
    set_outputs(outcome, main_url(batch.results))
    all_notes = [notes, *(each.notes for each in batch.checks)]
    crashes = [each.crash for each in all_notes if each.crash]
    errors = [problem for each in all_notes for problem in each.problems]
    say("\n".join(dict.fromkeys(errors)))
    problems = list(dict.fromkeys([*errors, *crashes]))
    for problem in problems:
        annotate("error", problem, title="Parrot")
    last_line = _last_line(batch, outcome, has_crashed=bool(crashes))
    exit_code = _exit_code(batch, outcome, has_crashed=bool(crashes))
    return Summary(outcome, batch.results, problems, exit_code, last_line)


def _save_and_announce(batch: Batch) -> None:
    output = batch.notes.output
    for each in batch.checks:
        # A patch for a head applies there, whatever has become of the checkout.
        if each.result.files and not (each.result.is_applied or each.result.head):
            applies = _applies(each.notes.output.path, batch)
            each.result = replace(each.result, patch_applies=applies)
    for each in batch.on_the_base:
        each.save()
    if batch.is_one_check:
        page = batch.checks[0].save()
        explain.announce(batch.results[0], page, output.path, batch.notes.redact)
        return
    batch_report.announce(batch, batch_report.save(batch))
    if batch.outcome is Outcome.PASSED and not batch.request.output_dir and not batch.notes.crash:
        shutil.rmtree(output.path, ignore_errors=True)
    elif not batch.request.orders:  # a worker stores the folder, and removes it
        say(f"reports and logs: {output.path}")


def _exit_code(batch: Batch, outcome: Outcome, *, has_crashed: bool) -> int:
    """Return 0 only if every check is green. A problem with delivery does not turn one red."""
    if any(each.is_set_up_wrongly for each in batch.checks):
        return 2
    if outcome is Outcome.FLAKY:
        return int(batch.request.fail_on_flaky or has_crashed)
    return int(outcome is not Outcome.PASSED or has_crashed)


def _last_line(batch: Batch, outcome: Outcome, *, has_crashed: bool) -> str:
    if outcome is Outcome.PASSED and not has_crashed:
        return "passed" if batch.checks else "there was nothing to check"
    if outcome is Outcome.FLAKY:
        which = "the check" if batch.is_one_check else "a check"
        return f"flaky: {which} failed, then passed with nothing changed"
    steps = "; ".join(dict.fromkeys(_next_steps(batch)))
    if outcome is Outcome.HEALED:
        return f"healed: {steps or 'but the fix could not be saved'}"
    state = "the check is still red" if batch.is_one_check else "not every check is green"
    if batch.is_one_check and batch.checks[0].is_set_up_wrongly:
        state = "the check could not be set up"
    if batch.has_other_failures:
        state = "not every failed job is one that parrot can heal"
        if not batch.checks:
            state = "no job failed in a check that parrot can heal; each is explained above"
    return f"{'crashed' if has_crashed else outcome}: {state}" + (f"; {steps}" if steps else "")


def _next_steps(batch: Batch) -> Iterator[str]:
    """Yield where each fix is, and what the user can do with it."""
    own = [result for result in batch.results if result.fault is not Fault.BASE]
    goal = " to turn this check green" if batch.is_one_check else ""
    on_the_forge = [f"commit the suggestions in {r.review_url}{goal}" for r in own if r.review_url]
    on_the_forge += (f"merge {result.pr_url}{goal}" for result in own if result.pr_url)
    if batch.is_one_check and batch.results[0].left_alone:
        yield f"it was left alone: {batch.results[0].left_alone}"
    elif on_the_forge:
        yield from on_the_forge
    elif batch.request.deliver is Deliver.LOCAL and not batch.is_one_check:
        yield from _after_applying(batch)
    elif any(result.is_applied for result in own):
        yield "the fix is in the working tree, uncommitted"
    elif own:
        yield from _how_to_apply(batch.notes.output.path, "the fix", batch)
    for each in batch.checks:
        yield from _for_the_base(each, batch)


def _after_applying(batch: Batch) -> Iterator[str]:
    """Say which charms have their fixes, and where those of the others are."""
    tops = batch.last_fix_of_each_charm
    applied = [each.label for each in tops if each.result.is_applied]
    if applied:
        which = f" for {', '.join(applied)}" if len(applied) < len(tops) else ""
        yield f"the fix{which} is in the working tree, uncommitted"
    for each in tops:
        if not each.result.is_applied:
            yield from _how_to_apply(each.notes.output.path, f"the fix for {each.label}", batch)


def _how_to_apply(folder: Path, what: str, batch: Batch) -> Iterator[str]:
    if not batch.start or not (folder / "fix.patch").is_file():
        return
    if _applies(folder, batch):
        yield f"to apply {what}: {explain.apply_command(batch.start.checkout.root, folder)}"
    else:
        yield (
            f"{what} is in {folder / 'fix.patch'}; your files differ from those that it was made "
            "for, since you or the check itself edited them"
        )


def _applies(folder: Path, batch: Batch) -> bool:
    """Return whether `git apply` would take the folder's patch, as the checkout now stands."""
    assert batch.start
    checkout, patch = Repo(batch.start.checkout.root), str(folder / "fix.patch")
    return checkout.maybe("apply", "--check", "--whitespace=nowarn", patch) is not None


def _for_the_base(state: CheckState, batch: Batch) -> Iterator[str]:
    result, patch = state.result, state.notes.output.path / BASE_FOLDER / "fix.patch"
    fault = "the fault" if batch.is_one_check else f"the fault of {result.name}"
    there = f"{fault} is on {result.base_branch}"
    if result.base_pr_url:
        if result.fault is Fault.BASE and batch.is_one_check:
            yield there
        yield f"merge {result.base_pr_url}, then update this branch"
    elif result.fault is Fault.BASE and patch.is_file():
        what = "a fix for part of it" if result.outcome is Outcome.PARTIAL else "its fix"
        yield f"{there}, and {what} is in {patch}"
    elif result.fault is Fault.BASE:
        yield there
