"""Settings that would have no effect are named, and those that have one are left alone."""

import re

import pytest

from parrot._base.errors import SetupError
from parrot._gate.charm_settings import require_effective_settings
from support.world import write_files

CHARM = {"tox.ini": "[tox]\n", "charmcraft.yaml": "name: a\n", "src/generated/api.py": ""}
OWN = "charms/a/pyproject.toml"
KEYS = "\nmax-files = 5\n"


def check(root, files, charm="charms/a"):
    write_files(root / "charms/a", CHARM | {".tox/lint/cacert.pem": ""})
    write_files(root, files)
    require_effective_settings(root / charm, root, ["ruff_autofix"])


@pytest.mark.parametrize(
    ("entry", "advice"),
    [
        ("charms/a/src/generated", "write 'src/generated'"),
        ("/charms/a/src/*/*.py", "write 'src/*/*.py'"),
        ("src\\generated", "write 'src/generated'"),
        ("src/Generated", "did you mean 'src/generated'?"),
        ("src/*.py", ""),
        ("*.pem", "correct the entry or remove it"),
        ("", "correct the entry or remove it"),
    ],
)
def test_an_entry_of_protect_that_matches_nothing_is_named(tmp_path, entry, advice):
    with pytest.raises(SetupError, match=f"which matches nothing; .*{re.escape(advice)}"):
        check(tmp_path, {OWN: f"[tool.parrot]\nprotect = ['src', '{entry}']\n"})


@pytest.mark.parametrize(
    ("path", "table"),
    [
        *((OWN, table) for table in ("[tool.Parrot]", "[parrot]", "[tools.parrot]")),
        *((OWN, table) for table in ("[tool.parot]", '["tool.parrot"]', "[tool.ruff.parrot]")),
        ("pyproject.toml", "[tool.parrot]"),
        ("charms/pyproject.toml", "[tool.parrot]"),
        ("charms/a/tox.ini", "[parrot]"),
        ("charms/a/tox.toml", "[tool.parrot]"),
        ("charms/a/setup.cfg", "[tool:parrot]"),
    ],
)
def test_a_table_that_is_not_read_is_named(tmp_path, path, table):
    with pytest.raises(SetupError) as raised:
        check(tmp_path, {path: table + KEYS})
    assert str(raised.value).startswith(f"{path}: parrot does not read {table} there")
    assert str(raised.value).endswith(f"[tool.parrot] in {OWN}")


def test_the_table_of_a_charm_that_is_checked_from_the_folder_above_is_named(tmp_path):
    files = {"tox.ini": "", "b/metadata.yaml": "", "b/pyproject.toml": "[tool.parrot]" + KEYS}
    with pytest.raises(SetupError, match=r"^b/pyproject.toml: .* in pyproject.toml$"):
        check(tmp_path, files, ".")


def test_the_roots_protect_is_read_and_so_must_match_something(tmp_path):
    check(tmp_path, {"parrot.toml": "protect = ['charms/a/src']"})
    with pytest.raises(SetupError, match=r"^parrot.toml: .* which matches nothing"):
        check(tmp_path, {"parrot.toml": "protect = ['lib']"})


def test_a_table_above_one_of_the_charms_own_is_for_that_folder(tmp_path):
    check(tmp_path, {"parrot.toml": KEYS, "charms/a/parrot.toml": KEYS})
    with pytest.raises(SetupError, match="parrot does not read"):
        check(tmp_path, {"parrot.toml": KEYS, "charms/b/tox.ini": ""}, "charms/b")


def test_a_misspelt_rule_is_not_left_enabled(tmp_path):
    with pytest.raises(SetupError, match="did you mean ruff_autofix"):
        check(tmp_path, {OWN: "[tool.parrot]\ndisable-rules = ['ruff-autofix']\n"})


@pytest.mark.parametrize(
    "files",
    [
        {OWN: "[tool.parrot]\nprotect = ['./src/', '/src', 'api.py', 'src/**/*.py', '.tox']\n"},
        {OWN: "[tool.parrot]\ndisable-rules = ['ruff_autofix', 'of_another_home']\n"},
        {OWN: "[tool.uv.sources]\nparrot = {path = '..'}\n[tool.tox.env.parrot]\ndeps = []\n"},
        {"charms/a/tox.ini": "[testenv:parrot]\n", "pyproject.toml": "not TOML"},
        {"pyproject.toml": "[tool.parrot]" + KEYS, "tox.ini": "", "metadata.yaml": ""},
        {"pyproject.toml": "[tool.parrot]" + KEYS, "tox.ini": "", OWN: "[tool.parrot]\n"},
    ],
)
def test_settings_that_take_effect_and_other_tools_tables_raise_nothing(tmp_path, files):
    check(tmp_path, files)
