"""Keep two parrots from running the same check in a checkout at once.

A green run uses this, so it imports only the standard library.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from parrot._base.console import say


@contextmanager
def check_lock(charm_path: Path, env: str = "") -> Iterator[None]:
    """Wait until no other parrot runs this env of the charm, or by default any of its envs.

    tox cannot build one env twice at once. Where the file system has no locks, or the lock cannot
    be opened, the block starts at once, as tox would without parrot.
    """
    with ExitStack() as held:
        with suppress(OSError):
            folder = os.open(charm_path, os.O_RDONLY | os.O_DIRECTORY)
            held.callback(os.close, folder)
            _flock(folder, fcntl.LOCK_SH if env else fcntl.LOCK_EX)
            if env:
                # Not in TMPDIR, which two parrots need not agree on, and not in the checkout.
                name = f"parrot-{os.getuid()}-{os.fstat(folder).st_ino}-{env}.lock"
                _hold_lock_file(Path("/tmp", name), held)
        yield


def _hold_lock_file(path: Path, held: ExitStack) -> None:
    """Lock a file. Each holder removes it, so a process that has waited must lock a new one."""
    while True:
        file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        held.callback(os.close, file)
        if os.fstat(file).st_uid != os.geteuid():  # Another user must not hold the check up.
            return
        _flock(file, fcntl.LOCK_EX)
        if os.fstat(file).st_nlink:
            held.callback(path.unlink, missing_ok=True)
            return


def _flock(descriptor: int, kind: int) -> None:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        say("waiting for another parrot, which is running a check in this charm")
        fcntl.flock(descriptor, kind)
