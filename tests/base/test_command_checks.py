import pytest

from parrot._base.command_checks import check_for, checks_in, configured_checks
from parrot._base.errors import SetupError
from parrot._base.folder_files import reader
from parrot._base.options import Collection, env_name
from support.world import write_files

DOCS = 'command = "make -C docs spelling"\n'


def commands(folder, files):
    write_files(folder, files)
    return {name: check.command for name, check in checks_in(folder).items()}


@pytest.mark.parametrize(
    ("files", "found"),
    [
        ({"Makefile": ".PHONY: lint unit\nlint: venv\n\truff\n"}, {"lint": "make lint"}),
        ({"Makefile": "unit static::\n\tx\n"}, {"static": "make static", "unit": "make unit"}),
        ({"Makefile": "lint := ruff\nlint-fix:\n\tx\nunit.xml:\n"}, {}),
        ({"Makefile": "include mk/a.mk\n", "mk/a.mk": "lint:\r\n\tx\r\n"}, {"lint": "make lint"}),
        ({"Makefile": "include Makefile\n"}, {}),
        ({"justfile": "\ufefflint *args: env\n  x\n"}, {"lint": "just lint"}),
        ({"justfile": "@unit where='a b:c':\n  x\n"}, {"unit": "just unit"}),
        ({"justfile": "lint charm:\n  x\nunit +charms:\n  x\nstatic := 'a'\n"}, {}),
        ({"Justfile": "import 'a.just'\n", "a.just": "alias lint := b\n"}, {"lint": "just lint"}),
        ({"justfile": "lint:\n  x\n", "Makefile": "lint:\n\tx\n"}, {"lint": "just lint"}),
        ({".pre-commit-config.yaml": "repos: []"}, {"lint": "pre-commit run --all-files"}),
        (
            {".pre-commit-config.yaml": "repos: []", "justfile": "lint:\n  x\n"},
            {"lint": "just lint", "pre-commit": "pre-commit run --all-files"},
        ),
        ({"justfile": "lint:\n  x\n", "tox.ini": ""}, {}),
    ],
)
def test_the_usual_recipes_and_hooks_are_found_where_there_is_no_tox(tmp_path, files, found):
    assert commands(tmp_path, files) == found


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": f"[tool.parrot.checks.docs]\n{DOCS}"},
        {"pyproject.toml": f"[tool.parrot]\nchecks.docs.{DOCS}"},
        {"parrot.toml": f"\ufeff[tool.parrot.checks.docs]\r\n{DOCS}"},
        {"parrot.toml": f"[checks.docs]\n{DOCS}", "pyproject.toml": "[project]\n"},
    ],
)
def test_a_check_is_read_from_either_file(tmp_path, files):
    assert commands(tmp_path, files | {"tox.ini": ""}) == {"docs": "make -C docs spelling"}


def test_a_listed_check_replaces_a_recipe_and_takes_its_names_collection(tmp_path):
    files = {"justfile": "unit:\n  x\n", "parrot.toml": '[checks.unit]\ncommand = "pytest"\n'}
    assert commands(tmp_path, files) == {"unit": "pytest"}
    assert checks_in(tmp_path)["unit"].collection is Collection.UNIT


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('checks = ["a"]', "give each check a table"),
        (f"[checks]\n{DOCS}", "give each check a table"),
        (f'[checks."a b"]\n{DOCS}', "needs a name of letters"),
        ('[checks.a]\ncommand = ["just", "lint"]', "needs a command, as one string"),
        ('[checks.a]\ncommand = " "', "needs a command"),
        (f'[checks.a]\n{DOCS}cwd = "docs"', "has no key 'cwd'"),
        (f'[checks.a]\n{DOCS}collection = "itest"', "use lint, static or unit"),
        ("[checks.a\n", "cannot read"),
    ],
)
def test_a_wrong_check_is_named_and_turns_no_other_red(tmp_path, capsys, table, cause):
    assert commands(tmp_path, {"parrot.toml": table, "justfile": "lint:\n"}) == {
        "lint": "just lint"
    }
    assert cause in capsys.readouterr().err
    with pytest.raises(SetupError, match=cause):
        configured_checks(reader(tmp_path), tmp_path)


def test_settings_in_both_files_are_refused(tmp_path):
    project = "[tool.parrot]\nrerun = false\n"
    write_files(tmp_path, {"parrot.toml": f"[checks.docs]\n{DOCS}", "pyproject.toml": project})
    with pytest.raises(SetupError, match="keep one of them"):
        configured_checks(reader(tmp_path), tmp_path)


def test_each_command_has_a_valid_name_of_its_own_unless_the_folder_knows_it(tmp_path):
    write_files(tmp_path, {"justfile": "lint:\n  x\n"})
    lines = ["just  lint", "just lint a", "just lint A", "\u00e9", "x" * 500, "x" * 501]
    names = [check_for(line, Collection.LINT, checks_in(tmp_path)).name for line in lines]
    assert names[0] == "lint" and len(set(names)) == len(lines)
    assert [env_name(name, Collection.LINT) for name in names] == names


@pytest.mark.parametrize(
    ("line", "start"),
    [
        ("KEY=hunter just lint", "just-lint"),
        ("./scripts/check --key hunter", "scripts-check"),
        ("KEY='a hunter b' check", "command"),
    ],
)
def test_a_commands_name_has_no_value_that_may_be_a_secret(line, start):
    assert check_for(line, Collection.LINT, {}).name.rpartition("-")[0] == start
