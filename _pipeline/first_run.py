"""The first run of a check, in the checkout, as it would be without parrot.

That is all that a green run does, so this imports only the standard library.
"""

import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from time import monotonic, time_ns
from typing import NamedTuple

from parrot._base.charm import Charm
from parrot._base.command_checks import check_for, checks_in
from parrot._base.console import say
from parrot._base.errors import Interrupted, Lacking, ParrotError
from parrot._base.folder_files import may_have_setting, reader
from parrot._base.options import Collection, env_name
from parrot._base.process import Finished, Spool
from parrot._checks.check import Check
from parrot._checks.check_lock import check_lock
from parrot._checks.executor import Executor
from parrot._pipeline.request import OneCheck
from parrot._workspace.checkout import Checkout, Start, find_checkout, record_start

_LACKING = "parrot could not set the check up: "
"""Starts the log that the action's first step hands on, when a check lacks something."""
_LONGEST_ENDING = 2**19


class FirstRun(NamedTuple):
    check: Check
    checkout: Checkout | None
    start: Start | None
    """How the checkout stood before the check ran, from which the private copy is made."""
    began: float
    """The time, on the monotonic clock, at which parrot began with this check."""
    obstacle: Exception | None = None
    """Why there is no start, and so no healing."""
    start_is_late: bool = False
    """True if the start was recorded after the check ran, and so may hold what that run wrote."""
    finished: Finished | None = None
    """What the check printed, or None if it ran before parrot did."""
    is_green: bool = False
    lack: Lacking | None = None
    """What kept a single check from running."""

    @property
    def charm_dir(self) -> str:
        """The charm's folder, relative to the repository's root."""
        path = self.check.charm.path
        return path.relative_to(self.checkout.root).as_posix() if self.checkout else "."

    def after_running(self, *, echo: bool, provides: bool = True) -> "FirstRun":
        """Run the check in the checkout. With `echo`, its output is passed through."""
        finished = self.check.first(echo=echo, start=self.start, provides=provides)
        return self._replace(finished=finished, is_green=self.check.is_green(finished))

    def lacking(self, error: Lacking) -> "FirstRun":
        """Return the run of a check that could not be set up, with the error as its output."""
        output = Spool()
        output.write(f"{_LACKING}{error}\n".encode(errors="replace"))
        return self._replace(lack=error, finished=Finished(2, output, Spool(), 0, timed_out=False))


@contextmanager
def first_run(
    asked: OneCheck,
    environ: Mapping[str, str],
    start: Start | None = None,
    *,
    provides: bool = True,
) -> Iterator[FirstRun]:
    """Run a single check. An integration suite's Juju model lasts at least as long as the block.

    With `asked.failed_log`, nothing is run, and `start` may say how the checkout stood before.
    Without `provides`, a red check is not given what it lacks.
    """
    with ExitStack() as turn, ExitStack() as opened:
        charm, env = charm_and_name(asked)
        lack = None if start else _set_up(charm, environ)
        # Suites are meant to run side by side, and can take hours.
        if not asked.failed_log and asked.collection is not Collection.ITEST:
            turn.enter_context(check_lock(charm.path, env))
        first = before_the_run(asked, environ, start)
        try:
            first = first.lacking(lack) if lack else _open_and_run(first, asked, opened, provides)
        except Lacking as error:
            first = first.lacking(error)
        turn.close()
        yield first


def lacks_a_tool_to_start(asked: OneCheck, environ: Mapping[str, str]) -> bool:
    """Return whether parrot must provide a tool for the charm's `setup`, or for a suite."""
    if may_have_setting(reader(asked.charm_path), "setup"):
        from parrot._checks.setup_commands import lacks_poetry  # which other charms need not load

        if lacks_poetry(_check_for(asked, environ).executor):
            return True
    if asked.collection is not Collection.ITEST:
        return False
    from parrot._checks.lacks import may_lack_a_tool

    return may_lack_a_tool(_check_for(asked, environ).executor)


def _set_up(charm: Charm, environ: Mapping[str, str]) -> Lacking | None:
    if not may_have_setting(reader(charm.path), "setup"):
        return None
    from parrot._checks.setup_commands import run_setups  # which other charms need not load

    with check_lock(charm.path):
        return run_setups([charm], environ).get(charm)


def _open_and_run(first: FirstRun, asked: OneCheck, opened: ExitStack, provides: bool) -> FirstRun:
    check, output = first.check, _ending_of(asked.failed_log) if asked.failed_log else ""
    if output.startswith(_LACKING):
        raise Lacking(output.removeprefix(_LACKING).strip())
    if asked.collection is Collection.ITEST or first.start_is_late:
        check.provide_ahead()
    if first.start_is_late:
        check.executor.require_start(check.env)
    opened.enter_context(check.opened(has_run=asked.failed_log is not None))
    if asked.destroy_model:
        opened.callback(destroy_model, check)
    if not asked.failed_log:
        return first.after_running(echo=True, provides=provides)
    start = None if first.start_is_late else first.start
    again = check.provide_for(output, time_ns(), start, echo=True)
    return first._replace(finished=again, is_green=bool(again and check.is_green(again)))


def _ending_of(log: Path) -> str:
    """Return the last part of a saved log. Its reader reports one that cannot be read."""
    with suppress(OSError):
        if log.is_file():  # A pipe can be read only once.
            with log.open("rb") as file:
                file.seek(max(0, log.stat().st_size - _LONGEST_ENDING))
                return file.read().decode(errors="replace")
    return ""


def before_the_run(
    asked: OneCheck, environ: Mapping[str, str], start: Start | None = None
) -> FirstRun:
    """Find the check, and record how its checkout stands."""
    began, check = monotonic(), _check_for(asked, environ)
    first = FirstRun(check, find_checkout(check.charm.path), start, began)
    if start:
        return first
    first = first._replace(start_is_late=asked.failed_log is not None)
    try:
        return first._replace(start=record_start(first.checkout, check.charm.path, environ))
    except Exception as error:  # not even a bug may turn a green check red
        return first._replace(obstacle=error)


def charm_and_name(asked: OneCheck) -> tuple[Charm, str]:
    """Return the check's charm, and the name under which its results are kept."""
    env = env_name(asked.env, asked.collection)
    charm = Charm.at(asked.charm_path, needs_checks=asked.command is None)
    if asked.command is not None and not asked.env:
        env = check_for(asked.command, asked.collection, checks_in(charm.path)).name
    return charm, env


def _check_for(asked: OneCheck, environ: Mapping[str, str]) -> Check:
    charm, env = charm_and_name(asked)
    executor = Executor.find(charm.path, environ)
    if asked.command is not None:
        check = check_for(asked.command, asked.collection, {})
        executor = executor.with_check(check._replace(name=env))
    executor.require_check(env)
    if asked.collection is Collection.ITEST:
        from parrot._juju.live_check import LiveCheck  # which the other checks need not load

        return LiveCheck(charm, asked.suite, executor, asked.pytest_args)
    return Check(charm, asked.collection, executor, env)


def destroy_model(check: Check) -> None:
    """Destroy the check's Juju models, unless a cancellation leaves no time for that."""
    if isinstance(sys.exception(), Interrupted):
        return
    try:
        check.destroy()
    except ParrotError as error:
        say(str(error))
