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
from parrot._juju.invocation import Invocation, Told
from parrot._juju.model import LiveModel
from parrot._juju.placement import Placement

type Start = Callable[[list[str], dict[str, str]], Finished]
"""Starts tox with these posargs and variables."""

_SKIPPED = re.compile(r"\d+ (skipped|xfailed)\b.* in [\d.]+s")


class SuiteRunner:
    def __init__(self, placement: Placement) -> None:
        self.placement = placement
        self.deploys_every_time = False
        """The suite has shown that it cannot run twice on one Juju model."""
        self.may_have_reused = ""
        """A Juju model that is not parrot's, and that the last deciding run may have built on."""
        self._limit = Told.NAME_AND_KEEP
        """The most that a deciding run is told, as far as earlier runs have shown."""

    @property
    def invocation(self) -> Invocation:
        return self.placement.invocation

    @property
    def live(self) -> LiveModel | None:
        return self.placement.live

    def first(self, start: Start, build: Path | None) -> Finished:
        """The run that the user asked for, which is on their Juju model if they named one."""
        if self.invocation.their_model:
            return self._start(start, build, Told.NOTHING)
        return self._run_in_full(start, build)

    def decide(self, start: Start, build: Path | None) -> Finished:
        """A later run, whose pass makes the check flaky or a fix verified."""
        placement = self.placement
        begun = placement.with_set_up_begun()
        finished = self._run_in_full(start, build)
        if begun is None:  # the controller may have come back just in time for the suite
            begun = placement.with_set_up_begun() or []
        if begun and placement.has_deployed():  # so it has used the Juju model that it was given
            begun = [name for name in begun if name in placement.came_with_a_run]
        self.may_have_reused = next(iter(begun), "")
        return finished

    def try_out(self, start: Start, build: Path | None) -> Finished:
        """A run on the kept Juju model, where the suite may skip what is deployed already."""
        live = self.live
        # No refresh reaches a companion.
        if self.deploys_every_time or not live or live.companions():
            self.placement.start_afresh()
        is_reused = bool(live and live is self.live and live.status())
        finished = self._run(start, build, Told.NAME_AND_KEEP, is_reused)
        if finished.ok and self.live and self._holds_something_back:
            return self._run_in_full(start, build)
        return finished

    def recreate_the_failure(self, start: Start, build: Path | None) -> None:
        """Get the evidence back, if the suite has removed it for want of parrot's options."""
        if self.invocation.their_model or not self._holds_something_back:
            return
        with suppress(ParrotError):
            if self.live and self.live.with_companions():
                return
        say("running the suite again with its Juju model kept, only to collect evidence")
        self.placement.start_afresh()
        if self._run(start, build, Told.NAME_AND_KEEP).ok:
            self.placement.clear(
                "the suite removed its Juju model, and does not fail when it is told to keep it"
            )

    @property
    def _may_be_told(self) -> Told:
        return min(self._limit, self.invocation.can_be_told)

    @property
    def _holds_something_back(self) -> bool:
        """Whether a deciding run lacks an option that parrot has for the suite."""
        invocation, told = self.invocation, self._may_be_told
        lacks_an_option = invocation.options(None, told) != invocation.options(None)
        return lacks_an_option or invocation.variables(None, told) != invocation.variables(None)

    def _run_in_full(self, start: Start, build: Path | None) -> Finished:
        """Run every test that bare tox would, from the start of its set-up."""
        while True:
            told = self._may_be_told
            if told is Told.NOTHING:
                self.placement.go_unnamed("what it tests may depend on whether it is given one")
            else:
                self.placement.start_afresh()
            is_named, finished = self.live is not None, self._run(start, build, told)
            if not (is_named and finished.ok):
                return finished
            if _SKIPPED.search(finished.stdout.text()):
                self._limit = self.invocation.after_a_skip(told)
            if self._may_be_told >= told:
                return finished
            say("parrot's options may have left a test out; running the suite again with fewer")

    def _run(
        self, start: Start, build: Path | None, told: Told, is_reused: bool = False
    ) -> Finished:
        placement = self.placement
        while True:
            placement.last_used, earlier = self.live, placement.controller.models()
            try:
                finished = self._start(start, build, told if self.live else Told.NOTHING)
            finally:
                placement.notice_what_a_run_left(earlier)
            if finished.ok:
                return finished
            output = finished.stdout.text() + finished.stderr.text()
            if not (
                self._drops_refused_options(output)
                or self._learns_who_adds(output)
                or (is_reused and self._learns_to_redeploy(output))
            ):
                return finished
            is_reused = False
            if told is not Told.NOTHING:
                placement.start_afresh()

    def _start(self, start: Start, build: Path | None, told: Told) -> Finished:
        return start(self.invocation.posargs(build, told), self.invocation.variables(build, told))

    def _drops_refused_options(self, output: str) -> bool:
        """pytest refuses an option before it runs a test, so this has cost no deployment."""
        said = " ".join(re.findall(r"error: unrecognized arguments: (.*)", output))
        refused = set(re.findall(r"--[\w-]+", said)).intersection(self.invocation.own_options)
        if not refused:
            return False
        self.placement.invocation = self.invocation.without(refused)
        say(f"pytest refused {' and '.join(sorted(refused))}; running it again without")
        return True

    def _learns_who_adds(self, output: str) -> bool:
        live, placement = self.live, self.placement
        if not live or placement.is_added_by_the_suite is not None:
            return False
        name = re.escape(live.name)
        if self.invocation.wants_the_model_made:
            if not re.search(rf'"{name}".*already exists', output):
                return False
            say(f"the suite makes {live.name} itself; running it again with none there")
            placement.is_added_by_the_suite = self.deploys_every_time = True
        else:
            if not re.search(rf'{name}"? not found', output) or live.status():
                return False
            say(f"the suite expects {live.name} to exist; adding it, and running the suite again")
            placement.is_added_by_the_suite = False
        return True

    def _learns_to_redeploy(self, output: str) -> bool:
        if "already exists" not in output:
            return False
        say("the suite deploys what is there already; from now on each run deploys afresh")
        self.deploys_every_time = True
        return True
