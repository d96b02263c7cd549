"""Make the next run a test of exactly one fix: pack it, deploy it, and rule out other causes."""

from collections.abc import Sequence
from pathlib import Path

from parrot._base.console import say
from parrot._juju.builds import Builds, identity
from parrot._juju.model import CannotRefresh, LiveModel
from parrot._juju.reach import Reach
from parrot._juju.runner import SuiteRunner
from parrot._juju.status import Status
from parrot._workspace.change import Fix
from parrot._workspace.workspace import Workspace


class Staging:
    def __init__(
        self,
        runner: SuiteRunner,
        workspace: Workspace,
        ci_build: Path | None,
        stale: Sequence[Path],
    ) -> None:
        self._runner, self._ci_build = runner, ci_build
        self._charm_name = runner.invocation.suite.charm_name
        self._reach = Reach(workspace.root, workspace.charm_path)
        self.builds = Builds(workspace, ci_build, stale)
        self.fix: Fix = ()
        self.build = ci_build
        """The packed charm that the next run is given."""
        self.is_unconfirmed = False
        """The suite passed, and parrot could not see the fix's build deployed."""

    def pack(self, fix: Fix, version: object) -> Path:
        apps = self._status().local_apps_of(self._charm_name)
        bases = (app.get("base", {}).get("channel", "") for app in apps.values())
        return self.builds.pack(fix, version, next(bases, "").partition("/")[0])

    def stage(self, fix: Fix, version: object, *, isolate: bool) -> None:
        """With `isolate`, a Juju model that anything else has acted on is replaced.

        A green run is then the fix's doing.
        """
        build = self.pack(fix, version) if self._reach.changes_the_build(fix) else self._ci_build
        if (live := self._runner.live) and not self._runner.deploys_every_time:
            try:
                self._refresh(live, fix, build, isolate=isolate)
            except CannotRefresh as reason:
                say(f"{reason}; deploying {live.name} afresh")
                live.destroy()
        self.fix, self.build, self.is_unconfirmed = fix, build, False

    def _refresh(self, live: LiveModel, fix: Fix, build: Path | None, *, isolate: bool) -> None:
        if self._reach.set_up(fix) != self._reach.set_up(self.fix):
            raise CannotRefresh("a refresh would keep the earlier images and set-up")
        if isolate and fix and live.traces - {identity(fix)}:
            raise CannotRefresh("more than this fix has changed the Juju model")
        if build and build != live.deployed:
            say(live.refresh(build))

    def reset(self) -> None:
        """Put the CI build back, for the next attempt to look at."""
        live, build = self._runner.live, self._ci_build
        if not live or not build or live.deployed == build:
            return
        if self._runner.deploys_every_time and not live.traces:
            return
        try:
            say(live.refresh(build))
        except CannotRefresh as reason:
            say(str(reason))
            if live.traces:  # without any, what is deployed is the CI build
                live.destroy()

    def before_a_run(self) -> None:
        self.builds.before_a_run(self.fix, self.build)
        if self.fix and self._runner.live:
            self._runner.live.leave_trace(identity(self.fix))

    def why_not_proof(self, fix: Fix) -> str | None:
        """Why a green suite says nothing about this fix, if it does not."""
        live = self._runner.live
        if not fix and live and live.traces:
            return "it passes only after changes to the live Juju model, which no file holds"
        if source := self._reach.image_source(fix):
            return f"{source} goes into an OCI image, which parrot cannot build and so cannot test"
        if not self._reach.changes_the_build(fix):
            return None
        status = self._status()
        if status.apps_of(self._charm_name) and not status.local_apps_of(self._charm_name):
            return "the suite deployed the charm from Charmhub, and not the fix's build"
        # The suite may remove it in its last test, use another Juju model, or find another file.
        found = self._runner.found
        was_refreshed = bool(found and found.local_apps_of(self._charm_name))
        takes_it = was_refreshed or self._runner.invocation.takes_the_build
        self.is_unconfirmed = not (takes_it and status.local_apps_of(self._charm_name))
        return None

    def _status(self) -> Status:
        """Of the Juju model that has the charm."""
        live = self._runner.live
        found = (status for _, status in (live.with_companions() if live else ()))
        return next((status for status in found if status.apps_of(self._charm_name)), Status({}))
