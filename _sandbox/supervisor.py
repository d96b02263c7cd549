"""Decide, in the launcher, on the system calls of confined code that Landlock does not cover.

seccomp refers two kinds of call to the launcher:

- Calls that change a file's mode, owner or times may go ahead only in the writable folders. The
  kernel reads the path again afterwards, so code that races on purpose can get past this.
- `connect` may reach no Unix socket outside those folders. Python's multiprocessing needs one
  inside them, and so `black --diff` does. The launcher makes the call itself, on a copy of the
  caller's socket, so the caller cannot change the address after it was checked.
"""

import ctypes
import errno
import os
import re
import socket
import sys
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from enum import Enum, auto
from pathlib import Path

from landlockpy import AccessFS, fs_for_abi
from seccompy import Filter, FilterFlag, syscall_name, syscall_nr
from seccompy.notify import Listener, Notification, RespFlag, pidfd_getfd, pidfd_open

_AT_FDCWD, _AT_SYMLINK_NOFOLLOW = -100, 0x100
_LONGEST_PATH, _LONGEST_ADDRESS = 4096, 128
_UNIX = socket.AF_UNIX.to_bytes(2, sys.byteorder)
_libc = ctypes.CDLL(None, use_errno=True)


class _Names(Enum):
    """The way in which a call's first arguments name its file."""

    PATH = auto()
    LINK = auto()
    DESCRIPTOR = auto()
    FOLDER_AND_PATH = auto()


_METADATA_CALLS = {
    **dict.fromkeys(("chmod", "chown", "utime", "utimes", "setxattr", "removexattr"), _Names.PATH),
    **dict.fromkeys(("lchown", "lsetxattr", "lremovexattr"), _Names.LINK),
    **dict.fromkeys(("fchmod", "fchown", "fsetxattr", "fremovexattr"), _Names.DESCRIPTOR),
    **dict.fromkeys(("fchmodat", "fchmodat2", "fchownat", "futimesat"), _Names.FOLDER_AND_PATH),
    **dict.fromkeys(("utimensat", "setxattrat", "removexattrat"), _Names.FOLDER_AND_PATH),
}
_FLAGS_ARGUMENT = {
    "fchmodat2": 3,
    "fchownat": 4,
    "utimensat": 3,
    "setxattrat": 2,
    "removexattrat": 2,
}


def refer_calls(launcher: socket.socket, abi: int) -> bool:
    """Refer this process's calls to the launcher, and return whether that is possible."""
    # A signal must not restart a call that the launcher is already making.
    calls = Filter(flags=FilterFlag.NEW_LISTENER | FilterFlag.WAIT_KILLABLE_RECV)
    for name in _METADATA_CALLS:
        with suppress(ValueError):  # Arm lacks the oldest of them
            calls.notify(name)
    if AccessFS.RESOLVE_UNIX not in fs_for_abi(abi):
        calls.notify("connect")
    try:
        listener = calls.load()
    except OSError as error:
        if error.errno != errno.EBUSY:  # a process has one listener, and LXD may have taken it
            raise
        return False
    assert listener
    with listener:
        socket.send_fds(launcher, [b"."], [listener.fileno()])
    return True


def supervise(listener: Listener, writable: Sequence[str]) -> None:
    """Answer the referred calls, for as long as the launcher runs."""
    folders = tuple(f"{folder}/" for folder in writable if os.path.isdir(folder))  # noqa: PTH112

    def answer(call: Notification, error: int | None) -> None:
        with suppress(OSError):  # the caller has ended meanwhile
            flags = RespFlag.CONTINUE if error is None else RespFlag.NONE
            listener.respond(call.id, error=error or 0, flags=flags)

    def connect(call: Notification) -> None:
        answer(call, _connect_for(call, folders))

    while True:
        with suppress(OSError):
            call = listener.recv()
            if call.nr == syscall_nr("connect"):  # which can take minutes
                threading.Thread(target=connect, args=(call,), daemon=True).start()
            else:
                answer(call, _metadata_error(call, folders))


def _metadata_error(call: Notification, folders: tuple[str, ...]) -> int | None:
    """Return the call's errno, or None if it may go ahead."""
    try:
        path = _file_of(call)
    except (OSError, ValueError, OverflowError):
        return errno.EACCES
    if f"{path}/".startswith(folders):
        return None
    return errno.EACCES if os.path.lexists(path) else errno.ENOENT


def _file_of(call: Notification) -> str:
    """Return the real path of the file that a call would change."""
    name, caller = syscall_name(call.nr), f"/proc/{call.pid}"
    names, descriptor = _METADATA_CALLS[name], ctypes.c_int(call.args[0]).value
    start, address, follows = f"{caller}/cwd", call.args[0], names is not _Names.LINK
    if names in (_Names.DESCRIPTOR, _Names.FOLDER_AND_PATH):
        start = start if descriptor == _AT_FDCWD else f"{caller}/fd/{descriptor}"
        address = call.args[1] if names is _Names.FOLDER_AND_PATH else 0
    if name in _FLAGS_ARGUMENT:
        follows = not call.args[_FLAGS_ARGUMENT[name]] & _AT_SYMLINK_NOFOLLOW
    given = _string_at(caller, address) if address else ""
    given = re.sub(r"^/(proc/(thread-)?self|dev(?=/fd/))", caller, given)
    path = os.path.join(start, given)  # noqa: PTH118
    folder, last = os.path.split(path)
    if follows or last in ("", ".", ".."):
        return os.path.realpath(path)
    return f"{os.path.realpath(folder)}/{last}"


def _string_at(process: str, address: int) -> str:
    with open(f"{process}/mem", "rb", buffering=0) as memory:  # noqa: PTH123
        return os.fsdecode(os.pread(memory.fileno(), _LONGEST_PATH, address).partition(b"\0")[0])


def _connect_for(call: Notification, folders: tuple[str, ...]) -> int | None:
    """Connect for the caller. Return the errno, 0, or None if the caller is to connect itself."""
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
