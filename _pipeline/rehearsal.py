"""A check whose very first run is in the private copy, for the commands that only try rules out."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from parrot._base.options import Collection, Deliver
from parrot._checks.failure import Failure, Seeds
from parrot._pipeline.batch import Batch
from parrot._pipeline.check_healer import CheckHealer
from parrot._pipeline.check_state import CheckState
from parrot._pipeline.copies import copy_for
from parrot._pipeline.first_run import before_the_run
from parrot._pipeline.request import OneCheck, Request
from parrot._rules.library import Library
from parrot._state.history import History

QUICK = (Collection.LINT, Collection.STATIC, Collection.UNIT)


@contextmanager
def rehearsal(
    asked: OneCheck,
    output_dir: Path | None,
    environ: Mapping[str, str],
    library: Library | None = None,
) -> Iterator[CheckHealer]:
    """Open a private copy for the check, with no forge involved and nothing run yet."""
    first, request = before_the_run(asked, environ), Request(asked, Deliver.LOCAL, output_dir)
    first.check.provide_ahead()
    with ExitStack() as stack:
        batch = Batch(request, environ, None, stack)
        state = CheckState.of(first, first.check.charm.name, None, batch.notes)
        with copy_for([state], batch) as copy:
            yield CheckHealer(state, copy, request, environ, library)


def starting_from(healer: CheckHealer, failure: Failure) -> History:
    """Return the history of a failure of the origin, and give later runs that run's seeds."""
    charm_path, env = healer.workspace.charm_path, healer.reruns.check.env
    healer.reruns.toolchain.seeds = Seeds.from_run(charm_path, env, failure.log.output)
    return History.starting_at(healer.workspace.origin, failure)
