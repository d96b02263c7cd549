"""Relocking with the real uv, against two indexes on loopback: the lock's and a runner's mirror."""

import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest

from parrot._base.errors import Refused
from parrot._checks.commands import parse_command
from parrot._gate.project_files import foreign_addresses, has_foreign_address
from parrot._workspace.change import Change, File
from parrot.actions import refresh_lock
from parrot.actions._locks import uses_a_mirror
from support.flaky_index import FlakyIndex
from support.world import write_files

PROJECT = '[project]\nname = "ports"\nversion = "{}"\nrequires-python = ">=3.12"\ndependencies = ["demo"]\n'


@pytest.fixture
def indexes():
    servers = FlakyIndex(), FlakyIndex()
    yield SimpleNamespace(own=servers[0].url("page", "none"), mirror=servers[1].url("page", "none"))
    for server in servers:
        server.close()


@pytest.fixture
def lock(tmp_path, indexes):
    write_files(tmp_path / "author", {"pyproject.toml": PROJECT.format(1)})
    argv = ["uv", "lock", "-q", "--default-index", indexes.own]
    subprocess.run(argv, cwd=tmp_path / "author", check=True)
    return (tmp_path / "author/uv.lock").read_text()


@pytest.fixture
def site_for(new_site, lock, tmp_path):
    def site_for(version, variables, files=None):
        charm = {"pyproject.toml": PROJECT.format(version), "uv.lock": lock}
        site = new_site(charm | (files or {}))
        site.toolchain.check_env.variables.update(
            {"UV_PYTHON": sys._base_executable, "UV_CACHE_DIR": str(tmp_path / "cache")} | variables
        )
        return site

    return site_for


OTHER_WAYS = "UV_INDEX_URL", "UV_INDEX", "UV_CONFIG_FILE", "XDG_CONFIG_HOME"


def runner_variables(how, mirror, folder):
    if how.startswith("UV_") and how != "UV_CONFIG_FILE":
        return {how: mirror}
    write_files(folder, {"uv/uv.toml": f'[[index]]\nurl = "{mirror}"\ndefault = true\n'})
    return {how: str(folder / "uv/uv.toml" if how == "UV_CONFIG_FILE" else folder)}


@pytest.mark.parametrize(
    "how",
    ["UV_DEFAULT_INDEX", *(pytest.param(how, marks=pytest.mark.matrix) for how in OTHER_WAYS)],
)
def test_a_stale_lock_keeps_its_addresses(site_for, lock, indexes, tmp_path, how):
    site = site_for(2, runner_variables(how, indexes.mirror, tmp_path / "runner"))
    assert uses_a_mirror(site)
    refresh_lock(site)
    assert site.read("uv.lock") == lock.replace('version = "1"\n', 'version = "2"\n')


def test_a_lock_that_only_the_mirror_objects_to_is_left(site_for, indexes):
    site = site_for(1, {"UV_DEFAULT_INDEX": indexes.mirror})
    with pytest.raises(Refused, match=r"up to date.*another package index"):
        refresh_lock(site)
    assert not site.fix_so_far()


def test_a_lock_moves_to_an_index_that_the_project_asks_for(site_for, indexes):
    project = PROJECT.format(1) + f'[[tool.uv.index]]\nurl = "{indexes.mirror}"\ndefault = true\n'
    site = site_for(1, {}, {"pyproject.toml": project})
    assert not uses_a_mirror(site)
    refresh_lock(site)
    assert f'registry = "{indexes.mirror}"' in site.read("uv.lock")
    assert not list(foreign_addresses(site.workspace, site.fix_so_far()))


def test_a_locks_first_index_is_taken_unless_it_is_the_runners(site_for, lock, indexes, mocker):
    workspace = site_for(1, {}).workspace
    first = Change("uv.lock", File("100644", b"version = 1\n"), File("100644", lock.encode()))
    assert not has_foreign_address(workspace, first)
    mocker.patch.dict("os.environ", {"UV_DEFAULT_INDEX": indexes.own})
    assert has_foreign_address(workspace, first)


def test_no_file_of_a_fix_may_gain_the_mirror(site_for, lock, indexes):
    site = site_for(1, {}, {"requirements.txt": "demo\n", "poetry.lock": ""})
    own, mirror = (each.removesuffix("/simple") for each in (indexes.own, indexes.mirror))
    for path, text in [
        ("uv.lock", lock.replace(own, mirror)),
        ("uv.lock", lock.replace(f"{own}/demo", f"{mirror}/demo")),
        ("uv.lock", lock.replace(indexes.own, "https://public.example/simple")),
        ("poetry.lock", f'[package.source]\ntype = "legacy"\nurl = "{indexes.mirror}"\n'),
        ("requirements.txt", f"--index-url {indexes.mirror}\ndemo\n"),
        ("pyproject.toml", f'[[tool.uv.index]]\nname = "m"\nurl = "{indexes.mirror}"\n'),
    ]:
        with site.discarding_writes():
            site.write(path, text)
            (refusal,) = foreign_addresses(site.workspace, site.fix_so_far())
        assert refusal.startswith(path) and mirror not in refusal


@pytest.mark.parametrize(
    "command", [f"uv run --locked --python {sys._base_executable} pytest -p xdist", "make lint"]
)
def test_the_lock_is_made_with_the_checks_python(site_for, indexes, tmp_path, command):
    variables = {"UV_DEFAULT_INDEX": indexes.own, "UV_PYTHON": "3.99"}
    site = site_for(2, variables | {"UV_PYTHON_INSTALL_MIRROR": indexes.mirror})
    folder = tmp_path / "env"
    subprocess.run(["uv", "venv", "-q", folder], check=True)
    changed = {"commands": (parse_command("lint", command),), "folder": folder}
    site.toolchain.envs["lint"] = replace(site.toolchain.check_env, **changed)
    refresh_lock(site)
    assert 'version = "2"' in site.read("uv.lock")
