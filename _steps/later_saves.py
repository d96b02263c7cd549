"""Find the files that the first run may have seen in a later state than the private copy holds."""

from parrot._base.settings import Collection, under_actions
from parrot._delivery.own_files import is_output
from parrot._steps.run import Run
from parrot._workspace.start import written_since


def saved_during_the_run(run: Run) -> list[str]:
    """Return them by their paths from the repository's root. The check may have written some."""
    first, start = run.first, run.workspace.start
    if not first.finished:  # tox ran before parrot did
        return []
    changed = set(run.workspace.changed_since_start)
    if run.check.collection is Collection.ITEST:
        # A suite packs in the checkout, and on a runner nobody else saves there.
        is_shared = not under_actions(first.environ)
        return sorted(path for path in changed if is_shared and not path.endswith(".charm"))
    changed.update(written_since(start, first.environ))
    return sorted(path for path in changed if not is_output(start.checkout.root / path))
