"""One push gets one fix PR and one comment, also when jobs race or are cancelled."""

import signal
import threading

import pytest

from support import charms
from support.charms import SOURCE
from support.model import HANG, done, edit
from support.world import wait_for

FIX = (edit("src/charm.py", "math.floor", "math.ceil"), done("pages() rounded down."))


@pytest.mark.matrix
def test_two_jobs_whose_fixes_conflict_end_as_one_green_pr(world, model):
    world.seed()
    broken = SOURCE.replace("math.ceil(items / size)", "math.floor(items/size)")
    world.pull_request({"src/charm.py": broken})
    is_held, lint_is_done = threading.Event(), threading.Event()

    def hold_the_first_comment(method, path):
        if method == "POST" and path.endswith("/comments") and not is_held.is_set():
            is_held.set()
            lint_is_done.wait(55)

    world.github.interceptors.append(hold_the_first_comment)
    model.script(*FIX)
    variables = model.variables("mistral")
    unit = world.start("unit", env=variables, preloaded=True)
    wait_for(is_held.is_set)
    lint = world.next_job().parrot("lint")
    lint_is_done.set()
    unit = unit.finish()

    assert lint.outcome == unit.outcome == (1, "healed")
    assert "healing on top of it" in unit.stderr and unit.report["llm_calls"] == 2
    pull, (comment,) = world.fix_pull(), world.github.comments
    assert len(world.commits_of(pull)) == 2 and "Parrot fixed 2 of 2" in comment["body"]
    assert world.tox(world.fresh_clone(pull["head"]["ref"]), "lint,unit") == 0


def test_the_first_comment_comes_before_the_llm_and_a_cancellation_replaces_it(world, model):
    world.seed().pull_request(charms.LOGIC_BUG)
    model.script(HANG)
    started = world.start("unit", env=model.variables("mistral"), preloaded=True)
    wait_for(lambda: model.requests)
    (comment,) = world.github.comments
    assert "a fix is on its way" in comment["body"] and "test_pages" in comment["body"]

    started.process.send_signal(signal.SIGINT)

    assert started.finish().code == 130 and world.github.comments == [comment]
    assert "on its way" not in comment["body"] and "the run was cancelled" in comment["body"]
