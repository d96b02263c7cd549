"""Prepare the files that confined code shares with parrot and others, and clean up after it.

Confined code must not act through parrot, which works on the same files unconfined. A symlink
could lead parrot to delete the user's files, and a git config could make its next git command run
anything. So both are undone before parrot looks at the files again.
"""

import os
import re
import shutil
import stat
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from parrot._base.signals import uninterrupted
from parrot._sandbox.environment import git_config_without_credentials
from parrot._workspace.files import SavedFolder, remove

SEMAPHORES = Path("/dev/shm")
_MOST_FILES, _LARGEST_FILE = 8, 2**24
# Tools look for settings and modules in the folders above their own, of which /tmp is often one.
_SHAREABLE = re.compile(r"/tmp/(?!\w+\.py$|.*\.(toml|cfg|ini)$)\w[\w.@+-]*")


class SharedFiles:
    """The few shared files that a check may need: /dev/shm, and files of fixed names in /tmp.

    Landlock cannot give a process a /tmp of its own. So a file there is allowed by name, once a
    run has been denied it, and is put back as it was after each command.
    """

    def __init__(self, record: Path, *, only_new: bool) -> None:
        """Keep the list in the file `record`. With `only_new`, allow no file that exists."""
        self._record, self._only_new = record, only_new

    @property
    def paths(self) -> list[Path]:
        lines = self._record.read_text(encoding="utf-8").split() if self._record.exists() else []
        return list(map(Path, lines))

    def add(self, denied: Iterable[Path]) -> bool:
        """Allow those of the paths that are safe to share, and return whether any is new."""
        known = self.paths
        new = {path for path in denied if path not in known and self._is_shareable(path)}
        if not new or len(known) + len(new) > _MOST_FILES:
            return False
        self._record.write_text("\n".join(map(str, [*known, *new])), encoding="utf-8")
        return True

    @contextmanager
    def opened(self) -> Iterator[list[Path]]:
        """Yield the files, each of which now exists. Afterwards they are as they were."""
        with ExitStack() as undo:
            ready = []
            for path in self.paths:
                if path != SEMAPHORES and self._is_shareable(path):
                    with suppress(OSError):
                        _create_or_back_up(path, undo)
                        ready.append(path)
            yield ready

    def _is_shareable(self, path: Path) -> bool:
        """Return whether a file is absent, or is a plain one of the user's that anyone may read."""
        if not _SHAREABLE.fullmatch(str(path)):
            return path == SEMAPHORES
        try:
            found = path.lstat()
        except FileNotFoundError:
            return True
        is_plain = stat.S_ISREG(found.st_mode) and found.st_nlink == 1
        is_public = found.st_uid == os.geteuid() and bool(found.st_mode & stat.S_IROTH)
        return is_plain and is_public and found.st_size <= _LARGEST_FILE and not self._only_new


def _create_or_back_up(path: Path, undo: ExitStack) -> None:
    """Make sure that a file exists, and have `undo` put it back as it was."""
    try:
        path.touch(0o600, exist_ok=False)
    except FileExistsError:
        undo.callback(path.write_bytes, path.read_bytes())
    else:
        undo.callback(path.unlink, missing_ok=True)


class Guard:
    """The steps that parrot takes before and after each confined command."""

    def __init__(
        self,
        trees: Sequence[Path],
        git_folders: Sequence[Path],
        private_files: Sequence[Path],
        shared: SharedFiles,
        is_readable: Callable[[Path], bool],
    ) -> None:
        """Note what the `trees` hold. No confined code may have run in those folders yet."""
        self._trees, self._git_folders = trees, git_folders
        self._private_files, self._is_readable = private_files, is_readable
        self._shared, self._shared_paths = shared, []
        self._settings = {
            folder / "config": git_config_without_credentials(folder.parent, "--local")
            for folder in git_folders
            if b"[include]" in (folder / "config").read_bytes()
        }
        self._known = {_identity(entry) for entry in self._entries() if _is_unusual(entry)}
        self._lock, self._running, self._undo = threading.Lock(), 0, ExitStack()

    def unshare_files(self) -> None:
        """Copy each file that has another name. uv links what it installs to the user's cache."""
        for entry in self._entries():
            if entry.is_file(follow_symlinks=False) and entry.stat().st_nlink > 1:
                Path(shutil.copy2(entry.path, f"{entry.path}.unshared")).replace(entry.path)

    @contextmanager
    def watching(self) -> Iterator[list[Path]]:
        """Surround a confined command, and yield the shared files that it may write to.

        Several may run at once, and the last one to end cleans up.
        """
        with self._lock:
            if not self._running:
                self._undo = self._prepare()
            self._running += 1
        try:
            yield self._shared_paths
        finally:
            with uninterrupted(), self._lock:
                self._running -= 1
                if not self._running:
                    self._undo.close()

    def _prepare(self) -> ExitStack:
        """Take the credentials out of the trees. Closing the result puts everything back."""
        with ExitStack() as undo:
            self._shared_paths = undo.enter_context(self._shared.opened())
            for path in filter(Path.is_file, self._private_files):
                undo.callback(_put_back, path, path.read_bytes(), path.stat().st_mode)
                path.unlink()
            for folder in self._git_folders:
                undo.callback(SavedFolder(folder).restore)
            for path, settings in self._settings.items():
                path.write_bytes(settings)
            undo.callback(self._remove_unsafe_entries)
            return undo.pop_all()

    def _remove_unsafe_entries(self) -> None:
        for entry in list(filter(_is_unusual, self._entries())):
            path = Path(entry.path)
            with suppress(FileNotFoundError):  # it was in a folder that is gone by now
                is_harmless = (
                    entry.is_symlink() and entry.name != ".git" and self._is_harmless(path)
                )
                if not is_harmless and _identity(entry) not in self._known:
                    remove(path)

    def _is_harmless(self, link: Path) -> bool:
        """Return whether a link stays within the trees, or leads a virtualenv to its Python."""
        target = Path(os.path.realpath(link))
        if any(map(target.is_relative_to, self._trees)):
            return True
        is_a_program = os.path.isfile(target) and os.access(target, os.X_OK)  # noqa: PTH113
        return link.parent.name == "bin" and is_a_program and self._is_readable(target)

    def _entries(self) -> Iterator[os.DirEntry[str]]:
        folders = list(map(str, self._trees))
        for folder in folders:
            with suppress(OSError):
                if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
                    Path(folder).chmod(stat.S_IRWXU)
                for entry in list(os.scandir(folder)):
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
                    yield entry


def _is_unusual(entry: os.DirEntry[str]) -> bool:
    """Return whether an entry is a link, a repository, or a special file such as a pipe."""
    is_plain = entry.is_file(follow_symlinks=False) or entry.is_dir(follow_symlinks=False)
    return not is_plain or entry.name == ".git"


def _identity(entry: os.DirEntry[str]) -> tuple[str, str]:
    return entry.path, os.readlink(entry.path) if entry.is_symlink() else ""  # noqa: PTH115


def _put_back(path: Path, content: bytes, mode: int) -> None:
    remove(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    path.chmod(stat.S_IMODE(mode))
