"""Run one command confined, and end every process that it leaves behind.

`main` runs in a process of its own. Its request is the first `argv[1]` bytes of stdin, as JSON.
The rest of stdin is the command's.
"""

import contextlib
import errno
import json
import os
import signal
import socket
import stat
import sys
import threading
from collections.abc import Sequence
from typing import Any, NoReturn

import pyprctl
from landlockpy import AccessFS, AccessNet, Ruleset, Scope, fs_for_abi, scope_for_abi
from seccompy import ArgCmp, CmpOp, Filter, syscall_nr
from seccompy.notify import Listener

from parrot._base.watchdog import descendants
from parrot._sandbox.supervisor import refer_calls, supervise

_READ = AccessFS.READ_FILE | AccessFS.READ_DIR | AccessFS.EXECUTE
_WRITE = ~(AccessFS.MAKE_CHAR | AccessFS.MAKE_BLOCK | AccessFS.IOCTL_DEV)
_OF_A_FILE = AccessFS.READ_FILE | AccessFS.WRITE_FILE | AccessFS.TRUNCATE | AccessFS.EXECUTE
# These rights in /dev/shm make a semaphore, and do not list what other processes keep there.
_SEMAPHORES = AccessFS.READ_FILE | AccessFS.WRITE_FILE | AccessFS.MAKE_REG | AccessFS.REMOVE_FILE
_X32_SYSCALL = 0x40000000
_F_SETSIG = 10
_INT = 0xFFFFFFFF


def main() -> NoReturn:
    request = json.loads(os.read(0, int(sys.argv[1])))
    pyprctl.set_child_subreaper(True)  # an orphan becomes a child of this process, and not of init
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    # Root could otherwise read any process's memory. Landlock sets no_new_privs, so no program
    # gets these back.
    pyprctl.CapState().set_current()
    ours, theirs = socket.socketpair()
    if not (child := os.fork()):
        _exec_confined(request, theirs)
    theirs.close()
    for descriptor in socket.recv_fds(ours, 1, 1)[1]:
        arguments = Listener(descriptor), request["writable"]
        threading.Thread(target=supervise, args=arguments, daemon=True).start()
    code = _wait_for(child)
    _end_all_descendants()
    os._exit(code)


def _exec_confined(request: dict[str, Any], launcher: socket.socket) -> NoReturn:
    """Confine this process, and replace it with the command."""
    argv = request["argv"]
    try:
        os.setsid()
        os.chdir(request["cwd"])
        _restrict_paths(request)
        is_supervised = refer_calls(launcher, request["abi"])
        _restrict_system_calls(request["abi"], os.getppid(), is_supervised=is_supervised)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # which Python ignores
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        os.execvpe(argv[0], argv, request["env"])
    except (OSError, ValueError) as error:
        print(f"cannot run {argv[0]}: {error}", file=sys.stderr, flush=True)
    finally:
        os._exit(127)


def _restrict_paths(request: dict[str, Any]) -> None:
    abi = request["abi"]
    rights = {"readable": _READ, "writable": _WRITE, "semaphores": _SEMAPHORES}
    with Ruleset(
        handled_fs=fs_for_abi(abi), handled_net=AccessNet.NONE, scoped=scope_for_abi(abi)
    ) as ruleset:
        for kind, access in rights.items():
            for path in request[kind]:
                with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                    is_a_folder = os.path.isdir(path)  # noqa: PTH112
                    ruleset.allow_path(path, access if is_a_folder else access & _OF_A_FILE)
        ruleset.restrict()


def _restrict_system_calls(abi: int, launcher: int, *, is_supervised: bool) -> None:
    """Deny what Landlock does not cover, or does not cover yet in this kernel."""
    calls = Filter()

    def deny(names: Sequence[str], *conditions: ArgCmp, error: int = errno.EPERM) -> None:
        for number in map(syscall_nr, names):
            calls.errno(number, error, args=conditions)
            calls.errno(number | _X32_SYSCALL, error, args=conditions)

    # The kernel's keyrings hold credentials, and io_uring makes calls that no filter sees.
    deny(["keyctl", "add_key", "request_key", "shmat", "io_uring_setup"], error=errno.ENOSYS)
    deny(["prlimit64"], _equals(0, launcher))
    deny(["fchmod"], _equals(1, stat.S_ISUID, mask=stat.S_ISUID))
    deny(["fchmodat", "fchmodat2"], _equals(2, stat.S_ISUID, mask=stat.S_ISUID))
    with contextlib.suppress(ValueError):  # Arm has no such call
        deny(["chmod"], _equals(1, stat.S_ISUID, mask=stat.S_ISUID))
    if AccessFS.RESOLVE_UNIX not in fs_for_abi(abi):  # Docker's socket looks like any other
        # The launcher sees each `connect`, but a datagram needs none.
        kinds = [socket.SOCK_DGRAM, socket.SOCK_RAW]
        kinds += [] if is_supervised else [socket.SOCK_STREAM, socket.SOCK_SEQPACKET]
        for kind in kinds:
            deny(["socket"], _equals(0, socket.AF_UNIX), _equals(1, kind, 0xF), error=errno.EACCES)
        calls.errno(syscall_nr("connect") | _X32_SYSCALL, errno.ENOSYS)
    if Scope.SIGNAL not in scope_for_abi(abi):  # the launcher must outlive the command
        for target in (launcher, -launcher, -1):
            signalling = ["kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo"]
            deny(signalling, _equals(0, target))
        deny(["pidfd_send_signal"], error=errno.ENOSYS)
        deny(["fcntl"], _equals(1, _F_SETSIG))
    calls.load()


def _equals(argument: int, value: int, mask: int = _INT) -> ArgCmp:
    """Return a condition on an argument that compares only the bits that the kernel reads."""
    return ArgCmp(argument, CmpOp.MASKED_EQ, value & mask, mask)


def _wait_for(child: int) -> int:
    """Return the child's exit code as a shell would, or SIGTERM's if that arrives first."""
    while signal.sigwait({signal.SIGCHLD, signal.SIGTERM}) == signal.SIGCHLD:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == child:
                code = os.waitstatus_to_exitcode(ended[1])
                return code if code >= 0 else 128 - code
    return 128 + signal.SIGTERM


def _end_all_descendants() -> None:
    with contextlib.suppress(ChildProcessError):  # which says that none is left
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            for pid in descendants([os.getpid()]):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
