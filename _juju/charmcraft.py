"""Pack with charmcraft, and say beforehand when that cannot work."""

import shutil
import sys
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import yaml

from parrot._base import process
from parrot._base.errors import ParrotError
from parrot._base.text import clip, one_line
from parrot._juju.model import runners_arch

_PACK_TIMEOUT = 3600.0


def pack(folder: Path) -> list[Path]:
    """In the folder itself, since several versions ignore `--output` or fail on it."""
    for earlier in folder.glob("*.charm"):
        earlier.unlink()
    argv = ["charmcraft", "pack"]
    finished = process.run(argv, cwd=folder, timeout=_PACK_TIMEOUT, label="charmcraft pack")
    if not finished.ok or not (builds := sorted(folder.glob("*.charm"))):
        raise ParrotError(f"charmcraft pack failed: {clip(finished.text, 3000)}")
    return builds


def clean(folder: Path, timeout: float = 300.0) -> None:
    """Delete the LXD instances that charmcraft has named after this folder."""
    finished = process.run(["charmcraft", "clean"], cwd=folder, timeout=timeout, label="charmcraft")
    if not finished.ok:
        raise ParrotError(f"charmcraft clean failed: {one_line(finished.text)}")


def choose(builds: Sequence[Path], ci_build: Path | None, deployed_base: str) -> Path:
    """Of one for each platform, that which can take the place of what is deployed."""
    wanted = _platforms(ci_build) if ci_build else set()
    arch = runners_arch()

    def fitness(build: Path) -> tuple[bool, ...]:
        found = _platforms(build)
        return (
            bool(found & wanted),  # CI often renames its build
            ci_build is not None and build.name == ci_build.name,
            any(each in (arch, "all") for _, each in found) or arch in build.name,
            any(base == deployed_base for base, _ in found),
        )

    return max(builds, key=fitness)


def _platforms(build: Path) -> set[tuple[str, str]]:
    """Each base, such as 24.04, with each architecture that the build runs on."""
    try:
        with zipfile.ZipFile(build) as packed:
            bases = yaml.safe_load(packed.read("manifest.yaml"))["bases"]
        return {(str(base["channel"]), arch) for base in bases for arch in base["architectures"]}
    except (zipfile.BadZipFile, yaml.YAMLError, KeyError, TypeError):
        return set()


def where_it_packs(environ: Mapping[str, str]) -> str:
    """Raises ParrotError if it cannot."""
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
