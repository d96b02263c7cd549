"""Read and write the objects of the private copy's repository through GitPython.

A heal asks for many blobs and builds many trees. GitPython answers from one long-running
`git cat-file` and writes objects itself, where `Repo` starts git for each. It knows only SHA-1
ids and refuses some odd names, so whatever it cannot do is left to `Repo`.
"""

import io
import os
import stat
import threading
import weakref
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, override

import git
from git.objects.fun import tree_entries_from_data, tree_to_stream
from gitdb import IStream, LooseObjectDB

from parrot._base.signals import uninterrupted
from parrot._base.text import one_line
from parrot._workspace.repo import Entry, GitError, Repo

_lock = threading.RLock()
"""A `cat-file` process can serve only one thread at a time."""
_stores: weakref.WeakSet["ObjectStore"] = weakref.WeakSet()


class _Git(git.Git):
    @override
    def execute(self, command: Any, *args: Any, **options: Any) -> Any:
        # In a session of its own, Ctrl-C in a terminal reaches only parrot.
        return super().execute(command, *args, start_new_session=True, **options)


class ObjectStore(Repo):
    def __init__(self, root: Path, git_dir: Path, *, is_sha1: bool) -> None:
        super().__init__(root, git_dir)
        self._is_sha1 = is_sha1
        self._git = _Git(root)
        self._loose = LooseObjectDB(str(git_dir / "objects"))
        with _lock:
            _stores.add(self)

    def stash(self, *args: str) -> None:
        """Run `git stash`. A signal waits for its end, since GitPython would leave it running."""
        try:
            with uninterrupted():
                self._git.stash(*args, "--quiet", env=self.variables())
        except git.CommandError as error:
            raise GitError(f"git stash failed: {one_line(error.stderr)}") from None

    def close(self) -> None:
        """End the `cat-file` process. The next look-up starts another."""
        with _lock:
            self._git.clear_cache()

    @override
    def resolve(self, name: str) -> str | None:
        found = self._look_up(name)
        return found[0] if found else super().resolve(name)

    @override
    def content(self, kind: str, name: str) -> bytes:
        found = self._look_up(name)
        return found[2] if found and found[1] == kind else super().content(kind, name)

    @override
    def blobs(self, shas: Iterable[str]) -> dict[str, bytes]:
        return {sha: self.content("blob", sha) for sha in dict.fromkeys(shas)}

    @override
    def store(self, data: bytes) -> str:
        return self._write(b"blob", data).hex() if self._is_sha1 else super().store(data)

    @override
    def tree(self, base: str | None, changes: Mapping[str, Entry | None]) -> str:
        if not self._is_sha1:
            return super().tree(base, changes)
        try:
            edited = self._edit_tree(base, changes)
        except ValueError:  # a name such as `.git`
            return super().tree(base, changes)
        return (edited or self._write(b"tree", b"")).hex()

    def _look_up(self, name: str) -> tuple[str, str, bytes] | None:
        """Return an object's id, kind and bytes, or None if GitPython cannot find it."""
        if not self._is_sha1 or not name.isprintable():  # `cat-file` reads a name from each line
            return None
        with _lock:
            if self._git.environment() != (variables := self.variables()):  # `config` has changed
                self.close()
                self._git.environment().clear()
                self._git.update_environment(**variables)
            try:
                sha, kind, _, data = self._git.get_object_data(name)
            except (ValueError, OSError):
                self.close()
                return None
            except BaseException:
                self.close()  # the next look-up must not read the rest of this answer
                raise
        return os.fsdecode(sha), os.fsdecode(kind), data

    def _edit_tree(self, base: str | None, changes: Mapping[str, Entry | None]) -> bytes | None:
        """Write a changed tree and its changed subtrees. Return its id, or None if it is empty."""
        listed = tree_entries_from_data(self.content("tree", f"{base}^{{tree}}")) if base else []
        folders = {name: sha for sha, mode, name in listed if stat.S_ISDIR(mode)}
        entries = {name: (sha, mode) for sha, mode, name in listed}
        in_folders: dict[str, dict[str, Entry | None]] = defaultdict(dict)
        for path, entry in changes.items():
            name, _, rest = path.partition("/")
            if rest:
                in_folders[name][rest] = entry
            elif entry:
                entries[name] = bytes.fromhex(entry.sha), int(entry.mode, 8)
                folders.pop(name, None)
            elif name not in folders:
                entries.pop(name, None)
        for name, inner in in_folders.items():
            subtree = self._edit_tree(folders[name].hex() if name in folders else None, inner)
            if subtree:
                entries[name] = subtree, stat.S_IFDIR
            elif name in folders:
                del entries[name]
        return self._write_tree(entries) if entries else None

    def _write_tree(self, entries: Mapping[str, tuple[bytes, int]]) -> bytes:
        rows: list[Any] = [(sha, mode, os.fsencode(name)) for name, (sha, mode) in entries.items()]
        rows.sort(key=lambda row: row[2] + b"/" if stat.S_ISDIR(row[1]) else row[2])  # as git does
        stream = io.BytesIO()
        tree_to_stream(rows, stream.write)
        return self._write(b"tree", stream.getvalue())

    def _write(self, kind: bytes, data: bytes) -> bytes:
        return self._loose.store(IStream(kind, len(data), io.BytesIO(data))).binsha


def _before_fork() -> None:
    """End every `cat-file` process, so that a parent and its child never share one."""
    _lock.acquire()
    for store in _stores:
        store.close()


os.register_at_fork(
    before=_before_fork, after_in_parent=_lock.release, after_in_child=_lock.release
)
