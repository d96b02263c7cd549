"""The composite action's own shell steps."""

import signal
from pathlib import Path

import psutil

from parrot._base.process import without_credentials
from parrot._base.settings import COPILOT_TOKENS
from support import charms
from support.github import TOKEN
from support.pause import Pause
from support.runner import ActionRun
from support.world import wait_for


def lint(world, **inputs):
    return {"collection": "lint", "charm-path": world.charm_dir} | {
        k.replace("_", "-"): v for k, v in inputs.items()
    }


def test_a_red_charm_is_healed_and_a_green_one_installs_nothing_and_tidies_up(new_world):
    world = new_world(charm_dir="my charms/$(touch pwned)")
    world.seed().pull_request(charms.BAD_FORMAT)

    red = ActionRun(world, lint(world))

    assert red.code == 1
    assert red.outputs == {"outcome": "healed", "pr-url": world.fix_pull()["html_url"], "ref": ""}
    assert red.log.count("lint: FAIL") == 1
    assert (Path(red.uploaded["path"]) / "fix.patch").exists()
    assert world.git("status", "--porcelain") == "" and not list(world.folder.rglob("pwned"))

    world.synchronize({"src/charm.py": charms.SOURCE})
    green = ActionRun(world, lint(world))

    assert (green.code, green.ran, green.outputs["outcome"]) == (0, ["Run tox"], "passed")
    assert world.fix_pull()["state"] == "closed"


def test_the_two_job_form(world):
    world.seed().pull_request(charms.BAD_FORMAT)
    heal = ActionRun(world, lint(world, deliver="patch"))
    assert heal.code == 1 and world.github.writes == []
    publish = ActionRun(world, lint(world, mode="publish", output_dir=heal.uploaded["path"]))
    assert (publish.code, publish.outputs["pr-url"]) == (0, world.fix_pull()["html_url"])

    world.synchronize({"src/charm.py": charms.SOURCE})
    heal = ActionRun(world, lint(world, deliver="patch"))
    publish = ActionRun(world, lint(world, mode="publish", output_dir=heal.uploaded["path"]))
    assert (publish.code, publish.ran, world.fix_pull()["state"]) == (0, ["Run tox"], "closed")


def test_a_green_job_stays_green_when_it_cannot_tidy(world):
    world.seed().pull_request({})
    run = ActionRun(world, lint(world, token="not-a-valid-token"))
    assert run.code == 0 and "could not tidy up" in run.log


def test_a_custom_token_is_for_the_forge_alone(world):
    world.seed().pull_request(charms.BAD_FORMAT)
    world.env["GITHUB_TOKEN"], seen = "the-jobs-own-token", {}

    def look(step, process):
        if step.get("id") == "parrot":
            wait_for(
                lambda: (
                    seen.update(psutil.Process(process.pid).environ())
                    or seen.get("PARROT_INPUT_SCRATCH")
                )
            )

    assert ActionRun(world, lint(world, token=TOKEN), look).outputs["pr-url"]
    assert {seen.get(name) for name in COPILOT_TOKENS} == {None, "the-jobs-own-token"}
    assert TOKEN not in without_credentials(seen).values()


def test_a_wrong_input_is_named(world):
    world.seed().pull_request({})
    run = ActionRun(world, lint(world, deliver="push"))
    assert run.code == 2 and "the input deliver is 'push'" in run.log


def test_cancellation_reaches_parrot(world):
    pause = Pause(world.folder, 2)
    world.seed({"tox.ini": world.tox_ini(lint_first=pause.command)}).pull_request(charms.BAD_FORMAT)

    def cancel(step, process):
        if step.get("id") == "parrot":
            pause.wait()
            process.send_signal(signal.SIGINT)

    run = ActionRun(world, lint(world), cancel)
    assert run.code == 130 and pause.survivors() == []
    assert world.git("status", "--porcelain") == ""
