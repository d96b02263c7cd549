"""The `.git` folder of a copied checkout."""

import json
import os
import re
import shutil
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from parrot._base.redact import without_logins
from parrot._workspace.repo import UNCONVERTED, Repo, borrowing_repo
from parrot._workspace.start import Start
from parrot._workspace.virtualenvs import remove

_SHARED_FILES = ("info/exclude", "info/attributes")
_WORTH_A_WAIT = 5000
_HARMLESS_SETTING = re.compile(
    r"core\.(?!askpass|sshcommand|gitproxy|excludesfile|attributesfile|hookspath|worktree).*"
    r"|user\.(name|email)|init\.defaultbranch|extensions\.objectformat|(safe|diff|filter|branch)\..*"
    r"|(remote|submodule)\..*\.(url|fetch|active|promisor|partialclonefilter)"
)


def harmless_settings(folder: Path, *scope: str) -> bytes:
    """Return the git config that holds in a folder, as one file with no credential in it."""
    lines = []
    for item in Repo(folder).names("config", *scope, "--includes", "--list", "-z"):
        key, has_value, value = item.partition("\n")
        if _HARMLESS_SETTING.fullmatch(key):
            section, _, name = key.rpartition(".")
            section, _, subsection = section.partition(".")
            heading = f"{section} {_quoted(subsection)}" if subsection else section
            setting = f"{name} = {_quoted(value)}" if has_value else name
            lines.append(without_logins(f"[{heading}]\n{setting}\n"))
    return os.fsencode("".join(lines))


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


class SavedFolder:
    """A small folder, kept in memory so that it can be put back."""

    def __init__(self, path: Path) -> None:
        entries = sorted(path.rglob("*"))
        self._folders = [path, *filter(Path.is_dir, entries)]
        self._files = {file: _state(file) for file in filter(Path.is_file, entries)}

    def restore(self) -> None:
        """Write only the files that have changed, and follow no link that has appeared."""
        for folder in self._folders:
            if folder.is_symlink() or not folder.is_dir():
                remove(folder)
                folder.mkdir(parents=True)
            for entry in folder.iterdir():
                if entry not in self._files and entry not in self._folders:
                    remove(entry)
        for file, (content, modified) in self._files.items():
            with suppress(OSError):
                if not file.is_symlink() and file.is_file() and _state(file) == (content, modified):
                    continue
            remove(file)
            file.write_bytes(content)
            # git compares the index's own timestamp with the files', to know which to read again.
            os.utime(file, ns=(modified, modified))


def _state(file: Path) -> tuple[bytes, int]:
    return file.read_bytes(), file.stat().st_mtime_ns


class GitFolder:
    def __init__(self, start: Start, root: Path) -> None:
        """Makes a repository with the start's history, refs, HEAD and index, and no files yet."""
        self.repo = borrowing_repo(root, start.checkout, start.head)
        self.path = root / ".git"
        self.stored: set[str] = set()
        """The absolute paths of the files that are byte for byte what the index holds."""
        self._remembered: SavedFolder | None = None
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
        self._remembered = SavedFolder(self.path)

    def reset(self) -> None:
        """Undo what a check has done here since `remember`, such as making a tag."""
        if self._remembered:
            self._remembered.restore()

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
                config.write(os.fsencode(f"[include]\npath = {_quoted(str(original))}\n"))
            config.write(b"[core]\nbare = false\nfsmonitor = false\n")
