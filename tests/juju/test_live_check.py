"""The first run of an integration suite, on real tox and pytest."""

import os

import pytest

from parrot._base.charm import Charm
from parrot._base.errors import SetupError
from parrot._checks.executor import Executor
from parrot._juju.live_check import LiveCheck
from support.cloud import CONFTEST, MODEL, TEST, Cloud, in_the_last_env

NO_POSARGS = in_the_last_env(" {posargs}", "")


def is_green(world, *pytest_args):
    """Run the suite once and destroy its Juju model, as `parrot itest --destroy-model` does."""
    os.environ.update(world.env)
    executor = Executor.find(world.charm, world.env)
    check = LiveCheck(Charm.at(world.charm), "test_deploy.py", executor, pytest_args)
    with check.opened(has_run=False):
        finished = check.first(echo=False)
        check.destroy()
    assert check.runs == 1
    return check.is_green(finished)


def test_destroying_removes_the_suites_own_juju_model_and_no_other(world, capsys):
    cloud = Cloud(world, {"spread.yaml": ""})
    cloud.download_build()
    others = ["production", MODEL, f"{MODEL}-ha", f"{MODEL}-monitoring"]
    for name in others:
        cloud.run("juju", "add-model", name)
    assert is_green(world) and "does not drive spread" in capsys.readouterr().err
    assert list(cloud.state["models"]) == others
    assert not any(model["apps"] for model in cloud.state["models"].values())


def test_a_green_suite_with_subtests_is_green(world):
    test = "def test_deploy(subtests):\n    for n in range(4):\n        with subtests.test(n=n):\n            assert n < 4\n"
    Cloud(world, {TEST: test})
    assert is_green(world)


def test_a_green_suite_whose_juju_model_cannot_be_named_is_green(world):
    cloud = Cloud(world, NO_POSARGS)
    cloud.download_build()
    assert is_green(world)
    assert cloud.state["models"] == {} and len(cloud.calls("juju deploy")) == 1


def test_stated_options_and_arguments_reach_a_pytest_whose_posargs_replace_its_path(world):
    files = {
        CONFTEST: "def pytest_addoption(parser):\n    parser.addoption('--on')\n    parser.addoption('--say')\n",
        TEST: "def test_a(pytestconfig):\n    open('given', 'w').write(f'{pytestconfig.option.on} {pytestconfig.option.say}')\n",
        "pyproject.toml": lambda text: text + 'model-option = "--on"\n',
        "tests/unit/test_deploy.py": "assert False\n",
    }
    Cloud(
        world, files | in_the_last_env("tests/integration {posargs}", "{posargs:tests/integration}")
    )
    assert is_green(world, "--say", "$a b")
    assert (world.charm / "given").read_text() == f"{MODEL} $a b"


@pytest.mark.parametrize(
    ("files", "args", "cause"),
    [(NO_POSARGS, ["-x"], "add {posargs}"), ({}, ["--charm-file=gone.charm"], "is not a file")],
)
def test_arguments_that_cannot_work_are_refused_before_the_suite_runs(world, files, args, cause):
    cloud = Cloud(world, files)
    with pytest.raises(SetupError, match=cause):
        is_green(world, *args)
    assert cloud.state["calls"] == []
