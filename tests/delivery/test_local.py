"""A fix reaches the checkout whole, or not at all."""

import pytest

from parrot._delivery.local import apply_to_checkout, merged_paths, why_not_here
from parrot._workspace.change import Change, File
from parrot._workspace.repo import EXECUTABLE, FILE, Repo
from support.repos import commit, contents, git, repository, start_of
from support.world import write_files

OLD, NEW = "a\nb\nc\nbad\n", "a\nb\nc\ngood\n"


def change(path, old, new, mode=FILE):
    before = None if old is None else File(FILE, old.encode())
    return Change(path, before, None if new is None else File(mode, new.encode()))


FIX = (
    change("gone", OLD, None),
    change("new/file", None, NEW, EXECUTABLE),
    change("one", OLD, NEW),
)


@pytest.fixture
def root(tmp_path):
    return repository(tmp_path, {"gone": OLD, "one": OLD})


@pytest.mark.parametrize(
    ("found", "left"),
    [(OLD, NEW), (NEW, NEW), (OLD.replace("a\nb", "mine\nb"), NEW.replace("a\nb", "mine\nb"))],
)
def test_edits_to_other_lines_are_kept(root, found, left):
    write_files(root, {"one": found})
    (root / "one").chmod(0o600)
    assert apply_to_checkout(Repo(root), root, FIX) == []
    assert contents(root) == {"new/file": (NEW.encode(), True), "one": (left.encode(), False)}
    assert merged_paths(root, FIX) == (["one"] if "mine" in left else [])
    assert (root / "one").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("edit", "conflict"),
    [
        ({"one": OLD.replace("bad", "mine")}, "one"),
        ({"one": None}, "one"),
        ({"gone": OLD + "mine\n"}, "gone"),
        ({"new/file": "mine"}, "new/file"),
        ({"new": "a file where the folder would be"}, "new/file"),
    ],
)
def test_one_conflict_leaves_every_file_alone(root, edit, conflict):
    write_files(root, edit)
    before = contents(root)
    assert apply_to_checkout(Repo(root), root, FIX) == [conflict]
    assert contents(root) == before


def test_nothing_is_written_through_a_symlink(root):
    (root / "elsewhere").mkdir()
    (root / "new").symlink_to("elsewhere")
    assert apply_to_checkout(Repo(root), root, FIX) == ["new/file"]


def test_a_file_that_the_check_has_half_fixed_gets_the_rest(root):
    half = OLD.replace("bad", "better")
    write_files(root, {"one": half})
    assert apply_to_checkout(Repo(root), root, FIX, (change("one", half, NEW),)) == []
    assert (root / "one").read_text() == NEW


@pytest.mark.parametrize(
    ("commands", "obstacle"),
    [
        (["commit -a --amend -m later"], None),
        (["switch -c new", "commit -am later"], None),
        (["stash push notes"], None),
        (["stash", "stash pop"], None),
        (["switch older"], "the checkout has left main"),
        (["switch -c new older"], "the checkout has left main"),
        (["switch --detach older"], "the checkout has left main"),
        (["stash"], "edits to one have been stashed"),
        (["revert --no-commit HEAD"], "a revert has begun"),
    ],
)
def test_a_fix_follows_the_work_that_it_was_made_for(root, commands, obstacle):
    commit(root, {"notes": ""})
    git(root, "branch", "older")
    commit(root, {"newer": ""})
    write_files(root, {"one": f"mine\n{OLD}", "notes": "mine"})
    start = start_of(root)
    for command in commands:
        git(root, *command.split())
    assert why_not_here(start, FIX) == obstacle
