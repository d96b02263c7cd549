"""Which envs run, and which run side by side, going by what real tox says of their config."""

import os

import pytest

from parrot._checks.executor import Executor
from parrot._checks.scheduling import lanes, without_duplicates
from parrot._checks.tox_config import ask_for_config, read_config
from support.world import write_files

INI = """\
[testenv]
skip_install = true
set_env = CACHE = {env_dir}/cache

[testenv:static{,-charm,-lib}]
deps = pyright
commands =
    !lib: pyright src
    !charm: pyright lib
[testenv:static-old]
deps = pyright==1.1.300
commands = pyright src
[testenv:static-strict]
deps = pyright
set_env = STRICT = 1
commands = pyright src
[testenv:static-elsewhere]
deps = pyright
change_dir = sub
commands = pyright src
[testenv:static-generated]
deps = pyright
commands =
    python generate.py
    pyright src
[testenv:static-latest]
deps = pyright
install_command = pip install --upgrade {packages}
commands = pyright src
[testenv:static-external]
deps = pyright
allowlist_externals = pyright
commands = pyright src
[testenv:static-ignored]
deps = pyright
commands = - pyright src
[testenv:types]
commands = tox -e static-charm,static-lib {posargs}
[testenv:types-strict]
set_env = STRICT = 1
commands = tox -e static-charm
[testenv:types-of-another]
commands = tox -c sub -e static-charm
[testenv:{ping,pong}]
commands =
    ping: tox -e pong
    pong: tox -e ping

[testenv:{pep8,lint,style}]
commands =
    ruff check src
    codespell
[testenv:secret-{a,b}]
set_env = API_TOKEN = {env_name}
commands = codespell
[testenv:spell]
commands = codespell
[testenv:all]
commands =
    tox -e lint
    pytest

[testenv:{unit,scenario}]
commands =
    coverage run -m pytest tests/{env_name}
    coverage report
[testenv:coverage-report]
commands = coverage report
[testenv:plain-tests]
commands = pytest
[testenv:cov-by-settings]
change_dir = sub
commands = pytest
[testenv:cov-by-make]
commands = make test
[testenv:summary]
depends = sty*
commands = python summary.py
[testenv:shared-{a,b}]
env_dir = {work_dir}/shared
commands = bandit {env_name}
[testenv:uv-{a,b}]
commands = uv run --extra {env_name} bandit src
[testenv:isolated-{a,b}]
commands = uv run --isolated --extra {env_name} bandit src
[testenv:poetry-{a,b}]
commands_pre = poetry install --only {env_name}
commands = poetry run bandit src
[testenv:packaged-{a,b}]
skip_install = false
package = wheel
commands = bandit {env_name}
[testenv:mypy-{a,b}]
commands = mypy {env_name}
[testenv:black]
commands = sh -c "black src"
[testenv:hooks]
commands = pre-commit run --all-files
[testenv:ruff-by-settings]
change_dir = sub
commands = ruff check
[testenv:libs]
commands_pre = charmcraft fetch-libs
commands = pytest
[testenv:relock]
commands = poetry lock
[testenv:lock-check]
commands = uv lock --check
"""


@pytest.fixture(scope="module")
def envs(tmp_path_factory, toolshed):
    folder = tmp_path_factory.mktemp("charm")
    settings = '[tool.ruff]\nfix = true\n[tool.pytest.ini_options]\naddopts = "--cov"\n'
    files = {"Makefile": "test:\n\tpytest --cov=src\n", "sub/pyproject.toml": settings}
    write_files(folder, files | {"tox.ini": INI})
    executor = Executor((str(toolshed.bin("tox") / "tox"),), folder, os.environ, folder / ".tox")
    return read_config(ask_for_config(executor), executor)


@pytest.mark.parametrize(
    ("names", "dropped"),
    [
        ("static static-charm static-lib", {"static": ["static-charm", "static-lib"]}),
        ("static static-charm", {"static-charm": ["static"]}),
        ("pep8 lint style", {"pep8": ["lint"], "style": ["lint"]}),
        ("pep8 style spell", {"style": ["pep8"], "spell": ["pep8"]}),
        ("types static-charm static-lib", {"types": ["static-charm", "static-lib"]}),
        ("types static-charm", {}),
        ("types-strict types-of-another static-charm", {}),
        ("ping pong", {"pong": ["ping"]}),
        ("secret-a secret-b", {}),
        ("all lint", {}),
        ("static-charm static-old static-strict static-elsewhere", {}),
        ("static-charm static-generated static-ignored", {}),
        ("static-charm static-latest static-external", {}),
        ("unit scenario coverage-report", {}),
        ("lint style summary", {"lint": ["style"]}),
    ],
)
def test_an_env_is_dropped_only_if_others_do_all_of_its_work(envs, names, dropped):
    kept, stand_ins = without_duplicates([envs[name] for name in names.split()])

    assert stand_ins == dropped
    assert [env.name for env in kept] == [name for name in names.split() if name not in dropped]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("lint static unit plain-tests lock-check", "lint|static|unit plain-tests|lock-check"),
        ("coverage-report unit lint scenario", "unit scenario coverage-report|lint"),
        ("unit cov-by-settings cov-by-make", "unit cov-by-settings cov-by-make"),
        ("summary static style", "static|style summary"),
        ("shared-a lint shared-b", "shared-a shared-b|lint"),
        ("uv-a uv-b isolated-a isolated-b", "uv-a uv-b|isolated-a|isolated-b"),
        ("poetry-a poetry-b", "poetry-a poetry-b"),
        ("packaged-a mypy-a packaged-b mypy-b", "packaged-a packaged-b|mypy-a mypy-b"),
        *(
            (f"static {name} unit", f"static {name} unit")
            for name in ("black", "hooks", "ruff-by-settings", "libs", "relock", "types")
        ),
    ],
)
def test_envs_that_could_disturb_each_other_share_a_lane(envs, names, expected):
    found = lanes([envs[name] for name in names.split()])

    assert "|".join(" ".join(env.name for env in lane) for lane in found) == expected
