"""Hand the batch's results over, in the form that the request asks for."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from parrot._base.console import say
from parrot._base.errors import Interrupted, ParrotError
from parrot._base.options import Collection
from parrot._delivery.branch_state import BranchState
from parrot._delivery.delivery import Delivery
from parrot._delivery.fix_pull import DoesNotFit
from parrot._delivery.local import apply_to_checkout, merged_paths, why_not_here
from parrot._delivery.pending_comment import PendingComment
from parrot._delivery.stack import Stack
from parrot._pipeline.batch import Batch
from parrot._pipeline.check_state import CheckState
from parrot._pipeline.verification import Whole, red_with
from parrot._report.patches import as_one
from parrot._report.result import Result
from parrot._workspace.change import Fix, applied, between, difference


class ForgeDelivery:
    """Sends the results of some checks, all for one branch, to the forge."""

    def __init__(
        self, checks: Sequence[CheckState], branch_state: BranchState, batch: Batch
    ) -> None:
        self._checks, self._batch = checks, batch
        self._passed_on = ""
        """The fix branch's tree on which the checks last passed."""
        for each in checks:
            each.bring_up_to_date()
        results = [each.result for each in checks]
        self._delivery = Delivery(branch_state, results, batch.request.deliver, batch.notes.redact)

    def send(self, *, may_heal_again: bool) -> str:
        """Send them, and return what went wrong, if anything did.

        With `may_heal_again`, a fix that does not fit raises DoesNotFit before anything is sent.
        """
        try:
            self._delivery.send(self._verify, all_or_nothing=may_heal_again)
        except DoesNotFit:
            raise
        except (ParrotError, OSError) as error:
            if not all(each.result.is_green for each in self._checks):
                return str(error)
            say(f"warning: could not tidy up after earlier runs: {error}")
        finally:
            for each, result in zip(self._checks, self._delivery.results, strict=True):
                each.result = result
        return ""

    def amend(self) -> None:
        """Add to the pages what has been learned since they were sent."""
        learners = [each for each in self._checks if each.to_learn and each.result.learned]
        for each in learners:
            each.bring_up_to_date()
        if learners:
            self._delivery.amend([each.result for each in learners])

    def _verify(self, stack: Stack, results: Sequence[Result]) -> dict[str, str]:
        """Run the checks on the very tree that would be pushed, unless they have passed on it."""
        batch, keys = self._batch, {result.name.key for result in results}
        is_the_batchs_own = not self._checks[0].is_of_the_base and stack.fix == batch.fix
        if is_the_batchs_own or stack.tree in (results[-1].verified_tree, self._passed_on):
            return {}
        checks = [e for e in self._checks if e.key in keys and self._needs_a_run(e.result, stack)]
        whole = Whole(
            stack.fix,
            stack.has_llm_code,
            is_on_the_fix_branch=True,
            of_other_jobs=stack.without(keys).fix,
        )
        red = red_with(whole, checks, batch)
        if not red:
            self._passed_on = stack.tree
        return {key: each.why for key, each in red.items()}

    def _needs_a_run(self, result: Result, stack: Stack) -> bool:
        """Return False for a suite that would deploy the very build that it has passed with."""
        if result.collection is not Collection.ITEST:
            return True
        tested = self._passed_on or applied(stack.repo, result.whole_fix, stack.head)
        return bool(difference(stack.repo, tested, stack.tree, result.charm_path))


def to_the_forge(batch: Batch, *, may_heal_again: bool) -> list[ForgeDelivery]:
    """Deliver the base's fixes, and then the branch's own results, which link to them.

    With `may_heal_again`, raises DoesNotFit if another job has pushed a fix that these do not fit.
    """
    branch_state, deliveries = batch.branch_state if batch.is_for_a_forge else None, []
    if branch_state and batch.on_the_base:
        deliveries.append(_to_the_base(batch, branch_state, may_heal_again))
    for each in batch.checks:
        each.link_to_the_base()
    if branch_state:
        deliveries.append(ForgeDelivery(batch.checks, branch_state, batch))
        if problem := deliveries[-1].send(may_heal_again=may_heal_again):
            batch.notes.fail(problem)
    return deliveries


def _to_the_base(batch: Batch, branch_state: BranchState, may_heal_again: bool) -> ForgeDelivery:
    checks = batch.on_the_base
    of_the_base = branch_state.for_the_base(branch_state.remote.fetch(checks[0].result.head))
    delivery = ForgeDelivery(checks, of_the_base, batch)
    problem = delivery.send(may_heal_again=may_heal_again)
    for each in batch.checks:
        if problem and each.on_the_base:
            each.notes.add(f"The fix for the base was not delivered: {problem}")
    return delivery


@contextmanager
def early_comments_replaced(batch: Batch) -> Iterator[None]:
    """However the block ends, see that the comment no longer promises a fix from this job."""
    names = {each.result.name for each in batch.checks if each.failure}
    why = "the run ended with no result; see its log"
    try:
        yield
    except Interrupted:
        why = "the run was cancelled"
        raise
    finally:
        try:
            if names and batch.is_for_a_forge and batch.branch_state:
                comment = PendingComment(batch.branch_state, batch.notes.redact)
                comment.retract(names.__contains__, why)
        except ParrotError as error:
            say(f"warning: the comment may still say that a fix is on its way: {error}")


def to_the_checkout(batch: Batch) -> None:
    """Apply the fixes. A charm gets all of its fix or none, whatever becomes of the others'."""
    tops = [each for each in batch.last_fix_of_each_charm if each.edits]
    if not tops:
        return
    # The fixes of a charm and of one inside it can edit the same file.
    edits = as_one(batch.repo, [each.edits for each in tops])[0]
    check_edits = as_one(batch.repo, [each.check_edits for each in batch.checks])[0]
    for top in tops:
        paths = {change.path for change in top.edits}
        own = tuple(change for change in edits if change.path in paths)
        is_applied = _apply(own, check_edits, top, batch)
        for each in batch.taken:
            if each.label == top.label:
                each.result = replace(each.result, is_applied=is_applied)


def _apply(fix: Fix, check_edits: Fix, top: CheckState, batch: Batch) -> bool:
    """Write one charm's fix, less what a check has made of it there, and return whether it did."""
    root, obstacle = top.start.checkout.root, why_not_here(top.start, fix)
    rest = between(check_edits, fix) if check_edits else ()
    if not obstacle and (conflicts := apply_to_checkout(batch.repo, root, fix, rest)):
        obstacle = f"the lines that the fix edits in {', '.join(conflicts[:10])} have changed"
    if obstacle:
        where = "" if batch.is_one_check else f" in {top.label}"
        note = (
            f"Nothing was changed{where}: {obstacle} since the run began. "
            f"The fix is in {top.notes.output.path}/fix.patch."
        )
    elif merged := merged_paths(root, fix):
        note = (
            f"The fix was merged with later edits to {', '.join(merged[:10])}. "
            "The check has not been run on the two together."
        )
    else:
        return True
    batch.notes.add(note)
    top.result = top.result.with_notes(batch.notes.redact(note))
    return not obstacle
