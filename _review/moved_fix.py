"""Move a fix to the head. What was tested is usually a merge, and may hold uncommitted work."""

from dataclasses import dataclass

from parrot._delivery.context import Target
from parrot._state.run import Run
from parrot._workspace.change import Fix
from parrot._workspace.fix import applied, moved_to
from parrot._workspace.workspace import Commit


@dataclass(frozen=True)
class MovedFix:
    fix: Fix
    """The edits that fit the head."""
    left_out: list[str]
    """The paths with edits that do not."""
    floor: Commit
    """The head, with the fixes for other checks."""
    fixed: Commit


def moved_to_the_head(run: Run, target: Target, fix: Fix) -> MovedFix | None:
    """None if the head's tree is the one that was tested."""
    repo, head = run.workspace.repo, run.remote(target).fetch(target.head)
    prior_fixes = run.prior_fixes
    floor_tree = applied(repo, prior_fixes.on_head, head)
    if applied(repo, prior_fixes.tested, run.workspace.tree_as_tested()) == floor_tree:
        return None
    floor = repo.commit(floor_tree, [head], "The other fixes") if prior_fixes.on_head else head
    moved, left_out = moved_to(repo, fix, floor) if fix else ((), [])
    whole = {change.path: change.line_counts for change in fix}
    left_out += (change.path for change in moved if change.line_counts != whole[change.path])
    fixed = repo.commit(applied(repo, moved, floor), [floor], "The fix")
    return MovedFix(moved, left_out, Commit(floor), Commit(fixed))
