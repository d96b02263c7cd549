"""Journeys of an integration suite, with parrot as a process."""

import pytest

from support.cloud import CONFTEST, CRASH, MODEL, SUITE, TEST, Cloud
from support.runner import ActionRun

pytestmark = pytest.mark.matrix


def test_the_example_is_green_and_its_kept_deployment_does_not_hide_a_broken_image(world):
    cloud = Cloud(world, plugins="jubilant2")
    cloud.download_build()
    ran = world.start(*SUITE, preloaded=True).finish()
    assert (ran.outcome, ran.report["tox_runs"]) == ((0, "passed"), 1)
    assert list(cloud.state["models"]) == [MODEL]

    world.commit({TEST: (world.charm / TEST).read_text().replace("echo:1.0", "echo:missing")})
    another_runner = {"XDG_STATE_HOME": str(world.folder / "elsewhere")}
    assert world.parrot(*SUITE, env=another_runner).outcome == (1, "unhealed")


def test_the_actions_second_step_takes_over_the_juju_model_of_its_first(world):
    takes_words = "def pytest_addoption(parser):\n    parser.addoption('--say', choices=['$a b'], required=True)\n"
    cloud = Cloud(world, CRASH | {CONFTEST: takes_words})
    world.event("push", {}, "refs/heads/main", cloud.sha)
    cloud.download_build()
    cloud.run("juju", "add-model", MODEL)
    inputs = {"collection": "itest", "charm-path": world.charm_dir, "suite": "test_deploy.py"}
    ran = ActionRun(world, inputs | {"destroy-model": "true", "pytest-args": "--say '$a b'"})
    assert ran.code == 1 and "KeyError: 'prot'" in world.github.comments[0]["body"]
    assert list(cloud.state["models"]) == [MODEL] and len(cloud.calls("juju deploy")) == 1
