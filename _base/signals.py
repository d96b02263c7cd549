"""Turn SIGINT, SIGTERM and SIGHUP into one exception that clean-up code can hold off."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from parrot._base.errors import Interrupted

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def raise_on_signals() -> None:
    """Raise Interrupted at the first signal and ignore the rest, so that clean-up finishes."""

    def interrupt(signum: int, _frame: object) -> None:
        for number in _SIGNALS:
            # Not SIG_IGN, which the children that clean-up starts would inherit.
            signal.signal(number, lambda *_: None)
        raise Interrupted(signum)

    for number in _SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, interrupt)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Deliver a signal after the block instead of in the middle of it."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    held: list[int] = []
    previous = {n: signal.signal(n, lambda signum, _: held.append(signum)) for n in _SIGNALS}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        if held:
            signal.raise_signal(held[0])
