"""The four marked functions. Each runs its check, and theow recovers it when it raises."""

from collections.abc import Callable

from parrot import _tools
from parrot._base.options import Collection
from parrot._engine import parrot, setup, teardown
from parrot._recovery.recovery import Recovery
from parrot._theow.engine import context_of

type Marked = Callable[[Recovery], None]


def _mark(collection: Collection, *, tags: list[str], max_depth: int) -> Callable[[Marked], Marked]:
    """Mark a collection's function. A rule with no collection serves those that share its tags.

    `max_retries` is how many rules are tried on one failure, and must leave a turn for the LLM
    after the dozen shipped rules that can match. `max_depth` is how many times a fix that only gets
    the check further is kept and built on.
    """
    return parrot.mark(
        context_from=context_of,
        collection=collection,
        tags=tags,
        explorable=True,
        max_retries=15,
        max_depth=max_depth,
        allow_escalation=True,
        setup=setup,
        teardown=teardown,
    )


@_mark(Collection.LINT, tags=["lint", "ruff", "codespell"], max_depth=10)
def lint(recovery: Recovery) -> None:
    recovery.run_the_check()


@_mark(Collection.STATIC, tags=["static", "pyright"], max_depth=10)
def static(recovery: Recovery) -> None:
    recovery.run_the_check()


@_mark(Collection.UNIT, tags=["unit", "pytest"], max_depth=15)
def unit(recovery: Recovery) -> None:
    recovery.run_the_check()


@_mark(Collection.ITEST, tags=["itest", "integration", "juju"], max_depth=10)
def itest(recovery: Recovery) -> None:
    recovery.run_the_check()


MARKED: dict[Collection, Marked] = {
    Collection.LINT: lint,
    Collection.STATIC: static,
    Collection.UNIT: unit,
    Collection.ITEST: itest,
}

_tools.import_extensions()
