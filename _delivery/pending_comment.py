"""The early word that a fix is on its way, which every ending must replace."""

import time
from collections.abc import Callable
from dataclasses import replace

from parrot._base.redact import Redactor
from parrot._delivery.branch_state import BranchState
from parrot._delivery.ledger import Entry, Section, State
from parrot._report import markdown
from parrot._report.names import CheckName
from parrot._report.result import Result


class PendingComment:
    def __init__(self, branch_state: BranchState, redact: Redactor) -> None:
        self._branch_state, self._redact = branch_state, redact

    def announce(self, result: Result) -> None:
        """`result` is all that is known before anything has been tried."""
        branch_state = self._branch_state
        if not branch_state.comment or branch_state.head_now() != branch_state.target.head:
            return
        key = result.name.key
        earlier = branch_state.entries().get(key) or Entry(result.name, "", State.WORKING, 0)
        if earlier.head != branch_state.target.head:  # its commit is for that head
            earlier = replace(earlier, in_the_pull=Section(), has_commit=False)
        entry = replace(
            earlier,
            head=branch_state.target.head,
            state=State.WORKING,
            time=time.time(),
            place=branch_state.place,
            in_the_comment=markdown.while_working(result, self._redact),
        )
        branch_state.record([(entry, branch_state.ledger.fix_of(key))])
        branch_state.show()

    def retract(self, is_own: Callable[[CheckName], bool], why: str) -> None:
        """For those of this job's checks that no result, and no later run, has spoken of since."""
        branch_state = self._branch_state
        entries = [
            replace(
                entry,
                state=State.STOPPED,
                time=time.time(),
                in_the_comment=markdown.stopped(entry.in_the_comment, entry.name, why),
            )
            for entry in branch_state.entries().values()
            if is_own(entry.name)
            and entry.state is State.WORKING
            and entry.head == branch_state.target.head
        ]
        if entries:
            branch_state.record(
                [(entry, branch_state.ledger.fix_of(entry.name.key)) for entry in entries]
            )
            branch_state.show(create=False)
