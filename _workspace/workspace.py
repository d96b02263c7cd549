"""The private copy in which everything after the first tox run happens.

    scratch/copy/...        the checkout with a .git of its own, and its siblings, laid out as found
    scratch/checkpoints     the repository behind snapshots and stashes, where fix commits are made
    scratch/head            for a while, a second such folder in which the PR's head is checked
    scratch/sandbox         the home and the temporary folder of confined code
    scratch/tools           what the charm's tools write outside the copy
    scratch/spares          the files outside the charm that git could not give back

Snapshots hold only the charm's folder, so their cost does not grow with the repository. The rest
of the copy is put back before each tox run.

Both repositories borrow the checkout's objects, and add theirs to the scratch folder.
"""

import os
import shutil
import tempfile
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from parrot._base.signals import uninterrupted
from parrot._workspace.change import Fix
from parrot._workspace.checkpoints import Checkpoints, Tree
from parrot._workspace.copier import Copier
from parrot._workspace.fix import applied, as_committed, load_fix, rebased
from parrot._workspace.outside import Outside
from parrot._workspace.repo import Repo
from parrot._workspace.start import Start
from parrot._workspace.surroundings import find_surroundings
from parrot._workspace.virtualenvs import copy_virtualenv, remove, remove_leavings, remove_quickly


@dataclass(frozen=True)
class Commit:
    sha: str


type Version = Tree | Commit
"""What a check can be run on: a snapshot of the charm, or a commit of the repository."""


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    folder = tempfile.TemporaryDirectory(
        prefix="parrot-scratch-", dir=parent, ignore_cleanup_errors=True
    )
    try:
        yield Path(folder.name).resolve()
    finally:
        with uninterrupted():
            remove_quickly(list(Path(folder.name).glob("*")))
            folder.cleanup()  # which also takes what is in a read-only folder


class Workspace:
    """Paths that go in and out as strings are relative to the repository's root."""

    def __init__(
        self,
        start: Start,
        charm_path: Path,
        scratch: Path,
        environ: Mapping[str, str],
        spare: Collection[Path] = (),
        *,
        with_siblings: bool = True,
    ) -> None:
        """Makes the copy. `spare` names parrot's own files, which are left out of it."""
        self.start, self.scratch = start, scratch
        began = time.monotonic()
        root = start.checkout.root
        around = find_surroundings(start, charm_path, environ)
        if not with_siblings:
            around = replace(around, siblings=[])
        spared = [*spare, scratch]
        copier = Copier(around.top, scratch / "copy", charm_path, start.time_ns, spared, environ)
        changed = copier.copy_checkout(start)
        for sibling in around.siblings:
            copier.copy_tree(sibling)
        self.moves = {path: copier.twin(path) for path in (root, *around.siblings)}
        """The checkout and its siblings, each with its copy."""
        copier.relink(self.moves)

        self.top, self.original_top = copier.target, around.top
        self.root, self.charm_path = copier.twin(root), copier.twin(charm_path)
        self.uncommitted_inputs, self.too_large = copier.uncommitted, copier.too_large
        self.doubtful_inputs, self.left_out_as_new = copier.doubtful, copier.newer
        self.was_ever_changed = False
        self._git = Repo(self.root)
        self._charm_prefix = copier.prefix(charm_path).removeprefix(copier.prefix(root))
        self._folders = [copier.twin(f) for f in copier.folders if f.is_relative_to(charm_path)]
        self._git_folders = copier.git_folders
        self._nested = tuple(
            f"{path.relative_to(root)}/" for path in copier.checkouts if path.is_relative_to(root)
        )
        inside = (path for path in copier.uncommitted if path.is_relative_to(root))
        others = {str(path.relative_to(root)) for path in inside}.difference(start.edited)
        listed = self._git.names("ls-files", "-z", "-o", "--exclude-standard") if others else []
        self._untracked = {path for path in listed if not path.endswith("/")}
        self._ignored = others - self._untracked
        self.changed_since_start = [path for path in changed if not self.is_input(path)]
        """Files that the first run, or a person, has changed in the checkout."""

        used = [path for path in copier.virtualenvs if path.name in around.virtualenv_names]
        for virtualenv in used:
            twin = copier.twin(virtualenv)
            copy_virtualenv(virtualenv, twin, {virtualenv.resolve(): twin} | self.moves)
        # `uv run` makes a .venv beside the nearest project, and need not do so for every run.
        projects = (path for path in (charm_path, *charm_path.parents) if path.is_relative_to(root))
        self._virtualenvs = {
            copier.twin(path) for path in (*used, *(p / ".venv" for p in projects))
        }
        for folder in copier.folders:
            _make_folder(copier.twin(folder))
        self._outside = Outside(
            self.top, [self.charm_path, *self._virtualenvs], self._git_folders, scratch / "spares"
        )

        self.checkpoints = Checkpoints(
            self.root, self._charm_prefix, scratch / "checkpoints", start.checkout, start.head
        )
        self._charm_files = copier.files_in(charm_path, relative_to=root)
        kept = (path for path in self._virtualenvs if path.is_relative_to(self.root))
        self.as_found = self.checkpoints.begin(
            self._charm_files,
            (str(path.relative_to(self.root)) for path in (self.charm_path / ".tox", *kept)),
        )
        """The snapshot of the charm as it was before the first run."""
        self.origin = self.as_found
        """The snapshot that healing starts from, and that a fix is measured against."""
        self.repo = self.checkpoints.repo
        """Has the checkout's history. Fixes become trees, patches and commits in it."""
        self._work = self.repo.store_files(
            self.uncommitted & copier.files_in(root, relative_to=root)
        )
        self.seconds_to_copy = time.monotonic() - began

    @property
    def uncommitted(self) -> set[str]:
        """The paths in which the person's work differs from HEAD."""
        return {*self.start.staged, *self.start.edited, *self._untracked}

    @property
    def git_folders(self) -> list[Path]:
        return [each.path for each in self._git_folders]

    def is_input(self, path: str) -> bool:
        """Whether it is there only to be read: no commit of this repository would hold it."""
        return path in self._ignored or path.startswith(self._nested)

    def is_ignored(self, path: str) -> bool:
        """Whether a file there would be left out of a fix."""
        if self.is_input(path) or not path.startswith(self._charm_prefix):
            return True
        if path in self._charm_files:
            return False
        return self.repo.is_ignored(path) or self._git.is_ignored(path)

    def build_on(self, fix: Fix) -> Fix:
        """Make the origin the charm as it was found, plus those of these changes that fit.

        Returns them as git would store them.
        """
        own = tuple(change for change in fix if change.path.startswith(self._charm_prefix))
        origin = applied(self.repo, rebased(self.repo, own, self.as_found)[0], self.as_found)
        if origin != self.origin:
            self.origin = origin
            self.checkpoints.set_origin(origin)
        self.restore(origin)
        return as_committed(self._git, self.start.head, self.fix(self.as_found, origin))

    def snapshot(self) -> Tree:
        """The charm's files as they are now. Edits to its inputs are undone first."""
        tree = self.checkpoints.snapshot()
        strays = {
            path: sides[0]
            for path, sides in self.checkpoints.differences(self.origin, tree).items()
            if self.is_input(path)
        }
        if strays:
            tree = self.repo.tree(tree, strays)
            self.restore(tree)
        self.was_ever_changed |= tree != self.origin
        return tree

    def restore(self, tree: Tree) -> None:
        """Put a snapshot back, and remove everything else in the charm but virtualenvs."""
        self.checkpoints.restore(tree)
        for folder in self._folders:
            _make_folder(folder)

    def mixed(self, tree: Tree, other: Tree, taken: Callable[[str], bool]) -> Tree:
        """The one snapshot, with the chosen paths as they are in the other."""
        entries = {
            path: sides[1]
            for path, sides in self.checkpoints.differences(tree, other).items()
            if taken(path)
        }
        return self.repo.tree(tree, entries) if entries else tree

    def fix(self, before: Tree, after: Tree) -> Fix:
        return load_fix(self.repo, self.checkpoints.differences(before, after))

    def fix_to_commit(self, tree: Tree) -> Fix:
        """The change from the origin to a snapshot, with the line endings that git would store."""
        return as_committed(self._git, self.start.head, self.fix(self.origin, tree))

    def tree_as_tested(self) -> str:
        """HEAD's tree with the uncommitted work in it, and none of the inputs."""
        if work := {path: self._work.get(path) for path in self.uncommitted}:
            return self.repo.tree(self.start.head, work)
        return self.repo.tree_of(self.start.head)

    def prepare(self, version: Version, lender: "Workspace | None" = None) -> None:
        """Make the copy a fresh checkout of the version, with the inputs in place.

        `lender` is another copy, if the version is a commit that only its `repo` has.
        """
        for git_folder in self._git_folders:
            git_folder.reset()
        self._outside.reset()
        for folder in self._virtualenvs:
            if (folder / "pyvenv.cfg").is_file() and not folder.is_symlink():
                remove_leavings(folder, self.start.time_ns)
            else:
                remove(folder)
        if isinstance(version, Commit):
            self._check_out(version.sha, lender or self)
            return
        self.restore(version)
        # A check that ends in `git diff --exit-code` must not take the fix for its own edits.
        changed = self.checkpoints.differences(self.as_found, version)
        paths = changed.keys() - {*self.start.edited, *self._untracked}
        removed = {path for path in paths if not changed[path][1]}
        self._git.for_paths(removed, "update-index", "--force-remove")
        self._git.for_paths(paths - removed, "update-index", "--add", "--replace")

    def hold_the_history(self) -> None:
        """Until the next `prepare`, git works in a container that sees nothing but the copy."""
        self._git.maybe("repack", "-a", "-d", "-q")

    def variables(self, environ: Mapping[str, str]) -> dict[str, str]:
        """An environment in which paths into the checkout, as in PYTHONPATH, lead to the copy."""
        return {
            name: os.pathsep.join(map(self._in_the_copy, value.split(os.pathsep)))
            for name, value in environ.items()
            # uv would install the copy's source into the person's own virtualenv.
            if not (name == "UV_PROJECT_ENVIRONMENT" and value.startswith("/"))
        }

    def _in_the_copy(self, text: str) -> str:
        if not text.startswith("/"):
            return text
        path = Path(os.path.realpath(text))
        for original, copy in self.moves.items():
            if path.is_relative_to(original) and not path.is_relative_to(self.scratch):
                twin = copy / path.relative_to(original)
                return str(twin) if os.path.lexists(twin) else text
        return text

    def _check_out(self, commit: str, lender: "Workspace") -> None:
        self.restore(self.as_found)
        for path in self._untracked:
            (self.root / path).unlink(missing_ok=True)
        # The commit was fetched or made in the other repository.
        store = lender.scratch / "checkpoints"
        self._git_file("objects/info/alternates").write_text(f"{store / 'objects'}\n")
        with suppress(FileNotFoundError):
            shutil.copyfile(store / "shallow", self._git_file("shallow"))
        self._git.config = lender.repo.config
        self._git("checkout", "--quiet", "--force", "--no-recurse-submodules", "--detach", commit)

    def _git_file(self, name: str) -> Path:
        return self.root / ".git" / name


def _make_folder(folder: Path) -> None:
    """git keeps no empty folder, and a check may need one that a workflow made for it."""
    with suppress(FileExistsError, NotADirectoryError):
        folder.mkdir(parents=True, exist_ok=True)
