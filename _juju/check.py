"""An integration suite as a check: its result also depends on a live Juju model."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import override

from parrot._base.charm import Charm
from parrot._base.console import say
from parrot._base.errors import SetupError
from parrot._base.process import Finished
from parrot._base.redact import Redactor
from parrot._base.settings import Collection
from parrot._checks.check import Check
from parrot._checks.failure import Failure
from parrot._checks.log import Log, read_run
from parrot._checks.tox import Tox
from parrot._juju.builds import Builds
from parrot._juju.evidence import collect_evidence
from parrot._juju.model import LiveModel
from parrot._juju.suite import Suite
from parrot._workspace.change import Fix


class LiveCheck(Check):
    patience = 4 * 3600.0
    needs_tests = True  # an integration run gates a release
    builds: Builds
    """From `begin_healing` on."""

    def __init__(self, charm: Charm, suite_name: str, tox: Tox) -> None:
        super().__init__(charm, Collection.ITEST, tox)
        suite = Suite.find(charm, suite_name)
        if not shutil.which("juju"):
            raise SetupError("juju is not on PATH; install it and bootstrap a controller")
        self.suite = suite.file
        self.live = LiveModel(suite, _ci_build(charm, tox.environ), tox.environ)
        self.build = self.live.ci_build
        """The packed charm that the next run is given."""
        self.commands: list[str] = []
        """Those with which an LLM has changed the Juju model."""
        self._could_not_reset = False

    @override
    def first(self, *, echo: bool = True) -> Finished:
        self.live.clear_leftovers()
        return super().first(echo=echo)

    @override
    def run(self, tox: Tox, *, timeout: float | None = None, echo: bool = False) -> Finished:
        self.live.deployed = None
        suite = self.live.suite
        finished = self._run_suite(tox, timeout, echo)
        if self._refused_the_flags(finished):
            suite.plugin_major = 1 if suite.plugin_major == 2 else 2
            say(f"pytest refused those flags; trying pytest-jubilant {suite.plugin_major}'s")
            finished = self._run_suite(tox, timeout, echo)
        if self._refused_the_flags(finished):
            raise SetupError("the integration env lacks pytest-jubilant; add it to that env")
        return finished

    def _run_suite(self, tox: Tox, timeout: float | None, echo: bool) -> Finished:
        self.runs += 1
        posargs = ["-k", self.suite, *self.live.suite.flags]
        variables = {"CHARM_PATH": str(self.build)} if self.build else {}
        return tox.run(self.env, posargs, variables=variables, timeout=timeout, echo=echo)

    def _refused_the_flags(self, finished: Finished) -> bool:
        ending = finished.stdout.text(2**14) + finished.stderr.text(2**14)
        return not finished.ok and self.live.suite.was_refused_in(ending)

    @override
    def is_green(self, finished: Finished) -> bool:
        if not finished.ok:
            return False
        tests = read_run(finished, self.charm.path, Redactor()).tests
        return tests is not None and tests.passed > 0

    @override
    def failure(self, log: Log, redact: Redactor) -> Failure:
        """With the Juju model's state, taken now because the next attempt resets it."""
        return Failure(log, collect_evidence(self.live, redact))

    @override
    def begin_healing(self, scratch: Path, charm_dir: str) -> None:
        (scratch / "builds").mkdir()
        self.builds = Builds(self.live, charm_dir, scratch / "builds")

    @override
    def reset(self) -> None:
        live = self.live
        if live.ci_build is None:
            self._could_not_reset = True
        elif live.deployed != live.ci_build:
            say(live.refresh(live.ci_build))

    @override
    def deploy(self, charm_path: Path, fix: Fix, version: object) -> None:
        self.build = self.builds.stage(charm_path, fix, version, isolate=True)

    @override
    def why_not_proof(self, fix: Fix) -> str | None:
        return self.builds.why_not_proof(fix)

    @override
    def what_was_tested(self) -> str:
        return f" against {self.builds.describe(self.build)}"

    @override
    def caveats(self, *, is_flaky: bool) -> list[str]:
        notes = []
        if self._could_not_reset:
            notes.append(
                "CHARM_PATH is not set, so the deployed charm is not reset between attempts."
            )
        if is_flaky:
            notes.append(
                f"The retry reused the deployed model {self.live.name}, and so skipped its set-up."
            )
        return notes

    @override
    def outside_changes(self) -> list[str]:
        return self.commands

    @override
    def names_of_this_run(self) -> list[str]:
        return [self.live.name]

    @override
    def destroy(self) -> None:
        self.live.destroy()
        say(f"destroyed the Juju model {self.live.name}")


def _ci_build(charm: Charm, environ: Mapping[str, str]) -> Path | None:
    if not (given := environ.get("CHARM_PATH")):
        return None
    # tox runs in the charm's folder, so a relative path is first looked for there.
    for path in (charm.path / given, Path(given)):
        if path.is_file():
            return path.resolve()
    raise SetupError(f"CHARM_PATH is {given}, which is not a file; point it at the packed .charm")
