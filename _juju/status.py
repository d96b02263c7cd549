"""Read the output of `juju status --format json`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

type Entry = dict[str, Any]


@dataclass(frozen=True)
class Unit:
    name: str
    entry: Entry
    machine: str
    """The machine of the unit or of its principal, or empty on Kubernetes."""

    @property
    def app(self) -> str:
        return self.name.partition("/")[0]

    @property
    def workload(self) -> str:
        return self.entry.get("workload-status", {}).get("current", "")

    @property
    def agent(self) -> str:
        return self.entry.get("juju-status", {}).get("current", "")

    @property
    def in_error(self) -> bool:
        return "error" in (self.workload, self.agent)

    @property
    def message(self) -> str:
        only_the_agent = self.in_error and self.workload != "error"
        key = "juju-status" if only_the_agent else "workload-status"
        return self.entry.get(key, {}).get("message", "")


@dataclass(frozen=True)
class Status:
    data: Entry

    @property
    def is_kubernetes(self) -> bool:
        return self.data.get("model", {}).get("type") == "caas"

    @property
    def obeys_force_units(self) -> bool:
        """Whether `refresh --force-units` works. Juju 4 takes the flag and ignores it."""
        return self.data.get("model", {}).get("version", "3.").startswith(("2.", "3."))

    @property
    def apps(self) -> dict[str, Entry]:
        return self.data.get("applications") or {}

    def apps_of(self, charm_name: str) -> dict[str, Entry]:
        """Return the charm's own applications, which rarely carry its name."""
        return {n: app for n, app in self.apps.items() if app.get("charm-name") == charm_name}

    def local_apps_of(self, charm_name: str) -> dict[str, Entry]:
        """Return the charm's applications that were deployed from a file, and not from Charmhub."""
        ours = self.apps_of(charm_name)
        return {n: app for n, app in ours.items() if app.get("charm-origin") == "local"}

    @property
    def units(self) -> list[Unit]:
        """All units. Juju lists a subordinate's under its principals, and not its application."""
        found = []
        for app in self.apps.values():
            for name, entry in (app.get("units") or {}).items():
                family = {name: entry} | (entry.get("subordinates") or {})
                machine = entry.get("machine", "")
                found += [Unit(member, data, machine) for member, data in family.items()]
        return found

    def units_of(self, app: str) -> list[Unit]:
        return [unit for unit in self.units if unit.app == app]

    @property
    def broken_machines(self) -> dict[str, str]:
        """The machines and containers that did not start or are down, each with what is wrong."""
        broken = {}
        for name, entry in _with_containers(self.data.get("machines") or {}):
            states = [entry.get(key, {}) for key in ("machine-status", "juju-status")]
            for state in states:
                if state.get("current") in ("provisioning error", "error", "down"):
                    broken[name] = f"{state['current']}: {state.get('message', '')}"
                    break
        return broken

    def has_refreshed(self, app: str, before: "Status") -> bool:
        """Return whether all of an application's units have settled on a newer charm."""
        charm = self.apps.get(app, {}).get("charm")
        if charm in (None, before.apps[app].get("charm")):  # Each upload gets a new revision.
            return False
        return all(
            unit.entry.get("upgrading-from") in (None, "", charm)
            and (unit.in_error or unit.agent == "idle")
            for unit in self.units_of(app)
        )


def _with_containers(machines: dict[str, Entry]) -> Iterator[tuple[str, Entry]]:
    for name, entry in machines.items():
        yield name, entry
        yield from _with_containers(entry.get("containers") or {})
