"""Which tests a run is trusted to have run, and on whose Juju model. Real pytest, and no tox."""

import os

import pytest

from parrot._base import process
from parrot._base.charm import Charm
from parrot._base.settings import CharmSettings
from parrot._juju.invocation import Invocation, Told
from parrot._juju.lease import Lease
from parrot._juju.offer import JUBILANT_1, JUBILANT_2, Offer, sources_of
from parrot._juju.placement import Placement
from parrot._juju.runner import SuiteRunner
from parrot._juju.suite import Suite
from support.cloud import ARCH, CONFTEST, MODEL, TEST, Cloud, example_files
from support.world import write_files

DEPLOYS = """\
import pytest


def test_deploy(juju):
    if "db" not in juju.status().apps:
        juju.deploy("db")
"""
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


def invocation_for(folder, options):
    suite = Suite.find(Charm(folder, "greeter-k8s"), "test_deploy.py")
    return Invocation(suite, Offer(options, sources=sources_of(folder, suite)), CharmSettings())


@pytest.mark.parametrize(
    ("test", "conftest", "told"),
    [
        ("def test_a(juju):\n  if juju.model: pass", "", Told.NAME_AND_KEEP),
        ("def test_a(request):\n  kubectl(request.config.option.model)", "", Told.NAME_AND_KEEP),
        ("@pytest.mark.juju_teardown\ndef test_a(): pass", "", Told.NAME),
        ("def test_a(keep):\n  check(keep)", "", Told.NAME),
        ("class TestA:\n def test_a(s, r):\n  if r.config.option.keep_models: return", "", Told.NAME),
        ("", "def pytest_collection_modifyitems(config):\n f(config.getoption('keep_models'))", Told.NAME),
        ("", "FLAG = '--keep-models'\ndef step(c):\n if c.getoption(FLAG): return", Told.NAME),
        ("def test_a(c):\n  if c.getoption('stay'): return", "def pytest_addoption(p):\n p.addoption('--keep-models', dest='stay')", Told.NAME),
        ("", "def juju(c):\n yield factory(c.getoption('--model') or 'x')", Told.NAME_AND_KEEP),
        ("", "def app(juju, keep):\n yield\n if not keep: juju.remove_application('a')", Told.NAME),
        ("", "def cos(keep):\n juju = Juju()\n juju.add_model('cos')\n yield juju", Told.NAME),
        ("", "def own(keep):\n yield Juju()\n if not keep: assert is_clean()", Told.NAME),
        ("def test_a(c):\n  if c.getoption('--model'): return", "", Told.NOTHING),
        ("def test_a(ops_test):\n  if ops_test.keep_model: return", "", Told.NOTHING),
        ("def test_a(given):\n  if given: return", "def given(c): return c.option.model", Told.NOTHING),
        ("@pytest.mark.skipif('config.getoption(\"model\")')\ndef test_a(): pass", "", Told.NOTHING),
        ("", "def own(c):\n if c.getoption('model'): pytest.skip()\n yield Juju()", Told.NOTHING),
    ],
)  # fmt: skip
def test_an_option_that_could_change_what_is_tested_is_held_back(tmp_path, test, conftest, told):
    others = {"tests/integration/test_other.py": "def test_b(keep): pass"}
    write_files(tmp_path, {TEST: test, CONFTEST: USUAL_CONFTEST + conftest} | others)
    assert invocation_for(tmp_path, JUBILANT_1).can_be_told is told


class Job:
    """One run of parrot, on the controller that all of a test's jobs share."""

    def __init__(self, world, options=JUBILANT_2, plugins="jubilant2"):
        self._world, self._pytest = world, world.toolshed.bin(plugins) / "pytest"
        os.environ.update(world.env)
        self.placement = Placement(invocation_for(world.charm, options), world.env)
        self.runner, self.posargs = SuiteRunner(self.placement), []

    def start(self, posargs, variables):
        self.posargs.append(posargs)
        argv = [str(self._pytest), "-pno:pytest-bdd", TEST, *posargs]
        env = self._world.env | variables | {"PYTHONPATH": str(self._world.folder)}
        return process.run(argv, cwd=self._world.charm, env=env, timeout=120, label="pytest")

    def deploy(self, cloud):
        self.placement.start_afresh()
        cloud.run("juju", "deploy", "-m", self.placement.live.name, "db")
        return self.placement.live.name


@pytest.mark.parametrize("option", ["--keep-models", "--model"])
def test_a_test_that_an_installed_plugin_skips_for_parrots_option_is_run(world, option):
    plugin = f"def pytest_runtest_call(item):\n    if item.config.getoption('{option}') and item.name == 'test_last':\n        __import__('pytest').skip()\n"
    write_files(world.folder, {"installed.py": plugin})
    suite = f"pytest_plugins = ['installed']\n{DEPLOYS}\n\ndef test_last():\n    assert False\n"
    cloud = Cloud(world, {TEST: suite})
    job = Job(world, JUBILANT_1, "jubilant1")
    assert "1 failed, 1 passed" in job.runner.first(job.start, None).text
    assert option in job.posargs[0] and option not in job.posargs[-1]
    assert cloud.state["models"] == {}


def test_a_green_suite_with_a_teardown_test_runs_once(world):
    teardown = "\n\n@pytest.mark.juju_teardown\ndef test_remove(juju):\n    juju.remove_application('db')\n"
    Cloud(world, {TEST: DEPLOYS + teardown})
    job = Job(world)
    assert "2 passed" in job.runner.first(job.start, None).text and len(job.posargs) == 1


@pytest.mark.parametrize("mark", ["abort_on_fail", "juju_teardown"])
def test_a_failure_is_recreated_for_evidence_unless_keeping_hides_it(world, mark):
    fails = f"\n\n@pytest.mark.{mark}\ndef test_last(juju):\n    assert False\n"
    fails += "\n\n@pytest.mark.juju_teardown\ndef test_remove():\n    pass\n"
    cloud = Cloud(world, {TEST: DEPLOYS + fails})
    job = Job(world)
    assert not job.runner.first(job.start, None).ok and cloud.state["models"] == {}
    job.runner.recreate_the_failure(job.start, None)
    if mark == "juju_teardown":
        assert job.placement.last_used is None and cloud.state["models"] == {}
    else:
        assert list(job.placement.last_used.status().apps) == ["db"]


def test_a_retry_on_the_persons_current_juju_model_is_known_to_prove_nothing(world):
    conftest = (
        "import jubilant, pytest\n\n\n@pytest.fixture\ndef juju():\n    return jubilant.Juju()\n"
    )
    cloud = Cloud(world, {TEST: DEPLOYS, CONFTEST: conftest}, current="testing")
    cloud.run("juju", "add-model", "testing")
    job = Job(world, frozenset(), "jubilant")
    assert job.runner.decide(job.start, None).ok and job.runner.may_have_reused == ""
    assert job.runner.decide(job.start, None).ok and job.runner.may_have_reused == "testing"


def test_two_jobs_at_once_have_a_juju_model_each_and_a_third_clears_only_a_finished_ones(world):
    cloud = Cloud(world, {TEST: DEPLOYS})
    one, two, three = Job(world), Job(world), Job(world)
    first, second = one.deploy(cloud), two.deploy(cloud)
    assert first == MODEL != second
    assert cloud.state["models"][first]["constraints"] == [f"arch={ARCH}"]
    in_use = cloud.state["models"][second]

    one.placement.release(is_handed_on=False)
    three.placement.start_afresh()
    assert one.placement.reservations.destroy_own() == []  # though its name is in use again

    models = cloud.state["models"]
    assert models.keys() == {MODEL, second} and models[second] == in_use
    assert models[MODEL]["apps"] == {}


def test_of_two_jobs_that_both_find_the_usual_name_free_one_gets_it(world, mocker):
    cloud = Cloud(world, {TEST: DEPLOYS})
    mocker.patch("parrot._juju.reservations.Reservations.is_free", return_value=True)
    assert Job(world).deploy(cloud) == MODEL != Job(world).deploy(cloud)


def test_only_an_expired_lease_of_the_same_suite_lets_a_juju_model_be_destroyed(world):
    cloud = Cloud(world, {TEST: DEPLOYS})
    marks = {
        "parrot-killed": Lease(MODEL, "a", until=1_000_000),
        "parrot-waiting": Lease(MODEL, "b").renewed(3600),
        f"{MODEL}-ha": Lease(f"{MODEL}-ha", "c"),
        f"{MODEL}-ha-monitoring": "",
    }
    for name, mark in marks.items():
        cloud.run("juju", "add-model", name, f"--config=extra-info={mark}")
    job = Job(world)
    assert job.deploy(cloud) == MODEL
    cloud.run("juju", "add-model", f"{MODEL}-monitoring")
    job.placement.notice_what_a_run_left(())
    assert job.placement.reservations.destroy_own() == [MODEL, f"{MODEL}-monitoring"]
    assert list(cloud.state["models"]) == list(marks)[1:]


def test_a_refresh_reaches_every_app_of_the_charm_and_no_other(world):
    cloud, other = Cloud(world), world.folder / "other"
    files = {name: text.replace("greeter-k8s", "other") for name, text in example_files().items()}
    write_files(other, files)
    cloud.run("charmcraft", "pack", "-p", other)
    build, job = cloud.download_build(), Job(world)
    job.placement.start_afresh()
    for app, charm in {"a": build, "b": build, "c": next(other.glob("*.charm"))}.items():
        cloud.run("juju", "deploy", "-m", MODEL, charm, app, "--resource=greeter-image=x")
    job.placement.live.refresh(build)
    assert [cloud.app(name)["revision"] for name in "abc"] == [1, 1, 0]
