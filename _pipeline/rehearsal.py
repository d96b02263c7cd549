"""A Run whose very first run of the check is in the private copy, so that nothing is changed."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from parrot._base.console import say
from parrot._base.settings import Collection, Options
from parrot._checks.failure import Failure
from parrot._checks.log import Log
from parrot._checks.seeds import Seeds
from parrot._pipeline.first_run import before_any_run
from parrot._pipeline.private_copy import private_copy
from parrot._state.history import History
from parrot._state.memory import Part, PriorFixes
from parrot._state.notes import Notes
from parrot._state.run import Run, open_run
from parrot._theow.engine import Engine
from parrot._workspace.workspace import Version

QUICK = (Collection.LINT, Collection.STATIC, Collection.UNIT)


@contextmanager
def rehearsal(options: Options, environ: Mapping[str, str], engine: Engine) -> Iterator[Run]:
    first, unknown = before_any_run(options, environ), Failure(Log())
    notes = Notes.of(first)
    with private_copy(first, unknown, notes) as copy:
        yield open_run(first, copy, notes, engine, unknown, Part(None, PriorFixes()))


def has_env(run: Run) -> bool:
    return bool(run.reruns.toolchain.check_commands)


def failure_of(run: Run, version: Version, where: str) -> Failure | None:
    """None if the check passes."""
    say(f"running tox -e {run.check.env} on {where}")
    rerun = run.reruns.of_the_check(version)
    run.workspace.prepare(run.workspace.origin)
    return None if rerun.passed else run.check.failure(rerun.log, run.notes.redact)


def starting_from(run: Run, failure: Failure) -> History:
    """Later runs get the seeds of the one that failed."""
    toolchain = run.reruns.toolchain
    toolchain.seeds = Seeds.of_the_run(run.workspace.charm_path, run.check.env, failure.log.output)
    return History.starting_at(run.workspace.origin, failure)
