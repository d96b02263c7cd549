"""The suite's live Juju model: what is deployed in it, and who has changed it."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from parrot._base import process
from parrot._base.console import Heartbeat
from parrot._base.errors import ParrotError
from parrot._base.settings import seconds, state_folder
from parrot._base.text import one_line
from parrot._juju.status import Status

COMMAND_TIMEOUT = 120.0
_IS_GONE = re.compile(r"not found|has been removed from the controller")


class CannotRefresh(ParrotError):
    """Only a new deployment can replace the build."""


@dataclass
class LiveModel:
    name: str
    charm_name: str
    environ: Mapping[str, str]
    controller: str = ""
    """Empty for the current one."""
    of_other_suites: tuple[str, ...] = ()
    """The names of their Juju models, which may begin with this one's."""
    deployed: Path | None = None
    """The build that parrot has just refreshed it to; None once anything has acted on it."""
    traces: set[str] = field(default_factory=set)
    """Everything but the CI build and the committed tests that has acted on it."""

    @property
    def address(self) -> str:
        return f"{self.controller}:{self.name}" if self.controller else self.name

    @property
    def timeout(self) -> float:
        return seconds(self.environ, "PARROT_JUJU_TIMEOUT", 600)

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

    def create(self) -> None:
        args = ["--no-switch", *self._controller_option, self.name]
        if not (finished := _juju("add-model", *args, timeout=self.timeout)).ok:
            raise ParrotError(f"juju add-model {self.name} failed: {one_line(finished.text)}")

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

    def destroy(self) -> bool:
        """With its companions. False if there was nothing to destroy."""
        doomed = [*([self] if self.status() else []), *self.companions()]
        for each in doomed:
            args = [each.address, "--no-prompt", "--destroy-storage", "--force"]
            if not (finished := _juju("destroy-model", *args, timeout=self.timeout)).ok:
                raise ParrotError(f"cannot destroy {each.name}: {one_line(finished.text)}")
        self.deployed = None
        self.traces.clear()
        if self._changed_marker.exists():
            self._changed_marker.unlink()
        return bool(doomed)

    def companions(self) -> list["LiveModel"]:
        """Those that the suite has named after it, for relations across Juju models."""
        longer = tuple(f"{other}-" for other in self.of_other_suites if len(other) > len(self.name))
        return [
            LiveModel(name, self.charm_name, self.environ, self.controller)
            for name in self.names_on_the_controller()
            if name.startswith(f"{self.name}-") and not f"{name}-".startswith(longer)
        ]

    def names_on_the_controller(self) -> list[str]:
        listed = _juju("models", *self._controller_option, "--format", "json").stdout.text()
        try:
            return [each["short-name"] for each in json.loads(listed)["models"]]
        except (ValueError, KeyError, TypeError):
            return []

    def with_companions(self) -> list[tuple["LiveModel", Status]]:
        """Those of them that exist."""
        found = ((each, each.status()) for each in (self, *self.companions()))
        return [(each, status) for each, status in found if status]

    def leave_trace(self, what: str) -> None:
        self.traces.add(what)
        self._changed_marker.parent.mkdir(parents=True, exist_ok=True)
        self._changed_marker.touch()

    def remember(self, set_up: str) -> None:
        """Keep a digest of what the suite deploys from, apart from the build."""
        with suppress(OSError):  # a home that cannot be written must not turn a green suite red
            self._set_up_record.parent.mkdir(parents=True, exist_ok=True)
            self._set_up_record.write_text(set_up)

    def is_known_to_differ(self, set_up: str) -> bool:
        """Whether an earlier run on this machine changed it, or deployed it from other files."""
        record = self._set_up_record
        return self._changed_marker.exists() or (record.exists() and record.read_text() != set_up)

    @property
    def _set_up_record(self) -> Path:
        return state_folder(self.environ) / "deployed-models" / self.name

    @property
    def _pause(self) -> float:
        return seconds(self.environ, "PARROT_BACKOFF", 2)

    @property
    def _changed_marker(self) -> Path:
        return state_folder(self.environ) / "changed-models" / self.name

    @property
    def _controller_option(self) -> list[str]:
        return ["-c", self.controller] if self.controller else []


def _juju(command: str, *args: str, timeout: float = COMMAND_TIMEOUT) -> process.Finished:
    return process.run(["juju", command, *args], timeout=timeout, label=f"juju {command}")
