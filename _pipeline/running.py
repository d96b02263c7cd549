"""Find the checks of a request, and give each its first run in the checkout."""

import threading
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from parrot._base import process
from parrot._base.charm import Charm, slug
from parrot._base.errors import ParrotError, SetupError
from parrot._base.options import Collection, env_name
from parrot._checks.check import Check
from parrot._checks.check_lock import check_lock
from parrot._checks.executor import Executor
from parrot._checks.providing import with_its_plugins
from parrot._checks.scheduling import lanes
from parrot._checks.setup_commands import run_setups
from parrot._checks.tox_config import Env
from parrot._pipeline.batch import Batch
from parrot._pipeline.charms import charms_at, checks_of, only_the_changed
from parrot._pipeline.check_state import CheckState
from parrot._pipeline.failed_run import Suspicion
from parrot._pipeline.first_run import FirstRun, first_run
from parrot._pipeline.processes import Progress
from parrot._pipeline.reproduce import compare_with_ci, read_the_failed_run, require_the_runs_commit
from parrot._pipeline.request import OneCheck, Request
from parrot._report.names import digest
from parrot._report.output import CHECKS_FOLDER, OutputFolder
from parrot._report.result import Outcome
from parrot._state.notes import Notes
from parrot._workspace.checkout import Checkout, Start, record_start
from parrot._workspace.inputs import with_inputs


def run_the_checks(
    request: Request, environ: Mapping[str, str], first: FirstRun | None, stack: ExitStack
) -> Batch:
    """Return the request's checks, once each has run. A single check may have run as `first`."""
    asked = request.checks
    if isinstance(asked, OneCheck):
        first = first or stack.enter_context(first_run(asked, environ))
        batch = Batch(request, environ, first.start, stack)
        batch.checks = [CheckState.of(first, first.check.charm.name, batch.target, batch.notes)]
        if first.lack:
            batch.checks[0].give_up(first.lack)
        else:
            batch.checks[0].read(first, asked.failed_log)
        return batch
    charms, checkout = charms_at(asked.paths)
    batch = Batch(request, environ, _start_of(checkout, checkout.root, environ), stack)
    assert batch.start
    start = with_inputs(batch.start, environ)

    @cache
    def likely() -> list[Charm]:
        is_chosen = asked.paths or asked.every_charm
        return charms if is_chosen else only_the_changed(charms, start, batch.branch_state)

    batch.failed_run = read_the_failed_run(batch)
    if not batch.failed_run:
        batch.checks = _QuickEnvs(batch, likely(), checkout, {}).run()
        return batch
    suspicions = batch.failed_run.suspicions(charms, likely, checkout.root)
    if suspicions:
        if asked.run_url:  # a workflow's own event has been held against the checkout already
            require_the_runs_commit(batch)
        batch.checks = _QuickEnvs(batch, list(suspicions), checkout, suspicions).run()
        compare_with_ci(batch, suspicions)
    return batch


class _QuickEnvs:
    """Runs the quick envs of some charms, as many at once as there are cores."""

    def __init__(
        self,
        batch: Batch,
        charms: Sequence[Charm],
        checkout: Checkout,
        suspicions: Mapping[Charm, Suspicion],
    ) -> None:
        """Of a charm that has a suspicion, only the envs that may have failed in CI are run."""
        self._batch, self._charms, self._checkout = batch, charms, checkout
        self._suspicions = suspicions
        uses = Counter(charm.name for charm in charms)
        self._labels = {
            charm: str(charm.path.relative_to(checkout.root))
            if uses[charm.name] > 1
            else charm.name
            for charm in charms
        }
        self._cores = threading.Semaphore(batch.at_once)
        self._progress = Progress(list(self._labels.values()))

    def run(self) -> list[CheckState]:
        with ExitStack() as turns:
            for charm in sorted(self._charms, key=lambda each: each.path):
                turns.enter_context(check_lock(charm.path))
            # Every charm is set up, and then every start is recorded, before any check runs.
            environ, orders = self._batch.environ, self._batch.request.orders
            self._failed_setups = run_setups(
                self._charms, environ, orders and orders.sandbox_folder
            )
            starts = {each: _start_of(self._checkout, each.path, environ) for each in self._charms}
            with self._progress:
                if self._batch.at_once == 1:
                    checks = [self._of_a_charm(*each) for each in starts.items()]
                else:
                    checks = process.side_by_side(
                        lambda c: self._of_a_charm(c, starts[c]), [*starts]
                    )
        return [state for of_a_charm in checks for state in of_a_charm]

    def _of_a_charm(self, charm: Charm, start: Start) -> list[CheckState]:
        batch, label, orders = self._batch, self._labels[charm], self._batch.request.orders
        not_run: list[str] = []
        executor, suspicion = Executor((), charm.path, {}), self._suspicions.get(charm)
        try:
            if charm in self._failed_setups:
                raise self._failed_setups[charm]
            with self._cores:
                self._progress.update(label, "looking for its quick envs")
                executor = Executor.find(
                    charm.path, batch.environ, orders and orders.sandbox_folder
                )
                executor = with_its_plugins(executor)
                envs = checks_of(executor, not_run.append, suspicion)
        except (ParrotError, OSError) as error:
            state = self._checked(_stand_in(charm, executor, suspicion), start)
            state.give_up(error)
            return [state]
        for note in not_run:
            batch.not_run.append(f"{label}: {note}")
        checks = {
            env.name: self._checked(Check(charm, collection, executor, env.name), start)
            for env, collection in envs
        }

        def in_turn(lane: Sequence[Env]) -> None:
            for env in lane:
                self._run_one(checks[env.name])

        described = [env for env, _ in envs]
        process.side_by_side(in_turn, [described] if batch.at_once == 1 else lanes(described))
        return list(checks.values())

    def _checked(self, check: Check, start: Start) -> CheckState:
        batch, first = self._batch, FirstRun(check, start.checkout, start, time.monotonic())
        name = slug(f"{check.charm.name[:50]} {check.env[:50]}")
        folder = f"{CHECKS_FOLDER}/{name}-{digest(first.charm_dir, check.env)[:6]}"
        output = OutputFolder(batch.notes.output.path / folder, batch.environ)
        notes = Notes(output, batch.notes.redact)
        return CheckState.of(first, self._labels[check.charm], batch.target, notes)

    def _run_one(self, state: CheckState) -> None:
        with self._cores:
            self._progress.update(state.label, f"running {state.result.title}")
            try:
                state.read(state.first.after_running(echo=False))
            except (ParrotError, OSError) as error:
                state.give_up(error)


def _stand_in(charm: Charm, executor: Executor, suspicion: Suspicion | None) -> Check:
    """Return the check under which to report that none of a charm's could be started."""
    env = next(iter(suspicion.envs), "lint") if suspicion else "lint"
    collection = Collection(env) if env in ("static", "unit") else Collection.LINT
    with suppress(SetupError):
        return Check(charm, collection, executor, env_name(env, collection))
    return Check(charm, collection, executor)


def run_again_after_saves(batch: Batch, *, may_run: bool) -> list[CheckState]:
    """Repeat each first run that may have failed only for a file that was saved meanwhile.

    Returns the checks of the charms that must be healed again. Where a run may not be repeated,
    its check stays red, since the copy's pass proves nothing.
    """
    again = set()
    for state in batch.checks:
        saves, state.later_saves = state.later_saves, ()
        if not saves:
            continue
        check, notes = state.first.check, state.notes
        news = f"{', '.join(saves[:5])} changed while {check.title} ran"
        passed_in_the_copy = state.result
        state.result = replace(state.result, outcome=Outcome.UNHEALED, verified=(), rules=())
        if not may_run or check.collection is Collection.ITEST:
            notes.add(f"{news}, so its pass without that change proves nothing. Run parrot again.")
            continue
        notes.add(f"{news}, so it is checked again.")
        with notes.catching(), check_lock(check.charm.path, check.env):
            start = record_start(state.first.checkout, check.charm.path, batch.environ)
            first = state.first._replace(start=start).after_running(echo=batch.is_one_check)
            if first.is_green:
                state.result = passed_in_the_copy
                continue
            # What was noted in the copy, such as that a test is unreliable, was wrong.
            notes.lines[:] = [line for line in notes.lines if "is checked again" in line]
            state.read(first)
            again.add(state.label)
            for other in batch.checks:
                if other.label == state.label:
                    other.first = other.first._replace(start=start)
    return [each for each in batch.checks if each.label in again]


def _start_of(checkout: Checkout, charm_path: Path, environ: Mapping[str, str]) -> Start:
    try:
        return record_start(checkout, charm_path, environ)
    except ParrotError as error:
        raise SetupError(str(error)) from None
