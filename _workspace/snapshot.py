"""Byte-exact pictures of the working tree, and going back to one.

`git stash push` cannot do this job: it rewrites the working tree and the index to save them,
converts line endings on the way, and sweeps up a packed charm that lies in the folder.
"""

import os
import re
import shutil
import stat
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import psutil

from parrot._base.errors import ParrotError
from parrot._workspace.repo import EXECUTABLE, FILE, SYMLINK, Entry, Repo

MAX_FILE_BYTES = 32 * 2**20
_CACHE = re.compile(r"\.tox|\.?venv|__pycache__|\..*_cache|\.coverage.*|.*\.(pyc|charm)")
_SETTLED_NS = 2 * 10**9  # a file this young may change again within its timestamp's resolution


@dataclass(frozen=True)
class FileState:
    sha: str
    st_mode: int

    @property
    def entry(self) -> Entry:
        if stat.S_ISLNK(self.st_mode):
            return Entry(SYMLINK, self.sha)
        return Entry(EXECUTABLE if self.st_mode & stat.S_IXUSR else FILE, self.sha)


type Snapshot = Mapping[str, FileState]


def changed_paths(one: Snapshot, other: Snapshot) -> list[str]:
    return sorted(path for path in one.keys() | other.keys() if one.get(path) != other.get(path))


def redirections() -> Iterator[Path]:
    """The files that this pipeline is writing, as in `parrot lint | tee lint.log`."""
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if os.getpgid(pid) == os.getpgrp():
                opened = psutil.Process(pid).open_files()
                yield from (Path(file.path) for file in opened if getattr(file, "mode", "r") != "r")


class WorkingTree:
    """Tracked and untracked files.

    Never read or written: what git ignored at the start, nested checkouts, packed charms,
    very large files, and the paths in `spare`.
    """

    def __init__(self, repo: Repo, spare: Iterable[Path] = ()) -> None:
        self._repo = repo
        self._root = repo.root
        others = ("ls-files", "-z", "--others", "--exclude-standard", "--directory")
        ignored = repo.names(*others, "--ignored")
        # `--directory` also lists a folder that merely holds nothing but ignored files.
        holders = {str(parent) for path in ignored for parent in PurePosixPath(path).parents}
        self._spared = {path.rstrip("/") for path in ignored} - holders
        self._ignored = set(self._spared)
        self._spared |= {
            path.relative_to(self._root).as_posix()
            for path in spare
            if path.is_relative_to(self._root) and path != self._root
        }
        self._folders = {
            folder
            for top in repo.names(*others)
            if top.endswith("/") and not (self._root / top / ".git").exists()
            for folder, _, _ in (self._root / top).walk()
        }
        self._known: dict[str, tuple[tuple[int, ...], FileState] | None] = {}
        self.nested: set[str] = set()
        """Submodules and other checkouts inside this one."""

    @property
    def surroundings(self) -> list[str]:
        """What a workflow put here and no commit holds, such as fetched libraries. No caches."""
        provided = (
            path for path in self._ignored if not _CACHE.fullmatch(PurePosixPath(path).name)
        )
        return sorted({*self.nested, *provided})

    def spares(self, path: str) -> bool:
        while path:
            if path in self._spared or path.endswith(".charm"):
                return True
            path = path.rpartition("/")[0]
        return False

    def snapshot(self) -> Snapshot:
        listed = self._repo.names("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        settled = time.time_ns() - _SETTLED_NS
        states: dict[str, FileState] = {}
        unread: dict[str, os.stat_result] = {}
        real_folders: dict[str, bool] = {}
        # A new .gitignore can hide itself along with the files beside it.
        parents = {path[: path.rfind("/") + 1] for path in self._known}
        folders = {"", *(folder for parent in parents for folder in _folders_above(parent))}
        for path in sorted({*listed, *self._known, *(f"{folder}.gitignore" for folder in folders)}):
            if (info := self._stat(path.rstrip("/"), real_folders)) is None:
                continue
            if (known := self._known.get(path)) and known[0] == _signature(info):
                states[path] = known[1]
            elif stat.S_ISLNK(info.st_mode):
                target = os.fsencode(os.readlink(self._root / path))  # noqa: PTH115
                states[path] = FileState(self._repo.store(target), info.st_mode)
                self._known[path] = None
            else:
                unread[path] = info
        for (path, info), sha in zip(unread.items(), self._store(unread), strict=True):
            states[path] = FileState(sha, info.st_mode)
            is_settled = info.st_ctime_ns < settled
            self._known[path] = (_signature(info), states[path]) if is_settled else None
        return states

    def _stat(self, path: str, real_folders: dict[str, bool]) -> os.stat_result | None:
        # Plain strings, because this runs for every file of the repository, many times a run.
        full = f"{self._root}/{path}"
        folder = full.rpartition("/")[0]
        if folder not in real_folders:
            real_folders[folder] = os.path.realpath(folder) == folder
        if not real_folders[folder] or self.spares(path):
            return None
        try:
            info = os.lstat(full)
        except OSError:
            return None
        if stat.S_ISDIR(info.st_mode):
            if Path(full, ".git").exists():
                self.nested.add(path)
            return None
        readable = info.st_size <= MAX_FILE_BYTES and os.access(full, os.R_OK)
        if stat.S_ISLNK(info.st_mode) or (stat.S_ISREG(info.st_mode) and readable):
            return info
        if path not in self._known:
            self._spared.add(path)
        return None

    def _store(self, paths: Iterable[str]) -> list[str]:
        lines = b"".join(b'"%s"\n' % _c_quoted(path) for path in paths)
        if not lines:
            return []
        return self._repo("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=lines).split()

    def restore(self, target: Snapshot, only: Callable[[str], bool] = lambda _: True) -> None:
        """Make the chosen paths as they were in the snapshot."""
        paths: list[str] = []
        for _ in range(5):  # removing a .gitignore can bring more files to light
            current = self.snapshot()
            paths = [p for p in changed_paths(current, target) if only(p) and not self.spares(p)]
            if not paths:
                return
            blobs = self._repo.blobs(target[path].sha for path in paths if path in target)
            for path in paths:
                if path not in target:
                    self._remove(self._root / path)
            for path in paths:
                if state := target.get(path):
                    self._clear_the_way(path)
                    _write(self._root / path, blobs[state.sha], state.st_mode)
        raise ParrotError(f"something keeps changing {paths[0]} while parrot puts it back")

    def _clear_the_way(self, path: str) -> None:
        """Remove a file or a link that has taken the place of one of the path's folders."""
        for folder in map(self._root.joinpath, _folders_above(path)):
            if folder.is_symlink() or folder.is_file():
                folder.unlink()

    def _remove(self, path: Path) -> None:
        path.unlink()
        with suppress(OSError):
            for folder in path.parents:
                if folder in self._folders or folder == self._root:
                    break
                folder.rmdir()


def _folders_above(path: str) -> list[str]:
    """`a/b/c` gives the root's empty prefix, `a/` and `a/b/`."""
    return ["", *(path[: index + 1] for index, letter in enumerate(path) if letter == "/")]


def _signature(info: os.stat_result) -> tuple[int, ...]:
    return info.st_ino, info.st_size, info.st_mode, info.st_mtime_ns, info.st_ctime_ns


def _c_quoted(path: str) -> bytes:
    return b"".join(
        b"\\%03o" % byte if byte < 32 or byte in b'"\\' else bytes([byte])
        for byte in os.fsencode(path)
    )


def _write(path: Path, data: bytes, st_mode: int) -> None:
    """Replace a file in one step, so that a full disk cannot leave half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".parrot-{os.getpid()}")
    try:
        if stat.S_ISLNK(st_mode):
            draft.symlink_to(os.fsdecode(data))
        else:
            draft.write_bytes(data)
            draft.chmod(stat.S_IMODE(st_mode))
            with suppress(OSError):  # a container's root must not take over the user's files
                owner = (path if path.exists() else path.parent).stat()
                os.chown(draft, owner.st_uid, owner.st_gid)
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
