"""Turn a fix into git's trees and patches, and back."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from parrot._base.errors import Refused
from parrot._workspace.change import Change, File, Fix
from parrot._workspace.repo import SUBMODULE, Entry, GitError, Repo

_MAX_WRITTEN_BYTES = 32 * 2**20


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
    """The fix with the line endings that git stores, where the checkout converts them."""

    def clean(path: str, file: File | None) -> File | None:
        if file is None or b"\r\n" not in file.data or b"\r\n" in (repo.read(head, path) or b""):
            return file
        return File(file.mode, repo.raw("cat-file", "blob", repo.store(file.data, as_path=path)))

    cleaned = (Change(c.path, clean(c.path, c.before), clean(c.path, c.after)) for c in fix)
    return tuple(change for change in cleaned if change.before != change.after)


def moved_to(repo: Repo, fix: Fix, commit: str) -> tuple[Fix, list[str]]:
    """The same edits on another commit, and the paths whose edits do not fit there.

    This is what keeps uncommitted work and the base branch's changes out of a fix PR.
    """
    there = _files_of(repo, fix, commit)
    moved, left_out = [], []
    for change in fix:
        found = there.get(change.path)
        if found == change.before:
            moved.append(change)
        elif found and (merged := _merge_committed_lines(repo, found, change)) and merged != found:
            moved.append(Change(change.path, found, merged))
        else:
            left_out.append(change.path)
    return tuple(moved), left_out


def rebased(repo: Repo, fix: Fix, tree: str, *flags: str) -> tuple[Fix, list[str]]:
    """What remains to be done of a fix in another tree, and the paths in which it conflicts.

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


def side_by_side(repo: Repo, one: Fix, other: Fix) -> Fix | None:
    """Two fixes to the same files, as one. None if they conflict."""
    by_path = {change.path: change for change in one}
    for change in other:
        first = by_path.setdefault(change.path, change)
        if first.after != change.after:
            if not first.after or not (merged := merge(repo, first.after, change)):
                return None
            by_path[change.path] = Change(change.path, first.before, merged)
    return tuple(change for _, change in sorted(by_path.items()))


def _files_of(repo: Repo, fix: Fix, tree: str) -> dict[str, File | None]:
    entries = repo.entries(tree, os.path.commonpath([change.path for change in fix] or [""]))
    present = {change.path: (entries.get(change.path), None) for change in fix}
    return {change.path: change.before for change in load_fix(repo, present)}


def _with_line_endings_of(found: File | None, change: Change) -> Change:
    """A checkout can have CRLF where commits, and so fixes, have LF."""
    sides = change.before, change.after
    if not found or b"\r\n" not in found.data or any(s and b"\r\n" in s.data for s in sides):
        return change
    before, after = (s and File(s.mode, s.data.replace(b"\n", b"\r\n")) for s in sides)
    return Change(change.path, before, after)


def difference(repo: Repo, old: str, new: str, folder: str = ".") -> Fix:
    """What leads from one tree to another within a folder, apart from submodules."""
    wanted = {
        path: sides
        for path, sides in repo.differences(old, new).items()
        if is_within(path, folder) and not any(side and side.mode == SUBMODULE for side in sides)
    }
    return load_fix(repo, wanted)


def is_within(path: str, folder: str) -> bool:
    return folder == "." or path.startswith(f"{folder}/")


def merge(repo: Repo, found: File, change: Change, *flags: str) -> File | None:
    """The change made to another version of its file. None if both changed the same lines."""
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
    """Where an edit is to lines that the commit lacks, the commit's lines stand."""
    merged = merge(repo, found, change, "--ours")
    if not merged or not change.before:
        return None
    uncommitted = set(change.before.data.splitlines()) - set(found.data.splitlines())
    if any(line.strip() for line in uncommitted.intersection(merged.data.splitlines())):
        return None  # the fix moved such a line, which a merge takes for a new one
    return merged


def tree_with(repo: Repo, base: str | None, files: Mapping[str, File | None]) -> str:
    entries = {p: Entry(f.mode, repo.store(f.data)) if f else None for p, f in files.items()}
    return repo.tree(base, entries)


def applied(repo: Repo, fix: Fix, commit: str) -> str:
    """The tree of a commit, or a tree, with the fix in it."""
    if not fix:
        return repo.tree_of(commit)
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
    if sum(map(int, sizes.split())) > _MAX_WRITTEN_BYTES:  # a small binary patch can inflate
        raise Refused(f"the patch writes more than {_MAX_WRITTEN_BYTES // 2**20} MiB")
    paths = (path for path in old.keys() | new.keys() if old.get(path) != new.get(path))
    return load_fix(repo, {path: (old.get(path), new.get(path)) for path in paths})
