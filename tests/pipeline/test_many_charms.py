"""`parrot fix`: every quick env of every changed charm, as one result."""

import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from support import charms
from support.charms import SOURCE
from support.model import HANG, done, edit
from support.runner import ActionRun
from support.world import IGNORED, wait_for, write_files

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


def outcomes(ran):
    return {f"{each['charm']} {each['env']}": each["outcome"] for each in ran.report["checks"]}


def test_on_a_laptop_it_heals_the_changed_charms_into_the_working_tree(monorepo, model):
    world = monorepo
    assert "no charm differs from the base" in world.parrot("fix").stderr
    world.git("checkout", "-q", "-b", "work")
    write_files(world.author, charms.in_each(["alpha"], UGLY_BUG))
    world.git("commit", "-qam", "alpha")
    write_files(world.author, charms.in_each(["beta"], charms.TYPO | {"src/new.py": "x=1\n"}))
    model.script(*MEND)

    ran = world.parrot("fix", env=model.variables("mistral"))

    assert ran.outcome == (1, "healed")
    assert outcomes(ran) == {
        "alpha lint": "healed",
        "alpha unit": "healed",
        "beta lint": "healed",
        "beta unit": "passed",
    }
    for name in ("alpha", "beta"):
        assert (world.author / f"charms/{name}/src/charm.py").read_text() == SOURCE
    assert (world.author / "charms/beta/src/new.py").read_text() == "x = 1\n"
    assert "alpha   unit    healed    1 file, by unit_llm" in " ".join(ran.stdout.split("\n"))
    assert "parrot: beta: running lint with all the fixes" in ran.stderr
    assert world.scratch_folders() == []
    stats = json.loads(world.parrot("rules", "stats", ran.folder, "--json").stdout)
    assert (stats["runs"], stats["llm_calls"]) == (4, ran.report["llm_calls"])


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


def test_through_two_jobs_with_one_check_that_nothing_heals(monorepo):
    world = monorepo
    world.pull_request({}, root_files=CHANGE)
    ran = world.parrot("fix", "--deliver", "patch")
    assert ran.outcome == (1, "partial") and outcomes(ran)["alpha unit"] == "unhealed"
    assert world.github.writes == [] and world.git("status", "--porcelain") == ""
    world.git("apply", "--check", ran.folder / "fix.patch")

    run = ActionRun(world.next_job(), {"mode": "publish", "output-dir": str(ran.folder)})

    pull, (comment,) = world.fix_pull(), world.github.comments
    assert (run.code, run.outputs["pr-url"]) == (0, pull["html_url"])
    assert len(world.commits_of(pull)) == 2 and "Not verified together" not in pull["body"]
    assert "Parrot fixed 2 of 3" in comment["body"] and "test_pages" in comment["body"]


def test_a_fix_that_fails_with_another_charms_is_left_out(monorepo):
    world = monorepo
    probe = "grep -q items/size ../beta/src/charm.py"
    world.commit({"tox.ini": world.one_command_ini("ruff format --check src", first=probe)})
    world.pull_request({}, root_files=charms.in_each(["alpha", "beta"], charms.BAD_FORMAT))
    ran = world.parrot("fix")
    assert (outcomes(ran)["alpha lint"], outcomes(ran)["beta lint"]) == ("partial", "healed")
    assert world.commits_of(world.fix_pull()) == ["fix(beta): resolve lint failures"]
    assert "does not go with the others" in world.github.comments[0]["body"]


def test_a_charm_that_cannot_start_is_named_and_holds_back_no_other(monorepo):
    world = monorepo
    files = charms.in_each(["beta"], charms.BAD_FORMAT)
    write_files(world.author, files | {"charms/alpha/tox.ini": "[testenv:docs]\n"})
    ran = world.parrot("fix")
    assert ran.outcome == (2, "partial") and "alpha was not checked" in ran.stderr
    assert outcomes(ran)["alpha lint"] == "unhealed", "so that a comment says so too"
    said = world.parrot("check").stdout
    assert "FAIL  charm  alpha: " in said and "no quick tox env" in said and "beta" not in said
    assert (world.author / "charms/beta/src/charm.py").read_text() == SOURCE


def test_a_cancellation_stops_every_worker_and_replaces_the_early_comment(monorepo, model):
    world = monorepo
    world.pull_request(charms.LOGIC_BUG)
    model.script(HANG)
    started = world.start("fix", env=model.variables("mistral"))
    wait_for(lambda: model.requests)
    started.process.send_signal(signal.SIGTERM)
    assert started.finish().code == 143 and world.scratch_folders() == []
    assert "the run was cancelled" in world.github.comments[0]["body"]


def test_two_at_once_both_pass_on_a_charm_with_no_tox_envs_yet(world):
    runs = [world.seed().start("fix", "--all"), world.start("fix", "--all")]
    assert [each.finish().outcome for each in runs] == [(0, "passed")] * 2


def test_an_env_that_collects_integration_tests_is_not_run_and_the_report_says_so(world):
    deploys = {"tests/integration/test_deploy.py": "def test_deploy():\n    assert False\n"}
    env = f"\n[testenv:py3]\ncommands = {world.tools}/pytest\n"
    ran = world.seed(deploys | {"tox.ini": world.tox_ini() + env}).parrot("fix", "--all")
    note = "ports-k8s: tox -e py3 was not run: it deploys, since it collects tests/integration/"
    assert ran.code == 0 and note in ran.stderr
    assert note in ran.report["notes"][0]
    assert "py3 was not run" in (ran.folder / "report.md").read_text()
