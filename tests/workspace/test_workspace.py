"""The private copy is the checkout as it was at the start, and nothing done in it gets out."""

import os
import shutil
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parrot._base.errors import ParrotError
from parrot._workspace import copier, git_folder
from parrot._workspace.change import applied, moved_to
from parrot._workspace.workspace import Commit, Workspace
from support.repos import commit, contents, copy_of, git, repository, start_of
from support.world import write_files

NAMES = st.sampled_from(
    ["a", "b c", "é", 'q"\\', "new\nline", "-x", "*", os.fsdecode(b"\xff"), ".gitignore"]
)
PATHS = st.lists(NAMES, min_size=1, max_size=3).map("/".join)
CONTENTS = st.sampled_from(
    [b"", b"a\n", b"a\r\nb\n", b"\0\xff", b"*\n", b"!*\n", b"\xef\xbb\xbfx\r\n"]
)
EDITS = st.lists(
    st.tuples(st.sampled_from(["write", "write", "run", "link", "remove"]), PATHS, CONTENTS),
    max_size=5,
)


def apply(root, edits):
    for kind, name, content in edits:
        path = root / name
        if os.path.realpath(path.parent) != str(path.parent):
            continue
        with suppress(OSError):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            path.unlink(missing_ok=True)
            if kind == "link":
                path.symlink_to("a")
            elif kind != "remove":
                write_files(root, {name: content})
                path.chmod(0o750 if kind == "run" else 0o640)


def after_a_moment():
    """File timestamps come from a clock that lags by a few milliseconds."""
    time.sleep(0.03)


@settings(max_examples=30)
@given(committed=EDITS, staged=EDITS, unstaged=EDITS, later=EDITS, damage=EDITS)
def test_the_copy_is_the_checkout_at_its_start_whatever_happens_to_either(
    committed, staged, unstaged, later, damage
):
    with tempfile.TemporaryDirectory() as folder:
        root = repository(Path(folder).resolve() / "charm", {"tox.ini": ""})
        apply(root, committed)
        commit(root)
        apply(root, staged)
        git(root, "add", "-A")
        apply(root, unstaged)
        files, status = contents(root), git(root, "status", "--porcelain", "-uall")
        start = start_of(root)
        apply(root, later)
        commit(root)
        checkout = contents(root), contents(root / ".git")

        workspace = copy_of(start, root.parent / "scratch")

        assert contents(workspace.root) == files
        assert git(workspace.root, "status", "--porcelain", "-uall") == status
        apply(workspace.root, damage)
        workspace.restore(workspace.origin)
        assert contents(workspace.root) == files
        assert (contents(root), contents(root / ".git")) == checkout


@pytest.fixture
def root(tmp_path):
    files = {".gitignore": "lib/\n*.state\n", "src/charm.py": "one\n", "README.md": "Hello\n"}
    return repository(tmp_path / "area/charm", files)


@pytest.fixture
def scratch(tmp_path):
    return tmp_path / "scratch"


def test_history_and_refs_are_as_they_were(root, scratch):
    git(root, "tag", "-a", "v1", "-m", "v1")
    git(root, "checkout", "-b", "feature")
    head = commit(root, {"src/charm.py": "two\n"})
    write_files(root, {"src/new.py": ""})
    git(root, "add", "-N", "src/new.py")
    git(root, "update-ref", "refs/remotes/origin/main", "main")
    git(root, "symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/main")
    start = start_of(root)
    commit(root, {"README.md": "Later\n"})
    git(root, "tag", "-a", "v2", "-m", "v2", "feature~")
    git(root, "checkout", "main")
    git(root, "merge", "feature")

    copy = copy_of(start, scratch).root

    assert git(copy, "rev-parse", "HEAD") == head
    assert git(copy, "branch", "--show-current") == "feature"
    assert git(copy, "symbolic-ref", "--short", "refs/remotes/origin/HEAD") == "origin/main"
    assert git(copy, "describe").startswith("v1-1-")
    assert git(copy, "diff", "--name-only", "main").split() == ["src/charm.py", "src/new.py"]


def test_a_folder_too_large_to_save_is_copied_without_its_newer_files(root, scratch):
    write_files(root, {f"lib/{number}.py": "" for number in range(600)})
    start = start_of(root)
    after_a_moment()
    write_files(root, {"lib/golden.txt": "", "lib/new/deep.txt": "", "run.state": ""})
    copy = copy_of(start, scratch).root
    assert start.unsaved == ["lib"]
    assert len(list((copy / "lib").iterdir())) == 600 and not (copy / "run.state").exists()


def test_a_large_ignored_folder_does_not_keep_a_new_source_file_from_being_saved(root, scratch):
    write_files(root, {f"lib/{number}.py": "" for number in range(600)} | {"src/new.py": "mine"})
    start = start_of(root)
    after_a_moment()
    (root / "src/new.py").unlink()
    write_files(root, {"src/new.py": "later"})
    workspace = copy_of(start, scratch)
    assert (workspace.root / "src/new.py").read_text() == "mine"
    assert (workspace.changed_since_start, workspace.doubtful_inputs) == (["src/new.py"], [])


@pytest.mark.parametrize("name", ["large.state", "../shared/api.py"])
def test_an_input_that_changed_and_was_not_saved_is_copied_and_doubted(root, scratch, name):
    commit(root, {"tox.ini": "deps = ../shared"})
    write_files(root, {name: bytes(5 * 2**20)})
    start = start_of(root)
    after_a_moment()
    (root / name).write_text("later")
    (root / ".tox").mkdir()
    workspace = copy_of(start, scratch)
    assert (workspace.root / name).read_text() == "later"
    assert workspace.doubtful_inputs == [(root / name).resolve()]


def test_a_tracked_folder_that_has_become_a_symlink_loop_is_copied_as_that(root, scratch):
    shutil.rmtree(root / "src")
    (root / "src").symlink_to("src")
    assert contents(copy_of(start_of(root), scratch).root) == contents(root)


def test_settings_in_any_folder_above_the_repository_are_seen(tmp_path, scratch):
    root = repository(tmp_path / "a/b/c/d/e/charm", {"tox.ini": ""})
    write_files(tmp_path, {"a/ruff.toml": "far", "a/b/c/d/e/.editorconfig": "near", "a/diary": ""})
    copy = copy_of(start_of(root), scratch).root
    assert (copy.parents[4] / "ruff.toml").read_text() == "far"
    assert (copy.parent / ".editorconfig").read_text() == "near"
    assert not (copy.parents[4] / "diary").exists()


def test_an_input_over_the_limit_is_left_out_and_named(root, scratch, mocker):
    mocker.patch.object(copier, "MAX_INPUT_BYTES", 2**20)
    write_files(root, {"parts/image": bytes(5 * 2**20)})
    workspace = copy_of(start_of(root), scratch)
    assert workspace.too_large == [root / "parts"] and not (workspace.root / "parts").exists()


def test_unstaged_edits_over_the_limit_are_refused(root):
    os.truncate(root / "README.md", 65 * 2**20)
    with pytest.raises(ParrotError, match="exceed 64 MiB"):
        start_of(root)


def test_caches_and_virtualenvs_stay_behind_and_empty_folders_do_not(root, scratch):
    litter = [
        "src/__pycache__/a.pyc",
        ".ruff_cache/x",
        ".coverage",
        "venv/pyvenv.cfg",
        "venv/x",
        ".venv",
    ]
    write_files(root, dict.fromkeys([*litter, ".coveragerc"], ""))
    (root / "reports").mkdir()
    (root / "src/.venv").symlink_to(root / "venv")
    workspace = copy_of(start_of(root), scratch)
    workspace.restore(workspace.origin)
    assert contents(workspace.root).keys() == contents(root).keys() - {*litter, "src/.venv"}
    assert (workspace.root / "reports").is_dir()


def test_inputs_can_be_read_and_are_in_no_fix(root, scratch, tmp_path):
    library = repository(tmp_path / "library", {"api.py": "api\n"})
    git(root, "submodule", "add", library, "vendor")
    commit(root)
    git(root, "clone", library, "src/nested")
    write_files(
        root,
        {"lib/fetched.py": "lib\n", "vendor/dirty.txt": "mine", "src/nested/api.py": "edited\n"},
    )
    before = contents(root)
    start = start_of(root)
    after_a_moment()
    write_files(root, {"vendor/api.py": "by the check", "src/nested/left.txt": "by the check"})

    workspace = copy_of(start, scratch)

    assert contents(workspace.root) == before
    assert git(workspace.root / "vendor", "log", "--format=%s") == "change"
    paths = ["lib/fetched.py", "vendor/api.py", "src/nested/api.py", "src/nested/new.py"]
    write_files(workspace.root, dict.fromkeys([*paths, "src/charm.py"], "x"))
    fix = workspace.fix(workspace.origin, workspace.snapshot())
    assert [change.path for change in fix] == ["src/charm.py"]
    assert contents(workspace.root) == before | {"src/charm.py": (b"x", False)}


@pytest.mark.parametrize(
    ("files", "in_a_workflow"),
    [
        ({"pyproject.toml": 'shared = { path = "../shared/python" }'}, False),
        ({"tox.ini": "deps = -e {tox_root}/../shared"}, False),
        ({"tests/conftest.py": 'Path(__file__).parents[2] / "shared"'}, False),
        ({}, True),
    ],
)
def test_a_sibling_that_the_charm_uses_is_copied_beside_it(root, scratch, files, in_a_workflow):
    shared = repository(root.parent / "shared", {"python/api.py": "api\n"})
    repository(root.parent / "unrelated", {"big": ""})
    commit(root, files)
    environ = dict(os.environ, GITHUB_WORKSPACE=str(root.parent) if in_a_workflow else "")
    workspace = copy_of(start_of(root), scratch, environ)
    copy = workspace.root / "../shared/python/api.py"

    assert (workspace.root / "../unrelated").exists() == in_a_workflow
    assert copy.read_text() == "api\n"
    copy.write_text("by a check")
    assert workspace.snapshot() == workspace.origin
    workspace.prepare(workspace.origin)
    assert copy.read_text() == "api\n"
    assert git(shared, "status", "--porcelain") == ""


def test_symlinks_and_variables_lead_into_the_copy(root, scratch):
    write_files(root.parent, {"common/a.py": "common\n"})
    (root / "absolute").symlink_to(root / "src")
    (root / "beside").symlink_to("../common")
    write_files(root.parent, {"far/b.py": "far\n", "far/unrelated": ""})
    (root / "src/b.py").symlink_to(root.parent / "far/b.py")
    (root / "null").symlink_to(os.devnull)
    before = contents(root.parent)
    workspace = copy_of(start_of(root), scratch)

    assert (workspace.root / "beside/a.py").read_text() == "common\n"
    assert (workspace.root / "src/b.py").read_text() == "far\n"
    assert not (workspace.root / "../far/unrelated").exists()
    assert (workspace.root / "null").is_char_device()
    for name in ("absolute/charm.py", "beside/a.py", "src/b.py"):
        (workspace.root / name).write_text("x")
    assert contents(root.parent) == before
    variables = {"PYTHONPATH": f"{root}/src:/usr/lib", "PATH": f"{root}/.venv/bin"}
    assert workspace.variables(variables) == variables | {
        "PYTHONPATH": f"{workspace.root}/src:/usr/lib"
    }


def test_files_that_git_converts_or_overlooks_are_as_the_check_saw_them(root, scratch):
    commit(root, {".gitattributes": "*.py text eol=crlf\n", "docs/a.md": "a"})
    git(root, "sparse-checkout", "set", "src")
    (root / "src/charm.py").unlink()
    git(root, "checkout", "--", "src/charm.py")
    before = contents(root)
    assert before["src/charm.py"][0] == b"one\r\n" and "docs/a.md" not in before

    workspace = copy_of(start_of(root), scratch)

    assert contents(workspace.root) == before and workspace.changed_since_start == []
    write_files(workspace.root, {"src/charm.py": "two\r\n"})
    (change,) = workspace.fix_to_commit(workspace.snapshot())
    assert (change.old, change.new) == ("one\n", "two\n")


def test_a_commit_is_checked_out_with_the_inputs_and_without_the_uncommitted_work(root, scratch):
    older = git(root, "rev-parse", "HEAD")
    commit(root, {"src/newer.py": ""})
    expected = contents(root) | {"lib/fetched.py": (b"", False)}
    del expected["src/newer.py"]
    write_files(root, {"lib/fetched.py": "", "draft.py": "", "README.md": "edited"})
    workspace = copy_of(start_of(root), scratch)

    workspace.prepare(Commit(older))
    assert (
        contents(workspace.root) == expected and git(workspace.root, "rev-parse", "HEAD") == older
    )
    workspace.prepare(workspace.origin)
    assert contents(workspace.root) == contents(root)
    assert git(workspace.root, "status", "--porcelain") == git(root, "status", "--porcelain")


def test_a_repository_with_sha256_ids(tmp_path, scratch):
    root = tmp_path / "charm"
    git(tmp_path, "init", "--object-format=sha256", root)
    commit(root, {"a": "one"})
    workspace = copy_of(start_of(root), scratch)
    write_files(workspace.root, {"a": None, "b": "two"})
    tree = workspace.snapshot()
    fix = workspace.fix_to_commit(tree)
    assert [change.path for change in fix] == ["a", "b"]
    assert applied(workspace.repo, fix, workspace.start.head) == tree
    assert workspace.checkpoints.stash_push() and contents(workspace.root) == contents(root)


def monorepo_copy(start, charm="charms/a"):
    """With every file that may be written in bulk written so, as in a large repository."""
    root = start.checkout.root
    (scratch := root.parent / "scratch").mkdir()
    with patch.object(git_folder, "MIN_BULK_FILES", 0):
        return Workspace(start, root / charm, scratch, os.environ)


@settings(max_examples=15)
@given(committed=EDITS, staged=EDITS, unstaged=EDITS, later=EDITS, damage=EDITS, fix=EDITS)
def test_a_run_in_a_monorepo_sees_the_start_and_the_fix_and_nothing_else(
    committed, staged, unstaged, later, damage, fix
):
    with tempfile.TemporaryDirectory() as folder:
        root = repository(Path(folder).resolve() / "repo", {"charms/a/tox.ini": "", "a/a": "b\n"})
        for place in (root, root / "charms/a"):
            apply(place, committed)
        commit(root)
        apply(root, staged)
        git(root, "add", "-A")
        apply(root, unstaged)
        files, status = contents(root), git(root, "status", "--porcelain", "-uall")
        start = start_of(root)
        after_a_moment()
        apply(root, later)

        workspace = monorepo_copy(start)

        assert contents(workspace.root) == files
        assert git(workspace.root, "status", "--porcelain", "-uall") == status
        apply(workspace.root, damage)
        assert workspace.snapshot() == workspace.origin
        apply(workspace.charm_path, fix)
        tree = workspace.snapshot()
        workspace.prepare(tree)
        assert workspace.snapshot() == tree
        apply(workspace.root, damage)
        workspace.prepare(workspace.origin)
        assert contents(workspace.root) == files


@pytest.fixture
def monorepo(tmp_path):
    files = {".gitignore": "*.state\nbuild/\n", "charms/a/charm.py": "one\n"}
    files |= {"charms/b/charm.py": "b\n", "docs/a.md": "a\n", "docs/b.md": "b\n"}
    return repository(tmp_path / "repo", files)


def test_a_write_outside_the_charm_is_in_no_fix_and_is_undone_before_each_run(monorepo):
    write_files(monorepo, {"input.state": "input", "draft.md": "draft", "docs/b.md": "edited"})
    (monorepo / "reports").mkdir()
    workspace = monorepo_copy(start_of(monorepo))
    copy, expected = workspace.root, contents(monorepo) | {"charms/a/charm.py": (b"two\n", False)}
    for _ in range(2):
        times = (copy / "docs/a.md").stat()
        write_files(copy, {"docs/a.md": "z\n", "docs/b.md": None, "charms/a/charm.py": "two\n"})
        os.utime(copy / "docs/a.md", ns=(times.st_atime_ns, times.st_mtime_ns))
        write_files(copy, dict.fromkeys(["input.state", "new.state", "../above", "new/a"], "x"))
        (copy / "draft.md").chmod(0o755)
        (copy / "reports").rmdir()
        git(copy, "init", "docs")
        shutil.rmtree(copy / "charms/b")
        (copy / "charms/b").symlink_to(monorepo / "charms/b")

        tree = workspace.snapshot()
        workspace.prepare(tree)

        assert [each.path for each in workspace.fix(workspace.origin, tree)] == [
            "charms/a/charm.py"
        ]
        assert contents(copy) == expected and (copy / "reports").is_dir()
        assert not any((copy / name).exists() for name in ("../above", "new", "docs/.git"))
    assert (monorepo / "charms/b/charm.py").read_text() == "b\n"


def test_snapshots_and_stashes_keep_to_the_charm(monorepo):
    workspace = monorepo_copy(start_of(monorepo))
    write_files(workspace.root, {"docs/a.md": "x", "docs/new.md": "x"})
    before = contents(workspace.root)
    assert not workspace.checkpoints.stash_push()
    write_files(workspace.charm_path, {"new.py": "", "log.state": "", "build/out": ""})
    tree = workspace.snapshot()
    assert workspace.checkpoints.stash_push() and workspace.snapshot() == workspace.origin
    workspace.checkpoints.stash_pop()
    assert workspace.snapshot() == tree
    assert workspace.repo("ls-files").split() == ["charms/a/charm.py", "charms/a/new.py"]
    workspace.restore(workspace.origin)
    assert contents(workspace.root) == before


def test_git_is_not_started_for_a_folder_that_has_not_changed(monorepo, mocker):
    workspace = monorepo_copy(start_of(monorepo))
    after_a_moment()
    workspace.restore(workspace.origin)
    starts = mocker.spy(subprocess, "Popen")
    workspace.restore(workspace.origin)
    assert workspace.snapshot() == workspace.origin and not starts.called


@pytest.mark.parametrize("name", ["charm.py", "new.py", "log.state", ".venv"])
def test_a_write_is_seen_and_undone_however_soon_after_a_restore_it_comes(monorepo, name):
    workspace = monorepo_copy(start_of(monorepo))
    path, before = workspace.charm_path / name, contents(workspace.root)
    for pause in (lambda: None, after_a_moment):
        pause()
        workspace.restore(workspace.origin)
        path.write_text("two\n")
        pause()
        assert (workspace.snapshot() != workspace.origin) == name.endswith(".py")
        workspace.restore(workspace.origin)
        assert contents(workspace.root) == before


def test_a_stash_holds_what_differs_from_the_origin_once_that_has_moved(monorepo):
    workspace = monorepo_copy(start_of(monorepo))
    write_files(workspace.charm_path, {"charm.py": "two\n"})
    workspace.build_on(workspace.fix(workspace.origin, workspace.snapshot()))
    write_files(workspace.charm_path, {"new.py": "\r\n"})
    tree, checkpoints = workspace.snapshot(), workspace.checkpoints

    assert checkpoints.stash_push()
    assert contents(workspace.charm_path) == {"charm.py": (b"two\n", False)}
    checkpoints.stash_apply()
    checkpoints.stash_drop()
    assert workspace.snapshot() == tree
    with pytest.raises(ParrotError, match=r"git stash failed.*No stash entries"):
        checkpoints.stash_pop()


def test_what_a_fix_can_hold(monorepo):
    write_files(monorepo, {"charms/a/kept.state": "", ".git/info/exclude": "mine\n"})
    git(monorepo, "add", "--force", "charms/a/kept.state")
    workspace = monorepo_copy(start_of(monorepo))
    names = ["charm.py", "kept.state", "new.py", "new.state", "mine", "a.pyc", "../b/charm.py"]
    held = [n for n in names if not workspace.is_ignored(os.path.normpath(f"charms/a/{n}"))]
    assert held == ["charm.py", "kept.state", "new.py"]


def test_a_tracked_charm_in_an_ignored_folder_can_be_fixed(monorepo):
    commit(monorepo, {".gitignore": "charms/\n"})
    workspace = monorepo_copy(start_of(monorepo))
    write_files(workspace.charm_path, {"charm.py": "two\n", "new.py": ""})
    (change,) = workspace.fix(workspace.origin, workspace.snapshot())
    assert change.path == "charms/a/charm.py"


def test_only_files_that_are_what_git_stores_are_written_in_bulk(monorepo):
    git(monorepo, "config", "filter.case.clean", "tr A-Z a-z")
    git(monorepo, "config", "filter.case.smudge", "tr a-z A-Z")
    files = {"crlf.bat": "a\r\n", "lf.bat": "a\n", "upper.up": "A\n", "secret": "a\n"}
    commit(monorepo, files | {".gitattributes": "*.bat text eol=crlf\n*.up filter=case\n"})
    git(monorepo, "update-index", "--assume-unchanged", "docs/a.md")
    git(monorepo, "update-index", "--skip-worktree", "docs/b.md")
    write_files(monorepo, {"docs/a.md": "y\n", "docs/b.md": "z\n"})
    (monorepo / "secret").chmod(0o600)
    before = contents(monorepo)

    with patch.object(copier, "_CLOCK_SLACK_NS", 0):
        workspace = monorepo_copy(start_of(monorepo))

    copy, (folder,) = workspace.root, workspace._git_folders
    in_bulk = {str(Path(path).relative_to(copy)) for path in folder.stored}
    assert in_bulk == {".gitattributes", ".gitignore", "charms/b/charm.py", "lf.bat"}
    assert contents(copy) == before
    assert git(copy, "diff-files", "--name-only") == "docs/a.md\ndocs/b.md"
    write_files(copy, dict.fromkeys(files))
    workspace.prepare(workspace.origin)
    assert contents(copy) == before and (copy / "secret").stat().st_mode & 0o777 == 0o600


def test_a_fix_moves_to_a_head_that_differs_outside_the_charm_and_the_copy_comes_back(monorepo):
    head = git(monorepo, "rev-parse", "HEAD")
    at_the_head = contents(monorepo)
    commit(monorepo, {"docs/a.md": "base\n", "docs/b.md": None, "base/new.md": ""})
    write_files(monorepo, {"draft.md": "draft", "charms/b/charm.py": "edited"})
    workspace = monorepo_copy(start_of(monorepo))
    write_files(workspace.charm_path, {"charm.py": "two\n"})
    fix = workspace.fix_to_commit(workspace.snapshot())

    assert moved_to(workspace.repo, fix, head) == (fix, [])
    workspace.prepare(Commit(head))
    assert contents(workspace.root) == at_the_head
    git(monorepo, "add", "-A")
    assert workspace.tree_as_tested() == git(monorepo, "write-tree")
    workspace.prepare(workspace.origin)
    assert contents(workspace.root) == contents(monorepo)
