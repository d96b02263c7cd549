"""Have git write the many tracked files that are, in the checkout, exactly what it stores.

That costs far less than copying them. git also knows them afterwards without reading them, and
can give them back, so they need no spare.
"""

import os
import stat
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from parrot._workspace.git_folder import GitFolder
from parrot._workspace.repo import GitError, Repo

MIN_FILES = 100
"""Fewer are quicker to copy."""
_CONVERTED = ":(exclude,attr:!filter !ident !working-tree-encoding)"
"""A change of line endings always shows in a file's size. These conversions need not."""


def write_in_bulk(
    root: Path, git_folder: GitFolder, entries: Mapping[str, str], since_ns: int
) -> set[str]:
    """Returns the paths that it has dealt with.

    `entries` has the index's line for each file that git found unedited at `since_ns`.
    """
    if len(entries) < MIN_FILES:
        return set()
    copy = git_folder.repo
    converted = set(Repo(root).names("ls-files", "-z", "--", _CONVERTED))
    shapes = {
        path: shape
        for path in entries
        if path not in converted and (shape := _shape(f"{root}/{path}", since_ns))
    }
    twins = {path: f"{copy.root}/{path}" for path in shapes}
    with suppress(GitError):  # what git has lost can still be copied
        git_folder.write_as_stored(twins.values())
    if wrong := [path for path, shape in shapes.items() if _shape(twins[path]) != shape]:
        for path in wrong:
            Path(twins.pop(path)).unlink(missing_ok=True)
        # git would take a file of another size than the one that it wrote for an edited one.
        lines = os.fsencode("".join(f"{entries[path]}\0" for path in wrong))
        copy("update-index", "-z", "--index-info", stdin=lines)
    git_folder.stored.update(twins.values())
    return set(twins)


def _shape(path: str, older_than_ns: float = float("inf")) -> tuple[int, int] | None:
    """The mode and size of a regular file."""
    try:
        info = os.lstat(path)
    except OSError:
        return None
    is_usable = stat.S_ISREG(info.st_mode) and info.st_ctime_ns < older_than_ns
    return (info.st_mode, info.st_size) if is_usable else None
