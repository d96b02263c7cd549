"""Run git in a local repository, with no hook and no prompt.

This module imports only the standard library, because a green job of the action installs nothing
and still has to retire an earlier fix. `ObjectStore` is a faster `Repo` for the private copy.
"""

import copy
import os
import shutil
import subprocess
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from parrot._base import process
from parrot._base.errors import ParrotError
from parrot._base.text import one_line
from parrot._workspace.checkout import (
    REPOSITORY_VARIABLES,
    Checkout,
    find_checkout,
    git_variables,
    is_object_id,
)

NAME, EMAIL = "parrot", "parrot@parrot.invalid"
"""Parrot's commits have this author and committer."""
FILE, EXECUTABLE, SYMLINK, SUBMODULE = "100644", "100755", "120000", "160000"
UNCONVERTED = "* -text -filter -ident -working-tree-encoding !diff\n"
"""Under these attributes, git stores and writes every file byte for byte."""
_NETWORK_TIMEOUT = 300.0


class GitError(ParrotError):
    """A git command failed."""


@dataclass(frozen=True)
class Entry:
    """A file in a git tree."""

    mode: str
    sha: str


@dataclass(frozen=True)
class CommitText:
    """The parts of a commit that parrot reads."""

    tree: str
    parents: tuple[str, ...]
    message: str
    is_signed: bool


class Repo:
    """A repository. Calling it runs a git command, and returns the output as text."""

    def __init__(self, root: Path, git_dir: Path | None = None) -> None:
        """Pass `git_dir` for a repository that is kept apart from its files."""
        if not shutil.which("git"):
            raise ParrotError("git was not found; install it so that parrot can heal")
        for name in REPOSITORY_VARIABLES:  # they would also mislead the checks in the copy
            os.environ.pop(name, None)
        self.root, self._git_dir = root, git_dir
        self.config: Sequence[tuple[str, str]] = ()
        """These settings apply to every command but those of `network`."""
        self._author = NAME, EMAIL

    def acting_as(self, name: str, email: str, config: Sequence[tuple[str, str]]) -> Self:
        """Return the same repository, with another author and further settings for commits."""
        other = copy.copy(self)
        other._author = name, email
        other.config = [*self.config, *config]
        return other

    def variables(self) -> dict[str, str]:
        """Return the variables to add to the environment of git."""
        variables = git_variables(self.root, os.environ, self.config)
        variables["GIT_DEFAULT_REF_FORMAT"] = "files"
        for role in ("AUTHOR", "COMMITTER"):
            variables[f"GIT_{role}_NAME"], variables[f"GIT_{role}_EMAIL"] = self._author
        if self._git_dir:
            variables |= {"GIT_DIR": str(self._git_dir), "GIT_WORK_TREE": str(self.root)}
        return variables

    # Commands

    def raw(self, *args: str, stdin: bytes = b"", index: Path | None = None) -> bytes:
        """Run a command and return its output. Raise GitError if it fails."""
        variables = os.environ | self.variables()
        if index:
            variables["GIT_INDEX_FILE"] = str(index)
        # In a session of its own, Ctrl-C in a terminal reaches only parrot, which then stops it.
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
        """Run a look-up, and return None if it fails."""
        try:
            return self(*args)
        except GitError:
            return None

    def names(self, *args: str) -> list[str]:
        """Run a command that is given `-z`, and return its items."""
        return os.fsdecode(self.raw(*args)).split("\0")[:-1]

    def for_paths(self, paths: Iterable[str], *args: str, index: Path | None = None) -> None:
        """Run a command that takes `-z --stdin`, unless there are no paths."""
        if listed := _nul_terminated(sorted(paths)):
            self(*args, "-z", "--stdin", stdin=listed, index=index)

    def network(self, *args: str, config: Sequence[tuple[str, str]]) -> process.Finished:
        """Run a command that talks to a remote, with a time limit."""
        config = [*config, ("safe.bareRepository", "all")]
        return process.run(
            ["git", *args],
            cwd=self._git_dir or self.root,  # so that ssh and credential helpers get no GIT_DIR
            env=os.environ | git_variables(self.root, os.environ, config),
            timeout=_NETWORK_TIMEOUT,
            label=f"git {args[0]}",
        )

    # The repository's state

    def settings(self, pattern: str) -> list[tuple[str, str]]:
        """Return the keys of the config that match a regex, in order, with their values."""
        listed = self.maybe("config", "-z", "--get-regexp", pattern) or ""
        items = (item.partition("\n") for item in listed.split("\0") if item)
        return [(key, value if has_value else "true") for key, has_value, value in items]

    @property
    def is_shallow(self) -> bool:
        checkout = Checkout(self.root, self._git_dir) if self._git_dir else find_checkout(self.root)
        return checkout is not None and (checkout.common_dir / "shallow").exists()

    def is_ignored(self, path: str) -> bool:
        """Return whether an ignore pattern matches the path, even if git tracks it."""
        return self.maybe("check-ignore", "--quiet", "--no-index", "--", f"./{path}") is not None

    # Reading objects

    def resolve(self, name: str) -> str | None:
        """Return the id of the object that a name stands for, or None if it is not here."""
        try:
            found = self("cat-file", "--batch-check=%(objectname)", stdin=os.fsencode(f"{name}\n"))
        except GitError:
            return None
        return found if is_object_id(found) else None

    def has(self, name: str) -> bool:
        return self.resolve(name) is not None

    def tree_of(self, commit: str) -> str:
        tree = self.resolve(f"{commit}^{{tree}}")
        if not tree:
            raise GitError(f"git does not have the commit {commit}")
        return tree

    def content(self, kind: str, name: str) -> bytes:
        """Return the bytes of a "blob", "tree" or "commit". Raise GitError if there is none."""
        return self.raw("cat-file", kind, name)

    def read(self, commit: str, path: str) -> bytes | None:
        """Return a file of a commit or a tree, or None if it has no such file."""
        try:
            return self.content("blob", f"{commit}:{path}")
        except GitError:
            return None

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

    def commit_text(self, sha: str) -> CommitText:
        """Return a commit as stored. That names its parents even where a shallow clone ends."""
        header, _, message = os.fsdecode(self.content("commit", sha)).partition("\n\n")
        fields = [line.partition(" ")[::2] for line in header.split("\n")]
        return CommitText(
            tree=fields[0][1],
            parents=tuple(value for name, value in fields if name == "parent"),
            message=message.rstrip("\n"),
            is_signed=any(name.startswith("gpgsig") for name, _ in fields),
        )

    def entries(self, tree: str, under: str = "") -> dict[str, Entry]:
        """Return the files of a tree by their paths, or only those at or below the path `under`."""
        found, paths = {}, [] if under in ("", ".") else [f":(literal){under}"]
        for item in self.names("ls-tree", "-r", "-z", "--full-tree", tree, *paths):
            details, path = item.split("\t", 1)
            mode, _, sha = details.split()
            found[path] = Entry(mode, sha)
        return found

    def differences(self, one: str, other: str) -> Mapping[str, tuple[Entry | None, ...]]:
        """Return each path that differs between two trees, with its entry in either."""
        if one == other:
            return {}
        items = self.names("diff-tree", "-r", "-z", "--no-renames", one, other)
        found = {}
        for details, path in zip(items[::2], items[1::2], strict=True):
            old_mode, new_mode, old_sha, new_sha, _ = details.removeprefix(":").split()
            sides = (old_mode, old_sha), (new_mode, new_sha)
            found[path] = tuple(Entry(mode, sha) if int(mode) else None for mode, sha in sides)
        return found

    # Writing objects

    def store(self, data: bytes) -> str:
        """Write a blob byte for byte, and return its id."""
        return self("hash-object", "-w", "--stdin", "--no-filters", stdin=data)

    def store_files(self, paths: Collection[str]) -> dict[str, Entry]:
        """Write the blobs of files without touching the index, and return their entries."""
        if not paths:
            return {}
        with self.scratch_index(None) as index:
            self.for_paths(paths, "update-index", "--add", "--remove", "--replace", index=index)
            return self.entries(self("write-tree", index=index))

    def set_index(self, lines: Iterable[str], index: Path | None = None) -> None:
        """Put entries into the index, each given as `mode sha<TAB>path`. Mode 0 removes one."""
        if listed := _nul_terminated(lines):
            self("update-index", "-z", "--index-info", stdin=listed, index=index)

    @contextmanager
    def scratch_index(self, base: str | None) -> Iterator[Path]:
        """Yield a temporary index that holds the base tree, or nothing."""
        with tempfile.TemporaryDirectory(prefix="parrot-index-") as folder:
            index = Path(folder, "index")
            if base:
                self("read-tree", base, index=index)
            yield index

    def tree(self, base: str | None, changes: Mapping[str, Entry | None]) -> str:
        """Write the base tree with paths replaced, or removed where the entry is None."""
        absent = Entry("0", "0" * (64 if base and len(base) == 64 else 40))
        entries = {path: entry or absent for path, entry in changes.items() if entry or base}
        with self.scratch_index(base) as index:
            self.set_index((f"{e.mode} {e.sha}\t{path}" for path, e in entries.items()), index)
            return self("write-tree", "--missing-ok", index=index)  # as in a partial clone

    def commit(self, tree: str, parents: Sequence[str], message: str, *, sign: bool = False) -> str:
        """Write a commit that no ref points to, and return its id."""
        flags = [flag for parent in parents for flag in ("-p", parent)]
        flags.append("--gpg-sign" if sign else "--no-gpg-sign")
        return self("commit-tree", *flags, tree, stdin=message.encode(errors="replace"))


def _nul_terminated(items: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{item}\0" for item in items))


def empty_repo(root: Path, head: str, git_dir: Path | None = None) -> Repo:
    """Make a repository whose object ids are of the same kind as `head`."""
    root.mkdir(parents=True, exist_ok=True)
    repo = Repo(root, git_dir)
    object_format = "sha256" if len(head) == 64 else "sha1"
    repo("init", "--quiet", "--template=", f"--object-format={object_format}")
    return repo


def borrowing_repo(root: Path, checkout: Checkout, head: str, git_dir: Path | None = None) -> Repo:
    """Make a repository that reads the checkout's objects in place, like `git clone --shared`."""
    repo, folder = empty_repo(root, head, git_dir), git_dir or root / ".git"
    (folder / "info").mkdir(exist_ok=True)
    borrow_objects(folder, checkout.common_dir)
    return repo


def borrow_objects(git_dir: Path, source: Path) -> None:
    """Have one git folder read the objects of another, and end its history at the same commits."""
    (git_dir / "objects/info/alternates").write_bytes(os.fsencode(f"{source / 'objects'}\n"))
    with suppress(FileNotFoundError):
        shutil.copyfile(source / "shallow", git_dir / "shallow")


def seal(tree: str, parent: str) -> str:
    """Return a commit trailer that stops being true when anyone amends or rebases the commit."""
    return f"Parrot-Seal: {tree} {parent}"


def is_sealed(message: str, tree: str, parent: str) -> bool:
    """Return whether a commit is still as parrot made it."""
    return seal(tree, parent) in message.splitlines()
