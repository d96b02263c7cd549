"""GitPython gives the answers that git's own commands give, and leaves no process running."""

import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from parrot._workspace.checkout import find_checkout
from parrot._workspace.repo import EXECUTABLE, FILE, SUBMODULE, SYMLINK, Entry, GitError, Repo
from parrot._workspace.workspace import Workspace, scratch_folder
from support.repos import copy_of, git, repository, start_of

NAMES = ["a", "a\n", "a\r", "b c", "d/e/f", "d.txt", "d0", "é", os.fsdecode(b"\xff"), 'q"\\']


@pytest.fixture
def root(tmp_path):
    return repository(tmp_path / "charm", {name: os.fsencode(name) + b"\r\n\0" for name in NAMES})


@pytest.fixture
def workspace(root, tmp_path):
    workspace = copy_of(start_of(root), tmp_path / "scratch")
    yield workspace
    workspace.repo.close()


def readers(root):
    """Return this process's `git cat-file` children that run below a folder."""
    children = (each for each in psutil.Process().children() if each.status() != "zombie")
    return [c for c in children if "cat-file" in c.cmdline() and c.cwd().startswith(str(root))]


def test_every_name_is_read_byte_for_byte(root, workspace):
    head = workspace.start.head
    for repo in (workspace.repo, Repo(root)):
        assert [repo.read(head, name) for name in NAMES] == [(root / n).read_bytes() for n in NAMES]
        assert [repo.read(head, name) for name in ("d", "no such", "d/e/f/g")] == [None] * 3
        assert repo.tree_of(head) == git(root, "rev-parse", "HEAD^{tree}")
        assert repo.commit_text(head).message == "change"
        assert repo.has(head) and not repo.has("1" * 40)
        with pytest.raises(GitError):
            repo.blobs(["1" * 40])
        with pytest.raises(GitError, match="does not have the commit"):
            repo.tree_of("1" * 40)


def test_trees_are_those_that_git_would_write(root, workspace):
    store, plain, head = workspace.repo, Repo(root), workspace.start.head
    blob = store.store(b"new\r\n")
    assert blob == plain.store(b"new\r\n")
    file = Entry(FILE, blob)
    for changes in (
        {},
        dict.fromkeys(NAMES),
        dict.fromkeys(NAMES, Entry(EXECUTABLE, blob)),
        {"d/e/f": None, "d": None, "missing/x": None, "a/x": None},
        {"d": None, "d/e/g": Entry(SYMLINK, blob), "module": Entry(SUBMODULE, head)},
        {"a/x/y": file, "a": None, "d": file, "d/e/f": None},
        {".git/config": file, "../up": file, "new": file},
    ):
        for base in (head, None):
            tree = store.tree(base, changes)
            assert tree == plain.tree(base, changes), changes
            assert store.entries(tree) == plain.entries(tree)


def test_one_process_serves_every_thread_and_sees_new_objects_and_settings(workspace):
    repo = workspace.repo
    contents = {repo.store(data): data for data in (bytes([n]) * 50_000 for n in range(40))}
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda sha: repo.blobs([sha])[sha], contents)) == [*contents.values()]
    (reader,) = readers(workspace.root)
    commit = repo.commit(workspace.origin, [], "later")
    assert repo.tree_of(commit) == workspace.origin and readers(workspace.root) == [reader]

    repo.config = [("remote.later.promisor", "false")]
    repo.tree_of(commit)
    (reader,) = readers(workspace.root)
    assert "remote.later.promisor" in reader.environ().values()
    reader.kill()
    assert repo.tree_of(commit) == workspace.origin


def test_a_forked_child_has_a_process_of_its_own(root, workspace):
    def read():
        assert workspace.repo.read(workspace.origin, "a") == (root / "a").read_bytes()
        assert len(readers(workspace.root)) == 1

    read()
    child = multiprocessing.get_context("fork").Process(target=read)
    child.start()
    child.join()
    assert child.exitcode == 0
    read()


def test_the_process_ends_with_the_scratch_folder(root, tmp_path):
    with scratch_folder(tmp_path) as scratch:
        workspace = Workspace(start_of(root), root, scratch, os.environ)
        workspace.repo.read(workspace.origin, "a")
        (reader,) = readers(scratch)
    assert not reader.is_running() and not scratch.exists()


def test_head_and_shallowness_are_read_from_any_checkout(root, tmp_path):
    head = git(root, "rev-parse", "HEAD")
    git(tmp_path, "clone", "--depth=1", root.as_uri(), "shallow")
    git(tmp_path / "shallow", "checkout", "--detach")
    git(tmp_path, "init", "empty")
    heads = [find_checkout(tmp_path / n).head(os.environ) for n in ("charm", "shallow", "empty")]
    assert heads == [head, head, ""]
    assert Repo(tmp_path / "shallow").is_shallow and not Repo(root).is_shallow
