"""A signal at any stage of a run leaves no child process, scratch folder or change behind."""

import signal
import threading

import psutil
import pytest

from support import charms
from support.model import HANG, done, edit
from support.pause import Pause
from support.world import wait_for, write_files

matrix = pytest.mark.matrix


def assert_stops_cleanly(world, started, signum, before):
    started.process.send_signal(signum)
    assert started.finish().code == 128 + signum
    assert world.state() == before and world.scratch_folders() == []


@pytest.mark.parametrize(
    ("signum", "env", "number"),
    [
        pytest.param(signal.SIGINT, "lint", 1, marks=matrix),
        pytest.param(signal.SIGTERM, "lint", 1, marks=matrix),
        (signal.SIGINT, "lint", 2),
        pytest.param(signal.SIGTERM, "unit", 1, marks=matrix),
        pytest.param(signal.SIGTERM, "lint", 3, marks=matrix),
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


@matrix
def test_a_signal_during_a_fixer(world):
    pause = Pause(world.folder, 1)
    steps = f"[{{action: ruff_fix}}, {{action: run_command, params: {{cmd: '{pause.command}'}}}}]"
    rule = f"name: slow\ndescription: x\ncollection: lint\npriority: 1\nwhen: [{{fact: output, contains: F401}}]\nthen: {steps}\n"
    write_files(world.home, {"rules/slow.yaml": rule})
    world.seed(charms.UNUSED_IMPORT).make_dirty()
    before = world.state()
    started = world.start("lint")
    pause.wait()
    assert_stops_cleanly(world, started, signal.SIGTERM, before)
    assert pause.survivors() == []


@matrix
@pytest.mark.parametrize(
    ("stack", "signum", "phase"),
    [
        ("copilot", signal.SIGINT, []),
        ("anthropic", signal.SIGTERM, []),
        ("copilot", signal.SIGTERM, [done()]),
    ],
    ids=["fixing INT", "fixing TERM", "learning TERM"],
)
def test_a_signal_while_an_llm_is_asked(world, model, stack, signum, phase):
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


@matrix
def test_a_signal_during_delivery_keeps_the_patch(world):
    world.seed().pull_request(charms.BAD_FORMAT)
    before, over = world.state(), threading.Event()
    world.github.interceptors.append(lambda method, _: method == "POST" and over.wait(120))
    started = world.start("lint")
    wait_for(lambda: world.github.writes)
    assert_stops_cleanly(world, started, signal.SIGTERM, before)
    over.set()
    assert b"+    return math.ceil(items / size)" in (started.folder / "fix.patch").read_bytes()
