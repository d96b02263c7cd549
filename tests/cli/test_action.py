"""The action's steps, wired together as action.yml has them."""

from pathlib import Path

import pytest
import yaml

from support import charms
from support.github import TOKEN
from support.runner import ActionRun, InProcessActionRun
from support.toolshed import ROOT


def lint(world, **inputs):
    renamed = {name.replace("_", "-"): value for name, value in inputs.items()}
    return {"collection": "lint", "charm-path": world.charm_dir} | renamed


def red_pull_request(world):
    world.seed({"tox.ini": world.one_command_ini("ruff format --check src")})
    world.pull_request(charms.BAD_FORMAT)


def test_a_red_charm_is_healed_and_a_green_one_installs_nothing_and_tidies_up(new_world):
    world = new_world(charm_dir="my charms/$(touch pwned)")
    red_pull_request(world)
    world.env["GITHUB_TOKEN"] = "the-jobs-own-token"

    red = InProcessActionRun(world, lint(world, token=TOKEN))

    assert red.code == 1
    assert red.outputs == {"outcome": "healed", "pr-url": world.fix_pull()["html_url"], "ref": ""}
    assert red.log.count("lint: FAIL") == 1
    assert (Path(red.uploaded["path"]) / "fix.patch").exists()
    assert world.git("status", "--porcelain") == ""

    world.synchronize({"src/charm.py": charms.SOURCE})
    green = ActionRun(world, lint(world, token=TOKEN))  # in a shell, with nothing installed

    assert (green.code, green.ran, green.outputs["outcome"]) == (0, ["Run the check"], "passed")
    assert world.fix_pull()["state"] == "closed" and not list(world.folder.rglob("pwned"))


def test_one_job_heals_and_another_publishes(world):
    def both_jobs():
        heal = InProcessActionRun(world, lint(world, deliver="patch"))
        writes = len(world.github.writes)
        inputs = lint(world, mode="publish", output_dir=heal.uploaded["path"])
        return heal.code, writes, InProcessActionRun(world, inputs)

    red_pull_request(world)
    code, writes, publish = both_jobs()
    assert (code, writes) == (1, 0)
    assert (publish.code, publish.outputs["pr-url"]) == (0, world.fix_pull()["html_url"])

    world.synchronize({"src/charm.py": charms.SOURCE})
    code, _, publish = both_jobs()
    assert (code, publish.code, publish.ran) == (0, 0, ["Run the check"])
    assert world.fix_pull()["state"] == "closed"


def test_a_green_job_stays_green_when_it_cannot_tidy(world):
    world.seed().pull_request({})
    run = InProcessActionRun(world, lint(world, token="not-a-valid-token"))
    assert run.code == 0 and "could not tidy up" in run.log


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({"collection": "lint", "deliver": "push"}, "the input deliver is 'push'"),
        ({"collection": "lint", "mode": "fix"}, "leave out the input collection"),
        ({"collection": "itest", "pytest-args": "-k 'a"}, "cannot be split into arguments"),
        ({"mode": "fix", "extra-index": "nowhere"}, "nowhere, which is not a folder"),
    ],
)
def test_a_wrong_input_is_named(world, inputs, cause):
    world.env["GITHUB_TOKEN"] = "unused"
    run = InProcessActionRun(world, inputs)
    assert run.code == 2 and cause in run.log


def test_each_step_ends_in_exec_since_a_runner_signals_only_its_first_process():
    steps = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]
    last_lines = [step["run"].splitlines()[-1] for step in steps if "run" in step]
    assert [line.split()[0] for line in last_lines] == ["exec"] * 3
