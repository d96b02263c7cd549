"""The steps of `parrot fix`: choose the charms, heal each, verify the whole, deliver it."""

import shutil
import time
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from parrot._base.console import say
from parrot._base.errors import ParrotError
from parrot._base.redact import Redactor
from parrot._base.settings import Collection, Deliver, Signing
from parrot._delivery.branch_state import BranchState, scratch_branch_state
from parrot._delivery.delivery import Delivery
from parrot._delivery.pending_comment import PendingComment
from parrot._pipeline.chain import Checked, Job, Plan, heal_charm, not_checked
from parrot._pipeline.choice import charms_of, jobs_for, only_changed, start_of
from parrot._pipeline.combined_fix import CombinedFix
from parrot._pipeline.conclude import as_applied
from parrot._pipeline.deliver import apply_locally, patch_applies
from parrot._pipeline.early_word import retracting
from parrot._pipeline.ending import conclude
from parrot._pipeline.pool import in_workers
from parrot._pipeline.progress import Progress
from parrot._pipeline.summary import Summary
from parrot._report.names import CheckName
from parrot._report.output import OutputFolder, report_crash
from parrot._report.patches import as_one
from parrot._report.result import Outcome
from parrot._runner import parrot
from parrot._state.notes import Notes
from parrot._state.run import find_target
from parrot._workspace.repo import empty_repo
from parrot._workspace.start import Start
from parrot._workspace.workspace import scratch_folder


@dataclass(frozen=True)
class Request:
    """What the command line asked for."""

    deliver: Deliver
    charm_paths: tuple[Path, ...] = ()
    every_charm: bool = False
    output_dir: Path | None = None
    extra_index: tuple[Path, ...] = ()
    fail_on_flaky: bool = False
    signing: Signing = field(default_factory=Signing)


def fix(request: Request, environ: Mapping[str, str]) -> int:
    """Returns the exit code, or raises ParrotHealed."""
    began = time.monotonic()
    charms, checkout = charms_of(request.charm_paths)
    parrot.settings(environ)  # so that a wrong one is reported once, and not by each worker
    start = start_of(checkout, checkout.root, environ)
    notes = Notes(OutputFolder(request.output_dir, environ), Redactor.from_environment(environ))
    target = find_target(start, request.deliver, environ, notes)
    if target and target.is_fix_branch:
        raise ParrotError("this is parrot's own fix branch, which it does not heal")
    plan = Plan(
        request.deliver, notes.output.path, environ, target, request.extra_index, request.signing
    )
    on_the_forge = scratch_branch_state(checkout, target, plan.signing) if target else nullcontext()
    with scratch_folder() as scratch, on_the_forge as branch_state:
        if not request.charm_paths and not request.every_charm:
            charms = only_changed(charms, start, branch_state)
        jobs, repo = jobs_for(charms, checkout, environ), empty_repo(scratch, start.head)
        branch_state = branch_state if plan.deliver.is_to_a_forge else None
        with _early_words_replaced(branch_state, jobs, notes):
            together = CombinedFix(plan, notes, repo, _heal(plan, notes, jobs))
            with notes.catching():
                together.settle()
            summary = Summary(plan, together.checked, together.fix, together.tox_runs, began)
            summary.save(notes, repo)  # so that no failure to deliver can lose it
            with notes.catching():
                _deliver(together, branch_state, start)
        summary = replace(summary, checked=together.checked)
        summary.announce(summary.save(notes, repo), notes)
    if request.output_dir or summary.outcome is not Outcome.PASSED or notes.crash:
        say(f"reports and logs: {notes.output.path}")
    else:
        shutil.rmtree(notes.output.path, ignore_errors=True)
    return conclude(request.fail_on_flaky, summary, notes, checkout)


def _early_words_replaced(
    branch_state: BranchState | None, jobs: Sequence[Job], notes: Notes
) -> AbstractContextManager[None]:
    folders = {job.charm_dir for job in jobs}

    def is_own(name: CheckName) -> bool:
        return name.charm_path in folders and name.collection != Collection.ITEST

    return retracting(PendingComment(branch_state, notes.redact) if branch_state else None, is_own)


def _heal(plan: Plan, notes: Notes, jobs: Sequence[Job]) -> list[Checked]:
    with Progress([job.label for job in jobs]) as progress:
        answers = in_workers(
            partial(_in_a_worker, plan, notes),
            jobs,
            lambda job, line: progress.update(job.label, line),
        )
    checked = []
    for job, answer in zip(jobs, answers, strict=True):
        if isinstance(answer, ParrotError):  # which is reported as the failure of its first check
            answer = [not_checked(plan, job, job.options(plan, Collection.LINT, "lint"), answer)]
        checked += answer
        for note in answer[0].not_run:
            notes.add(f"{job.label}: {note}")
    return checked


def _in_a_worker(plan: Plan, notes: Notes, job: Job) -> list[Checked]:
    try:
        return heal_charm(plan, job)
    except (ParrotError, OSError):
        raise
    except Exception as error:
        raise ParrotError(report_crash(error, notes.output, notes.redact)) from None


def _deliver(together: CombinedFix, branch_state: BranchState | None, start: Start) -> None:
    plan, notes, checked = together.plan, together.notes, together.checked
    if notes.crash or notes.problem:  # the whole may not have been verified
        return
    if branch_state:
        delivery = Delivery(
            branch_state, [each.result for each in checked], plan.deliver, notes.redact
        )
        try:
            delivery.send(together.verify)
        except ParrotError as error:
            if not all(each.result.is_green for each in checked):
                raise
            say(f"warning: could not tidy up after earlier runs: {error}")
        finally:
            together.checked = list(map(Checked.having, checked, delivery.results))
    elif together.fix and plan.deliver is Deliver.LOCAL:
        _apply_each_charms(together)
        return
    if together.fix:
        notes.patch_applies = patch_applies(start, notes)
        together.checked = [e.having(as_applied(e.result, notes)) for e in together.checked]


def _apply_each_charms(together: CombinedFix) -> None:
    """A charm gets all of its fix or none of it, whatever becomes of the others'."""
    repo, tops = together.repo, together.tops
    # The fixes of a charm and of one inside it can edit the same file.
    edits = as_one(repo, [each.mended.edits for each in tops])[0]
    of_checks = as_one(repo, [each.mended.check_edits for each in together.checked])[0]
    for top in tops:
        notes = Notes(OutputFolder.existing(top.folder), together.notes.redact)
        paths = {change.path for change in top.mended.edits}
        own = tuple(change for change in edits if change.path in paths)
        apply_locally(top.job.start, repo, own, of_checks, notes, f" in {top.job.label}")
        if not notes.is_applied:
            notes.patch_applies = patch_applies(top.job.start, notes)
        for index, each in enumerate(together.checked):
            if each.job.label == top.job.label and together.plan.takes(each.result):
                result = as_applied(each.result, notes).noting(*notes.lines)
                together.checked[index] = each.having(result)
        together.notes.lines += notes.lines
