"""The ways in which parrot is installed and started. Each installs its dependencies."""

import signal
import subprocess

import psutil
import pytest

from parrot._base.process import without_credentials
from parrot._base.settings import COPILOT_TOKENS
from support import charms
from support.github import TOKEN
from support.pause import Pause
from support.runner import ActionRun
from support.toolshed import copy_of_parrot

pytestmark = pytest.mark.matrix


def test_the_action_installs_parrot_keeps_its_token_for_the_forge_and_can_be_cancelled(world):
    pause, seen = Pause(world.folder, 2), {}
    world.seed({"tox.ini": world.one_command_ini("ruff format --check src", pause.command)})
    world.pull_request(charms.BAD_FORMAT)
    world.env["GITHUB_TOKEN"] = "the-jobs-own-token"

    def cancel(step, process):
        if step.get("id") == "parrot":
            pause.wait()  # which is when the fix is being verified
            seen.update(psutil.Process(process.pid).environ())
            process.send_signal(signal.SIGINT)

    inputs = {"collection": "lint", "charm-path": world.charm_dir, "token": TOKEN}
    run = ActionRun(world, inputs, cancel)

    assert run.code == 130 and pause.survivors() == []
    assert world.git("status", "--porcelain") == ""
    assert {seen.get(name) for name in COPILOT_TOKENS} == {None, "the-jobs-own-token"}
    assert TOKEN in seen.values() and TOKEN not in without_credentials(seen).values()


@pytest.fixture
def copy(world):
    """This project as a git repository, in a folder that is not called parrot."""
    target = copy_of_parrot(world.folder / "some checkout")
    for args in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "x"]):
        world.git(*args, cwd=target)
    return target


def run(world, *argv, cwd=None):
    done = subprocess.run(
        argv, cwd=cwd or world.folder, env=world.env, capture_output=True, text=True
    )
    print(done.stdout, done.stderr)
    return done


def test_uv_run_project_works_from_any_folder(world, copy):
    world.seed(charms.BAD_FORMAT | charms.NO_CROSS_CHECKS)
    uv_run = ["uv", "run", "-q", "--no-dev", "--project", copy]
    done = run(world, *uv_run, "python", "-m", "parrot", "lint", cwd=world.charm)
    assert done.returncode == 1 and "healed" in done.stderr


def test_the_demo_works_when_installed_elsewhere(world, copy):
    """From git, for which uv builds the wheel."""
    package = f"git+{copy.as_uri()}"
    run(world, "uv", "venv", "-q", "venv")
    run(world, "uv", "pip", "install", "-q", "-p", "venv", package)
    program = world.folder / "venv/bin/parrot"
    assert run(world, program, "--version").stdout.startswith("parrot 0.")
    assert "needs the extra `worker`" in run(world, program, "queue", "list").stderr
    assert list((world.folder / "venv").glob("lib/*/site-packages/parrot/_worker/schema/1.sql"))

    done = run(world, program, "demo")

    assert done.returncode == 0
    for part in (
        "-import os",
        "+        # Pebble restarts the service",
        "fix(greeter-k8s): ",
        "`tox -e static` passes",
        "`tox -e unit` passes",
    ):
        assert part in done.stdout
