"""Signals, kills, rivals and full disks."""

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
    assert world.state() == before


@SIGNALS
@pytest.mark.parametrize(
    ("env", "number"),
    [("lint", 1), ("lint", 2), ("unit", 1), ("lint", 3)],
    ids=["check", "verification", "cross-check", "on the head"],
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
        ("openai-chat", signal.SIGINT, [done()]),
        ("copilot", signal.SIGTERM, [done()]),
    ],
    ids=["fixing INT", "fixing TERM", "learning INT", "learning TERM"],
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


@SIGNALS
def test_a_signal_during_delivery_keeps_the_patch(world, signum):
    world.seed().pull_request(charms.BAD_FORMAT)
    before, over = world.state(), threading.Event()
    world.github.interceptors.append(lambda *_: over.wait(120))
    started = world.start("lint")
    wait_for(lambda: world.github.requests)
    assert_stops_cleanly(world, started, signum, before)
    over.set()
    assert b"+    return math.ceil(items / size)" in (started.folder / "fix.patch").read_bytes()


@pytest.fixture
def killed(world):
    """A run that was killed while its fix stood in the working tree."""
    pause = Pause(world.folder, 2)
    world.seed(
        charms.BAD_FORMAT
        | {"src/more.py": "x=1\n", "tox.ini": world.tox_ini(lint_first=pause.command)}
    )
    world.make_dirty()
    before = world.state()
    started = world.start("lint")
    pause.wait()
    started.process.kill()
    started.finish()
    pause.release()
    assert "parrot-recovery" in world.git("stash", "list")
    return before


def test_after_a_kill_the_next_run_restores_the_work_before_it_checks(world, killed):
    ran = world.parrot("lint", "--dry-run")
    assert "an earlier run was killed" in ran.stderr
    assert ran.outcome == (1, "healed"), "the leftover fix did not pass for the user's tree"
    assert world.state() == killed


def test_after_a_kill_newer_edits_are_kept_and_the_way_back_is_given(world, killed):
    write_files(world.charm, {"src/charm.py": SOURCE + "\n\n# NEWER\n"})
    ran = world.parrot("unit")
    assert ran.code == 0 and "NEWER" in (world.charm / "src/charm.py").read_text()
    assert (world.charm / "src/more.py").read_text() == "x=1\n"
    world.git(*ran.stderr.partition("back: git ")[2].splitlines()[0].split())
    assert world.state()["files"] == killed["files"]


def test_two_parrots_in_one_checkout_take_turns(world):
    pause = Pause(world.folder, 2)
    world.seed(charms.BAD_FORMAT | {"tox.ini": world.tox_ini(lint_first=pause.command)})
    write_files(
        world.checkout / "charms/other", charms.small_charm(world.tools, "other") | charms.TYPO
    )
    world.commit({})
    world.make_dirty()
    before = world.state()
    first = world.start("lint", "--dry-run")
    pause.wait()
    rivals = [
        world.start("lint", "--dry-run"),
        world.start("lint", "--dry-run", "--charm-path", "charms/other"),
    ]
    wait_for(lambda: all("waiting for another parrot" in rival.said for rival in rivals))
    pause.release()
    runs = [started.finish() for started in (first, *rivals)]
    assert [ran.outcome for ran in runs] == [(1, "healed")] * 3, "none took another's fix for green"
    assert runs[0].patch == runs[1].patch and b"charms/ports" not in runs[2].patch
    assert world.state() == before


def test_a_persons_edits_during_a_run_are_not_lost(world):
    pause = Pause(world.folder, 2)
    world.seed(charms.BAD_FORMAT | {"tox.ini": world.tox_ini(lint_first=pause.command)})
    started = world.start("lint", "--dry-run")
    pause.wait()
    write_files(
        world.checkout, {"NOTES.md": "elsewhere\n", "charms/ports/idea.md": "in the charm\n"}
    )
    pause.release()
    ran = started.finish()
    assert [file["path"] for file in ran.report["files"]] == ["charms/ports/src/charm.py"]
    assert (world.checkout / "NOTES.md").read_text() == "elsewhere\n"
    assert (ran.folder / "swept/charms/ports/idea.md").read_text() == "in the charm\n"


def test_a_persons_edits_while_a_model_thinks_are_neither_lost_nor_in_the_fix(world, model):
    def meanwhile(_request):
        edits = {"NOTES.md": "elsewhere\n", "charms/ports/src/idea.py": "PRIVATE = 1\n"}
        write_files(world.checkout, edits)
        return done()

    world.seed(charms.LOGIC_BUG)
    model.script(edit("src/charm.py", "math.floor", "math.ceil"), meanwhile)
    ran = world.parrot("unit", "--dry-run", env=model.variables("openai-chat"))
    assert (world.checkout / "NOTES.md").read_text() == "elsewhere\n"
    assert (ran.folder / "swept/charms/ports/src/idea.py").read_text() == "PRIVATE = 1\n"
    assert ran.outcome == (1, "healed")
    assert [file["path"] for file in ran.report["files"]] == ["charms/ports/src/charm.py"]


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


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize(
    "full",
    ["result/.fix.patch.draft", "result/.report.json.draft", "author/.git/parrot-journal.draft"],
)
def test_a_full_disk_loses_nothing_and_is_not_green(world, full):
    world.seed(charms.BAD_FORMAT).make_dirty()
    before = world.state()
    (world.folder / "result").mkdir()
    (world.folder / full).symlink_to("/dev/full")
    ran = world.parrot("lint", "--dry-run", "--output-dir", world.folder / "result")
    assert ran.code == 1 and "No space left on device" in ran.stderr
    assert world.state() == before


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
