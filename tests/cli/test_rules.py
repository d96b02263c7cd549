"""`parrot rules`."""

import json
import os
import shutil
from pathlib import Path

import pytest

from parrot._base.errors import ParrotError
from parrot._cli import rule_commands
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
    assert world.seed(charms.BAD_FORMAT).parrot("lint").outcome == (1, "unhealed")
    assert "commit the removal of" in world.parrot("rules", "enable", "ruff_autofix").stdout
    assert as_json(world, "enable", "ruff_autofix")["state"] == "active"
    assert world.parrot("lint").outcome == (1, "healed")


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


@pytest.fixture
def home(tmp_path):
    """PARROT_HOME, for the commands called in this process."""
    os.environ["PARROT_HOME"] = str(tmp_path)
    return tmp_path


def test_test_fails_on_a_log_that_no_rule_is_about(home):
    write_files(home, {"odd.log": "lint: commands[0]> ./odd\nnothing known\n"})

    def run(rule=None):
        return rule_commands.test(home / "odd.log", None, rule, None, "", False)

    with pytest.raises(ParrotError, match=r"no rule matches .*odd\.log, except those that take"):
        run()
    with pytest.raises(ParrotError, match="codespell_fix does not match"):
        run("codespell_fix")
    assert run("lint_llm") == 0
    write_files(home, {"odd.log": "src/a.py:1: teh ==> the\n"})
    assert run() == 0


def test_test_fails_on_a_charm_that_the_rule_does_not_heal(world, capsys):
    world.seed(charms.UNUSED_IMPORT | charms.NO_CROSS_CHECKS)
    os.environ.update(world.env)
    assert rule_commands.test(None, world.charm, "codespell_fix", "lint", "", False) == 1
    assert "# codespell_fix: it does not match" in capsys.readouterr().out


def test_no_command_overwrites_or_loses_what_the_user_wrote(home):
    files = {
        "rules/ruff_autofix.disabled": "Too eager.",
        "rules/stale_lock.disabled": MINE,
        "rules/math_ceiling.rule.yaml": "# a draft that does not load yet\n",
        "math_ceiling.rule.yaml": MINE,
    }
    write_files(home, files)
    for reason in ("", "Still so.", "Still so."):
        rule_commands.disable("ruff_autofix", reason, False)
    with pytest.raises(ParrotError, match="holds a rule"):
        rule_commands.enable("stale_lock", False)
    with pytest.raises(ParrotError, match="exists"):
        rule_commands.promote(str(home / "math_ceiling.rule.yaml"), False)
    files["rules/ruff_autofix.disabled"] += "\nStill so.\n"
    assert {name: (home / name).read_text() for name in files} == files


def test_a_rule_is_promoted_byte_for_byte(home):
    written = f"# Why.\r\n{MINE}".encode("utf-16")
    write_files(home, {"rules/ephemeral/math_ceiling.rule.yaml": written})
    rule_commands.promote("math_ceiling", False)
    assert (home / "rules/math_ceiling.rule.yaml").read_bytes() == written


def test_search_finds_a_rule_by_meaning(world):
    query = "orthography mistake"  # which shares no word with any rule
    del world.env["PARROT_EMBEDDER"]
    found = as_json(world, "search", query)
    if found["method"] == "shared words" and not os.environ.get("PARROT_TEST_REQUIRE_ALL"):
        pytest.skip("all-MiniLM-L6-v2 cannot be downloaded here")
    assert found["results"][0]["name"] == "codespell_fix"

    from huggingface_hub import hf_hub_download

    for name in ("tokenizer.json", "onnx/model.onnx"):
        shutil.copy(
            hf_hub_download(found["method"], name, local_files_only=True),
            world.folder / Path(name).name,
        )
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(world.folder / "empty")}
    assert as_json(world, "search", query, "--model-dir", world.folder, env=offline) == found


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
