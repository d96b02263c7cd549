"""Keep confined code from acting through parrot, which works on the same files unconfined.

A symlink could lead parrot to delete the user's files, and a git config could make its next git
command run anything. So both are undone before parrot looks at the files again.
"""

import os
import shutil
import stat
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from parrot._base.signals import uninterrupted
from parrot._sandbox.shared_files import SharedFiles
from parrot._workspace.git_folder import SavedFolder, harmless_settings
from parrot._workspace.virtualenvs import remove


class Guard:
    def __init__(
        self,
        trees: Sequence[Path],
        git_folders: Sequence[Path],
        private_files: Sequence[Path],
        shared: SharedFiles,
        is_readable: Callable[[Path], bool],
    ) -> None:
        """`trees` are the folders that parrot shares with confined code, which has not run yet."""
        self._trees, self._git_folders = trees, git_folders
        self._private_files, self._is_readable = private_files, is_readable
        self._shared, self._lent = shared, []
        self._settings = {
            folder / "config": harmless_settings(folder.parent, "--local")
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

        Several may run at once, and the last one tidies up.
        """
        with self._lock:
            if not self._running:
                self._undo = self._prepare()
            self._running += 1
        try:
            yield self._lent
        finally:
            with uninterrupted(), self._lock:
                self._running -= 1
                if not self._running:
                    self._undo.close()

    def _prepare(self) -> ExitStack:
        """Take the credentials out of the trees. Closing the result puts everything back."""
        with ExitStack() as undo:
            self._lent = undo.enter_context(self._shared.lent())
            for path in filter(Path.is_file, self._private_files):
                undo.callback(_put_back, path, path.read_bytes(), path.stat().st_mode)
                path.unlink()
            for folder in self._git_folders:
                undo.callback(SavedFolder(folder).restore)
            for path, settings in self._settings.items():
                path.write_bytes(settings)
            undo.callback(self._remove_traps)
            return undo.pop_all()

    def _remove_traps(self) -> None:
        for entry in list(filter(_is_unusual, self._entries())):
            path = Path(entry.path)
            with suppress(FileNotFoundError):  # it was in a folder that is gone by now
                is_harmless = (
                    entry.is_symlink() and entry.name != ".git" and self._is_harmless(path)
                )
                if not is_harmless and _identity(entry) not in self._known:
                    remove(path)

    def _is_harmless(self, link: Path) -> bool:
        """Return whether it stays within the trees, or is a virtualenv's link to its Python."""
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
    """Return whether it is a link, a repository, or something like a pipe, which would block."""
    is_plain = entry.is_file(follow_symlinks=False) or entry.is_dir(follow_symlinks=False)
    return not is_plain or entry.name == ".git"


def _identity(entry: os.DirEntry[str]) -> tuple[str, str]:
    return entry.path, os.readlink(entry.path) if entry.is_symlink() else ""  # noqa: PTH115


def _put_back(path: Path, content: bytes, mode: int) -> None:
    remove(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    path.chmod(stat.S_IMODE(mode))
