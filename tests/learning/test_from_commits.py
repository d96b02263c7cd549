"""A person's fix becomes a rule."""

import json
import re

import pytest
import yaml

from support import charms
from support.charms import SOURCE
from support.model import call, give_up
from support.rules import RulesRepository
from support.world import write_files

BROKEN = SOURCE.replace("math.ceil(items / size)", "math.ceil(round(items / size, digits=3))")
RULE = r"""
description: The second parameter of round is called ndigits.
when:
  - fact: output
    regex: "'digits' is an invalid keyword|unexpected keyword argument 'digits'"
    examples: ["TypeError: 'digits' is an invalid keyword argument for round()"]
then:
  - action: replace_text
    params: {glob: "*.py", pattern: '\bdigits=', replacement: "ndigits="}
"""
URL = '\nURL = "https://example.com/pi?digits=5"\n'


def draft(content):
    return call("_write_rule", name="round_digits", content=content)


def with_the_draft(tool):
    return call(tool, rule_file="round_digits")


@pytest.fixture
def home(world, model):
    path = RulesRepository(world).clone()
    world.env |= model.variables("openai-chat") | {"PARROT_HOME": str(path), "CI": "true"}
    return path


@pytest.mark.matrix
def test_a_fix_in_one_charm_heals_another_with_no_llm_and_spares_a_look_alike(
    world, new_world, model, home
):
    world.seed({"src/charm.py": BROKEN} | charms.NO_CROSS_CHECKS)
    commit = world.commit({"src/charm.py": BROKEN.replace("digits", "ndigits")})
    world.commit({"src/charm.py": SOURCE})
    world.make_dirty()
    state = world.state()
    model.script(
        draft(RULE.replace("*.py", "*.txt")),
        with_the_draft("_test_rule_match"),
        draft(RULE.replace('"ndigits="', '"places="')),
        with_the_draft("_submit_rule"),
        draft(RULE),
        with_the_draft("_try_rule"),
        with_the_draft("_submit_rule"),
    )

    ran = world.parrot("rules", "learn", commit)

    assert ran.code == 0 and world.state() == state
    first = model.requests[0]
    assert "+    return math.ceil(round(items / size, ndigits=3))" in first.text
    assert "PRIVATE" not in first.text
    named = set(re.findall(r"(?<![\w.)])_[a-z]+(?:_[a-z]+)*\b(?=[`(])", json.dumps(first.body)))
    assert "_try_rule" in named <= first.tools
    results = model.results
    assert "it changes nothing" in results[1]
    assert "one more try" in results[3] and "places=3" in results[3] and "TypeError" in results[3]
    assert "the check is green" in results[5] and "ndigits=3" in results[5]
    assert (
        world.git("status", "--porcelain", "-uall", cwd=home) == "?? rules/round_digits.rule.yaml"
    )
    origin = yaml.safe_load((home / "rules/round_digits.rule.yaml").read_text())["origin"]
    assert origin["run"] == f"commit {commit[:12]} of ports-k8s"

    other = new_world(charm_dir="operators/queue")
    other.seed({"src/links.py": URL.lstrip()} | charms.NO_CROSS_CHECKS, name="queue-k8s")
    other.pull_request({"src/charm.py": f"{BROKEN}\n{URL}"})
    healed = other.parrot("unit", env={"PARROT_HOME": str(home)})

    assert (healed.outcome, healed.report["llm_calls"], healed.report["flags"]) == (
        (1, "healed"),
        0,
        [],
    )
    pull = other.fix_pull()
    assert other.changed_by(pull) == ["src/charm.py"]
    fixed = (other.fresh_clone(pull["head"]["ref"]) / "src/charm.py").read_text()
    assert fixed == f"{BROKEN.replace('digits', 'ndigits')}\n{URL}"
    assert "by `round_digits` (learned)" in pull["body"] and origin["run"] in pull["body"]
    totals = json.loads(other.parrot("rules", "stats", "--json", "--repo", "acme/charms").stdout)
    assert totals["pull_requests"]["rules"] == [
        {"rule": "round_digits", "merged": 0, "closed": 0, "overtaken": 0, "open": 1}
    ]


@pytest.mark.matrix
def test_the_llm_and_the_person_are_shown_a_known_rule_that_is_nearly_the_same(world, model, home):
    world.seed({"src/charm.py": BROKEN} | charms.NO_CROSS_CHECKS)
    commit = world.commit({"src/charm.py": BROKEN.replace("digits", "ndigits")})
    twin = "name: twin\ncollection: static\n" + RULE.replace("'digits' is an invalid keyword|", "")
    write_files(home, {"rules/twin.yaml": twin})
    model.script(draft(RULE), with_the_draft("_submit_rule"))
    ran = world.parrot(
        "rules", "learn", commit, "--collection", "unit", env={"PARROT_EMBEDDER": None}
    )
    assert "name: twin" in model.requests[0].text.partition("The known rules that are nearest")[2]
    assert "near_duplicates" in model.results[0] and "name: twin" in model.results[0]
    assert ran.code == 0 and "It is close to twin" in ran.stdout


def test_only_a_commit_that_turns_a_red_check_green_is_learned_from(world, model, home):
    world.seed()
    breaks = world.commit({"src/charm.py": BROKEN})
    changes_nothing = world.commit({"notes.md": "Notes\n"})
    fixes = world.commit({"src/charm.py": SOURCE})
    model.script(give_up("It is this charm's own bug."))
    for commit, code, reason in (
        (breaks, 1, "unit already passes on its parent"),
        (changes_nothing, 1, "unit still fails on it"),
        (fixes, 1, "no rule was learned (the LLM gave up; It is this charm's own bug."),
        (f"{breaks}^", 2, "has no parent"),
        ("nonsense", 2, "is not a commit"),
    ):
        ran = world.parrot("rules", "learn", commit, "--collection", "unit")
        assert ran.code == code and reason in ran.stderr
    assert world.git("status", "--porcelain", cwd=home) == ""


def test_a_rules_diff_is_shown_on_a_charm_that_is_left_as_it_is(world):
    world.seed({"src/charm.py": BROKEN} | charms.NO_CROSS_CHECKS)
    path = world.folder / "round_digits.rule.yaml"
    path.write_text(f"name: round_digits\ncollection: all\n{RULE}")
    state = world.state()
    ran = world.parrot("rules", "test", "--charm-path", world.charm, "--rule", path)
    assert ran.code == 0 and "\n# round_digits: the check is green\n" in ran.stdout
    assert "+    return math.ceil(round(items / size, ndigits=3))" in ran.stdout
    assert world.state() == state and not (world.charm / ".tox").exists()
