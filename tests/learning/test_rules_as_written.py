"""Rules that a person or an LLM wrote do what they say, with no LLM."""

import subprocess

import pytest

from support import charms
from support.charms import SOURCE, TESTS
from support.world import write_files


def test_the_vetted_actions_take_captures_as_text_and_keep_line_endings(world):
    text = "\ufeffname = 'é'\r\nsize = limit(1)\r\nother = limitt1\r\n"
    rule = r"""
name: rename_call
description: A call was renamed.
collection: unit
when: [{fact: errors, regex: 'NameError: use (?P<new>\S+) for (?P<old>\S+)'}]
then:
  - action: replace_text
    params: {glob: "*.cfg", pattern: "{old}", replacement: "{new}"}
  - action: rewrite_code
    params: {glob: "src/*.py", pattern: "max($$$ALL)", replacement: "min($$$ALL)"}
  - action: ruff_fix
    params: {codes: [F401]}
"""
    test = 'def test_it():\n    if "limit(1)" in open("a.cfg").read():\n        raise NameError(r"use cap\\1 for limit(1)")\n'
    source = '\n\nimport os\nNAME = "é"\nLOW = max(1, max(2, 3))\nprint(f"plain")\n'
    write_files(world.home, {"rules/rename_call.yml": rule})
    world.seed(
        {"a.cfg": text, "tests/unit/test_it.py": test, "src/low.py": source}
        | charms.NO_CROSS_CHECKS
    )
    assert world.parrot("unit").outcome == (1, "healed")
    assert (world.charm / "a.cfg").read_bytes().decode() == text.replace("limit(1)", r"cap\1")
    assert (
        world.charm / "src/low.py"
    ).read_text() == 'NAME = "é"\nLOW = min(1, max(2, 3))\nprint(f"plain")\n'


def test_refresh_lock_heals_a_stale_lock_file(world):
    project = (
        '[project]\nname = "ports"\nversion = "{}"\nrequires-python = ">=3.12"\n' + charms.PYPROJECT
    )
    write_files(world.charm, {"pyproject.toml": project.format(1)})
    subprocess.run(["uv", "lock", "-q"], cwd=world.charm, env=world.env, check=True)
    rule = "name: stale_lock\ndescription: x\ncollection: lint\nwhen: [{fact: output, contains: needs to be updated}]\nthen: [{action: refresh_lock}]\n"
    write_files(world.home, {"rules/stale_lock.rule.yaml": rule})
    world.seed(
        {
            "pyproject.toml": project.format(2),
            "tox.ini": world.tox_ini(lint_first="uv lock --check").replace("PROBE_*", "UV_*"),
        }
    )
    assert world.parrot("lint").outcome == (1, "healed")
    assert world.git("status", "--porcelain") == "M charms/ports/uv.lock"


@pytest.mark.matrix
def test_tests_follow_a_pull_requests_rename_and_a_missing_import_is_added(world):
    mocking = (
        "from unittest.mock import patch\n\nimport charm\n\n\ndef test_mocked():\n"
        '    with patch("charm.pages", return_value=1):\n        assert charm.pages(9, 1) == 1\n'
        '    assert charm.is_valid(len("pages"))\n'
    )
    world.seed({"tests/unit/test_mocked.py": mocking})
    source = SOURCE.replace("def pages", "def count_pages")
    world.pull_request({"src/charm.py": source.replace("import math\n\n\n", "\n")})
    ran = world.parrot("unit")
    assert (ran.outcome, ran.report["rules"]) == (
        (1, "healed"),
        ["follow_rename", "missing_import"],
    )
    (flag,) = ran.report["flags"]
    assert flag.endswith("tests/unit/test_mocked.py, which the failure does not name")
    charm = world.fresh_clone(world.fix_pull()["head"]["ref"])
    assert (charm / "src/charm.py").read_text() == source
    assert (charm / "tests/unit/test_charm.py").read_text() == TESTS.replace(
        "is_valid, pages", "count_pages, is_valid"
    ).replace("assert pages", "assert count_pages")
    assert (charm / "tests/unit/test_mocked.py").read_text() == mocking.replace(
        ".pages", ".count_pages"
    )
