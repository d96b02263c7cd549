"""Local git, with no hook and no prompt.

It imports only the standard library, because a green job of the action installs nothing and
still has to retire an earlier fix.
"""

import copy
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from parrot._base import process
from parrot._base.errors import ParrotError
from parrot._base.text import one_line
from parrot._workspace.checkout import REPOSITORY_VARIABLES, Checkout, git_variables
from parrot._workspace.identity import EMAIL, NAME

FILE, EXECUTABLE, SYMLINK, SUBMODULE = "100644", "100755", "120000", "160000"
UNCONVERTED = "* -text -filter -ident -working-tree-encoding !diff\n"
"""The attributes under which git takes every file as it is."""
_OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_NETWORK_TIMEOUT = 300.0


class GitError(ParrotError):
    pass


@dataclass(frozen=True)
class Entry:
    """A file in a git tree."""

    mode: str
    sha: str


@dataclass(frozen=True)
class CommitText:
    tree: str
    parents: tuple[str, ...]
    message: str
    is_signed: bool


class Repo:
    def __init__(self, root: Path, git_dir: Path | None = None) -> None:
        """`git_dir` is for a repository that is kept apart from its files."""
        self.root, self._git_dir = root, git_dir
        if not shutil.which("git"):
            raise ParrotError("git was not found; install it so that parrot can heal")
        for name in REPOSITORY_VARIABLES:  # which would also lead the copy's checks astray
            os.environ.pop(name, None)
        self.config: Sequence[tuple[str, str]] = ()
        """For every command but those of `network`."""
        self._answers: dict[object, str] = {}
        self._own_variables = {"GIT_DEFAULT_REF_FORMAT": "files", **_identity(NAME, EMAIL)}
        if git_dir:
            self._own_variables |= {"GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(root)}

    def acting_as(self, name: str, email: str, config: Sequence[tuple[str, str]]) -> Self:
        """The same repository, in which commits are someone else's."""
        other = copy.copy(self)
        other._own_variables = self._own_variables | _identity(name, email)
        other.config = [*self.config, *config]
        return other

    def _variables(self) -> dict[str, str]:
        git = git_variables(self.root, os.environ, self.config)
        return {**os.environ, **git, **self._own_variables}

    def raw(self, *args: str, stdin: bytes = b"", index: Path | None = None) -> bytes:
        variables = self._variables() | ({"GIT_INDEX_FILE": str(index)} if index else {})
        # Its own session, so that Ctrl-C in a terminal reaches only parrot, which then stops it.
        with subprocess.Popen(
            ["git", *args],
            cwd=self.root,
            env=variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        ) as child:
            try:
                output, errors = child.communicate(stdin)
            finally:
                child.terminate()
        if child.returncode:
            raise GitError(f"git {args[0]} failed: {one_line(errors.decode(errors='replace'))}")
        return output

    def __call__(self, *args: str, stdin: bytes = b"", index: Path | None = None) -> str:
        return os.fsdecode(self.raw(*args, stdin=stdin, index=index)).rstrip("\n")

    def maybe(self, *args: str) -> str | None:
        """For look-ups, where failure means "there is none"."""
        try:
            return self(*args)
        except GitError:
            return None

    def names(self, *args: str) -> list[str]:
        """The items of a command that was given `-z`."""
        return os.fsdecode(self.raw(*args)).split("\0")[:-1]

    def settings(self, pattern: str) -> list[tuple[str, str]]:
        """The config whose keys match, in order."""
        listed = self.maybe("config", "-z", "--get-regexp", pattern) or ""
        items = (item.partition("\n") for item in listed.split("\0") if item)
        return [(key, value if has_value else "true") for key, has_value, value in items]

    def for_paths(self, paths: Iterable[str], *args: str, index: Path | None = None) -> None:
        """Run a command that takes `-z --stdin`, unless there are no paths."""
        if listed := os.fsencode("".join(f"{path}\0" for path in sorted(paths))):
            self(*args, "-z", "--stdin", stdin=listed, index=index)

    def is_ignored(self, path: str) -> bool:
        """Whether a pattern matches it, tracked or not."""
        return self.maybe("check-ignore", "--quiet", "--no-index", "--", f"./{path}") is not None

    def network(self, *args: str, config: Sequence[tuple[str, str]]) -> process.Finished:
        """Started in the git folder, so that ssh and credential helpers inherit no GIT_DIR."""
        config = [*config, ("safe.bareRepository", "all")]
        variables = {**os.environ, **git_variables(self.root, os.environ, config)}
        label = f"git {args[0]}"
        return process.run(
            ["git", *args],
            cwd=self._git_dir or self.root,
            env=variables,
            timeout=_NETWORK_TIMEOUT,
            label=label,
        )

    def store(self, data: bytes, *, as_path: str | None = None) -> str:
        """Write a blob: as it is, or cleaned as `git add` would clean that path."""
        how = f"--path={as_path}" if as_path else "--no-filters"
        return self("hash-object", "-w", "--stdin", how, stdin=data)

    def store_files(self, paths: Collection[str]) -> dict[str, Entry]:
        """Write the blobs of files, and leave the index alone."""
        if not paths:
            return {}
        with self.scratch_index(None) as index:
            self.for_paths(paths, "update-index", "--add", "--remove", "--replace", index=index)
            return self.entries(self("write-tree", index=index))

    def blobs(self, shas: Iterable[str]) -> dict[str, bytes]:
        wanted = list(dict.fromkeys(shas))
        if not wanted:
            return {}
        output = self.raw("cat-file", "--batch", stdin="\n".join([*wanted, ""]).encode())
        found, position = {}, 0
        for sha in wanted:
            start = output.index(b"\n", position) + 1
            size = output[position:start].split()[-1]
            if not size.isdigit():
                raise GitError(f"git has lost the object {sha}")
            found[sha] = output[start : start + int(size)]
            position = start + int(size) + 1
        return found

    def read(self, commit: str, path: str) -> bytes | None:
        try:
            return self.raw("cat-file", "blob", f"{commit}:{path}")
        except GitError:
            return None

    def entries(self, tree: str, under: str = "") -> dict[str, Entry]:
        """`under` is a file or a folder to keep to. `.` is the whole tree."""
        found, paths = {}, [] if under in ("", ".") else [f":(literal){under}"]
        for item in self.names("ls-tree", "-r", "-z", "--full-tree", tree, *paths):
            details, path = item.split("\t", 1)
            mode, _, sha = details.split()
            found[path] = Entry(mode, sha)
        return found

    def differences(self, one: str, other: str) -> Mapping[str, tuple[Entry | None, ...]]:
        """For each path that differs, what it is in the one tree and in the other."""
        if one == other:
            return {}
        items = self.names("diff-tree", "-r", "-z", "--no-renames", one, other)
        found = {}
        for details, path in zip(items[::2], items[1::2], strict=True):
            old_mode, new_mode, old_sha, new_sha, _ = details.removeprefix(":").split()
            sides = (old_mode, old_sha), (new_mode, new_sha)
            found[path] = tuple(Entry(mode, sha) if int(mode) else None for mode, sha in sides)
        return found

    @contextmanager
    def scratch_index(self, base: str | None) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="parrot-index-") as folder:
            index = Path(folder, "index")
            if base:
                self("read-tree", base, index=index)
            yield index

    def tree_of(self, commit: str) -> str:
        return self._once(commit, None, lambda: self("rev-parse", f"{commit}^{{tree}}"))

    def _once(self, name: str | None, question: object, ask: Callable[[], str]) -> str:
        """Remember an answer about an object's id, which cannot change as a ref's can.

        Only a repository apart from its files does so. A check's own loses its objects in a reset.
        """
        if not self._git_dir or not _OBJECT_ID.fullmatch(name or ""):
            return ask()
        if (name, question) not in self._answers:
            self._answers[name, question] = ask()
        return self._answers[name, question]

    def tree(self, base: str | None, changes: Mapping[str, Entry | None]) -> str:
        """The base tree with paths replaced, or removed where the entry is None."""
        absent = Entry("0", "0" * (64 if base and len(base) == 64 else 40))
        lines = b"".join(
            os.fsencode(f"{(entry or absent).mode} {(entry or absent).sha}\t{path}\0")
            for path, entry in changes.items()
            if entry or base
        )

        def write() -> str:
            with self.scratch_index(base) as index:
                self("update-index", "-z", "--index-info", stdin=lines, index=index)
                return self("write-tree", "--missing-ok", index=index)  # as in a partial clone

        return self._once(base, lines, write)

    def commit(self, tree: str, parents: Sequence[str], message: str, *, sign: bool = False) -> str:
        flags = [flag for parent in parents for flag in ("-p", parent)]
        flags.append("--gpg-sign" if sign else "--no-gpg-sign")
        return self("commit-tree", *flags, tree, stdin=message.encode(errors="replace"))

    def commit_text(self, sha: str) -> CommitText:
        """As it is stored. That names its parents even in a shallow clone, where `sha^` fails."""
        header, _, message = self("cat-file", "commit", sha).partition("\n\n")
        fields = [line.partition(" ")[::2] for line in header.split("\n")]
        return CommitText(
            tree=fields[0][1],
            parents=tuple(value for name, value in fields if name == "parent"),
            message=message,
            is_signed=any(name.startswith("gpgsig") for name, _ in fields),
        )


def _identity(name: str, email: str) -> dict[str, str]:
    return {
        **dict.fromkeys(("GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"), name),
        **dict.fromkeys(("GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"), email),
    }


def empty_repo(root: Path, head: str, git_dir: Path | None = None) -> Repo:
    """A new repository whose object ids are of the same kind as `head`."""
    root.mkdir(parents=True, exist_ok=True)
    repo = Repo(root, git_dir)
    object_format = "sha256" if len(head) == 64 else "sha1"
    repo("init", "--quiet", "--template=", f"--object-format={object_format}")
    return repo


def borrowing_repo(root: Path, checkout: Checkout, head: str, git_dir: Path | None = None) -> Repo:
    """A new repository that reads the checkout's objects in place, as `git clone --shared` does."""
    repo, folder = empty_repo(root, head, git_dir), git_dir or root / ".git"
    (folder / "info").mkdir(exist_ok=True)
    objects = checkout.common_dir / "objects"
    (folder / "objects/info/alternates").write_bytes(os.fsencode(f"{objects}\n"))
    with suppress(FileNotFoundError):
        shutil.copyfile(checkout.common_dir / "shallow", folder / "shallow")
    return repo
