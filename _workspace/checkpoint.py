"""The workspace of one recovery: checkpoints in `git stash`, and the way back from a kill."""

import json
import shlex
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Self

from parrot._base.console import count, say
from parrot._base.errors import Interrupted, ParrotError
from parrot._base.signals import uninterrupted
from parrot._workspace.checkout import Checkout, locked
from parrot._workspace.repo import SUBMODULE, Entry, GitError, Repo
from parrot._workspace.snapshot import FileState, Snapshot, WorkingTree, changed_paths

STASH_MESSAGE = "parrot-recovery"
_IN_PROGRESS = {
    "MERGE_HEAD": "a merge",
    "rebase-merge": "a rebase",
    "rebase-apply": "a rebase",
    "CHERRY_PICK_HEAD": "a cherry-pick",
    "REVERT_HEAD": "a revert",
}


def obstacle(checkout: Checkout | None) -> str | None:
    """Why nothing may be changed here, if there is a reason."""
    if checkout is None:
        return "the charm is not in a git repository; run `git init` and commit it"
    for marker, operation in _IN_PROGRESS.items():
        if (checkout.git_dir / marker).exists():
            return f"{operation} is in progress; finish or abort it"
    repo = Repo(checkout.root)
    if repo("ls-files", "--unmerged"):
        return "the index has unresolved conflicts; resolve them"
    if not repo.maybe("rev-parse", "--verify", "HEAD"):
        return "the repository has no commit yet; commit the charm"
    return None


class Workspace:
    """On exit the working tree is as it was found, or, unless a signal came, as `leave` says.

    Only what changes inside a `writing` block is parrot's work. `sweep` deals with the rest.
    """

    def __init__(
        self,
        checkout: Checkout,
        spare: Iterable[Path] = (),
        charm_dir: str = ".",
        keep: Callable[[str, bytes], None] = lambda *_: None,
    ) -> None:
        self.checkout = checkout
        self.repo = Repo(checkout.root)
        self.files = WorkingTree(self.repo, spare)
        self.head = self.repo("rev-parse", "HEAD")
        self.origin = self.files.snapshot()
        self.leave = self.origin
        self._charm_dir, self._keep = charm_dir, keep
        self._own = self.origin
        self._is_writing = False
        self._stashes: list[tuple[Snapshot, str]] = []
        self._written: dict[str, set[FileState | None]] = {}
        self._foreign: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if not self._stashes:
            return
        with uninterrupted():
            try:
                self.restore(self.origin if kind is Interrupted else self.leave)
            except (OSError, ParrotError) as error:
                stash = self._stashes[0][1]
                raise ParrotError(
                    f"could not put the working tree back ({error}). It is safe in the stash "
                    f"{stash[:12]}: remove the cause and run parrot again to restore it"
                ) from None
            _drop(self.repo, [sha for _, sha in self._stashes])
            self.checkout.journal.unlink(missing_ok=True)

    def checkpoint(self, snapshot: Snapshot) -> str:
        """Put a snapshot on the stash list until the run ends, and return its SHA."""
        for stashed, sha in self._stashes:
            if stashed == snapshot:
                return sha
        repo = self.repo
        entries: dict[str, Entry | None] = {
            path: None
            for path, entry in repo.entries(self.head).items()
            if entry.mode != SUBMODULE and not self.files.spares(path)
        }
        entries |= {path: state.entry for path, state in snapshot.items()}
        # Shaped like any stash. Its index side is HEAD's, since the real index is never touched.
        index = repo.commit(f"{self.head}^{{tree}}", [self.head], f"index on {STASH_MESSAGE}")
        sha = repo.commit(repo.tree(self.head, entries), [self.head, index], STASH_MESSAGE)
        with uninterrupted():
            self._stashes.append((snapshot, sha))
            self._write_journal()
            with _stash_lock(repo):
                repo("stash", "store", "--message", STASH_MESSAGE, sha)
        return sha

    def snapshot(self) -> Snapshot:
        """The tree as it was found, plus parrot's own changes."""
        if self._is_writing:
            self._adopt_changes()
        else:
            self.sweep()
        return self._own

    def restore(self, target: Snapshot, only: Callable[[str], bool] = lambda _: True) -> None:
        with uninterrupted(), self.writing():
            self.files.restore(target, lambda path: path not in self._foreign and only(path))

    @contextmanager
    def writing(self) -> Iterator[None]:
        if self._is_writing:
            yield
            return
        self.sweep()
        try:
            self._is_writing = True
            yield
        finally:
            with uninterrupted():
                self._is_writing = False
                self._adopt_changes()

    def sweep(self) -> None:
        """Undo what others have written into the charm, so that it is part of no fix.

        That is usually a check's by-product. It may be a person's work, which is why `keep` is
        handed each file before it goes. A change elsewhere is left for good.
        """
        with uninterrupted():
            now = self.files.snapshot()
            changed = set(changed_paths(self._own, now)) - self._foreign
            inside = {path for path in changed if Path(path).is_relative_to(self._charm_dir)}
            self._foreign |= changed - inside
            if inside:
                blobs = self.repo.blobs(now[path].sha for path in inside if path in now)
                for path in sorted(inside & now.keys()):
                    self._keep(path, blobs[now[path].sha])
                self.files.restore(self._own, lambda path: path not in self._foreign)

    def _adopt_changes(self) -> None:
        """Take the tree as it is for parrot's work, and say so in the journal."""
        current = dict(self.files.snapshot())
        for path in self._foreign:
            current.pop(path, None)
            if path in self.origin:
                current[path] = self.origin[path]
        self._own = current
        news = [
            path
            for path in changed_paths(self.origin, current)
            if current.get(path) not in self._written.setdefault(path, set())
        ]
        for path in news:
            self._written[path].add(current.get(path))
        if news and self._stashes:
            self._write_journal()

    @property
    def was_ever_changed(self) -> bool:
        return bool(self._written)

    def is_clean(self) -> bool:
        """Whether the run began on HEAD's tree exactly. Call it with the origin restored."""
        status = self.repo.names("status", "--porcelain", "-z", "--untracked-files=all")
        paths = {line[3:].rstrip("/") for line in status} - self.files.nested
        return all(map(self.files.spares, paths))

    def _write_journal(self) -> None:
        def encode(state: FileState | None) -> list[object] | None:
            return [state.sha, state.st_mode] if state else None

        journal = {
            "format": 1,
            "head": self.head,
            "stashes": [sha for _, sha in self._stashes],
            "files": {
                path: {"found": encode(self.origin.get(path)), "wrote": list(map(encode, states))}
                for path, states in self._written.items()
            },
        }
        draft = self.checkout.journal.with_suffix(".draft")
        try:
            draft.write_text(json.dumps(journal))
            draft.replace(self.checkout.journal)
        finally:
            draft.unlink(missing_ok=True)


def recover_killed_run(checkout: Checkout) -> None:
    """Undo what a killed run wrote. A file that anyone has changed since is left alone."""
    repo = Repo(checkout.root)
    try:
        journal = json.loads(checkout.journal.read_text())
        stash, *later = journal["stashes"]
        stashed = repo.entries(stash)
    except (ValueError, KeyError, TypeError, GitError):
        say(f"an earlier run was killed; look for {STASH_MESSAGE} in `git stash list`")
        checkout.journal.unlink()
        return
    files = WorkingTree(repo)
    current = files.snapshot()
    undo = {
        path: FileState(*record["found"]) if record["found"] else None
        for path, record in journal["files"].items()
        if current.get(path) in [FileState(*state) if state else None for state in record["wrote"]]
        and journal["head"] == repo.maybe("rev-parse", "HEAD")
    }
    with uninterrupted():
        files.restore({path: state for path, state in undo.items() if state}, undo.__contains__)
        current = files.snapshot()
        differing = [
            path
            for path, entry in stashed.items()
            if entry.mode != SUBMODULE
            and not files.spares(path)
            and (path not in current or current[path].entry != entry)
        ]
        _drop(repo, later if differing else [stash, *later])
        checkout.journal.unlink()
    say(f"an earlier run was killed; undid its changes to {count(len(undo), 'file')}")
    if differing:
        names = shlex.join(differing[:10])
        say(
            f"changed since that run began, and left as they are: {names}\n"
            f"to get the earlier versions back: git restore --source={stash[:12]} -- {names}\n"
            f"when you no longer need them, drop the stash named {STASH_MESSAGE}"
        )


def _stash_lock(repo: Repo) -> AbstractContextManager[bool]:
    """Worktrees share one stash list, whose entries can only be dropped by position."""
    return locked(repo.root / repo("rev-parse", "--git-path", "objects"))


def _drop(repo: Repo, shas: list[str]) -> None:
    with _stash_lock(repo):
        listed = repo("stash", "list", "--format=%H").split()
        for position in reversed(range(len(listed))):
            if listed[position] in shas:
                repo("stash", "drop", "--quiet", f"stash@{{{position}}}")
