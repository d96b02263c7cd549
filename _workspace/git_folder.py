"""The `.git` folder of a copied checkout."""

import json
import os
import shutil
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from parrot._workspace.repo import UNCONVERTED, borrowing_repo
from parrot._workspace.start import Start

_SHARED_FILES = ("info/exclude", "info/attributes")
_WORTH_A_WAIT = 5000


class GitFolder:
    def __init__(self, start: Start, root: Path) -> None:
        """Makes a repository with the start's history, refs, HEAD and index, and no files yet."""
        self.repo = borrowing_repo(root, start.checkout, start.head)
        self.path = root / ".git"
        self.stored: set[str] = set()
        """The absolute paths of the files that are byte for byte what the index holds."""
        self._remembered: dict[Path, tuple[bytes, int]] = {}
        self._write_refs(start)
        self._write_settings(start)
        self.repo("read-tree", start.head)
        # Removals come first, since a removed file may have stood where a folder is now.
        entries = sorted(f"{entry}\t{path}" for path, entry in start.staged.items() if entry)
        if entries:
            listed = os.fsencode("\0".join([*entries, ""]))
            self.repo("update-index", "-z", "--index-info", stdin=listed)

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
        if len(files) > _WORTH_A_WAIT:
            # Every git command reads the files that were written in the same second as the index.
            time.sleep(1.02 - time.time() % 1)
            os.utime(self.path / "index")

    def remember(self) -> None:
        files = (path for path in self.path.rglob("*") if path.is_file())
        self._remembered = {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}

    def reset(self) -> None:
        """Undo what a check has done here since `remember`, such as making a tag."""
        shutil.rmtree(self.path, ignore_errors=True)
        for name in ("objects", "refs"):
            (self.path / name).mkdir(parents=True, exist_ok=True)
        for path, (content, modified) in self._remembered.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            # git compares the index's own timestamp with the files', to know which to read again.
            os.utime(path, ns=(modified, modified))

    def _write_refs(self, start: Start) -> None:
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

    def _write_settings(self, start: Start) -> None:
        checkout = start.checkout
        originals = {name: checkout.common_dir / name for name in _SHARED_FILES}
        originals["info/sparse-checkout"] = checkout.git_dir / "info/sparse-checkout"
        for name, original in originals.items():
            with suppress(FileNotFoundError):
                shutil.copyfile(original, self.path / name)
        # Included and not copied, because it may hold a token, and a killed run leaves its copy.
        with (self.path / "config").open("ab") as config:
            for original in checkout.config_files:
                quoted = json.dumps(str(original), ensure_ascii=False)
                config.write(os.fsencode(f"[include]\npath = {quoted}\n"))
            config.write(b"[core]\nbare = false\nfsmonitor = false\n")
