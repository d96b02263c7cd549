"""Comment at once that a fix is on its way, if it will take more than a moment."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from parrot._base.console import say
from parrot._base.errors import Interrupted, ParrotError
from parrot._base.settings import Collection
from parrot._delivery.pending_comment import PendingComment
from parrot._report.names import CheckName
from parrot._report.result import Result

MOMENT_SECONDS = 20


class EarlyWord:
    def __init__(
        self, pending_comment: PendingComment | None, result: Result, since_ns: int
    ) -> None:
        """`result` has the diagnostics, and `since_ns` is when the first run began."""
        self._pending_comment, self._result, self._since_ns = pending_comment, result, since_ns
        self.is_given = False

    def give_if_slow(self) -> None:
        """Healing takes at least as long again as it has taken so far."""
        seconds = (time.time_ns() - self._since_ns) / 1e9
        if seconds > MOMENT_SECONDS or self._result.collection is Collection.ITEST:
            self.give()

    def give(self) -> None:
        if self.is_given or not self._pending_comment:
            return
        self.is_given = True
        try:
            self._pending_comment.announce(self._result)
        except ParrotError as error:
            say(f"warning: could not say that a fix is on its way: {error}")

    def replaced_in_the_end(self) -> AbstractContextManager[None]:
        return retracting(self._pending_comment, self._result.name.__eq__, lambda: self.is_given)


@contextmanager
def retracting(
    pending_comment: PendingComment | None,
    is_own: Callable[[CheckName], bool],
    may_be_given: Callable[[], bool] = lambda: True,
) -> Iterator[None]:
    """However the block ends, the comment no longer promises a fix from this job."""
    why = "the run ended with no result; see its log"
    try:
        yield
    except Interrupted:
        why = "the run was cancelled"
        raise
    finally:
        try:
            if pending_comment and may_be_given():
                pending_comment.retract(is_own, why)
        except ParrotError as error:
            say(f"warning: the comment may still say that a fix is on its way: {error}")
