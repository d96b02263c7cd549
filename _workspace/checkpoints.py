"""Byte-exact snapshots of a folder, and the stash that checkpoints it.

They live in a git repository of their own, which no check can see. Unlike the charm's
repository it converts no line endings, and it also tracks ignored inputs and nested checkouts,
so that going back to a snapshot undoes whatever a check wrote.
"""

import functools
from collections.abc import Iterable, Mapping
from pathlib import Path

from parrot._workspace.checkout import STASH_MESSAGE, Checkout
from parrot._workspace.repo import Entry, borrowing_repo
from parrot._workspace.start import CACHES

type Tree = str
"""The id of a git tree that holds a snapshot."""
_UNCONVERTED = "* -text -filter -ident -working-tree-encoding\n"


class Checkpoints:
    def __init__(self, folder: Path, git_dir: Path, checkout: Checkout, head: str) -> None:
        self.repo = borrowing_repo(folder, checkout, head, git_dir=git_dir)
        self._git_dir = git_dir
        self._kept: list[str] = []
        # A tree never changes, and the same pairs are compared again and again.
        self.differences = functools.cache(self._differences)
        (git_dir / "info/attributes").write_text(_UNCONVERTED)
        with (git_dir / "config").open("a") as config:
            config.write("[core]\nexcludesFile = /dev/null\nlooseCompression = 0\n")

    def begin(self, files: Iterable[str], kept: Iterable[str]) -> Tree:
        """Commit the files as the origin. The kept folders are neither tracked nor cleaned away."""
        self._kept += (f"/{_literal(path)}/" for path in kept)
        untracked = "\n".join([*self._kept, *CACHES, ".venv", "*.charm", ""])
        (self._git_dir / "info/exclude").write_text(untracked, errors="surrogateescape")
        self.repo.for_paths(files, "update-index", "--add", "--remove", "--replace")
        origin = self.repo("write-tree")
        commit = self.repo.commit(origin, [], "The files before the first run")
        (self._git_dir / "HEAD").write_text(f"{commit}\n")
        return origin

    def snapshot(self) -> Tree:
        """The folder as it is now, without new files that a .gitignore hides."""
        self.repo("add", "--all")
        return self.repo("write-tree")

    def restore(self, tree: Tree) -> None:
        self.repo("read-tree", "--reset", "-u", tree)
        self.repo("clean", "-ffdxq", *(f"--exclude={pattern}" for pattern in self._kept))

    def _differences(self, one: Tree, other: Tree) -> Mapping[str, tuple[Entry | None, ...]]:
        """For each path that differs, what it is in the one and in the other."""
        if one == other:
            return {}
        items = self.repo.names("diff-tree", "-r", "-z", "--no-renames", one, other)
        found = {}
        for details, path in zip(items[::2], items[1::2], strict=True):
            old_mode, new_mode, old_sha, new_sha, _ = details.removeprefix(":").split()
            sides = (old_mode, old_sha), (new_mode, new_sha)
            found[path] = tuple(Entry(mode, sha) if int(mode) else None for mode, sha in sides)
        return found

    def stash_push(self) -> bool:
        """False if the folder holds only the origin, so that there was nothing to stash."""
        said = self.repo("stash", "push", "--include-untracked", "--message", STASH_MESSAGE)
        return not said.startswith("No local changes")

    def stash_apply(self) -> None:
        self.repo("stash", "apply", "--index", "--quiet")

    def stash_pop(self) -> None:
        self.repo("stash", "pop", "--index", "--quiet")

    def stash_drop(self) -> None:
        self.repo("stash", "drop", "--quiet")


def _literal(path: str) -> str:
    return "".join(f"\\{letter}" if letter in "\\*?[ " else letter for letter in path)
