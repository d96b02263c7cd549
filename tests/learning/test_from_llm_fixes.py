"""A failure that an LLM fixed once is healed by a rule from then on."""

import json

import pytest
import yaml

from support import charms
from support.charms import SOURCE
from support.cloud import Cloud
from support.model import call, done, edit, give_up
from support.rules import RULE, RulesRepository

CEILING = {"src/charm.py": SOURCE.replace("math.ceil", "math.ceiling")}
QUICK_CEILING = CEILING | charms.NO_CROSS_CHECKS
FIX = edit("src/charm.py", "math.ceiling", "math.ceil")


def submit(content=RULE, name="math_ceiling"):
    path = f"rules/ephemeral/{name}.rule.yaml"
    return call("_write_rule", name=name, content=content), call("_submit_rule", rule_file=path)


@pytest.fixture
def rules(world, model):
    repository = RulesRepository(world)
    world.env |= model.variables("openai-chat") | {
        "THEOW_EXPLORE": "1",
        "PARROT_HOME": str(repository.clone()),
    }
    return repository


def test_what_was_learned_on_one_charm_heals_another_with_no_llm(world, new_world, model, rules):
    world.seed(charms.NO_CROSS_CHECKS).pull_request(CEILING)
    write, hand_in = submit()
    test = call("_test_rule_match", rule_file="rules/ephemeral/math_ceiling.rule.yaml")
    model.script(
        FIX,
        done(),
        call("_request_templates"),
        call("_search_rules", query="attribute"),
        write,
        test,
        hand_in,
    )

    ran = world.parrot("unit")

    assert ran.outcome == (1, "healed")
    assert "+    return math.ceil(" in model.requests[-1].text.partition("A fix that worked")[2]
    assert "rewrite_code(glob: str" in model.results[-4] and '"matches": true' in model.results[-1]
    assert "`math_ceiling`: `pushed" in world.fix_pull()["body"]
    origin = yaml.safe_load(rules.read("rules/math_ceiling.rule.yaml"))["origin"]
    assert (origin["collection"], origin["model"]) == ("unit", "openai-chat/first")
    assert origin["run"].endswith("/actions/runs/7001") and origin["date"]

    other = new_world(charm_dir="operators/queue")
    code = "import math\n\n\ndef batches(n):\n    return math.ceiling(n / 8)\n"
    test = "from batch import batches\n\n\ndef test_batches():\n    assert batches(9) == 2\n"
    other.seed(
        {"src/batch.py": code, "tests/unit/test_batch.py": test} | charms.NO_CROSS_CHECKS,
        name="queue-k8s",
    )
    asked = len(model.requests)
    home = {"PARROT_HOME": str(rules.clone()), "THEOW_EXPLORE": "1"}
    second = other.parrot("unit", env=model.variables("openai-chat") | home)
    assert (second.outcome, second.report["rules"]) == ((1, "healed"), ["math_ceiling"])
    assert (len(model.requests), second.report["llm_calls"]) == (asked, 0)
    totals = json.loads(other.parrot("rules", "stats", "--json", ran.folder, second.folder).stdout)
    assert totals["share_without_llm"] == 0.5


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
    [
        ("lint", "Undefined name `maths`"),
        pytest.param("static", '"maths" is not defined', marks=pytest.mark.matrix),
    ],
)
def test_lint_and_static_explore_too(world, model, rules, collection, message):
    source = SOURCE.replace(
        "return math.ceil(items / size)", "return math.ceil(maths.fabs(items) / size)"
    )
    ini = world.tox_ini() + charms.STATIC
    world.seed({"src/charm.py": source, "tox.ini": ini} | charms.NO_CROSS_CHECKS)
    model.script(give_up(), *renaming(r"\bmaths\b", "math", message))
    ran = world.parrot(collection, env={"CI": "true"})
    assert (ran.outcome, ran.report["rules"]) == ((1, "healed"), ["renamed"])
    assert "A fix that worked" not in model.requests[-1].text
    assert (
        f"run_{collection}_cmd" in model.requests[1].tools
        and "run_test_cmd" not in model.requests[1].tools
    )
    assert yaml.safe_load(rules.read("rules/renamed.rule.yaml"))["collection"] == collection


@pytest.mark.matrix
def test_an_itest_rule_is_replayed_on_the_juju_model(world, model, rules):
    Cloud(
        world, {"src/charm.py": lambda text: text.replace("set_ports", "set_port")}
    ).download_build()
    fix = edit("src/charm.py", "set_port(", "set_ports(")
    model.script(fix, done(), *renaming(r"set_port\(", "set_ports(", "hook failed"))
    ran = world.parrot("itest", "--suite", "test_deploy.py", env={"CI": "true"})
    assert ran.outcome == (1, "healed") and ran.stderr.count("running tox -e integration") == 2
    assert "rules/renamed.rule.yaml" in rules.files()


def test_failing_to_learn_does_not_harm_the_fix(world, model, rules):
    model.script(FIX, done(), 401)
    ran = world.seed(QUICK_CEILING).parrot("unit")
    assert (ran.outcome, ran.report["learned"]) == ((1, "healed"), [])
    assert (world.charm / "src/charm.py").read_text() == SOURCE


def test_a_rule_that_fails_its_replay_twice_is_archived_with_the_reason(world, model, rules):
    world.seed(QUICK_CEILING)
    write, hand_in = submit(RULE.replace("math.ceil(", "math.floor("))
    model.script(FIX, done(), write, hand_in, hand_in)
    ran = world.parrot("unit", "--deliver", "local", env={"CI": "true"})
    assert ran.outcome == (1, "healed")
    assert rules.files() == ["README.md"]
    assert "stays red" in (ran.folder / "learned/rejected/math_ceiling.reason.txt").read_text()
    assert (world.charm / "src/charm.py").read_text() == SOURCE


def test_an_explored_rule_that_only_makes_progress_is_not_promoted(world, model, rules):
    world.seed(
        {"src/charm.py": CEILING["src/charm.py"].replace("0 < port", "0 <= port")}
        | charms.NO_CROSS_CHECKS
    )
    model.script(give_up(), *submit(), give_up(), give_up(), give_up())
    ran = world.parrot("unit", env={"CI": "true"})
    assert ran.outcome == (1, "partial")
    assert [each["state"] for each in ran.report["learned"]] == ["rejected"]
    assert rules.files() == ["README.md"]


def test_the_holes_in_theows_exploration_are_closed(world, model, rules):
    world.seed(QUICK_CEILING)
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
    world.seed(QUICK_CEILING)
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


@pytest.mark.matrix
def test_a_rule_from_a_fork_is_kept_and_can_be_adopted_by_hand(world, model, rules):
    world.seed(charms.NO_CROSS_CHECKS).pull_request(CEILING, fork="someone/charms")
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
