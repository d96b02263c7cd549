"""The steps of `parrot fix`: choose the charms, heal each, verify the whole, deliver it."""

import importlib
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from parrot._base.charm import Charm
from parrot._base.console import annotate, count, say
from parrot._base.errors import ParrotError, ParrotHealed, SetupError
from parrot._base.redact import Redactor
from parrot._base.settings import Deliver, Signing
from parrot._delivery import explain
from parrot._delivery.board import Board, scratch_board
from parrot._delivery.delivery import Delivery
from parrot._delivery.herald import Herald
from parrot._delivery.ledger import State
from parrot._delivery.output import OutputFolder, report_crash, set_outputs
from parrot._delivery.report import Fault, Outcome
from parrot._fix.chain import Checked, Job, Plan, heal_charm
from parrot._fix.charms import changed_charms, find_charms
from parrot._fix.pool import in_workers
from parrot._fix.progress import Progress
from parrot._fix.summary import Summary
from parrot._fix.together import Together
from parrot._steps.deliver import apply_locally, patch_applies
from parrot._steps.early_word import retracting
from parrot._steps.notes import Notes
from parrot._steps.run import find_target
from parrot._workspace.change import Fix
from parrot._workspace.checkout import Checkout, find_checkout
from parrot._workspace.fix import side_by_side
from parrot._workspace.repo import Repo, empty_repo
from parrot._workspace.start import Start, record_start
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
    charms, checkout = _charms(request)
    # Loaded once, before the workers are forked. Wrong settings show here too.
    importlib.import_module("parrot._mend").parrot.settings(environ)
    notes = Notes(OutputFolder(request.output_dir, environ), Redactor.from_environment(environ))
    start = _start(checkout, checkout.root, environ)
    target = find_target(start, request.deliver, environ, notes)
    if target and target.is_fix_branch:
        raise ParrotError("this is parrot's own fix branch, which it does not heal")
    plan = Plan(
        request.deliver, notes.output.path, environ, target, request.extra_index, request.signing
    )
    with ExitStack() as stack:
        repo = empty_repo(stack.enter_context(scratch_folder()), start.head)
        board = (
            stack.enter_context(scratch_board(checkout, target, plan.signing)) if target else None
        )
        if not request.charm_paths and not request.every_charm:
            charms = _changed(charms, start, board)
        jobs = _jobs(charms, checkout, environ)
        if not (board and request.deliver.is_to_a_forge):
            board = None
        folders = {job.charm_dir for job in jobs}
        herald = Herald(board, notes.redact) if board else None
        with retracting(
            herald, lambda name: name.charm_path in folders and name.collection != "itest"
        ):
            checked, errors = _heal(plan, notes, jobs)
            together = Together(plan, notes, repo, checked)
            with notes.catching():
                together.settle()

            def summary() -> Summary:
                seconds = time.monotonic() - began
                return Summary(
                    together.checked, together.fix, together.tox_runs, seconds, bool(errors)
                )

            summary().save(notes, repo)  # so that no failure to deliver can lose it
            with notes.catching():
                _deliver(together, board, start)
        summary().announce(summary().save(notes, repo), notes)
    return _conclude(request, summary(), notes, errors, checkout)


def _charms(request: Request) -> tuple[list[Charm], Checkout]:
    named = list(dict.fromkeys(map(Charm.at, request.charm_paths)))
    checkouts = {find_checkout(path) for path in [charm.path for charm in named] or [Path.cwd()]}
    if len(checkouts) > 1:
        raise SetupError("those charms are not all in one git repository; run parrot once for each")
    if not (checkout := checkouts.pop()):
        raise SetupError("this is not in a git repository; run `git init` and commit the charm")
    if charms := named or find_charms(checkout.root):
        return charms, checkout
    raise SetupError(
        f"{checkout.root} has no charm with a tox configuration; name its folder with --charm-path"
    )


def _start(checkout: Checkout, charm_path: Path, environ: Mapping[str, str]) -> Start:
    try:
        return record_start(checkout, charm_path, environ)
    except ParrotError as error:
        raise SetupError(str(error)) from None


def _changed(charms: list[Charm], start: Start, board: Board | None) -> list[Charm]:
    changed = changed_charms(charms, start, board)
    if changed is None:
        say("there is no base to compare with, so every charm is checked")
        return charms
    if changed:
        say(f"{len(changed)} of {count(len(charms), 'charm')} changed since the base")
    # One whose change has been taken back still has its row, and perhaps its commit.
    if again := [charm for charm in _last_seen_red(charms, start, board) if charm not in changed]:
        say(f"{', '.join(charm.name for charm in again)} failed last time, and so is checked too")
        changed = [charm for charm in charms if charm in changed or charm in again]
    if not changed:
        say("no charm differs from the base; use --all to check every one")
    return changed


def _last_seen_red(charms: Sequence[Charm], start: Start, board: Board | None) -> list[Charm]:
    with suppress(ParrotError):
        entries = board.ledger.read().values() if board else ()
        red = (each.name for each in entries if each.state is not State.GREEN)
        paths = {
            start.checkout.root / name.charm_path for name in red if name.collection != "itest"
        }
        return [charm for charm in charms if charm.path in paths]
    return []


def _jobs(charms: Sequence[Charm], checkout: Checkout, environ: Mapping[str, str]) -> list[Job]:
    """Every start is recorded before any tox runs."""
    uses, jobs = Counter(charm.name for charm in charms), []
    for charm in charms:
        label = charm.name if uses[charm.name] == 1 else str(charm.path.relative_to(checkout.root))
        jobs.append(Job(charm, _start(checkout, charm.path, environ), label))
    return jobs


def _heal(plan: Plan, notes: Notes, jobs: Sequence[Job]) -> tuple[list[Checked], list[ParrotError]]:
    with Progress([job.label for job in jobs]) as progress:
        answers = in_workers(
            partial(_in_a_worker, plan, notes),
            jobs,
            lambda job, line: progress.update(job.label, line),
        )
    checked, errors = [], []
    for job, answer in zip(jobs, answers, strict=True):
        if isinstance(answer, ParrotError):
            errors.append(answer)
            notes.add(f"{job.label} was not checked: {answer}")
        else:
            checked += answer
    return checked, errors


def _in_a_worker(plan: Plan, notes: Notes, job: Job) -> list[Checked]:
    try:
        return heal_charm(plan, job)
    except (ParrotError, OSError):
        raise
    except Exception as error:
        raise ParrotError(report_crash(error, notes.output, notes.redact)) from None


def _deliver(together: Together, board: Board | None, start: Start) -> None:
    plan, notes, checked = together.plan, together.notes, together.checked
    if notes.crash or notes.problem:  # the whole may not have been verified
        return
    if board and checked:
        delivery = Delivery(board, [each.result for each in checked], plan.deliver, notes.redact)
        try:
            delivery.send(together.verify)
        except ParrotError as error:
            if not all(each.result.is_green for each in checked):
                raise
            say(f"warning: could not tidy up after earlier runs: {error}")
        finally:
            checked[:] = map(Checked.having, list(checked), delivery.results)
    elif together.fix and plan.deliver is Deliver.LOCAL:
        edits = _as_one(together.repo, [each.mended.edits for each in together.tops])
        of_checks = _as_one(together.repo, [each.mended.check_edits for each in checked])
        apply_locally(start, together.repo, edits, of_checks, notes)
    if together.fix and not notes.is_applied:
        notes.patch_applies = patch_applies(start, notes)


def _as_one(repo: Repo, fixes: Sequence[Fix]) -> Fix:
    whole: Fix = ()
    for each in fixes:
        whole = side_by_side(repo, whole, each) or whole
    return whole


def _conclude(
    request: Request,
    summary: Summary,
    notes: Notes,
    errors: Sequence[ParrotError],
    checkout: Checkout,
) -> int:
    outcome = summary.outcome
    set_outputs(outcome, summary.pr_url)
    troubles = [notes.problem, notes.crash, *(each.problem for each in summary.checked)]
    for trouble in dict.fromkeys(filter(None, troubles)):
        say(trouble)
        annotate("error", trouble, title="Parrot")
    if outcome is Outcome.PASSED and not notes.crash:
        say("passed" if summary.checked else "there was nothing to check")
        return 0
    if outcome is Outcome.FLAKY:
        say("flaky: a check failed, then passed with nothing changed")
        return int(request.fail_on_flaky or bool(notes.crash))
    where = _where_the_fix_is(summary, notes, checkout)
    if outcome is Outcome.HEALED:
        raise ParrotHealed(f"healed: {where}", summary.pr_url)
    say(f"{outcome}: not every check is green" + (f"; {where}" if where else ""))
    is_setup = any(each.is_setup_error for each in summary.checked)
    return 2 if is_setup or any(isinstance(error, SetupError) for error in errors) else 1


def _where_the_fix_is(summary: Summary, notes: Notes, checkout: Checkout) -> str:
    results = summary.results
    steps = [f"merge {r.pr_url}" for r in results if r.pr_url and r.fault is not Fault.BASE]
    steps += (f"commit the suggestions in {r.review_url}" for r in results if r.review_url)
    if notes.is_applied:
        steps.append("the fix is in the working tree, uncommitted")
    elif summary.fix and not steps and notes.patch_applies:
        steps.append(f"to apply the fix: {explain.apply_command(checkout.root, notes.output.path)}")
    elif summary.fix and not steps:
        steps.append(f"the fix is in {notes.output.path / 'fix.patch'}")
    for result in results:
        if result.base_pr_url:
            steps.append(f"merge {result.base_pr_url}, then update this branch")
        elif result.fault is Fault.BASE:
            steps.append(f"{result.name} already fails on {result.base_branch}")
    return "; ".join(dict.fromkeys(steps))
