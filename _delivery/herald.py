"""The early word that a fix is on its way, which every ending must replace."""

import time
from collections.abc import Callable
from dataclasses import replace

from parrot._base.redact import Redactor
from parrot._delivery import markdown
from parrot._delivery.board import Board
from parrot._delivery.ledger import Entry, Section, State
from parrot._delivery.names import CheckName
from parrot._delivery.report import Result


class Herald:
    def __init__(self, board: Board, redact: Redactor) -> None:
        self._board, self._redact = board, redact

    def announce(self, result: Result) -> None:
        """`result` is all that is known before anything has been tried."""
        board = self._board
        if not board.comment or board.head_now() != board.target.head:
            return
        key = result.name.key
        earlier = board.entries().get(key) or Entry(result.name, "", State.WORKING, 0)
        if earlier.head != board.target.head:  # its commit is for that head
            earlier = replace(earlier, in_the_pull=Section(), has_commit=False)
        entry = replace(
            earlier,
            head=board.target.head,
            state=State.WORKING,
            time=time.time(),
            place=board.place,
            in_the_comment=markdown.while_working(result, self._redact),
        )
        board.record([(entry, board.ledger.fix_of(key))])
        board.show([result.name])

    def retract(self, is_own: Callable[[CheckName], bool], why: str) -> None:
        """For those of this job's checks that no result, and no later run, has spoken of since."""
        board = self._board
        entries = [
            replace(
                entry,
                state=State.STOPPED,
                time=time.time(),
                in_the_comment=markdown.stopped(entry.in_the_comment, entry.name, why),
            )
            for entry in board.entries().values()
            if is_own(entry.name)
            and entry.state is State.WORKING
            and entry.head == board.target.head
        ]
        if entries:
            board.record([(entry, board.ledger.fix_of(entry.name.key)) for entry in entries])
            board.show([entry.name for entry in entries], create=False)
