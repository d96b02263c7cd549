"""`parrot rules`."""

import json
import shutil
from pathlib import Path

import pytest

from support import charms
from support.rules import RULE
from support.world import write_files

MINE = "collection: unit\n" + RULE


def as_json(world, *args, env=None):
    return json.loads(world.parrot("rules", *args, "--json", env=env).stdout)


def states(world):
    return {row["name"]: row["state"] for row in as_json(world, "list")}


def test_a_rule_is_promoted_disabled_and_enabled(world):
    origin = "origin: {collection: unit, model: a/b, date: 2026-12-01, run: local}\n"
    write_files(world.home, {"rules/ephemeral/math_ceiling.rule.yaml": MINE + origin})
    assert states(world)["math_ceiling"] == "ephemeral"
    assert world.parrot("rules", "promote", "math_ceiling").code == 0
    assert world.parrot("rules", "disable", "ruff_autofix", "--reason", "too eager").code == 0
    assert states(world).items() >= {"math_ceiling": "active", "ruff_autofix": "disabled"}.items()
    assert "# state: disabled (too eager)" in world.parrot("rules", "show", "ruff_autofix").stdout
    assert "learned 2026-12-01 from a/b" in world.parrot("rules", "list").stdout
    world.seed(charms.BAD_FORMAT | {"tox.ini": world.one_command_ini("ruff format --check src")})
    assert world.parrot("lint").outcome == (1, "unhealed")
    assert "commit the removal of" in world.parrot("rules", "enable", "ruff_autofix").stdout
    assert as_json(world, "enable", "ruff_autofix")["state"] == "active"
    assert states(world)["ruff_autofix"] == "active"


def test_mistakes_are_named(world):
    write_files(
        world.folder, {"math_ceiling.rule.yaml": MINE.replace("AttributeError: module", "other")}
    )
    ran = world.parrot("rules", "promote", world.folder / "math_ceiling.rule.yaml")
    assert (
        ran.code == 1 and "does not satisfy" in ran.stderr and not (world.home / "rules").exists()
    )
    ran = world.parrot("rules", "disable", "ruff_autofx")
    assert ran.code == 2 and "did you mean ruff_autofix?" in ran.stderr


def test_check_finds_each_kind_of_problem(world):
    assert world.parrot("rules", "check").code == 0
    llm = "name: blind\ndescription: x\ncollection: unit\nwhen: [{fact: output}]\nllm_config: {prompt_template: Fix it}\n"
    files = {
        "rules/math_ceiling.yaml": MINE,
        "rules/twin.yaml": MINE.replace("math_ceiling", "twin"),
        "rules/wrong.yaml": MINE.replace("math_ceiling", "wrong").replace(
            'contains: "module', 'contains: "other'
        ),
        "rules/blind.yaml": llm,
        "rules/broken.yaml": "[",
        "actions/bad.py": "def (",
    }
    write_files(world.home, files)
    ran = world.parrot("rules", "check")
    assert ran.code == 1
    for problem in (
        "same conditions as twin",
        "does not satisfy",
        "never shows the failure",
        "broken.yaml:2",
        "bad.py:1",
    ):
        assert problem in ran.stdout


def test_test_says_which_rules_match_a_saved_log_and_why_not(world):
    world.seed(charms.UNUSED_IMPORT)
    log = world.saved_log("lint")
    rows = {row["name"]: row for row in as_json(world, "test", log)}
    assert [name for name, row in rows.items() if row["matches"]] == ["ruff_autofix", "lint_llm"]
    assert rows["codespell_fix"]["why"].startswith("not true: output matches")
    assert rows["unit_llm"]["why"] == "it is not for lint"


def test_test_fails_on_a_log_that_no_rule_is_about(world):
    log = world.folder / "odd.log"
    log.write_text("lint: commands[0]> ./odd\nnothing known\n")
    ran = world.parrot("rules", "test", log)
    assert ran.code == 1 and "odd.log, except those that take" in ran.stderr
    ran = world.parrot("rules", "test", log, "--rule", "codespell_fix")
    assert ran.code == 1 and "codespell_fix does not match" in ran.stderr
    assert world.parrot("rules", "test", log, "--rule", "lint_llm").code == 0
    log.write_text("src/a.py:1: teh ==> the\n")
    assert world.parrot("rules", "test", log).code == 0


def test_test_shows_what_rules_would_do_to_a_charm_and_fails_if_none_heals_it(world):
    world.seed(charms.UNUSED_IMPORT | {"tox.ini": world.one_command_ini("ruff check src")})
    before, on_the_charm = world.state(), ("rules", "test", "--charm-path", world.charm)
    ran = world.parrot(*on_the_charm)
    assert ran.code == 0 and "# ruff_autofix: " in ran.stdout and "-import os" in ran.stdout
    ran = world.parrot(*on_the_charm, "--rule", "codespell_fix")
    assert ran.code == 1 and "# codespell_fix: it does not match" in ran.stdout
    assert world.state() == before


def test_a_param_of_the_wrong_type_costs_only_its_rule(world):
    step = {"action": "replace_text", "params": {"glob": 5, "pattern": "a", "replacement": "b"}}
    rule = {"name": "mine", "description": "x", "collection": "lint", "priority": 1}
    rule |= {"when": [{"fact": "output", "contains": "F821"}], "then": [step]}
    write_files(world.home, {"rules/mine.yaml": json.dumps(rule)})
    world.seed(charms.UNFIXABLE | {"tox.ini": world.one_command_ini("ruff check src")})
    details = {each["rule"]: each["detail"] for each in world.parrot("lint").report["attempts"]}
    assert details["mine"] == "replace_text: glob: Input should be a valid string"


def test_no_command_overwrites_or_loses_what_the_user_wrote(world):
    files = {
        "rules/ruff_autofix.disabled": "Too eager.",
        "rules/stale_lock.disabled": MINE,
        "rules/math_ceiling.rule.yaml": "# a draft that does not load yet\n",
        "math_ceiling.rule.yaml": MINE,
    }
    write_files(world.home, files)
    for reason in ("", "Still so.", "Still so."):
        assert world.parrot("rules", "disable", "ruff_autofix", "--reason", reason).code == 0
    assert "holds a rule" in world.parrot("rules", "enable", "stale_lock").stderr
    assert (
        "exists" in world.parrot("rules", "promote", world.home / "math_ceiling.rule.yaml").stderr
    )
    files["rules/ruff_autofix.disabled"] += "\nStill so.\n"
    assert {name: (world.home / name).read_text() for name in files} == files


def test_a_rule_is_promoted_byte_for_byte(world):
    written = f"# Why.\r\n{MINE}".encode("utf-16")
    write_files(world.home, {"rules/ephemeral/math_ceiling.rule.yaml": written})
    assert world.parrot("rules", "promote", "math_ceiling").code == 0
    assert (world.home / "rules/math_ceiling.rule.yaml").read_bytes() == written


@pytest.mark.matrix
def test_search_finds_a_rule_by_meaning(world):
    query = "orthography mistake"  # which shares no word with any rule
    del world.env["PARROT_EMBEDDER"]
    found = as_json(world, "search", query)
    assert found["results"][0]["name"] == "codespell_fix"

    from huggingface_hub import hf_hub_download

    for name in ("tokenizer.json", "onnx/model.onnx"):
        shutil.copy(
            hf_hub_download(found["method"], name, local_files_only=True),
            world.folder / Path(name).name,
        )
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(world.folder / "empty")}
    assert as_json(world, "search", query, "--model-dir", world.folder, env=offline) == found


@pytest.mark.matrix
def test_search_says_when_it_has_no_model(world):
    del world.env["PARROT_EMBEDDER"]
    ran = world.parrot(
        "rules", "search", "rate limit", env={"HF_HUB_OFFLINE": "1", "HF_HOME": str(world.folder)}
    )
    assert "ranking by shared words" in ran.stderr
    assert ran.stdout.splitlines()[1].startswith("transient_retry")


def test_stats_adds_up_stored_reports(world):
    shutil.copy(Path(__file__).with_name("report-format-1.json"), world.home / "report.json")
    least = {
        "format": 1,
        "outcome": "healed",
        "collection": "unit",
        "charm": "a",
        "rules": ["unit_llm"],
        "llm_calls": 3,
        "tokens": 900,
    }
    missed = least | {"attempts": [{"rule": "ruff_autofix", "result": "rejected"}]}
    write_files(world.home, {"b/report.json": json.dumps(missed), "c/report.json": "{"})
    ran = world.parrot("rules", "stats", world.home)
    assert "warning: skipped" in ran.stderr
    assert "50% of heals needed no LLM" in ran.stdout and "900 tokens" in ran.stdout
    assert {"rule": "ruff_autofix", "heals": 1, "misses": 1} in as_json(world, "stats", world.home)[
        "rules"
    ]
