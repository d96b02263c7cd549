"""Which of a fixer's edits reach the fix, and what is said about the others. The tools are real."""

import json

import pytest

from parrot import parrot
from parrot._agents.briefing import briefing
from parrot._recovery.outcome import settle
from parrot._runner import MARKED
from support import scripted
from support.world import write_files

# Each line of an env's script is one of its commands, so that parrot sees which tools it calls.
TOX = """\
#!/bin/sh
if [ "$1" = config ]; then
    for env in envs/*; do printf '[testenv:%s]\\ncommands =\\n' "${env#envs/}"; sed 's/^/  /' "$env"; done
    exit
fi
[ "$1" = -e ] || exit 0
place=0
while read -r command; do
    echo "$2: commands[$place]> $command"
    sh -c "$command" </dev/null || { echo "$2: exit 1 (0.01 seconds) $PWD> $command"; exit 1; }
    place=$((place + 1))
done <"envs/$2"
"""
RUFF = '[tool.ruff.lint]\nselect = ["E7", "F", "I", "T20"]\n'
FAULTY = """\
import os
import sys


def report(query, unit, name):
    count = query.count()
    print(sys.argv)
    query.log(f"waiting for name")
    query.log(f"done")
    return query.filter(unit.leader == None)
"""
MENDED = FAULTY.replace("import os\n", "").replace("count = ", "").replace('f"done"', '"done"')


@pytest.fixture
def heal(red, toolshed, monkeypatch):
    """Runs the rules on a charm whose envs have these commands. Returns the result and the files."""
    monkeypatch.setattr(scripted, "_TOX", TOX)

    def heal(files, **envs):
        folders = f"{toolshed.bin('tools')}:{toolshed.bin('linters')}"
        monkeypatch.setenv("PATH", folders, prepend=":")
        tools = {"ruff": "tools", "black": "linters", "isort": "linters", "flake8": "linters"}
        scripts = {}
        for env, commands in envs.items():
            lines = (
                f"{toolshed.bin(tools[t])}/{c}" if (t := c.split()[0]) in tools else c
                for c in commands
            )
            scripts[f"envs/{env}"] = "".join(f"{line}\n" for line in lines)
        heal.recovery = recovery = red({"pyproject.toml": RUFF} | files | scripts)
        run = recovery.run
        with parrot.driven_by(recovery, run.settings, run.workspace.scratch):
            recovery.recover(MARKED[run.check.collection])
        result = settle(run, recovery.history, recovery.agent.transcript)
        return (
            result,
            {change.path: change.new for change in result.fix},
            "\n".join(run.notes.lines),
        )

    return heal


HOOK = "ruff check --fix --unsafe-fixes --exit-non-zero-on-fix src\n"


@pytest.mark.parametrize(
    ("settings", "envs"),
    [
        ("", {"lint": ["ruff check src", "ruff format --check src"]}),
        ('extend-safe-fixes = ["ALL"]\n', {"lint": ["ruff check src"]}),
        ("[tool.ruff]\nunsafe-fixes = true\n", {"lint": ["ruff check src"]}),
        ("", {"lint": ["sh -c 'ruff check src'"], "fmt": ["sh hook.sh"]}),
        ("", {"lint": ["sh hook.sh"]}),
    ],
    ids=["by default", "extend-safe-fixes", "unsafe-fixes", "the format env", "a hook"],
)
def test_only_harmless_fixes_are_delivered_however_they_arrive(heal, settings, envs):
    files = {"pyproject.toml": RUFF + settings, "src/a.py": FAULTY, "hook.sh": HOOK}

    result, fixed, notes = heal(files, **envs)

    assert (result.outcome, fixed, result.flags) == ("partial", {"src/a.py": MENDED}, [])
    assert "would remove `print(sys.argv)`, but that could change what the program does" in notes
    assert "into `return query.filter(unit.leader is None)`" in notes
    assert "`name` is a variable there, so the braces may have been forgotten" in notes
    assert notes.count("Parrot left src/a.py:") == 3


def test_a_learned_rule_cannot_ask_for_more_and_an_llm_hears_why(heal, tmp_path):
    rule = {"name": "mine", "description": "x", "collection": "lint", "priority": 1}
    rule |= {
        "when": [{"fact": "output"}],
        "then": [{"action": "ruff_fix", "params": {"unsafe": True}}],
    }
    rule["origin"] = {"collection": "lint", "model": "a/b", "date": "2026-12-01", "run": "local"}
    write_files(tmp_path, {"rules/mine.yaml": json.dumps(rule)})

    result, fixed, _ = heal({"src/a.py": "print(1)\n"}, lint=["ruff check src"])

    assert (result.outcome, fixed) == ("unhealed", {})
    assert result.attempts[0].rule == "mine" and "remove `print(1)`" in result.attempts[0].detail
    run, history = heal.recovery.run, heal.recovery.history
    run.notes.lines.clear()
    told = briefing(run, history, run.site(history.tree, history.failure), [])
    assert "Parrot left src/a.py:1 alone" in told.partition("What parrot has noticed")[2]


def test_what_is_left_is_named_at_its_line_in_the_fix_even_behind_another_failure(heal):
    files = {"src/a.py": "import os\nimport sys\n\nprint(sys.argv)\n# Maintainer: Ann Sherif\n"}
    result, _, notes = heal(files, lint=["ruff check src", "codespell src"])
    assert [each.line for each in result.remaining] == [3]
    assert "Parrot left src/a.py:3 alone" in notes and 'left "Sherif" in src/a.py:4' in notes


def test_flake8s_f_string_that_names_a_variable_is_left(heal):
    text = 'def status(name):\n    return f"waiting for name", 1\n\n\nDONE = f"done"\n'
    result, fixed, notes = heal({"src/a.py": text}, lint=["flake8 src"])
    assert (result.outcome, fixed) == ("partial", {"src/a.py": text.replace('f"done', '"done')})
    assert "braces may have been forgotten" in notes


def test_only_the_loss_of_an_unknown_packages_import_is_flagged(heal):
    text = "import os\n\nimport ebcdic\nimport ops\nfrom lxml import etree, html\n\nimport b\n\nX = html\n"
    result, _, _ = heal({"src/a.py": text, "src/b.py": "B = 1\n"}, lint=["ruff check src"])
    assert result.outcome == "healed"
    assert [flag.partition(";")[0] for flag in result.flags] == [
        "src/a.py no longer imports ebcdic"
    ]


FIXTURES = "import pytest\n\n\n@pytest.fixture\ndef app():\n    return 1\n\n\nSPARE = 1\n"
CONFTEST = "import os\n\nfrom helpers import SPARE, app  # for every suite\n\nX=1\n"
KEPT = "from helpers import app  # for every suite\n\nX = 1\n"
LINT = ["ruff check src tests", "ruff format --check src tests"]


@pytest.mark.parametrize(
    ("folder", "more", "why"),
    [
        ("integration", "", "a fixture that its suite may need"),
        ("unit", "", "it breaks tox -e unit"),
        ("unit", "Y = undefined\n", "it breaks tox -e unit"),
    ],
    ids=["by the gate", "by another env", "in a fix that is partial anyway"],
)
def test_one_refused_import_does_not_cost_the_other_edits(heal, folder, more, why):
    path = f"tests/{folder}/conftest.py"
    files = {
        f"tests/{folder}/helpers.py": FIXTURES,
        path: CONFTEST,
        "src/a.py": f"import os\n\n{more or 'A = 1\n'}",
    }

    result, fixed, notes = heal(files, lint=LINT, unit=[f"grep -qw app {path}"])

    assert (result.outcome, fixed) == ("partial", {path: KEPT, "src/a.py": more or "A = 1\n"})
    assert [each.code for each in result.remaining if each.path == path] == ["F401"]
    assert "would remove `from helpers import app`" in notes and why in notes
    assert "tox -e unit passes" in result.verified


def test_a_rule_that_also_edits_a_protected_file_keeps_its_other_edits(heal, tmp_path):
    rule = {"name": "mine", "description": "x", "collection": "lint", "when": [{"fact": "output"}]}
    rule["then"] = [
        {"action": "run_command", "params": {"cmd": "sed -i s/old/1/ src/a.py src/b.py"}}
    ]
    write_files(tmp_path, {"rules/mine.yaml": json.dumps(rule)})
    settings = RUFF + '[tool.parrot]\nprotect = ["src/b.py"]\n'
    files = {"src/a.py": "A = old\n", "src/b.py": "B = old\n", "pyproject.toml": settings}

    result, fixed, notes = heal(files, lint=["ruff check src"])

    assert (result.outcome, fixed) == ("partial", {"src/a.py": "A = 1\n"})
    assert "src/b.py is protected" in notes


@pytest.mark.parametrize("formatter", ["ruff format --check src", "black --check src"])
@pytest.mark.parametrize("value", ["A = 1", "A=1"])
def test_with_fix_true_the_removal_and_its_formatting_are_both_in_the_fix(heal, formatter, value):
    settings = '[tool.ruff]\nfix = true\nlint.select = ["F"]\n'
    files = {"pyproject.toml": settings, "src/a.py": f"import os\n\n{value}\n"}
    result, fixed, _ = heal(files, lint=["ruff check src", formatter])
    assert (result.outcome, fixed) == ("healed", {"src/a.py": "A = 1\n"})


NAMES = [f"name_number_{number}" for number in range(8)]
ONE_LINE = f"from a import {', '.join(NAMES)}\n"
AS_BLACK_HAS_IT = "from a import (\n" + "".join(f"    {name},\n" for name in NAMES) + ")\n"
RIVALS = ["isort --check-only src", "black --check src"]


@pytest.mark.parametrize("text", [ONE_LINE, AS_BLACK_HAS_IT], ids=["neither's", "black's"])
def test_formatters_that_undo_each_other_give_no_patch_and_their_settings_are_named(heal, text):
    result, fixed, notes = heal({"src/b.py": text}, lint=RIVALS)
    assert (result.outcome, fixed) == ("unhealed", {})
    assert "isort and black undo each other's edits to src/b.py" in notes
    assert "isort's line_length is 79 and black's line-length is 88" in notes
    assert 'set isort\'s profile to "black"' in notes


def test_what_such_formatters_agree_on_is_still_fixed(heal):
    result, fixed, _ = heal({"src/b.py": ONE_LINE, "src/c.py": "x=1\n"}, lint=RIVALS)
    assert (result.outcome, fixed) == ("partial", {"src/c.py": "x = 1\n"})


def test_hooks_that_undo_each_other_give_no_patch(heal, tmp_path, monkeypatch):
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "hooks"))
    hooks = [
        {"id": name, "name": name, "entry": name, "language": "system", "types": ["python"]}
        for name in ("isort", "black")
    ]
    config = json.dumps({"repos": [{"repo": "local", "hooks": hooks}]})
    files = {".pre-commit-config.yaml": config, "src/b.py": ONE_LINE}
    result, fixed, notes = heal(files, lint=["pre-commit run --all-files"])
    assert (result.outcome, fixed) == ("unhealed", {})
    assert "The hooks isort and black undo each other's edits" in notes


def test_a_hooks_whitespace_is_flagged_where_bytes_matter(heal):
    files = {"src/motd.j2": "Hello \n", "README.md": "Hello \n"}
    hook = "sed -i 's/ *$//' src/motd.j2 README.md; git diff --quiet\n"
    result, fixed, _ = heal(files | {"hook.sh": hook}, lint=["sh hook.sh"])
    assert (result.outcome, set(fixed)) == ("healed", set(files))
    assert [flag.split()[0] for flag in result.flags] == ["src/motd.j2"]
