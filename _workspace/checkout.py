"""Find the user's checkout, and record its state before a check's first run.

The record lets parrot copy the checkout afterwards as it was then. Every green run pays for it,
so it holds only what git cannot give back later: the files that differ from the index, and those
that git does not track. This module imports only the standard library.
"""

import os
import re
import stat
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from parrot._base import process
from parrot._base.errors import ParrotError
from parrot._base.text import one_line

REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
"""A git hook that starts parrot sets these, and they would point every git at the checkout."""
CACHES = (
    *(".tox", ".nox", "__pycache__", "*.pyc", ".*_cache", ".hypothesis"),
    *(".coverage", ".coverage.*", "coverage.xml"),
)
"""Tools leave these behind. Unless git tracks them, they are in no copy and no fix."""
_CACHE = re.compile("|".join(name.replace(".", r"\.").replace("*", ".*") for name in CACHES))
_IN_PROGRESS = {
    "MERGE_HEAD": "a merge",
    "rebase-merge": "a rebase",
    "rebase-apply": "a rebase",
    "CHERRY_PICK_HEAD": "a cherry-pick",
    "REVERT_HEAD": "a revert",
}
_STATUS = (
    *("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"),
    *("--untracked-files=no", "--ignore-submodules=all"),
)
_REFS = ("for-each-ref", "--format=%(refname) %(objectname) %(symref)")
_OTHERS = ("ls-files", "-z", "--others", "--directory")
_TAGGED = (*_OTHERS, "--cached", "-v")
"""This tags a file H if it is tracked, ? if not, and h, S or s if git overlooks its edits."""
_MAX_EDITED_BYTES = 64 * 2**20
_MAX_OTHER_FILES, _MAX_OTHER_BYTES = 500, 4 * 2**20


class Checkout(NamedTuple):
    root: Path
    git_dir: Path

    @property
    def common_dir(self) -> Path:
        """Return the folder of the objects, refs and config, which linked worktrees share."""
        pointer = self.git_dir / "commondir"
        if not pointer.is_file():
            return self.git_dir
        return (self.git_dir / os.fsdecode(pointer.read_bytes()).strip()).resolve()

    @property
    def config_files(self) -> list[Path]:
        return [self.common_dir / "config", self.git_dir / "config.worktree"]

    def operation_in_progress(self) -> str | None:
        """Return the name of an unfinished operation, such as "a merge"."""
        found = (name for marker, name in _IN_PROGRESS.items() if (self.git_dir / marker).exists())
        return next(found, None)

    def head(self, environ: Mapping[str, str]) -> str:
        """Return the commit that is checked out, or an empty string if git cannot name one."""
        try:
            stored = os.fsdecode((self.git_dir / "HEAD").read_bytes()).strip()
            if is_object_id(stored):  # HEAD is detached, as in the job for a pull request
                return stored
            return _git(self, environ, ["rev-parse", "--verify", "--quiet", "HEAD"])[0].strip()
        except (ParrotError, OSError):
            return ""


class Saved(NamedTuple):
    """A file's mode, with its bytes or its symlink's target."""

    st_mode: int
    data: bytes


class Start(NamedTuple):
    """The state of a checkout at one moment. Paths are relative to its root."""

    checkout: Checkout
    time_ns: int
    head: str
    branch: str
    """The branch is empty when HEAD is detached."""
    refs: dict[str, str]
    """Each full name maps to a sha, or to `ref: NAME` if the ref is symbolic."""
    staged: dict[str, str]
    """Each path that differs from HEAD in the index maps to `mode sha`, or "" after `add -N`."""
    edited: dict[str, Saved | None]
    """These files differ from the index. None stands for a deleted file."""
    others: list[str]
    """These paths are untracked or ignored. A folder stands for everything in it."""
    saved: dict[str, Saved]
    """These files among `others` fitted into a small budget."""
    unsaved: list[str]
    """These `others` did not fit, so only timestamps can tell which of their files are new."""
    sparse: list[str]
    """A sparse checkout leaves out these tracked files."""
    inputs: frozenset[str] = frozenset()
    """The charm's set-up wrote these files, and not the user. `with_inputs` fills this in."""


def checkout_at(folder: Path) -> Checkout | None:
    """Return the checkout whose root is this folder, if there is one."""
    marker = folder / ".git"
    if (marker / "HEAD").exists():
        return Checkout(folder, marker)
    if marker.is_file():  # a worktree or a submodule
        target = os.fsdecode(marker.read_bytes()).removeprefix("gitdir:").strip()
        return Checkout(folder, (folder / target).resolve())
    return None


def find_checkout(start: Path) -> Checkout | None:
    """Return the innermost checkout that holds a folder, if there is one."""
    return next(filter(None, map(checkout_at, (start, *start.parents))), None)


def record_start(checkout: Checkout | None, charm_path: Path, environ: Mapping[str, str]) -> Start:
    """Record the checkout's state. Raise ParrotError if parrot could not heal from that state."""
    if checkout is None:
        raise ParrotError("the charm is not in a git repository; run `git init` and commit it")
    if operation := checkout.operation_in_progress():
        raise ParrotError(f"{operation} is in progress; finish or abort it")
    now, root = time.time_ns(), checkout.root
    status, refs, tagged = process.side_by_side(
        lambda args: _git(checkout, environ, args), [_STATUS, _REFS, _TAGGED]
    )
    tags = {line[2:]: line[0] for line in tagged if line[0] != "H"}
    skipped = (path for path, tag in tags.items() if tag in "Ss")
    sparse = {path for path in skipped if not os.path.lexists(f"{root}/{path}")}
    overlooked = [path for path, tag in tags.items() if tag != "?" and path not in sparse]
    if overlooked:
        status = _status_including(overlooked, checkout, environ)
    head, branch = _head_and_branch(status)
    staged, edited = _staged_and_edited(status, root)
    others = [path.rstrip("/") for path, tag in tags.items() if tag == "?"]
    # `ls-files` leaves out a folder that has taken the place of a tracked file.
    others += (path for path, file in edited.items() if not file and (root / path).is_dir())
    saved, unsaved = _save_within_budget(others, root, charm_path)
    if unsaved:  # a build folder must not use up the budget that new source files need
        untracked = _git(
            checkout, environ, [*_OTHERS, "--exclude-standard", "--no-empty-directory"]
        )
        saved |= _save_within_budget((p.rstrip("/") for p in untracked), root, charm_path)[0]
    return Start(
        checkout=checkout,
        time_ns=now,
        head=head,
        branch=branch,
        refs=_parse_refs("".join(refs)),
        staged=staged,
        edited=edited,
        others=others,
        saved=saved,
        unsaved=unsaved,
        sparse=sorted(sparse),
    )


def written_since(start: Start, environ: Mapping[str, str]) -> list[str]:
    """Return the files that were saved since the start, apart from new ones that git ignores."""
    args = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    written = []
    for path in sorted({*_git(start.checkout, environ, args), *start.saved}):
        with suppress(OSError):
            info = (start.checkout.root / path).lstat()
            is_new = info.st_ctime_ns >= start.time_ns and not stat.S_ISDIR(info.st_mode)
            if is_new and not any(map(_CACHE.fullmatch, path.split("/"))):
                written.append(path)
    return written


def _status_including(
    overlooked: list[str], checkout: Checkout, environ: Mapping[str, str]
) -> list[str]:
    """Return the status under a copy of the index, in which git overlooks none of these files."""
    import shutil  # which other green runs can do without
    import tempfile

    paths = os.fsencode("\0".join([*overlooked, ""]))
    with tempfile.TemporaryDirectory(prefix="parrot-index-") as folder:
        index = shutil.copy2(checkout.git_dir / "index", folder)
        for flag in ("--no-assume-unchanged", "--no-skip-worktree"):
            _git(checkout, environ, ["update-index", flag, "-z", "--stdin"], index, paths)
        return _git(checkout, environ, _STATUS, index)


def _head_and_branch(status: list[str]) -> tuple[str, str]:
    headers = dict(line.split(" ", 2)[1:] for line in status if line.startswith("# "))
    head, branch = headers["branch.oid"], headers["branch.head"]
    if head == "(initial)":
        raise ParrotError("the repository has no commit yet; commit the charm")
    return head, "" if branch == "(detached)" else branch


def _staged_and_edited(
    status: list[str], root: Path
) -> tuple[dict[str, str], dict[str, Saved | None]]:
    if any(line.startswith("u ") for line in status):
        raise ParrotError("the index has unresolved conflicts; resolve them")
    staged, edited, bytes_left = {}, {}, _MAX_EDITED_BYTES
    for line in (line for line in status if line.startswith("1 ")):
        _, (in_index, on_disk), _, _, mode, _, _, sha, path = line.split(" ", 8)
        if in_index != ".":
            staged[path] = f"{mode} {sha}"
        elif on_disk == "A":
            staged[path] = ""
        if on_disk == "D":
            edited[path] = None
        elif on_disk != ".":
            bytes_left -= (root / path).lstat().st_size
            if bytes_left < 0:
                limit = f"{_MAX_EDITED_BYTES // 2**20} MiB"
                raise ParrotError(f"the files with unstaged edits exceed {limit}; stage them")
            edited[path] = read_file(root / path)
    return staged, edited


def _parse_refs(listing: str) -> dict[str, str]:
    rows = (line.split(" ") for line in listing.split("\n") if line)
    return {name: f"ref: {target}" if target else sha for name, sha, target in rows}


def _save_within_budget(
    entries: Iterable[str], root: Path, charm_path: Path
) -> tuple[dict[str, Saved], list[str]]:
    """Read the files below the entries, the charm's first. Also return the entries left over."""
    saved, unsaved = {}, set()
    files_left, bytes_left = _MAX_OTHER_FILES, _MAX_OTHER_BYTES
    for entry in sorted(entries, key=lambda e: not f"{root}/{e}/".startswith(f"{charm_path}/")):
        for path, info in walk(root / entry):
            files_left -= 1
            if files_left < 0:
                unsaved.add(entry)
                break
            if info.st_size > bytes_left:
                unsaved.add(entry)
            elif not stat.S_ISDIR(info.st_mode) and (file := read_file(path)):
                saved[path.relative_to(root).as_posix()] = file
                bytes_left -= info.st_size
    return saved, sorted(unsaved)


def read_file(path: Path) -> Saved | None:
    """Return a file or a symlink, or None for anything else and for what cannot be read."""
    try:
        mode = path.lstat().st_mode
        if stat.S_ISLNK(mode):
            return Saved(mode, os.fsencode(os.readlink(path)))  # noqa: PTH115
        return Saved(mode, path.read_bytes()) if stat.S_ISREG(mode) else None
    except OSError:
        return None


def walk(path: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """Yield the path and what is below it, without caches. Enter no checkout or virtualenv."""
    if _CACHE.fullmatch(path.name):
        return
    try:
        info = path.lstat()
        if path.name == ".venv" and stat.S_ISREG(info.st_mode):  # tox's pointer to one of its envs
            return
        if stat.S_ISLNK(info.st_mode) and (path / "pyvenv.cfg").exists():
            info = path.stat()  # as a link, it would let `uv run` in the copy rewrite the original
        names = sorted(os.listdir(path)) if stat.S_ISDIR(info.st_mode) else []  # noqa: PTH208
    except OSError:
        return
    yield path, info
    if ".git" not in names and "pyvenv.cfg" not in names:
        for name in names:
            yield from walk(path / name)


def is_object_id(text: str) -> bool:
    """Return whether the text is a whole SHA-1 or SHA-256 id."""
    return len(text) in (40, 64) and not text.strip("0123456789abcdef")


def git_variables(
    root: Path, environ: Mapping[str, str], config: Sequence[tuple[str, str]] = ()
) -> dict[str, str]:
    """Return variables under which git runs no hook, asks nothing and leaves the index as it is.

    Config goes through the environment, where it is in no file and no process listing.
    """
    pairs = [
        ("core.hooksPath", os.devnull),
        ("core.fsmonitor", "false"),
        ("core.splitIndex", "false"),
        ("core.safecrlf", "false"),
        ("gc.auto", "0"),
        ("maintenance.auto", "false"),
        # Container jobs own the checkout as another user. Parrot was asked to run its tox.ini.
        ("safe.directory", str(root)),
        *config,
    ]
    first = int(environ.get("GIT_CONFIG_COUNT") or 0)
    variables = {
        "GIT_CONFIG_COUNT": str(first + len(pairs)),
        "GIT_OPTIONAL_LOCKS": "0",
        "GIT_TERMINAL_PROMPT": "0",
        "LC_ALL": "C",
    }
    for number, (key, value) in enumerate(pairs, first):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables


def _git(
    checkout: Checkout,
    environ: Mapping[str, str],
    args: Sequence[str],
    index: str = "",
    stdin: bytes | None = None,
) -> list[str]:
    """Run git in the checkout, and return its output split at NUL bytes."""
    variables = process.without_credentials(environ) | git_variables(checkout.root, environ)
    for name in REPOSITORY_VARIABLES:
        variables.pop(name, None)
    if index:
        variables["GIT_INDEX_FILE"] = index
    label = f"git {args[0]}"
    finished = process.run(
        ["git", *args], cwd=checkout.root, env=variables, stdin=stdin, label=label
    )
    if not finished.ok:
        raise ParrotError(f"{label} failed: {one_line(finished.text)}")
    return [os.fsdecode(item) for item in finished.stdout.rewound().read().split(b"\0") if item]
