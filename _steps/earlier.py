"""Put an earlier fix back into the copy, as far as it still fits."""

from contextlib import suppress

from parrot._base.errors import ParrotError
from parrot._gate.syntax import is_same_code
from parrot._steps.history import History
from parrot._steps.run import Run
from parrot._workspace.change import Change, Fix
from parrot._workspace.checkpoints import Tree
from parrot._workspace.fix import applied, rebased
from parrot.actions import format_code


def put_back(run: Run, history: History, fix: Fix) -> Tree:
    workspace, repo, tree = run.workspace, run.workspace.repo, history.tree
    edits: list[Change] = []
    needs_formatting = bool(run.footing.tested) and not run.is_for_the_base
    for change in fix:
        if workspace.is_ignored(change.path):
            continue
        fitted, conflicts = rebased(repo, (change,), tree)
        if conflicts:
            side = "--ours" if _has_the_author_edited(run, change) else "--theirs"
            fitted, needs_formatting = rebased(repo, (change,), tree, side)[0], True
        edits += fitted
    workspace.restore(applied(repo, tuple(edits), tree))
    if edits and needs_formatting:  # another fix may have laid these files out
        with suppress(ParrotError):
            format_code(run.site(tree, history.failure))
    return workspace.snapshot()


def _has_the_author_edited(run: Run, change: Change) -> bool:
    """Their lines always stand. Those of another fix, or of a formatter, give way."""
    repo, tree = run.workspace.repo, run.workspace.as_found
    if not rebased(repo, (change,), tree)[1]:
        return False
    now = (repo.read(tree, change.path) or b"").decode("utf-8-sig", errors="replace")
    return not (change.path.endswith(".py") and is_same_code(change.old, now))
