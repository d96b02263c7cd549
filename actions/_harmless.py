"""Undo those of a tool's edits that could change what a program, a page or data means."""

from collections.abc import Callable, Collection
from contextlib import suppress
from itertools import count

from parrot._gate.behaviour import oldest_python, why_not_harmless
from parrot._gate.meaning import may_be_taken_in_part, why_not_the_same
from parrot._gate.site import Site
from parrot._gate.spelling import respelled_names
from parrot._workspace.change import Change, File, tree_with
from parrot._workspace.checkpoints import Tree
from parrot._workspace.edits import Edit, SplitChange, refused_edits

_MOST_SPLITS_IN_A_FILE = 60


def keep_harmless_edits(
    site: Site, before: Tree, is_wanted: Callable[[Change], bool], *, may_respell: bool = False
) -> Tree:
    """Keep the harmless edits since `before`, note the others in `site.left`, and return the tree.

    Files that are not wanted are put back whole. Pass `may_respell` if a script or a hook made the
    edits, since it can hide a `codespell -w`.
    """
    tree, python = site.snapshot(), oldest_python(site.path)
    changes = site.workspace.fix(before, tree)
    wanted = tuple(filter(is_wanted, changes))
    respelled = {name.path for name in respelled_names(site, wanted)} if may_respell else set()

    def objection(change: Change) -> str:
        for name in respelled_names(site, (change,)) if change.path in respelled else ():
            return f'"{name.word}" is for a person to change: {name.doubt}'
        if change.is_python:
            return why_not_harmless(change.old, change.new, python)
        return why_not_the_same(change.path, change.old, change.new, by_a_hook=may_respell)

    files: dict[str, File | None] = {}
    for change in changes:
        if change not in wanted:
            files[change.path] = change.before
        elif why := objection(change):
            files[change.path] = _harmless_part(site, SplitChange(change), why, objection)
    if files:
        tree = tree_with(site.workspace.repo, tree, files)
        site.workspace.restore(tree)
    return tree


def _harmless_part(
    site: Site, split: SplitChange, why: str, objection: Callable[[Change], str]
) -> File | None:
    """Return the file with only the edits that draw no objection, which bisection finds."""
    whole, made = split.change, count()

    def objection_without(undone: Collection[Edit]) -> str:
        return objection(Change(whole.path, whole.before, split.without(undone)))

    refused = refused_edits(
        split.edits, why, objection_without, lambda: next(made) < _MOST_SPLITS_IN_A_FILE
    )
    site.left |= refused
    if whole.is_python or may_be_taken_in_part(whole.path, whole.old, whole.new):
        with suppress(ValueError):
            return split.without(refused)
    return whole.before
