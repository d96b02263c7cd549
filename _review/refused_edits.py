"""Keep the rest of a rule's fix when some of its edits are refused, and say what was left."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from itertools import count

from parrot._base.console import say
from parrot._base.text import one_line
from parrot._gate import Policy
from parrot._gate.behaviour import oldest_python, why_not_harmless
from parrot._gate.meaning import may_be_taken_in_part, why_not_the_same
from parrot._gate.site import Site
from parrot._python.normal_form import normal_form
from parrot._state.history import History
from parrot._workspace.change import Change, File, tree_with
from parrot._workspace.checkpoints import Tree
from parrot._workspace.edits import INCOMPLETE, Edit, SplitChange, refused_edits
from parrot._workspace.workspace import Workspace

_MOST_SECONDS = 300
_MOST_EXPLAINED = 10


class SplitFix:
    """The edits that lead from one tree to another."""

    def __init__(self, workspace: Workspace, start: Tree, tree: Tree) -> None:
        self._workspace, self._tree = workspace, tree
        self._changes = [SplitChange(change) for change in workspace.fix(start, tree)]
        self.edits = [edit for change in self._changes for edit in change.edits]

    def without(self, undone: Collection[Edit]) -> Tree:
        """Return the tree with the other edits. A file whose edits cannot be parted loses all."""
        paths = {edit.path for edit in undone}
        if any(not each.change.before and each.change.path in paths for each in self._changes):
            # A deleted file may have been moved to the new one that is left out.
            undone = [*undone, *(e.edits[0] for e in self._changes if not e.change.after)]
            paths = {edit.path for edit in undone}
        files = {
            e.change.path: self._file(e, undone) for e in self._changes if e.change.path in paths
        }
        return tree_with(self._workspace.repo, self._tree, files) if files else self._tree

    def _file(self, split: SplitChange, undone: Collection[Edit]) -> File | None:
        whole = split.change
        if all("LIBPATCH" in edit.removed for edit in split.edits if edit not in undone):
            return whole.before  # review raised it for the edits that are now gone
        with suppress(ValueError):
            part = Change(whole.path, whole.before, split.without(undone))
            if not self._changes_behaviour(whole, part):
                return part.after
        return whole.before

    def _changes_behaviour(self, whole: Change, part: Change) -> bool:
        """Return whether the part changes what the file does, though the whole does not."""
        if part.after in (whole.before, whole.after):
            return False
        if not whole.is_python:
            path, old = whole.path, whole.old
            if not may_be_taken_in_part(path, old, whole.new):
                return True
            was_the_same = not why_not_the_same(path, old, whole.new)
            return was_the_same and bool(why_not_the_same(path, old, part.new))
        if normal_form(part.new) == normal_form(whole.new):
            return False
        python = oldest_python(self._workspace.charm_path)
        was_harmless = not why_not_harmless(whole.old, whole.new, python)
        return was_harmless and bool(why_not_harmless(part.old, part.new, python))


def without_the_culprits(
    workspace: Workspace,
    history: History,
    tree: Tree,
    objection: Callable[[Tree], str],
    why: str,
    splits: int,
) -> Tree:
    """Return the tree without the edits to blame for `why`, and remember those as refused.

    `objection` judges a tree. A group of edits is halved `splits` times at most, and only those
    since the history's last checkpoint are in question.
    """
    fix = SplitFix(workspace, history.tree, tree)
    made, deadline = count(), time.monotonic() + _MOST_SECONDS
    if len(fix.edits) > 1:
        say("finding out which of the edits are refused, to keep the others")
    refused = refused_edits(
        fix.edits,
        why,
        lambda undone: objection(fix.without(undone)),
        lambda: next(made) < splits and time.monotonic() < deadline,
    )
    history.left |= refused
    history.refused |= {edit.key: reason for edit, reason in refused.items()}
    return fix.without(refused)


def without_refused(
    workspace: Workspace, history: History, start: Tree, tree: Tree
) -> tuple[Tree, list[str]]:
    """Return the tree without the edits since `start` that were refused before, and the reasons."""
    if not history.refused:
        return tree, []
    fix = SplitFix(workspace, start, tree)
    again = [edit for edit in fix.edits if edit.key in history.refused]
    return fix.without(again), [history.refused[edit.key] for edit in again]


def explanations(site: Site, history: History) -> Iterator[str]:
    """Yield a sentence for each edit that was left out, unless a later one has replaced it."""
    sentences: dict[tuple[str, str, str], str] = {}
    explained = {edit.path for edit, why in history.left.items() if why != INCOMPLETE}
    for edit, why in history.left.items():
        if history.success and edit.key not in history.refused:
            continue  # the check never needed it
        data = site.workspace.repo.read(history.tree, edit.path) or b""
        text = data.decode("utf-8-sig", errors="surrogateescape")
        if edit.is_pending_in(text) and (why != INCOMPLETE or edit.path not in explained):
            sentences.setdefault(edit.key, explanation(site.policy, edit.placed_in(text), why))
    yield from list(sentences.values())[:_MOST_EXPLAINED]
    if len(sentences) > _MOST_EXPLAINED:
        yield f"Parrot left out {len(sentences) - _MOST_EXPLAINED} more edits for such reasons."


def explanation(policy: Policy, edit: Edit, why: str) -> str:
    """Return the sentence that tells the author what an edit would do, and why it was left."""
    removed, added = (one_line(text.strip(), 80) for text in (edit.removed, edit.added))
    if removed == added:
        action = "change its whitespace" if edit.line else "change it"
    elif removed and added:
        action = f"turn `{removed}` into `{added}`"
    else:
        action = f"remove `{removed}`" if removed else f"add `{added}`"
    path = policy.in_charm(edit.path)
    place = f"{path}:{edit.line}" if edit.line else path
    return f"Parrot left {place} alone. The automatic fix would {action}, but {one_line(why, 400)}"
