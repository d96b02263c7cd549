"""Get a fix ready for the next run: pack it, and for a quick try refresh the kept Juju model."""

from collections.abc import Sequence
from pathlib import Path

from parrot._base.console import say
from parrot._juju.builds import Builds
from parrot._juju.model import CannotRefresh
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
        self._deployed_set_up: Fix = ()
        self.build = ci_build
        """The packed charm that the next run is given."""
        self.is_unconfirmed = False
        """The suite passed, and parrot could not see the fix's build deployed."""

    def pack(self, fix: Fix, version: object) -> Path:
        apps = self._status().local_apps_of(self._charm_name)
        bases = (app.get("base", {}).get("channel", "") for app in apps.values())
        return self.builds.pack(fix, version, next(bases, "").partition("/")[0])

    def stage(self, fix: Fix, version: object) -> None:
        """Choose the build for the next run, and pack it if the fix is to the charm."""
        build = self.pack(fix, version) if self._reach.changes_the_build(fix) else self._ci_build
        self.fix, self.build, self.is_unconfirmed = fix, build, False

    def refresh(self) -> None:
        """Put the staged build on the kept Juju model, or else make way for a new deployment."""
        if not (live := self._runner.live) or self._runner.deploys_every_time:
            return
        try:
            if self._reach.set_up(self.fix) != self._deployed_set_up:
                raise CannotRefresh("a refresh would keep the earlier images and set-up")
            if self.build and self.build != live.deployed:
                say(live.refresh(self.build))
        except CannotRefresh as reason:
            say(f"{reason}; deploying {live.name} afresh")
            self._runner.placement.start_afresh()

    def reset(self) -> None:
        """Put the CI build back, for the next attempt to look at."""
        live, build = self._runner.live, self._ci_build
        if not live or not build or live.deployed == build:
            return
        if self._runner.deploys_every_time and not live.is_changed:
            return
        try:
            say(live.refresh(build))
        except CannotRefresh as reason:
            say(str(reason))
            if live.is_changed:  # otherwise, what is deployed is the CI build
                self._runner.placement.start_afresh()

    def before_a_run(self) -> None:
        self.builds.before_a_run(self.fix, self.build)
        self._deployed_set_up = self._reach.set_up(self.fix)
        if self.fix and self._runner.live:
            self._runner.live.is_changed = True

    def why_not_proof(self, fix: Fix) -> str | None:
        """Why a green suite says nothing about this fix, if it does not."""
        if reused := self._runner.may_have_reused:
            return (
                f"it passes, but may have skipped set-up that an earlier run left unfinished in "
                f"the Juju model {reused}, which parrot did not make and so cannot replace"
            )
        if source := self._reach.image_source(fix):
            return f"{source} goes into an OCI image, which parrot cannot build and so cannot test"
        if not self._reach.changes_the_build(fix):
            return None
        status = self._status()
        if status.apps_of(self._charm_name) and not status.local_apps_of(self._charm_name):
            return "the suite deployed the charm from Charmhub, and not the fix's build"
        # The suite may remove it in its last test, use another Juju model, or find another file.
        takes_it = self._runner.invocation.takes_the_build
        self.is_unconfirmed = not (takes_it and status.local_apps_of(self._charm_name))
        return None

    def _status(self) -> Status:
        """Of the Juju model that has the charm."""
        live = self._runner.live
        found = (status for _, status in (live.with_companions() if live else ()))
        return next((status for status in found if status.apps_of(self._charm_name)), Status({}))
