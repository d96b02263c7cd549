"""Which tox runs, and what happens when it cannot start."""

import subprocess

import pytest

from support import charms
from support.world import write_files

PROJECT = '[project]\nname = "ports"\nversion = "1"\nrequires-python = ">=3.12"\n[dependency-groups]\nlint = ["ruff"]\n'
UV_RUNNER = """\
[tox]
no_package = true

[testenv:lint]
runner = uv-venv-lock-runner
dependency_groups = lint
commands = ruff check {tox_root}/src
"""


@pytest.mark.parametrize("tox", [None, "tox-uv"], ids=["only uv", "the user's own"])
def test_a_charm_that_needs_tox_uv_without_saying_so(world, tox):
    write_files(world.charm, {"pyproject.toml": PROJECT})
    subprocess.run(["uv", "lock", "-q"], cwd=world.charm, env=world.env, check=True)
    world.seed({"tox.ini": UV_RUNNER, "pyproject.toml": PROJECT})
    world.use_tox(tox)
    checked = world.parrot("check", "--charm-path", world.charm_dir)
    assert checked.code == 0 and ("uvx --with tox-uv tox" in checked.stdout) == (tox is None)
    assert world.parrot("lint").outcome == (0, "passed")

    world.commit(charms.UNUSED_IMPORT)
    assert world.parrot("lint").outcome == (1, "healed")
    assert (world.charm / "src/charm.py").read_text() == charms.SOURCE


@pytest.mark.parametrize(
    ("ini", "cause"),
    [
        (UV_RUNNER, "add tox-uv to that tox"),
        ("[testenv:lint]\ncommands = true\n[[\n", "parsing errors"),
        ("[testenv:lint]\nbase_python = python3.99\ncommands = true\n", "install the Python"),
    ],
    ids=["no plugin", "broken config", "no Python"],
)
def test_a_tox_that_cannot_start_is_a_set_up_error(world, model, ini, cause):
    world.seed({"tox.ini": ini})
    write_files(world.folder, {"earlier.log": "lint: FAIL\n"})
    for flags in ([], ["--failed-log", world.folder / "earlier.log"]):
        ran = world.parrot("lint", *flags, env=model.variables("openai-chat"))
        assert ran.code == 2 and "cannot start the env lint" in ran.stderr and cause in ran.stderr
    assert model.requests == []
    checked = world.parrot("check", "--charm-path", world.charm_dir)
    assert checked.code == 1 and cause in checked.stdout


def test_a_python_that_tox_uv_cannot_find_is_a_set_up_error_on_every_run(world):
    ini = "[testenv:lint]\nbase_python = python3.99\ncommands = true\n"
    world.seed({"tox.ini": ini}).use_tox("tox-uv")
    checked = world.parrot("check", "--charm-path", world.charm_dir)
    assert checked.code == 1 and "install the Python" in checked.stdout
    # The first run leaves a half-made env, and tox then complains only of that.
    for ran in (world.parrot("lint"), world.parrot("lint")):
        assert ran.code == 2 and "install the Python" in ran.stderr


def test_a_dependency_that_cannot_be_installed_is_the_checks_own_failure(world):
    ini = "[tox]\nno_package = true\n[testenv:lint]\ndeps = ./missing\ncommands = true\n"
    assert world.seed({"tox.ini": ini}).parrot("lint").outcome == (1, "unhealed")


def test_a_runner_that_only_a_comment_names_brings_no_plugin(world):
    world.seed({"tox.ini": "# runner = uv-venv-runner\n" + world.tox_ini()}).use_tox(None)
    assert "runs as `uvx tox`" in world.parrot("check", "--charm-path", world.charm_dir).stdout


def test_a_stale_lock_that_leaves_the_env_empty_is_healed(world):
    project = '[project]\nname = "ports"\nversion = "1"\nrequires-python = ">=3.12"\ndependencies = [{}]\n'
    ini = "[testenv:lint]\nrunner = uv-venv-lock-runner\npackage = skip\ncommands = isort --check src\n"
    world.use_tox("tox-uv").seed({"pyproject.toml": project.format('"isort"'), "tox.ini": ini})
    subprocess.run(["uv", "lock"], cwd=world.charm, env=world.env, check=True)
    world.commit({"pyproject.toml": project.format('"isort", "iniconfig"')})

    ran = world.parrot("lint")

    assert (ran.outcome, ran.report["notes"]) == ((1, "healed"), [])
    assert [each["path"] for each in ran.report["files"]] == [f"{world.charm_dir}/uv.lock"]
