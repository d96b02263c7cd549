"""The first run of the check, which is all that a green run does.

Keep its imports light. That is why the records it uses are named tuples: loading `dataclasses`
would be a fifth of what parrot adds.
"""

import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from time import monotonic
from typing import TYPE_CHECKING, NamedTuple

from parrot._base.charm import Charm
from parrot._base.console import say
from parrot._base.errors import Interrupted, ParrotError
from parrot._base.process import Finished
from parrot._base.settings import Collection, Options, env_name
from parrot._checks.check import Check
from parrot._checks.tox import Tox, require_env
from parrot._checks.turns import turn_at_tox
from parrot._workspace.checkout import Checkout, find_checkout, leftover_stash_advice
from parrot._workspace.start import Start, record_start

if TYPE_CHECKING:
    from parrot._base.redact import Redactor
    from parrot._checks.failure import Failure


class FirstRun(NamedTuple):
    options: Options
    environ: Mapping[str, str]
    check: Check
    checkout: Checkout | None
    start: Start | None
    obstacle: Exception | None
    """Why there is no start, and so no healing."""
    start_is_late: bool
    """The start was recorded after tox ran, so it may hold what that run wrote."""
    finished: Finished | None
    """None when it happened earlier, and `--failed-log` has its output."""
    is_green: bool
    started: float

    @property
    def charm_dir(self) -> str:
        path = self.check.charm.path
        return path.relative_to(self.checkout.root).as_posix() if self.checkout else "."

    def failure(self, redact: "Redactor") -> "Failure":
        from parrot._checks.log import read_run, read_saved

        check, path = self.check, self.check.charm.path
        if self.finished:
            return check.failure(read_run(self.finished, path, redact), redact)
        assert self.options.failed_log
        log = read_saved(self.options.failed_log, path, redact)
        require_env(log.output, check.env, path)
        check.require_python(log.output)
        return check.failure(log, redact)


@contextmanager
def first_run(
    options: Options,
    environ: Mapping[str, str],
    start: Start | None = None,
    *,
    is_part: bool = False,
) -> Iterator[FirstRun]:
    """With `--destroy-model`, the Juju model lasts until the block ends.

    `is_part` is true under `parrot fix`, which shows no tox output and takes one turn for all envs.
    """
    with ExitStack() as turn:
        # Suites are meant to run side by side, and can take hours.
        if not (is_part or options.failed_log or options.collection is Collection.ITEST):
            env = env_name(options.env, options.collection)
            turn.enter_context(turn_at_tox(options.charm_path, env))
        first = before_any_run(options, environ, start)
        check = first.check
        if first.start_is_late:
            check.tox.require_start(check.env)
        with check.opened(has_run=options.failed_log is not None):
            try:
                finished = None if options.failed_log else check.first(echo=not is_part)
                turn.close()
                is_green = finished is not None and check.is_green(finished)
                yield first._replace(finished=finished, is_green=is_green)
            finally:
                if options.destroy_model:
                    destroy_model(check)


def run_again(first: FirstRun, *, echo: bool) -> FirstRun:
    """Repeat the first run on the checkout as it stands now."""
    check = first.check
    with turn_at_tox(check.charm.path, check.env):
        start = record_start(first.checkout, check.charm.path, first.environ)
        finished = check.first(echo=echo)
    return first._replace(start=start, finished=finished, is_green=check.is_green(finished))


def before_any_run(
    options: Options, environ: Mapping[str, str], start: Start | None = None
) -> FirstRun:
    started = monotonic()
    check = _check_of(options, environ)
    checkout = find_checkout(check.charm.path)
    obstacle, is_late = None, start is None and options.failed_log is not None
    if start is None:
        if checkout and (advice := leftover_stash_advice(checkout)):
            say(advice)
        try:
            start = record_start(checkout, check.charm.path, environ)
        except Exception as error:  # not even a bug may turn a green check red
            obstacle = error
    return FirstRun(
        options, environ, check, checkout, start, obstacle, is_late, None, False, started
    )


def _check_of(options: Options, environ: Mapping[str, str]) -> Check:
    env = env_name(options.env, options.collection)
    charm = Charm.at(options.charm_path)
    tox = Tox.find(charm.path, environ)
    if options.collection is Collection.ITEST:
        from parrot._juju.live_check import LiveCheck

        return LiveCheck(charm, options.suite, tox, options.pytest_args)
    return Check(charm, options.collection, tox, env)


def destroy_model(check: Check) -> None:
    if isinstance(sys.exception(), Interrupted):  # which leaves no time for it
        return
    try:
        check.destroy()
    except ParrotError as error:
        say(str(error))
