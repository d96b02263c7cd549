"""Run the suite on its Juju model, and adapt to what a run shows about the suite.

A run is repeated when parrot's own arrangements, and not the charm, may have made it fail.
"""

import hashlib
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from parrot._base.charm import METADATA_FILES, Charm
from parrot._base.console import say
from parrot._base.errors import ParrotError
from parrot._base.process import Finished
from parrot._juju.invocation import Invocation
from parrot._juju.model import LiveModel
from parrot._juju.status import Status
from parrot._juju.suite import Suite

type Start = Callable[[list[str], dict[str, str]], Finished]
"""Starts tox with these posargs and variables."""


class SuiteRunner:
    def __init__(self, invocation: Invocation, charm: Charm, environ: Mapping[str, str]) -> None:
        self.invocation, self._suites, self._environ = invocation, Suite.all_of(charm), environ
        self._set_up = _digest_of_the_set_up(charm, invocation)
        self.live = self._model_named(invocation.model)
        """Parrot's own Juju model. None if the suite cannot be given one."""
        self.why_unnamed = invocation.why_unnamed
        self.last_used = self._model_named(invocation.their_model) or self.live
        """The Juju model of the last run. Parrot only reads one that is not its own."""
        self.deploys_every_time = False
        """The suite has shown that it cannot run twice on one Juju model."""
        self.found: Status | None = None
        """The Juju model as the last run found it. None if it was a new one."""
        self._makes_its_model: bool | None = None
        """None until a run has shown whether the suite adds its Juju model or expects it."""

    @property
    def _was_deployed(self) -> bool:
        return bool(self.found and self.found.apps)

    def first(self, start: Start, build: Path | None) -> Finished:
        """The run that the user asked for, which is on their Juju model if they named one."""
        if self.invocation.their_model:
            posargs = self.invocation.posargs(build, names_the_model=False)
            return start(posargs, self.invocation.variables(build, names_the_model=False))
        self.clear_leftovers(build)
        finished = self.run(start, build)
        if not finished.ok and self.live and self._was_deployed:
            say(f"what an earlier run left in {self.live.name} may be the cause; deploying afresh")
            self.live.destroy()
            finished = self.run(start, build)
        return finished

    def clear_leftovers(self, build: Path | None) -> None:
        """Deploy steps may skip an application that exists, and so test an earlier build."""
        if not (live := self.live):
            return
        try:
            status = live.status()
        except ParrotError as error:
            self._go_unnamed(str(error))
            return
        differs = live.is_known_to_differ(self._set_up) or live.companions()
        if status and build and not differs:
            with suppress(ParrotError):
                say(f"{live.name} is left from an earlier run: {live.refresh(build)}")
                return
        if live.destroy():
            say(f"{live.name} was left from an earlier run and might hold other code; destroyed it")
        live.remember(self._set_up)

    def run(self, start: Start, build: Path | None) -> Finished:
        while True:
            self._get_the_model_ready()
            self.last_used, is_named = self.live, self.live is not None
            earlier = self.live.names_on_the_controller() if self.live else []
            finished = start(
                self.invocation.posargs(build, names_the_model=is_named),
                self.invocation.variables(build, names_the_model=is_named),
            )
            self._notice_other_models(earlier)
            if finished.ok:
                return finished
            output = finished.stdout.text() + finished.stderr.text()
            lessons = (self._drops_refused_options, self._learns_to_add, self._learns_to_redeploy)
            if not any(learns(output) for learns in lessons):
                return finished

    def _get_the_model_ready(self) -> None:
        self.found = None
        if not (live := self.live):
            return
        if live.companions():  # which no refresh reaches
            self.deploys_every_time = True
        if self.deploys_every_time:
            live.destroy()
        live.deployed, self.found = None, live.status()
        is_left_to_the_suite = self._makes_its_model
        if is_left_to_the_suite is None:
            is_left_to_the_suite = not self.invocation.wants_the_model_made
        if not self.found and not is_left_to_the_suite:
            try:
                live.create()
            except ParrotError as error:
                self._go_unnamed(str(error))

    def _notice_other_models(self, earlier: list[str]) -> None:
        """Told to keep its Juju models, a suite also keeps those that it names at random.

        They cannot be told from another job's, so they are left alone.
        """
        if not (live := self.live):
            return
        new = set(live.names_on_the_controller()).difference(earlier)
        if not (others := sorted(name for name in new if not name.startswith("parrot-"))):
            return
        say(f"leaving in place the Juju models that came with the run: {', '.join(others)}")
        with suppress(ParrotError):
            if not any(status.apps for _, status in live.with_companions()):
                live.destroy()
                self._go_unnamed("the suite takes a name and does not use it")

    def _drops_refused_options(self, output: str) -> bool:
        """pytest refuses an option before it runs a test, so this has cost no deployment."""
        said = " ".join(re.findall(r"error: unrecognized arguments: (.*)", output))
        refused = set(re.findall(r"--[\w-]+", said)).intersection(self.invocation.own_options)
        if not refused:
            return False
        self.invocation = self.invocation.without(refused)
        say(f"pytest refused {' and '.join(sorted(refused))}; running it again without")
        if self.live and self.live.name != self.invocation.model:
            self.live.destroy()
            self.live = None
        self.live = self.live or self._model_named(self.invocation.model)
        self.why_unnamed = self.invocation.why_unnamed
        return True

    def _learns_to_add(self, output: str) -> bool:
        live = self.live
        if not live or self._makes_its_model is not None or self.invocation.wants_the_model_made:
            return False
        if not re.search(rf'{re.escape(live.name)}"? not found', output) or live.status():
            return False
        say(f"the suite expects {live.name} to exist; adding it, and running the suite again")
        self._makes_its_model = False
        return True

    def _learns_to_redeploy(self, output: str) -> bool:
        if not self.live:
            return False
        clashes = [line for line in output.splitlines() if "already exists" in line]
        if not self._makes_its_model and any(f'"{self.live.name}"' in line for line in clashes):
            self._makes_its_model = True
            say(f"the suite makes {self.live.name} itself; running it again with none there")
        elif clashes and self._was_deployed:
            say("the suite deploys what is there already; from now on each run deploys afresh")
        else:
            return False
        self.deploys_every_time = True
        return True

    def _go_unnamed(self, why: str) -> None:
        say(f"leaving the choice of a Juju model to the suite, since {why}")
        self.live, self.last_used, self.why_unnamed = None, None, why

    def _model_named(self, name: str | None) -> LiveModel | None:
        if not name:
            return None
        invocation = self.invocation
        controller, _, name = name.rpartition(":")
        return LiveModel(
            name,
            invocation.suite.charm_name,
            self._environ,
            controller or invocation.controller,
            tuple(map(invocation.model_of, self._suites)),
        )


def _digest_of_the_set_up(charm: Charm, invocation: Invocation) -> str:
    """Of all that may name an image, or another step that the suite skips on a kept Juju model."""
    tests = (p for p in charm.path.glob("tests/integration/**/*") if p.suffix != ".pyc")
    paths = [*(charm.path / name for name in METADATA_FILES), *sorted(tests)]
    digest = hashlib.sha256(repr((invocation.suite.path, invocation.extra)).encode())
    for path in paths:
        with suppress(OSError):  # a folder, or a file that is not there
            digest.update(path.read_bytes())
    return digest.hexdigest()
