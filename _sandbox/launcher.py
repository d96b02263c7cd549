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
from seccompy import ArgCmp, CmpOp, Filter, FilterFlag, syscall_nr
from seccompy.notify import Listener, Notification, RespFlag

from parrot._base.watchdog import descendants
from parrot._sandbox import metadata, sockets

_READ = AccessFS.READ_FILE | AccessFS.READ_DIR | AccessFS.EXECUTE
_WRITE = ~(AccessFS.MAKE_CHAR | AccessFS.MAKE_BLOCK | AccessFS.IOCTL_DEV)
_OF_A_FILE = AccessFS.READ_FILE | AccessFS.WRITE_FILE | AccessFS.TRUNCATE | AccessFS.EXECUTE
# Enough for a semaphore, and not for listing what other processes keep there.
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
        _become_the_command(request, theirs)
    theirs.close()
    for descriptor in socket.recv_fds(ours, 1, 1)[1]:
        arguments = Listener(descriptor), request["writable"]
        threading.Thread(target=_answer_for_ever, args=arguments, daemon=True).start()
    code = _wait_for(child)
    _end_all_descendants()
    os._exit(code)


def _become_the_command(request: dict[str, Any], launcher: socket.socket) -> NoReturn:
    argv = request["argv"]
    try:
        os.setsid()
        os.chdir(request["cwd"])
        _restrict_paths(request)
        is_watched = _refer_calls(launcher, request["abi"])
        _restrict_system_calls(request["abi"], os.getppid(), is_watched=is_watched)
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


def _restrict_system_calls(abi: int, launcher: int, *, is_watched: bool) -> None:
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
        kinds += [] if is_watched else [socket.SOCK_STREAM, socket.SOCK_SEQPACKET]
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


def _refer_calls(launcher: socket.socket, abi: int) -> bool:
    """Have the launcher judge the calls that name a file. Return whether that is possible."""
    # A signal must not restart a call that the launcher is already making.
    calls = Filter(flags=FilterFlag.NEW_LISTENER | FilterFlag.WAIT_KILLABLE_RECV)
    metadata.refer_to_the_launcher(calls)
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


def _answer_for_ever(listener: Listener, writable: Sequence[str]) -> None:
    folders = tuple(f"{folder}/" for folder in writable if os.path.isdir(folder))  # noqa: PTH112

    def answer(call: Notification, error: int | None) -> None:
        with contextlib.suppress(OSError):  # the caller has ended meanwhile
            flags = RespFlag.CONTINUE if error is None else RespFlag.NONE
            listener.respond(call.id, error=error or 0, flags=flags)

    def connect(call: Notification) -> None:
        answer(call, sockets.connect_for(call, folders))

    while True:
        with contextlib.suppress(OSError):
            call = listener.recv()
            if call.nr == syscall_nr("connect"):  # which can take minutes
                threading.Thread(target=connect, args=(call,), daemon=True).start()
            else:
                answer(call, metadata.error_for(call, folders))


def _equals(argument: int, value: int, mask: int = _INT) -> ArgCmp:
    """Compare only the bits that the kernel reads."""
    return ArgCmp(argument, CmpOp.MASKED_EQ, value & mask, mask)


def _wait_for(child: int) -> int:
    """Return its exit code as a shell would, or SIGTERM's if this process is told to stop."""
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
