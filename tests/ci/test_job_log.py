"""Which step of a job failed, and what each of its tox envs reported."""

import io
import re
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parrot._base import process
from parrot._base.redact import Redactor
from parrot._checks.log import read_run
from parrot._ci.causes import cause_of
from parrot._ci.job_log import read_job_log
from support.failed_jobs import (
    CASES,
    ROOT,
    action,
    checkout,
    pytest_run,
    read,
    stamped,
    step,
    tox_run,
)
from support.toolshed import clean_environment
from support.world import write_files

LINT = tox_run("src/a.py:1:8: F401 [*] `os` imported but unused", "lint", "ruff check src")
PASSED = "  unit: OK (1.20=setup[0.20]+cmd[1.00] seconds)\n  congratulations :) (1.30 seconds)"


def test_the_failed_step_is_found_among_the_others():
    log = read(
        stamped(
            checkout()
            + step("snap refresh", "error: no such snap")
            + step("tox -e unit", PASSED, fails=False)
            + step("cd .\ntox -e lint", LINT, env=["COLOUR: vermilion", "KEY: a\nsecond line"])
            + step("juju status", "ERROR no controller")
            + action("actions/upload-artifact@v7", "##[error]No files were found")
            + "Post job cleanup.\n##[error]The cache is gone"
        )
    )
    assert (log.command, log.passed_envs) == ("cd .\ntox -e lint", ("unit",))
    assert [(env.name, env.folder) for env in log.failed_envs] == [("lint", ".")]
    assert "ERROR no controller" in log.afterwards
    assert not re.search("vermilion|second line|no such snap", repr((log, log.lines)))


@pytest.mark.parametrize(
    ("between", "command"),
    [
        (("2026-05-04T10:00:00Z", "2026-05-04T10:00:00Z"), "./first"),
        (("2026-05-04T02:05:00.000-08:00", "2026-05-04T02:05:01.000-08:00"), "./second"),
        (None, "./third"),
        (("", "soon"), "./third"),
    ],
)
def test_the_apis_times_choose_among_steps_that_failed(between, command):
    times = {"./first": "10:00:00", "./second": "10:05:00", "./third": "10:09:00"}
    text = "".join(stamped(step(name, "no"), time) for name, time in times.items())
    assert read(text, between).command == command


def test_a_composite_action_is_read_down_to_its_own_step():
    inner = step("make lint", f"##[group]Run the linters\n{LINT}##[endgroup]")
    text = action("./.github/actions/check", "##[start-action display=a;id=b]") + inner
    between = ("2026-05-04T10:00:00Z", "2026-05-04T10:00:00Z")
    log = read(stamped(text + step("juju debug-log", "ERROR no model")), between)
    assert (log.command, log.failed_envs[0].name) == ("make lint", "lint")


def test_a_script_that_prints_an_error_and_passes_has_not_failed():
    text = step("./first", "no") + step("./second", "##[error]only a remark", fails=False)
    assert read(text).command == "./first"


def test_a_step_that_fails_for_an_earlier_ones_outcome_gives_way_to_it():
    text = stamped(step("tox -e lint", LINT)) + stamped(step("exit 1"), "10:09:00")
    assert read(text, ("2026-05-04T10:09:00Z",) * 2).command == "tox -e lint"


@pytest.mark.parametrize(
    ("checkouts", "where", "folder"),
    [
        ("", f"{ROOT}/charms/a", "charms/a"),
        ("", "/home/ubuntu/actions-runner/_work/r/r/charm", "charm"),
        ("", "/__w/r/r", "."),
        (checkout(f"{ROOT}/main"), f"{ROOT}/main/charm", "charm"),
        (checkout("/srv/jobs/a/b"), "/srv/jobs/a/b/charm", "charm"),
        (checkout() + checkout(f"{ROOT}/kelp", "acme/kelp"), f"{ROOT}/kelp", None),
        ("", "/root/project", None),
        ("", f"{ROOT}/../../elsewhere", None),
    ],
)
def test_an_envs_folder_is_given_from_the_repositorys_root(checkouts, where, folder):
    output = tox_run(f"{where}/src/a.py:1: error: No", "static", "mypy src", where)
    [env] = read(checkouts + step("tox", output)).failed_envs
    assert (env.folder, env.log.diagnostics[0].path) == (folder, "src/a.py")


def test_an_env_whose_outcome_is_ignored_has_not_failed():
    assert not read(LINT.replace("FAIL code", "IGNORED FAIL code")).failed_envs


def test_a_folder_called_tox_is_not_taken_for_another_tox():
    [env] = read(LINT.replace("ruff check src", "ruff check src docs/tox")).failed_envs
    assert env.log.red_commands == (0,)


def test_the_end_of_tox_3_is_read():
    log = read(f"{pytest_run('assert 1')}  pep8: commands succeeded\nERROR:   py3: commands failed")
    assert (log.passed_envs, log.failed_envs[0].name) == (("pep8",), "py3")
    assert log.failed_envs[0].log.failed_tests


def test_all_that_is_kept_is_redacted():
    secret = "a-long-password"
    output = tox_run(pytest_run(f"KeyError: {secret}"), command=f"pytest --key {secret}")
    text = step(f"tox -- {secret}", f"{output}##[error]{secret}") + step("juju status", secret)
    log = read(text, secrets=[secret])
    kept = log, log.lines, log.afterwards, log.failed_envs[0].lines, cause_of(log)
    assert secret not in repr(kept) and "KeyError: [redacted]" in cause_of(log).summary


def test_a_huge_step_keeps_its_end_and_what_tox_said_in_its_middle():
    chatter = f"{'talk ' * 300}\n" * 2000
    unit = tox_run(chatter + pytest_run("assert 1 == 2"), "unit")
    log = read(step("tox", f"{chatter}{LINT}{'x' * 5_000_000}\n{unit}"))
    assert [env.name for env in log.failed_envs] == ["lint", "unit"]
    assert log.failed_envs[1].log.failed_tests and sum(map(len, log.lines)) < 3_000_000


LINES = sorted({line for text, _, _ in CASES.values() for line in text.splitlines()})


@settings(max_examples=150, deadline=None)
@given(st.lists(st.sampled_from(LINES) | st.text(max_size=5), max_size=25), st.binary(max_size=5))
def test_any_log_gets_a_cause(lines, ending):
    data = "\n".join(lines).encode(errors="replace") + ending
    assert cause_of(read_job_log(io.BytesIO(data), Redactor())).summary


CHARM = {
    "tox.ini": """\
[tox]
no_package = true
[testenv]
allowlist_externals = *
[testenv:lint]
commands =
    true
    ruff check --select F --output-format github src
[testenv:fine]
commands = true
[testenv:style]
commands = black --check src
[testenv:unit]
commands = pytest -q -p no:cacheprovider tests
[testenv:broken]
deps = ./nowhere
commands = true
""",
    "src/a.py": "import os\nprint( 1)\n",
    "tests/test_a.py": "def test_a():\n    assert 1 == 2\n",
}
CALLER = """\
[tox]
no_package = true
[testenv:{lint,otter-unit}]
allowlist_externals = tox
commands =
    lint: tox -c charms/otter -e lint
    unit: tox -c charms/otter -e unit
"""


@pytest.fixture(scope="module")
def repository(tmp_path_factory, toolshed):
    """Return a repository's root, the variables to run tox with, and each env's local Log."""
    root = tmp_path_factory.mktemp("ci") / "work/otter/otter"
    charm = root / "charms/otter"
    write_files(charm, CHARM)
    write_files(root, {"tox.ini": CALLER})
    env = clean_environment()
    tools = (toolshed.bin(name) for name in ("tox-uv", "tools", "linters"))
    env["PATH"] = ":".join([*map(str, tools), env["PATH"]])
    local = {
        name: read_run(process.run(["tox", "-e", name], cwd=charm, env=env), charm, Redactor())
        for name in ("lint", "style", "unit", "broken")
    }
    return root, env, local


@pytest.mark.parametrize(
    ("script", "failed"),
    [
        ("cd charms/otter; tox -e lint,fine,style,unit,broken", "lint style unit broken"),
        ("tox -e lint,otter-unit", "lint unit"),
        *(
            pytest.param(*each, marks=pytest.mark.matrix)
            for each in [
                ("cd charms/otter; tox p -e lint,fine,style,unit,broken", "lint style unit broken"),
                ("tox -c charms/otter -vve lint,fine,unit", "lint unit"),
                ("tox -vve lint,otter-unit", "lint unit"),
                ("cd charms/otter; tox -qe style; tox -qe unit", "style unit"),
            ]
        ),
    ],
)
def test_each_env_reads_as_its_local_run_does(repository, script, failed):
    root, env, local = repository
    merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    output = subprocess.run(script, shell=True, cwd=root, env=env, text=True, **merged).stdout
    as_the_runner_logs = re.sub(r"(?m)^::error .*?::", "##[error]", output).replace("%0A", "\n")
    log = read(stamped(step(script, as_the_runner_logs)))
    assert sorted(each.name for each in log.failed_envs) == sorted(failed.split()), output
    for each in log.failed_envs:
        expected = local[each.name]
        assert expected.diagnostics or expected.is_setup_failure
        assert each.folder == "charms/otter"
        assert each.log.diagnostics == expected.diagnostics, output
        assert each.log.failed_tests == expected.failed_tests
        assert each.log.is_setup_failure == expected.is_setup_failure
