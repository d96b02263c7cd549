"""Which of a fixer's edits reach the fix, and what is said about the others. The tools are real."""

import json

import pytest

from support.model import give_up
from support.world import write_files

LINTERS = ("tools", "linters")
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
FIXED = FAULTY.replace("import os\n", "").replace("count = ", "").replace('f"done"', '"done"')
RUFF_CHECK = {"lint": ["ruff check src"]}
HOOK = "ruff check --fix --unsafe-fixes --exit-non-zero-on-fix src\n"


@pytest.mark.parametrize(
    ("settings", "envs"),
    [
        ("", {"lint": ["ruff check src", "ruff format --check src"]}),
        pytest.param('extend-safe-fixes = ["ALL"]\n', RUFF_CHECK, marks=pytest.mark.matrix),
        pytest.param("[tool.ruff]\nunsafe-fixes = true\n", RUFF_CHECK, marks=pytest.mark.matrix),
        ("", {"lint": ["sh -c 'ruff check src'"], "fmt": ["sh hook.sh"]}),
        ("", {"lint": ["sh hook.sh"]}),
    ],
    ids=["by default", "extend-safe-fixes", "unsafe-fixes", "the format env", "a hook"],
)
def test_only_harmless_fixes_are_delivered_however_they_arrive(heal, settings, envs):
    files = {"pyproject.toml": RUFF + settings, "src/a.py": FAULTY, "hook.sh": HOOK}

    healed = heal(files, **envs)

    assert (healed.outcome, healed.files, healed.report["flags"]) == (
        "partial",
        {"src/a.py": FIXED},
        [],
    )
    assert (
        "would remove `print(sys.argv)`, but that could change what the program does"
        in healed.notes
    )
    assert "into `return query.filter(unit.leader is None)`" in healed.notes
    assert "`name` is a variable there, so the braces may have been forgotten" in healed.notes
    assert healed.notes.count("Parrot left src/a.py:") == 3


def test_a_learned_rule_cannot_ask_for_more_and_an_llm_hears_why(heal, model):
    rule = {"name": "mine", "description": "x", "collection": "lint", "priority": 1}
    rule |= {
        "when": [{"fact": "output"}],
        "then": [{"action": "ruff_fix", "params": {"unsafe": True}}],
    }
    rule["origin"] = {"collection": "lint", "model": "a/b", "date": "2026-12-01", "run": "local"}
    write_files(heal.world.home, {"rules/mine.yaml": json.dumps(rule)})
    model.script(give_up())

    healed = heal(
        {"src/a.py": "print(1)\n"}, env=model.variables("anthropic"), lint=["ruff check src"]
    )

    assert (healed.outcome, healed.files) == ("unhealed", {})
    attempt = healed.report["attempts"][0]
    assert attempt["rule"] == "mine" and "remove `print(1)`" in attempt["detail"]
    assert "Parrot left src/a.py:1 alone" in model.requests[0].text


def test_what_is_left_is_named_at_its_line_in_the_fix_even_behind_another_failure(heal):
    files = {"src/a.py": "import os\nimport sys\n\nprint(sys.argv)\n# Maintainer: Ann Sherif\n"}
    healed = heal(files, lint=["ruff check src", "codespell src"])
    assert [each["line"] for each in healed.report["remaining"]] == [3]
    assert (
        "Parrot left src/a.py:3 alone" in healed.notes
        and 'left "Sherif" in src/a.py:4' in healed.notes
    )


@pytest.mark.matrix
def test_flake8s_f_string_that_names_a_variable_is_left(heal):
    text = 'def status(name):\n    return f"waiting for name", 1\n\n\nDONE = f"done"\n'
    healed = heal({"src/a.py": text}, venvs=LINTERS, lint=["flake8 src"])
    assert (healed.outcome, healed.files) == (
        "partial",
        {"src/a.py": text.replace('f"done', '"done')},
    )
    assert "braces may have been forgotten" in healed.notes


def test_only_the_loss_of_an_unknown_packages_import_is_flagged(heal):
    text = "import os\n\nimport ebcdic\nimport ops\nfrom lxml import etree, html\n\nimport b\n\nX = html\n"
    healed = heal({"src/a.py": text, "src/b.py": "B = 1\n"}, lint=["ruff check src"])
    assert healed.outcome == "healed"
    assert [flag.partition(";")[0] for flag in healed.report["flags"]] == [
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
        pytest.param("unit", "", "it breaks tox -e unit", marks=pytest.mark.matrix),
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

    healed = heal(files, lint=LINT, unit=[f"grep -qw app {path}"])

    assert (healed.outcome, healed.files) == (
        "partial",
        {path: KEPT, "src/a.py": more or "A = 1\n"},
    )
    assert [each["code"] for each in healed.report["remaining"] if each["path"] == path] == ["F401"]
    assert "would remove `from helpers import app`" in healed.notes and why in healed.notes
    assert "tox -e unit passes" in healed.report["verified"]


def test_a_rule_that_also_edits_a_protected_file_keeps_its_other_edits(heal):
    rule = {"name": "mine", "description": "x", "collection": "lint", "when": [{"fact": "output"}]}
    rule["then"] = [
        {"action": "run_command", "params": {"cmd": "sed -i s/old/1/ src/a.py src/b.py"}}
    ]
    write_files(heal.world.home, {"rules/mine.yaml": json.dumps(rule)})
    settings = RUFF + '[tool.parrot]\nprotect = ["src/b.py"]\n'
    files = {"src/a.py": "A = old\n", "src/b.py": "B = old\n", "pyproject.toml": settings}

    healed = heal(files, lint=["ruff check src"])

    assert (healed.outcome, healed.files) == ("partial", {"src/a.py": "A = 1\n"})
    assert "src/b.py is protected" in healed.notes


@pytest.mark.parametrize(
    ("formatter", "venvs"),
    [("ruff format", ["tools"]), pytest.param("black", LINTERS, marks=pytest.mark.matrix)],
)
@pytest.mark.parametrize("value", ["A = 1", "A=1"])
def test_with_fix_true_the_removal_and_its_formatting_are_both_in_the_fix(
    heal, formatter, venvs, value
):
    settings = '[tool.ruff]\nfix = true\nlint.select = ["F"]\n'
    files = {"pyproject.toml": settings, "src/a.py": f"import os\n\n{value}\n"}
    healed = heal(files, venvs=venvs, lint=["ruff check src", f"{formatter} --check src"])
    assert (healed.outcome, healed.files) == ("healed", {"src/a.py": "A = 1\n"})


NAMES = [f"name_number_{number}" for number in range(8)]
ONE_LINE = f"from a import {', '.join(NAMES)}\n"
AS_BLACK_HAS_IT = "from a import (\n" + "".join(f"    {name},\n" for name in NAMES) + ")\n"
RIVALS = ["isort --check-only src", "black --check src"]


@pytest.mark.matrix
@pytest.mark.parametrize("text", [ONE_LINE, AS_BLACK_HAS_IT], ids=["neither's", "black's"])
def test_formatters_that_undo_each_other_give_no_patch_and_their_settings_are_named(heal, text):
    healed = heal({"src/b.py": text}, venvs=LINTERS, lint=RIVALS)
    assert (healed.outcome, healed.files) == ("unhealed", {})
    assert "isort and black undo each other's edits to src/b.py" in healed.notes
    assert "isort's line_length is 79 and black's line-length is 88" in healed.notes
    assert 'set isort\'s profile to "black"' in healed.notes


@pytest.mark.matrix
def test_what_such_formatters_agree_on_is_still_fixed(heal):
    healed = heal({"src/b.py": ONE_LINE, "src/c.py": "x=1\n"}, venvs=LINTERS, lint=RIVALS)
    assert (healed.outcome, healed.files) == ("partial", {"src/c.py": "x = 1\n"})


@pytest.mark.matrix
def test_hooks_that_undo_each_other_give_no_patch(heal, tmp_path):
    hooks_home = {"PRE_COMMIT_HOME": str(tmp_path / "hooks")}
    hooks = [
        {"id": name, "name": name, "entry": name, "language": "system", "types": ["python"]}
        for name in ("isort", "black")
    ]
    config = json.dumps({"repos": [{"repo": "local", "hooks": hooks}]})
    files = {".pre-commit-config.yaml": config, "src/b.py": ONE_LINE}
    healed = heal(files, env=hooks_home, venvs=LINTERS, lint=["pre-commit run --all-files"])
    assert (healed.outcome, healed.files) == ("unhealed", {})
    assert "The hooks isort and black undo each other's edits" in healed.notes


def test_a_hooks_whitespace_is_flagged_where_bytes_matter(heal):
    files = {"src/motd.j2": "Hello \n", "README.md": "Hello \n"}
    hook = "sed -i 's/ *$//' src/motd.j2 README.md; git diff --quiet\n"
    healed = heal(files | {"hook.sh": hook}, lint=["sh hook.sh"])
    assert (healed.outcome, set(healed.files)) == ("healed", set(files))
    assert [flag.split()[0] for flag in healed.report["flags"]] == ["src/motd.j2"]
