"""Signals and full disks."""

import signal
import subprocess
import sys
import threading

import psutil
import pytest

from support import charms
from support.charms import SOURCE
from support.model import HANG, done, edit
from support.pause import Pause
from support.rules import RULE
from support.world import wait_for, write_files

SIGNALS = pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGTERM], ids=["INT", "TERM"])


def assert_stops_cleanly(world, started, signum, before):
    started.process.send_signal(signum)
    assert started.finish().code == 128 + signum
    assert world.state() == before and world.scratch_folders() == []


@pytest.mark.parametrize(
    ("signum", "env", "number"),
    [
        (signal.SIGINT, "lint", 1),
        (signal.SIGTERM, "lint", 1),
        (signal.SIGINT, "lint", 2),
        (signal.SIGTERM, "unit", 1),
        (signal.SIGTERM, "lint", 3),
    ],
    ids=["check INT", "check TERM", "verification", "cross-check", "on the head"],
)
def test_a_signal_during_tox_leaves_no_child_and_no_change(world, signum, env, number):
    pause = Pause(world.folder, number)
    world.seed({"tox.ini": world.tox_ini(**{f"{env}_first": pause.command})}).pull_request(
        charms.UNUSED_IMPORT
    )
    world.make_dirty()
    before = world.state()
    started = world.start("lint")
    pause.wait()
    assert_stops_cleanly(world, started, signum, before)
    assert pause.survivors() == []


@SIGNALS
def test_a_signal_during_a_fixer(world, signum):
    pause = Pause(world.folder, 1)
    steps = f"[{{action: ruff_fix}}, {{action: run_command, params: {{cmd: '{pause.command}'}}}}]"
    rule = f"name: slow\ndescription: x\ncollection: lint\npriority: 1\nwhen: [{{fact: output, contains: F401}}]\nthen: {steps}\n"
    write_files(world.home, {"rules/slow.yaml": rule})
    world.seed(charms.UNUSED_IMPORT).make_dirty()
    before = world.state()
    started = world.start("lint")
    pause.wait()
    assert_stops_cleanly(world, started, signum, before)
    assert pause.survivors() == []


@pytest.mark.parametrize(
    ("stack", "signum", "phase"),
    [
        ("copilot", signal.SIGINT, []),
        ("anthropic", signal.SIGTERM, []),
        ("copilot", signal.SIGTERM, [done()]),
    ],
    ids=["fixing INT", "fixing TERM", "learning TERM"],
)
def test_a_signal_while_a_model_thinks(world, model, stack, signum, phase):
    world.seed(charms.LOGIC_BUG).make_dirty()
    before = world.state()
    model.script(edit("src/charm.py", "math.floor", "math.ceil"), *phase, HANG)
    started = world.start("unit", env=model.variables(stack) | {"THEOW_EXPLORE": "1"})
    wait_for(lambda: not model.steps)
    children = psutil.Process(started.process.pid).children(recursive=True)
    assert_stops_cleanly(world, started, signum, before)
    assert [
        each for each in psutil.wait_procs(children, 3)[1] if each.status() != psutil.STATUS_ZOMBIE
    ] == []


def test_a_signal_during_delivery_keeps_the_patch(world):
    world.seed().pull_request(charms.BAD_FORMAT)
    before, over = world.state(), threading.Event()
    world.github.interceptors.append(lambda method, _: method == "POST" and over.wait(120))
    started = world.start("lint")
    wait_for(lambda: world.github.writes)
    assert_stops_cleanly(world, started, signal.SIGTERM, before)
    over.set()
    assert b"+    return math.ceil(items / size)" in (started.folder / "fix.patch").read_bytes()


def test_a_persons_edit_during_delivery_is_not_lost(world):
    world.seed().pull_request(charms.BAD_FORMAT)
    world.github.interceptors.append(lambda *_: write_files(world.checkout, {"NOTES.md": "mine"}))
    assert world.parrot("lint").outcome == (1, "healed")
    assert (world.checkout / "NOTES.md").read_text() == "mine"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells how a file was opened")
@pytest.mark.parametrize("redirection", [">lint.log 2>&1", "2>&1 | tee lint.log"])
def test_a_log_of_parrots_own_output_in_the_charm_is_whole_and_not_in_the_fix(world, redirection):
    world.seed(charms.BAD_FORMAT)
    script = f'"$0" -m parrot lint --output-dir "$1" {redirection}'
    argv = ["sh", "-c", script, sys.executable, world.folder / "result"]
    subprocess.run(argv, cwd=world.charm, env=world.env, capture_output=True)
    assert "parrot: healed" in (world.charm / "lint.log").read_text()
    assert "lint.log" not in (world.folder / "result/fix.patch").read_text()


def test_a_fix_that_makes_the_check_hang_is_cut_off(world):
    write_files(
        world.home,
        {
            "rules/math_ceiling.yaml": "collection: unit\n"
            + RULE.replace("math.ceil($X)", "__import__('time').sleep(999)")
        },
    )
    world.seed({"src/charm.py": SOURCE.replace("math.ceil", "math.ceiling")})
    ran = world.parrot("unit", env={"PARROT_CHECK_TIMEOUT": "5"})
    assert ran.outcome == (1, "unhealed") and world.git("status", "--porcelain") == ""
