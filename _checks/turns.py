"""Make the parrots in one checkout take turns at tox, which cannot build one env twice at once.

A green run uses this, so it imports only the standard library. Where the file system has no
locks, or the lock cannot be opened, tox runs at once, as it would without parrot.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from parrot._base.console import say


@contextmanager
def turn_at_tox(charm_path: Path, env: str = "") -> Iterator[None]:
    """Wait until no other parrot runs this env of the charm. No env stands for all of them."""
    with ExitStack() as held:
        with suppress(OSError):
            folder = os.open(charm_path, os.O_RDONLY | os.O_DIRECTORY)
            held.callback(os.close, folder)
            _lock(folder, fcntl.LOCK_SH if env else fcntl.LOCK_EX)
            if env:
                # Not in TMPDIR, which two parrots need not agree on, and not in the checkout.
                name = f"parrot-{os.getuid()}-{os.fstat(folder).st_ino}-{env}.lock"
                _hold_a_file(Path("/tmp", name), held)
        yield


def _hold_a_file(path: Path, held: ExitStack) -> None:
    """Each holder removes the file, so one who has waited for it must lock the next one."""
    while True:
        file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        held.callback(os.close, file)
        if os.fstat(file).st_uid != os.geteuid():  # another user must not hold the check up
            return
        _lock(file, fcntl.LOCK_EX)
        if os.fstat(file).st_nlink:
            held.callback(path.unlink, missing_ok=True)
            return


def _lock(descriptor: int, kind: int) -> None:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        say("waiting for another parrot, which is running tox in this charm")
        fcntl.flock(descriptor, kind)
