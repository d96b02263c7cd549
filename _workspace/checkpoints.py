"""Byte-exact snapshots of the charm's folder, and the stash that checkpoints it.

They live in a git repository of their own, which no check can see. Unlike the charm's
repository it converts no line endings, and it also tracks ignored inputs and nested checkouts,
so that going back to a snapshot undoes whatever a check wrote there. Its paths are relative to
the checkout, but its index holds only the charm, and no command looks at any other folder.
"""

import functools
from collections.abc import Iterable
from pathlib import Path

from parrot._workspace.checkout import STASH_MESSAGE, Checkout
from parrot._workspace.repo import UNCONVERTED, borrowing_repo
from parrot._workspace.start import CACHES

type Tree = str
"""The id of a git tree that holds a snapshot."""


class Checkpoints:
    def __init__(
        self, root: Path, prefix: str, git_dir: Path, checkout: Checkout, head: str
    ) -> None:
        """`prefix` is what the charm's paths start with."""
        self.repo = borrowing_repo(root, checkout, head, git_dir=git_dir)
        self._git_dir = git_dir
        self._charm = f":(literal){prefix}" if prefix else "."
        self._kept: list[str] = []
        self._origin: Tree = ""
        self._indexed: Tree | None = None
        """What the index holds, if that is known."""
        # A tree never changes, and the same pairs are compared again and again.
        self.differences = functools.cache(self.repo.differences)
        (git_dir / "info/attributes").write_text(UNCONVERTED)
        with (git_dir / "config").open("a") as config:
            config.write("[core]\nexcludesFile = /dev/null\nlooseCompression = 0\n")

    def begin(self, files: Iterable[str], kept: Iterable[str]) -> Tree:
        """Commit the files as the origin. The kept folders are neither tracked nor cleaned away."""
        self._kept += (f"/{_literal(path)}/" for path in kept)
        untracked = "\n".join([*self._kept, *CACHES, ".venv", "*.charm", ""])
        (self._git_dir / "info/exclude").write_text(untracked, errors="surrogateescape")
        self.repo.for_paths(files, "update-index", "--add", "--remove", "--replace")
        self._indexed = self.repo("write-tree")
        self.set_origin(self._indexed)
        return self._origin

    def set_origin(self, tree: Tree) -> None:
        """Stashes hold what differs from this snapshot."""
        self._origin = tree
        commit = self.repo.commit(tree, [], "The files that healing starts from")
        (self._git_dir / "HEAD").write_text(f"{commit}\n")

    def snapshot(self) -> Tree:
        """The folder as it is now, without new files that a .gitignore hides."""
        flags = ["-z", "-t", "--modified", "--others", "--exclude-standard"]
        if changes := self.repo.names("ls-files", *flags, "--", self._charm):
            self._indexed = None
            if any(line.startswith("?") for line in changes):
                self.repo("add", "--all", "--", self._charm)
            else:  # git refuses to be given a folder that is ignored, as the charm's may be
                self.repo("add", "--update")
        self._indexed = self._indexed or self.repo("write-tree")
        return self._indexed

    def restore(self, tree: Tree) -> None:
        self._indexed = None
        self.repo("read-tree", "--reset", "-u", tree)
        self._indexed = tree
        kept = (f"--exclude={pattern}" for pattern in self._kept)
        self.repo("clean", "-ffdxq", *kept, "--", self._charm)

    def stash_push(self) -> bool:
        """False if the folder holds only the origin, so that there was nothing to stash."""
        if self.snapshot() == self._origin:
            return False
        self._stash("push", "--message", STASH_MESSAGE)  # the snapshot has staged the new files
        return True

    def stash_apply(self) -> None:
        self._stash("apply", "--index")

    def stash_pop(self) -> None:
        self._stash("pop", "--index")

    def stash_drop(self) -> None:
        self.repo("stash", "drop", "--quiet")

    def _stash(self, *args: str) -> None:
        self._indexed = None
        self.repo("stash", *args, "--quiet")


def _literal(path: str) -> str:
    return "".join(f"\\{letter}" if letter in "\\*?[ " else letter for letter in path)
