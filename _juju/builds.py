"""Make the live model test exactly one fix: pack it, deploy it, and rule out other causes."""

import hashlib
import platform
import shutil
import tempfile
from pathlib import Path

from parrot._base import process
from parrot._base.console import say
from parrot._base.errors import ParrotError
from parrot._base.text import clip
from parrot._juju.model import LiveModel
from parrot._workspace.change import Fix

_PACK_TIMEOUT = 3600.0
_NOT_PACKED = shutil.ignore_patterns(".git", ".tox", ".venv", ".env*", "*.charm", "__pycache__")
_ARCH = {"x86_64": "amd64", "aarch64": "arm64"}


def identity(fix: Fix) -> str:
    content = repr([(change.path, change.after) for change in fix])
    return hashlib.sha256(content.encode()).hexdigest()[:12]


class Builds:
    def __init__(self, live: LiveModel, charm_dir: str, folder: Path) -> None:
        self.live = live
        self._tests = Path(charm_dir, "tests")
        self.folder = folder
        self._packed: dict[object, Path] = {}
        self.fix_of: dict[Path, str] = {}
        """Each build, with the identity of the fix that it was last packed for."""

    def changes_code(self, fix: Fix) -> bool:
        return any(not Path(change.path).is_relative_to(self._tests) for change in fix)

    def pack(self, charm_path: Path, fix: Fix, version: object) -> Path:
        """From a copy, because charmcraft leaves folders behind where it builds.

        Each version of the files is packed once.
        """
        if version not in self._packed:
            say("packing the charm")
            folder = Path(tempfile.mkdtemp(prefix="build-", dir=self.folder))
            source = shutil.copytree(
                charm_path, folder / "source", symlinks=True, ignore=_NOT_PACKED
            )
            argv = ["charmcraft", "pack", "--project-dir", str(source), "--output", str(folder)]
            finished = process.run(argv, cwd=folder, timeout=_PACK_TIMEOUT, label="charmcraft pack")
            if not finished.ok or not (builds := sorted(folder.glob("*.charm"))):
                raise ParrotError(f"charmcraft pack failed: {clip(finished.text, 3000)}")
            wanted = self.live.ci_build.name if self.live.ci_build else None
            arch = _ARCH.get(platform.machine(), platform.machine())
            self._packed[version] = max(
                builds, key=lambda path: (path.name == wanted, arch in path.name)
            )
            self.fix_of[self._packed[version]] = identity(fix)
        return self._packed[version]

    def stage(self, charm_path: Path, fix: Fix, version: object, *, isolate: bool) -> Path | None:
        """Get the model ready to test a fix, and return the build under test.

        With `isolate`, a model that anything else has acted on is replaced by a fresh one, so that
        a green run is the fix's doing.
        """
        live = self.live
        build = self.pack(charm_path, fix, version) if self.changes_code(fix) else live.ci_build
        if isolate and fix and live.traces - {identity(fix)}:
            say(f"{live.name} was changed by more than this fix; deploying it afresh")
            live.destroy()
        elif build and build != live.deployed:
            say(live.refresh(build))
        if fix:
            live.leave_trace(identity(fix))
        return build

    def describe(self, build: Path | None) -> str:
        if build is None:
            return "the charm that the suite deployed"
        with build.open("rb") as stream:
            digest = hashlib.file_digest(stream, "sha256").hexdigest()[:12]
        origin = "the CI build" if build == self.live.ci_build else "a build packed from this fix,"
        return f"{origin} {build.name} (sha256 {digest})"

    def why_not_proof(self, fix: Fix) -> str | None:
        """Why a green suite says nothing about this fix, if it does not."""
        live = self.live
        if not fix and live.traces:
            return "it passes only after changes to the live model, which no file holds"
        if self.changes_code(fix):
            origins = {app.get("charm-origin") for app in live.apps(live.status()).values()}
            if origins != {"local"}:
                return f"the suite did not deploy the fix's build in {live.name}"
        return None
