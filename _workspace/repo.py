"""Git plumbing that runs no hook and touches neither the index, HEAD nor the config."""

import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from parrot._base import process
from parrot._base.errors import ParrotError
from parrot._base.text import one_line
from parrot._workspace.identity import EMAIL, NAME

try:
    from git import Git
except ImportError:  # GitPython looks for the program while it is imported
    raise ParrotError("git was not found; install it so that parrot can heal") from None

FILE, EXECUTABLE, SYMLINK, SUBMODULE = "100644", "100755", "120000", "160000"
_NETWORK_TIMEOUT = 300.0


class GitError(ParrotError):
    pass


@dataclass(frozen=True)
class Entry:
    """A file in a git tree."""

    mode: str
    sha: str


class Repo:
    def __init__(self, root: Path) -> None:
        self.root = root
        # A git hook that starts parrot sets these, and GitPython cannot unset them for one call.
        for name in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"):
            os.environ.pop(name, None)
        self._git = Git(root)
        self._config = [
            ("core.hooksPath", os.devnull),
            ("core.fsmonitor", "false"),
            ("core.splitIndex", "false"),
            ("core.safecrlf", "false"),
            ("gc.auto", "0"),
            ("maintenance.auto", "false"),
            # Container jobs own the checkout as another user. Its tox.ini has run by now.
            ("safe.directory", str(root)),
        ]

    def _variables(self, config: Sequence[tuple[str, str]] = ()) -> dict[str, str]:
        """Config goes through the environment, where it is in no file and no process listing."""
        first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        pairs = [*self._config, *config]
        variables = {
            "GIT_CONFIG_COUNT": str(first + len(pairs)),
            "GIT_OPTIONAL_LOCKS": "0",
            "GIT_TERMINAL_PROMPT": "0",
            "LC_ALL": "C",
        }
        for role in ("AUTHOR", "COMMITTER"):
            variables |= {f"GIT_{role}_NAME": NAME, f"GIT_{role}_EMAIL": EMAIL}
        for number, (key, value) in enumerate(pairs, first):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return variables

    def raw(self, *args: str, stdin: bytes = b"", index: Path | None = None) -> bytes:
        variables = self._variables() | ({"GIT_INDEX_FILE": str(index)} if index else {})
        # Its own session, so that Ctrl-C in a terminal cannot kill the git that is restoring.
        started: Any = self._git.execute(  # pyright: ignore[reportCallIssue]
            ["git", *args],
            as_process=True,
            istream=subprocess.PIPE,
            env=variables,
            start_new_session=True,
        )
        output, errors = started.proc.communicate(stdin)
        if started.proc.returncode:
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
        return [os.fsdecode(item) for item in self.raw(*args).split(b"\0") if item]

    def is_ignored(self, path: str) -> bool:
        return self.maybe("check-ignore", "--quiet", "--", f"./{path}") is not None

    def network(self, *args: str, config: Sequence[tuple[str, str]]) -> process.Finished:
        variables = {**os.environ, **self._variables(config)}
        label = f"git {args[0]}"
        return process.run(
            ["git", *args], cwd=self.root, env=variables, timeout=_NETWORK_TIMEOUT, label=label
        )

    def store(self, data: bytes, *, as_path: str | None = None) -> str:
        """Write a blob: as it is, or cleaned as `git add` would clean that path."""
        how = f"--path={as_path}" if as_path else "--no-filters"
        return self("hash-object", "-w", "--stdin", how, stdin=data)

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

    def entries(self, tree: str) -> dict[str, Entry]:
        found = {}
        for item in self.names("ls-tree", "-r", "-z", "--full-tree", tree):
            details, path = item.split("\t", 1)
            mode, _, sha = details.split()
            found[path] = Entry(mode, sha)
        return found

    @contextmanager
    def scratch_index(self, base: str | None) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="parrot-index-") as folder:
            index = Path(folder, "index")
            if base:
                self("read-tree", base, index=index)
            yield index

    def tree(self, base: str | None, changes: Mapping[str, Entry | None]) -> str:
        """The base tree with paths replaced, or removed where the entry is None."""
        absent = Entry("0", "0" * (64 if base and len(base) == 64 else 40))
        lines = b"".join(
            os.fsencode(f"{(entry or absent).mode} {(entry or absent).sha}\t{path}\0")
            for path, entry in changes.items()
            if entry or base
        )
        with self.scratch_index(base) as index:
            self("update-index", "-z", "--index-info", stdin=lines, index=index)
            return self("write-tree", index=index)

    def commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        flags = [flag for parent in parents for flag in ("-p", parent)]
        text = message.encode(errors="replace")
        return self("commit-tree", "--no-gpg-sign", tree, *flags, stdin=text)
