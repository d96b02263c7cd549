"""An env is left out exactly when its test runner would run an integration test."""

import os
import shlex
import subprocess

import pytest

from parrot._checks.commands import parse_command
from parrot._checks.env_kinds import sort_envs
from parrot._checks.tox_config import Env
from support.world import write_files

UNIT, LIVE = "tests/unit/test_a.py", "tests/integration/test_b.py"
QUICK = "import unittest\n\nclass TestA(unittest.TestCase):\n    def test_a(self): pass\n"
DEPLOYS = QUICK.replace("pass", "open(__import__('os').environ['DEPLOYED'], 'w').close()")
MARKED = f"import pytest\npytestmark = pytest.mark.integration\n{DEPLOYS}"
MARKS_ALL = "def pytest_collection_modifyitems(items):\n    for item in items: item.add_marker('integration')\n"
CHARM = {"tox.ini": "[tox]\n", "src/a.py": "", UNIT: QUICK, LIVE: DEPLOYS}
PACKAGES = {f"tests/{each}__init__.py": "" for each in ("", "unit/", "integration/")}


def ini(settings):
    return {"tox.ini": f"[tox]\n[pytest]\n{settings}\n"}


def toml(settings):
    return {"pyproject.toml": f"[tool.pytest.ini_options]\n{settings}\n"}


def reason_for(charm, line, files, change_dir=""):
    write_files(charm, CHARM | files)
    command = parse_command("unit", line.format(root=charm))
    env = Env("unit", (), (command,), charm / change_dir, charm / ".tox/unit", {})
    return sort_envs({"unit": env}, None)[1].get("unit")


CALLS = [
    ("pytest --tb native --basetemp tmp --rootdir .", {}, True),
    ("pytest {root}/tests/", {}, True),
    ("pytest --ignore={root}/tests/integration -v --tb native", {}, False),
    ("pytest --ignore={root}/testsintegration", {}, True),
    ("pytest --ignore tests/integration tests/integration/test_b.py", {}, True),
    ("pytest --ignore-glob *integration* tests", {}, False),
    ("pytest --deselect tests/integration", ini(""), False),
    ("pytest --ignore tests/integration", {"tests/functional/test_c.py": DEPLOYS}, True),
    ("pytest --strict-markers tests/unit", {}, False),
    ("pytest tests/unit", toml('addopts = "--log-cli-level=INFO"'), False),
    ("pytest", toml('testpaths = ["tests/unit"]'), False),
    ("pytest tests", toml('testpaths = ["tests/unit"]'), True),
    ("pytest", toml('testpaths = ["tests/*"]'), True),
    ("pytest", ini("norecursedirs = tests/integration"), False),
    ("pytest", ini("addopts = --ignore=tests/integration"), False),
    ("pytest -o addopts=", ini("addopts = --ignore=tests/integration"), True),
    ("pytest", {"tests/conftest.py": "collect_ignore = ['integration']"}, False),
    ("pytest tests", {"conftest.py": "collect_ignore_glob = ['*/integration/*']"}, False),
    ("pytest", {"conftest.py": "if False:\n    collect_ignore = ['tests/integration']"}, True),
    ("pytest -m 'not integration'", {}, True),
    ("pytest -m 'not integration'", {LIVE: MARKED}, False),
    ("pytest -m 'not integration'", {"tests/integration/conftest.py": MARKS_ALL}, False),
    ("pytest -m 'unit or (fast and not slow)'", {}, False),
    ("pytest -k 'not integration'", {}, False),
    ("sh -c 'cd tests && pytest'", {}, True),
    ("sh run.sh tests/unit", {"run.sh": 'exec pytest "$@"\n'}, False),
    ("sh run.sh", {"run.sh": 'ARGS=-q\npytest $ARGS \\\n  "$PWD/tests"\n'}, True),
    ("python -m unittest", PACKAGES, True),
    ("python -m unittest discover -s tests/unit", PACKAGES, False),
    ("python -m unittest discover tests", {}, False),
    ("python -m unittest tests.integration.test_b.TestA", PACKAGES, True),
]


@pytest.mark.parametrize(("line", "files", "deploys"), CALLS)
def test_an_env_is_left_out_if_it_collects_a_test_that_deploys(tmp_path, line, files, deploys):
    assert bool(reason_for(tmp_path / "integration/charm", line, files)) is deploys


@pytest.mark.matrix
@pytest.mark.parametrize(("line", "files", "deploys"), CALLS)
def test_the_real_runner_deploys_in_just_those_cases(tmp_path, toolshed, line, files, deploys):
    charm, deployed = tmp_path / "integration/charm", tmp_path / "deployed"
    write_files(charm, CHARM | files)
    variables = {
        "PATH": f"{toolshed.bin('tools')}{os.pathsep}{os.environ['PATH']}",
        "DEPLOYED": str(deployed),
        "TMPDIR": os.environ["TMPDIR"],
    }
    ran = subprocess.run(shlex.split(line.format(root=charm)), cwd=charm, env=variables)
    assert ran.returncode in (0, 5) and deployed.exists() is deploys


@pytest.mark.parametrize(
    ("line", "files", "collected"),
    [
        ("uv run --frozen coverage run --source=src -m pytest --cov src", {}, LIVE),
        ("uv run --with pytest mypy tests", {}, None),
        ("pytest --ignore tests/integration", {"tests/test_c.py": "import jubilant"}, "tests/test_c.py"),
        ("pytest tests/unit", {"tests/unit/integration/test_c.py": "import jubilant"}, None),
        ("make test", {"Makefile": "T = tests\ntest: all\n\techo\nall:\n\t@pytest $(T)\n"}, LIVE),
        ("make unit", {"Makefile": "all:\n\tpytest\nunit:\n\tpytest tests/unit\n"}, None),
        ("stestr run", PACKAGES | {".stestr.conf": "[DEFAULT]\ntest_path=./tests\n"}, LIVE),
        ("stestr run", PACKAGES | {".stestr.conf": "[DEFAULT]\ntest_path=./tests/unit\n"}, None),
    ],
)  # fmt: skip
def test_the_reason_names_a_test_that_deploys(tmp_path, line, files, collected):
    reason = collected and f"it deploys, since it collects {collected}"
    assert reason_for(tmp_path, line, files) == reason


@pytest.mark.parametrize(
    ("folder", "deploys"), [("tests/integration", True), ("tests/unit", False)]
)
def test_change_dir_decides_what_a_bare_pytest_collects(tmp_path, folder, deploys):
    assert bool(reason_for(tmp_path, "pytest", {}, folder)) is deploys
