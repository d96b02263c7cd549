"""Each framework with its real pytest plugin, and envs that do more than call pytest."""

import pytest

from support.cloud import (
    BUILD,
    CONFTEST,
    CRASH,
    MODEL,
    SUITE,
    TEST,
    Cloud,
    mend_with_a_rule,
)
from support.model import call, done, edit
from support.runner import ActionRun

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
TAKES_NO_NAME = """\
import jubilant
import pytest


def pytest_addoption(parser):
    parser.addoption("--keep-models", action="store_true")


@pytest.fixture(scope="module")
def juju(pytestconfig):
    with jubilant.temp_model(keep=pytestconfig.getoption("--keep-models")) as juju:
        yield juju
"""
BY_OPTION = {
    TEST: lambda text: text.replace(
        'os.environ["CHARM_PATH"]', 'pytestconfig.getoption("--charm-path")'
    ).replace("def deployed(", "def deployed(pytestconfig, ")
}


def tox_ini(old, new):
    return {"tox.ini": lambda text: new.join(text.rsplit(old, 1))}


def test_pytest_operator_is_healed_though_its_suite_deploys_every_time(world):
    cloud = Cloud(world, OPERATOR_SUITE | CRASH, plugins="operator")
    cloud.download_build()
    mend_with_a_rule(world)
    ran = world.parrot(*SUITE)
    assert f"--model {MODEL} --keep-models" in ran.stdout and "KeyError" in ran.report["cause"]
    assert ran.outcome == (1, "healed") and ran.report["tox_runs"] == 2
    assert "(2 tests) against a build packed from this fix" in ran.report["verified"][0]
    assert "prot" not in cloud.app()["files"]["src/charm.py"] and cloud.leavings == []


def test_plain_jubilant_gets_its_juju_model_made_and_the_fix_by_its_own_option(world):
    cloud = Cloud(world, {CONFTEST: TAKES_A_NAME} | BY_OPTION | CRASH, plugins="jubilant")
    cloud.download_build()
    cloud.set(version="4.0.14")
    mend_with_a_rule(world)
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
    mend_with_a_rule(world)
    ran = world.parrot(*SUITE)
    assert f"--model {MODEL} --keep-models" in ran.stdout and ran.outcome == (1, "healed")
    (of_the_checkout,) = cloud.leavings
    assert of_the_checkout.endswith(str(world.charm.stat().st_ino))


def test_finding_out_runs_none_of_the_envs_other_commands(world):
    marker = world.folder / "ran"
    files = tox_ini("commands =", f"commands_pre = sh -c 'echo >> {marker}'\ncommands =")
    cloud = Cloud(world, files | {"pyproject.toml": "", "spread.yaml": ""}, plugins="jubilant1")
    cloud.download_build()
    ran = world.parrot(*SUITE)
    assert (ran.outcome, ran.report["tox_runs"]) == ((0, "passed"), 1)
    assert marker.read_text() == "\n" and len(cloud.calls("juju deploy")) == 1
    assert list(cloud.state["models"]) == [MODEL] and "does not drive spread" in ran.stderr


def test_behind_a_script_a_wrong_guess_costs_no_deployment(world):
    pytest_1 = world.toolshed.bin("jubilant1") / "pytest"
    script = {"run.sh": f'exec {pytest_1} "$@"\n'}
    cloud = Cloud(world, script | tox_ini(str(pytest_1), "sh run.sh"), plugins="jubilant1")
    cloud.download_build()
    ran = world.parrot(*SUITE)
    assert (ran.outcome, ran.report["tox_runs"]) == ((0, "passed"), 2)
    assert list(cloud.state["models"]) == [MODEL] and len(cloud.calls("juju deploy")) == 1


def adding(arguments):
    step = f"    jubilant.Juju().add_model({arguments})\n    return juju"
    return {CONFTEST: TAKES_A_NAME.replace("    return juju", step)}


def test_a_conftest_that_adds_the_juju_model_itself_keeps_its_settings_and_stays_green(world):
    cloud = Cloud(world, adding("juju.model, config={'a': 'b'}"), plugins="jubilant")
    cloud.download_build()
    assert world.parrot(*SUITE).outcome == (0, "passed")
    assert len(cloud.calls("juju deploy")) == 1
    ((name, made),) = cloud.state["models"].items()
    assert cloud.calls("juju add-model") == [f"juju add-model --no-switch {name} --config a=b"]
    assert made["config"]["a"] == "b"
    assert world.parrot(*SUITE).outcome == (0, "passed")
    assert len(cloud.state["models"]) == 1 and name not in cloud.state["models"]


def test_a_conftest_that_adds_only_another_juju_model_gets_its_own_made(world):
    cloud = Cloud(world, adding("juju.model + '-remote'"), plugins="jubilant")
    cloud.download_build()
    assert world.parrot(*SUITE).outcome == (0, "passed")
    assert sorted(cloud.state["models"]) == [MODEL, f"{MODEL}-remote"]


def test_an_image_that_an_earlier_run_deployed_does_not_hide_a_broken_one(world):
    cloud = Cloud(world)
    cloud.download_build()
    assert world.parrot(*SUITE).code == 0
    world.commit({TEST: (world.charm / TEST).read_text().replace("echo:1.0", "echo:missing")})
    another_runner = {"XDG_STATE_HOME": str(world.folder / "elsewhere")}
    assert world.parrot(*SUITE, env=another_runner).outcome == (1, "unhealed")


def test_a_teardown_test_runs_the_first_time_and_a_fix_cannot_hide_it(world):
    fails = "\n\n@pytest.mark.juju_teardown\ndef test_remove(juju):\n    assert not juju.status().apps\n"
    cloud = Cloud(world, {TEST: lambda text: f"import pytest\n{text}{fails}"})
    cloud.download_build()
    as_a_branch = (
        "def test_remove(juju, request):\n    if request.config.option.juju_model:\n"
        "        juju.remove_application('greeter')"
    )
    mend_with_a_rule(world, "@pytest.mark.juju_teardown\ndef test_remove(juju):", as_a_branch, TEST)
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
    own_file = tox_ini("{posargs}", "--charm-path=./dist/ci.charm {posargs}")
    cloud = Cloud(world, {CONFTEST: conftest} | BY_OPTION | own_file | CRASH)
    cloud.download_build(to=world.charm / "dist/ci.charm")
    mend_with_a_rule(world)
    ran = world.parrot(*SUITE, "--destroy-model", env={"CHARM_PATH": None})
    assert ran.outcome == (1, "healed") and "KeyError" in ran.report["cause"]
    assert cloud.state["models"] == {}


def test_a_suite_that_ignores_the_name_is_told_only_once_to_keep_its_juju_model(world):
    ignores_it = TAKES_NO_NAME.replace(
        "(parser):\n", '(parser):\n    parser.addoption("--model")\n'
    )
    cloud = Cloud(world, {CONFTEST: ignores_it}, plugins="jubilant")
    cloud.download_build()
    cloud.set(transients=["connection is shut down"])
    ran = world.parrot(*SUITE)
    (kept,) = cloud.state["models"]
    assert ran.outcome == (0, "flaky") and f"came with the run: {kept}" in ran.stderr


def test_stated_options_and_arguments_reach_pytest_through_the_action(world):
    conftest = TAKES_A_NAME.replace('"--model"', '"--on"').replace("--charm-path", "--say")
    says = "\n\ndef test_say(pytestconfig):\n    assert pytestconfig.getoption('--say') == '$a b'\n"
    files = {
        CONFTEST: conftest,
        TEST: lambda text: text + says,
        "pyproject.toml": lambda text: text + 'model-option = "--on"\n',
        "tests/unit/test_deploy.py": "assert False\n",
    }
    default_path = tox_ini("tests/integration {posargs}", "{posargs:tests/integration}")
    cloud = Cloud(world, files | default_path, plugins="jubilant")
    world.event("push", {}, "refs/heads/main", cloud.sha)
    cloud.download_build(to=cloud.tmp / "ci.charm")
    inputs = {"collection": "itest", "charm-path": world.charm_dir, "suite": "test_deploy.py"}
    ran = ActionRun(world, inputs | {"pytest-args": "--say '$a b'"})
    assert (ran.code, ran.ran) == (0, ["Run tox"]) and "2 passed" in ran.log
    assert list(cloud.state["models"]) == [MODEL]


@pytest.mark.parametrize("files", [{}, tox_ini(" {posargs}", "")], ids=["no option", "no posargs"])
def test_a_green_suite_whose_juju_model_cannot_be_named_is_green(world, files):
    cloud = Cloud(world, {CONFTEST: TAKES_NO_NAME} | files, plugins="jubilant")
    cloud.download_build()
    ran = world.parrot(*SUITE, "--destroy-model")
    assert (ran.outcome, ran.report["tox_runs"]) == ((0, "passed"), 1)
    assert cloud.state["models"] == {} and len(cloud.calls("juju deploy")) == 1


def test_without_a_name_a_failure_says_what_is_missing_and_a_fix_what_was_not_seen(world, model):
    finds_it = {TEST: lambda text: text.replace('os.environ["CHARM_PATH"]', f'"./{BUILD}"')}
    not_ignored = {".gitignore": "", CONFTEST: TAKES_NO_NAME}
    cloud = Cloud(world, not_ignored | finds_it | CRASH, plugins="jubilant")
    world.event("push", {}, "refs/heads/main", cloud.sha)
    cloud.download_build()
    fix = edit("src/charm.py", 'config["prot"]', 'config["port"]')
    model.script(call("run_juju_cmd", cmd="status"), fix, done())
    ran = world.parrot(*SUITE, env=model.variables("openai-chat"))
    missing = ran.report["evidence"]["Not collected"]
    assert "The Juju status, the debug log" in missing and "add --model" in missing
    assert missing in ran.stderr and model.results[0].startswith("Refused")
    assert ran.outcome == (1, "healed") and "could not see whether" in world.fix_pull()["body"]


def test_a_juju_model_that_the_user_names_is_only_read(world):
    cloud = Cloud(world, {CONFTEST: TAKES_A_NAME} | CRASH, plugins="jubilant")
    cloud.download_build()
    cloud.run("juju", "add-model", "testing")
    mend_with_a_rule(world)
    ran = world.parrot(*SUITE, "--destroy-model", "--", "--model", "testing")
    assert ran.outcome == (1, "healed") and "KeyError" in ran.report["cause"]
    ((name, theirs),) = cloud.state["models"].items()
    assert (name, theirs["apps"]["greeter"]["revision"]) == ("testing", 0)


@pytest.mark.parametrize(
    ("files", "args", "cause"),
    [
        (tox_ini("commands =", "commands = spread -v {posargs}\n#"), (), "does not drive spread"),
        ({TEST: None, "spread.yaml": ""}, (), "does not drive spread"),
        (tox_ini(" {posargs}", ""), ("--", "-x"), "add {posargs}"),
    ],
)
def test_what_cannot_be_driven_is_refused_before_it_runs(world, files, args, cause):
    cloud = Cloud(world, files)
    ran = world.parrot(*SUITE, *args)
    assert ran.code == 2 and cause in ran.stderr and cloud.state["calls"] == []
