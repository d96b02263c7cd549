"""What parrot's design assumes of theow and its neighbours. A failure here calls for a rethink."""

import subprocess
import sys

import pytest

from parrot._base.settings import DEFAULT_LLM, DEFAULT_SECONDARY, PACKAGE
from parrot._rules.library import Library, Rule
from parrot._theow.engine import Choice, Engine
from support.toolshed import clean_environment, require


class Loop:
    """theow's real loop, with a rule that always applies and a check that follows a script."""

    def __init__(self, tmp_path, progress, teardown=None):
        self.engine, self.events, self.faults = Engine(tmp_path), [], []
        self._progress, self._teardown = iter(progress), teardown

    def choose(self):
        return Choice(Rule(Library.load(PACKAGE).rules["ruff_autofix"].spec), {})

    def carry_out(self, *_):
        return True

    def engine_said(self, message, *, is_fault):
        self.faults += [message] * is_fault

    def run(self):
        def check():
            if (progress := next(self._progress)) is not None:
                raise ValueError(progress)

        marked = self.engine.mark(
            lambda error: {"progress": error.args[0]},
            max_depth=2,
            teardown=self._teardown
            or (lambda _state, _attempt, success: self.events.append(success)),
        )(check)
        with self.engine.driven_by(self):
            marked()


def test_teardown_is_told_of_success_on_mere_progress_and_depth_two_allows_two_steps(tmp_path):
    loop = Loop(tmp_path, [0, 1, 2, None])
    with pytest.raises(ValueError, match="2"):
        loop.run()
    assert loop.events == [True, True]


def test_a_check_that_stays_the_same_is_rolled_back_three_times(tmp_path):
    loop = Loop(tmp_path, [0] * 9)
    with pytest.raises(ValueError, match="0"):
        loop.run()
    assert loop.events == [False] * 3


def test_what_teardown_raises_never_gets_out_and_is_only_logged(tmp_path):
    def teardown(state, *_):
        state["suppress_exc"] = False
        raise RuntimeError("healed")

    loop = Loop(tmp_path, [0, None], teardown)
    loop.run()
    assert "healed" in loop.faults[0]


def test_the_engine_writes_nothing_where_it_lives(tmp_path):
    Engine(tmp_path)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "code",
    [
        "import theow, parrot._tools",
        "import parrot._tools, chromadb, rich.console; chromadb.Settings(); rich.console.Console()",
    ],
)
def test_deferring_theows_imports_leaves_the_real_libraries_usable(code, tmp_path):
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == 0


def test_the_copilot_runtime_lists_the_default_models(tmp_path):
    env = clean_environment() | {
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
        "COPILOT_HOME": str(tmp_path),
    }
    listed = subprocess.check_output([require("copilot"), "help", "config"], env=env, text=True)
    for model in (DEFAULT_LLM, DEFAULT_SECONDARY):
        assert f'"{model.removeprefix("copilot/")}"' in listed
