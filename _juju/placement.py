"""Choose the Juju model for each run of a suite, so that it is new and no other run has it."""

import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace

from parrot._base.console import say
from parrot._base.errors import ParrotError
from parrot._juju.invocation import Invocation
from parrot._juju.lease import BETWEEN_STEPS, WHILE_RUNNING, Lease
from parrot._juju.model import Controller, LiveModel, runners_arch
from parrot._juju.reservations import Reservations
from parrot._juju.status import Status

_SIGNATURE = re.compile(r"parrot: the Juju model \S+ is kept for run (\w+)-(\w*)")


class Placement:
    def __init__(self, invocation: Invocation, environ: Mapping[str, str]) -> None:
        self.invocation = invocation
        self.controller = Controller(invocation.suite.charm_name, environ, invocation.controller)
        self.reservations = Reservations(
            self.controller, Lease(invocation.suite.model, _random_word())
        )
        self.live: LiveModel | None = None
        """Parrot's own Juju model. It has this run's lease, or a name that no other run has."""
        self.last_used = self._their_model()
        """The Juju model of the last run. Parrot only reads one that is not its own."""
        self.why_unseen = "the log names no Juju model that parrot has kept"
        """Why `last_used` is None."""
        self.names: list[str] = []
        """All that parrot has given to a Juju model."""
        self.came_with_a_run: set[str] = set()
        """The names of other Juju models that appeared while the suite ran."""
        self.is_added_by_the_suite: bool | None = None
        """None until a run has shown whether the suite adds its Juju model or expects it."""
        self._ignores_the_name = False

    def start_afresh(self) -> None:
        """Replace this run's Juju models, and any that earlier runs have left, with a new one."""
        if why := self.invocation.why_unnamed:
            self.clear(_unnamed(why))
        if why or self._ignores_the_name:
            return
        self.clear("the suite has not run on its new Juju model")
        self.reservations.destroy_expired()
        is_left_to_the_suite = self.is_added_by_the_suite
        if is_left_to_the_suite is None:
            is_left_to_the_suite = not self.invocation.wants_the_model_made
        if is_left_to_the_suite:  # which adds it too late to reserve the usual name
            self._use(_random_word())
            return
        try:
            live = self._add()
        except ParrotError as error:
            self.go_unnamed(str(error))
            return
        if self.invocation.wants_the_runners_arch:
            live.juju("set-model-constraints", f"arch={runners_arch()}")

    def clear(self, why_unseen: str) -> None:
        try:
            if self.names:
                self.reservations.destroy_own()
        except ParrotError as error:  # the next Juju model then gets another name
            say(f"warning: {error}")
        self.live, self.last_used, self.why_unseen = None, None, why_unseen

    def go_unnamed(self, why: str) -> None:
        say(f"leaving the choice of a Juju model to the suite, since {why}")
        self.clear(_unnamed(why))

    def has_deployed(self) -> bool:
        with suppress(ParrotError):
            return bool(self.live and any(each.apps for _, each in self.live.with_companions()))
        return False

    def notice_what_a_run_left(self, earlier: Collection[str]) -> None:
        """A suite may remove parrot's Juju model, add companions, or name others itself.

        Those others cannot be told from another job's, so they are left alone.
        """
        new = self.controller.models().keys() - earlier
        others = sorted(name for name in new if not name.startswith("parrot-"))
        self.came_with_a_run.update(others)
        if not (live := self.live):
            return
        live.deployed = None
        if not (self.invocation.suite.tag or ((lease := live.lease()) and lease.run == live.run)):
            # The usual name is free again, and may be another run's at any moment.
            self.live = self.last_used = None
            self.why_unseen = "the suite removed its Juju model, or the controller does not answer"
            return
        self.reservations.take(live)
        if not others:
            return
        say(f"leaving in place the Juju models that came with the run: {', '.join(others)}")
        if not self.has_deployed():
            self._ignores_the_name = True
            self.go_unnamed("the suite takes a name and does not use it")

    def with_set_up_begun(self) -> list[str] | None:
        """The Juju models that are not parrot's, where the suite could find something deployed.

        None if the controller lists none at all.
        """
        controller, found = self.controller, []
        names, current = controller.models(), controller.current_model()
        for name in (name for name in names if name not in self.names):
            is_the_default = name == current and self.invocation.uses_the_current_model
            if is_the_default or name in controller.environ.values() or self.invocation.names(name):
                status = self.reservations.named(name).status() or Status({})
                is_the_suites = is_the_default or name in self.came_with_a_run
                if status.apps if is_the_suites else status.apps_of(controller.charm_name):
                    found.append(name)
        return found if names else None

    @property
    def signature(self) -> str:
        """A line for the end of a log, from which another process can `take_over`."""
        if not self.live:
            return ""
        run, tag = self.reservations.lease.run, self.invocation.suite.tag
        return f"\nparrot: the Juju model {self.live.name} is kept for run {run}-{tag}\n"

    def take_over(self, log: str) -> None:
        """Carry on from the run that printed this log. A person's Juju model is only read."""
        for run, tag in _SIGNATURE.findall(log)[-1:]:
            earlier = replace(self.reservations, lease=replace(self.reservations.lease, run=run))
            if earlier.are_kept():
                self.reservations = earlier
                earlier.keep_for(WHILE_RUNNING)
                self.last_used = self._use(tag)
                return
        if why := self.invocation.why_unnamed:
            self.why_unseen = _unnamed(why)
        elif (name := self.invocation.model) and not self.last_used and name in log:
            model = self.reservations.named(name)
            self.last_used = None if model.lease() else model

    def release(self, *, is_handed_on: bool) -> None:
        if self.names:
            self.reservations.keep_for(BETWEEN_STEPS if is_handed_on else 0)

    def _add(self) -> LiveModel:
        usual = self._use("")
        with suppress(ParrotError):
            if self.reservations.is_free(usual):
                self.reservations.add(usual)
                return usual
        say(f"{usual.name} is not free, so this run's Juju model gets a name of its own")
        self.reservations.add(live := self._use(_random_word()))
        return live

    def _use(self, tag: str) -> LiveModel:
        self.invocation = self.invocation.tagged(tag)
        assert self.invocation.model
        self.names.append(self.invocation.model)
        self.live = self.reservations.named(self.invocation.model)
        return self.live

    def _their_model(self) -> LiveModel | None:
        if not (given := self.invocation.their_model):
            return None
        controller, _, name = given.rpartition(":")
        own = self.reservations.controller
        return LiveModel(name, replace(own, name=controller or own.name))


def _unnamed(why: str) -> str:
    return f"parrot could not name the suite's Juju model: {why}"


def _random_word() -> str:
    return os.urandom(4).hex()
