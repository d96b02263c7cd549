"""The four marked functions. Each is one tox env; theow recovers it when it raises."""

from collections.abc import Callable

from parrot._base.settings import Collection
from parrot._engine import parrot, setup, teardown
from parrot._steps.recover import Recovery, StillRed

type Marked = Callable[[Recovery], None]
_MAX_ROUNDS = 5


def _mark(collection: Collection, *, max_depth: int) -> Callable[[Marked], Marked]:
    return parrot.mark(
        context_from=lambda recovery, _error: recovery.context(),
        collection=collection,
        tags=collection.tags,
        explorable=True,
        max_retries=3,
        max_depth=max_depth,
        allow_escalation=True,
        setup=setup,
        teardown=teardown,
    )


@_mark(Collection.LINT, max_depth=2)
def lint(recovery: Recovery) -> None:
    recovery.check()


@_mark(Collection.STATIC, max_depth=2)
def static(recovery: Recovery) -> None:
    recovery.check()


@_mark(Collection.UNIT, max_depth=3)
def unit(recovery: Recovery) -> None:
    recovery.check()


@_mark(Collection.ITEST, max_depth=2)
def itest(recovery: Recovery) -> None:
    recovery.check()


def recover(recovery: Recovery) -> None:
    """Call the marked function until it is green or nothing is left to try.

    One call allows three rules and two steps of progress. Lint alone has three commands that hide
    each other, and the free rules would use up the model's turn, so it may take several calls.
    """
    marked = {"lint": lint, "static": static, "unit": unit, "itest": itest}
    for _ in range(_MAX_ROUNDS):
        try:
            return marked[recovery.run.check.collection](recovery)
        except StillRed:
            if not recovery.has_more():
                return None
    return None
