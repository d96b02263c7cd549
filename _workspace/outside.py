"""Keep everything in the copy but the charm's folder as it was copied.

No fix touches it, so it has one state only. It can be very large, so no file is read to learn
whether it has changed: the file system's record of each is enough.
"""

import os
import shutil
import stat
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from parrot._workspace.git_folder import GitFolder
from parrot._workspace.virtualenvs import remove

_LONGEST_TICK_SECONDS = 2
type _Stamp = tuple[int, ...]
"""Starts with the mode. Whatever is done to a file changes its stamp."""


class Outside:
    """Paths are absolute, and plain strings because pathlib is slow for a whole repository."""

    def __init__(
        self, top: Path, skipped: Iterable[Path], git_folders: Sequence[GitFolder], spares: Path
    ) -> None:
        """Remembers what is below `top`. Files that git cannot give back are saved in `spares`."""
        self._top, self._git_folders, self._spares = str(top), git_folders, spares
        self._skipped = set(map(str, [*skipped, *(each.path for each in git_folders)]))
        self._stamps = self._scan()
        self._saved: dict[str, Path] = {}
        spares.mkdir()
        for path in set(self._stamps).difference(*(each.stored for each in git_folders)):
            if not stat.S_ISDIR(self._stamps[path][0]):
                self._saved[path] = spares / str(len(self._saved))
                shutil.copy2(path, self._saved[path], follow_symlinks=False)
        self._let_the_clock_tick()

    def reset(self) -> None:
        """Remove what is new, and put back what has changed. The git folders must be reset."""
        found = self._scan()
        if found == self._stamps:
            return
        lost = self._stamps.keys() - found.keys()
        for path, stamp in reversed(found.items()):  # a folder comes after what it holds
            known = self._stamps.get(path)
            if stamp == known:
                continue
            if known and stat.S_ISDIR(known[0]) and stat.S_ISDIR(stamp[0]):
                Path(path).chmod(stat.S_IMODE(known[0]))
                continue
            remove(Path(path))
            if known:
                lost.add(path)
        self._put_back(lost)

    def _put_back(self, lost: set[str]) -> None:
        for path in sorted(lost):  # a folder comes before what it holds
            if path in self._saved:
                shutil.copy2(self._saved[path], path, follow_symlinks=False)
            elif stat.S_ISDIR(self._stamps[path][0]):
                Path(path).mkdir()
        for git_folder in self._git_folders:
            git_folder.write_as_stored(lost & git_folder.stored)
        self._stamps |= {path: _stamp(os.lstat(path)) for path in lost}
        self._let_the_clock_tick()

    def _scan(self) -> dict[str, _Stamp]:
        found, folders = {}, [self._top]
        for folder in folders:
            # Through a descriptor, the kernel need not follow the whole path for each file.
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                for name in os.listdir(descriptor):  # noqa: PTH208
                    if (path := f"{folder}/{name}") not in self._skipped:
                        found[path] = stamp = _stamp(os.lstat(name, dir_fd=descriptor))
                        if stat.S_ISDIR(stamp[0]):
                            folders.append(path)
            finally:
                os.close(descriptor)
        return found

    def _let_the_clock_tick(self) -> None:
        """A file that is written twice in one tick of the file system's clock keeps its stamp."""

        def now() -> int:
            os.utime(self._spares)
            return self._spares.stat().st_ctime_ns

        then, deadline = now(), time.monotonic() + _LONGEST_TICK_SECONDS
        while now() == then and time.monotonic() < deadline:
            time.sleep(0.001)


def _stamp(info: os.stat_result) -> _Stamp:
    if stat.S_ISDIR(info.st_mode):
        return (info.st_mode,)
    return info.st_mode, info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns
