"""`parrot rules new`, and trying the new rule with `parrot rules test`."""

import json

import pytest

from parrot._base.redact import Redactor
from parrot._checks.log import read_lines
from parrot._cli.telling_line import regex_for, telling_line
from parrot._rules.schema import compiled
from support.actions import job_log
from support.world import write_files

NO_HOME = {"PARROT_HOME": None}
SCRIPT = "! grep -Hn ^OLD *.txt | sed 's/:OLD/: the line should be NEW/' | grep .\n"
JOB = """\
##[group]Run ./set-up
./set-up
shell: /usr/bin/bash -e {0}
##[endgroup]
tools.txt:1: this one does no harm
##[group]Run ./check
./check
shell: /usr/bin/bash -e {0}
##[endgroup]
##[error]docs/index.md has no owner
##[error]Process completed with exit code 1.
Post job cleanup.
"""


def rules(world, *args):
    return world.parrot("rules", *args, env=NO_HOME)


def saved(world, text):
    write_files(world.folder, {"saved.log": text})
    return world.folder / "saved.log"


@pytest.mark.parametrize(
    ("output", "line"),
    [
        ("starting\na.md:3: wants a title\nFAILED: 1 problem", "a.md:3: wants a title"),
        ("a.md:1: warning: odd\nERROR: no owner\nmake: *** [lint] Error 1", "ERROR: no owner"),
        ("F821 Undefined name `x`\n --> src/a.py:1:2\nFound 1 error.", "F821 Undefined name `x`"),
        (
            "E       KeyError: 'port'\ntests/a.py:4: KeyError\n= 1 failed in 0.1s =",
            "KeyError: 'port'",
        ),
        ("Looking\nthe icon is too wide\nerror: Recipe `lint` failed", "the icon is too wide"),
        ("\u2502 Warning: no settings\n\u2502 The file is absent.\nmod/main.tf", "mod/main.tf"),
        ("terraform fmt -check\nmain.tf\nmake: *** [Makefile:3: lint] Error 3", "main.tf"),
    ],
)
def test_the_telling_line_is_the_one_that_says_what_is_wrong(output, line):
    assert telling_line(read_lines(output.splitlines(), None, Redactor())) == line


@pytest.mark.parametrize(
    ("line", "in_another_run", "captures"),
    [
        ("a.md:3:1: E501 (90 > 79)", "docs/b.rst:41:7: E501 (120 > 99)", ("docs/b.rst", "41")),
        ("::error file=a.py,line=3::no", "::error file=x/b.py,line=9::no", ("x/b.py", "9")),
        ("stale at 3f9a0c1b2d after 1.5s", "stale at 0aa91bc after 1m30s", ()),
        ("[12:00:01] cannot get https://example.com/a", "[23:59:10] cannot get ftp://b", ()),
        ("bad key [redacted] in /tmp/tmp12_x/out", "bad key other in /srv/out", ("/srv/out",)),
        ("main.tf", "mod/outputs.tf", ("mod/outputs.tf",)),
    ],
)
def test_its_regex_holds_in_another_run_and_not_for_another_message(line, in_another_run, captures):
    regex = compiled(regex_for(line))
    found = regex.search(f"first\n{in_another_run}\n")
    assert regex.search(line) and found and found.groups() == captures
    assert not regex.search("a.md:3:1: E502 (90 > 79)")


def test_a_jobs_bare_list_of_files_is_read_as_its_commands_findings(world):
    log = saved(world, job_log("terraform fmt -check", "main.tf"))
    assert rules(world, "test", log, "--rule", "formatter_fix").code == 0
    assert rules(world, "new", "--log", log).stdout.splitlines()[1] == "  main.tf"


def test_a_team_teaches_parrot_its_own_script(world):
    world.commit({"check.sh": SCRIPT, "a.txt": "OLD one\nkept\nOLD two\n"})
    check = ("--charm-path", world.charm, "--command", "sh check.sh")
    log = saved(world, "a.txt:1: the line should be NEW one\n")
    made = rules(world, "new", "wanted", "--log", log)
    path = world.checkout / ".parrot/rules/wanted.rule.yaml"
    assert made.code == 0 and f"parrot rules test {log} --rule wanted" in made.stdout
    assert rules(world, "check").code == 0
    listed = {row["name"]: row for row in json.loads(rules(world, "list", "--json").stdout)}
    assert (listed["wanted"]["origin"], listed["wanted"]["path"]) == ("repository", str(path))
    assert "# wanted: it changes nothing" in rules(world, "test", *check).stdout

    text = path.read_text().replace("NEW one'\n    each", "(?P<text>[^\\n]+)'\n    each")
    path.write_text(
        text.replace("THE TEXT TO REPLACE", "^.+$").replace("WHAT TO PUT THERE", "{text}")
    )
    tried = rules(world, "test", *check, "--rule", "wanted")
    assert tried.code == 0 and "+NEW two" in tried.stdout
    assert "| a.txt:3: the line should be NEW two" in tried.stdout

    settings = (
        '[tool.parrot]\nprotect = ["a.txt"]\n[tool.parrot.checks.ours]\ncommand = "sh check.sh"\n'
    )
    write_files(world.charm, {"pyproject.toml": settings})
    tried = rules(world, "test", "--charm-path", world.charm, "--env", "ours")
    assert tried.code == 1 and "a.txt is protected by [tool.parrot]" in tried.stdout


def test_a_jobs_log_gives_a_rule_for_the_step_that_failed(world):
    stamped = "".join(f"2026-01-02T03:04:05.1234567Z {line}\r\n" for line in JOB.splitlines())
    log = saved(world, stamped)
    made = json.loads(rules(world, "new", "--log", log, "--json").stdout)
    assert (made["name"], made["line"]) == ("has_no_owner", "docs/index.md has no owner")
    ran = rules(world, "test", log, "--rule", "has_no_owner")
    assert ran.code == 0 and "failed_command: ./check" in ran.stdout
    assert "no harm" not in ran.stdout


def test_nothing_is_overwritten_and_parrot_home_is_used_if_it_is_set(world):
    log, draft = saved(world, "the icon is wide\n"), {"rules/icon_wide.yml": "# not valid yet\n"}
    write_files(world.home, draft)
    for name in ("icon_wide", "ruff-autofix"):
        ran = world.parrot("rules", "new", name, "--log", log)
        assert ran.code == 2 and "is taken by" in ran.stderr
    assert world.parrot("rules", "new", "--log", log).code == 0
    assert (world.home / "rules/icon_wide.yml").read_text() == "# not valid yet\n"
    assert (world.home / "rules/icon_wide_2.rule.yaml").is_file()
    assert not (world.checkout / ".parrot").exists()


@pytest.mark.parametrize(
    ("content", "args", "reason"),
    [
        ("", (), "has no words to match"),
        ("wrong".encode("utf-16"), (), "is not UTF-8 text"),
        ("  lint: OK (1.0 seconds)\n  congratulations :)\n", (), "a check that passed"),
        ("wrong\n", ("--line", "absent"), "has 'absent'"),
        ("wrong\n", ("../up",), "is no rule's name"),
    ],
)
def test_what_cannot_become_a_rule_is_explained(world, content, args, reason):
    ran = rules(world, "new", "--log", saved(world, content), *args)
    assert ran.code == 2 and reason in ran.stderr and not (world.checkout / ".parrot").exists()


def test_secrets_are_in_neither_the_rule_nor_the_facts_which_are_bounded(world):
    log = saved(world, "filler\n" * 5000 + ".github/ci.yaml:2: holds hunter2hunter2\n")
    env = NO_HOME | {"OUR_TOKEN": "hunter2hunter2"}
    assert world.parrot("rules", "new", "ours", "--log", log, env=env).code == 0
    assert "holds [redacted]" in (world.checkout / ".parrot/rules/ours.rule.yaml").read_text()
    shown = world.parrot("rules", "test", log, "--rule", "ours", env=env).stdout
    assert "hunter2" not in shown and len(shown.splitlines()) < 50
    assert "on: .github/ci.yaml:2: holds [redacted]" in shown
    assert "would be refused: .github/ci.yaml is CI configuration" in shown


def test_any_text_can_be_an_example_and_a_draft_that_is_then_broken_says_where(world):
    line = "it isn't\tpretty: \U0001f469\u200d\U0001f4bb # {x}"
    assert rules(world, "new", "no", "--log", saved(world, line)).code == 0
    shown = json.loads(rules(world, "show", "no", "--json").stdout)
    assert shown["rule"]["when"][0]["examples"] == [line]
    write_files(world.checkout, {".parrot/rules/no.rule.yaml": "name: no\n\tx"})
    assert "no cannot be used: .parrot/rules/no.rule.yaml:2" in rules(world, "show", "no").stderr


def test_a_miss_shows_the_value_of_the_fact_that_did_not_match(world):
    log = saved(world, "a.md:1: too long\n")
    ran = rules(world, "test", log, "--rule", "codespell_fix")
    assert "output: a.md:1: too long" in ran.stdout and "no   output matches" in ran.stdout
    (row,) = json.loads(rules(world, "test", log, "--rule", "codespell_fix", "--json").stdout)
    assert (row["matches"], row["facts"]) == (False, {"output": "a.md:1: too long"})
