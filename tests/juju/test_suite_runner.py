"""Which tests a run is trusted to have run, and on whose Juju model. Real pytest, and no tox."""

import pytest

from parrot._juju.suite_inspection import JUBILANT_2
from support.cloud import CONFTEST, MODEL, TEST, Cloud, SuiteRuns

DEPLOYS = """\
def test_deploy(juju):
    if "db" not in juju.apps():
        juju("deploy", "db")
"""
FIXTURE = """\
import pytest
from small_juju_plugin import Juju


@pytest.fixture
def juju(pytestconfig):
    juju = Juju(pytestconfig.getoption("--model"))
    {}
    return juju
"""


@pytest.mark.parametrize("option", ["--keep-models", "--model"])
def test_a_test_that_an_installed_plugin_skips_for_parrots_option_is_run(world, option):
    plugin = f"def pytest_runtest_call(item):\n    if item.config.getoption('{option}') and item.name == 'test_last':\n        __import__('pytest').skip()\n"
    suite = f"pytest_plugins = ['installed']\n{DEPLOYS}\n\ndef test_last():\n    assert False\n"
    cloud = Cloud(world, {TEST: suite, "installed.py": plugin})
    runs = SuiteRuns(cloud)
    assert "1 failed, 1 passed" in runs.first().text
    assert option in runs.posargs[0] and option not in runs.posargs[-1]
    assert cloud.state["models"] == {}


def test_a_wrong_guess_at_the_options_costs_no_deployment(world):
    cloud = Cloud(world, {TEST: DEPLOYS})
    runs = SuiteRuns(cloud, JUBILANT_2)
    assert runs.first().ok and [each[2] for each in runs.posargs] == ["--juju-model", "--model"]
    assert list(cloud.state["models"]) == [MODEL] and len(cloud.calls("juju deploy")) == 1


def test_a_conftest_that_adds_the_juju_model_itself_keeps_its_settings(world):
    adds = FIXTURE.format("juju('add-model', juju.model, '--config=a=b')")
    cloud = Cloud(world, {TEST: DEPLOYS, CONFTEST: adds})
    runs = SuiteRuns(cloud)
    assert runs.first().ok and len(runs.posargs) == 1
    ((name, made),) = cloud.state["models"].items()
    assert made["config"]["a"] == "b" and len(cloud.calls("juju add-model")) == 1

    runs.allocator.release(is_handed_on=False)
    assert SuiteRuns(cloud).first().ok
    assert len(cloud.state["models"]) == 1 and name not in cloud.state["models"]


def test_a_conftest_that_turns_out_to_add_the_juju_model_is_left_to_do_so(world):
    adds = FIXTURE.format("juju('add' + '-model', juju.model)")
    runs = SuiteRuns(Cloud(world, {TEST: DEPLOYS, CONFTEST: adds}))
    assert runs.first().ok and len(runs.posargs) == 2 and runs.runner.deploys_every_time


def test_a_conftest_that_adds_only_another_juju_model_gets_its_own_made(world):
    adds = FIXTURE.format("juju('add-model', juju.model + '-remote')")
    cloud = Cloud(world, {TEST: DEPLOYS, CONFTEST: adds})
    assert SuiteRuns(cloud).first().ok
    assert sorted(cloud.state["models"]) == [MODEL, f"{MODEL}-remote"]


def test_a_suite_that_ignores_the_name_is_told_only_once_to_keep_its_juju_model(world, capsys):
    ignores_it = "def pytest_configure(config):\n    setattr(config.option, 'model', None)\n"
    cloud = Cloud(world, {TEST: DEPLOYS, CONFTEST: ignores_it})
    runs = SuiteRuns(cloud)
    assert runs.first().ok and runs.decide().ok
    (kept,) = cloud.state["models"]
    assert f"came with the run: {kept}" in capsys.readouterr().err
    assert ["--keep-models" in each for each in runs.posargs] == [True, False]


def test_a_suite_that_cannot_run_twice_on_a_juju_model_gets_a_new_one_for_each_try(world):
    runs = SuiteRuns(Cloud(world, {TEST: "def test_deploy(juju):\n    juju('deploy', 'db')\n"}))
    assert runs.first().ok
    assert runs.try_out().ok and len(runs.posargs) == 3
    assert runs.try_out().ok and len(runs.posargs) == 4


def test_a_failure_that_removed_its_juju_model_is_recreated_for_evidence(world):
    fails = "\n\ndef test_last():\n    assert False, 'a skip would hold the keep option back'\n"
    cloud = Cloud(world, {TEST: DEPLOYS + fails})
    runs = SuiteRuns(cloud)
    assert not runs.first().ok and cloud.state["models"] == {}
    runs.runner.recreate_the_failure(runs.start, None)
    assert list(runs.allocator.last_used.status().apps) == ["db"]


def test_a_failure_that_keeping_the_juju_model_hides_leaves_no_evidence(world):
    fails = "\n\ndef test_last(pytestconfig):\n    assert pytestconfig.option.keep_models\n"
    cloud = Cloud(world, {TEST: DEPLOYS + fails})
    runs = SuiteRuns(cloud)
    assert not runs.first().ok
    runs.runner.recreate_the_failure(runs.start, None)
    assert runs.allocator.last_used is None and cloud.state["models"] == {}
    assert not runs.try_out().ok  # It passes with both options, and is then run without.


def test_a_retry_on_the_persons_current_juju_model_is_known_to_prove_nothing(world):
    cloud = Cloud(world, {TEST: DEPLOYS, CONFTEST: FIXTURE.format("")}, current="testing")
    cloud.run("juju", "add-model", "testing")
    runs = SuiteRuns(cloud, frozenset())
    assert runs.decide().ok and runs.runner.may_have_reused == ""
    assert runs.decide().ok and runs.runner.may_have_reused == "testing"
