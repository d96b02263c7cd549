"""Put fixes on the one fix branch, and see that it has a PR."""

import random
import time
from collections.abc import Callable, Collection, Sequence

from parrot._base import settings
from parrot._delivery.branch_state import MOST_RACES, BranchState
from parrot._delivery.forges.forge import DeliveryError
from parrot._delivery.remote import PushRejected
from parrot._delivery.stack import Layer, Stack
from parrot._report import markdown
from parrot._report.result import Result

type Verify = Callable[[Stack, Sequence[Result]], dict[str, str]]
"""Runs checks on the stack that would be pushed. Returns, by key, why any of them is not green."""


class DoesNotFit(DeliveryError):
    """A fix conflicts with what the fix branch holds, or is not green on top of it."""


def push_fixes(
    branch_state: BranchState,
    results: Sequence[Result],
    needless: Collection[str],
    verify: Verify | None,
    *,
    all_or_nothing: bool,
) -> tuple[Stack, dict[str, str]]:
    """Returns the branch as it now stands and, by key, why any result is not on it.

    The commits of the `needless` checks go. A job that loses a race starts again from the winner's
    commit, so that some job always gets on.
    """
    if not branch_state.target.branch:
        raise DeliveryError(
            "this tag is not the tip of the default branch; apply the patch by hand"
        )
    for races_lost in range(MOST_RACES):
        found = branch_state.stack(branch_state.fix_pulls("open", "closed"))
        if found.is_blocked:
            raise DeliveryError(
                f"{branch_state.target.fix_branch} holds a commit that is not parrot's, and "
                "parrot will not overwrite it; merge or delete that branch, or update it from its base"
            )
        planned, misfits = _plan(found, results, needless, verify, all_or_nothing=all_or_nothing)
        planned = branch_state.as_required(planned)
        if planned.is_pushed or planned.is_empty or len(misfits) == len(results):
            return found, misfits
        # An earlier push's job must not replace a later one's work.
        branch_state.require_current_head()
        try:
            branch_state.push(planned)
        except PushRejected as rejection:
            if not rejection.lost_race:
                raise
            time.sleep(random.uniform(0, branch_state.forge.backoff * min(races_lost, 3)))
        else:
            return branch_state.stack(), misfits
    raise DeliveryError(f"{branch_state.target.fix_branch} kept changing meanwhile; rerun the job")


def _plan(
    found: Stack,
    results: Sequence[Result],
    needless: Collection[str],
    verify: Verify | None,
    *,
    all_or_nothing: bool,
) -> tuple[Stack, dict[str, str]]:
    misfits: dict[str, str] = {}
    while rest := [result for result in results if result.name.key not in misfits]:
        planned, new = _stacked(found, rest, {*needless, *misfits})
        if not new and verify:
            new = verify(planned, rest)
        if not new:
            is_the_same = planned.tree == found.tree and {*planned.keys} == {*found.keys}
            return found if is_the_same else planned, misfits
        if all_or_nothing:
            raise DoesNotFit(next(iter(new.values())))
        misfits |= new
    return found, misfits


def _stacked(
    found: Stack, results: Sequence[Result], needless: Collection[str]
) -> tuple[Stack, dict[str, str]]:
    changed = [r.name.key for r in results if found.fix_of(r.name.key) != r.fix]
    stack = found.without([*changed, *needless])
    for result in results:
        key = result.name.key
        if key in (layer.key for layer in stack.layers):
            continue
        # An LLM's integration test is not confined, and so could have forged its own report.
        by_llm = result.needs_confinement or result.collection is settings.Collection.ITEST
        layer = Layer(key, markdown.title(result), "", by_llm=by_llm)
        if not (higher := stack.plus(layer, result.fix)):
            return stack, {key: "it edits the same lines as another fix"}
        stack = higher
    return stack, {}
