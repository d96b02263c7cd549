"""Remove files, notice changes to them, and put folders back as they were."""

import os
import shutil
import stat
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from parrot._base import process
from parrot._base.errors import ParrotError

_LONGEST_TICK_SECONDS = 2


def remove(path: Path) -> None:
    """Remove a file, a symlink or a whole folder, if it exists."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def remove_quickly(folders: Sequence[Path]) -> None:
    """Remove folders in parallel, since that mostly waits for the disk. Ignore any failure."""
    with suppress(ParrotError):
        process.side_by_side(lambda path: process.run(["rm", "-rf", "--", str(path)]), folders)


def make_folder(folder: Path) -> None:
    """Make a folder, unless a file is in its way."""
    with suppress(FileExistsError, NotADirectoryError):
        folder.mkdir(parents=True, exist_ok=True)


class Stamp(NamedTuple):
    """What the file system records about a file. A folder has only its mode."""

    mode: int
    inode: int = 0
    size: int = 0
    modified_ns: int = 0
    changed_ns: int = 0

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)


type Stamps = dict[str, Stamp]
"""The paths are absolute, and are strings because pathlib is slow for a whole repository."""


def stamps_below(top: str, skipped_folders: Collection[str]) -> Stamps:
    """Return the stamps of everything below a folder. A folder comes before what it holds."""
    found, folders = {}, [top]
    for folder in folders:
        # Through a descriptor, the kernel need not follow the whole path for each file.
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            for name in os.listdir(descriptor):  # noqa: PTH208
                path, info = f"{folder}/{name}", os.lstat(name, dir_fd=descriptor)
                if not stat.S_ISDIR(info.st_mode):
                    found[path] = _stamp(info)
                elif path not in skipped_folders:
                    found[path] = _stamp(info)
                    folders.append(path)
        finally:
            os.close(descriptor)
    return found


def _stamp(info: os.stat_result) -> Stamp:
    if stat.S_ISDIR(info.st_mode):
        return Stamp(info.st_mode)
    return Stamp(info.st_mode, info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns)


def clock_of(folder: Path) -> int:
    """Touch a folder, and return the time on its file system's clock, which ticks coarsely."""
    os.utime(folder)
    return folder.stat().st_ctime_ns


class SavedFolder:
    """A small folder that is kept in memory, so that it can be put back."""

    def __init__(self, path: Path) -> None:
        entries = sorted(path.rglob("*"))
        self._folders = [path, *filter(Path.is_dir, entries)]
        self._files = {file: _content_and_time(file) for file in filter(Path.is_file, entries)}

    def restore(self) -> None:
        """Write only the files that have changed, and follow no link that has appeared."""
        for folder in self._folders:
            if folder.is_symlink() or not folder.is_dir():
                remove(folder)
                folder.mkdir(parents=True)
            for entry in folder.iterdir():
                if entry not in self._files and entry not in self._folders:
                    remove(entry)
        for file, saved in self._files.items():
            with suppress(OSError):
                if not file.is_symlink() and file.is_file() and _content_and_time(file) == saved:
                    continue
            content, modified_ns = saved
            remove(file)
            file.write_bytes(content)
            # git compares the index's own timestamp with the files', to know which to read again.
            os.utime(file, ns=(modified_ns, modified_ns))


def _content_and_time(file: Path) -> tuple[bytes, int]:
    return file.read_bytes(), file.stat().st_mtime_ns


class BackedUpFolder:
    """A folder that can be put back, and may be too large to read in search of changes."""

    def __init__(
        self,
        top: Path,
        backups: Path,
        *,
        skipped_folders: Collection[Path],
        in_git: Collection[str],
        write_from_git: Callable[[set[str]], None],
    ) -> None:
        """Copy the files below `top` to `backups`, except those that git can write again."""
        self._top, self._backups, self._write_from_git = str(top), backups, write_from_git
        self._skipped = set(map(str, skipped_folders))
        self._stamps = stamps_below(self._top, self._skipped)
        self._backup_of: dict[str, Path] = {}
        backups.mkdir()
        for path, stamp in self._stamps.items():
            if not stamp.is_folder and path not in in_git:
                self._backup_of[path] = backups / str(len(self._backup_of))
                shutil.copy2(path, self._backup_of[path], follow_symlinks=False)
        self._wait_for_a_tick()

    def restore(self) -> None:
        """Remove what is new, and put back what has changed or is gone."""
        found = stamps_below(self._top, self._skipped)
        if found == self._stamps:
            return
        lost = self._stamps.keys() - found.keys()
        for path, stamp in reversed(found.items()):  # a folder comes after what it holds
            known = self._stamps.get(path)
            if stamp == known:
                continue
            if known and known.is_folder and stamp.is_folder:
                Path(path).chmod(stat.S_IMODE(known.mode))
                continue
            remove(Path(path))
            if known:
                lost.add(path)
        self._put_back(lost)

    def _put_back(self, lost: set[str]) -> None:
        for path in sorted(lost):  # a folder comes before what it holds
            if path in self._backup_of:
                shutil.copy2(self._backup_of[path], path, follow_symlinks=False)
            elif self._stamps[path].is_folder:
                Path(path).mkdir()
        self._write_from_git(lost)
        self._stamps |= {path: _stamp(os.lstat(path)) for path in lost}
        self._wait_for_a_tick()

    def _wait_for_a_tick(self) -> None:
        """Wait until the clock has moved on, so that the next write changes a file's stamp."""
        then, deadline = clock_of(self._backups), time.monotonic() + _LONGEST_TICK_SECONDS
        while clock_of(self._backups) == then and time.monotonic() < deadline:
            time.sleep(0.001)
