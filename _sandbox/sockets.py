"""Let confined code connect to its own Unix sockets and to no other, where Landlock cannot.

Python's multiprocessing needs one, and so `black --diff` does. seccomp cannot see an address, so
it refers every `connect` to the launcher. That makes the call itself, on a copy of the caller's
socket, and so the caller cannot change the address after it was checked.
"""

import ctypes
import errno
import os
import re
import socket
import sys
from contextlib import ExitStack
from pathlib import Path

from seccompy.notify import Notification, pidfd_getfd, pidfd_open

_LONGEST_ADDRESS = 128
_UNIX = socket.AF_UNIX.to_bytes(2, sys.byteorder)
_libc = ctypes.CDLL(None, use_errno=True)


def connect_for(call: Notification, folders: tuple[str, ...]) -> int | None:
    """Return the call's errno, 0 for success, or None if the caller is to make it itself."""
    with ExitStack() as stack:

        def closing(descriptor: int) -> int:
            stack.callback(os.close, descriptor)
            return descriptor

        try:
            memory = closing(os.open(f"/proc/{call.pid}/mem", os.O_RDONLY))
            address = os.pread(memory, min(call.args[2], _LONGEST_ADDRESS), call.args[1])
            if address.startswith(_UNIX):
                name = os.fsdecode(address[2:].partition(b"\0")[0])  # empty if it is abstract
                file = closing(os.open(Path(f"/proc/{call.pid}/cwd", name), os.O_PATH))
                link = Path(f"/proc/self/fd/{file}")
                if not name or not str(link.readlink()).startswith(folders):
                    return errno.EACCES
                address = _UNIX + bytes(link)
        except (OSError, OverflowError) as error:
            return getattr(error, "errno", None) or errno.EFAULT
        try:
            process = closing(pidfd_open(_process_of(call.pid)))
            copy = closing(pidfd_getfd(process, ctypes.c_int(call.args[0]).value))
        except OSError as error:
            # Docker's default profile forbids taking another process's descriptor.
            return None if error.errno in (errno.EPERM, errno.ENOSYS) else error.errno
        return ctypes.get_errno() if _libc.connect(copy, address, len(address)) else 0


def _process_of(thread: int) -> int:
    status = Path(f"/proc/{thread}/status").read_bytes()
    return int(re.findall(rb"(?m)^Tgid:\s*(\d+)", status)[0])
