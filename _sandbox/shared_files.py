"""The few shared files that a check may need: /dev/shm, and files of fixed names in /tmp.

Landlock cannot give a process a /tmp of its own. So a file there is lent by name, once a run has
been denied it, and is put back as it was after each command.
"""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

SEMAPHORES = Path("/dev/shm")
_MOST_FILES, _LARGEST_FILE = 8, 2**24
# Tools look for settings and modules in the folders above their own, of which /tmp is often one.
_LENDABLE = re.compile(r"/tmp/(?!\w+\.py$|.*\.(toml|cfg|ini)$)\w[\w.@+-]*")


class SharedFiles:
    def __init__(self, record: Path, *, only_new: bool) -> None:
        """`record` lists what is lent. With `only_new`, no file that exists already is."""
        self._record, self._only_new = record, only_new

    @property
    def paths(self) -> list[Path]:
        lines = self._record.read_text(encoding="utf-8").split() if self._record.exists() else []
        return list(map(Path, lines))

    def add(self, denied: Iterable[Path]) -> bool:
        """Lend those of the paths that can be lent, and return whether any of them is new."""
        known = self.paths
        new = {path for path in denied if path not in known and self._is_lendable(path)}
        if not new or len(known) + len(new) > _MOST_FILES:
            return False
        self._record.write_text("\n".join(map(str, [*known, *new])), encoding="utf-8")
        return True

    @contextmanager
    def lent(self) -> Iterator[list[Path]]:
        """Yield the files, each of which now exists. Afterwards they are as they were."""
        with ExitStack() as undo:
            lent = []
            for path in self.paths:
                if path != SEMAPHORES and self._is_lendable(path):
                    with suppress(OSError):
                        _keep(path, undo)
                        lent.append(path)
            yield lent

    def _is_lendable(self, path: Path) -> bool:
        """Return whether it is absent, or is a plain file of the user's that anyone may read."""
        if not _LENDABLE.fullmatch(str(path)):
            return path == SEMAPHORES
        try:
            found = path.lstat()
        except FileNotFoundError:
            return True
        is_plain = stat.S_ISREG(found.st_mode) and found.st_nlink == 1
        is_public = found.st_uid == os.geteuid() and bool(found.st_mode & stat.S_IROTH)
        return is_plain and is_public and found.st_size <= _LARGEST_FILE and not self._only_new


def _keep(path: Path, undo: ExitStack) -> None:
    try:
        path.touch(0o600, exist_ok=False)
    except FileExistsError:
        undo.callback(path.write_bytes, path.read_bytes())
    else:
        undo.callback(path.unlink, missing_ok=True)
