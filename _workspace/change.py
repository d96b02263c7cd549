"""Hold a fix as data, combine fixes, and turn them into git's trees and patches and back."""

import difflib
import os
import tempfile
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from parrot._base.errors import Refused
from parrot._workspace.repo import SUBMODULE, Entry, GitError, Repo

MAX_PATCH_BYTES = 5 * 2**20
_MAX_WRITTEN_BYTES = 32 * 2**20


@dataclass(frozen=True)
class File:
    mode: str
    data: bytes


@dataclass(frozen=True)
class Change:
    """A file before and after, or None where it is absent. Its path starts at the repository."""

    path: str
    before: File | None
    after: File | None

    @cached_property
    def old(self) -> str:
        return self.before.data.decode("utf-8-sig", errors="replace") if self.before else ""

    @cached_property
    def new(self) -> str:
        return self.after.data.decode("utf-8-sig", errors="replace") if self.after else ""

    @property
    def is_python(self) -> bool:
        first_line = self.old.partition("\n")[0]
        is_a_script = first_line.startswith("#!") and "python" in first_line
        return is_a_script or self.path.endswith((".py", ".pyi"))

    @cached_property
    def line_counts(self) -> tuple[int, int]:
        """Return the numbers of added and of removed lines."""
        matcher = difflib.SequenceMatcher(
            None, self.old.splitlines(keepends=True), self.new.splitlines(keepends=True)
        )
        edits = [codes for codes in matcher.get_opcodes() if codes[0] != "equal"]
        return sum(e[4] - e[3] for e in edits), sum(e[2] - e[1] for e in edits)

    @property
    def fewest_changed_lines(self) -> int:
        """Return the number of added and removed lines, without those that only move."""
        old, new = Counter(self.old.splitlines()), Counter(self.new.splitlines())
        return (old - new).total() + (new - old).total()


type Fix = tuple[Change, ...]


def joined(*fixes: Fix) -> Fix:
    """Return one fix that does all of these, each to the files as the one before left them."""
    by_path: dict[str, Change] = {}
    for change in (change for fix in fixes for change in fix):
        before = by_path.get(change.path, change).before
        by_path[change.path] = Change(change.path, before, change.after)
    return tuple(each for _, each in sorted(by_path.items()) if each.before != each.after)


def between(one: Fix, other: Fix) -> Fix:
    """Return the changes from the result of one fix to that of another fix to the same files."""
    undone = tuple(Change(change.path, change.after, change.before) for change in one)
    return joined(undone, other)


def with_moves_joined(changes: Iterable[Change]) -> Fix:
    """Join each deleted file and a new one with most of its lines into one change."""
    by_path = {change.path: change for change in changes}
    added = {path: set(c.new.splitlines()) for path, c in by_path.items() if not c.before}
    for gone in [change for change in by_path.values() if not change.after]:
        lines = set(gone.old.splitlines())
        shared, path = max(
            ((len(lines & new), path) for path, new in added.items()), default=(0, "")
        )
        if 2 * shared > len(lines):
            by_path[path] = Change(path, gone.before, by_path[path].after)
            del by_path[gone.path], added[path]
    return tuple(by_path.values())


def load_fix(repo: Repo, differences: Mapping[str, Sequence[Entry | None]]) -> Fix:
    """Read the files behind each path's entries, before and after."""
    entries = [entry for sides in differences.values() for entry in sides if entry]
    blobs = repo.blobs(entry.sha for entry in entries if entry.mode != SUBMODULE)

    def file(entry: Entry | None) -> File | None:
        return File(entry.mode, blobs.get(entry.sha, b"")) if entry else None

    return tuple(
        Change(path, file(old), file(new)) for path, (old, new) in sorted(differences.items())
    )


def as_committed(repo: Repo, head: str, fix: Fix) -> Fix:
    """Return the fix with the line endings that git stores, where the checkout converts them."""

    def clean(path: str, file: File | None) -> File | None:
        if file is None or b"\r\n" not in file.data or b"\r\n" in (repo.read(head, path) or b""):
            return file
        sha = repo("hash-object", "-w", "--stdin", f"--path={path}", stdin=file.data)
        return File(file.mode, repo.content("blob", sha))

    cleaned = (Change(c.path, clean(c.path, c.before), clean(c.path, c.after)) for c in fix)
    return tuple(change for change in cleaned if change.before != change.after)


def moved_to(repo: Repo, fix: Fix, commit: str) -> tuple[Fix, list[str]]:
    """Return the same edits on another commit, and the paths whose edits do not fit there.

    This is what keeps uncommitted work and the base branch's changes out of a fix PR.
    """
    there = _files_of(repo, fix, commit)
    moved, left_out = [], []
    for change in fix:
        found = there.get(change.path)
        if found == change.before:
            moved.append(change)
            continue
        merged = found and _merge_committed_lines(repo, found, change)
        if merged and merged != found:
            moved.append(Change(change.path, found, merged))
        else:
            left_out.append(change.path)
    return tuple(moved), left_out


def rebased(repo: Repo, fix: Fix, tree: str, *flags: str) -> tuple[Fix, list[str]]:
    """Return what remains to be done of a fix in another tree, and the paths that conflict.

    The flags are those of `git merge-file`.
    """
    there = _files_of(repo, fix, tree)
    changes, conflicts = [], []
    for change in fix:
        found = there[change.path]
        change = _with_line_endings_of(found, change)
        if found in (change.before, change.after):
            changes.append(Change(change.path, found, change.after))
        elif found and (merged := merge(repo, found, change, *flags)):
            changes.append(Change(change.path, found, merged))
        else:
            conflicts.append(change.path)
    return tuple(change for change in changes if change.before != change.after), conflicts


def combined(repo: Repo, one: Fix, other: Fix) -> Fix | None:
    """Merge two fixes that start from the same files. Return None if they conflict."""
    by_path = {change.path: change for change in one}
    for change in other:
        first = by_path.setdefault(change.path, change)
        if first.after != change.after:
            merged = first.after and merge(repo, first.after, change)
            if not merged:
                return None
            by_path[change.path] = Change(change.path, first.before, merged)
    return tuple(change for _, change in sorted(by_path.items()))


def _files_of(repo: Repo, fix: Fix, tree: str) -> dict[str, File | None]:
    """Return what a tree has at each path that the fix changes."""
    if not fix:
        return {}
    entries = repo.entries(tree, os.path.commonpath([change.path for change in fix]))
    present = {change.path: (entries.get(change.path), None) for change in fix}
    return {change.path: change.before for change in load_fix(repo, present)}


def _with_line_endings_of(found: File | None, change: Change) -> Change:
    """Convert a change to CRLF if the file has it. Commits, and so fixes, may have LF there."""
    sides = change.before, change.after
    if not found or b"\r\n" not in found.data or any(s and b"\r\n" in s.data for s in sides):
        return change
    before, after = (s and File(s.mode, s.data.replace(b"\n", b"\r\n")) for s in sides)
    return Change(change.path, before, after)


def difference(repo: Repo, old: str, new: str, folder: str = ".") -> Fix:
    """Return the changes from one tree to another within a folder, apart from submodules."""
    wanted = {
        path: sides
        for path, sides in repo.differences(old, new).items()
        if is_within(path, folder) and not any(side and side.mode == SUBMODULE for side in sides)
    }
    return load_fix(repo, wanted)


def is_within(path: str, folder: str) -> bool:
    return folder == "." or path.startswith(f"{folder}/")


def merge(repo: Repo, found: File, change: Change, *flags: str) -> File | None:
    """Make the change to another version of its file. Return None if they conflict."""
    if not change.before or not change.after:
        return None
    with tempfile.TemporaryDirectory(prefix="parrot-merge-") as folder:
        paths = [Path(folder, name) for name in ("ours", "base", "theirs")]
        for path, file in zip(paths, (found, change.before, change.after), strict=True):
            path.write_bytes(file.data)
        try:
            data = repo.raw("merge-file", "--stdout", *flags, *map(str, paths))
        except GitError:  # a conflict, or a binary file
            return None
    return File(found.mode if change.before.mode == change.after.mode else change.after.mode, data)


def _merge_committed_lines(repo: Repo, found: File, change: Change) -> File | None:
    """Merge a change into a commit's file, without the edits to lines that the commit lacks."""
    merged = merge(repo, found, change, "--ours")
    if not merged or not change.before:
        return None
    uncommitted = set(change.before.data.splitlines()) - set(found.data.splitlines())
    if any(line.strip() for line in uncommitted.intersection(merged.data.splitlines())):
        return None  # the fix moved such a line, which a merge takes for a new one
    return merged


def tree_with(repo: Repo, base: str | None, files: Mapping[str, File | None]) -> str:
    """Write the base tree with these files in it, or without them where they are None."""
    entries = {p: Entry(f.mode, repo.store(f.data)) if f else None for p, f in files.items()}
    return repo.tree(base, entries)


def applied(repo: Repo, fix: Fix, commit: str) -> str:
    """Write the tree of a commit or a snapshot with the fix in it, and return its id."""
    if not fix:
        return repo.tree_of(commit)
    return tree_with(repo, commit, {change.path: change.after for change in fix})


def to_patch(repo: Repo, fix: Fix) -> bytes:
    """Return a patch for `git apply` at the repository root."""
    if not fix:
        return b""
    old = tree_with(repo, None, {change.path: change.before for change in fix})
    new = tree_with(repo, None, {change.path: change.after for change in fix})
    return repo.raw("diff-tree", "-p", "--binary", "-M", "--no-ext-diff", "--no-textconv", old, new)


def from_patch(repo: Repo, patch: bytes, commit: str) -> Fix:
    """Return what a patch really does to a commit, whatever its headers claim."""
    with repo.scratch_index(commit) as index:
        try:
            repo("apply", "--cached", "--whitespace=nowarn", stdin=patch, index=index)
        except GitError as error:
            raise Refused(f"the patch does not apply to {commit[:12]}: {error}") from None
        old, new = repo.entries(commit), repo.entries(repo("write-tree", index=index))
    added = {e.sha for path, e in new.items() if old.get(path) != e and e.mode != SUBMODULE}
    sizes = repo("cat-file", "--batch-check=%(objectsize)", stdin="\n".join(added).encode())
    if sum(map(int, sizes.split())) > _MAX_WRITTEN_BYTES:  # a small binary patch can inflate
        raise Refused(f"the patch writes more than {_MAX_WRITTEN_BYTES // 2**20} MiB")
    paths = (path for path in old.keys() | new.keys() if old.get(path) != new.get(path))
    return load_fix(repo, {path: (old.get(path), new.get(path)) for path in paths})
