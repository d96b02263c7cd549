"""Recognise a lock check that is red because the runner has a package mirror of its own."""

import re

from parrot._checks.checker import STALE_LOCK
from parrot._checks.checkers import LOCK_FILES
from parrot._checks.failure import Failure
from parrot._state.run import Run
from parrot._workspace.change import Fix
from parrot._workspace.checkpoints import Tree
from parrot.actions._locks import MIRROR_ADVICE, uses_a_mirror


def fails_on_the_mirror(run: Run, tree: Tree, failure: Failure) -> bool:
    """Return whether no commit could pass the check on this runner, and add a note if so.

    Such a failure is no branch's fault, and no LLM can mend it. Afterwards the copy holds the tree.
    """
    if not _is_about_the_lock(failure):
        return False
    run.workspace.restore(tree)
    if is_mirrored := uses_a_mirror(run.site(tree, failure)):
        run.notes.add(MIRROR_ADVICE)
    return is_mirrored


def is_a_relock(failure: Failure, edits: Fix) -> bool:
    """Return whether a rule has relocked. That helps, even where a mirror keeps the check red."""
    are_locks = all(each.path.rpartition("/")[2] in LOCK_FILES for each in edits)
    return bool(edits) and are_locks and _says_it_is_stale(failure)


def _says_it_is_stale(failure: Failure) -> bool:
    return any(each.code == STALE_LOCK for each in failure.log.diagnostics)


def _is_about_the_lock(failure: Failure) -> bool:
    """A check may also rewrite the lock and fail for that, as a hook or `git diff` makes it."""
    log = failure.log
    has_other_findings = bool(log.tests) or any(each.line for each in log.diagnostics)
    names_the_lock = bool(re.search(r"\buv[.-]lock\b", log.output))
    return _says_it_is_stale(failure) or (names_the_lock and not has_other_findings)
