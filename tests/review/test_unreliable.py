"""Tests that come and go: a fix is credited only if it is the cause of green."""

import re

import pytest

from support import charms
from support.model import done, edit, give_up

TEST = "tests/unit/test_luck.py"
COMMENT = edit("src/charm.py", "Zero asks", "Nought asks")
UNRELATED = edit("src/charm.py", "65536", "2**16")
# It fails under the seed of its first run alone, as a test of a set's order may.
BY_SEED = """\
import os
from pathlib import Path


def test_luck():
    first, seed = Path("{folder}/seed"), {seed}
    if not first.exists():
        first.write_text(seed)
    assert first.read_text() != seed
"""
BY_COUNT = """\
from pathlib import Path


def test_luck():
    with Path("{folder}/runs").open("a") as runs:
        run = runs.tell() + runs.write("x")
    assert not ({fails})
"""


def test_a_failure_under_one_hash_seed_is_named_and_no_comment_heals_it(world, model):
    test = BY_SEED.format(folder=world.folder, seed='os.environ["PYTHONHASHSEED"]')
    model.script(COMMENT, done(), give_up())
    ran = world.seed({TEST: test}).parrot("unit", env=model.variables("openai-chat"))
    assert ran.outcome == (1, "unhealed") and "still fails" in model.results[1]
    seed = (world.folder / "seed").read_text()
    assert ran.report["notes"] == [
        f"{TEST}::test_luck is unreliable: it failed 5 of 9 runs with nothing changed. "
        f"It fails every time with PYTHONHASHSEED={seed}."
    ]


@pytest.mark.matrix
def test_the_seed_of_pytest_randomly_is_kept_too(world, model):
    test = BY_SEED.format(
        folder=world.folder, seed='str(request.config.getoption("randomly_seed"))'
    )
    ini = charms.tox_ini(world.toolshed.bin("randomly"))
    world.seed({TEST: test.replace("luck()", "luck(request)"), "tox.ini": ini})
    ran = world.parrot("unit")
    assert ran.outcome == (1, "unhealed")
    assert re.search(r"failed 5 of 9 .*=--randomly-seed=\d+", ran.report["notes"][-1])


@pytest.mark.parametrize(("fails", "count"), [("run == 1", "1 of 9"), ("run % 2", "5 of 9")])
def test_no_llm_is_asked_about_a_test_that_passes_by_itself(world, model, fails, count):
    world.seed({TEST: BY_COUNT.format(folder=world.folder, fails=fails)})
    ran = world.parrot("unit", env=model.variables("openai-chat") | {"THEOW_EXPLORE": "1"})
    assert (ran.outcome, model.requests) == ((1, "unhealed"), [])
    assert f"test_luck is unreliable: it failed {count} runs" in ran.report["notes"][0]


@pytest.mark.parametrize(
    ("fails", "change", "reason"),
    [
        ("run < 5", COMMENT, "only comments"),
        ("run < 5", UNRELATED, "passes without it too"),
        ("run != 5", UNRELATED, "passes only at times"),
    ],
)
def test_an_edit_is_not_credited_with_a_pass_that_luck_brought(world, model, fails, change, reason):
    world.seed({TEST: BY_COUNT.format(folder=world.folder, fails=fails)})
    model.script(change, done(), give_up())
    ran = world.parrot("unit", env=model.variables("openai-chat"))
    assert ran.outcome == (1, "unhealed") and reason in model.results[1]
    assert "test_luck is unreliable" in ran.report["notes"][0]


def test_no_llm_is_asked_about_a_lint_failure_that_does_not_recur(world, model):
    once = f"sh -c 'test -e {world.folder}/seen || ! touch {world.folder}/seen'"
    world.seed({"tox.ini": world.tox_ini(lint_first=once)})
    ran = world.parrot("lint", env=model.variables("openai-chat"))
    assert (ran.outcome, model.requests) == ((0, "flaky"), [])


def test_an_llm_is_asked_once_about_the_failure_that_a_broken_first_run_has_hidden(world, model):
    once = f"sh -c 'test -e {world.folder}/seen || ! touch {world.folder}/seen'"
    world.seed(charms.LOGIC_BUG | {"tox.ini": world.tox_ini(unit_first=once)})
    model.script(give_up())
    ran = world.parrot("unit", env=model.variables("openai-chat"))
    assert ran.outcome == (1, "unhealed") and "test_pages" in model.requests[0].text
    assert [each["rule"] for each in ran.report["attempts"]].count("unit_llm") == 1
