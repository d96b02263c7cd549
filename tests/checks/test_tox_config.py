"""What parrot reads of a charm's envs, against real tox."""

import json
import os
from dataclasses import replace

import pytest

from parrot._checks.env_kinds import format_commands, quick_checks, sort_envs
from parrot._checks.executor import Executor
from parrot._checks.tox_config import ask_for_config, read_config
from support.world import write_files


def tox_in(folder, toolshed, name, **variables):
    command = (str(toolshed.bin(name) / "tox"),)
    return Executor(command, folder, dict(os.environ) | variables, folder / ".tox")


@pytest.mark.parametrize(
    ("tox_name", "runner"),
    [
        ("tox", "virtualenv"),
        pytest.param("tox-uv", "uv-venv-runner", marks=pytest.mark.matrix),
        pytest.param("tox-uv", "uv-venv-lock-runner", marks=pytest.mark.matrix),
    ],
)
def test_a_fixer_gets_the_variables_that_tox_gives_a_command(tmp_path, toolshed, tox_name, runner):
    ini = f"""\
[testenv:lint]
runner = {runner}
skip_install = true
uv_sync_locked = false
change_dir = src
pass_env = PROBE_*, UV_*
disallow_pass_env = PROBE_HIDDEN
set_env =
    PROBE_SET = {{env_name}} = {{env:UNLISTED}}
    PYTHONHASHSEED = 1
    VIRTUALENV_PIP = none
commands = python ../dump.py
"""
    dump = "import json, os\njson.dump([os.getcwd(), dict(os.environ)], open('../seen', 'w'))\n"
    project = '[project]\nname = "a"\nversion = "1"\n'
    write_files(tmp_path, {"tox.ini": ini, "dump.py": dump, "src/a": "", "pyproject.toml": project})
    executor = tox_in(tmp_path, toolshed, tox_name, PROBE_A="a", PROBE_HIDDEN="h", UNLISTED="u")
    assert "UV_PYTHON" in executor.environ

    env = read_config(ask_for_config(executor), executor)["lint"]

    assert (finished := executor.run("lint")).ok, finished.text
    cwd, seen = json.loads((tmp_path / "seen").read_text())
    seen.pop("LC_CTYPE", None)  # which Python sets for itself
    assert (str(env.cwd), set(env.variables.items()) ^ set(seen.items())) == (cwd, set())


COLLECTS = "it deploys, since it collects tests/integration/test_a.py"
ENVS = {
    "style-fix": ("ruff check src", "it formats"),
    "mend": ("ruff check --fix --fix-only src", "it formats"),
    "py3": ("pytest", COLLECTS),
    "lint": ("pre-commit run --all-files", None),
    "static-lib": ("sh check.sh", None),
    "unit": ("pytest --ignore tests/integration --ignore=tests/integration tests", None),
    "scenario": ("pytest tests/scenario", None),
    "pep8": ("flake8 src tests/integration", None),
    "security": ("bandit -r src", None),
    "test": ("coverage run -m pytest tests/unit", None),
    "format-check": ("black --check src", None),
    "static-interfaces": ("mypy interfaces", None),
    "unit-func": ("pytest tests/unit", None),
    "unit-all": ("pytest tests", COLLECTS),
    "lint-apply": ("black .", "it formats"),
    "lint-rock": ("make pack", "it packs"),
    "spell": ("codespell -w", "it formats"),
    "py310": ("stestr run", "it is for one of several Pythons"),
    "integration-ha": ("pytest", "it deploys"),
    "func-smoke": ("functest-run-suite", "it deploys"),
    "unit-live": ("pytest tests/integration/test_a.py", COLLECTS),
    "lint-charm": ("charmcraft -v pack", "it packs"),
    "build": ("make", "it packs"),
    "fmt": ("uv lock --upgrade\n  codespell -w\n  black src\n  terraform fmt", "it formats"),
    "lint-fix": ("ruff check --fix", "it formats"),
    "tidy": ("ruff format src", "it formats"),
    "coverage-report": ("coverage report", "it is not a known kind of quick check"),
    "src-docs": ("sh docs.sh", "it is not a known kind of quick check"),
}


def test_only_quick_envs_are_cross_checked(tmp_path, toolshed):
    ini = "".join(f"[testenv:{name}]\ncommands = {line}\n" for name, (line, _) in ENVS.items())
    write_files(tmp_path, {"tox.ini": ini + "[testenv:empty]\n", "tests/integration/test_a.py": ""})
    executor = tox_in(tmp_path, toolshed, "tox")
    envs = read_config(ask_for_config(executor), executor)

    quick, others = sort_envs(envs, None)

    assert {env.name: None for env in quick} | others == {
        name: why for name, (_, why) in ENVS.items()
    }
    assert [env.name for env in sort_envs(envs, ["src-docs"])[0]] == ["src-docs"]
    checks, left_out = quick_checks(envs, ["pep8"])
    assert list(checks) == ["lint", "pep8", "unit"] and left_out["py3"] == COLLECTS
    checks, left_out = quick_checks(envs | {"unit": replace(envs["py3"], name="unit")}, ["pep8"])
    assert list(checks) == ["lint", "pep8"] and left_out["unit"] == COLLECTS
    assert list(map(str, format_commands(envs))) == ["black src", "terraform fmt"]
