"""What the owner of a copy of this repository can change in it, and what a bug there looks like."""

import json
import subprocess
import sys

import pytest

from parrot._review.unrelated_edits import NOT_NAMED
from support import charms
from support.model import call, done, edit
from support.toolshed import copy_of_parrot
from support.world import write_files

EXTENSION = '''\
import pathlib

from parrot import Permission, Refused, Site, parrot


@parrot.action("round_up")
def round_up(site: Site, path: str) -> None:
    site.write(path, site.read(path).replace("floor", "ceil"))
    site.flag("rounding has changed")


@parrot.action("as_theow_would")
def as_theow_would(path):
    file = pathlib.Path(path)
    file.write_text(file.read_text().replace("floor", "ceil"))
    return {"status": "ok"}


@parrot.tool()
def count_lines(path: str) -> int:
    """Count a file's lines."""
    if not pathlib.Path(path).exists():
        raise Refused("no such file")
    return len(pathlib.Path(path).read_text().splitlines())


@parrot.tool(permission=Permission.NO_LLM)
def dangerous() -> None:
    """For deterministic rules."""
'''
FIX = edit("src/charm.py", "math.floor", "math.ceil")


@pytest.fixture
def own(world):
    """The owner's copy, which this world's parrot runs from."""
    folder = copy_of_parrot(world.folder / "own/parrot")
    world.env["PYTHONPATH"] = str(folder.parent)
    write_files(folder, {"actions/mine.py": EXTENSION})
    world.seed(charms.LOGIC_BUG)
    return folder


def change(folder, name, old, new):
    text = (folder / name).read_text()
    assert old in text
    (folder / name).write_text(text.replace(old, new))


def rule(folder, name="mine", **fields):
    spec = {"name": name, "description": "x", "when": [{"fact": "output", "contains": "FAILED"}]}
    write_files(folder, {f"rules/{name}.yaml": json.dumps(spec | {"collection": "unit"} | fields)})


@pytest.mark.parametrize("action", ["round_up", "as_theow_would"])
def test_a_rule_can_name_an_added_action_which_works_in_the_copy(world, own, action):
    rule(own, then=[{"action": action, "params": {"path": "src/charm.py"}}])
    before = world.state()
    ran = world.parrot("unit", "--dry-run")
    assert (ran.outcome, ran.report["rules"]) == ((1, "healed"), ["mine"])
    own_flags = ["rounding has changed"] if action == "round_up" else []
    assert ran.report["flags"] == [*own_flags, f"mine edits charms/ports/src/charm.py, {NOT_NAMED}"]
    assert world.state() == before

    code = "from parrot import parrot; parrot.stats()"
    stats = subprocess.check_output(
        [sys.executable, "-c", code], cwd=world.folder, env=world.env, text=True
    )
    assert "1 resolves" in stats and "mine" in stats and "100%" in stats


def test_an_added_tool_reaches_an_llm_only_if_its_rule_lists_it_and_may(world, own, model):
    def llm(*tools):
        return {"prompt_template": "{briefing}", "tools": tools}

    rule(own, llm_config=llm("count_lines", "edit_charm_file"))
    rule(own, "greedy", priority=1, llm_config=llm("dangerous"))
    model.script(
        call("count_lines", path="src/charm.py"),
        call("count_lines", path="x"),
        call("_give_up", reason="no"),
        FIX,
        done(),
    )
    ran = world.parrot("unit", env=model.variables("openai-chat"))
    assert ran.outcome == (1, "healed") and "an LLM may not have dangerous" in ran.stderr
    assert model.requests[0].tools == {"count_lines", "edit_charm_file", "_done", "_give_up"}
    assert model.results[:2] == ["12", "Refused: no such file"]
    assert "count_lines" not in model.requests[-1].tools


def test_the_engines_llm_limits_and_tags_are_the_ones_in_force(world, own, model):
    change(own, "_engine.py", "copilot/gpt-5.3-codex", "openai-chat/ours")
    change(own, "_engine.py", "copilot/claude-opus-5.5", "openai-chat/spare")
    change(own, "_engine.py", "per_session=60", "per_session=1")
    change(own, "_runner.py", '["unit", "pytest"]', '["unit", "arithmetic"]')
    rule(own, collection="default", tags=["arithmetic"], then=[{"action": "retry"}])
    model.script(call("_escalate", findings="hard"), FIX, call("list_directory"))
    ran = world.parrot(
        "unit",
        env=model.variables("openai-chat") | {"PARROT_LLM": None, "PARROT_LLM_SECONDARY": None},
    )
    assert [request.model for request in model.requests] == ["ours", "spare", "spare"]
    first, second = ran.report["attempts"]
    assert first["rule"] == "mine" and "budget of tool calls" in second["detail"]


def test_python_that_could_have_been_learned_is_never_imported(world, own):
    marker = world.folder / "imported"
    source = f'open({str(marker)!r}, "w")\n@parrot.action("inside")\ndef inside(): ...\n'
    write_files(own, {"actions/learned.py": source + '@action("learned")\ndef learned(): ...\n'})
    write_files(world.home, {"actions/elsewhere.py": source})
    assert world.parrot("unit").outcome == (1, "unhealed") and not marker.exists()


@pytest.mark.parametrize(
    ("file", "line", "outcome"),
    [
        ("_workspace/start.py", "    now = time.time_ns()\n", "unhealed"),
        ("_engine.py", "    recovery.run.check.reset()\n", "unhealed"),
        ("_tools.py", "    site.writable(path)\n", "unhealed"),
        ("_steps/review.py", "    run.workspace.restore(verdict.tree)\n", "unhealed"),
        ("_steps/settle.py", "    redact = run.notes.redact\n", "unhealed"),
        ("_delivery/forms/local.py", "    plan, conflicts = [], []\n", "healed"),
        ("_steps/learn.py", "    learned = []\n", "healed"),
    ],
)
def test_a_bug_anywhere_is_reported_as_a_crash_with_its_log(world, own, model, file, line, outcome):
    change(own, file, line, '    raise ValueError("a bug")\n')
    model.script(FIX, done())
    started = world.start("unit", env=model.variables("openai-chat"))
    ran = started.finish(crashes=True)
    assert ran.outcome == (1, outcome) and "a bug" in ran.report["crash"]
    assert file in (ran.folder / "logs/crash.log").read_text() and "parrot: crashed: " in ran.stderr
    assert ("Parrot crashed while" in (ran.folder / "report.md").read_text()) == (
        outcome == "unhealed"
    )
    with pytest.raises(AssertionError):
        started.finish()  # as any other test would


def test_a_bug_in_a_deterministic_rules_review_or_in_another_command_is_a_crash_too(world, own):
    change(own, "_gate/gate.py", "    ruling = Ruling()\n", "    raise KeyError(1)\n")
    change(
        own,
        "_commands/rules.py",
        "def list_rules(as_json: bool) -> int:\n",
        "def list_rules(as_json):\n    1 / 0\n",
    )
    world.commit(charms.BAD_FORMAT)
    ran = world.start("lint").finish(crashes=True)
    assert (
        ran.stderr.endswith("crashed: the check is still red\n")
        and world.git("status", "--porcelain") == ""
    )
    listed = world.start("rules", "list").finish(crashes=True)
    (log,) = (world.folder / "tmp").rglob("crash.log")
    assert listed.code == 1 and str(log) in listed.stderr and "ZeroDivisionError" in log.read_text()


def test_a_param_of_the_wrong_type_costs_only_its_rule(world):
    step = {"action": "replace_text", "params": {"glob": 5, "pattern": "a", "replacement": "b"}}
    rule(world.home, then=[step])
    ran = world.seed(charms.LOGIC_BUG).parrot("unit")
    assert (
        ran.report["attempts"][0]["detail"] == "replace_text: glob: Input should be a valid string"
    )
