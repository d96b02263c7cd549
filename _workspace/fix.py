"""A fix as data: the files before and after, and its forms as a patch, a tree and a folder."""

import difflib
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from parrot._base.errors import Refused
from parrot._workspace.repo import SUBMODULE, Entry, GitError, Repo
from parrot._workspace.snapshot import MAX_FILE_BYTES, Snapshot, changed_paths

MAX_PATCH_BYTES = 5 * 2**20


@dataclass(frozen=True)
class File:
    mode: str
    data: bytes


@dataclass(frozen=True)
class Change:
    """One path, relative to the repository. A side is None where the file does not exist."""

    path: str
    before: File | None
    after: File | None

    @cached_property
    def old(self) -> str:
        return self.before.data.decode("utf-8-sig", errors="replace") if self.before else ""

    @cached_property
    def new(self) -> str:
        return self.after.data.decode("utf-8-sig", errors="replace") if self.after else ""

    @cached_property
    def line_counts(self) -> tuple[int, int]:
        """Lines added and removed."""
        matcher = difflib.SequenceMatcher(None, self.old.splitlines(), self.new.splitlines())
        edits = [codes for codes in matcher.get_opcodes() if codes[0] != "equal"]
        return sum(e[4] - e[3] for e in edits), sum(e[2] - e[1] for e in edits)


type Fix = tuple[Change, ...]


def between(repo: Repo, before: Snapshot, after: Snapshot) -> Fix:
    paths = changed_paths(before, after)
    old, new = ({p: side[p].entry for p in paths if p in side} for side in (before, after))
    return _load(repo, old, new)


def _load(repo: Repo, old: Mapping[str, Entry], new: Mapping[str, Entry]) -> Fix:
    paths = sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path))
    entries = [side[path] for path in paths for side in (old, new) if path in side]
    blobs = repo.blobs(entry.sha for entry in entries if entry.mode != SUBMODULE)

    def file(entry: Entry | None) -> File | None:
        return File(entry.mode, blobs.get(entry.sha, b"")) if entry else None

    return tuple(Change(path, file(old.get(path)), file(new.get(path))) for path in paths)


def as_committed(repo: Repo, fix: Fix) -> Fix:
    """The fix with the line endings that git stores, where the checkout converts them."""

    def clean(path: str, file: File | None) -> File | None:
        if file is None or b"\r\n" not in file.data or b"\r\n" in (repo.read("HEAD", path) or b""):
            return file
        return File(file.mode, repo.raw("cat-file", "blob", repo.store(file.data, as_path=path)))

    cleaned = (Change(c.path, clean(c.path, c.before), clean(c.path, c.after)) for c in fix)
    return tuple(change for change in cleaned if change.before != change.after)


def moved_to(repo: Repo, fix: Fix, commit: str) -> tuple[Fix, list[str]]:
    """The same edits on another commit, and the paths whose edits do not fit there.

    This is what keeps uncommitted work and the base branch's changes out of a fix PR.
    """
    entries = repo.entries(commit)
    present = {change.path: entries[change.path] for change in fix if change.path in entries}
    there = {change.path: change.before for change in _load(repo, present, {})}
    moved, left_out = [], []
    for change in fix:
        found = there.get(change.path)
        if found == change.before:
            moved.append(change)
        elif found and (merged := _merge(repo, found, change)) and merged != found:
            moved.append(Change(change.path, found, merged))
        else:
            left_out.append(change.path)
    return tuple(moved), left_out


def _merge(repo: Repo, found: File, change: Change) -> File | None:
    if not change.before or not change.after:
        return None
    with tempfile.TemporaryDirectory(prefix="parrot-merge-") as folder:
        paths = [Path(folder, name) for name in ("ours", "base", "theirs")]
        for path, file in zip(paths, (found, change.before, change.after), strict=True):
            path.write_bytes(file.data)
        try:
            # Where an edit is to lines that the commit lacks, the commit's lines stand.
            data = repo.raw("merge-file", "--stdout", "--ours", *map(str, paths))
        except GitError:  # a binary file
            return None
    uncommitted = set(change.before.data.splitlines()) - set(found.data.splitlines())
    if any(line.strip() for line in uncommitted.intersection(data.splitlines())):
        return None  # the fix moved such a line, which a merge takes for a new one
    return File(found.mode if change.before.mode == change.after.mode else change.after.mode, data)


def tree_with(repo: Repo, base: str | None, files: Mapping[str, File | None]) -> str:
    entries = {p: Entry(f.mode, repo.store(f.data)) if f else None for p, f in files.items()}
    return repo.tree(base, entries)


def applied(repo: Repo, fix: Fix, commit: str) -> str:
    return tree_with(repo, commit, {change.path: change.after for change in fix})


def to_patch(repo: Repo, fix: Fix) -> bytes:
    """A patch for `git apply` at the repository root."""
    if not fix:
        return b""
    old = tree_with(repo, None, {change.path: change.before for change in fix})
    new = tree_with(repo, None, {change.path: change.after for change in fix})
    return repo.raw("diff-tree", "-p", "--binary", "-M", "--no-ext-diff", "--no-textconv", old, new)


def from_patch(repo: Repo, patch: bytes, commit: str) -> Fix:
    """What a patch really does to a commit, whatever its headers claim."""
    with repo.scratch_index(commit) as index:
        try:
            repo("apply", "--cached", "--whitespace=nowarn", stdin=patch, index=index)
        except GitError as error:
            raise Refused(f"the patch does not apply to {commit[:12]}: {error}") from None
        old, new = repo.entries(commit), repo.entries(repo("write-tree", index=index))
    added = {e.sha for path, e in new.items() if old.get(path) != e and e.mode != SUBMODULE}
    sizes = repo("cat-file", "--batch-check=%(objectsize)", stdin="\n".join(added).encode())
    if sum(map(int, sizes.split())) > MAX_FILE_BYTES:  # a small binary patch can inflate
        raise Refused(f"the patch writes more than {MAX_FILE_BYTES // 2**20} MiB")
    return _load(repo, old, new)


@contextmanager
def checked_out(repo: Repo, tree: str, commit: str, linked: Iterable[str]) -> Iterator[Path]:
    """A tree in a scratch repository, as a fresh clone has it, with some paths linked in."""
    with tempfile.TemporaryDirectory(prefix="parrot-head-", ignore_cleanup_errors=True) as folder:
        root = Path(folder).resolve() / repo.root.name
        repo("init", "--quiet", "--template=", str(root))
        objects = (repo.root / repo("rev-parse", "--git-path", "objects")).resolve()
        (root / ".git/objects/info/alternates").write_text(f"{objects}\n")
        (root / ".git/shallow").write_text(f"{commit}\n")
        scratch = Repo(root)
        scratch("update-ref", "--no-deref", "HEAD", commit)
        scratch("read-tree", "-u", "--reset", tree)
        for path in linked:
            link = root / path
            if link.is_dir() and not any(link.iterdir()):  # a submodule's placeholder
                link.rmdir()
            if not link.exists(follow_symlinks=False):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(repo.root / path)
        yield root
