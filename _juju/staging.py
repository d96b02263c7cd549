"""Get a fix ready for the next run: pack it, and for a quick try refresh the kept Juju model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import yaml

from parrot._base.charm import METADATA_FILES
from parrot._base.console import say
from parrot._juju.charmcraft import Builds
from parrot._juju.juju_cli import CannotRefresh
from parrot._juju.status import Status
from parrot._juju.suite_runner import SuiteRunner
from parrot._workspace.change import Change, Fix
from parrot._workspace.workspace import Workspace

_READ_AT_DEPLOYMENT = (
    *("resources", "containers", "storage", "devices", "subordinate", "assumes"),
    *("base", "bases", "platforms"),
)
_IMAGE_RECIPES = ("rockcraft.yaml", "Dockerfile", "Containerfile")


class Staging:
    """The fix and the build that the suite's next run tests."""

    def __init__(
        self,
        runner: SuiteRunner,
        workspace: Workspace,
        ci_build: Path | None,
        stale: Sequence[Path],
    ) -> None:
        self._runner, self._ci_build = runner, ci_build
        self._charm_name = runner.invocation.suite.charm_name
        self._scope = FixScope(workspace.root, workspace.charm_path)
        self.builds = Builds(workspace, ci_build, stale)
        self.fix: Fix = ()
        self._deployed_set_up: Fix = ()
        self.build = ci_build
        """The packed charm that the next run is given."""
        self.is_unconfirmed = False
        """True if the suite passed, and parrot could not see the fix's build deployed."""

    def pack(self, fix: Fix, version: object) -> Path:
        """Pack the fix for the base that is deployed."""
        apps = self._status().local_apps_of(self._charm_name)
        bases = (app.get("base", {}).get("channel", "") for app in apps.values())
        return self.builds.pack(fix, version, next(bases, "").partition("/")[0])

    def stage(self, fix: Fix, version: object) -> None:
        """Choose the build for the next run, and pack it if the fix is to the charm."""
        build = self.pack(fix, version) if self._scope.changes_the_build(fix) else self._ci_build
        self.fix, self.build, self.is_unconfirmed = fix, build, False

    def refresh(self) -> None:
        """Put the staged build on the kept Juju model, or else make way for a new deployment."""
        live = self._runner.live
        if not live or self._runner.deploys_every_time:
            return
        try:
            if self._scope.set_up_changes(self.fix) != self._deployed_set_up:
                raise CannotRefresh("a refresh would keep the earlier images and set-up")
            if self.build and self.build != live.deployed:
                say(live.refresh(self.build))
        except CannotRefresh as reason:
            say(f"{reason}; deploying {live.name} afresh")
            self._runner.allocator.start_afresh()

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
            if live.is_changed:  # Otherwise the CI build is what is deployed.
                self._runner.allocator.start_afresh()

    def before_a_run(self) -> None:
        self.builds.before_a_run(self.fix, self.build)
        self._deployed_set_up = self._scope.set_up_changes(self.fix)
        if self.fix and self._runner.live:
            self._runner.live.is_changed = True

    def why_not_proof(self, fix: Fix) -> str | None:
        """Return why a green suite does not verify this fix, or None if it does."""
        reused = self._runner.may_have_reused
        if reused:
            return (
                f"it passes, but may have skipped set-up that an earlier run left unfinished in "
                f"the Juju model {reused}, which parrot did not make and so cannot replace"
            )
        source = self._scope.image_source(fix)
        if source:
            return f"{source} goes into an OCI image, which parrot cannot build and so cannot test"
        if not self._scope.changes_the_build(fix):
            return None
        status = self._status()
        if status.apps_of(self._charm_name) and not status.local_apps_of(self._charm_name):
            return "the suite deployed the charm from Charmhub, and not the fix's build"
        # The suite may remove it in its last test, use another Juju model, or find another file.
        takes_it = self._runner.invocation.takes_the_build
        self.is_unconfirmed = not (takes_it and status.local_apps_of(self._charm_name))
        return None

    def _status(self) -> Status:
        """Return the status of the Juju model that has the charm, or an empty one."""
        live = self._runner.live
        found = (status for _, status in (live.with_companions() if live else ()))
        return next((status for status in found if status.apps_of(self._charm_name)), Status({}))


@dataclass(frozen=True)
class FixScope:
    """Tests of whether a fix changes a charm's build, its deployment or one of its OCI images."""

    root: Path
    charm_path: Path

    def changes_the_build(self, fix: Fix) -> bool:
        return any(self._in_the_charm(change).parts[0] != "tests" for change in fix)

    def set_up_changes(self, fix: Fix) -> Fix:
        """Return the changes that a refresh cannot test.

        A refresh keeps the application's images, and a suite skips the steps that deployed them.
        """
        return tuple(filter(self._changes_the_set_up, fix))

    def image_source(self, fix: Fix) -> str | None:
        """Return a changed file from which an OCI image is built, if there is one."""
        for change in fix:
            path = self._in_the_charm(change)
            folders = [self.charm_path / folder for folder in path.parents[:-1]]
            is_beside_a_recipe = path.parts[0] not in ("src", "lib", "tests") and any(
                (folder / name).is_file() for folder in folders for name in _IMAGE_RECIPES
            )
            if path.name in _IMAGE_RECIPES or is_beside_a_recipe:
                return change.path
        return None

    def _changes_the_set_up(self, change: Change) -> bool:
        path = self._in_the_charm(change)
        if str(path) in METADATA_FILES:
            return _deployment_keys(change.old) != _deployment_keys(change.new)
        if path.parts[0] != "tests" or path.is_relative_to("tests/unit"):
            return False
        return _without_assertions(change.old) != _without_assertions(change.new)

    def _in_the_charm(self, change: Change) -> PurePosixPath:
        return PurePosixPath((self.root / change.path).relative_to(self.charm_path, walk_up=True))


def _without_assertions(text: str) -> list[str]:
    lines = filter(str.strip, text.splitlines())
    return [line for line in lines if not line.lstrip().startswith("assert ")]


def _deployment_keys(metadata: str) -> object:
    try:
        data = yaml.safe_load(metadata)
        return [data.get(key) for key in _READ_AT_DEPLOYMENT]
    except (yaml.YAMLError, AttributeError):
        return metadata
