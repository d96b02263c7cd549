"""Pack a fix with charmcraft, and say beforehand when that cannot work.

All builds are packed in the private copy's charm folder, as a suite that packs for itself does.
charmcraft names its LXD instance after the folder, so only the first build is a cold one.
"""

import hashlib
import shutil
import sys
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import yaml

from parrot._base import process
from parrot._base.console import say
from parrot._base.errors import Interrupted, ParrotError
from parrot._base.text import clip, one_line
from parrot._gate.policy import is_private
from parrot._juju.juju_cli import runners_arch
from parrot._workspace.change import Fix, between
from parrot._workspace.workspace import Workspace

_PACK_TIMEOUT = 3600.0
_CLEAN_TIMEOUT = 300.0
_CLEAN_TIMEOUT_ON_A_SIGNAL = 3.0  # A cancelled job has 7.5 s for everything.


class Builds:
    """The builds of one run of parrot."""

    def __init__(self, workspace: Workspace, ci_build: Path | None, stale: Sequence[Path]) -> None:
        """Take as `stale` the builds that the first run was given, where the user keeps them."""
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
        """Pack the copy's files, once for each version of them. The caller restores the files."""
        if version not in self._packed:
            say("packing the charm")
            source = self._workspace.charm_path
            self._get_ready_to_pack(fix)
            _remove_private_files(source)
            folder = self.folder / str(len(self._packed) + 1)
            packed = pack(source)
            folder.mkdir(exist_ok=True)
            builds = [Path(shutil.move(build, folder / build.name)) for build in packed]
            self._packed[version] = choose(builds, self._ci_build, deployed_base)
        return self._packed[version]

    def before_a_run(self, fix: Fix, build: Path | None) -> None:
        """Put the build wherever the suite may find one, and let it pack for itself too."""
        self._get_ready_to_pack(fix)
        if not build:
            return
        # A checkout of the PR's head lacks a build that the workflow downloaded.
        newer = {path: build for path in self._stale if build in self.of_fixes or not path.exists()}
        if build in self.of_fixes:
            folders = {self._workspace.charm_path, *(path.parent for path in self._stale)}
            namesakes = {
                folder / new.name: new for folder in folders for new in build.parent.iterdir()
            }
            newer |= {old: new for old, new in namesakes.items() if old.is_file()}
        for old, new in newer.items():
            old.parent.mkdir(parents=True, exist_ok=True)
            old.unlink(missing_ok=True)
            shutil.copyfile(new, old)

    def _get_ready_to_pack(self, fix: Fix) -> None:
        self._workspace.pack_history()
        # An instance keeps a file that has gone from the source since its last build.
        since = between(self._last_packed, fix) if self._last_packed is not None else ()
        if any(change.after is None for change in since):
            self._remove_instances()
        self._last_packed, self._may_have_an_instance = fix, True

    def describe(self, build: Path | None) -> str:
        """Return the words that name a build in a report."""
        if build is None:
            return "the charm that the suite deployed"
        with build.open("rb") as stream:
            digest = hashlib.file_digest(stream, "sha256").hexdigest()[:12]
        origin = "the CI build" if build == self._ci_build else "a build packed from this fix,"
        return f"{origin} {build.name} (sha256 {digest})"

    def close(self) -> None:
        if self._may_have_an_instance:
            self._remove_instances()

    def _remove_instances(self) -> None:
        if not shutil.which("charmcraft"):
            return
        charm = self._workspace.charm_path
        # A suite may also pack the charms that it tests with.
        projects = [*charm.glob("charmcraft.yaml"), *charm.glob("tests/**/charmcraft.yaml")]
        is_cancelled = isinstance(sys.exception(), Interrupted)
        timeout = _CLEAN_TIMEOUT_ON_A_SIGNAL if is_cancelled else _CLEAN_TIMEOUT
        try:
            for project in projects[:1] if is_cancelled else projects:
                _clean(project.parent, timeout)
        except ParrotError as error:
            say(f"{error}; `lxc --project charmcraft list` shows any instance that is left")


def _remove_private_files(source: Path) -> None:
    """Delete the files that an LLM may not read, since it may look inside a unit."""
    for folder, subfolders, files in source.walk():
        if "pyvenv.cfg" in files:  # Restoring the copy would not bring a virtualenv's files back.
            subfolders.clear()
            continue
        subfolders[:] = [name for name in subfolders if name not in (".git", ".tox")]
        for path in (folder / name for name in files if name != ".git"):
            if is_private(path.relative_to(source).parts):
                path.unlink()


def pack(folder: Path) -> list[Path]:
    """Pack into the charm's folder, since several versions ignore `--output` or fail on it."""
    for earlier in folder.glob("*.charm"):
        earlier.unlink()
    argv = ["charmcraft", "pack"]
    finished = process.run(argv, cwd=folder, timeout=_PACK_TIMEOUT, label="charmcraft pack")
    builds = sorted(folder.glob("*.charm"))
    if not finished.ok or not builds:
        raise ParrotError(f"charmcraft pack failed: {clip(finished.text, 3000)}")
    return builds


def _clean(folder: Path, timeout: float) -> None:
    """Delete the LXD instances that charmcraft has named after this folder."""
    finished = process.run(["charmcraft", "clean"], cwd=folder, timeout=timeout, label="charmcraft")
    if not finished.ok:
        raise ParrotError(f"charmcraft clean failed: {one_line(finished.text)}")


def choose(builds: Sequence[Path], ci_build: Path | None, deployed_base: str) -> Path:
    """Return the build, of one for each platform, that can take the place of what is deployed."""
    wanted = _platforms(ci_build) if ci_build else set()
    arch = runners_arch()

    def fitness(build: Path) -> tuple[bool, ...]:
        found = _platforms(build)
        return (
            bool(found & wanted),  # CI often renames its build.
            ci_build is not None and build.name == ci_build.name,
            any(each in (arch, "all") for _, each in found) or arch in build.name,
            any(base == deployed_base for base, _ in found),
        )

    return max(builds, key=fitness)


def _platforms(build: Path) -> set[tuple[str, str]]:
    """Return each base, such as 24.04, with each architecture that the build runs on."""
    try:
        with zipfile.ZipFile(build) as packed:
            bases = yaml.safe_load(packed.read("manifest.yaml"))["bases"]
        return {(str(base["channel"]), arch) for base in bases for arch in base["architectures"]}
    except (zipfile.BadZipFile, yaml.YAMLError, KeyError, TypeError):
        return set()


def where_it_packs(environ: Mapping[str, str]) -> str:
    """Return where charmcraft would pack, as in "in LXD", or raise ParrotError if it cannot."""
    if not shutil.which("charmcraft"):
        raise ParrotError("charmcraft is not on PATH; install it")
    usual = "lxd" if sys.platform == "linux" else "multipass"
    provider = environ.get("CRAFT_BUILD_ENVIRONMENT", "").strip().lower() or usual
    if provider == "host":
        return "on this machine itself, which must be the charm's base"
    if provider == "multipass":
        if not shutil.which("multipass"):
            raise ParrotError("charmcraft needs Multipass, which is not on PATH; install it")
        return "in Multipass"
    lxc = shutil.which("lxc")
    # Ubuntu ships a script of that name, which installs LXD when it is run.
    if not lxc or Path(lxc).resolve() == Path("/usr/sbin/lxc"):
        raise ParrotError(
            "charmcraft needs LXD, which is not installed; install it, "
            "or set CRAFT_BUILD_ENVIRONMENT=host on a runner that is the charm's base"
        )
    profile = process.run([lxc, "profile", "show", "default"], timeout=30)
    if not profile.ok:
        raise ParrotError(f"LXD does not answer ({one_line(profile.text)}); join the group lxd")
    if "path: /\n" not in profile.stdout.text():
        raise ParrotError("LXD has no disk for its instances; run `lxd init --auto`")
    return "in LXD"
