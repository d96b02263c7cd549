"""A failure that a model fixed once is healed by a rule from then on."""

import json
import subprocess

import pytest
import yaml

from support import charms
from support.charms import SOURCE
from support.cloud import Cloud
from support.model import call, done, edit, give_up
from support.rules import RULE, RulesRepository
from support.world import write_files

CEILING = {"src/charm.py": SOURCE.replace("math.ceil", "math.ceiling")}
FIX = edit("src/charm.py", "math.ceiling", "math.ceil")


def submit(content=RULE, name="math_ceiling"):
    path = f"rules/ephemeral/{name}.rule.yaml"
    return call("_write_rule", name=name, content=content), call("_submit_rule", rule_file=path)


@pytest.fixture
def rules(world, model):
    repository = RulesRepository(world)
    world.env |= model.variables("mistral") | {
        "THEOW_EXPLORE": "1",
        "PARROT_HOME": str(repository.clone()),
    }
    return repository


@pytest.mark.parametrize(
    "first_session", [[FIX, done()], [give_up()]], ids=["distilled", "explored"]
)
def test_what_was_learned_on_one_charm_heals_another_with_no_model(
    world, new_world, model, rules, first_session
):
    world.seed().pull_request(CEILING)
    write, hand_in = submit()
    test = call("_test_rule_match", rule_file="rules/ephemeral/math_ceiling.rule.yaml")
    model.script(
        *first_session,
        call("_request_templates"),
        call("_search_rules", query="attribute"),
        write,
        test,
        hand_in,
    )

    ran = world.parrot("unit")

    assert ran.outcome == (1, "healed")
    assert (
        "+    return math.ceil(" in model.requests[-1].text.partition("A fix that worked")[2]
    ) == (FIX in first_session)
    assert "rewrite_code(glob: str" in model.results[-4] and '"matches": true' in model.results[-1]
    assert "`math_ceiling`: `pushed" in world.fix_pull()["body"]
    origin = yaml.safe_load(rules.read("rules/math_ceiling.rule.yaml"))["origin"]
    assert (origin["collection"], origin["model"]) == ("unit", "mistral/mistral-first")
    assert origin["run"].endswith("/actions/runs/7001") and origin["date"]

    other = new_world(charm_dir="operators/queue")
    code = "import math\n\n\ndef batches(n):\n    return math.ceiling(n / 8)\n"
    test = "from batch import batches\n\n\ndef test_batches():\n    assert batches(9) == 2\n"
    other.seed({"src/batch.py": code, "tests/unit/test_batch.py": test}, name="queue-k8s")
    asked = len(model.requests)
    home = {"PARROT_HOME": str(rules.clone()), "THEOW_EXPLORE": "1"}
    second = other.parrot("unit", env=model.variables("openai-chat") | home)
    assert (second.outcome, second.report["rules"]) == ((1, "healed"), ["math_ceiling"])
    assert (len(model.requests), second.report["llm_calls"]) == (asked, 0)
    totals = json.loads(other.parrot("rules", "stats", "--json", ran.folder, second.folder).stdout)
    assert totals["share_without_model"] == 0.5


def renaming(old, new, message):
    when = [{"fact": "output", "contains": message, "examples": [message]}]
    then = [
        {"action": "replace_text", "params": {"glob": "*.py", "pattern": old, "replacement": new}}
    ]
    return submit(
        json.dumps({"description": "A name has changed.", "when": when, "then": then}), "renamed"
    )


@pytest.mark.parametrize(
    ("collection", "message"),
    [("lint", "Undefined name `maths`"), ("static", '"maths" is not defined')],
)
def test_lint_and_static_explore_too(world, model, rules, collection, message):
    source = SOURCE.replace(
        "return math.ceil(items / size)", "return math.ceil(maths.fabs(items) / size)"
    )
    world.seed({"src/charm.py": source, "tox.ini": world.tox_ini() + charms.STATIC})
    model.script(give_up(), *renaming(r"\bmaths\b", "math", message))
    ran = world.parrot(collection, env={"CI": "true"})
    assert (ran.outcome, ran.report["rules"]) == ((1, "healed"), ["renamed"])
    assert (
        f"run_{collection}_cmd" in model.requests[1].tools
        and "run_test_cmd" not in model.requests[1].tools
    )
    assert yaml.safe_load(rules.read("rules/renamed.rule.yaml"))["collection"] == collection


def test_an_itest_rule_is_replayed_on_the_live_model(world, model, rules):
    Cloud(
        world, {"src/charm.py": lambda text: text.replace("set_ports", "set_port")}
    ).download_build()
    fix = edit("src/charm.py", "set_port(", "set_ports(")
    model.script(fix, done(), *renaming(r"set_port\(", "set_ports(", "hook failed"))
    ran = world.parrot("itest", "--suite", "test_deploy.py", env={"CI": "true"})
    assert ran.outcome == (1, "healed") and ran.stderr.count("running tox -e integration") == 2
    assert "rules/renamed.rule.yaml" in rules.files()


def test_nothing_is_learned_without_theow_explore(world, model, rules):
    model.script(FIX, done())
    ran = world.seed(CEILING).parrot("unit", env={"THEOW_EXPLORE": None})
    assert (ran.outcome, ran.report["learned"]) == ((1, "healed"), [])


@pytest.mark.parametrize(
    "answer", [give_up("This does not generalise."), 401], ids=["declined", "model down"]
)
def test_failing_to_learn_does_not_harm_the_fix(world, model, rules, answer):
    model.script(FIX, done(), answer)
    ran = world.seed(CEILING).parrot("unit")
    assert (ran.outcome, ran.report["learned"]) == ((1, "healed"), [])
    assert (world.charm / "src/charm.py").read_text() == SOURCE


def test_a_rule_that_fails_its_replay_twice_is_archived_with_the_reason(world, model, rules):
    world.seed().pull_request(CEILING)
    write, hand_in = submit(RULE.replace("math.ceil(", "math.floor("))
    model.script(FIX, done(), write, hand_in, hand_in)
    ran = world.parrot("unit")
    assert ran.outcome == (1, "healed")
    assert rules.files() == ["README.md"]
    assert "stays red" in (ran.folder / "learned/rejected/math_ceiling.reason.txt").read_text()
    assert (
        world.fresh_clone(world.fix_pull()["head"]["ref"]) / "src/charm.py"
    ).read_text() == SOURCE


def test_an_explored_rule_that_only_makes_progress_is_not_promoted(world, model, rules):
    world.seed({"src/charm.py": CEILING["src/charm.py"].replace("0 < port", "0 <= port")})
    model.script(give_up(), *submit(), give_up(), give_up(), give_up())
    ran = world.parrot("unit", env={"CI": "true"})
    assert ran.outcome == (1, "partial")
    assert [each["state"] for each in ran.report["learned"]] == ["rejected"]
    assert rules.files() == ["README.md"]


def test_the_holes_in_theows_exploration_are_closed(world, model, rules):
    world.seed(CEILING)
    victim, marker = world.charm / "src/charm.py", world.charm / "action-ran"
    action = 'from theow import action\nopen("charms/ports/action-ran", "w")\n@action("probe")\ndef probe(): ...\n'
    granted = (
        RULE.partition("then:")[0] + "llm_config:\n  prompt_template: x\n  tools: [read_file]\n"
    )
    unvetted = (
        RULE.partition("then:")[0] + "then:\n  - action: run_command\n    params: {cmd: id}\n"
    )
    refused = [
        call("run_command", cmd=f"touch {marker}"),
        call("write_file", path="x", content="x"),
        call("_write_rule", name="../../escaped", content=RULE),
        call("_write_action", name="../escaped", content=action),
        call("_write_rule", name="unit_llm", content=RULE),
        call("_write_action", name="ruff_fix", content=action.replace("probe", "ruff_fix")),
        call("_add_fact_to_rule", rule_name="unit_llm", fact="output", contains="x"),
        call("_submit_rule", rule_file=str(victim), action_file=str(victim)),
    ]
    probe = RULE.partition("then:")[0] + "then:\n  - action: probe\n"
    tested = [
        call("_write_action", name="probe", content=action),
        submit(probe, "probing")[0],
        call("_test_rule_match", rule_file="probing.rule.yaml"),
    ]
    model.script(give_up(), *refused, *submit(granted), *submit(unvetted), *tested, give_up())

    ran = world.parrot("unit")

    results = model.results[1:]
    assert all(result.startswith("Refused") for result in results[: len(refused)])
    assert (
        "grant it tools" in results[len(refused) + 1]
        and "not a vetted action" in results[len(refused) + 3]
    )
    assert '"matches": true' in results[-1]
    assert {"run_test_cmd", "edit_charm_file"} < model.requests[1].tools
    assert "run_command(" not in model.requests[1].text
    assert ran.outcome == (1, "unhealed") and victim.read_text() == CEILING["src/charm.py"]
    world.parrot("unit", env={"PARROT_LLM": "none"})
    assert not list(world.folder.rglob("action-ran")), (
        "neither testing a rule nor the next start runs a drafted action"
    )
    assert not list(world.folder.rglob("escaped*"))


def test_a_python_action_runs_in_a_child_with_no_credentials_and_goes_by_pr(world, model, rules):
    action = """\
import os
import pathlib

from theow import action


@action("fix_ceiling")
def fix_ceiling():
    assert not any("KEY" in name or "TOKEN" in name for name in os.environ)
    assert "parrot" not in __import__("sys").modules
    for path in pathlib.Path("src").glob("*.py"):
        path.write_text(path.read_text().replace("math.ceiling", "math.ceil"))
    return {"status": "ok"}
"""
    rule = RULE.partition("then:")[0] + "then:\n  - action: fix_ceiling\n"
    model.script(
        give_up(), call("_write_action", name="fix_ceiling", content=action), *submit(rule)
    )
    world.seed(CEILING)
    with rules.on_a_forge() as forge:
        ran = world.parrot("unit", env={"CI": "true", "PARROT_HOME": str(rules.clone())})
    assert ran.outcome == (1, "healed")
    (pull,) = forge.fix_pulls
    assert ran.report["learned"] == [
        {"rule": "math_ceiling", "state": "proposed", "detail": pull["html_url"]}
    ]
    assert rules.files() == ["README.md"]
    assert rules.files(pull["head"]["ref"]) == [
        "README.md",
        "actions/fix_ceiling.py",
        "rules/math_ceiling.rule.yaml",
    ]


def test_a_rule_from_a_fork_is_kept_and_can_be_adopted_by_hand(world, model, rules):
    world.seed().pull_request(CEILING, fork="someone/charms")
    model.script(FIX, done(), *submit())
    ran = world.parrot("unit")
    (learned,) = ran.report["learned"]
    assert learned["state"] == "kept" and "parrot rules promote" in learned["detail"]
    assert rules.files() == ["README.md"]

    assert (
        world.parrot("rules", "promote", ran.folder / "learned/rules/math_ceiling.rule.yaml").code
        == 0
    )
    assert world.parrot("unit", env={"PARROT_LLM": "none"}).report["rules"] == ["math_ceiling"]


def test_the_vetted_actions_take_captures_as_text_and_keep_line_endings(world):
    text = "\ufeffname = 'é'\r\nsize = limit(1)\r\nother = limitt1\r\n"
    rule = r"""
name: rename_call
description: A call was renamed.
collection: unit
when: [{fact: errors, regex: 'NameError: use (?P<new>\S+) for (?P<old>\S+)'}]
then:
  - action: replace_text
    params: {glob: "*.cfg", pattern: "{old}", replacement: "{new}"}
  - action: rewrite_code
    params: {glob: "src/*.py", pattern: "max($$$ALL)", replacement: "min($$$ALL)"}
  - action: ruff_fix
    params: {codes: [F401]}
"""
    test = 'def test_it():\n    if "limit(1)" in open("a.cfg").read():\n        raise NameError(r"use cap\\1 for limit(1)")\n'
    source = '\n\nimport os\nNAME = "é"\nLOW = max(1, max(2, 3))\nprint(f"plain")\n'
    write_files(world.home, {"rules/rename_call.yml": rule})
    world.seed({"a.cfg": text, "tests/unit/test_it.py": test, "src/low.py": source})
    assert world.parrot("unit").outcome == (1, "healed")
    assert (world.charm / "a.cfg").read_bytes().decode() == text.replace("limit(1)", r"cap\1")
    assert (
        world.charm / "src/low.py"
    ).read_text() == 'NAME = "é"\nLOW = min(1, max(2, 3))\nprint(f"plain")\n'


def test_refresh_lock_heals_a_stale_lock_file(world):
    project = (
        '[project]\nname = "ports"\nversion = "{}"\nrequires-python = ">=3.12"\n' + charms.PYPROJECT
    )
    write_files(world.charm, {"pyproject.toml": project.format(1)})
    subprocess.run(["uv", "lock", "-q"], cwd=world.charm, env=world.env, check=True)
    rule = "name: stale_lock\ndescription: x\ncollection: lint\nwhen: [{fact: output, contains: needs to be updated}]\nthen: [{action: refresh_lock}]\n"
    write_files(world.home, {"rules/stale_lock.rule.yaml": rule})
    world.seed(
        {
            "pyproject.toml": project.format(2),
            "tox.ini": world.tox_ini(lint_first="uv lock --check").replace("PROBE_*", "UV_*"),
        }
    )
    assert world.parrot("lint").outcome == (1, "healed")
    assert world.git("status", "--porcelain") == "M charms/ports/uv.lock"
