"""List what confined code may read: the system, the programs of a check, and their settings.

Landlock allows a folder with all that is in it. So a folder that holds something private is
replaced by its other entries.
"""

import os
import re
import stat
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from parrot._base.redact import is_secret_name, without_logins
from parrot._sandbox.environment import (
    INSTALLER_VARIABLE,
    SYSTEM_SETTINGS,
    settings_files,
    users_home,
)
from parrot._workspace.repo import Repo

_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/snap", "/nix/store", "/proc", "/sys"),
    *("/var/lib/dpkg", "/etc/resolv.conf", "/dev/random", "/dev/urandom"),
)
_BESIDE_PROGRAMS = ("lib", "lib64", "libexec", "include", "ssl", "pyvenv.cfg")
_ABSOLUTE_PATH = re.compile(r"""(?:^|file://|[\s="',]|:(?!//))(/[^\s:"',\]]+)""")
_PROGRAM_FOLDER = r"""(^|[[:space:]="'!:])/[[:alnum:]_./+@~-]+/bin\b"""
_PRIVATE_SETTING = re.compile(r"(?i)cache|client.cert|credential|PYTHONUSERBASE")


def readable_paths(
    environ: Mapping[str, str],
    variables: Mapping[str, str],
    program_folders: Iterable[Path],
    checkout: Path,
) -> list[Path]:
    """Return the paths to allow. `environ` is the user's, and confined code gets `variables`."""
    folders = [*map(Path, os.get_exec_path(variables)), Path(sys.executable).parent]
    folders += program_folders
    if variables.get("UV_PYTHON_INSTALL_DIR"):
        folders += Path(variables["UV_PYTHON_INSTALL_DIR"]).glob("*/bin")
    named = list(_named_in_settings(environ, variables))
    folders += (path.parent for path in named if path.parent.name == "bin")
    wanted = [*map(Path, _SYSTEM), *_installations(folders), *named, *_public(Path("/etc"))]
    private = [users_home(environ), Path(tempfile.gettempdir()), checkout, *_private_in_etc()]
    private += (Path(environ[name]) for name in ("RUNNER_TEMP", "PARROT_HOME") if name in environ)
    private = {_real(path) for path in private}
    found = {each for path in set(map(_real, wanted)) for each in _except(path, private)}
    return sorted(path for path in found if found.isdisjoint(path.parents))


def programs_named_in(charm_path: Path) -> set[Path]:
    """Return the folders of programs that the charm's tox config, makefile or scripts spell out."""
    flags = ["-hIoE", "--untracked", "--no-color", "--no-line-number", "--no-column"]
    found = Repo(charm_path).maybe("grep", *flags, "-e", _PROGRAM_FOLDER, "--", ":!*.md") or ""
    return {Path(line[line.index("/") :]) for line in found.splitlines()}


def borrowed_objects(git_folder: Path) -> Iterator[Path]:
    """Yield the object folders of other repositories that this one reads, and those they read."""
    pending = [git_folder / "objects"]
    for objects in pending:
        with suppress(OSError):
            lines = os.fsdecode((objects / "info/alternates").read_bytes()).splitlines()
            found = {_real(objects / line) for line in lines if line}.difference(pending)
            pending += found
            yield from found


def _installations(folders: Iterable[Path]) -> Iterator[Path]:
    """Yield each folder of programs with what they load, following links and virtualenvs."""
    pending, seen = [folder for folder in folders if folder.is_absolute()], set()
    for folder in map(_real, pending):  # which grows meanwhile
        if folder in seen or not os.access(folder, os.R_OK):
            continue
        seen.add(folder)
        yield folder
        prefix = folder.parent
        if folder.name == "shims":  # as of pyenv, whose programs are beside them
            yield prefix
        elif folder.name == "bin":
            yield from (prefix / name for name in _BESIDE_PROGRAMS)
            # In ~/.local, `share` holds logins.
            if (prefix / "pyvenv.cfg").exists() or (prefix / "conda-meta").exists():
                yield from (prefix / "share", prefix / "etc")
        with suppress(OSError):
            config = os.fsdecode((prefix / "pyvenv.cfg").read_bytes())
            pending += map(Path, re.findall(r"(?m)^home *= *(.+)", config))
        with suppress(OSError), os.scandir(folder) as entries:
            for program in (_real(entry.path) for entry in entries if entry.is_symlink()):
                if program.parent.name == "bin":
                    pending.append(program.parent)
                elif program.is_file() and os.access(program, os.X_OK):
                    yield program


def _named_in_settings(environ: Mapping[str, str], variables: Mapping[str, str]) -> Iterator[Path]:
    """Yield the paths in installers' settings, such as certificates and folders of wheels."""
    lines = [
        f"{name}={value}" for name, value in variables.items() if INSTALLER_VARIABLE.match(name)
    ]
    for file in (*settings_files(environ).values(), *SYSTEM_SETTINGS):
        with suppress(OSError):
            lines += os.fsdecode(file.read_bytes()).splitlines()
    for line in lines:
        name = line.partition("=")[0]
        if not _PRIVATE_SETTING.search(name) and not is_secret_name(name):
            yield from map(Path, _ABSOLUTE_PATH.findall(line))


def _private_in_etc() -> Iterator[Path]:
    """Yield the files in /etc that anyone may read, and that may still hold a login."""
    yield Path("/etc/environment")
    for path in SYSTEM_SETTINGS:
        with suppress(OSError):
            text = os.fsdecode(path.read_bytes())
            if without_logins(text) != text:
                yield path


def _public(path: Path) -> list[Path]:
    """Return what every user may read there. Root could read /etc/shadow, as its owner."""
    try:
        mode = path.lstat().st_mode
        if not mode & stat.S_IROTH:
            return []
        entries = list(path.iterdir()) if stat.S_ISDIR(mode) else []
    except OSError:
        return []
    entries = [entry for entry in entries if not entry.is_symlink()]
    public = [each for entry in entries for each in _public(entry)]
    return [path] if public == entries else public


def _except(path: Path, private: Collection[Path]) -> Iterator[Path]:
    """Yield the path, or if it holds something private, those of its parts that do not."""
    if path in private or not os.path.lexists(path):
        return
    if not any(each.is_relative_to(path) for each in private):
        yield path
    elif path.parts[1:2] in (("usr",), ("etc",)):  # elsewhere it would be /home or / itself
        with suppress(OSError):
            for entry in path.iterdir():
                if not entry.is_symlink():
                    yield from _except(entry, private)


def _real(path: Path | str) -> Path:
    return Path(os.path.realpath(path))
