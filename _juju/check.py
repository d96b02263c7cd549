"""An integration suite as a check: its result also depends on a live Juju model.

A green run uses this, so it imports only the standard library until healing begins.
"""

import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, override

from parrot._base.charm import Charm
from parrot._base.console import say
from parrot._base.errors import SetupError
from parrot._base.process import Finished
from parrot._base.redact import Redactor
from parrot._base.settings import CharmSettings, Collection
from parrot._checks.check import Check
from parrot._checks.failure import Failure
from parrot._checks.log import Log, read_run
from parrot._checks.tox import Tox
from parrot._juju import snap
from parrot._juju.evidence import NOT_COLLECTED, collect_evidence, not_collected
from parrot._juju.invocation import Invocation, build_among
from parrot._juju.offer import Offer, find_offer
from parrot._juju.runner import Start, SuiteRunner
from parrot._juju.suite import NO_SPREAD, Suite, has_spread
from parrot._workspace.change import Fix

if TYPE_CHECKING:
    from parrot._juju.staging import Staging
    from parrot._workspace.workspace import Workspace


class LiveCheck(Check):
    patience = 4 * 3600.0
    needs_tests = True  # an integration run gates a release
    runner: SuiteRunner
    """While the check is open."""
    staging: "Staging"
    """While it is being healed."""

    def __init__(self, charm: Charm, suite_name: str, tox: Tox, extra: Sequence[str] = ()) -> None:
        super().__init__(charm, Collection.ITEST, tox)
        self._suite, self._extra = Suite.find(charm, suite_name), tuple(extra)
        if not shutil.which("juju"):
            raise SetupError("juju is not on PATH; install it and bootstrap a controller")
        self.suite = self._suite.file
        self._stated = _stated_options(charm)
        given = build_among(extra, charm.name, self._stated)
        self.ci_build = _ci_build(charm, given, tox.environ)
        """The build that would be published."""
        self._given_build = self.ci_build
        self.commands: list[str] = []
        """Those with which an LLM has changed the Juju model."""
        self._could_not_reset = False
        self._not_collected: str | None = None
        """Of the first failure."""

    @override
    @contextmanager
    def opened(self, *, has_run: bool) -> Iterator[None]:
        with ExitStack() as stack:
            if self.ci_build:
                environ = self.tox.environ
                self.ci_build = stack.enter_context(snap.readable_build(self.ci_build, environ))
                self.tox = self.tox._replace(environ={**environ, "CHARM_PATH": str(self.ci_build)})
            invocation = Invocation(self._suite, self._offer(has_run), self._stated, self._extra)
            if self._extra and not invocation.offer.takes_posargs:
                raise SetupError(
                    f"the arguments after -- would not reach pytest; add {{posargs}} to the "
                    f"command of the env {self.env}"
                )
            if has_spread(self.charm.path):
                say(f"{NO_SPREAD}: it runs tox -e {self.env}, with no set-up from spread.yaml")
            self.runner = SuiteRunner(invocation, self.charm, self.tox.environ)
            yield

    def _offer(self, has_run: bool) -> Offer:
        if not has_run:
            return find_offer(self.tox, self._suite)
        # The checkout's env is left as that run left it, with the logs that hold its seeds.
        with tempfile.TemporaryDirectory(prefix="parrot-tox-") as workdir:
            return find_offer(self.tox._replace(workdir=Path(workdir)), self._suite)

    @override
    def run_as_asked(self, *, echo: bool) -> Finished:
        return self.runner.first(self._start(self.tox, None, echo), self.ci_build)

    @override
    def run(self, tox: Tox, *, timeout: float | None = None, echo: bool = False) -> Finished:
        start = self._start(tox, timeout, echo)

        def staged(posargs: list[str], variables: dict[str, str]) -> Finished:
            self.staging.before_a_run()
            return start(posargs, variables)

        return self.runner.run(staged, self.staging.build)

    def _start(self, tox: Tox, timeout: float | None, echo: bool) -> Start:
        def start(posargs: list[str], variables: dict[str, str]) -> Finished:
            self.runs += 1
            return tox.run(self.env, posargs, variables=variables, timeout=timeout, echo=echo)

        return start

    @override
    def is_green(self, finished: Finished) -> bool:
        if not finished.ok:
            return False
        tests = read_run(finished, self.charm.path, Redactor()).tests
        return tests is not None and tests.passed > 0

    @override
    def failure(self, log: Log, redact: Redactor) -> Failure:
        """With the Juju model's state, taken now because the next attempt resets it."""
        if live := self.runner.last_used:
            evidence = collect_evidence(live, redact)
        else:
            why = f"parrot could not name the suite's Juju model: {self.runner.why_unnamed}"
            evidence = not_collected(redact(why))
        if self._not_collected is None:
            self._not_collected = evidence.sections.get(NOT_COLLECTED, "")
        return Failure(log, evidence)

    @override
    def scratch_parent(self) -> Path:
        return snap.readable_folder(self.tox.environ)

    @override
    @contextmanager
    def being_healed(self, workspace: "Workspace") -> Iterator[None]:
        from parrot._juju.staging import Staging

        of_the_env = build_among(
            self.runner.invocation.offer.env_args, self.charm.name, self._stated
        )
        stale = [self.charm.path / path for path in (self._given_build, of_the_env) if path]
        self.staging = Staging(self.runner, workspace, self.ci_build, stale)
        if self.runner.invocation.their_model:  # so parrot's own has not been looked at yet
            self.runner.clear_leftovers(self.ci_build)
        try:
            yield
        finally:
            self.staging.builds.close()

    @override
    def reset(self) -> None:
        if self.runner.live and not self.ci_build:
            self._could_not_reset = True
        self.staging.reset()

    @override
    def deploy(self, fix: Fix, version: object) -> None:
        self.staging.stage(fix, version, isolate=True)

    @override
    def why_not_proof(self, fix: Fix) -> str | None:
        return self.staging.why_not_proof(fix)

    @override
    def what_was_tested(self) -> str:
        build = self.staging.builds.describe(self.staging.build)
        if self.staging.is_unconfirmed:
            return f" when given {build}; parrot could not see whether the suite deployed it"
        return f" against {build}"

    @override
    def caveats(self, *, is_flaky: bool) -> list[str]:
        notes, live = [], self.runner.live
        if self._not_collected and not is_flaky:
            notes.append(self._not_collected)
        if self._could_not_reset and not self.runner.deploys_every_time:
            notes.append(
                "CHARM_PATH is not set, so the deployed charm is not reset between attempts."
            )
        if is_flaky and live and self.runner.found:
            notes.append(
                f"The retry reused the deployed model {live.name}, and may have skipped set-up."
            )
        return notes

    @override
    def outside_changes(self) -> list[str]:
        return self.commands

    @override
    def names_of_this_run(self) -> list[str]:
        return [self.runner.live.name] if self.runner.live else []

    @override
    def destroy(self) -> None:
        if (live := self.runner.live) and live.destroy():
            say(f"destroyed the Juju model {live.name}")


def _stated_options(charm: Charm) -> CharmSettings:
    try:
        return CharmSettings.of(charm.path)
    except SetupError as error:  # which must not turn a green suite red
        say(f"warning: {error}")
        return CharmSettings()


def _ci_build(charm: Charm, argument: str | None, environ: Mapping[str, str]) -> Path | None:
    if not (given := argument or environ.get("CHARM_PATH")):
        return None
    # tox runs in the charm's folder, so a relative path is first looked for there.
    for path in (charm.path / given, Path(given)):
        if path.is_file():
            return path.resolve()
    source = "the charm after --" if argument else "CHARM_PATH"
    raise SetupError(f"{source} is {given}, which is not a file; point it at the packed .charm")
