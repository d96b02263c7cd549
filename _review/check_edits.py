"""The edits that a check makes itself, as pre-commit does, and which of them a fix may have."""

from parrot._gate.policy import path_refusal
from parrot._gate.project_files import has_foreign_address
from parrot._gate.site import Site
from parrot._review.refused_edits import without_refused
from parrot._state.history import History
from parrot._state.notes import Notes
from parrot._workspace.checkpoints import Tree
from parrot.actions._harmless import keep_harmless_edits


def as_rewritten(site: Site, notes: Notes) -> Tree:
    """Return the site's checkpoint with what the last run did to its files, but no new file."""
    workspace, tree = site.workspace, site.checkpoint
    after = workspace.snapshot()
    paths = set()
    for change in workspace.fix(tree, after):
        if change.before and change.after:
            if refusal := path_refusal(change.path, site.policy):
                notes.add(f"The check rewrites a file that no fix may touch: {refusal}.")
            elif not has_foreign_address(workspace, change):
                paths.add(change.path)
    # `uv run` rewrites a lock file in passing, so that counts only when nothing else changed.
    wanted = {path for path in paths if not path.endswith(".lock")} or paths
    return workspace.mixed(tree, after, wanted.__contains__)


def acceptable_part(site: Site, history: History, rewritten: Tree) -> Tree:
    """Return the site's checkpoint with the check's edits that are harmless and not refused."""
    tree = site.checkpoint
    site.workspace.restore(without_refused(site.workspace, history, tree, rewritten)[0])
    kept = keep_harmless_edits(site, tree, lambda _change: True, may_respell=True)
    history.left |= site.left
    return kept
