"""What a bug in parrot looks like, wherever it is."""

import sys
from contextlib import contextmanager

import pytest

from support import charms
from support.model import done, edit
from support.toolshed import ROOT


@contextmanager
def bug_in(function):
    """Raise an error at the start of each function of parrot's that has this name."""
    monitoring, tool = sys.monitoring, 4

    def on_start(code, _offset):
        if code.co_name != function or not code.co_filename.startswith(f"{ROOT}/_"):
            return monitoring.DISABLE
        raise ValueError("a bug")

    monitoring.use_tool_id(tool, "bug")
    monitoring.register_callback(tool, monitoring.events.PY_START, on_start)
    monitoring.set_events(tool, monitoring.events.PY_START)
    monitoring.restart_events()
    try:
        yield
    finally:
        monitoring.set_events(tool, 0)
        monitoring.free_tool_id(tool)


def assert_is_reported(ran, function, outcome):
    assert ran.outcome == (1, outcome) and "a bug" in ran.report["crash"]
    assert f"in {function}" in (ran.folder / "logs/crash.log").read_text()
    assert "parrot: crashed: " in ran.stderr
    is_headline = "Parrot crashed while" in (ran.folder / "report.md").read_text()
    assert is_headline == (outcome == "unhealed")


@pytest.fixture
def red_world(world):
    return world.seed(charms.UNUSED_IMPORT | {"tox.ini": world.one_command_ini("ruff check src")})


@pytest.mark.parametrize(
    ("function", "outcome"),
    [
        ("record_start", "unhealed"),
        ("setup", "unhealed"),
        ("judge", "unhealed"),
        ("ending_in_the_copy", "unhealed"),
        ("apply_to_checkout", "healed"),
    ],
)
def test_a_bug_in_a_heal_is_reported_with_its_log_and_changes_nothing(red_world, function, outcome):
    with bug_in(function):
        ran = red_world.parrot("lint", crashes=True)
    assert_is_reported(ran, function, outcome)
    assert red_world.git("status", "--porcelain") == ""
    assert ran.stderr.endswith("crashed: the check is still red\n") == (outcome == "unhealed")


@pytest.mark.parametrize(
    ("function", "outcome"), [("edit_charm_file", "unhealed"), ("learn", "healed")]
)
def test_a_bug_in_an_llms_tool_or_in_learning_is_reported_too(world, model, function, outcome):
    world.seed(charms.UNFIXABLE | {"tox.ini": world.one_command_ini("ruff check src")})
    model.script(edit("src/charm.py", "total /", "items /"), done())
    with bug_in(function):
        variables = model.variables("openai-chat") | {"THEOW_EXPLORE": "1"}
        ran = world.parrot("lint", env=variables, crashes=True)
    assert_is_reported(ran, function, outcome)


def test_a_bug_in_another_command_leaves_a_log_and_fails_any_test_that_does_not_expect_it(world):
    with bug_in("list_rules"):
        ran = world.parrot("rules", "list", crashes=True)
        (log,) = (world.folder / "tmp").rglob("crash.log")
        with pytest.raises(AssertionError):
            world.parrot("rules", "list")
    assert ran.code == 1 and str(log) in ran.stderr and "a bug" in log.read_text()
