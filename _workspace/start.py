"""Record how the checkout stands before the first tox run, so that it can be copied afterwards.

Every green run pays for this, so it reads only what git cannot give back later: the files that
differ from the index, and those that git does not track. It imports only the standard library.
"""

import os
import re
import stat
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from parrot._base import process
from parrot._base.errors import ParrotError
from parrot._base.text import one_line
from parrot._workspace.checkout import REPOSITORY_VARIABLES, Checkout, git_variables

CACHES = (
    *(".tox", ".nox", "__pycache__", "*.pyc", ".*_cache", ".hypothesis"),
    *(".coverage", ".coverage.*", "coverage.xml"),
)
"""Names of what tools leave behind. Unless git tracks it, it is in no copy and no fix."""
_CACHE = re.compile("|".join(re.escape(name).replace(r"\*", ".*") for name in CACHES))
_STATUS = (
    *("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"),
    *("--untracked-files=no", "--ignore-submodules=all"),
)
_REFS = ("for-each-ref", "--format=%(refname) %(objectname) %(symref)")
_OTHERS = ("ls-files", "-z", "--others", "--directory")
_TAGGED = (*_OTHERS, "--cached", "-v")
"""The tag is H if tracked, ? if not, and h, S or s if git was told to overlook edits."""
_MAX_EDITED_BYTES = 64 * 2**20
_MAX_OTHER_FILES, _MAX_OTHER_BYTES = 500, 4 * 2**20


class Saved(NamedTuple):
    """A file's bytes, or a symlink's target."""

    st_mode: int
    data: bytes


class Start(NamedTuple):
    """A checkout at one moment. Paths are relative to its root."""

    checkout: Checkout
    time_ns: int
    head: str
    branch: str
    """Empty when HEAD is detached."""
    refs: dict[str, str]
    """By full name: a sha, or `ref: NAME` for one that stands for another."""
    staged: dict[str, str]
    """Where the index differs from HEAD: `mode sha`, or nothing after `git add -N`."""
    edited: dict[str, Saved | None]
    """Where the files differ from the index. None stands for a deleted file."""
    others: list[str]
    """The untracked and the ignored. A folder stands for everything in it."""
    saved: dict[str, Saved]
    """The files among the others, as far as a small budget went."""
    unsaved: list[str]
    """The others that it did not cover. Their files' timestamps must say what was there."""


def record_start(checkout: Checkout | None, charm_path: Path, environ: Mapping[str, str]) -> Start:
    """Raises ParrotError, with the reason, where there is nothing that parrot could heal from."""
    if checkout is None:
        raise ParrotError("the charm is not in a git repository; run `git init` and commit it")
    if operation := checkout.operation_in_progress():
        raise ParrotError(f"{operation} is in progress; finish or abort it")
    now = time.time_ns()

    def git(args: Sequence[str]) -> list[str]:
        return _git(checkout.root, environ, args)

    status, refs, tagged = process.side_by_side(git, [_STATUS, _REFS, _TAGGED])
    tags = {line[2:]: line[0] for line in tagged if line[0] != "H"}
    others = [path for path, tag in tags.items() if tag == "?"]
    # A sparse checkout lacks its skipped files on purpose.
    if hidden := [
        path
        for path, tag in tags.items()
        if tag == "h" or (tag in "Ss" and os.path.lexists(f"{checkout.root}/{path}"))
    ]:
        status = _status_with(hidden, checkout, environ)
    start = _read_status(checkout, now, status)
    for line in filter(None, "".join(refs).split("\n")):
        name, sha, target = line.split(" ")
        start.refs[name] = f"ref: {target}" if target else sha
    start.others.extend(path.rstrip("/") for path in others)
    start.unsaved.extend(_save(start, start.others, charm_path))
    if start.unsaved:  # a build folder must not use up the budget that new source files need
        untracked = git([*_OTHERS, "--exclude-standard", "--no-empty-directory"])
        _save(start, [path.rstrip("/") for path in untracked], charm_path)
    return start


def _status_with(hidden: list[str], checkout: Checkout, environ: Mapping[str, str]) -> list[str]:
    """Return the status under a spare index, in which git also looks at the hidden files."""
    import shutil  # which other green runs can do without
    import tempfile

    paths = os.fsencode("\0".join([*hidden, ""]))
    with tempfile.TemporaryDirectory(prefix="parrot-index-") as folder:
        index = shutil.copy2(checkout.git_dir / "index", folder)
        for flag in ("--no-assume-unchanged", "--no-skip-worktree"):
            _git(checkout.root, environ, ["update-index", flag, "-z", "--stdin"], index, paths)
        return _git(checkout.root, environ, _STATUS, index)


def written_since(start: Start, environ: Mapping[str, str]) -> list[str]:
    """Return the files that were saved since the start, apart from new ones that git ignores."""
    root = start.checkout.root
    listed = _git(root, environ, ["ls-files", "-z", "--cached", "--others", "--exclude-standard"])
    written = []
    for path in sorted({*listed, *start.saved}):
        with suppress(OSError):
            info = (root / path).lstat()
            is_new = info.st_ctime_ns >= start.time_ns and not stat.S_ISDIR(info.st_mode)
            if is_new and not any(map(_CACHE.fullmatch, path.split("/"))):
                written.append(path)
    return written


def _read_status(checkout: Checkout, now: int, lines: list[str]) -> Start:
    headers = dict(line.split(" ", 2)[1:] for line in lines if line.startswith("# "))
    if any(line.startswith("u ") for line in lines):
        raise ParrotError("the index has unresolved conflicts; resolve them")
    if headers["branch.oid"] == "(initial)":
        raise ParrotError("the repository has no commit yet; commit the charm")
    branch = "" if headers["branch.head"] == "(detached)" else headers["branch.head"]
    start = Start(checkout, now, headers["branch.oid"], branch, {}, {}, {}, [], {}, [])
    room = _MAX_EDITED_BYTES
    for line in (line for line in lines if line.startswith("1 ")):
        _, states, _, _, mode, _, _, sha, path = line.split(" ", 8)
        if states[0] != ".":
            start.staged[path] = f"{mode} {sha}"
        elif states[1] == "A":
            start.staged[path] = ""
        if states[1] == "D":
            start.edited[path] = None
            if (checkout.root / path).is_dir():  # which `ls-files` leaves out
                start.others.append(path)
        elif states[1] != ".":
            room -= (checkout.root / path).lstat().st_size
            if room < 0:
                limit = f"{_MAX_EDITED_BYTES // 2**20} MiB"
                raise ParrotError(f"the files with unstaged edits exceed {limit}; stage them")
            start.edited[path] = read_file(checkout.root / path)
    return start


def _save(start: Start, entries: list[str], charm_path: Path) -> list[str]:
    """Returns the entries that the budget did not cover. It goes to the charm's folder first."""
    root, uncovered = start.checkout.root, set()
    files_left, bytes_left = _MAX_OTHER_FILES, _MAX_OTHER_BYTES
    for entry in sorted(entries, key=lambda e: not f"{root}/{e}/".startswith(f"{charm_path}/")):
        for path, info in walk(root / entry):
            files_left -= 1
            if files_left < 0:
                uncovered.add(entry)
                break
            if info.st_size > bytes_left:
                uncovered.add(entry)
            elif not stat.S_ISDIR(info.st_mode) and (saved := read_file(path)):
                start.saved[path.relative_to(root).as_posix()] = saved
                bytes_left -= info.st_size
    return sorted(uncovered)


def read_file(path: Path) -> Saved | None:
    """None for what is missing, unreadable, or neither a file nor a symlink."""
    try:
        mode = path.lstat().st_mode
        if stat.S_ISLNK(mode):
            return Saved(mode, os.fsencode(os.readlink(path)))  # noqa: PTH115
        return Saved(mode, path.read_bytes()) if stat.S_ISREG(mode) else None
    except OSError:
        return None


def walk(path: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """The path and what is below it, without caches. Checkouts and virtualenvs are not entered."""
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


def _git(
    root: Path,
    environ: Mapping[str, str],
    args: Sequence[str],
    index: str = "",
    stdin: bytes | None = None,
) -> list[str]:
    variables = process.without_credentials(environ) | git_variables(root, environ)
    for name in REPOSITORY_VARIABLES:
        variables.pop(name, None)
    if index:
        variables["GIT_INDEX_FILE"] = index
    label = f"git {args[0]}"
    finished = process.run(["git", *args], cwd=root, env=variables, stdin=stdin, label=label)
    if not finished.ok:
        raise ParrotError(f"git {args[0]} failed: {one_line(finished.text)}")
    return [os.fsdecode(item) for item in finished.stdout.rewound().read().split(b"\0") if item]
