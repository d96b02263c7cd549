"""Copy a checkout as it was at its Start, however it has changed since."""

import os
import shutil
import stat
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from parrot._base.errors import ParrotError
from parrot._workspace.checkout import Saved, Start, checkout_at, read_file, record_start, walk
from parrot._workspace.git_folder import GitFolder
from parrot._workspace.repo import SUBMODULE, Repo

MAX_INPUT_FILES, MAX_INPUT_BYTES = 100_000, 2**30
_CLOCK_SLACK_NS = 2 * 10**9  # the coarsest timestamps that a file system keeps


@dataclass
class Copier:
    """Copies paths below `source` to the same place below `target`, and lists what it found.

    The lists hold the paths of the originals.
    """

    source: Path
    target: Path
    charm_path: Path
    """The charm's files are always copied one by one, and so keep their timestamps."""
    since_ns: int
    """Whatever changed after this moment is not copied as it is now."""
    excluded: Collection[Path]
    """These files of parrot's own, such as an output folder's, are not copied."""
    environ: Mapping[str, str]

    files: set[str] = field(default_factory=set)
    """These files were copied one by one. Their names are relative to `source`."""
    folders: list[Path] = field(default_factory=list)
    """These folders belong in the copy even if they are empty."""
    checkouts: list[Path] = field(default_factory=list)
    """These are the submodules, and the other checkouts in or beside the main one."""
    virtualenvs: list[Path] = field(default_factory=list)
    """These virtualenvs were found and not copied."""
    uncommitted: list[Path] = field(default_factory=list)
    """No commit holds these files as they are. Ignored files are among them."""
    too_large: list[Path] = field(default_factory=list)
    doubtful: list[Path] = field(default_factory=list)
    """These files have changed since the start and were not saved, so the copy has the change."""
    newer: list[Path] = field(default_factory=list)
    """These files were left out as new. One that was replaced since the start looks the same."""
    git_folders: list[GitFolder] = field(default_factory=list)
    _listed_at_the_start: set[Path] = field(default_factory=set)
    _made_folders: set[str] = field(default_factory=set)

    def copy_of(self, path: Path) -> Path:
        return self.target / path.relative_to(self.source)

    def prefix(self, folder: Path) -> str:
        """Return what the names in `files` start with, for the files below a folder."""
        return "".join(f"{part}/" for part in folder.relative_to(self.source).parts)

    def files_in(self, folder: Path, *, relative_to: Path) -> set[str]:
        inner, outer = self.prefix(folder), self.prefix(relative_to)
        return {name.removeprefix(outer) for name in self.files if name.startswith(inner)}

    def copy_checkout(self, start: Start) -> list[str]:
        """Copy a checkout, and return its tracked and saved files that have changed since."""
        root = start.checkout.root
        git_folder = GitFolder(start, self.copy_of(root))
        # git does not report the files of a folder as deleted if a symlink loop has replaced it.
        links = tuple(f"{path}/" for path, f in start.saved.items() if stat.S_ISLNK(f.st_mode))
        submodules, unedited = [], {}
        for line in git_folder.repo.names("ls-files", "-z", "--stage"):
            path = line.partition("\t")[2]
            if line.startswith(SUBMODULE):
                submodules.append(root / path)
            elif path not in start.edited and not path.startswith(links):
                unedited[path] = line
        changed = self._copy_unedited(start, git_folder, unedited) + self._write_saved(start)
        intended = [path for path, entry in start.staged.items() if not entry]
        if intended:
            flags = ["--force", "--intent-to-add"]
            git_folder.repo("--literal-pathspecs", "add", *flags, "--", *intended)
        git_folder.save()
        self.git_folders.append(git_folder)
        configs = filter(Path.exists, start.checkout.config_files)
        self.doubtful += (path for path in configs if not self._is_old(path))

        unsaved = set(start.unsaved)
        if start.time_ns == self.since_ns:  # other checkouts are recorded later than the main one
            self._listed_at_the_start.update(root / entry for entry in unsaved)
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
            if is_wanted and self._name(path) not in self.files and not self._is_excluded(path):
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
        """Point absolute symlinks into the copied folders at the copy, so no write gets out."""
        copies = (f"{self.target}/{name}" for name in self.files)
        for link in map(Path, filter(os.path.islink, copies)):
            if link.readlink().is_absolute():
                target = Path(os.path.realpath(link.readlink()))
                if any(target.is_relative_to(folder) for folder in copied):
                    link.unlink()
                    link.symlink_to(self.copy_of(target))

    def _copy_unedited(
        self, start: Start, git_folder: GitFolder, index_lines: Mapping[str, str]
    ) -> list[str]:
        """Copy the files that matched the index at the start. Return those that have changed."""
        root = start.checkout.root
        prefix, charm = self.prefix(root), self.prefix(self.charm_path)
        outside = {p: line for p, line in index_lines.items() if not (prefix + p).startswith(charm)}
        rest = index_lines.keys() - git_folder.write_in_bulk(outside)
        sparse = rest.intersection(start.sparse)
        for path in rest - sparse:
            self._copy_file(prefix + path)
        git_folder.repo.for_paths(sparse, "update-index", "--skip-worktree")
        return self._undo_later_changes(root, git_folder.repo, rest - sparse)

    def _undo_later_changes(self, root: Path, copy: Repo, paths: Collection[str]) -> list[str]:
        """Have git write those of the files that have changed since the start, and return them."""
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

    def _write_saved(self, start: Start) -> list[str]:
        """Write the files that the start holds, and return those that have changed since."""
        changed = []
        for name, saved in (start.edited | start.saved).items():
            path = start.checkout.root / name
            if self._is_excluded(path):
                continue
            if saved:
                self._write(path, saved)
            if read_file(path) != saved:
                changed.append(name)
        return changed

    def _copy_unsaved_file(self, path: Path) -> None:
        if not self._is_old(path):
            # A new name changes its folder's timestamp.
            if path not in self._listed_at_the_start and not self._is_old(path.parent):
                self.newer.append(path)
                return
            self.doubtful.append(path)
        self._copy_file(self._name(path))
        self.uncommitted.append(path)

    def _copy_other_checkout(self, root: Path) -> None:
        """Copy a checkout that has no Start, without what is newer than the main one's."""
        checkout = checkout_at(root)
        if not checkout:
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

    def _copy_file(self, name: str) -> None:
        original, copy = f"{self.source}/{name}", f"{self.target}/{name}"
        if not os.path.lexists(original):  # its folder may even have become a symlink loop
            return
        # The original may vanish or become a folder at any moment.
        with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError):
            mode = os.lstat(original).st_mode
            if stat.S_ISREG(mode) or stat.S_ISLNK(mode):
                folder = copy.rpartition("/")[0]
                if folder not in self._made_folders:
                    Path(folder).mkdir(parents=True, exist_ok=True)
                    self._made_folders.add(folder)
                shutil.copy2(original, copy, follow_symlinks=False)
                self.files.add(name)

    def _write(self, path: Path, saved: Saved) -> None:
        copy = self.copy_of(path)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if stat.S_ISLNK(saved.st_mode):
            copy.symlink_to(os.fsdecode(saved.data))
        else:
            copy.write_bytes(saved.data)
            copy.chmod(stat.S_IMODE(saved.st_mode))
        self.files.add(self._name(path))
        self.uncommitted.append(path)

    def _is_old(self, path: Path, slack_ns: int = 0) -> bool:
        try:
            return path.lstat().st_ctime_ns < self.since_ns - slack_ns
        except OSError:
            return False

    def _is_excluded(self, path: Path) -> bool:
        return any(f"{path}/".startswith(f"{excluded}/") for excluded in self.excluded)

    def _name(self, path: Path) -> str:
        return str(path.relative_to(self.source))
