"""Find the files that the first run may have seen in a later state than the private copy holds."""

import posixpath

from parrot._base.settings import Collection, under_actions
from parrot._report.own_files import is_output
from parrot._report.result import Fault, Outcome, Result
from parrot._state.run import Run
from parrot._workspace.start import written_since


def saves_that_may_have_failed_it(run: Run, result: Result) -> list[str]:
    """If the copy passes with no fix, return the files that have changed in the checkout.

    The check itself may have written some of them.
    """
    is_unexplained = result.outcome is Outcome.UNHEALED and result.fault is not Fault.BASE
    if not run.first.finished or not (result.is_green or is_unexplained):
        return []
    changed = _changed(run)
    if result.is_green:
        return changed
    # No rule can mend a file that the copy lacks, so nothing may have run the check there yet.
    reported = {posixpath.normpath(f"{result.charm_path}/{e.path}") for e in result.diagnostics}
    lacking = [p for p in changed if p in reported and not (run.workspace.root / p).exists()]
    return changed if lacking and run.reruns.of_the_check(run.workspace.origin).passed else []


def _changed(run: Run) -> list[str]:
    start, environ = run.workspace.start, run.first.environ
    changed = set(run.workspace.changed_since_start)
    if run.check.collection is Collection.ITEST:
        # A suite packs in the checkout, and on a runner nobody else saves there.
        is_shared = not under_actions(environ)
        return sorted(path for path in changed if is_shared and not path.endswith(".charm"))
    changed.update(written_since(start, environ))
    return sorted(path for path in changed if not is_output(start.checkout.root / path))
