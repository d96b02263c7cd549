"""What parrot finds out about a suite before it runs."""

import pytest

from parrot._base.charm import Charm
from parrot._base.errors import SetupError
from parrot._base.settings import CharmSettings
from parrot._checks.executor import Executor
from parrot._juju.invocation import Invocation, ModelOptions
from parrot._juju.suite import Suite
from parrot._juju.suite_inspection import (
    JUBILANT_1,
    JUBILANT_2,
    SuiteInfo,
    inspect_suite,
    sources_of,
)
from support.cloud import CONFTEST, TEST, Cloud, in_the_last_env
from support.world import write_files

USUAL_CONFTEST = """\
def pytest_addoption(parser):
    parser.addoption("--model")
    parser.addoption("--keep-models", action="store_true")

@pytest.fixture(name="keep")
def keep_fixture(pytestconfig):
    return pytestconfig.getoption("--keep-models")

@pytest.fixture
def juju(request, keep):
    if model := request.config.getoption("--model"):
        yield jubilant.Juju(model=model)
        return
    with jubilant.temp_model(keep=keep) as juju:
        yield juju

def status(juju):
    if juju.model:
        return json.loads(run("juju", "status", "--model", juju.model))["model"]
"""


def suite_in(folder):
    return Suite.find(Charm(folder, "greeter-k8s"), "test_deploy.py")


@pytest.mark.parametrize(
    ("test", "conftest", "safe"),
    [
        ("def test_a(juju):\n  if juju.model: pass", "", ModelOptions.NAME_AND_KEEP),
        ("def test_a(request):\n  kubectl(request.config.option.model)", "", ModelOptions.NAME_AND_KEEP),
        ("@pytest.mark.juju_teardown\ndef test_a(): pass", "", ModelOptions.NAME),
        ("def test_a(keep):\n  check(keep)", "", ModelOptions.NAME),
        ("class TestA:\n def test_a(s, r):\n  if r.config.option.keep_models: return", "", ModelOptions.NAME),
        ("", "def pytest_collection_modifyitems(config):\n f(config.getoption('keep_models'))", ModelOptions.NAME),
        ("", "FLAG = '--keep-models'\ndef step(c):\n if c.getoption(FLAG): return", ModelOptions.NAME),
        ("def test_a(c):\n  if c.getoption('stay'): return", "def pytest_addoption(p):\n p.addoption('--keep-models', dest='stay')", ModelOptions.NAME),
        ("", "def juju(c):\n yield factory(c.getoption('--model') or 'x')", ModelOptions.NAME_AND_KEEP),
        ("", "def app(juju, keep):\n yield\n if not keep: juju.remove_application('a')", ModelOptions.NAME),
        ("", "def cos(keep):\n juju = Juju()\n juju.add_model('cos')\n yield juju", ModelOptions.NAME),
        ("", "def own(keep):\n yield Juju()\n if not keep: assert is_clean()", ModelOptions.NAME),
        ("def test_a(c):\n  if c.getoption('--model'): return", "", ModelOptions.NONE),
        ("def test_a(ops_test):\n  if ops_test.keep_model: return", "", ModelOptions.NONE),
        ("def test_a(given):\n  if given: return", "def given(c): return c.option.model", ModelOptions.NONE),
        ("@pytest.mark.skipif('config.getoption(\"model\")')\ndef test_a(): pass", "", ModelOptions.NONE),
        ("", "def own(c):\n if c.getoption('model'): pytest.skip()\n yield Juju()", ModelOptions.NONE),
    ],
)  # fmt: skip
def test_an_option_that_could_change_what_is_tested_is_held_back(tmp_path, test, conftest, safe):
    others = {"tests/integration/test_other.py": "def test_b(keep): pass"}
    write_files(tmp_path, {TEST: test, CONFTEST: USUAL_CONFTEST + conftest} | others)
    suite = suite_in(tmp_path)
    info = SuiteInfo(JUBILANT_1, sources=sources_of(tmp_path, suite))
    assert Invocation(suite, info, CharmSettings()).safe_model_options is safe


def inspected(world):
    return inspect_suite(Executor.find(world.charm, world.env), suite_in(world.charm))


def test_only_the_commands_that_install_are_run_to_ask_pytest(world):
    earlier = "commands_pre =\n    touch packed\n    ./pip install\ncommands ="
    cloud = Cloud(
        world, in_the_last_env("commands =", earlier) | {"pip": "#!/bin/sh\ntouch installed\n"}
    )
    (world.charm / "pip").chmod(0o755)
    info = inspected(world)
    assert info.options > JUBILANT_1 and info.takes_posargs and not info.needs_the_path
    assert (world.charm / "installed").exists() and not (world.charm / "packed").exists()
    assert cloud.state["calls"] == []


def test_a_conftest_that_does_not_load_still_shows_its_options(world):
    conftest = (
        'import nowhere\ndef pytest_addoption(parser):\n    parser.addoption("--charm-file")\n'
    )
    Cloud(world, {CONFTEST: conftest})
    assert {"--charm-file", "--model"} < inspected(world).options


@pytest.mark.parametrize(
    ("files", "guessed"),
    [
        (
            {"pyproject.toml": '[project]\nname = "a"\ndependencies = ["pytest-jubilant>=2"]\n'},
            JUBILANT_2,
        ),
        ({"pyproject.toml": "", "requirements.txt": "pytest-jubilant<2\n"}, JUBILANT_1),
        ({"pyproject.toml": "", "requirements.txt": "pytest-operator\n"}, JUBILANT_1),
    ],
    ids=["pytest-jubilant 2", "pytest-jubilant 1", "pytest-operator"],
)
def test_behind_a_script_the_options_are_guessed_from_the_dependencies(world, files, guessed):
    Cloud(world, files | in_the_last_env("commands =", "commands = sh run.sh {posargs}\n#"))
    assert inspected(world).options == guessed


def test_an_env_that_runs_spread_is_refused(world):
    Cloud(world, in_the_last_env("commands =", "commands = spread -v {posargs}\n#"))
    with pytest.raises(SetupError, match="does not drive spread"):
        inspected(world)


@pytest.mark.parametrize(
    ("files", "advice"),
    [
        ({"tests/integration/test_a.py": ""}, "choose from test_a.py"),
        ({"spread.yaml": ""}, "it has none.* does not drive spread"),
    ],
)
def test_an_unknown_suite_is_refused_with_advice(tmp_path, files, advice):
    write_files(tmp_path, files)
    with pytest.raises(SetupError, match=advice):
        suite_in(tmp_path)
