"""Comment at once that a fix is on its way, if healing will take more than a moment."""

import time

from parrot._base.console import say
from parrot._base.errors import ParrotError
from parrot._base.options import Collection
from parrot._delivery.pending_comment import PendingComment
from parrot._report.result import Result

MOMENT_SECONDS = 20


class EarlyComment:
    def __init__(self, comment: PendingComment | None, result: Result, since_ns: int) -> None:
        """`result` has the diagnostics, and `since_ns` is when the first run began.

        With no `comment`, as when nothing is delivered to a forge, nothing is ever posted.
        """
        self._comment, self._result, self._since_ns = comment, result, since_ns

    def post_if_slow(self) -> None:
        """Post it if the run has been slow so far, since healing takes at least as long again."""
        seconds = (time.time_ns() - self._since_ns) / 1e9
        if seconds > MOMENT_SECONDS or self._result.collection is Collection.ITEST:
            self.post()

    def post(self) -> None:
        """Post it, unless that has been done. A failure to post is only warned of."""
        comment, self._comment = self._comment, None
        try:
            if comment:
                comment.announce(self._result)
        except ParrotError as error:
            say(f"warning: could not say that a fix is on its way: {error}")
