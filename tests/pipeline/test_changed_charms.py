"""Which charms `parrot fix` checks when none is named."""

import os

import pytest

from parrot._pipeline.charms import find_charms, only_the_changed
from parrot._workspace.checkout import find_checkout, record_start
from support.repos import commit, git, repository
from support.world import write_files


@pytest.mark.parametrize(
    ("path", "changed"),
    [
        ("charms/a/src/x.py", ["a"]),
        ("ruff.toml", ["a", "b"]),
        ("shared/util.py", ["b"]),
        ("docs/ruff.toml", []),
        ("README.md", []),
    ],
)
def test_a_charm_has_changed_if_its_files_or_the_settings_above_it_have(tmp_path, path, changed):
    files = {"charmcraft.yaml": "type: bundle\n", "tox.ini": "[tox]\n"}
    for folder in ("charms/a", "charms/b", "charms/a/tests/tester"):
        name = folder.rpartition("/")[2]
        files |= {f"{folder}/charmcraft.yaml": f"name: {name}\n", f"{folder}/tox.ini": "[tox]\n"}
    root = repository(tmp_path / "repo", files)
    (root / "charms/b/common").symlink_to("../../shared")
    commit(root, {"shared/util.py": ""})
    git(root, "branch", "-M", "work")
    git(root, "branch", "main")
    write_files(root, {path: "\n"})
    start = record_start(find_checkout(root), root, os.environ)
    assert [each.name for each in only_the_changed(find_charms(root), start, None)] == changed
