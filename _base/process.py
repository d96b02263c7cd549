"""Start child processes: no shell, no credentials, a time limit, and nothing left running."""

import io
import os
import re
import selectors
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, NamedTuple

from parrot._base import watchdog
from parrot._base.console import Heartbeat
from parrot._base.errors import ParrotError
from parrot._base.signals import uninterrupted

_CREDENTIAL = re.compile(
    r"(GH|GITHUB|GITEA|FORGEJO)_(\w+_)?TOKEN|COPILOT_\w*(TOKEN|KEY)"
    r"|PARROT_\w*TOKEN|PARROT_DATABASE_URL"
    r"|ACTIONS_(RUNTIME|ID_TOKEN_REQUEST)_TOKEN|INPUT_\w*TOKEN|ANTHROPIC_AUTH_TOKEN"
    r"|(ANTHROPIC|OPENAI|AZURE_OPENAI|MISTRAL|OPENROUTER|OLLAMA|GEMINI|GOOGLE|GROQ|DEEPSEEK)"
    r"_API_KEY"
)
_IN_MEMORY, _SPOOL_LIMIT = 2**21, 2**30
_running: set[subprocess.Popen[bytes]] = set()


def without_credentials(environ: Mapping[str, str] = os.environ) -> dict[str, str]:
    """Return the environment for untrusted code: no credential, not even under another name."""
    held = {value for name, value in environ.items() if _CREDENTIAL.fullmatch(name)}
    return {
        name: value
        for name, value in environ.items()
        if not _CREDENTIAL.fullmatch(name) and not (len(value) >= 8 and value in held)
    }


class Spool:
    """The output on one stream, kept in memory while it is small and on disk after that."""

    def __init__(self) -> None:
        self._file: IO[bytes] = io.BytesIO()
        self._size = 0

    def __del__(self) -> None:
        with suppress(OSError):
            self._file.close()

    def write(self, data: bytes) -> None:
        if self._size >= _SPOOL_LIMIT:
            return
        self._size += len(data)
        try:
            if self._size > _IN_MEMORY and isinstance(self._file, io.BytesIO):
                self._file = _file_holding(self._file.getvalue())
            self._file.write(data)
        except OSError:  # a full disk loses the rest of the log, and leaves the check's verdict
            self._size = _SPOOL_LIMIT

    def rewound(self) -> IO[bytes]:
        self._file.seek(0)
        return self._file

    def text(self, limit: int = 2**24) -> str:
        """Return the last `limit` bytes of the stream as text."""
        self._file.seek(max(0, self._file.seek(0, os.SEEK_END) - limit))
        return self._file.read().decode(errors="replace")


class Finished(NamedTuple):
    """The exit code and the output of a command that has ended."""

    code: int
    stdout: Spool
    stderr: Spool
    seconds: float
    timed_out: bool

    @property
    def ok(self) -> bool:
        return self.code == 0 and not self.timed_out

    @property
    def text(self) -> str:
        stopped = f"\n[stopped after {self.seconds:.0f} s]" if self.timed_out else ""
        return (self.stdout.text(2**20) + self.stderr.text(2**20)).strip() + stopped


class User(NamedTuple):
    uid: int
    gid: int


class _Deadline:
    """The moment at which a command has run too long, or has been silent too long."""

    def __init__(self, total: float | None, idle: float | None) -> None:
        self._end = self._moment = time.monotonic() + (total or float("inf"))
        self._idle = idle or float("inf")

    def note_output(self) -> None:
        self._moment = min(self._end, time.monotonic() + self._idle)

    @property
    def has_passed(self) -> bool:
        return time.monotonic() >= self._moment


def run(
    argv: Sequence[str],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    stdin: bytes | None = None,
    label: str = "",
    echo: bool = False,
    hear: Callable[[bytes], None] | None = None,
    idle_timeout: float | None = None,
    user: User | None = None,
) -> Finished:
    """Run a command to its end.

    `label` names it in the heartbeat. With `echo` it is the user's own command: its output is
    passed through, and what it leaves in the background is left alone, as a shell would.
    `hear` is called with each piece of output. `idle_timeout` counts from the latest output, so
    it does not apply before the first.
    """
    started = time.monotonic()
    spools = Spool(), Spool()
    with ExitStack() as stack:
        source: IO[bytes] | int = subprocess.DEVNULL
        if stdin is not None:
            source = stack.enter_context(_file_holding(stdin))
            source.seek(0)
        with uninterrupted():
            child = stack.enter_context(_start(argv, cwd, env, source, user))
            stack.callback(_finish, child, keep_daemons=echo)
        deadline = _Deadline(timeout, idle_timeout)
        timed_out = not _copy_output(child, spools, deadline, Heartbeat(label), echo, hear)
    return Finished(child.returncode, *spools, time.monotonic() - started, timed_out)


def side_by_side[T, R](work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Call `work` for all the items in parallel, and end its children if a signal arrives.

    This uses plain threads, because importing a thread pool would slow a green run down.
    """
    results: dict[int, R] = {}
    errors: list[BaseException] = []

    def do(index: int, item: T) -> None:
        try:
            results[index] = work(item)
        except BaseException as error:
            errors.append(error)

    threads = [threading.Thread(target=do, args=pair) for pair in enumerate(items)]
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    except BaseException:
        # An interrupted `join` takes its thread for dead, so `is_alive` cannot be asked.
        started = [thread for thread in threads if thread.ident is not None]
        abandon(until=lambda: len(results) + len(errors) >= len(started))
        raise
    if errors:
        raise errors[0]
    return [results[index] for index in range(len(items))]


def abandon(*, until: Callable[[], bool]) -> None:
    """End the children of other threads again and again, until those threads have stopped."""
    while not until():
        stop_all()
        time.sleep(0.02)


def stop_all() -> None:
    """End the children that other threads are waiting for."""
    if _running:
        _stop(list(_running))


def _file_holding(data: bytes) -> IO[bytes]:
    import tempfile  # which a green run with a short log can do without

    file = tempfile.TemporaryFile()  # noqa: SIM115
    file.write(data)
    return file


def _start(
    argv: Sequence[str],
    cwd: Path | None,
    env: Mapping[str, str] | None,
    stdin: IO[bytes] | int,
    user: User | None,
) -> subprocess.Popen[bytes]:
    try:
        child = subprocess.Popen(
            argv,
            cwd=cwd,
            env=without_credentials() if env is None else env,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
            user=user.uid if user else None,
            group=user.gid if user else None,
            extra_groups=() if user else None,
        )
    except FileNotFoundError as error:
        raise ParrotError(f"{error.filename} was not found; install it or fix PATH") from None
    except (OSError, ValueError) as error:
        raise ParrotError(f"cannot run {argv[0]}: {error}") from None
    _running.add(child)
    watchdog.watch(child.pid)
    return child


def _copy_output(
    child: subprocess.Popen[bytes],
    spools: tuple[Spool, Spool],
    deadline: _Deadline,
    heartbeat: Heartbeat,
    echo: bool,
    hear: Callable[[bytes], None] | None,
) -> bool:
    """Copy output until the child exits. Return False if the deadline came first."""
    assert child.stdout and child.stderr
    drain_until = None
    with selectors.DefaultSelector() as selector:
        selector.register(child.stdout, selectors.EVENT_READ, (spools[0], sys.stdout))
        selector.register(child.stderr, selectors.EVENT_READ, (spools[1], sys.stderr))
        while not deadline.has_passed:
            # A daemon may hold the pipes for ever, so the child's exit ends the wait, not EOF.
            if drain_until is None and child.poll() is not None:
                drain_until = time.monotonic() + 1
            if selector.get_map():
                ready = selector.select(0.1 if drain_until is None else 0)
            else:
                ready = []
                with suppress(subprocess.TimeoutExpired):
                    child.wait(0.1)
            for key, _ in ready:
                spool, terminal = key.data
                if not (data := os.read(key.fd, 2**16)):
                    selector.unregister(key.fileobj)
                spool.write(data)
                deadline.note_output()
                if hear:
                    hear(data)
                if echo:
                    heartbeat.reset()
                    with suppress(OSError):
                        terminal.buffer.write(data)
                        terminal.buffer.flush()
            if drain_until is not None and (not ready or time.monotonic() > drain_until):
                return True
            heartbeat.tick()
    return False


def _finish(child: subprocess.Popen[bytes], *, keep_daemons: bool) -> None:
    with uninterrupted():
        if child.poll() is None:
            _stop([child])
        elif not keep_daemons:
            _signal_group(child, signal.SIGKILL)
        _running.discard(child)
        watchdog.forget(child.pid)


def _stop(children: list[subprocess.Popen[bytes]]) -> None:
    descendants = watchdog.descendants([child.pid for child in children])
    for child in children:
        _signal_group(child, signal.SIGTERM)
    deadline = time.monotonic() + watchdog.GRACE_SECONDS
    for child in children:
        with suppress(subprocess.TimeoutExpired):
            child.wait(max(0, deadline - time.monotonic()))
        _signal_group(child, signal.SIGKILL)
    for pid in descendants:
        with suppress(OSError):
            os.kill(pid, signal.SIGKILL)


def _signal_group(child: subprocess.Popen[bytes], signum: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signum)


def which(program: str, environ: Mapping[str, str]) -> Path | None:
    """Find a program on PATH. Importing `shutil` would be a tenth of a green run's overhead."""
    places = (Path(folder, program) for folder in os.get_exec_path(environ))
    return next((path for path in places if os.access(path, os.X_OK) and path.is_file()), None)
