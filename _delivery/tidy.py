"""After a green run, retire the fix and the row of an earlier red one; so too after a merge.

Only the standard library is used, so that the action can do this with nothing installed.
"""

from collections.abc import Sequence

from parrot._base.console import say
from parrot._base.redact import Redactor
from parrot._base.settings import Collection, Deliver
from parrot._delivery.branch_state import BranchState
from parrot._delivery.delivery import Delivery
from parrot._delivery.merged import close_if_merged, close_reaimed_pulls
from parrot._report.names import CheckName
from parrot._report.result import Outcome, Result


def tidy(branch_state: BranchState, names: Sequence[CheckName] | None, redact: Redactor) -> None:
    """With no names, every check of the branch has passed."""
    target = branch_state.target
    if not target.branch or target.is_fix_branch:
        return
    if target.is_closed:  # which says nothing about its checks
        if close_if_merged(branch_state):
            branch_state.show(create=False)
        close_reaimed_pulls(
            branch_state
        )  # Gitea no longer names a PR's branch once that is deleted
        return
    if branch_state.head_now() != target.head:
        say("left everything as it is: this run was not for the newest commit")
        return
    if names is None:
        names = [entry.name for entry in branch_state.entries().values()]
    Delivery(
        branch_state, [_passed(name, target.head) for name in names], Deliver.PR, redact
    ).send()


def _passed(name: CheckName, head: str) -> Result:
    collection = Collection(name.collection)
    is_a_suite = collection is Collection.ITEST
    return Result(
        Outcome.PASSED,
        collection,
        name.charm,
        charm_path=name.charm_path,
        suite=name.variant if is_a_suite else "",
        env="" if is_a_suite else name.variant,
        head=head,
    )
