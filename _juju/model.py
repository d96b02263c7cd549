"""The suite's live Juju model: what is deployed in it, and who has changed it."""

import json
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from parrot._base import process
from parrot._base.console import Heartbeat, say
from parrot._base.errors import ParrotError
from parrot._base.settings import seconds, state_folder
from parrot._base.text import one_line
from parrot._juju.suite import Suite

type Status = dict[str, Any]
COMMAND_TIMEOUT = 120.0


@dataclass
class LiveModel:
    suite: Suite
    ci_build: Path | None
    """$CHARM_PATH, the build that would be published."""
    environ: Mapping[str, str]
    deployed: Path | None = None
    """The build that parrot has just refreshed it to; None once anything has acted on it."""
    traces: set[str] = field(default_factory=set)
    """Everything but the CI build and the committed tests that has acted on it."""

    @property
    def name(self) -> str:
        return self.suite.model

    @property
    def timeout(self) -> float:
        return seconds(self.environ, "PARROT_JUJU_TIMEOUT", 600)

    def juju(self, command: str, *args: str, timeout: float = COMMAND_TIMEOUT) -> process.Finished:
        argv = ["juju", command, "-m", self.name, *args]
        return process.run(argv, timeout=timeout, label=f"juju {command}")

    def kubectl(self, *args: str) -> process.Finished:
        argv = ["kubectl", "-n", self.name, *args]
        return process.run(argv, timeout=COMMAND_TIMEOUT, label="kubectl")

    def status(self, tries: int = 3) -> Status | None:
        """None if the model does not exist."""
        finished = self.juju("status", "--format", "json")
        if not finished.ok and "not found" in finished.text:
            return None
        with suppress(ValueError):
            return json.loads(finished.stdout.text())
        if tries == 1:
            raise ParrotError(f"juju status failed: {one_line(finished.text)}")
        time.sleep(seconds(self.environ, "PARROT_BACKOFF", 2))  # controllers drop connections
        return self.status(tries - 1)

    def apps(self, status: Status | None) -> dict[str, Status]:
        """The charm's own applications, which rarely carry its name."""
        deployed = (status or {}).get("applications") or {}
        ours = {n: a for n, a in deployed.items() if a.get("charm-name") == self.suite.charm_name}
        return {n: a for n, a in ours.items() if a.get("charm-origin") == "local"} or ours

    def refresh(self, build: Path) -> str:
        """Deploy a build over the charm's applications, and say what happened."""
        before = self.apps(self.status())
        if not before:
            return f"nothing of {self.suite.charm_name} is deployed in {self.name} yet to refresh"
        stuck = [name for app in before.values() for name, unit in units(app) if in_error(unit)]
        for name, app in before.items():
            # Without --force-units, refresh exits 0 and leaves a unit in error on the old code.
            force = ["--force-units"] if any(in_error(unit) for _, unit in units(app)) else []
            finished = self.juju(
                "refresh", name, "--path", str(build), *force, timeout=self.timeout
            )
            if not finished.ok:
                raise ParrotError(f"juju refresh {name} failed: {one_line(finished.text)}")
        for unit in stuck:
            self.juju("resolved", unit)  # runs the failed hook again; Juju may have done so already
        self._wait_for_refresh(before)
        self.deployed = build
        forced = f"; forced it on {', '.join(stuck)}, in error" if stuck else ""
        return f"refreshed {', '.join(before)} from {build.name}{forced}"

    def _wait_for_refresh(self, before: dict[str, Status]) -> None:
        deadline, pause = time.monotonic() + self.timeout, 0.25
        heartbeat = Heartbeat("the refresh")
        while True:
            now = self.apps(self.status())
            pending = [name for name in before if not _refreshed(before[name], now.get(name))]
            if not pending:
                return
            if time.monotonic() > deadline:
                raise ParrotError(
                    f"the refresh of {', '.join(pending)} did not take effect within "
                    f"{self.timeout:.0f} s (PARROT_JUJU_TIMEOUT)"
                )
            time.sleep(pause)
            pause = min(pause * 2, 5)
            heartbeat.tick()

    def destroy(self) -> None:
        if self.status() is not None:
            flags = ["--no-prompt", "--destroy-storage", "--force"]
            argv = ["juju", "destroy-model", self.name, *flags]
            finished = process.run(argv, timeout=self.timeout, label="juju destroy-model")
            if not finished.ok:
                raise ParrotError(f"cannot destroy {self.name}: {one_line(finished.text)}")
        self.deployed = None
        self.traces.clear()
        self._changed_marker.unlink(missing_ok=True)

    def leave_trace(self, what: str) -> None:
        self.traces.add(what)
        self._changed_marker.parent.mkdir(parents=True, exist_ok=True)
        self._changed_marker.touch()

    def clear_leftovers(self) -> None:
        """Deploy steps skip an app that exists, so a kept model would test an earlier build."""
        if self.status() is None:
            self._changed_marker.unlink(missing_ok=True)
        elif self.ci_build and not self._changed_marker.exists():
            say(f"{self.name} is left from an earlier run: {self.refresh(self.ci_build)}")
            self.deployed = None
        else:
            say(f"{self.name} is left from an earlier run and may hold other code; destroying it")
            self.destroy()

    @property
    def _changed_marker(self) -> Path:
        return state_folder(self.environ) / "changed-models" / self.name


def units(app: Status) -> list[tuple[str, Status]]:
    return list((app.get("units") or {}).items())


def in_error(unit: Status) -> bool:
    return "error" in (
        unit.get(key, {}).get("current") for key in ("workload-status", "juju-status")
    )


def _refreshed(before: Status, now: Status | None) -> bool:
    if now is None or now.get("charm") == before.get("charm"):  # each upload gets a new revision
        return False
    return all(
        not unit.get("upgrading-from")
        and (in_error(unit) or unit.get("juju-status", {}).get("current") == "idle")
        for _, unit in units(now)
    )
