"""Run an integration suite as a check, whose result also depends on a live Juju model.

A green run uses this, so it imports only the standard library until healing begins.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, override

from parrot._base.charm import Charm
from parrot._base.console import say
from parrot._base.errors import SetupError
from parrot._base.options import Collection
from parrot._base.process import Finished
from parrot._base.redact import Redactor
from parrot._base.settings import CharmSettings
from parrot._checks.check import Check
from parrot._checks.executor import Executor
from parrot._checks.failure import Failure
from parrot._checks.log import Log, read_run
from parrot._juju.evidence import NOT_COLLECTED, collect_evidence, not_collected
from parrot._juju.invocation import Invocation, build_among
from parrot._juju.juju_cli import snap_readable_build, snap_readable_folder
from parrot._juju.model_allocator import ModelAllocator
from parrot._juju.suite import NO_SPREAD, Suite, has_spread
from parrot._juju.suite_inspection import SuiteInfo, inspect_suite
from parrot._juju.suite_runner import Start, SuiteRunner

if TYPE_CHECKING:
    from parrot._juju.staging import Staging
    from parrot._workspace.change import Fix
    from parrot._workspace.workspace import Workspace


class LiveCheck(Check):
    """A check that runs one suite in the env `integration`."""

    default_timeout = 4 * 3600.0
    needs_tests = True  # An integration run gates a release.
    runner: SuiteRunner
    """Set while the check is open."""
    staging: "Staging"
    """Set while the check is being healed."""

    def __init__(
        self, charm: Charm, suite_name: str, executor: Executor, extra: Sequence[str] = ()
    ) -> None:
        super().__init__(charm, Collection.ITEST, executor)
        self._suite, self._extra = Suite.find(charm, suite_name), tuple(extra)
        if not shutil.which("juju"):
            raise SetupError("juju is not on PATH; install it and bootstrap a controller")
        self.suite = self._suite.file
        self._stated = CharmSettings.before_the_check(charm.path)
        given = build_among(extra, charm.name, self._stated)
        self.ci_build = _ci_build(charm, given, executor.environ)
        """The packed charm that CI has built, and would publish."""
        self._given_build = self.ci_build
        self.commands: list[str] = []
        """The commands with which an LLM has changed the Juju model."""
        self._not_collected: str | None = None
        """A note on the evidence that the first failure lacks, or None before that failure."""
        self._is_trying_out = self._has_run = False
        self._awaits_healing = False
        """True if the first run was red, and this process has not looked at the failure."""

    @override
    @contextmanager
    def opened(self, *, has_run: bool) -> Iterator[None]:
        with ExitStack() as stack:
            if self.ci_build:
                environ = self.executor.environ
                self.ci_build = stack.enter_context(snap_readable_build(self.ci_build, environ))
                self.executor = self.executor._replace(
                    environ={**environ, "CHARM_PATH": str(self.ci_build)}
                )
            info = self._inspect_suite(has_run)
            invocation = Invocation(self._suite, info, self._stated, self._extra)
            if self._extra and not info.takes_posargs:
                raise SetupError(
                    f"the arguments after -- would not reach pytest; add {{posargs}} to the "
                    f"command of the env {self.env}"
                )
            if has_spread(self.charm.path):
                say(f"{NO_SPREAD}: it runs tox -e {self.env}, with no set-up from spread.yaml")
            self.runner = SuiteRunner(ModelAllocator(invocation, self.executor.environ))
            self._has_run = has_run
            try:
                yield
            finally:
                self.runner.allocator.release(is_handed_on=self._awaits_healing)

    def _inspect_suite(self, has_run: bool) -> SuiteInfo:
        if not has_run:
            return inspect_suite(self.executor, self._suite)
        # The checkout's env is left as that run left it, with the logs that hold its seeds.
        with tempfile.TemporaryDirectory(prefix="parrot-tox-") as workdir:
            return inspect_suite(self.executor._replace(workdir=Path(workdir)), self._suite)

    @override
    def run_in_checkout(self, *, echo: bool) -> Finished:
        finished = self.runner.first(self._start(self.executor, None, echo), self.ci_build)
        if not finished.ok:
            self.runner.recreate_the_failure(self._start(self.executor, None, False), self.ci_build)
        if not self.is_green(finished):
            finished.stderr.rewound().seek(0, os.SEEK_END)
            finished.stderr.write(self.runner.allocator.handover_line.encode())
            self._awaits_healing = True
        return finished

    @override
    def run(
        self, executor: Executor, *, timeout: float | None = None, echo: bool = False
    ) -> Finished:
        start, allocator = self._start(executor, timeout, echo), self.runner.allocator
        # A fix to the suite may have made it depend on an option.
        allocator.invocation = allocator.invocation.as_written_in(executor.charm_path)

        def staged(posargs: list[str], variables: dict[str, str]) -> Finished:
            self.staging.before_a_run()
            return start(posargs, variables)

        run = self.runner.try_out if self._is_trying_out else self.runner.decide
        return run(staged, self.staging.build)

    @contextmanager
    def trying_out(self, fix: "Fix", version: object) -> Iterator[None]:
        """Make the runs in this block reuse the kept Juju model, which is quick and no proof."""
        self.staging.stage(fix, version)
        self.staging.refresh()
        self._is_trying_out = True
        try:
            yield
        finally:
            self._is_trying_out = False

    def _start(self, executor: Executor, timeout: float | None, echo: bool) -> Start:
        def start(posargs: list[str], variables: dict[str, str]) -> Finished:
            self.runs += 1
            return executor.run(self.env, posargs, variables=variables, timeout=timeout, echo=echo)

        return start

    @override
    def is_green(self, finished: Finished) -> bool:
        if not finished.ok:
            return False
        tests = read_run(finished, self.charm.path, Redactor()).tests
        return tests is not None and tests.passed > 0

    @override
    def failure(self, log: Log, redact: Redactor) -> Failure:
        """Return the failure with the Juju model's state, which the next attempt will reset."""
        self._awaits_healing = False
        if self._has_run and self._not_collected is None:
            self.runner.allocator.take_over(log.output)
        live = self.runner.allocator.last_used
        if live:
            evidence = collect_evidence(live, redact)
        else:
            evidence = not_collected(redact(self.runner.allocator.why_no_model))
        if self._not_collected is None:
            self._not_collected = evidence.sections.get(NOT_COLLECTED, "")
        return Failure(log, evidence)

    @override
    def scratch_parent(self) -> Path:
        return snap_readable_folder(self.executor.environ)

    @override
    @contextmanager
    def being_healed(self, workspace: "Workspace") -> Iterator[None]:
        from parrot._juju.staging import Staging  # A green run ends before this.

        envs_build = build_among(
            self.runner.invocation.info.env_args, self.charm.name, self._stated
        )
        stale = [self.charm.path / path for path in (self._given_build, envs_build) if path]
        self.staging = Staging(self.runner, workspace, self.ci_build, stale)
        try:
            yield
        finally:
            self.staging.builds.close()

    @override
    def reset(self) -> None:
        self.staging.reset()

    @override
    def deploy(self, fix: "Fix", version: object) -> None:
        self.staging.stage(fix, version)

    @override
    def why_not_proof(self, fix: "Fix") -> str | None:
        if self.commands and not fix:  # They may have reached beyond the Juju model.
            return "it passes only after changes to the live Juju model, which no file holds"
        return self.staging.why_not_proof(fix)

    @override
    def what_was_tested(self) -> str:
        build = self.staging.builds.describe(self.staging.build)
        if self.staging.is_unconfirmed:
            return f" when given {build}; parrot could not see whether the suite deployed it"
        return f" against {build}"

    @override
    def caveats(self, *, is_flaky: bool) -> list[str]:
        return [self._not_collected] if self._not_collected and not is_flaky else []

    @override
    def outside_changes(self) -> list[str]:
        return self.commands

    @override
    def names_of_this_run(self) -> list[str]:
        return self.runner.allocator.names

    @override
    def destroy(self) -> None:
        for name in self.runner.allocator.destroy_own():
            say(f"destroyed the Juju model {name}")


def _ci_build(charm: Charm, argument: str | None, environ: Mapping[str, str]) -> Path | None:
    """Return the build that the arguments or CHARM_PATH name, or None if they name none."""
    given = argument or environ.get("CHARM_PATH")
    if not given:
        return None
    # tox runs in the charm's folder, so a relative path is first looked for there.
    for path in (charm.path / given, Path(given)):
        if path.is_file():
            return path.resolve()
    source = "the charm after --" if argument else "CHARM_PATH"
    raise SetupError(f"{source} is {given}, which is not a file; point it at the packed .charm")
