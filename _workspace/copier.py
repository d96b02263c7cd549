"""Copy a checkout as it stood at its Start, however it has changed since."""

import os
import shutil
import stat
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from parrot._base.errors import ParrotError
from parrot._workspace.bulk import write_in_bulk
from parrot._workspace.checkout import checkout_at
from parrot._workspace.git_folder import GitFolder
from parrot._workspace.repo import SUBMODULE, Repo
from parrot._workspace.start import Saved, Start, read_file, record_start, walk

MAX_INPUT_FILES, MAX_INPUT_BYTES = 100_000, 2**30
_CLOCK_SLACK_NS = 2 * 10**9  # the coarsest timestamps that a file system keeps


@dataclass
class Copier:
    """Copies paths below `source` to the same place below `target`, and lists what it copied.

    Those lists hold the originals' paths.
    """

    source: Path
    target: Path
    charm_path: Path
    """Its files are always copied one by one, and so keep their timestamps."""
    since_ns: int
    """Whatever changed after this moment is not copied as it is now."""
    spare: Collection[Path]
    """Parrot's own files, such as an output folder's."""
    environ: Mapping[str, str]
    files: set[str] = field(default_factory=set)
    """Relative to `source`, and without those that git wrote in bulk."""
    folders: list[Path] = field(default_factory=list)
    checkouts: list[Path] = field(default_factory=list)
    """Submodules, and other checkouts in or beside the main one."""
    virtualenvs: list[Path] = field(default_factory=list)
    """Those that were passed over."""
    uncommitted: list[Path] = field(default_factory=list)
    """The files that no commit holds as they are, ignored ones included."""
    too_large: list[Path] = field(default_factory=list)
    doubtful: list[Path] = field(default_factory=list)
    """Files that were there at the start and have changed, with no way back. The copy sees them."""
    newer: list[Path] = field(default_factory=list)
    """Files that were left out as new. One that was replaced since the start looks the same."""
    git_folders: list[GitFolder] = field(default_factory=list)
    _there_at_the_start: set[Path] = field(default_factory=set)
    _made_folders: set[str] = field(default_factory=set)

    def twin(self, path: Path) -> Path:
        return self.target / path.relative_to(self.source)

    def prefix(self, folder: Path) -> str:
        """What the names in `files` start with, for those below a folder."""
        return "".join(f"{part}/" for part in folder.relative_to(self.source).parts)

    def files_in(self, folder: Path, *, relative_to: Path) -> set[str]:
        inner, outer = self.prefix(folder), self.prefix(relative_to)
        return {name.removeprefix(outer) for name in self.files if name.startswith(inner)}

    def copy_checkout(self, start: Start) -> list[str]:
        """Returns the tracked and the saved files that have changed since the start."""
        root = start.checkout.root
        git_folder = GitFolder(start, self.twin(root))
        copy = git_folder.repo
        submodules, unedited = [], {}
        for line in copy.names("ls-files", "-z", "--stage"):
            path = line.partition("\t")[2]
            if line.startswith(SUBMODULE):
                submodules.append(root / path)
            elif path not in start.edited:
                unedited[path] = line
        changed = self._copy_tracked(root, git_folder, unedited)
        for path, saved in (start.edited | start.saved).items():
            if self._is_spared(root / path):
                continue
            if saved:
                self._write(root / path, saved)
            if read_file(root / path) != saved:
                changed.append(path)
        if intended := [path for path, entry in start.staged.items() if not entry]:
            copy("--literal-pathspecs", "add", "--force", "--intent-to-add", "--", *intended)
        configs = filter(Path.exists, start.checkout.config_files)
        self.doubtful += (path for path in configs if not self._is_old(path))
        git_folder.remember()
        self.git_folders.append(git_folder)
        unsaved = set(start.unsaved)
        if start.time_ns == self.since_ns:
            self._there_at_the_start.update(root / entry for entry in unsaved)
        for entry in start.others:
            self.copy_tree(root / entry, with_files=entry in unsaved)
        for folder in submodules:
            self.folders.append(folder)
            self._copy_other_checkout(folder)
        return changed

    def copy_tree(self, top: Path, *, with_files: bool = True) -> None:
        """Copy what is below an untracked path, if it was there at the start."""
        found, size = [], 0
        for path, info in walk(top):
            is_wanted = with_files or stat.S_ISDIR(info.st_mode)
            if is_wanted and self._name(path) not in self.files and not self._is_spared(path):
                found.append((path, info))
                size += info.st_size
            if len(found) > MAX_INPUT_FILES or size > MAX_INPUT_BYTES:
                self.too_large.append(top)
                return
        for path, info in found:
            if not stat.S_ISDIR(info.st_mode):
                self._copy_unsaved_file(path)
            elif (path / "pyvenv.cfg").exists():
                self.virtualenvs.append(path)
            elif (path / ".git").exists():
                # The config is written when a checkout is made, and seldom afterwards.
                if path == top or self._is_old(path / ".git/config") or self._is_old(path):
                    self._copy_other_checkout(path)
            elif path == top or info.st_ctime_ns < self.since_ns:
                self.folders.append(path)

    def relink(self, copied: Collection[Path]) -> None:
        """Point absolute symlinks into what was copied at the copy, so no write gets through."""
        twins = (f"{self.target}/{name}" for name in self.files)
        for link in map(Path, filter(os.path.islink, twins)):
            if (target := link.readlink()).is_absolute():
                real = Path(os.path.realpath(target))
                if any(real.is_relative_to(folder) for folder in copied):
                    link.unlink()
                    link.symlink_to(self.twin(real))

    def _copy_unsaved_file(self, path: Path) -> None:
        if not self._is_old(path):
            # A new name changes its folder's timestamp.
            if path not in self._there_at_the_start and not self._is_old(path.parent):
                self.newer.append(path)
                return
            self.doubtful.append(path)
        self._copy_file(self._name(path))
        self.uncommitted.append(path)

    def _copy_other_checkout(self, root: Path) -> None:
        """Its start was not recorded, so what is newer than the main one's counts as absent."""
        if not (checkout := checkout_at(root)):
            return
        self.checkouts.append(root)
        try:
            now = record_start(checkout, root, self.environ)
        except ParrotError:  # it has no commit, or is in the middle of a merge
            for path in root.iterdir():
                if path.name != ".git":
                    self.copy_tree(path)
            return
        edited = {
            path: saved
            for path, saved in now.edited.items()
            if saved is None or self._is_old(root / path)
        }
        self.copy_checkout(now._replace(edited=edited, saved={}, unsaved=now.others))

    def _copy_tracked(
        self, root: Path, git_folder: GitFolder, entries: Mapping[str, str]
    ) -> list[str]:
        """For the files that matched the index at the start. Returns those that have changed."""
        prefix, charm = self.prefix(root), self.prefix(self.charm_path)
        plain = {p: line for p, line in entries.items() if not (prefix + p).startswith(charm)}
        rest = entries.keys() - write_in_bulk(root, git_folder, plain, self.since_ns)
        for path in rest:
            self._copy_file(prefix + path)
        # A sparse checkout lacks these files on purpose.
        skipped = (line[2:] for line in Repo(root).names("ls-files", "-z", "-t") if line[0] == "S")
        sparse = (path for path in skipped if path in rest and prefix + path not in self.files)
        git_folder.repo.for_paths(sparse, "update-index", "--skip-worktree")
        return self._roll_back(root, git_folder.repo, rest)

    def _roll_back(self, root: Path, copy: Repo, paths: Collection[str]) -> list[str]:
        """Take from git those of the files that have changed since the start."""
        copy.maybe("update-index", "-q", "--ignore-submodules", "--refresh")
        # An older file can differ too, under a filter, and is left so.
        recent = {path for path in paths if not self._is_old(root / path, _CLOCK_SLACK_NS)}
        if not recent:
            return []
        differing = copy.names("diff-files", "-z", "--name-only", "--ignore-submodules")
        changed = [path for path in differing if path in recent]
        copy.for_paths(changed, "checkout-index", "--force", "--index")
        self.files.update(self.prefix(root) + path for path in changed)
        return changed

    def _is_old(self, path: Path, slack_ns: int = 0) -> bool:
        try:
            return path.lstat().st_ctime_ns < self.since_ns - slack_ns
        except OSError:
            return False

    def _is_spared(self, path: Path) -> bool:
        return any(f"{path}/".startswith(f"{spared}/") for spared in self.spare)

    def _name(self, path: Path) -> str:
        return str(path.relative_to(self.source))

    def _copy_file(self, name: str) -> None:
        original, twin = f"{self.source}/{name}", f"{self.target}/{name}"
        if not os.path.lexists(original):  # its folder may even have become a symlink loop
            return
        # The original may vanish or become a folder at any moment.
        with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError):
            mode = os.lstat(original).st_mode
            if stat.S_ISREG(mode) or stat.S_ISLNK(mode):
                if (folder := twin.rpartition("/")[0]) not in self._made_folders:
                    Path(folder).mkdir(parents=True, exist_ok=True)
                    self._made_folders.add(folder)
                shutil.copy2(original, twin, follow_symlinks=False)
                self.files.add(name)

    def _write(self, path: Path, saved: Saved) -> None:
        twin = self.twin(path)
        twin.parent.mkdir(parents=True, exist_ok=True)
        if stat.S_ISLNK(saved.st_mode):
            twin.symlink_to(os.fsdecode(saved.data))
        else:
            twin.write_bytes(saved.data)
            twin.chmod(stat.S_IMODE(saved.st_mode))
        self.files.add(self._name(path))
        self.uncommitted.append(path)
