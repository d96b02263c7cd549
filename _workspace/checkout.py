"""Find the checkout and take turns in it. A green run uses this, so it starts no git."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from parrot._base.console import say


class Checkout(NamedTuple):
    root: Path
    git_dir: Path

    @property
    def journal(self) -> Path:
        """Exists only while a run is changing the checkout, or after one was killed."""
        return self.git_dir / "parrot-journal.json"


def find_checkout(start: Path) -> Checkout | None:
    for folder in (start, *start.parents):
        marker = folder / ".git"
        if (marker / "HEAD").exists():
            return Checkout(folder, marker)
        if marker.is_file():  # a worktree or a submodule
            target = os.fsdecode(marker.read_bytes()).removeprefix("gitdir:").strip()
            return Checkout(folder, (folder / target).resolve())
    return None


@contextmanager
def locked(folder: Path | None, *, shared: bool = False) -> Iterator[bool]:
    """Hold a lock on a folder, which writes nothing and dies with the process.

    Checks share the lock and a recovery holds it alone, so that no check sees half of a fix.
    Yields whether it had to wait.
    """
    if folder is None or not os.access(folder, os.R_OK):
        yield False
        return
    mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        waited = False
        try:
            fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            say("waiting for another parrot in this checkout")
            fcntl.flock(descriptor, mode)
            waited = True
        except OSError as error:  # NFS cannot lock a folder
            say(f"cannot lock {folder} ({error.strerror}); run one parrot at a time here")
        yield waited
    finally:
        os.close(descriptor)
