"""The check that parrot stands in for: one tox env of one charm."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Self

from parrot._base.charm import Charm
from parrot._base.console import say
from parrot._base.errors import SetupError
from parrot._base.process import Finished
from parrot._base.settings import Collection, Options
from parrot._checks.tox import require_env, run_tox, tox_command

if TYPE_CHECKING:
    from parrot._juju.model import LiveModel


class Check:
    def __init__(
        self, charm: Charm, collection: Collection, live: "LiveModel | None" = None
    ) -> None:
        self.charm = charm
        self.collection = collection
        self.live = live
        self.runs = 0

    @classmethod
    def of(cls, options: Options) -> Self:
        charm = Charm.at(options.charm_path)
        tox_command()
        if options.collection is not Collection.ITEST:
            return cls(charm, options.collection)
        from parrot._juju.model import LiveModel
        from parrot._juju.suite import Suite

        suite = Suite.find(charm, options.suite)
        if not shutil.which("juju"):
            raise SetupError("juju is not on PATH; install it and bootstrap a controller")
        return cls(charm, options.collection, LiveModel(suite, _ci_build(charm)))

    @property
    def suite(self) -> str:
        return self.live.suite.file if self.live else ""

    def first(self) -> Finished:
        """The run that the user would have had without parrot."""
        if self.live:
            self.live.clear_leftovers()
        return self.run(self.charm.path, echo=True)

    def run(
        self,
        charm_path: Path,
        *,
        build: Path | None = None,
        timeout: float | None = None,
        echo: bool = False,
    ) -> Finished:
        env = self.collection.tox_env
        build = build or (self.live.ci_build if self.live else None)
        variables: Mapping[str, str] = {"CHARM_PATH": str(build)} if build else {}
        suite = self.live.suite if self.live else None
        if self.live:
            self.live.deployed = None
        for is_last in (False, True):
            self.runs += 1
            posargs = ["-k", suite.file, *suite.flags] if suite else []
            finished = run_tox(
                charm_path, env, posargs, variables=variables, timeout=timeout, echo=echo
            )
            if finished.ok:
                return finished
            ending = finished.stdout.text(2**14) + finished.stderr.text(2**14)
            require_env(ending, env, charm_path)
            if not suite or not suite.was_refused_in(ending):
                return finished
            if not is_last:
                suite.plugin_major = 3 - suite.plugin_major
                say(f"pytest refused those flags; trying pytest-jubilant {suite.plugin_major}'s")
        raise SetupError("the integration env lacks pytest-jubilant; add it to that env")

    def is_green(self, finished: Finished) -> bool:
        """An integration run gates a release, so there a run of no tests is not green."""
        if not finished.ok or not self.live:
            return finished.ok
        from parrot._base.redact import Redactor
        from parrot._checks.log import read_run

        tests = read_run(finished, self.charm.path, Redactor()).tests
        return tests is not None and tests.passed > 0


def _ci_build(charm: Charm) -> Path | None:
    if not (given := os.environ.get("CHARM_PATH")):
        return None
    # tox runs in the charm's folder, so a relative path is first looked for there.
    for path in (charm.path / given, Path(given)):
        if path.is_file():
            return path.resolve()
    raise SetupError(f"CHARM_PATH is {given}, which is not a file; point it at the packed .charm")
