"""Which tox runs, and what happens when it cannot start."""

import os
import subprocess
import threading

import pytest

from parrot._base.charm import Charm
from parrot._base.errors import SetupError
from parrot._base.options import Collection
from parrot._checks.check import Check
from parrot._checks.check_lock import check_lock
from parrot._checks.executor import Executor
from parrot._checks.tox import NoSuchEnv
from support import charms
from support.world import wait_for, write_files

PROJECT = '[project]\nname = "ports"\nversion = "1"\nrequires-python = ">=3.12"\n[dependency-groups]\nlint = ["ruff"]\n'
UV_RUNNER = """\
[tox]
no_package = true

[testenv:lint]
runner = uv-venv-lock-runner
dependency_groups = lint
commands = ruff check {tox_root}/src
"""
NO_SUCH_PYTHON = "[testenv:lint]\nbase_python = python3.99\ncommands = true\n"


@pytest.mark.parametrize(
    ("programs", "ini", "command"),
    [
        ("tox uvx uv", UV_RUNNER, "{bin}/tox"),
        ("uvx uv", UV_RUNNER, "uvx --with tox-uv tox"),
        ("uvx uv", "# runner = uv-venv-runner\n", "uvx tox"),
        ("uv", UV_RUNNER, "uv tool run --with tox-uv tox"),
    ],
    ids=["the user's own", "a runner of tox-uv", "a runner in a comment", "no uvx"],
)
def test_uv_brings_a_tox_with_the_needed_plugin_if_there_is_none(tmp_path, programs, ini, command):
    write_files(tmp_path, {"tox.ini": ini} | {f"bin/{name}": "" for name in programs.split()})
    for program in (tmp_path / "bin").iterdir():
        program.chmod(0o755)
    executor = Executor.find(tmp_path, {"PATH": str(tmp_path / "bin")})
    assert " ".join(executor.tox) == command.format(bin=tmp_path / "bin")
    assert ("--offline" in executor.offline().tox) == ("tox" not in programs)


def test_without_uv_or_tox_the_remedy_is_named(tmp_path):
    write_files(tmp_path, {"tox.ini": "[tox]"})
    with pytest.raises(SetupError, match="install uv"):
        Executor.find(tmp_path, {"PATH": str(tmp_path)}).run("lint")


def lint_check(folder, toolshed, ini, tox_name="tox"):
    write_files(folder, {"tox.ini": ini})
    environ = dict(os.environ, VIRTUALENV_PIP="none")
    executor = Executor((str(toolshed.bin(tox_name) / "tox"),), folder, environ)
    return Check(Charm.at(folder), Collection.LINT, executor)


@pytest.mark.parametrize(
    ("tox_name", "ini", "cause"),
    [
        ("tox", "[testenv:lint]\ncommands = true\n[[\n", "parsing errors"),
        ("tox", NO_SUCH_PYTHON, "install the Python"),
        pytest.param("tox-uv", NO_SUCH_PYTHON, "install the Python", marks=pytest.mark.matrix),
    ],
    ids=["broken config", "no Python", "no Python for tox-uv"],
)
def test_a_tox_that_cannot_start_is_a_set_up_error(tmp_path, toolshed, tox_name, ini, cause):
    check = lint_check(tmp_path, toolshed, ini, tox_name)
    with pytest.raises(SetupError, match=cause):
        check.executor.require_start("lint")
    # With tox-uv, the first run leaves a half-made env, and tox then complains only of that.
    for _ in range(2 if tox_name == "tox-uv" else 1):
        with pytest.raises(SetupError, match=f"cannot start the env lint.*{cause}"):
            check.first(echo=False)


def test_without_uv_a_tox_that_lacks_the_plugin_is_a_set_up_error(tmp_path, toolshed, mocker):
    toolshed.bin("tox")
    mocker.patch.dict(os.environ, PATH=str(tmp_path))
    with pytest.raises(SetupError, match="add tox-uv to that tox"):
        lint_check(tmp_path, toolshed, UV_RUNNER).first(echo=False)


def test_an_env_that_the_config_lacks_is_named(tmp_path, toolshed):
    with pytest.raises(NoSuchEnv, match="no env named lint"):
        lint_check(tmp_path, toolshed, "[testenv:unit]\n").first(echo=False)


def test_a_dependency_that_cannot_be_installed_is_the_checks_own_failure(tmp_path, toolshed):
    ini = "[tox]\nno_package = true\n[testenv:lint]\ndeps = ./missing\ncommands = true\n"
    assert not lint_check(tmp_path, toolshed, ini).first(echo=False).ok


def test_every_command_reports_a_tox_that_cannot_start_and_asks_no_llm(world, model):
    world.seed({"tox.ini": NO_SUCH_PYTHON})
    write_files(world.folder, {"earlier.log": "lint: FAIL\n"})
    for flags in ([], ["--failed-log", world.folder / "earlier.log"]):
        ran = world.parrot("lint", *flags, env=model.variables("openai-chat"))
        assert ran.code == 2 and "cannot start the env lint" in ran.stderr
    assert model.requests == []
    checked = world.parrot("check", "--charm-path", world.charm_dir)
    assert checked.code == 1 and "install the Python" in checked.stdout


@pytest.mark.matrix
def test_a_charm_that_needs_tox_uv_without_saying_so_is_healed_with_only_uv(world):
    write_files(world.charm, {"pyproject.toml": PROJECT})
    subprocess.run(["uv", "lock", "-q"], cwd=world.charm, env=world.env, check=True)
    world.seed({"tox.ini": UV_RUNNER, "pyproject.toml": PROJECT} | charms.UNUSED_IMPORT)
    assert world.use_tox(None).parrot("lint").outcome == (1, "healed")
    assert (world.charm / "src/charm.py").read_text() == charms.SOURCE


@pytest.mark.matrix
def test_a_stale_lock_that_leaves_the_env_empty_is_healed(world):
    project = '[project]\nname = "ports"\nversion = "1"\nrequires-python = ">=3.12"\ndependencies = [{}]\n'
    ini = "[testenv:lint]\nrunner = uv-venv-lock-runner\npackage = skip\ncommands = isort --check src\n"
    world.use_tox("tox-uv").seed({"pyproject.toml": project.format('"isort"'), "tox.ini": ini})
    subprocess.run(["uv", "lock"], cwd=world.charm, env=world.env, check=True)
    world.commit({"pyproject.toml": project.format('"isort", "iniconfig"')})

    ran = world.parrot("lint")

    assert (ran.outcome, ran.report["notes"]) == ((1, "healed"), [])
    assert [each["path"] for each in ran.report["files"]] == [f"{world.charm_dir}/uv.lock"]


@pytest.mark.parametrize(
    ("first", "second", "waits"),
    [("lint", "lint", True), ("", "lint", True), ("lint", "", True), ("lint", "unit", False)],
)
def test_a_parrot_waits_for_another_that_runs_the_same_env(tmp_path, mocker, first, second, waits):
    events = []
    mocker.patch("parrot._checks.check_lock.say", lambda _: events.append("waits"))

    def other():
        with check_lock(tmp_path, second):
            events.append("runs")

    thread = threading.Thread(target=other)
    with check_lock(tmp_path, first):
        thread.start()
        wait_for(lambda: events)
        events.append("ends")
    thread.join()
    assert events == (["waits", "ends", "runs"] if waits else ["runs", "ends"])
