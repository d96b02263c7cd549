"""Each test framework for charms, with its real pytest plugin."""

import pytest

from parrot._juju.suite_inspection import JUBILANT_2
from support.cloud import (
    BUILD,
    CONFTEST,
    CRASH,
    MODEL,
    SUITE,
    TEST,
    Cloud,
    SuiteRuns,
    fix_with_a_rule,
    in_the_last_env,
)

pytestmark = pytest.mark.matrix
OPERATOR_SUITE = {
    CONFTEST: 'def pytest_addoption(parser):\n    parser.addoption("--charm-file", required=True)\n',
    TEST: """\
import pytest


@pytest.mark.abort_on_fail
async def test_deploy(ops_test, pytestconfig):
    charm, resources = pytestconfig.getoption("--charm-file"), {"greeter-image": "echo:1"}
    await ops_test.model.deploy(charm, application_name="greeter", resources=resources)
    await ops_test.model.wait_for_idle(apps=["greeter"], status="active")


async def test_message(ops_test):
    assert ops_test.model.applications["greeter"].status_message == "serving on port 8080"
""",
}
TAKES_A_NAME = """\
import jubilant
import pytest


def pytest_addoption(parser):
    parser.addoption("--model")
    parser.addoption("--keep-models", action="store_true")
    parser.addoption("--charm-path")


@pytest.fixture(scope="module")
def juju(pytestconfig):
    juju = jubilant.Juju(model=pytestconfig.getoption("--model"))
    return juju
"""
BY_OPTION = {
    TEST: lambda text: text.replace(
        'os.environ["CHARM_PATH"]', 'pytestconfig.getoption("--charm-path")'
    ).replace("def deployed(", "def deployed(pytestconfig, ")
}


def test_pytest_operator_is_healed_though_its_suite_deploys_every_time(world):
    cloud = Cloud(world, OPERATOR_SUITE | CRASH, plugins="operator")
    cloud.download_build()
    fix_with_a_rule(world)
    ran = world.parrot(*SUITE)
    assert f"--model {MODEL} --keep-models" in ran.stdout and "KeyError" in ran.report["cause"]
    assert ran.outcome == (1, "healed") and ran.report["tox_runs"] == 2
    assert "(2 tests) against a build packed from this fix" in ran.report["verified"][0]
    assert "prot" not in cloud.app()["files"]["src/charm.py"] and cloud.leftovers == []


def test_plain_jubilant_gets_its_juju_model_made_and_the_fix_by_its_own_option(world):
    cloud = Cloud(world, {CONFTEST: TAKES_A_NAME} | BY_OPTION | CRASH, plugins="jubilant")
    cloud.download_build()
    cloud.set(version="4.0.14")
    fix_with_a_rule(world)
    ran = world.parrot(*SUITE, "--", f"--charm-path={BUILD}", env={"CHARM_PATH": None})
    assert ran.outcome == (1, "healed") and "Juju 4 does not refresh greeter/0" in ran.stderr
    assert "prot" not in cloud.app()["files"]["src/charm.py"]


def test_pytest_jubilant_1_packs_for_itself_and_leaves_no_instance_of_the_copy(world):
    packs = {
        TEST: lambda text: text.replace(
            'os.environ["CHARM_PATH"]', '__import__("pytest_jubilant").pack()'
        ).replace('"greeter" not in juju.status().apps', "True")
    }
    cloud = Cloud(world, packs | CRASH, plugins="jubilant1")
    fix_with_a_rule(world)
    ran = world.parrot(*SUITE)
    assert f"--model {MODEL} --keep-models" in ran.stdout and ran.outcome == (1, "healed")
    (of_the_checkout,) = cloud.leftovers
    assert of_the_checkout.endswith(str(world.charm.stat().st_ino))


def test_a_teardown_test_runs_the_first_time_and_a_fix_cannot_hide_it(world):
    fails = "\n\n@pytest.mark.juju_teardown\ndef test_remove(juju):\n    assert not juju.status().apps\n"
    cloud = Cloud(world, {TEST: lambda text: f"import pytest\n{text}{fails}"}, plugins="jubilant2")
    cloud.download_build()
    as_a_branch = (
        "def test_remove(juju, request):\n    if request.config.option.juju_model:\n"
        "        juju.remove_application('greeter')"
    )
    fix_with_a_rule(world, "@pytest.mark.juju_teardown\ndef test_remove(juju):", as_a_branch, TEST)
    ran = world.parrot(*SUITE)
    assert "1 failed, 1 passed" in ran.stdout and ran.outcome == (1, "unhealed")
    assert "what it tests may depend on whether it is given one" in ran.stderr


def test_a_charm_in_a_second_juju_model_is_healed_from_a_file_that_the_env_names(world):
    conftest = """\
import pytest


def pytest_addoption(parser):
    parser.addoption("--charm-path")


@pytest.fixture(scope="module")
def juju(juju_factory):
    return juju_factory.get_juju("remote")
"""
    own_file = in_the_last_env("{posargs}", "--charm-path=./dist/ci.charm {posargs}")
    cloud = Cloud(world, {CONFTEST: conftest} | BY_OPTION | own_file | CRASH, plugins="jubilant2")
    cloud.download_build(to=world.charm / "dist/ci.charm")
    fix_with_a_rule(world)
    ran = world.parrot(*SUITE, "--destroy-model", env={"CHARM_PATH": None})
    assert ran.outcome == (1, "healed") and "KeyError" in ran.report["cause"]
    assert cloud.state["models"] == {}


def test_a_green_suite_with_a_teardown_test_runs_once(world):
    suite = (
        "import pytest\n\ndef test_deploy(juju):\n    juju.deploy('db')\n\n"
        "@pytest.mark.juju_teardown\ndef test_remove(juju):\n    juju.remove_application('db')\n"
    )
    runs = SuiteRuns(Cloud(world, {TEST: suite}, plugins="jubilant2"), JUBILANT_2)
    assert "2 passed" in runs.first().text and len(runs.posargs) == 1
