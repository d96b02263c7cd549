"""Take byte-exact snapshots of the charm's folder, and checkpoint it with `git stash`.

Snapshots live in a git repository of their own, which no check can see. Unlike the charm's
repository it converts no line endings, and it also tracks ignored inputs and nested checkouts,
so that going back to a snapshot undoes whatever a check wrote there. Its paths are relative to
the checkout, but its index holds only the charm, and no command looks at any other folder.
"""

import functools
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from parrot._workspace.checkout import CACHES, Start
from parrot._workspace.files import Stamps, clock_of, make_folder, stamps_below
from parrot._workspace.repo import UNCONVERTED, borrowing_repo

STASH_MESSAGE = "parrot-recovery"

type Tree = str
"""A snapshot is named by the id of its git tree."""


class Checkpoints:
    def __init__(
        self,
        start: Start,
        root: Path,
        charm_path: Path,
        git_dir: Path,
        *,
        files: Iterable[str],
        folders: Collection[Path],
        kept: Collection[Path],
    ) -> None:
        """Take the first snapshot, of `files`, whose paths are relative to the copy's `root`.

        A restore also makes the `folders`, since git stores no empty one. It leaves the `kept`
        folders alone, and no snapshot holds them.
        """
        borrowing_repo(root, start.checkout, start.head, git_dir)
        # GitPython is slow to import, and only a run that makes a copy needs it.
        from parrot._workspace.object_store import ObjectStore

        self.repo = ObjectStore(root, git_dir, is_sha1=len(start.head) == 40)
        # A tree never changes, and the same pairs are compared again and again.
        self.differences = functools.cache(self.repo.differences)
        self._git_dir, self._charm_path, self._folders = git_dir, charm_path, folders
        self._pathspec = f":(literal){charm_path.relative_to(root)}/" if charm_path != root else "."
        self._kept_patterns: list[str] = []
        self._unscanned = {str(root / ".git")}
        self._configure()
        self.keep(kept)

        self.repo.for_paths(files, "update-index", "--add", "--remove", "--replace")
        self.origin: Tree = self.repo("write-tree")
        """A stash holds what differs from this snapshot."""
        self._indexed: Tree | None = self.origin
        """The index holds this tree. It is None while that is not known."""
        self._last_seen = self._stamps()
        """While the folder has these stamps, it matches the index and git need not be asked."""
        self._is_clean = False
        """True if the folder had no ignored files when it was last seen."""

    def keep(self, folders: Collection[Path]) -> None:
        """Leave these folders out of every later snapshot and restore."""
        names = (str(path.relative_to(self.repo.root)) for path in folders)
        self._kept_patterns += (f"/{_escaped(name)}/" for name in names)
        self._unscanned.update(map(str, folders))
        untracked = "\n".join([*self._kept_patterns, *CACHES, ".venv", "*.charm", ""])
        (self._git_dir / "info/exclude").write_text(untracked, errors="surrogateescape")

    def snapshot(self) -> Tree:
        """Return the folder as it is now, without the new files that a .gitignore hides."""
        stamps = self._stamps()
        if self._indexed and stamps and stamps == self._last_seen:
            return self._indexed
        flags = ["-z", "-t", "--modified", "--others", "--exclude-standard"]
        if changes := self.repo.names("ls-files", *flags, "--", self._pathspec):
            self._indexed = None
            if any(line.startswith("?") for line in changes):
                self.repo("add", "--all", "--", self._pathspec)
            else:  # git refuses to be given a folder that is ignored, as the charm's may be
                self.repo("add", "--update")
        self._indexed = self._indexed or self.repo("write-tree")
        self._last_seen, self._is_clean = stamps, False
        return self._indexed

    def restore(self, tree: Tree) -> None:
        """Put a snapshot back, and remove everything else in the charm but the kept folders."""
        seen = self._last_seen
        stamps = self._stamps() if tree == self._indexed else None
        is_in_place = seen and stamps and seen.items() <= stamps.items()  # with new files at most
        if is_in_place and self._is_clean and stamps == seen:
            return
        self._indexed = None
        if not is_in_place:
            self.repo("read-tree", "--reset", "-u", tree)
        kept = (f"--exclude={pattern}" for pattern in self._kept_patterns)
        self.repo("clean", "-ffdxq", *kept, "--", self._pathspec)
        for folder in self._folders:
            make_folder(folder)
        self._last_seen, self._is_clean = self._stamps(), True
        self._indexed = tree

    def stash_push(self) -> bool:
        """Stash what differs from the origin, and return whether there was anything."""
        if self.snapshot() == self.origin:  # otherwise the snapshot has staged the new files
            return False
        commit = self.repo.commit(self.origin, [], "The files that healing starts from")
        (self._git_dir / "HEAD").write_text(f"{commit}\n")
        self._indexed = None
        self.repo.stash("push", "--message", STASH_MESSAGE)
        return True

    def stash_apply(self) -> None:
        self._indexed = None
        self.repo.stash("apply", "--index")

    def stash_pop(self) -> None:
        self._indexed = None
        self.repo.stash("pop", "--index")

    def stash_drop(self) -> None:
        self.repo.stash("drop")

    def _configure(self) -> None:
        (self._git_dir / "info/attributes").write_text(UNCONVERTED)
        with (self._git_dir / "config").open("a") as config:
            config.write("[core]\nexcludesFile = /dev/null\nlooseCompression = 0\n")

    def _stamps(self) -> Stamps | None:
        """Return the stamps of the charm's files, or None if a change might not show in them."""
        with suppress(OSError):
            now = clock_of(self._git_dir)
            stamps = stamps_below(str(self._charm_path), self._unscanned)
            # A file that is written again within one tick of the clock can keep its stamp.
            if all(stamp.changed_ns < now for stamp in stamps.values()):
                return stamps
        return None


def _escaped(path: str) -> str:
    """Return a gitignore pattern that matches only this path."""
    return "".join(f"\\{letter}" if letter in "\\*?[ " else letter for letter in path)
