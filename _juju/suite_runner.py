"""Run the suite on a Juju model of its own, and adapt to what a run shows about the suite.

A run that decides anything starts on a new Juju model, and is given no option that could leave a
test out. A run is repeated when parrot's own arrangements may have caused its result.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from parrot._base.console import say
from parrot._base.errors import ParrotError
from parrot._base.process import Finished
from parrot._juju.invocation import Invocation, ModelOptions
from parrot._juju.juju_cli import LiveModel
from parrot._juju.model_allocator import ModelAllocator

type Start = Callable[[list[str], dict[str, str]], Finished]
"""A function that runs the suite's env with these posargs and variables."""

_SKIPPED = re.compile(r"\d+ (skipped|xfailed)\b.* in [\d.]+s")


class SuiteRunner:
    """The runs of one suite, and what they have shown about it."""

    def __init__(self, allocator: ModelAllocator) -> None:
        self.allocator = allocator
        self.deploys_every_time = False
        """True once the suite has shown that it cannot run twice on one Juju model."""
        self.may_have_reused = ""
        """A Juju model that is not parrot's, and that the last deciding run may have built on."""
        self._limit = ModelOptions.NAME_AND_KEEP
        """The most options that a deciding run gets, as far as earlier runs have shown."""

    @property
    def invocation(self) -> Invocation:
        return self.allocator.invocation

    @property
    def live(self) -> LiveModel | None:
        return self.allocator.live

    def first(self, start: Start, build: Path | None) -> Finished:
        """Make the run that the user asked for, on their own Juju model if they named one."""
        if self.invocation.users_model:
            return self._start(start, build, ModelOptions.NONE)
        return self._run_in_full(start, build)

    def decide(self, start: Start, build: Path | None) -> Finished:
        """Make a later run, whose pass shows the check to be flaky or verifies a fix."""
        allocator = self.allocator
        deployed = allocator.foreign_deployments()
        finished = self._run_in_full(start, build)
        if deployed is None:  # The controller may have come back just in time for the suite.
            deployed = allocator.foreign_deployments() or []
        if deployed and allocator.has_deployed():
            # The suite has used the Juju model that it was given, and so none that was there.
            deployed = [name for name in deployed if name in allocator.appeared_during_runs]
        self.may_have_reused = next(iter(deployed), "")
        return finished

    def try_out(self, start: Start, build: Path | None) -> Finished:
        """Run on the kept Juju model, where the suite may skip what is deployed already."""
        live = self.live
        # A refresh does not reach a companion, so a suite with one deploys afresh.
        if self.deploys_every_time or not live or live.companions():
            self.allocator.start_afresh()
        is_reused = bool(live and live is self.live and live.status())
        finished = self._run(start, build, ModelOptions.NAME_AND_KEEP, is_reused)
        if finished.ok and self.live and self._withholds_an_option:
            return self._run_in_full(start, build)
        return finished

    def recreate_the_failure(self, start: Start, build: Path | None) -> None:
        """Run once more for evidence, if the suite was not told to keep its Juju model."""
        if self.invocation.users_model or not self._withholds_an_option:
            return
        with suppress(ParrotError):
            if self.live and self.live.with_companions():
                return
        say("running the suite again with its Juju model kept, only to collect evidence")
        self.allocator.start_afresh()
        if self._run(start, build, ModelOptions.NAME_AND_KEEP).ok:
            self.allocator.clear(
                "the suite removed its Juju model, and does not fail when it is told to keep it"
            )

    @property
    def _allowed_options(self) -> ModelOptions:
        return min(self._limit, self.invocation.safe_model_options)

    @property
    def _withholds_an_option(self) -> bool:
        """Whether a deciding run lacks an option that parrot has for the suite."""
        invocation, level = self.invocation, self._allowed_options
        lacks_an_option = invocation.options(None, level) != invocation.options(None)
        return lacks_an_option or invocation.variables(None, level) != invocation.variables(None)

    def _run_in_full(self, start: Start, build: Path | None) -> Finished:
        """Run every test that bare tox would, from the start of its set-up."""
        while True:
            level = self._allowed_options
            if level is ModelOptions.NONE:
                self.allocator.leave_choice_to_suite(
                    "what it tests may depend on whether it is given one"
                )
            else:
                self.allocator.start_afresh()
            is_named, finished = self.live is not None, self._run(start, build, level)
            if not (is_named and finished.ok):
                return finished
            if _SKIPPED.search(finished.stdout.text()):
                self._limit = self.invocation.after_a_skip(level)
            if self._allowed_options >= level:
                return finished
            say("parrot's options may have left a test out; running the suite again with fewer")

    def _run(
        self, start: Start, build: Path | None, level: ModelOptions, is_reused: bool = False
    ) -> Finished:
        """Run the suite, and again whenever its failure shows that parrot called it wrongly."""
        allocator = self.allocator
        while True:
            allocator.last_used, earlier = self.live, allocator.controller.models()
            try:
                finished = self._start(start, build, level if self.live else ModelOptions.NONE)
            finally:
                allocator.update_after_run(earlier)
            if finished.ok:
                return finished
            output = finished.stdout.text() + finished.stderr.text()
            if not (
                self._drops_refused_options(output)
                or self._corrects_who_adds_the_model(output)
                or (is_reused and self._switches_to_redeploying(output))
            ):
                return finished
            is_reused = False
            if level is not ModelOptions.NONE:
                allocator.start_afresh()

    def _start(self, start: Start, build: Path | None, level: ModelOptions) -> Finished:
        return start(self.invocation.posargs(build, level), self.invocation.variables(build, level))

    def _drops_refused_options(self, output: str) -> bool:
        """Drop any options that pytest has refused, and return whether there were any.

        pytest refuses an option before it runs a test, so this has cost no deployment.
        """
        said = " ".join(re.findall(r"error: unrecognized arguments: (.*)", output))
        refused = set(re.findall(r"--[\w-]+", said)).intersection(self.invocation.own_options)
        if not refused:
            return False
        self.allocator.invocation = self.invocation.without(refused)
        say(f"pytest refused {' and '.join(sorted(refused))}; running it again without")
        return True

    def _corrects_who_adds_the_model(self, output: str) -> bool:
        """Return whether the run failed because both or neither added the Juju model, and adapt."""
        live, allocator = self.live, self.allocator
        if not live or allocator.is_added_by_the_suite is not None:
            return False
        name = re.escape(live.name)
        if self.invocation.wants_the_model_made:
            if not re.search(rf'"{name}".*already exists', output):
                return False
            say(f"the suite makes {live.name} itself; running it again with none there")
            allocator.is_added_by_the_suite = self.deploys_every_time = True
        else:
            if not re.search(rf'{name}"? not found', output) or live.status():
                return False
            say(f"the suite expects {live.name} to exist; adding it, and running the suite again")
            allocator.is_added_by_the_suite = False
        return True

    def _switches_to_redeploying(self, output: str) -> bool:
        """Return whether the run failed because it deployed an application twice, and adapt."""
        if "already exists" not in output:
            return False
        say("the suite deploys what is there already; from now on each run deploys afresh")
        self.deploys_every_time = True
        return True
