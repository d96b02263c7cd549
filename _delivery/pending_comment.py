"""The comment that says a fix is on its way, which every ending of the run must replace."""

import time
from collections.abc import Callable
from dataclasses import replace

from parrot._base.redact import Redactor
from parrot._delivery.branch_state import BranchState
from parrot._delivery.ledger import Entry, State
from parrot._report import markdown
from parrot._report.markup import Section
from parrot._report.names import CheckName
from parrot._report.result import Result


class PendingComment:
    def __init__(self, branch_state: BranchState, redact: Redactor) -> None:
        self._state, self._redact = branch_state, redact

    def announce(self, result: Result) -> None:
        """Say that a check is being healed, and show the failure that `result` has."""
        state, head = self._state, self._state.target.head
        if not state.comment or not state.is_current():
            return
        key = result.name.key
        earlier = state.entries().get(key) or Entry(result.name, head, State.WORKING)
        if earlier.head != head:  # its commit is for that other head
            earlier = replace(earlier, in_the_pull=Section(), has_commit=False)
        entry = replace(
            earlier,
            head=head,
            state=State.WORKING,
            time=time.time(),
            place=state.place,
            in_the_comment=markdown.while_working(result, self._redact),
        )
        state.record([(entry, state.ledger.fix_of(key))])
        state.show()

    def retract(self, is_own: Callable[[CheckName], bool], why: str) -> None:
        """Say that healing has stopped, for each of this job's checks that is still pending."""
        state = self._state
        stopped = [
            replace(
                entry,
                state=State.STOPPED,
                time=time.time(),
                in_the_comment=markdown.stopped(entry.in_the_comment, entry.name, why),
            )
            for entry in state.entries().values()
            if is_own(entry.name)
            and entry.state is State.WORKING
            and entry.head == state.target.head
        ]
        if stopped:
            state.record([(entry, state.ledger.fix_of(entry.name.key)) for entry in stopped])
            state.show(create=False)
