"""Run commands that can write only to given folders, and can read no credential."""

import json
import os
import re
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from parrot._base import process
from parrot._base.settings import PACKAGE
from parrot._base.text import one_line
from parrot._sandbox import kernel
from parrot._sandbox.environment import make_home, moved_to_home
from parrot._sandbox.guard import SEMAPHORES, Guard, SharedFiles
from parrot._sandbox.readable import borrowed_objects, programs_named_in, readable_paths
from parrot._workspace.checkout import find_checkout

# The action runs parrot from a folder of any name, without installing it.
_LAUNCH = """\
import sys, types
sys.modules["parrot"] = package = types.ModuleType("parrot")
package.__path__ = [sys.argv.pop()]
from parrot._sandbox.launcher import main
main()
"""
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full")
_DENIAL = re.compile(r"(?m)^.*(?:Permission denied|Operation not permitted|\bEACCES\b).*")
_PATH = re.compile(r"(?<![\w./])/[\w./@+~-]*[\w@+~-]")
_LARGEST_CACHE_KIB = 2 * 2**20
_PARROTS_OWN = re.compile(r"(PARROT|THEOW|AIDER|COPILOT|HF)_\w+|\w+_BASE_URL")


@dataclass(frozen=True)
class Area:
    """The files that confined code works on."""

    trees: Sequence[Path]
    """Confined code may write to these folders."""
    git_folders: Sequence[Path]
    """These are within the trees, and what is done to them is undone."""
    checkout: Path
    """Confined code may not read the user's checkout, unless that is one of the trees."""
    private_files: Sequence[Path] = ()
    """These files within the trees or `also_readable` are hidden from confined code."""
    also_readable: Sequence[Path] = ()
    is_trusted: bool = False
    """True if the charm's own code is trusted, and so may ask for an existing file in /tmp."""


class Sandbox:
    """A place to run commands confined, with a home and a temporary folder of its own."""

    def __init__(
        self,
        area: Area,
        folder: Path,
        environ: Mapping[str, str],
        variables: Mapping[str, str],
        program_folders: Iterable[Path] = (),
    ) -> None:
        """Make a home and a temporary folder in `folder`, unless an earlier sandbox has.

        `environ` is the user's, and `variables` are those of them that confined code may have.
        """
        if not folder.exists():
            make_home(folder, environ)
        self.folder, self.environ, self._checkout = folder, environ, area.checkout
        self._provided: list[Path] = []
        self.variables = moved_to_home(folder, variables, environ)
        self.abi = kernel.landlock_abi()
        self._shared = SharedFiles(folder.with_suffix(".shared"), only_new=not area.is_trusted)
        self._writable = [*area.trees, folder, *map(Path, _DEVICES)]
        self._readable = [
            *readable_paths(environ, self.variables, program_folders, area.checkout),
            *(objects for each in area.git_folders for objects in borrowed_objects(each)),
            *area.also_readable,
        ]
        self.guard = Guard(
            area.trees, area.git_folders, area.private_files, self._shared, self._may_read
        )

    def moved_to(self, area: Area, program_folders: Iterable[Path]) -> "Sandbox":
        """Return a sandbox with the same home, for other files."""
        folders = [*program_folders, *self._provided]
        return Sandbox(area, self.folder, self.environ, self.variables, folders)

    def allow_programs_in(self, folder: Path) -> None:
        """Let confined code run the programs that parrot has put in a folder."""
        self._provided.append(folder)
        self._readable += readable_paths(self.environ, self.variables, [folder], self._checkout)

    def run(
        self,
        argv: Sequence[str],
        *,
        cwd: Path,
        env: Mapping[str, str],
        timeout: float | None = None,
        stdin: bytes | None = None,
        label: str = "",
        echo: bool = False,
    ) -> process.Finished:
        """Run a command confined, as `process.run` would. No process that it starts outlives it."""
        # The launcher is not confined, so the command's variables and folder are not its own.
        with self.guard.watching() as shared_files:
            request = {
                "argv": list(argv),
                "cwd": str(cwd),
                "env": dict(env),
                "abi": self.abi,
                "readable": list(map(str, self._readable)),
                "writable": list(map(str, [*self._writable, *shared_files])),
                "semaphores": [str(SEMAPHORES)] if SEMAPHORES in self._shared.paths else [],
            }
            data = json.dumps(request).encode()
            return process.run(
                [sys.executable, "-P", "-c", _LAUNCH, str(len(data)), str(PACKAGE)],
                cwd=Path("/"),
                timeout=timeout,
                stdin=data + (stdin or b""),
                label=label,
                echo=echo,
            )

    def allow_denied_files(self, output: str) -> bool:
        """Allow the shared files that a log says were denied, and return whether any is new."""
        errors = "\n".join(permission_errors(output))
        denied = list(map(Path, _PATH.findall(errors)))
        if errors and "SemLock" in output:  # of Python's multiprocessing, which names no path
            denied.append(SEMAPHORES)
        return self._shared.add(denied)

    def copy_uv_cache(self) -> None:
        """Copy the user's uv cache into the home, for packages that cannot be downloaded."""
        if not shutil.which("uv"):
            return
        cache = process.run(["uv", "cache", "dir"], env=self.environ).stdout.text().strip()
        size = process.run(["du", "-sk", "--", cache]).stdout.text().partition("\t")[0]
        if not size.isdigit() or int(size) > _LARGEST_CACHE_KIB:
            return
        home = self.folder / "home"
        shutil.rmtree(home / ".cache/uv", ignore_errors=True)
        for name in (".cache/uv", ".config/uv"):
            (home / name).mkdir(parents=True, exist_ok=True)
        process.run(["cp", "-RPp", "--", f"{cache}/.", str(home / ".cache/uv")], label="uv's cache")
        # tox may not pass UV_OFFLINE on.
        settings = Path(self.variables.get("UV_CONFIG_FILE") or home / ".config/uv/uv.toml")
        text = settings.read_text(encoding="utf-8-sig") if settings.exists() else ""
        if not re.search(r"(?m)^offline\b", text):
            settings.write_text(f"offline = true\n{text}", encoding="utf-8")

    def denials(self, output: str) -> list[str]:
        """Return the lines of a log in which the sandbox, and not a file's mode, denied a path."""
        return [
            line
            for line in permission_errors(output)
            if any(self._is_denied(Path(path)) for path in _PATH.findall(line))
        ]

    def _is_denied(self, path: Path) -> bool:
        """Return whether the user could read or write there, and confined code cannot."""
        path = Path(os.path.realpath(path))
        if any(map(path.is_relative_to, self._writable)):
            return False
        nearest = next(each for each in (path, *path.parents) if os.path.lexists(each))
        could_be_read = nearest == path and os.access(path, os.R_OK) and not self._may_read(path)
        return could_be_read or os.access(nearest, os.W_OK)

    def _may_read(self, path: Path) -> bool:
        return any(map(path.is_relative_to, (*self._readable, *self._writable)))


def permission_errors(output: str) -> list[str]:
    """Return the lines of a log that report a permission error, each once."""
    return list(dict.fromkeys(one_line(line, 500) for line in _DENIAL.findall(output)))


def worker_sandbox(charm_path: Path, folder: Path, environ: Mapping[str, str]) -> Sandbox:
    """Return the sandbox for a charm's first runs in a worker, which owns the checkout.

    A package index's login stays among the variables, since no unconfined run installs first.
    """
    variables = {
        name: value
        for name, value in process.without_credentials(environ).items()
        if not _PARROTS_OWN.fullmatch(name)
    }
    checkout = find_checkout(charm_path)
    assert checkout, "the worker has made one"
    area = Area([checkout.root], [checkout.git_dir], checkout.root)
    return Sandbox(area, folder, environ, variables, programs_named_in(charm_path))
