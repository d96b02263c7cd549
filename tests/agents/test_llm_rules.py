"""The shipped LLM rules heal each kind of failure."""

import pytest

from support import charms
from support.charms import SOURCE
from support.model import call, done, edit, write

FIX = edit("src/charm.py", "math.floor", "math.ceil")


@pytest.mark.matrix
def test_a_type_error_is_fixed(world, model):
    world.seed({"tox.ini": world.tox_ini() + charms.STATIC})
    world.commit({"src/charm.py": SOURCE.replace("-> int", "-> str")})
    model.script(
        edit("src/charm.py", "-> str", "-> int"), call("run_static_cmd", cmd="pyright src"), done()
    )
    ran = world.parrot("static")
    assert ran.outcome == (1, "healed")
    assert ran.report["diagnostics"][0]["code"] == "reportReturnType"
    assert "0 errors" in model.results[1]
    assert (world.charm / "src/charm.py").read_text() == SOURCE


def test_a_right_fix_to_failing_subtests_is_accepted(world, model):
    test = """\
import unittest

from charm import pages


class TestPages(unittest.TestCase):
    def test_each(self):
        for items in (11, 12, 13, 15):
            with self.subTest(items=items):
                self.assertEqual(pages(items, 5), 3)
"""
    world.seed(charms.LOGIC_BUG | charms.NO_CROSS_CHECKS | {"tests/unit/test_charm.py": test})
    model.script(FIX, done())
    ran = world.parrot("unit")
    assert ran.outcome == (1, "healed") and len(ran.report["diagnostics"]) == 3


def test_an_llm_starts_from_the_fixers_work_and_its_log(world, model):
    broken = SOURCE.replace("import math", "import math\nimport os").replace("(items /", "(total /")
    world.seed({"src/charm.py": broken.replace("asks the", "asks teh")} | charms.NO_CROSS_CHECKS)
    model.script(
        edit("src/charm.py", "(total /", "(items /"),
        call("run_lint_cmd", cmd="ruff check --fix src"),
        call("run_lint_cmd", cmd="codespell -w"),
        call("run_lint_cmd", cmd="ruff format .tox"),
        call("git_diff"),
        done(),
    )
    ran = world.parrot("lint")
    assert ran.outcome == (1, "healed")
    assert ran.report["rules"] == ["codespell_fix", "ruff_autofix", "lint_llm"]
    assert [result.split()[0] for result in model.results[1:]] == [
        "exit",
        "Refused:",
        "Refused:",
        "diff",
    ]
    assert "-import os" in model.results[-1] and "+    return math.ceil(items" in model.results[-1]
    log = model.requests[0].text.partition("## The log")[2]
    assert "F821" in log and "F401" not in log and "teh" not in log


def test_a_coverage_failure_is_met_with_a_real_test(world, model):
    measured = "{[vars]bin}/coverage run --source=src -m pytest tests/unit\n    {[vars]bin}/coverage report --fail-under=100"
    ini = world.tox_ini().replace("{[vars]bin}/pytest -v tests/unit {posargs}", measured)
    world.seed(
        {"tox.ini": ini, "src/charm.py": SOURCE + "\n\ndef double(x):\n    return 2 * x\n"}
        | charms.NO_CROSS_CHECKS
    )
    test = "from charm import double\n\n\ndef test_double():\n    {}\n"
    model.script(
        write("tests/unit/test_double.py", test.format("assert double(2) or True")),
        done(),
        write("tests/unit/test_double.py", test.format("assert double(2) == 4")),
        call("run_test_cmd", cmd="pytest tests/unit"),
        done(),
    )
    ran = world.parrot("unit")
    assert "cannot fail" in model.results[1] and "3 passed" in model.results[3]
    assert ran.outcome == (1, "healed") and len(ran.report["attempts"]) == 1
    assert ran.report["diagnostics"][0]["code"] == "fail-under"


def test_with_no_credential_one_line_says_how_to_enable_an_llm(world):
    ran = world.seed(charms.LOGIC_BUG).parrot("unit", env={"PARROT_LLM": None})
    assert ran.outcome == (1, "unhealed")
    assert ran.stderr.count("copilot/gpt-5.3-codex has no credential; set GITHUB_TOKEN") == 1
