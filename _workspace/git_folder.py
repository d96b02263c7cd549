"""Make the `.git` folder of a copied checkout, and have git write files from it."""

import json
import os
import shutil
import stat
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from parrot._workspace.checkout import Start
from parrot._workspace.files import SavedFolder
from parrot._workspace.repo import UNCONVERTED, GitError, Repo, borrowing_repo

MIN_BULK_FILES = 100
"""Fewer files than this are quicker to copy than to have git write."""
_FILES_WORTH_A_WAIT = 5000
_CONVERTED = ":(exclude,attr:!filter !ident !working-tree-encoding)"
"""This matches the files whose conversion, unlike that of line endings, may keep their size."""


class GitFolder:
    def __init__(self, start: Start, root: Path) -> None:
        """Make a repository with the start's history, refs, HEAD and index, and no files yet."""
        self.repo = borrowing_repo(root, start.checkout, start.head)
        self.path = root / ".git"
        self.stored: set[str] = set()
        """The files at these absolute paths are byte for byte what the index holds."""
        self._start = start
        self._saved: SavedFolder | None = None
        self._write_refs()
        self._write_settings()
        self.repo("read-tree", start.head)
        # Removals sort first, which matters if a removed file stood where a folder is now.
        self.repo.set_index(sorted(f"{e}\t{path}" for path, e in start.staged.items() if e))

    def write_in_bulk(self, index_lines: Mapping[str, str]) -> set[str]:
        """Write those of the files that the checkout has exactly as git stores them.

        Return their paths. `index_lines` has the index's line for each file that was unedited at
        the start. This costs far less than copying. git also knows the files afterwards without
        reading them, and can write them again, so they need no backup.
        """
        if len(index_lines) < MIN_BULK_FILES:
            return set()
        original = self._start.checkout.root
        converted = set(Repo(original).names("ls-files", "-z", "--", _CONVERTED))
        expected = {}
        for path in index_lines.keys() - converted:
            info = _stat_of_file(f"{original}/{path}")
            if info and info.st_ctime_ns < self._start.time_ns:
                expected[path] = info.st_mode, info.st_size
        copies = {path: f"{self.repo.root}/{path}" for path in expected}
        with suppress(GitError):  # what git has lost can still be copied
            self.write_as_stored(copies.values())
        for path in expected:
            info = _stat_of_file(copies[path])
            if not info or (info.st_mode, info.st_size) != expected[path]:
                Path(copies.pop(path)).unlink(missing_ok=True)
        # git would take a file of another size than the one that it wrote for an edited one.
        self.repo.set_index(index_lines[path] for path in expected.keys() - copies.keys())
        self.stored.update(copies.values())
        return set(copies)

    def write_as_stored(self, files: Collection[str]) -> None:
        """Write files from the index, with no filter and no change of line endings."""
        if not files:
            return
        attributes, root = self.path / "info/attributes", f"{self.repo.root}/"
        own = attributes.read_bytes() if attributes.exists() else b""
        attributes.write_text(UNCONVERTED)
        try:
            paths = (file.removeprefix(root) for file in files)
            self.repo.for_paths(paths, "checkout-index", "--force", "--index")
        finally:
            attributes.write_bytes(own)
        if len(files) > _FILES_WORTH_A_WAIT:
            # Every git command reads the files that were written in the same second as the index.
            time.sleep(1.02 - time.time() % 1)
            os.utime(self.path / "index")

    def save(self) -> None:
        self._saved = SavedFolder(self.path)

    def restore(self) -> None:
        """Undo what a check has done to this folder since `save`, such as making a tag."""
        if self._saved:
            self._saved.restore()

    def _write_refs(self) -> None:
        start = self._start
        refs = start.refs | {"HEAD": start.head}
        refs.pop("refs/stash", None)
        if start.branch:
            branch = f"refs/heads/{start.branch}"
            refs |= {branch: start.head, "HEAD": f"ref: {branch}"}
        packed = []
        for name, value in refs.items():
            if name == "HEAD" or value.startswith("ref: "):
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                (self.path / name).write_bytes(os.fsencode(f"{value}\n"))
            else:
                packed.append(f"{value} {name}\n")
        (self.path / "packed-refs").write_bytes(os.fsencode("".join(packed)))

    def _write_settings(self) -> None:
        checkout = self._start.checkout
        for folder, name in (
            (checkout.common_dir, "info/exclude"),
            (checkout.common_dir, "info/attributes"),
            (checkout.git_dir, "info/sparse-checkout"),
        ):
            with suppress(FileNotFoundError):
                shutil.copyfile(folder / name, self.path / name)
        # The config is included and not copied: it may hold a token, and a killed run leaves files.
        with (self.path / "config").open("ab") as config:
            for original in checkout.config_files:
                config.write(os.fsencode(f"[include]\npath = {config_string(str(original))}\n"))
            config.write(b"[core]\nbare = false\nfsmonitor = false\n")


def config_string(text: str) -> str:
    """Return the text quoted for a git config file."""
    return json.dumps(text, ensure_ascii=False)


def _stat_of_file(path: str) -> os.stat_result | None:
    """Return the status of a regular file, or None for anything else."""
    try:
        info = os.lstat(path)
    except OSError:
        return None
    return info if stat.S_ISREG(info.st_mode) else None
