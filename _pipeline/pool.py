"""Do work in processes of its own, as many at once as there are cores.

The engine serves one run at a time, so threads would not do.
"""

import io
import multiprocessing
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import cast

from parrot._base import process, watchdog
from parrot._base.errors import Interrupted, ParrotError
from parrot._base.signals import uninterrupted
from parrot._checks.tox import FLEET_SANDBOX


def cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def in_workers[T, R](
    work: Callable[[T], R], items: Sequence[T], hear: Callable[[T, str], None]
) -> list[R | ParrotError]:
    """`hear` gets each line that the work says. Work that fails gives its error as its result."""
    context = multiprocessing.get_context("fork")
    # In a fleet's worker, one charm's code could swap the files that parrot is copying for another.
    at_once = 1 if FLEET_SANDBOX in os.environ else cores()
    waiting, results = deque(range(len(items))), {}
    running: dict[Connection, tuple[int, BaseProcess]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < at_once:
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


class _Relay(io.TextIOBase):
    """Stands in for a worker's stderr."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._lock = connection, threading.Lock()

    def send(self, message: tuple[bool, object]) -> None:
        with self._lock, suppress(OSError):
            self._connection.send(message)

    def write(self, text: str) -> int:
        for line in filter(str.strip, text.splitlines()):
            self.send((False, line.removeprefix("parrot: ")))
        return len(text)


def _serve[T](connection: Connection, work: Callable[[T], object], item: T) -> None:
    sys.stderr = relay = _Relay(connection)
    try:
        relay.send((True, work(item)))
    except Interrupted:
        pass
    except ParrotError as error:
        relay.send((True, error))
    except OSError as error:
        relay.send((True, ParrotError(str(error))))
    finally:
        process.stop_all()
