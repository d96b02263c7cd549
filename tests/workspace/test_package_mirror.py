"""A package mirror of the runner's own stays out of every fix."""

import subprocess
from contextlib import closing

import pytest

from support.charms import PYPROJECT
from support.flaky_index import FlakyIndex
from support.world import write_files

PROJECT = '[project]\nname = "ports"\nversion = "{}"\nrequires-python = ">=3.12"\ndependencies = ["demo"]\n'


@pytest.mark.matrix
def test_the_lock_keeps_its_index_and_neither_main_nor_an_llm_is_called_on(world, model):
    with closing(FlakyIndex()) as first, closing(FlakyIndex()) as second:
        own, mirror = first.url("page", "none"), second.url("page", "none")
        write_files(world.folder / "lock", {"pyproject.toml": PROJECT.format(1)})
        argv = ["uv", "lock", "-q", "--default-index", own]
        subprocess.run(argv, cwd=world.folder / "lock", env=world.env, check=True)
        lock = (world.folder / "lock/uv.lock").read_text()
        ini = world.tox_ini(lint_first="uv lock --check").replace("PROBE_*", "UV_*")
        world.seed(
            {"pyproject.toml": PROJECT.format(1) + PYPROJECT, "uv.lock": lock, "tox.ini": ini}
        )
        world.pull_request({"pyproject.toml": PROJECT.format(2) + PYPROJECT})

        ran = world.parrot("lint", env=model.variables("mistral") | {"UV_DEFAULT_INDEX": mirror})

    assert ran.outcome == (1, "partial") and ran.report["fault"] != "base" and not model.requests
    patch = ran.patch.decode()
    assert '+version = "2"' in patch and mirror not in patch and own not in patch
    assert all(pull["base"]["ref"] != "main" for pull in world.github.fix_pulls)
    assert "another package index" in world.github.comments[0]["body"]
