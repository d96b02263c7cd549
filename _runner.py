"""The four marked functions. Each is one tox env; theow recovers it when it raises."""

from collections.abc import Callable

from parrot import _tools
from parrot._base.settings import Collection
from parrot._engine import parrot, setup, teardown
from parrot._recovery.recovery import Recovery

type Marked = Callable[[Recovery], None]


def _mark(collection: Collection, *, tags: list[str], max_depth: int) -> Callable[[Marked], Marked]:
    """A rule that names no collection serves those with which it shares a tag."""
    return parrot.mark(
        context_from=lambda recovery, _error: recovery.context(),
        collection=collection,
        tags=tags,
        explorable=True,
        max_retries=3,
        max_depth=max_depth,
        allow_escalation=True,
        setup=setup,
        teardown=teardown,
    )


@_mark(Collection.LINT, tags=["lint", "ruff", "codespell"], max_depth=2)
def lint(recovery: Recovery) -> None:
    recovery.check()


@_mark(Collection.STATIC, tags=["static", "pyright"], max_depth=2)
def static(recovery: Recovery) -> None:
    recovery.check()


@_mark(Collection.UNIT, tags=["unit", "pytest"], max_depth=3)
def unit(recovery: Recovery) -> None:
    recovery.check()


@_mark(Collection.ITEST, tags=["itest", "integration", "juju"], max_depth=2)
def itest(recovery: Recovery) -> None:
    recovery.check()


MARKED: dict[Collection, Marked] = {
    Collection.LINT: lint,
    Collection.STATIC: static,
    Collection.UNIT: unit,
    Collection.ITEST: itest,
}

_tools.import_extensions()
