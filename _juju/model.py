"""A controller, and a live Juju model on it."""

import json
import platform
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from parrot._base import process
from parrot._base.console import Heartbeat
from parrot._base.errors import ParrotError
from parrot._base.settings import seconds
from parrot._base.text import one_line
from parrot._juju.lease import KEY, Lease
from parrot._juju.status import Entry, Status

COMMAND_TIMEOUT = 120.0
_LOOK_UP_TIMEOUT = 30.0
_ARCH = {"x86_64": "amd64", "aarch64": "arm64", "ppc64le": "ppc64el"}
_IS_GONE = re.compile(r"not found|has been removed from the controller")


class CannotRefresh(ParrotError):
    """Only a new deployment can replace the build."""


@dataclass(frozen=True)
class Controller:
    """Where one charm is tested."""

    charm_name: str
    environ: Mapping[str, str]
    name: str = ""
    """Empty for the current one."""

    @property
    def option(self) -> list[str]:
        return ["-c", self.name] if self.name else []

    def models(self) -> dict[str, str]:
        """Their UUIDs by their names. Empty if the controller does not answer."""
        return {each["short-name"]: each["model-uuid"] for each in self._list().get("models") or ()}

    def current_model(self) -> str:
        return self._list().get("current-model", "").rpartition("/")[2]

    def _list(self) -> Entry:
        listed = _juju("models", *self.option, "--format", "json", timeout=_LOOK_UP_TIMEOUT)
        return json.loads(listed.stdout.text()) if listed.ok else {}


@dataclass
class LiveModel:
    name: str
    controller: Controller
    run: str = ""
    """The run of parrot that is looking at it."""
    uuid: str = ""
    """If given, commands reach this very Juju model, and no later one of the same name."""
    deployed: Path | None = None
    """The build that parrot has just refreshed it to; None once anything has acted on it."""
    is_changed: bool = False
    """A fix or an LLM's command has acted on it."""

    @property
    def charm_name(self) -> str:
        return self.controller.charm_name

    @property
    def address(self) -> str:
        return ":".join(filter(None, (self.controller.name, self.uuid or self.name)))

    @property
    def timeout(self) -> float:
        return seconds(self.controller.environ, "PARROT_JUJU_TIMEOUT", 600)

    def juju(self, command: str, *args: str, timeout: float = COMMAND_TIMEOUT) -> process.Finished:
        return _juju(command, "-m", self.address, *args, timeout=timeout)

    def kubectl(self, *args: str) -> process.Finished:
        argv = ["kubectl", "-n", self.name, *args]
        return process.run(argv, timeout=COMMAND_TIMEOUT, label="kubectl")

    def status(self, tries: int = 3) -> Status | None:
        """None if the Juju model does not exist."""
        finished = self.juju("status", "--format", "json")
        if not finished.ok and _IS_GONE.search(finished.text):
            return None
        with suppress(ValueError):
            return Status(json.loads(finished.stdout.text()))
        if tries == 1:
            raise ParrotError(f"juju status failed: {one_line(finished.text)}")
        time.sleep(self._pause)  # controllers drop connections
        return self.status(tries - 1)

    def create(self, lease: Lease) -> None:
        args = ["--no-switch", *self.controller.option, self.name, "--config", f"{KEY}={lease}"]
        if not (finished := _juju("add-model", *args, timeout=self.timeout)).ok:
            raise ParrotError(f"juju add-model {self.name} failed: {one_line(finished.text)}")

    def lease(self) -> Lease | None:
        """None if parrot did not make it, or if Juju does not say."""
        finished = self.juju("model-config", KEY, timeout=_LOOK_UP_TIMEOUT)
        return Lease.parse(finished.stdout.text()) if finished.ok else None

    def set_lease(self, lease: Lease) -> None:
        finished = self.juju("model-config", f"{KEY}={lease}", timeout=_LOOK_UP_TIMEOUT)
        if not finished.ok:
            raise ParrotError(f"juju model-config failed: {one_line(finished.text)}")

    def refresh(self, build: Path) -> str:
        """Deploy a build over the charm's applications, and say what happened."""
        before = self.status()
        if not before or not (apps := list(before.local_apps_of(self.charm_name))):
            return f"no build of {self.charm_name} is deployed in {self.name} yet to refresh"
        stuck = [unit for app in apps for unit in before.units_of(app) if unit.in_error]
        if stuck and not before.obeys_force_units:
            raise CannotRefresh(f"Juju 4 does not refresh {stuck[0].name} while it is in error")
        for app in apps:
            # Without --force-units, refresh exits 0 and leaves a unit in error on the old code.
            force = ["--force-units"] if any(unit.app == app for unit in stuck) else []
            finished = self.juju("refresh", app, "--path", str(build), *force, timeout=self.timeout)
            if not finished.ok:
                raise CannotRefresh(f"juju refresh {app} failed: {one_line(finished.text)}")
        self._wait_for_refresh(apps, before)
        if stuck:
            # Only now would the failed hook run again on the new code. Juju may have done so.
            for unit in stuck:
                self.juju("resolved", unit.name)
            self._wait_for_refresh(apps, before)
        self.deployed = build
        forced = f"; forced it on {', '.join(u.name for u in stuck)}, in error" if stuck else ""
        return f"refreshed {', '.join(apps)} from {build.name}{forced}"

    def _wait_for_refresh(self, apps: list[str], before: Status) -> None:
        """It must look done twice running, since a unit is idle for a moment before its hooks."""
        deadline, heartbeat = time.monotonic() + self.timeout, Heartbeat("the refresh")
        looked_done = False
        while True:
            now = self.status()
            pending = [app for app in apps if not (now and now.has_refreshed(app, before))]
            if looked_done and not pending:
                return
            looked_done = not pending
            if pending and time.monotonic() > deadline:
                raise ParrotError(
                    f"the refresh of {', '.join(pending)} did not take effect within "
                    f"{self.timeout:.0f} s (PARROT_JUJU_TIMEOUT)"
                )
            time.sleep(self._pause)
            heartbeat.tick()

    def destroy(self) -> None:
        args = [self.address, "--no-prompt", "--destroy-storage", "--force"]
        if not (finished := _juju("destroy-model", *args, timeout=self.timeout)).ok:
            raise ParrotError(f"cannot destroy {self.name}: {one_line(finished.text)}")

    def companions(self) -> list["LiveModel"]:
        """Those that the suite has named after it, for relations across Juju models.

        Another suite's name may begin with this one's too. Its lease tells it apart.
        """
        names = [name for name in self.controller.models() if name.startswith(f"{self.name}-")]
        models = [LiveModel(name, self.controller, self.run) for name in names]
        leases = {each.name: each.lease() for each in models}
        foreign = tuple(f"{n}-" for n, lease in leases.items() if lease and lease.run != self.run)
        return [each for each in models if not f"{each.name}-".startswith(foreign)]

    def with_companions(self) -> list[tuple["LiveModel", Status]]:
        """Those of them that exist."""
        found = ((each, each.status()) for each in (self, *self.companions()))
        return [(each, status) for each, status in found if status]

    @property
    def _pause(self) -> float:
        return seconds(self.controller.environ, "PARROT_BACKOFF", 2)


def runners_arch() -> str:
    return _ARCH.get(platform.machine(), platform.machine())


def _juju(command: str, *args: str, timeout: float = COMMAND_TIMEOUT) -> process.Finished:
    return process.run(["juju", command, *args], timeout=timeout, label=f"juju {command}")
