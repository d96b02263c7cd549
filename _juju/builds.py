"""The builds of one run.

All are packed in the private copy's charm folder, where a suite that packs for itself does so too.
charmcraft names its LXD instance after the folder, so only the first build is a cold one.
"""

import hashlib
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from parrot._base.console import say
from parrot._base.errors import Interrupted, ParrotError
from parrot._gate.paths import is_private
from parrot._juju import charmcraft
from parrot._workspace.change import Fix, between
from parrot._workspace.workspace import Workspace

_CLEAN_TIMEOUT_ON_A_SIGNAL = 3.0  # a cancelled job has 7.5 s for everything


class Builds:
    def __init__(self, workspace: Workspace, ci_build: Path | None, stale: Sequence[Path]) -> None:
        """`stale` has the builds that the first run was given, where the user keeps them."""
        self._workspace, self._ci_build = workspace, ci_build
        root = workspace.start.checkout.root
        in_the_checkout = (path for path in map(Path.resolve, stale) if path.is_relative_to(root))
        self._stale = [workspace.root / path.relative_to(root) for path in in_the_checkout]
        self.folder = workspace.scratch / "builds"
        self.folder.mkdir()
        self._packed: dict[object, Path] = {}
        self._last_packed: Fix | None = None
        self._may_have_an_instance = False

    @property
    def of_fixes(self) -> list[Path]:
        return list(self._packed.values())

    def pack(self, fix: Fix, version: object, deployed_base: str) -> Path:
        """Pack the copy's files, once for each version of them. Restore them afterwards."""
        if version not in self._packed:
            say("packing the charm")
            source = self._workspace.charm_path
            self._get_ready_to_pack(fix)
            _remove_private_files(source)
            folder = self.folder / str(len(self._packed) + 1)
            packed = charmcraft.pack(source)
            folder.mkdir(exist_ok=True)
            builds = [Path(shutil.move(build, folder / build.name)) for build in packed]
            self._packed[version] = charmcraft.choose(builds, self._ci_build, deployed_base)
        return self._packed[version]

    def before_a_run(self, fix: Fix, build: Path | None) -> None:
        """A suite may pack for itself, or deploy a build that it finds in the checkout."""
        self._get_ready_to_pack(fix)
        if not build:
            return
        # A checkout of the PR's head lacks a build that the workflow downloaded.
        newer = {path: build for path in self._stale if build in self.of_fixes or not path.exists()}
        if build in self.of_fixes:
            folders = {self._workspace.charm_path, *(path.parent for path in self._stale)}
            twins = {folder / new.name: new for folder in folders for new in build.parent.iterdir()}
            newer |= {old: new for old, new in twins.items() if old.is_file()}
        for old, new in newer.items():
            old.parent.mkdir(parents=True, exist_ok=True)
            old.unlink(missing_ok=True)
            shutil.copyfile(new, old)

    def _get_ready_to_pack(self, fix: Fix) -> None:
        self._workspace.hold_the_history()
        # An instance keeps a file that has gone from the source since its last build.
        since = between(self._last_packed, fix) if self._last_packed is not None else ()
        if any(change.after is None for change in since):
            self._clean()
        self._last_packed, self._may_have_an_instance = fix, True

    def describe(self, build: Path | None) -> str:
        if build is None:
            return "the charm that the suite deployed"
        with build.open("rb") as stream:
            digest = hashlib.file_digest(stream, "sha256").hexdigest()[:12]
        origin = "the CI build" if build == self._ci_build else "a build packed from this fix,"
        return f"{origin} {build.name} (sha256 {digest})"

    def close(self) -> None:
        if self._may_have_an_instance:
            self._clean()

    def _clean(self) -> None:
        if not shutil.which("charmcraft"):
            return
        charm = self._workspace.charm_path
        # A suite may also pack the charms that it tests with.
        projects = [*charm.glob("charmcraft.yaml"), *charm.glob("tests/**/charmcraft.yaml")]
        try:
            for project in projects:
                if isinstance(sys.exception(), Interrupted):
                    return charmcraft.clean(project.parent, _CLEAN_TIMEOUT_ON_A_SIGNAL)
                charmcraft.clean(project.parent)
        except ParrotError as error:
            say(f"{error}; `lxc --project charmcraft list` shows any instance that is left")


def _remove_private_files(source: Path) -> None:
    """An LLM may look inside a unit, and may not read these."""
    for folder, subfolders, files in source.walk():
        if "pyvenv.cfg" in files:  # which restoring the copy would not bring back
            subfolders.clear()
            continue
        subfolders[:] = [name for name in subfolders if name not in (".git", ".tox")]
        for path in (folder / name for name in files if name != ".git"):
            if is_private(path.relative_to(source).parts):
                path.unlink()
