"""The edits that a check makes itself, as pre-commit does, and which of them a fix may have."""

from parrot._checks.failure import Failure
from parrot._gate.locks import has_foreign_address
from parrot._gate.paths import path_refusal
from parrot._review.refused_edits import without_refused
from parrot._state.history import History
from parrot._state.run import Run
from parrot._workspace.checkpoints import Tree
from parrot.actions._harmless import keep_harmless_edits


def as_rewritten(run: Run, tree: Tree) -> Tree:
    """Return the tree with what the last run did to its files. New files are only output."""
    workspace = run.workspace
    after = workspace.snapshot()
    paths = set()
    for change in workspace.fix(tree, after):
        if change.before and change.after:
            if refusal := path_refusal(change.path, run.policy):
                run.notes.add(f"The check rewrites a file that no fix may touch: {refusal}.")
            elif not has_foreign_address(workspace, change):
                paths.add(change.path)
    # `uv run` rewrites a lock file in passing, so that counts only when nothing else changed.
    wanted = {path for path in paths if not path.endswith(".lock")} or paths
    return workspace.mixed(tree, after, wanted.__contains__)


def acceptable(run: Run, history: History, tree: Tree, rewritten: Tree, failure: Failure) -> Tree:
    """Return the tree with those of the check's edits that are harmless and were never refused."""
    site = run.site(tree, failure)
    run.workspace.restore(without_refused(run, history, tree, rewritten)[0])
    kept = keep_harmless_edits(site, tree, lambda _change: True, may_respell=True)
    history.left |= site.left
    return kept
