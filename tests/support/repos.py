"""Real git repositories, for tests that call parrot's own functions."""

import os
import subprocess

from parrot._workspace.checkout import find_checkout, record_start
from parrot._workspace.workspace import Workspace
from support.world import write_files


def git(root, *args, check=True):
    identity = ["-c", "user.name=a", "-c", "user.email=a@example.com"]
    argv = ["git", *identity, "-c", "protocol.file.allow=always", *map(str, args)]
    done = subprocess.run(argv, cwd=root, capture_output=True)
    assert not check or done.returncode == 0, done.stderr
    return os.fsdecode(done.stdout).rstrip("\n")


def repository(root, files):
    write_files(root, files)
    git(root, "init", "-b", "main")
    commit(root)
    return root


def commit(root, files=None):
    write_files(root, files or {})
    git(root, "add", "-A")
    git(root, "commit", "--allow-empty", "-m", "change")
    return git(root, "rev-parse", "HEAD")


def start_of(root):
    return record_start(find_checkout(root), root, os.environ)


def copy_of(start, scratch, environ=os.environ):
    scratch.mkdir()
    return Workspace(start, start.checkout.root, scratch, environ)


def contents(root):
    """Every file and symlink below a folder, with whether it is executable. No .git is entered."""
    found = {}
    for folder, folders, names in root.walk():
        folders[:] = [name for name in folders if name != ".git"]
        for path in (folder / name for name in names if name != ".git"):
            is_link = path.is_symlink()
            value = path.readlink() if is_link else (path.read_bytes(), os.access(path, os.X_OK))
            found[str(path.relative_to(root))] = value
    return found
