"""Running a charm's own tools as its real tox would, without going through the env's commands."""

import os
import shutil
from contextlib import closing, contextmanager

import pytest

from parrot._base.errors import Refused
from parrot._checks.env_folders import EnvFolders
from parrot._checks.executor import Executor
from parrot._checks.failure import Seeds
from parrot._checks.toolchain import Toolchain
from support.world import write_files

INI = """\
[testenv]
skip_install = true
allowlist_externals = *
pass_env = WHO

[testenv:lint]
commands_pre = sh -c 'echo >> installs'
commands = ruff check src

[testenv:unit]
commands =
    sh -c 'echo "$WHO $PYTHONHASHSEED $PYTEST_ADDOPTS"'
    coverage run -m pytest tests/unit

[testenv:integration]
commands =
    mypy tests
    charmcraft pack
"""


@pytest.fixture
def toolchain_of(tmp_path, toolshed):
    @contextmanager
    def toolchain_of(env, files):
        charm, scratch = tmp_path / "copy", tmp_path / "scratch"
        write_files(charm, files)
        scratch.mkdir()
        environ = dict(os.environ, VIRTUALENV_PIP="none", WHO="first")
        executor = Executor((str(toolshed.bin("tox") / "tox"),), charm, environ, charm / ".tox")
        folders = EnvFolders(tmp_path / "checkout/.tox", charm / ".tox", {}, 0)
        with closing(Toolchain(executor, folders, env, scratch)) as toolchain:
            yield toolchain

    return toolchain_of


def test_a_tool_is_looked_for_in_the_quick_envs_and_pytest_also_under_coverage(toolchain_of):
    with toolchain_of("integration", {"tox.ini": INI}) as toolchain:
        assert [str(each) for each in toolchain.require("ruff")] == ["ruff check src"]
        assert [str(each) for each in toolchain.require("pytest")] == ["pytest tests/unit"]
        assert [str(each) for each in toolchain.require("mypy", "integration")] == ["mypy tests"]
        with pytest.raises(Refused, match="call mypy"):
            toolchain.require("mypy")


def test_the_toolchains_of_one_copy_share_tox_and_its_envs_and_keep_their_own_seeds(toolchain_of):
    with toolchain_of("lint", {"tox.ini": INI}) as lint:
        unit = lint.for_env("unit", Seeds(7, (("--randomly-seed", 8),)))
        echo, ruff = unit.check_commands[0], lint.check_commands[0]
        assert unit.envs is lint.envs
        assert unit.run(echo).text == "first 7 --randomly-seed=8"
        assert "--randomly-seed" not in lint.run(echo).text
        assert "first 7 --randomly-seed=8" in unit.seeded(unit.seeds).run("unit").text

        lint.install(ruff)
        unit.install(ruff)
        assert (lint.executor.charm_path / "installs").read_text() == "\n"

        lint.use(lint.executor._replace(environ={**lint.executor.environ, "WHO": "second"}))
        assert unit.run(echo).text.startswith("second")
    assert list(lint.executor.workdir.glob("*")) == []


def test_an_isolated_uv_run_keeps_its_env_and_gets_the_python_of_toxs(toolchain_of, tmp_path):
    (tmp_path / "only-uv").mkdir()
    (tmp_path / "only-uv/uv").symlink_to(shutil.which("uv"))
    ini = f"""\
[testenv:unit]
skip_install = true
pass_env = UV_*
set_env =
    PATH = {{env_bin_dir}}:{tmp_path}/only-uv
    UV_PYTHON =
    UV_PYTHON_DOWNLOADS = never
    UV_NO_MANAGED_PYTHON = 1
commands = uv run --isolated pytest tests/unit
"""
    project = '[project]\nname = "ports"\nversion = "1"\ndependencies = ["iniconfig"]\n'
    with toolchain_of("unit", {"tox.ini": ini, "pyproject.toml": project}) as toolchain:
        (packages,) = toolchain.package_folders
        assert packages.is_relative_to(toolchain.scratch) and (packages / "iniconfig").is_dir()


def test_a_command_gets_the_real_values_of_variables_that_tox_config_masks(toolchain_of):
    ini = """\
[testenv:lint]
skip_install = true
allowlist_externals = sh
set_env =
    PYTHON_KEYRING_BACKEND = keyring.backends.null.Keyring
    DATABASE = postgresql://tests:{env_name}@localhost/charm
commands = sh -c 'echo "$PYTHON_KEYRING_BACKEND $DATABASE"'
"""
    with toolchain_of("lint", {"tox.ini": ini}) as toolchain:
        assert toolchain.check_env.masked

        finished = toolchain.run(toolchain.check_commands[0])

    assert finished.text.split() == [
        "keyring.backends.null.Keyring",
        "postgresql://tests:lint@localhost/charm",
    ]
