"""Save a Result, say how the run ended, and choose its exit code."""

import time
from dataclasses import dataclass, replace

from parrot._base.console import annotate, say
from parrot._base.errors import ParrotHealed
from parrot._base.text import tail
from parrot._checks.failure import Failure
from parrot._pipeline.first_run import FirstRun
from parrot._report import explain
from parrot._report.output import BASE_FOLDER, set_outputs
from parrot._report.result import Fault, Obstacle, Outcome, Result
from parrot._state.notes import Notes
from parrot._workspace.change import Fix
from parrot._workspace.start import Start


@dataclass(frozen=True)
class Mended:
    result: Result
    edits: Fix = ()
    """All that the fix and its footing do to the charm's files as they were found."""
    check_edits: Fix = ()
    """Those that a check which fixes files has made in the checkout too."""
    on_the_base: Result | None = None
    newer_start: Start | None = None
    """The checkout as it was recorded again, if a file changed during the first run."""


def unhealed(first: FirstRun, failure: Failure) -> Result:
    """All that is known before anything has been tried."""
    check = first.check
    return Result(
        Outcome.UNHEALED,
        check.collection,
        check.charm.name,
        charm_path=first.charm_dir,
        suite=check.suite,
        env=check.env,
        diagnostics=failure.log.diagnostics,
        more_diagnostics=failure.log.unlisted,
        log=tail(failure.log.output, 4000),
        cause=failure.evidence.cause,
        evidence=failure.evidence.sections,
        tox_runs=check.runs,
        seconds=_seconds(first),
        obstacle=Obstacle.SET_UP if failure.log.is_of_the_set_up else Obstacle.NONE,
    )


def up_to_date(first: FirstRun, result: Result, notes: Notes) -> Result:
    """The result, with the notes and the time as they are now."""
    lines = list(dict.fromkeys([*result.notes, *notes.lines]))
    result = replace(result, notes=lines, crash=notes.crash, seconds=_seconds(first))
    return as_applied(result, notes)


def as_applied(result: Result, notes: Notes) -> Result:
    """Add what became of the fix in the checkout. A patch for a head applies there regardless."""
    applies = notes.patch_applies or bool(result.head)
    return replace(result, is_applied=notes.is_applied, patch_applies=applies)


def conclude(first: FirstRun, result: Result, notes: Notes) -> int:
    """Raises ParrotHealed if there is a whole fix. Of the rest, only a flaky check can exit 0."""
    result, folder = up_to_date(first, result, notes), notes.output.path
    with notes.catching():
        page = explain.save(result, notes.output, notes.redact)
        explain.announce(result, page, folder, notes.redact)
    set_outputs(result.outcome, result.pr_url)
    if notes.problem:
        say(notes.problem)
    for trouble in filter(None, (notes.problem, notes.crash)):
        annotate("error", trouble, title="Parrot")
    where = _where_the_fix_is(first, result, notes)
    if result.outcome is Outcome.HEALED:
        raise ParrotHealed(f"healed: {where or 'but the fix could not be saved'}", result.pr_url)
    if result.outcome is Outcome.FLAKY:
        say("flaky: the check failed, then passed with nothing changed")
        return int(first.options.fail_on_flaky or bool(notes.problem or notes.crash))
    ending = "crashed" if notes.crash else result.outcome
    say(f"{ending}: the check is still red" + (f"; {where}" if where else ""))
    return 1


def _where_the_fix_is(first: FirstRun, result: Result, notes: Notes) -> str:
    if result.left_alone:
        return f"it was left alone: {result.left_alone}"
    if result.fault is Fault.BASE:
        there = f"the fault is on {result.base_branch}"
        if result.base_pr_url:
            return f"{there}; merge {result.base_pr_url}, then update this branch"
        patch = notes.output.path / BASE_FOLDER / "fix.patch"
        what = "a fix for part of it" if result.outcome is Outcome.PARTIAL else "its fix"
        return f"{there}, and {what} is in {patch}" if patch.is_file() else there
    if result.review_url:
        return f"commit the suggestions in {result.review_url} to turn this check green"
    if result.pr_url:
        return f"merge {result.pr_url} to turn this check green"
    if notes.is_applied:
        return "the fix is in the working tree, uncommitted"
    if not first.checkout or not (patch := notes.output.path / "fix.patch").is_file():
        return ""
    if not notes.patch_applies:
        why = "since you or the check itself edited them"
        return f"the fix is in {patch}; your files differ from those that it was made for, {why}"
    return f"to apply the fix: {explain.apply_command(first.checkout.root, notes.output.path)}"


def _seconds(first: FirstRun) -> float:
    return round(time.monotonic() - first.started, 2)
