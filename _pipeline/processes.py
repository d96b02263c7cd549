"""Work on several charms at once, each in a process, and show what is happening to each.

The engine serves one check at a time, so threads would not do.
"""

import io
import multiprocessing
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Self, cast

from parrot._base import process, watchdog
from parrot._base.console import inert
from parrot._base.errors import Interrupted, ParrotError
from parrot._base.signals import uninterrupted


def cores() -> int:
    """Return the number of cores that this process may use."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def in_processes[T, R](
    work: Callable[[T], R], items: Sequence[T], hear: Callable[[T, str], None]
) -> list[R | ParrotError]:
    """Return the work's answer, or its error, for each item. `hear` gets each line that it says."""
    context = multiprocessing.get_context("fork")
    waiting, results = deque(range(len(items))), {}
    running: dict[Connection, tuple[int, BaseProcess]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < cores():
                index = waiting.popleft()
                ours, theirs = context.Pipe(duplex=False)
                worker = context.Process(target=_serve, args=(theirs, work, items[index]))
                worker.start()
                assert worker.pid
                watchdog.watch(worker.pid)
                running[ours] = index, worker
                theirs.close()
            for connection in cast(list[Connection], wait(running)):
                index, worker = running[connection]
                try:
                    is_result, value = connection.recv()
                except (EOFError, OSError):
                    _join(worker)
                    died = ParrotError(f"its process ended early, with code {worker.exitcode}")
                    results.setdefault(index, died)
                    del running[connection]
                    connection.close()
                    continue
                if is_result:
                    results[index] = value
                else:
                    hear(items[index], value)
    finally:
        with uninterrupted():
            for connection, (_, worker) in running.items():
                connection.close()
                worker.terminate()
            for _, worker in running.values():
                _join(worker)
    return [results[index] for index in range(len(items))]


def _join(worker: BaseProcess) -> None:
    assert worker.pid
    worker.join()
    watchdog.forget(worker.pid)


def _serve[T](connection: Connection, work: Callable[[T], object], item: T) -> None:
    """Do one item's work in its process, and send the parent its lines and then its answer."""
    lock = threading.Lock()

    def send(is_result: bool, value: object) -> None:
        with lock, suppress(OSError):
            connection.send((is_result, value))

    sys.stderr = _Lines(lambda line: send(False, line))
    try:
        send(True, work(item))
    except Interrupted:
        pass
    except ParrotError as error:
        send(True, error)
    except OSError as error:
        send(True, ParrotError(str(error)))
    finally:
        process.stop_all()


class _Lines(io.TextIOBase):
    """Stands in for stderr, and passes on each line that parrot says."""

    def __init__(self, hear: Callable[[str], None]) -> None:
        self._hear = hear

    def write(self, text: str) -> int:
        for line in filter(str.strip, text.splitlines()):
            self._hear(line.removeprefix("parrot: "))
        return len(text)


def is_a_terminal() -> bool:
    """Return whether stderr can show lines that change in place."""
    return sys.stderr.isatty() and os.environ.get("TERM") not in ("dumb", "unknown")


class Progress:
    """Shows a live line for each charm in a terminal, and every line under its name in a log."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._stream, self._live = sys.stderr, None
        self._lines = dict.fromkeys(labels, "waiting for a core")
        if is_a_terminal():
            from rich.console import Console
            from rich.live import Live

            self._live = Live(
                console=Console(file=self._stream),
                auto_refresh=False,  # its thread would not survive a fork
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )

    def __enter__(self) -> Self:
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()

    @contextmanager
    def hearing(self, label: str) -> Iterator[None]:
        """Take all that this process says in the block to be about that charm."""
        with redirect_stderr(cast(io.StringIO, _Lines(lambda line: self.update(label, line)))):
            yield

    def update(self, label: str, line: str) -> None:
        if not self._live:
            with suppress(OSError):
                self._stream.write(f"parrot: {inert(f'{label}: {line}')}\n")
                self._stream.flush()
            return
        from rich.table import Column, Table
        from rich.text import Text

        self._lines[label] = inert(line)
        columns = Column(style="bold", no_wrap=True), Column(no_wrap=True, ratio=1)
        table = Table.grid(*columns, padding=(0, 2), expand=True)
        for each in self._lines.items():
            table.add_row(*map(Text, each))
        self._live.update(table, refresh=True)
