"""What the owner of a copy of this repository can change in it."""

import json
import shutil
import subprocess
import sys

import pytest

from support import charms
from support.model import call, edit
from support.toolshed import ROOT
from support.world import write_files

EXTENSION = '''\
import pathlib

from parrot import Permission, Refused, Site, parrot


@parrot.action("round_up")
def round_up(site: Site, path: str) -> None:
    site.write(path, site.read(path).replace("trunc", "ceil"))
    site.flag("rounding has changed")


@parrot.action("as_theow_would")
def as_theow_would(path):
    file = pathlib.Path(path)
    file.write_text(file.read_text().replace("floor", "trunc"))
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
PUBLIC_NAMES = """\
import sys, parrot
assert "theow" not in sys.modules
from parrot import ParrotHealed, parrot as engine
import theow
assert isinstance(engine, theow.Theow) and issubclass(ParrotHealed, Exception)
print(engine.name, *sorted(tool.__name__ for tool in engine.get_tools()), flush=True)
engine.stats()
"""
FIX = edit("src/charm.py", "math.floor", "math.ceil")


@pytest.fixture
def own(world):
    """The owner's copy, which this world's parrot runs from."""
    # With __pycache__, since compiling parrot takes longer than the run.
    others = shutil.ignore_patterns(".*", "tests", "docs", "benchmarks", "build", "chroma")
    folder = shutil.copytree(ROOT, world.folder / "own/parrot", ignore=others)
    world.env["PYTHONPATH"] = str(folder.parent)
    write_files(folder, {"actions/mine.py": EXTENSION})
    world.seed(charms.LOGIC_BUG | charms.NO_CROSS_CHECKS)
    return folder


def change(folder, name, old, new):
    text = (folder / name).read_text()
    assert old in text
    (folder / name).write_text(text.replace(old, new))


def rule(folder, name="mine", **fields):
    spec = {"name": name, "description": "x", "when": [{"fact": "output", "contains": "FAILED"}]}
    write_files(folder, {f"rules/{name}.yaml": json.dumps(spec | {"collection": "unit"} | fields)})


def test_a_rule_can_name_added_actions_and_python_that_may_be_learned_is_not_imported(world, own):
    marker = world.folder / "imported"
    source = f'open({str(marker)!r}, "w")\n@parrot.action("inside")\ndef inside(): ...\n'
    write_files(own, {"actions/learned.py": source + '@action("learned")\ndef learned(): ...\n'})
    write_files(world.home, {"actions/elsewhere.py": source})
    actions = ("as_theow_would", "round_up")
    rule(own, then=[{"action": name, "params": {"path": "src/charm.py"}} for name in actions])
    before = world.state()

    ran = world.start("unit", "--dry-run", preloaded=True).finish()

    assert (ran.outcome, ran.report["rules"]) == ((1, "healed"), ["mine"])
    own_flag, about_the_file = ran.report["flags"]
    assert own_flag == "rounding has changed" and "mine edits charms/ports/src" in about_the_file
    assert world.state() == before and not marker.exists()

    printed = subprocess.check_output(
        [sys.executable, "-c", PUBLIC_NAMES], cwd=world.folder, env=world.env, text=True
    )
    tools, _, stats = printed.partition("\n")
    assert tools == (
        "Parrot count_lines dangerous delete_charm_file edit_charm_file git_diff list_directory "
        "move_charm_file pack_charm read_file retry_test run_command run_juju_cmd run_kubectl_cmd "
        "run_lint_cmd run_static_cmd run_test_cmd search_code write_charm_file write_file"
    )
    assert "1 resolves" in stats and "mine" in stats and "100%" in stats


@pytest.mark.matrix
def test_the_engines_llms_limits_tags_and_added_tools_are_the_ones_in_force(world, own, model):
    def llm(*tools):
        return {"prompt_template": "{briefing}", "tools": tools}

    change(own, "_engine.py", "copilot/gpt-5.3-codex", "openai-chat/ours")
    change(own, "_engine.py", "copilot/claude-opus-5.5", "openai-chat/spare")
    change(own, "_engine.py", "per_session=60", "per_session=3")
    change(own, "_runner.py", '["unit", "pytest"]', '["unit", "arithmetic"]')
    tools = llm("count_lines", "edit_charm_file")
    rule(own, collection="default", tags=["arithmetic"], llm_config=tools)
    rule(own, "greedy", priority=1, llm_config=llm("dangerous"))
    model.script(
        call("count_lines", path="src/charm.py"),
        call("count_lines", path="x"),
        call("_give_up", reason="no"),
        call("_escalate", findings="hard"),
        FIX,
        *[call("list_directory")] * 3,
    )
    unset = {"PARROT_LLM": None, "PARROT_LLM_SECONDARY": None}

    ran = world.start("unit", env=model.variables("openai-chat") | unset, preloaded=True).finish()

    assert ran.outcome == (1, "healed") and "an LLM may not have dangerous" in ran.stderr
    assert model.requests[0].tools - {"_escalate"} == {*tools["tools"], "_done", "_give_up"}
    answers = [each.splitlines()[0] for each in model.results[:2]]
    assert answers == ["12", "Refused: no such file"]
    assert "count_lines" not in model.requests[-1].tools
    assert [request.model for request in model.requests] == ["ours"] * 4 + ["spare"] * 4
    assert ran.report["attempts"][0]["rule"] == "mine"
    assert "budget of tool calls" in ran.report["attempts"][-1]["detail"]
