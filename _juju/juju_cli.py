"""Act on a controller and its Juju models through the `juju` command."""

import json
import os
import platform
import re
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from parrot._base import process
from parrot._base.console import Heartbeat
from parrot._base.errors import ParrotError
from parrot._base.settings import seconds
from parrot._base.text import one_line
from parrot._juju.status import Entry, Status

LEASE_KEY = "extra-info"
"""The key that Juju keeps in a Juju model's config for a user's own text."""
COMMAND_TIMEOUT = 120.0
_LOOK_UP_TIMEOUT = 30.0
_ARCH = {"x86_64": "amd64", "aarch64": "arm64", "ppc64le": "ppc64el"}
_IS_GONE = re.compile(r"not found|has been removed from the controller")


class CannotRefresh(ParrotError):
    """The build cannot be refreshed, and only a new deployment can replace it."""


@dataclass(frozen=True)
class Lease:
    """The mark by which parrot knows its own Juju models, on whichever machine it runs."""

    suite: str
    """The usual name of the suite's Juju model."""
    run: str
    """A random name for the run of parrot that made the Juju model."""
    until: int = 0
    """The Unix time at which it expires, or 0 once the run has ended."""

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """Parse a lease, or return None for text that parrot did not write."""
        found = re.fullmatch(r"parrot/([a-z0-9-]+)/run-(\w+)/until-(\d{1,12})", text.strip())
        return cls(found[1], found[2], int(found[3])) if found else None

    def __str__(self) -> str:
        return f"parrot/{self.suite}/run-{self.run}/until-{self.until}"

    def renewed(self, seconds: int) -> Self:
        return type(self)(self.suite, self.run, int(time.time()) + seconds)

    @property
    def has_expired(self) -> bool:
        return self.until < time.time()


@dataclass(frozen=True)
class Controller:
    """The Juju controller on which one charm is tested."""

    charm_name: str
    environ: Mapping[str, str]
    name: str = ""
    """The controller's name, or empty for the current one."""

    @property
    def option(self) -> list[str]:
        return ["-c", self.name] if self.name else []

    def models(self) -> dict[str, str]:
        """Return the Juju models' UUIDs by name, or none if the controller does not answer."""
        return {each["short-name"]: each["model-uuid"] for each in self._list().get("models") or ()}

    def current_model(self) -> str:
        return self._list().get("current-model", "").rpartition("/")[2]

    def _list(self) -> Entry:
        listed = _juju("models", *self.option, "--format", "json", timeout=_LOOK_UP_TIMEOUT)
        return json.loads(listed.stdout.text()) if listed.ok else {}


@dataclass
class LiveModel:
    """A Juju model, which need not exist yet."""

    name: str
    controller: Controller
    run: str = ""
    """The run of parrot that uses this object, as leases name it."""
    uuid: str = ""
    """If given, commands reach this very Juju model, and no later one of the same name."""
    deployed: Path | None = None
    """The build that parrot has just refreshed it to, or None once anything has acted on it."""
    is_changed: bool = False
    """True once a fix or an LLM's command has acted on it."""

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
        """Return the status, or None if the Juju model does not exist."""
        finished = self.juju("status", "--format", "json")
        if not finished.ok and _IS_GONE.search(finished.text):
            return None
        with suppress(ValueError):
            return Status(json.loads(finished.stdout.text()))
        if tries == 1:
            raise ParrotError(f"juju status failed: {one_line(finished.text)}")
        time.sleep(self._pause)  # Controllers drop connections.
        return self.status(tries - 1)

    def create(self, lease: Lease) -> None:
        args = [
            "--no-switch",
            *self.controller.option,
            self.name,
            "--config",
            f"{LEASE_KEY}={lease}",
        ]
        finished = _juju("add-model", *args, timeout=self.timeout)
        if not finished.ok:
            raise ParrotError(f"juju add-model {self.name} failed: {one_line(finished.text)}")

    def lease(self) -> Lease | None:
        """Return the lease, or None if parrot did not make the Juju model or Juju does not say."""
        finished = self.juju("model-config", LEASE_KEY, timeout=_LOOK_UP_TIMEOUT)
        return Lease.parse(finished.stdout.text()) if finished.ok else None

    def set_lease(self, lease: Lease) -> None:
        finished = self.juju("model-config", f"{LEASE_KEY}={lease}", timeout=_LOOK_UP_TIMEOUT)
        if not finished.ok:
            raise ParrotError(f"juju model-config failed: {one_line(finished.text)}")

    def refresh(self, build: Path) -> str:
        """Deploy a build over the charm's applications, and return what happened."""
        before = self.status()
        apps = list(before.local_apps_of(self.charm_name)) if before else []
        if not before or not apps:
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
        """Wait until the refresh looks done twice running, since a unit idles before its hooks."""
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
        finished = _juju("destroy-model", *args, timeout=self.timeout)
        if not finished.ok:
            raise ParrotError(f"cannot destroy {self.name}: {one_line(finished.text)}")

    def companions(self) -> list["LiveModel"]:
        """Return the Juju models that the suite has named after this one, to relate across them.

        Another suite's name may begin with this one's too. Its lease tells it apart.
        """
        names = [name for name in self.controller.models() if name.startswith(f"{self.name}-")]
        models = [LiveModel(name, self.controller, self.run) for name in names]
        leases = {each.name: each.lease() for each in models}
        foreign = tuple(f"{n}-" for n, lease in leases.items() if lease and lease.run != self.run)
        return [each for each in models if not f"{each.name}-".startswith(foreign)]

    def with_companions(self) -> list[tuple["LiveModel", Status]]:
        """Return this Juju model and its companions, if they exist, each with its status."""
        found = ((each, each.status()) for each in (self, *self.companions()))
        return [(each, status) for each, status in found if status]

    @property
    def _pause(self) -> float:
        return seconds(self.controller.environ, "PARROT_BACKOFF", 2)


def runners_arch() -> str:
    return _ARCH.get(platform.machine(), platform.machine())


def _juju(command: str, *args: str, timeout: float = COMMAND_TIMEOUT) -> process.Finished:
    return process.run(["juju", command, *args], timeout=timeout, label=f"juju {command}")


def snap_can_read(path: Path, environ: Mapping[str, str]) -> bool:
    """Return whether the Juju snap can read a path.

    It is confined to the user's own files in the home folder, outside hidden folders and `~/snap`.
    """
    path, home = path.resolve(), _home(environ)
    if not path.is_relative_to(home) or path.stat().st_uid != os.getuid():
        return False
    parts = path.relative_to(home).parts
    return parts[:1] != ("snap",) and not any(part.startswith(".") for part in parts)


def snap_readable_folder(environ: Mapping[str, str]) -> Path:
    """Return a parent for temporary folders that the Juju snap can read."""
    usual, home = Path(tempfile.gettempdir()), _home(environ)
    return usual if snap_can_read(usual, environ) or not os.access(home, os.W_OK) else home


@contextmanager
def snap_readable_build(build: Path, environ: Mapping[str, str]) -> Iterator[Path]:
    """Yield the build, or a temporary copy of it if the Juju snap cannot read it."""
    if snap_can_read(build, environ):
        yield build
        return
    parent = snap_readable_folder(environ)
    with tempfile.TemporaryDirectory(prefix="parrot-build-", dir=parent) as folder:
        # A suite may look beside it for another base's build, or another charm's.
        for path in {build, *build.parent.glob("*.charm")}:
            if path == build or (path.is_file() and os.access(path, os.R_OK)):
                shutil.copyfile(path, Path(folder, path.name))
        yield Path(folder, build.name)


def _home(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("HOME") or Path.home()).resolve()
