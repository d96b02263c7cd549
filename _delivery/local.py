"""Write a fix into the person's checkout: all of it, or nothing. No other code writes there."""

import os
import stat
from contextlib import ExitStack, suppress
from pathlib import Path

from parrot._base.signals import uninterrupted
from parrot._workspace.change import Change, File, Fix, merge
from parrot._workspace.checkout import Start
from parrot._workspace.repo import EXECUTABLE, FILE, Repo


class _Conflict(Exception):
    """The person has changed what the fix would."""


def why_not_here(start: Start, fix: Fix) -> str | None:
    """Return what the person has done since the start that rules out applying a fix, or None."""
    git = Repo(start.checkout.root)
    operation = start.checkout.operation_in_progress()
    if operation:
        return f"{operation} has begun"
    branch = git("branch", "--show-current")
    if not branch or branch != start.branch:
        # A branch that was made from the same work carries that work on.
        is_new = f"refs/heads/{branch}" not in start.refs
        if not is_new or git.maybe("merge-base", "--is-ancestor", start.head, "HEAD") is None:
            return f"the checkout has left {start.branch or start.head[:12]}"
    stash = git.resolve("refs/stash")
    if stash and stash != start.refs.get("refs/stash"):
        stashed = git.names("diff-tree", "-r", "-z", "--name-only", f"{stash}^", stash)
        both = [change.path for change in fix if change.path in stashed]
        if both:
            return f"edits to {', '.join(both[:10])} have been stashed"
    return None


def merged_paths(root: Path, fix: Fix) -> list[str]:
    """Return the files of an applied fix that also hold later edits."""
    return [change.path for change in fix if not _is_as(root / change.path, change.after)]


def apply_to_checkout(repo: Repo, root: Path, fix: Fix, rest_of_fix: Fix = ()) -> list[str]:
    """Write a fix, or write nothing and return the paths in which it conflicts with later edits.

    `rest_of_fix` leads to the same files from a state that the checkout may have reached by itself.
    """
    rest = {change.path: change for change in rest_of_fix}
    plan, conflicts = [], []
    for change in fix:
        try:
            found = _read(root / change.path)
            fixed = _fixed(repo, found, change, rest.get(change.path))
            plan.append(Change(change.path, found, fixed))
        except _Conflict:
            conflicts.append(change.path)
    return conflicts or _write(root, [change for change in plan if change.before != change.after])


def _read(path: Path) -> File | None:
    """Return a file, or None if it is absent. A symlink or a folder in the way is a conflict."""
    if Path(os.path.realpath(path)) != path or (path.exists() and not path.is_file()):
        raise _Conflict
    if any(folder.is_file() for folder in path.parents):
        raise _Conflict
    if not path.exists():
        return None
    return File(EXECUTABLE if path.stat().st_mode & stat.S_IXUSR else FILE, path.read_bytes())


def _fixed(repo: Repo, found: File | None, change: Change, rest: Change | None) -> File | None:
    """Return what the file that was found becomes, with any later edits merged in."""
    candidates = [change, rest] if rest else [change]
    if found == change.after or any(found == each.before for each in candidates):
        return change.after
    for each in candidates:
        merged = merge(repo, found, each) if found else None
        if merged:
            return merged
    raise _Conflict


def _write(root: Path, plan: list[Change]) -> list[str]:
    """Write all the files, or none and return those that have been edited meanwhile.

    Each is first written beside its place, so that a full disk changes none of them.
    """
    with uninterrupted(), ExitStack() as cleanup:
        drafts = {}
        for number, change in enumerate(plan):
            if change.after:
                path = root / change.path
                drafts[path] = path.with_name(f".parrot-{os.getpid()}-{number}")
                cleanup.callback(drafts[path].unlink, missing_ok=True)
                _write_draft(drafts[path], path, change.after)
        # The person may have saved again while the merges ran.
        late = [each.path for each in plan if not _is_as(root / each.path, each.before)]
        if late:
            return late
        for change in plan:
            path = root / change.path
            if change.after:
                drafts[path].replace(path)
            else:
                path.unlink()
    return []


def _is_as(path: Path, file: File | None) -> bool:
    with suppress(_Conflict):
        return _read(path) == file
    return False


def _write_draft(draft: Path, path: Path, file: File) -> None:
    """Write a file's draft with the permissions and the owner that it should have at `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft.write_bytes(file.data)
    mode = stat.S_IMODE((path if path.exists() else draft).stat().st_mode)
    if file.mode != EXECUTABLE:
        mode &= ~0o111
    elif not mode & stat.S_IXUSR:
        mode |= (mode & 0o444) >> 2  # whoever may read it may run it
    draft.chmod(mode)
    with suppress(OSError):  # a container's root must not take over the user's files
        owner = (path if path.exists() else path.parent).stat()
        os.chown(draft, owner.st_uid, owner.st_gid)
