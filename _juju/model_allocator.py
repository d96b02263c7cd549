"""Give each run of a suite a new Juju model, on a controller that others may be using too.

Each of parrot's Juju models has its run's lease in its config. Parrot destroys one only if it has
this run's lease, or an expired one of the same suite, and then by its UUID, since another Juju
model may have taken its name.
"""

import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace

from parrot._base.console import say
from parrot._base.errors import ParrotError
from parrot._juju.invocation import Invocation
from parrot._juju.juju_cli import Controller, Lease, LiveModel, runners_arch
from parrot._juju.status import Status

_WHILE_RUNNING = 5 * 24 * 3600
"""The seconds that a job may last on GitHub. Only a killed run leaves its lease to run out."""
_BETWEEN_STEPS = 3600
"""The seconds for which a Juju model waits for the action's healing step."""
_HANDOVER_LINE = re.compile(r"parrot: the Juju model \S+ is kept for run (\w+)-(\w*)")


class ModelAllocator:
    """The Juju models of one run of parrot."""

    def __init__(self, invocation: Invocation, environ: Mapping[str, str]) -> None:
        self.invocation = invocation
        self.controller = Controller(invocation.suite.charm_name, environ, invocation.controller)
        self._lease = Lease(invocation.suite.model, _random_word())
        self.live: LiveModel | None = None
        """Parrot's own Juju model. It has this run's lease, or a name that no other run has."""
        self.last_used = self._users_model()
        """The Juju model of the suite's last run. Parrot only reads one that is not its own."""
        self.why_no_model = "the log names no Juju model that parrot has kept"
        """The reason to give while `last_used` is None."""
        self.names: list[str] = []
        """Every name that this run has given to a Juju model."""
        self.appeared_during_runs: set[str] = set()
        """The names of other Juju models that appeared while the suite ran."""
        self.is_added_by_the_suite: bool | None = None
        """Whether the suite adds its Juju model itself, or None until a run has shown that."""
        self._suite_ignores_the_name = False

    def start_afresh(self) -> None:
        """Replace this run's Juju models, and any that earlier runs have left, with a new one."""
        if self.invocation.why_unnamed:
            self.clear(_could_not_name(self.invocation.why_unnamed))
            return
        if self._suite_ignores_the_name:
            return
        self.clear("the suite has not run on its new Juju model")
        self._destroy_expired()
        suite_adds_it = self.is_added_by_the_suite
        if suite_adds_it is None:
            suite_adds_it = not self.invocation.wants_the_model_made
        if suite_adds_it:  # That is too late to reserve the usual name.
            self._choose_name(_random_word())
            return
        try:
            live = self._add_model()
        except ParrotError as error:
            self.leave_choice_to_suite(str(error))
            return
        if self.invocation.wants_the_runners_arch:
            live.juju("set-model-constraints", f"arch={runners_arch()}")

    def _add_model(self) -> LiveModel:
        """Add a Juju model with the usual name, or with a random one if that is taken."""
        usual = self._choose_name("")
        with suppress(ParrotError):  # Of two runs that add one name, Juju refuses the second.
            if usual.name not in self.controller.models() and not usual.companions():
                usual.create(self._lease.renewed(_WHILE_RUNNING))
                return usual
        say(f"{usual.name} is not free, so this run's Juju model gets a name of its own")
        live = self._choose_name(_random_word())
        live.create(self._lease.renewed(_WHILE_RUNNING))
        return live

    def _choose_name(self, tag: str) -> LiveModel:
        self.invocation = self.invocation.tagged(tag)
        assert self.invocation.model
        self.names.append(self.invocation.model)
        self.live = self._named(self.invocation.model)
        return self.live

    def clear(self, why_no_model: str) -> None:
        """Destroy this run's Juju models, and note why there is none to look at."""
        try:
            if self.names:
                self.destroy_own()
        except ParrotError as error:  # The next Juju model then gets another name.
            say(f"warning: {error}")
        self.live, self.last_used, self.why_no_model = None, None, why_no_model

    def leave_choice_to_suite(self, why: str) -> None:
        """Let the suite's next run choose its Juju model, as it would under bare tox."""
        say(f"leaving the choice of a Juju model to the suite, since {why}")
        self.clear(_could_not_name(why))

    def has_deployed(self) -> bool:
        """Return whether parrot's Juju model, or a companion of it, has an application."""
        with suppress(ParrotError):
            return bool(self.live and any(each.apps for _, each in self.live.with_companions()))
        return False

    def update_after_run(self, names_before: Collection[str]) -> None:
        """Notice that the suite has removed parrot's Juju model, or has added others.

        Companions get the lease. Any others cannot be told from another job's, and are left alone.
        """
        new = self.controller.models().keys() - names_before
        others = sorted(name for name in new if not name.startswith("parrot-"))
        self.appeared_during_runs.update(others)
        live = self.live
        if not live:
            return
        live.deployed = None
        if not self.invocation.suite.tag and not self._has_our_lease(live):
            # The usual name is free again, and may be another run's at any moment.
            self.live = self.last_used = None
            self.why_no_model = (
                "the suite removed its Juju model, or the controller does not answer"
            )
            return
        for model in (live, *live.companions()):
            with suppress(ParrotError):  # It does not exist, or is left for a person to remove.
                if not model.lease():
                    model.set_lease(self._lease.renewed(_WHILE_RUNNING))
        if not others:
            return
        say(f"leaving in place the Juju models that came with the run: {', '.join(others)}")
        if not self.has_deployed():
            self._suite_ignores_the_name = True
            self.leave_choice_to_suite("the suite takes a name and does not use it")

    def _has_our_lease(self, model: LiveModel) -> bool:
        lease = model.lease()
        return lease is not None and lease.run == self._lease.run

    def foreign_deployments(self) -> list[str] | None:
        """Return the Juju models that are not parrot's, where the suite could find a deployment.

        Return None if the controller lists no Juju model at all.
        """
        controller, found = self.controller, []
        names, current = controller.models(), controller.current_model()
        for name in (name for name in names if name not in self.names):
            is_the_default = name == current and self.invocation.uses_the_current_model
            if is_the_default or name in controller.environ.values() or self.invocation.names(name):
                status = self._named(name).status() or Status({})
                is_the_suites = is_the_default or name in self.appeared_during_runs
                if status.apps if is_the_suites else status.apps_of(controller.charm_name):
                    found.append(name)
        return found if names else None

    @property
    def handover_line(self) -> str:
        """A line for the end of a log, from which another process can `take_over`."""
        if not self.live:
            return ""
        run, tag = self._lease.run, self.invocation.suite.tag
        return f"\nparrot: the Juju model {self.live.name} is kept for run {run}-{tag}\n"

    def take_over(self, log: str) -> None:
        """Carry on from the run that printed this log. A person's Juju model is only read."""
        for run, tag in _HANDOVER_LINE.findall(log)[-1:]:
            if any(lease.run == run and not lease.has_expired for _, lease in self._leased()):
                self._lease = replace(self._lease, run=run)
                self._set_leases(self._lease.renewed(_WHILE_RUNNING))
                self.last_used = self._choose_name(tag)
                return
        name = self.invocation.model
        if self.invocation.why_unnamed:
            self.why_no_model = _could_not_name(self.invocation.why_unnamed)
        elif name and name in log and not self.last_used and not self._named(name).lease():
            self.last_used = self._named(name)

    def release(self, *, is_handed_on: bool) -> None:
        """End the leases, or shorten them if another process is about to take over."""
        if self.names:
            self._set_leases(self._lease.renewed(_BETWEEN_STEPS) if is_handed_on else self._lease)

    def destroy_own(self) -> list[str]:
        """Destroy the Juju models that have this run's lease, and return their names."""
        models = self._own()
        for model in models:
            model.destroy()
        return [model.name for model in models]

    def _destroy_expired(self) -> None:
        for model, lease in self._leased():
            if lease.has_expired:
                try:
                    model.destroy()
                    say(f"destroyed the Juju model {model.name}, which an earlier run had left")
                except ParrotError as error:
                    say(f"warning: {error}")

    def _set_leases(self, lease: Lease) -> None:
        for model in self._own():
            with suppress(ParrotError):  # The lease that it has will run out.
                model.set_lease(lease)

    def _own(self) -> list[LiveModel]:
        return [model for model, lease in self._leased() if lease.run == self._lease.run]

    def _leased(self) -> list[tuple[LiveModel, Lease]]:
        """Return the Juju models that any run has leased for this suite, addressed by UUID."""
        found = []
        for name, uuid in self.controller.models().items():
            model = replace(self._named(name), uuid=uuid)
            lease = name.startswith("parrot-") and model.lease()
            if lease and lease.suite == self._lease.suite:
                found.append((model, lease))
        return found

    def _named(self, name: str) -> LiveModel:
        return LiveModel(name, self.controller, self._lease.run)

    def _users_model(self) -> LiveModel | None:
        if not self.invocation.users_model:
            return None
        controller, _, name = self.invocation.users_model.rpartition(":")
        return LiveModel(name, replace(self.controller, name=controller or self.controller.name))


def _could_not_name(why: str) -> str:
    return f"parrot could not name the suite's Juju model: {why}"


def _random_word() -> str:
    return os.urandom(4).hex()
