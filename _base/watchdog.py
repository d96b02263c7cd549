"""End parrot's children if parrot is killed outright, and so cannot end them itself.

A small shell waits on a pipe that only parrot holds, and the kernel closes that pipe however
parrot ends. If children were still running then, the shell runs this file to end them.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

GRACE_SECONDS = 2.0  # a cancelled job has 7.5 s for this and for removing the scratch folder
_SCRIPT = 'while read -r line; do pids=$line; done; [ -z "$pids" ] || exec "$0" -IS "$1" $pids'


class _Watchdog:
    def __init__(self) -> None:
        self._pids: set[int] = set()
        self._lock = threading.RLock()
        self._shell: subprocess.Popen[bytes] | None = None

    def watch(self, pid: int) -> None:
        with self._lock:
            self._pids.add(pid)
            self._send_pids()

    def forget(self, pid: int) -> None:
        with self._lock:
            self._pids.discard(pid)
            self._send_pids()

    def reset_after_fork(self) -> None:
        """In a forked process, close the parent's pipe, so that only the parent holds it."""
        if self._shell and self._shell.stdin:
            self._shell.stdin.close()
            self._shell.poll()  # which finds that it is no child of this process
        self.__init__()

    def _send_pids(self) -> None:
        with suppress(OSError):  # without a watchdog, the children still end in every other case
            self._shell = self._shell or subprocess.Popen(
                ["/bin/sh", "-c", _SCRIPT, sys.executable, __file__],
                cwd="/",
                env={name: os.environ[name] for name in os.environ.keys() & {"LD_LIBRARY_PATH"}},
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            assert self._shell.stdin
            self._shell.stdin.write(" ".join(map(str, self._pids)).encode() + b"\n")


def descendants(pids: Collection[int]) -> set[int]:
    """Return the processes that these have started, also those in another group or session."""
    origins = {}
    for file in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError, ValueError):
            _, parent, _, session, *_ = file.read_bytes().rpartition(b")")[2].split()
            origins[int(file.parent.name)] = {int(parent), int(session)}
    found = set(pids)
    while more := {pid for pid, origin in origins.items() if origin & found} - found:
        found |= more
    return found.difference(pids)


def _end(pids: Collection[int]) -> None:
    """Ask the processes to end, and then kill them and their descendants."""
    others = descendants(pids)
    for pid in pids:
        _signal(pid, signal.SIGTERM)
    time.sleep(GRACE_SECONDS)
    for pid in (*pids, *others):
        _signal(pid, signal.SIGKILL)


def _signal(pid: int, signum: int) -> None:
    """Signal the group that the process leads, or the process alone if it leads none."""
    with suppress(OSError):
        try:
            os.killpg(pid, signum)
        except ProcessLookupError:
            os.kill(pid, signum)


_watchdog = _Watchdog()
watch, forget = _watchdog.watch, _watchdog.forget
os.register_at_fork(after_in_child=_watchdog.reset_after_fork)

if __name__ == "__main__":
    _end([int(pid) for pid in sys.argv[1:]])
