"""`parrot fix` as a process: in a terminal, through the action, cancelled and killed."""

import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from support import charms
from support.charms import SOURCE
from support.model import HANG, done, edit
from support.pause import Pause
from support.runner import ActionRun
from support.world import IGNORED, wait_for

NAMES = ["alpha", "beta", "gamma"]
UGLY_BUG = {"src/charm.py": SOURCE.replace("math.ceil(items / size)", "math.floor(items/size)")}
CHANGE = charms.in_each(["alpha"], UGLY_BUG) | charms.in_each(["beta"], charms.TYPO)
MEND = (edit("src/charm.py", "math.floor", "math.ceil"), done())


@pytest.fixture
def monorepo(new_world):
    world = new_world(charm_dir="charms/alpha")
    world.add_charms(NAMES)
    world.commit({}, root_files={".gitignore": IGNORED})
    return world


def test_in_a_terminal_each_charm_has_a_live_line(monorepo):
    ours, theirs = pty.openpty()
    argv = [sys.executable, "-m", "parrot", "fix", "--charm-path", "charms/beta"]
    env, shown = monorepo.env | {"TERM": "xterm"}, b""
    with subprocess.Popen(argv, cwd=monorepo.author, env=env, stdout=theirs, stderr=theirs) as run:
        os.close(theirs)
        with suppress(OSError):
            while data := os.read(ours, 4096):
                shown += data
    os.close(ours)
    assert run.returncode == 0 and b"running tox -e unit" in shown and b"\x1b[2K" in shown
    assert b"parrot: beta: running" not in shown and b"alpha" not in shown


@pytest.mark.matrix
def test_in_ci_it_opens_one_pr_and_a_rerun_changes_nothing(monorepo, model):
    world = monorepo
    world.pull_request({}, root_files=CHANGE, base_files={"README.md": "Hello\n"})
    model.script(*MEND)
    world.env |= model.variables("mistral")

    run = ActionRun(world, {"mode": "fix"})

    pull, (comment,) = world.fix_pull(), world.github.comments
    assert (run.code, run.outputs) == (
        1,
        {"outcome": "healed", "pr-url": pull["html_url"], "ref": ""},
    )
    assert len(world.commits_of(pull)) == 3 and "Parrot fixed 3 of 3" in comment["body"]
    assert "gamma" not in run.log and "Not verified together" not in pull["body"]
    tip = world.github.tip(pull["head"]["ref"])
    rerun = world.next_job().parrot("fix")
    assert (rerun.outcome, rerun.report["llm_calls"]) == ((1, "healed"), 0)
    assert world.github.tip(pull["head"]["ref"]) == tip

    world.github.merge(pull)
    world.git("pull", "-q", "origin", "feature", cwd=world.author)
    world.synchronize()
    assert world.parrot("fix", "--all").outcome == (0, "passed")
    assert "Resolved" in comment["body"]


@pytest.mark.matrix
def test_a_cancellation_stops_every_worker_and_replaces_the_early_comment(monorepo, model):
    world = monorepo
    world.pull_request(charms.LOGIC_BUG, root_files=charms.in_each(["beta"], charms.TYPO))
    model.script(HANG)
    started = world.start("fix", env=model.variables("mistral"))
    wait_for(lambda: model.requests)
    started.process.send_signal(signal.SIGTERM)
    assert started.finish().code == 143 and world.scratch_folders() == []
    assert "the run was cancelled" in world.github.comments[0]["body"]


@pytest.mark.matrix
def test_two_at_once_both_pass_on_a_charm_with_no_tox_envs_yet(world):
    runs = [world.seed().start("fix", "--all"), world.start("fix", "--all")]
    assert [each.finish().outcome for each in runs] == [(0, "passed")] * 2


@pytest.mark.matrix
@pytest.mark.parametrize("command", [["lint"], ["fix", "--all"]])
def test_when_parrot_is_killed_outright_its_children_end_with_it(world, command):
    pause = Pause(world.folder, 1)
    world.seed({"tox.ini": world.tox_ini(lint_first=pause.command)})
    started = world.start(*command)
    pause.wait()
    children = psutil.Process(started.process.pid).children(recursive=True)

    started.process.send_signal(signal.SIGKILL)

    assert started.finish().code == -signal.SIGKILL
    _, alive = psutil.wait_procs(children, timeout=20)
    assert [each for each in alive if each.status() != psutil.STATUS_ZOMBIE] == []
