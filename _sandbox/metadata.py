"""Keep confined code from changing the mode, owner or times of files that it may not write to.

Landlock does not cover those calls, so seccomp has the launcher look at each one. The kernel
reads the path again afterwards, and code that races on purpose can get past this.
"""

import errno
import os
import re
from contextlib import suppress
from ctypes import c_int
from enum import Enum, auto

from seccompy import Filter, syscall_name
from seccompy.notify import Notification

_AT_FDCWD, _AT_SYMLINK_NOFOLLOW = -100, 0x100
_LONGEST_PATH = 4096


class _Names(Enum):
    """How a call's first arguments name its file."""

    PATH = auto()
    LINK = auto()
    DESCRIPTOR = auto()
    FOLDER_AND_PATH = auto()


_CALLS = {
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


def refer_to_the_launcher(calls: Filter) -> None:
    for name in _CALLS:
        with suppress(ValueError):  # Arm lacks the oldest of them
            calls.notify(name)


def error_for(call: Notification, folders: tuple[str, ...]) -> int | None:
    """Return the call's errno, or None if it may go ahead."""
    try:
        path = _file_of(call)
    except (OSError, ValueError, OverflowError):
        return errno.EACCES
    if f"{path}/".startswith(folders):
        return None
    return errno.EACCES if os.path.lexists(path) else errno.ENOENT


def _file_of(call: Notification) -> str:
    name, caller = syscall_name(call.nr), f"/proc/{call.pid}"
    names, descriptor = _CALLS[name], c_int(call.args[0]).value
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
    return (
        os.path.realpath(path)
        if follows or last in ("", ".", "..")
        else f"{os.path.realpath(folder)}/{last}"
    )


def _string_at(process: str, address: int) -> str:
    with open(f"{process}/mem", "rb", buffering=0) as memory:  # noqa: PTH123
        return os.fsdecode(os.pread(memory.fileno(), _LONGEST_PATH, address).partition(b"\0")[0])
