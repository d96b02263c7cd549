"""A folder for one attempt, which the next worker removes if this one is killed."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from parrot._base.signals import uninterrupted

_PREFIX = "parrot-worker-"
_USABLE = 0o711


@contextmanager
def work_folder() -> Iterator[Path]:
    """Another user may pass through it, and cannot list it."""
    _remove_abandoned()
    temporary = tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True)
    with _locked(folder := Path(temporary.name).resolve(), fcntl.LOCK_EX):
        try:
            folder.chmod(_USABLE)
            yield folder
        finally:
            with uninterrupted():
                temporary.cleanup()


def _remove_abandoned() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):
            found = folder.lstat()
            # Until it has that mode, its worker may not have locked it.
            if found.st_uid == os.geteuid() and found.st_mode & 0o777 == _USABLE:
                with _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
                    shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    with ExitStack() as stack:
        stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
        fcntl.flock(descriptor, how)
        yield
