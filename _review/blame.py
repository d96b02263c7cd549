"""Whose fault a PR's failure is: its own, the base's, or that of the two together."""

import difflib
import posixpath
from dataclasses import dataclass, replace

from parrot._base.console import say
from parrot._base.errors import ParrotError
from parrot._base.settings import Collection
from parrot._checks.checker import UNFORMATTED
from parrot._checks.diagnostics import Diagnostic
from parrot._checks.failure import Failure
from parrot._checks.log import Log
from parrot._delivery.context import Target
from parrot._gate import Policy
from parrot._pipeline.recall import DOCUMENTS
from parrot._report.names import findings
from parrot._report.result import Fault, Outcome, Result
from parrot._review.mirror import fails_on_the_mirror
from parrot._state.base_branch import base_of_the_change
from parrot._state.memory import Memory, PriorFixes
from parrot._state.run import Run
from parrot._workspace.fix import is_within
from parrot._workspace.workspace import Commit

_HUNK_CONTEXT = 3


@dataclass(frozen=True)
class Blame:
    fault: Fault = Fault.UNKNOWN
    on_the_base: Failure | None = None
    """The base's failure, if it is this one too."""


def whose_fault(run: Run, failure: Failure) -> Blame:
    """Runs the check on the base and on the head, where the diff leaves a doubt."""
    target = run.target
    if (
        not run.branch_state
        or not target
        or not target.base
        or run.check.collection is Collection.ITEST
    ):
        return Blame()
    try:
        if run.is_transient(failure) or fails_on_the_mirror(run, run.workspace.origin, failure):
            return Blame()
        return _blame(run, target, failure)
    except ParrotError as error:
        say(f"warning: could not tell whose fault this is: {error}")
        return Blame()
    finally:
        run.workspace.restore(run.workspace.origin)


def _blame(run: Run, target: Target, failure: Failure) -> Blame:
    workspace, remote, charm = run.workspace, run.remote(target), run.policy.charm_dir
    base = remote.fetch(base_of_the_change(workspace.start, target))
    if not workspace.repo.entries(base, charm):
        return Blame(Fault.PR)
    found = failure.log.diagnostics
    is_on_its_lines = bool(found) and all(_is_on_a_new_line(run, base, each) for each in found)
    merged_in = workspace.repo.differences(remote.fetch(target.head), workspace.start.head)
    news = [path for path in merged_in if not path.endswith(DOCUMENTS)]
    if is_on_its_lines:  # then only something close by can have had a part in it
        news = [
            p for p in news if is_within(p, charm) or is_within(charm, posixpath.dirname(p) or ".")
        ]
    else:
        log = _red_log(run, base, f"the base, {base[:12]}")
        if log and _is_alike(log, failure.log):
            return Blame(Fault.BASE, run.check.failure(log, run.notes.redact))
    if any(is_within(path, charm) for path in workspace.uncommitted):
        return Blame()
    if news and not _red_log(run, target.head, f"the head, {target.head[:12]}"):
        return Blame(Fault.TOGETHER)
    return Blame(Fault.PR)


def _red_log(run: Run, commit: str, what: str) -> Log | None:
    say(f"running tox -e {run.check.env} on {what}, to see whose fault this is")
    rerun = run.reruns.of_the_check(Commit(commit))
    return None if rerun.passed else rerun.log


def _is_alike(one: Log, other: Log) -> bool:
    if one.diagnostics or other.diagnostics:
        return not set(findings(one.diagnostics)).isdisjoint(findings(other.diagnostics))
    return (one.failed_command, one.error_lines) == (other.failed_command, other.error_lines)


def _is_on_a_new_line(run: Run, base: str, found: Diagnostic) -> bool:
    path = posixpath.normpath(f"{run.policy.charm_dir}/{found.path}")
    repo = run.workspace.repo
    old, new = repo.read(base, path), repo.read(run.workspace.start.head, path)
    if not found.path or new is None or old == new:
        return False
    if old is None:
        return True
    # A formatter's line is that of a hunk, which starts above the first that it would change.
    slack = _HUNK_CONTEXT if found.code == UNFORMATTED else 0
    matcher = difflib.SequenceMatcher(None, old.splitlines(), new.splitlines())
    return found.line is not None and any(
        kind != "equal" and start - slack < found.line <= end
        for kind, _, _, start, end in matcher.get_opcodes()
    )


def run_for_the_base(run: Run) -> Run | None:
    """The same check, to be healed on the base's tip. None where no fix PR could come of it."""
    target = run.target
    if not target or not run.branch_state or target.fork:
        return None
    remote = run.branch_state.remote
    if not (tip := remote.tip(target.base_branch)):
        return None
    branch_state, charm = run.branch_state.for_the_base(remote.fetch(tip)), run.policy.charm_dir
    if branch_state.target.is_fix_branch:
        return None

    def read(name: str) -> bytes | None:
        return remote.repo.read(tip, posixpath.normpath(f"{charm}/{name}"))

    return replace(
        run,
        target=branch_state.target,
        branch_state=branch_state,
        policy=Policy.read(charm, run.policy.charm_name, read, run.notes.redact),
        notes=run.notes.for_the_base(),
        memory=Memory(),
        prior_fixes=PriorFixes(),
        is_part=False,
        is_for_the_base=True,
    )


def is_only_the_bases(run: Run, failure: Failure, blame: Blame, on_base: Result | None) -> bool:
    """Whether the PR needs no fix of its own."""
    assert blame.on_the_base
    if not on_base or on_base.outcome is not Outcome.HEALED:
        theirs = findings(blame.on_the_base.log.diagnostics)
        return set(findings(failure.log.diagnostics)).issubset(theirs)
    run.workspace.build_on(on_base.whole_fix)
    say(f"running tox -e {run.check.env} on this PR, with the fix for the base")
    return run.reruns.of_the_check(run.workspace.origin).passed
