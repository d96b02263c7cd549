"""Which charms a repository has, and which of them differ from the base."""

import posixpath
import re
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath

from parrot._base.charm import METADATA_FILES, Charm, tox_config
from parrot._base.errors import ParrotError
from parrot._checks.checkers import CHECKERS, LOCK_FILES
from parrot._delivery.board import Board
from parrot._steps.base_branch import base_of_the_change, default_branch_refs
from parrot._workspace.fix import is_within
from parrot._workspace.repo import Repo
from parrot._workspace.start import Start

_SHARED_FILE = re.compile(
    "|".join(
        [
            r"pyproject\.toml|setup\.cfg|tox\.(ini|toml)",
            *map(re.escape, LOCK_FILES),
            *(checker.settings_files for checker in CHECKERS if checker.settings_files),
        ]
    )
)


def find_charms(root: Path) -> list[Charm]:
    """Each folder with a charm's metadata, or else the nearest above it that configures tox.

    A charm among another's tests is a fixture of those tests.
    """
    patterns = (f":(glob)**/{name}" for name in METADATA_FILES)
    listed = Repo(root).names("ls-files", "-z", "-co", "--exclude-standard", "--", *patterns)
    folders = set()
    for place in (PurePosixPath(path).parent for path in listed if (root / path).is_file()):
        if "tests" not in place.parts and "test" not in place.parts:
            above = (root / each for each in (place, *place.parents))
            folders.update([folder for folder in above if tox_config(folder)][:1])
    if not folders and tox_config(root):
        folders.add(root)
    return [Charm.at(folder) for folder in sorted(folders)]


def changed_charms(
    charms: Sequence[Charm], start: Start, board: Board | None
) -> list[Charm] | None:
    """None if there is no base to compare with."""
    if (paths := _changed_paths(start, board)) is None:
        return None
    root = start.checkout.root
    return [c for c in charms if _is_changed(c.path.relative_to(root).as_posix(), paths)]


def _is_changed(folder: str, paths: Collection[str]) -> bool:
    """Checkers also read settings and lock files in the folders above a charm."""
    for path in paths:
        place, name = posixpath.split(path)
        is_shared = _SHARED_FILE.fullmatch(name) and is_within(folder, place or ".")
        if is_shared or is_within(path, folder):
            return True
    return False


def _changed_paths(start: Start, board: Board | None) -> set[str] | None:
    checkout = Repo(start.checkout.root)
    repo = board.remote.repo if board else checkout
    try:
        if not (base := _base(start, board)):
            return None
        committed = repo.differences(base, start.head)
    except ParrotError:
        return None
    untracked = checkout.names("ls-files", "-z", "--others", "--exclude-standard")
    return {*committed, *start.staged, *start.edited, *untracked}


def _base(start: Start, board: Board | None) -> str:
    if board and board.target.base:
        return board.remote.fetch(base_of_the_change(start, board.target))
    if board and board.target.before:
        return board.remote.fetch(board.target.before)
    if board and not start.branch:
        return ""
    refs = default_branch_refs(start)
    # On the default branch, the work is what has not been pushed.
    others = [ref for ref in refs if ref != f"refs/heads/{start.branch}"] or refs
    tips = [start.refs[ref] for ref in others]
    return Repo(start.checkout.root).maybe("merge-base", start.head, *tips) or ""
