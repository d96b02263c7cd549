"""theow's loop, with the limits of `_runner.py` and the stash hooks of `_engine.py`."""

import json
from types import SimpleNamespace

import pytest

from parrot._engine import setup, teardown
from support.laptop import charm, reporting
from support.repos import contents, repository
from support.world import write_files

LIMIT = "Parrot reached its limit of attempts before it had tried every rule."


def add_rules(laptop, replacements):
    """Each rule matches any failure of lint, and replaces one word."""
    for number, (old, new) in enumerate(replacements):
        params = {"glob": "src/*.py", "pattern": rf"\b{old}\b", "replacement": new}
        rule = {"name": f"step_{number:02}", "description": "x", "collection": "lint"}
        rule |= {"priority": 1, "when": [{"fact": "output", "contains": f"{old} is here"}]}
        rule["then"] = [{"action": "replace_text", "params": params}]
        write_files(laptop.tmp.parent, {f"rules/{rule['name']}.yaml": json.dumps(rule)})


def test_max_retries_is_the_number_of_rules_that_are_tried_on_one_failure(laptop):
    add_rules(laptop, [("HARD", "HARD")] * 16)
    repository(laptop.root, charm("HARD = 1\n"))
    assert laptop.lint() == 1
    assert len(laptop.report["attempts"]) == 15 and LIMIT in laptop.report["notes"]


@pytest.mark.parametrize(("faults", "outcome"), [(10, "healed"), (11, "partial")])
def test_max_depth_is_the_number_of_fixes_that_are_built_on(laptop, faults, outcome):
    words = [f"W{number:02}" for number in range(faults)]
    add_rules(laptop, [(word, word.lower()) for word in words])
    source = "".join(f"{word} = 1\n" for word in words)
    repository(laptop.root, charm(source) | {"envs/lint": reporting(*words), "envs/unit": "true"})
    laptop.lint()
    assert (laptop.report["outcome"], len(laptop.report["rules"])) == (outcome, 10)
    assert (LIMIT in laptop.report["notes"]) == (outcome == "partial")


def test_a_rule_that_fails_is_undone_and_the_work_before_it_is_not(laptop):
    add_rules(laptop, [("UGLY", "OK"), ("HARD", "UGLY")])
    repository(laptop.root, charm("UGLY = 1\nHARD = 2\n"))
    laptop.lint()
    assert [each["result"] for each in laptop.report["attempts"]] == ["progress", "red"]
    assert laptop.read("src/a.py") == "OK = 1\nHARD = 2\n"
    assert LIMIT not in laptop.report["notes"]


@pytest.mark.parametrize("success", [False, True])
def test_the_hooks_stash_the_kept_work_and_go_back_to_it_after_a_failure(red, success):
    check = red({"src/a.py": "BAD = 1\n", "src/b.py": "BAD = 2\n"})
    check.attempt({"src/a.py": "A = 1\n", "src/new.py": "N = 1\r\n"})
    workspace, kept = check.workspace, contents(check.workspace.root)
    recovery = SimpleNamespace(workspace=workspace, check=check.state.first.check, progress=2)

    state = setup({"recovery": recovery}, 1)
    assert "parrot-recovery" in workspace.repo("stash", "list") and contents(workspace.root) == kept
    write_files(workspace.root, {"src/b.py": None, "src/new.py": "M = 1\n", "junk": ""})
    attempted = contents(workspace.root)
    teardown(state, 1, success)

    assert contents(workspace.root) == (attempted if success else kept)
    assert workspace.repo("stash", "list") == ""
