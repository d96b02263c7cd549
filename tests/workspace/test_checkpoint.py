"""Checkpoint then restore is the identity, and no path leaves the charm."""

import os
import shutil
import subprocess
import tempfile
from contextlib import nullcontext, suppress
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from parrot._base.errors import Refused
from parrot._gate.site import confine
from parrot._workspace.checkout import find_checkout
from parrot._workspace.checkpoint import Workspace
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
    max_size=6,
)


def git(root, *args):
    identity = ["-c", "user.name=a", "-c", "user.email=a@example.com"]
    return subprocess.run(["git", *identity, *args], cwd=root, capture_output=True).stdout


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


def picture(root, names):
    paths = {name: root / name for name in names if os.path.lexists(root / name)}
    return {
        n: (p.lstat().st_mode, p.readlink() if p.is_symlink() else p.is_file() and p.read_bytes())
        for n, p in paths.items()
    }


def visible(root):
    listed = git(root, "ls-files", "-z", "-co", "--exclude-standard").split(b"\0")
    paths = {os.fsdecode(name) for name in listed if name}
    return {
        name
        for name in paths
        if os.path.realpath((root / name).parent) == str((root / name).parent)
        and ((root / name).is_symlink() or (root / name).is_file())
    }


@settings(max_examples=60)
@given(committed=EDITS, staged=EDITS, unstaged=EDITS, damage=EDITS, by_parrot=st.booleans())
def test_checkpoint_then_restore_is_the_identity(committed, staged, unstaged, damage, by_parrot):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        git(root, "init")
        git(root, "config", "core.autocrlf", "true")
        for edits, commands in (
            (committed, [["add", "-A"], ["commit", "--allow-empty", "-m", "x"]]),
            (staged, [["add", "-A"]]),
            (unstaged, []),
        ):
            apply(root, edits)
            for command in commands:
                git(root, *command)

        def state():
            return (
                picture(root, visible(root)),
                (root / ".git/index").exists() and (root / ".git/index").read_bytes(),
                git(root, "stash", "list"),
            )

        before = state()
        with Workspace(find_checkout(root)) as workspace:
            assert workspace.checkpoint(workspace.origin).encode() in git(
                root, "rev-parse", "stash"
            )
            with workspace.writing() if by_parrot else nullcontext():
                apply(root, [edit for edit in damage if not workspace.files.spares(edit[1])])
        assert state() == before


def test_ignored_files_packed_charms_and_empty_folders_outlast_a_restore(tmp_path):
    write_files(tmp_path, {".gitignore": ".env\n", "keep/.env": "mine", "a.charm": "old"})
    (tmp_path / "empty").mkdir()
    for command in (["init"], ["add", ".gitignore"], ["commit", "-m", "x"]):
        git(tmp_path, *command)
    with Workspace(find_checkout(tmp_path)) as workspace:
        stash = workspace.checkpoint(workspace.origin)
        write_files(
            tmp_path,
            {".gitignore": "", "a.charm": "new", "empty/x": "", "keep/x": "", "new/deep/x": ""},
        )
    assert git(tmp_path, "ls-tree", "-r", "--name-only", stash) == b".gitignore\n"
    left = {
        str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*") if ".git" not in path.parts
    }
    assert left == {".gitignore", "a.charm", "empty", "keep", "keep/.env"}
    assert (tmp_path / "a.charm").read_text() == "new"


@settings(max_examples=400)
@given(
    st.lists(
        st.sampled_from(
            ["..", ".", "", "src", "out", "up", "loop", "hidden", ".git", ".env", "charm", "charm2"]
        )
        | st.text(max_size=3),
        max_size=6,
    )
)
def test_no_path_escapes_the_charm(tmp_path, parts):
    charm = tmp_path / "charm"
    if not charm.exists():
        write_files(tmp_path, {"charm/src/a": "", "charm/.env": "", "charm2/a": ""})
        for name, target in {
            "out": "/etc",
            "src/up": "../..",
            "loop": "loop",
            "hidden": ".env",
        }.items():
            (charm / name).symlink_to(target)
    with suppress(Refused):
        real = Path(os.path.realpath(confine("/".join(parts), [charm])))
        assert real.is_relative_to(charm) and not {".env", ".git"} & set(real.parts)
    assert confine("src/../src/a", [charm]) == charm / "src/a"
