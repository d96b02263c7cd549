"""Reading a clone's history, and checking its commits out. The clone is never written to."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path


def git(folder: Path, *args: str, stdin: str = "", check: bool = True) -> str:
    argv = ["git", "-C", str(folder), "-c", "core.quotePath=false", *args]
    done = subprocess.run(argv, input=stdin.encode(), capture_output=True, check=check)
    return done.stdout.decode(errors="replace")


@dataclass(frozen=True)
class Clone:
    path: Path

    @property
    def name(self) -> str:
        folder = self.path.parent if self.path.name in ("repo", ".git") else self.path
        return folder.name.removesuffix(".git")

    def resolve(self, revision: str) -> str:
        """Return the commit's full id, or an empty string if it is not in this clone."""
        args = "rev-parse", "--quiet", "--verify", f"{revision}^{{commit}}"
        return git(self.path, *args, check=False).strip()

    def files(self, commit: str) -> list[str]:
        return git(self.path, "ls-tree", "-r", "--name-only", commit).splitlines()

    def read(self, commit: str, path: str) -> str:
        """Return a file's text at a commit, or an empty string if it is not there."""
        return git(self.path, "cat-file", "blob", f"{commit}:{path}", check=False)

    def patch_id(self, commit: str) -> str:
        """Return an id that is the same for a commit and for its rebased copies."""
        diff = git(self.path, "diff", f"{commit}^", commit, check=False)
        return git(self.path, "patch-id", "--stable", stdin=diff).partition(" ")[0]

    def fork_point(self, commit: str) -> str:
        """Return where the commit's branch left the default one, even if it was merged later."""
        ancestors = set(git(self.path, "rev-list", commit).split())
        trunk = git(self.path, "rev-list", "--first-parent", "HEAD").split()
        return next((each for each in trunk if each in ancestors), commit)

    def check_out(self, commit: str, main: str, root: Path) -> None:
        """Make a fresh checkout that borrows the clone's objects, with a `main` to diff against."""
        shutil.rmtree(root, ignore_errors=True)
        root.mkdir(parents=True)
        git(root, "init", "--initial-branch=main")
        objects = git(self.path, "rev-parse", "--path-format=absolute", "--git-path", "objects")
        (root / ".git/objects/info/alternates").write_text(objects)
        git(root, "checkout", "--detach", commit)
        for ref in ("refs/heads/main", "refs/remotes/origin/main"):
            git(root, "update-ref", ref, main)


def switch(root: Path, commit: str) -> None:
    """Move a checkout to a commit. The tox envs stay unless what they install may differ."""
    changed = git(root, "diff", "--name-only", commit).splitlines()
    same_envs = all(name.endswith((".py", ".md", ".rst")) for name in changed)
    git(root, "checkout", "--force", "--detach", commit)
    git(root, "clean", "-ffdx", *(["--exclude=.tox"] if same_envs else []))
