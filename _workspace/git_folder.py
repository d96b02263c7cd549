"""The `.git` folder of a copied checkout."""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path

from parrot._workspace.repo import borrowing_repo
from parrot._workspace.start import Start

_SHARED_FILES = ("info/exclude", "info/attributes")


class GitFolder:
    def __init__(self, start: Start, root: Path) -> None:
        """Makes a repository with the start's history, refs, HEAD and index, and no files yet."""
        self.repo = borrowing_repo(root, start.checkout, start.head)
        self._path = root / ".git"
        self._remembered: dict[Path, tuple[bytes, int]] = {}
        self._write_refs(start)
        self._write_settings(start)
        self.repo("read-tree", start.head)
        # Removals come first, since a removed file may have stood where a folder is now.
        entries = sorted(f"{entry}\t{path}" for path, entry in start.staged.items() if entry)
        if entries:
            listed = os.fsencode("\0".join([*entries, ""]))
            self.repo("update-index", "-z", "--index-info", stdin=listed)

    def remember(self) -> None:
        files = (path for path in self._path.rglob("*") if path.is_file())
        self._remembered = {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}

    def reset(self) -> None:
        """Undo what a check has done here since `remember`, such as making a tag."""
        shutil.rmtree(self._path, ignore_errors=True)
        for name in ("objects", "refs"):
            (self._path / name).mkdir(parents=True, exist_ok=True)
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
                (self._path / name).parent.mkdir(parents=True, exist_ok=True)
                (self._path / name).write_bytes(os.fsencode(f"{value}\n"))
            else:
                packed.append(f"{value} {name}\n")
        (self._path / "packed-refs").write_bytes(os.fsencode("".join(packed)))

    def _write_settings(self, start: Start) -> None:
        checkout = start.checkout
        originals = {name: checkout.common_dir / name for name in _SHARED_FILES}
        originals["info/sparse-checkout"] = checkout.git_dir / "info/sparse-checkout"
        for name, original in originals.items():
            with suppress(FileNotFoundError):
                shutil.copyfile(original, self._path / name)
        # Included and not copied, because it may hold a token, and a killed run leaves its copy.
        with (self._path / "config").open("ab") as config:
            for original in checkout.config_files:
                quoted = json.dumps(str(original), ensure_ascii=False)
                config.write(os.fsencode(f"[include]\npath = {quoted}\n"))
            config.write(b"[core]\nbare = false\nfsmonitor = false\n")
