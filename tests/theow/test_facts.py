"""What parrot's design assumes of theow and its neighbours. A failure here calls for a rethink."""

import subprocess
import sys

import pytest

from parrot import parrot
from parrot._base.settings import Settings
from parrot._theow.engine import Engine, Step, StillRed, context_of
from parrot._theow.import_shim import LOG
from support.toolshed import clean_environment, require


class Loop:
    """theow's real loop, with a step that always applies and a check that follows a script."""

    def __init__(self, tmp_path, script, teardown=None):
        self.engine, self.events, self._folder = Engine(tmp_path), [], tmp_path
        self.script, self.progress = iter(script), 0
        self._teardown = teardown or (lambda _state, _attempt, success: self.events.append(success))

    def next_step(self):
        return Step("always", self.carry_out)

    def carry_out(self):
        return True

    def check(self):
        self.progress = next(self.script)
        if self.progress is not None:
            raise StillRed(self.progress)

    def served(self):
        settings = Settings.read({"XDG_STATE_HOME": str(self._folder)})
        return self.engine.serving(settings, self._folder, print)

    def run(self, **options):
        mark = self.engine.mark(context_of, max_depth=2, teardown=self._teardown, **options)
        with self.served():
            mark(lambda loop: loop.check())(self)


def test_teardown_is_told_of_success_on_mere_progress_and_depth_two_allows_two_steps(tmp_path):
    loop = Loop(tmp_path, [0, 1, 2, None])
    with pytest.raises(StillRed, match="2"):
        loop.run()
    assert loop.events == [True, True]


@pytest.mark.parametrize("explorable", [False, True])
def test_a_check_that_stays_the_same_gets_three_steps(tmp_path, explorable):
    loop = Loop(tmp_path, [0] * 9)
    with pytest.raises(StillRed, match="0"):
        loop.run(explorable=explorable)
    assert len(list(loop.script)) == 5 and not any(loop.events)


def test_what_teardown_raises_never_gets_out_of_theow_by_itself(tmp_path):
    def teardown(state, *_):
        state["suppress_exc"] = False
        raise RuntimeError("healed")

    loop = Loop(tmp_path, [0, None])
    theows_own_mark = super(Engine, loop.engine).mark
    marked = theows_own_mark(context_of, teardown=teardown)(Loop.check)
    with loop.served(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(LOG, "handlers", [])  # without parrot's, which raises what theow only logs
        marked(loop)
    assert list(loop.script) == []


@pytest.mark.parametrize("where", ["teardown", "next_step", "carry_out", "check", "theow itself"])
def test_an_error_in_the_loop_gets_out_of_parrots_engine(tmp_path, mocker, where):
    def fail(*_):
        raise RuntimeError("a bug")

    loop = Loop(tmp_path, [0, None], fail if where == "teardown" else None)
    if where == "theow itself":
        mocker.patch("theow._core._recover._RecoveryLoop.on_success", fail)
    setattr(loop, where, fail)
    with pytest.raises(RuntimeError, match="a bug"):
        loop.run()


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
@pytest.mark.matrix
def test_deferring_theows_imports_leaves_the_real_libraries_usable(code, tmp_path):
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == 0


@pytest.mark.matrix
def test_the_copilot_runtime_lists_the_default_models(tmp_path):
    env = clean_environment() | {
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
        "COPILOT_HOME": str(tmp_path),
    }
    listed = subprocess.check_output([require("copilot"), "help", "config"], env=env, text=True)
    settings = parrot.settings({})
    for model in (settings.llm, settings.llm_secondary):
        assert f'"{model.removeprefix("copilot/")}"' in listed
