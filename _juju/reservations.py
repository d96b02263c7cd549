"""The Juju models of one run, on a controller that other runners and people may be using.

Each has the run's lease in its config. Parrot destroys a Juju model only if it has this run's
lease, or an expired one of the same suite, and then by its UUID, since a name can change hands.
"""

from contextlib import suppress
from dataclasses import dataclass

from parrot._base.console import say
from parrot._base.errors import ParrotError
from parrot._juju.lease import WHILE_RUNNING, Lease
from parrot._juju.model import Controller, LiveModel


@dataclass
class Reservations:
    controller: Controller
    lease: Lease

    def named(self, name: str) -> LiveModel:
        return LiveModel(name, self.controller, self.lease.run)

    def own(self) -> list[LiveModel]:
        return [model for model, lease in self._of_the_suite() if lease.run == self.lease.run]

    def are_kept(self) -> bool:
        leases = (lease for _, lease in self._of_the_suite() if lease.run == self.lease.run)
        return any(not lease.has_expired for lease in leases)

    def add(self, model: LiveModel) -> None:
        """Add it with the lease. Of two runs that want one name, Juju refuses the second."""
        model.create(self.lease.renewed(WHILE_RUNNING))

    def is_free(self, model: LiveModel) -> bool:
        """Whether no Juju model has its name, or a name that would count as its companion's."""
        return model.name not in self.controller.models() and not model.companions()

    def take(self, model: LiveModel) -> None:
        """Put the lease on what the suite has added under a name that only this run has."""
        for each in (model, *model.companions()):
            with suppress(ParrotError):  # it does not exist, or is left for a person to remove
                if not each.lease():
                    each.set_lease(self.lease.renewed(WHILE_RUNNING))

    def keep_for(self, seconds: int) -> None:
        """With 0, the next run of the suite may destroy them."""
        for model in self.own():
            with suppress(ParrotError):  # the lease that it has will run out
                model.set_lease(self.lease.renewed(seconds) if seconds else self.lease)

    def destroy_own(self) -> list[str]:
        """Returns the names of those that there were."""
        models = self.own()
        for model in models:
            model.destroy()
        return [model.name for model in models]

    def destroy_expired(self) -> None:
        for model, lease in self._of_the_suite():
            if lease.has_expired:
                try:
                    model.destroy()
                    say(f"destroyed the Juju model {model.name}, which an earlier run had left")
                except ParrotError as error:
                    say(f"warning: {error}")

    def _of_the_suite(self) -> list[tuple[LiveModel, Lease]]:
        models = (
            LiveModel(name, self.controller, self.lease.run, uuid)
            for name, uuid in self.controller.models().items()
            if name.startswith("parrot-")
        )
        leased = ((model, model.lease()) for model in models)
        return [
            (each, lease) for each, lease in leased if lease and lease.suite == self.lease.suite
        ]
