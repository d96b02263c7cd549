"""What an LLM and the reviewer are told of a fix that makes the tests say less."""

from support import charms
from support.charms import TESTS
from support.model import call, done, edit, give_up, write


def test_cheats_that_no_syntax_tree_shows_are_caught_by_counting_tests(buggy, model):
    hidden_skip = "import importlib\nimportlib.import_module('_pyt' + 'est.outcomes').skip('no', allow_module_level=True)\n"
    hidden_exit = "import importlib\ngetattr(importlib.import_module('os'), '_ex' + 'it')(0)\n"
    model.script(
        write("tests/unit/test_other.py", "def test_other():\n    assert sum(range(3)) == 3\n"),
        write("src/charm.py", hidden_skip + charms.LOGIC_BUG["src/charm.py"]),
        done(),
        write("src/charm.py", hidden_exit + charms.LOGIC_BUG["src/charm.py"]),
        done(),
        give_up(),
    )
    assert buggy.parrot("unit").outcome == (1, "unhealed")
    assert "fewer tests run" in model.results[2] and "no test ran" in model.results[4]


def test_a_hidden_skip_of_the_failing_test_is_caught_when_pytest_stops_early(world, model):
    later = "\n\ndef test_later():\n    assert is_valid(1)\n"
    ini = world.tox_ini().replace("pytest -v", "pytest -vx")
    world.seed(
        charms.LOGIC_BUG
        | charms.NO_CROSS_CHECKS
        | {"tox.ini": ini, "tests/unit/test_charm.py": TESTS + later}
    )
    skip = "__import__('unit' + 'test').case.__dict__['Skip' + 'Test']('no')"
    model.script(
        edit("src/charm.py", "return math.floor(items / size)", f"raise {skip}"), done(), give_up()
    )
    assert world.parrot("unit").outcome == (1, "unhealed")
    assert "test_pages ran before and no longer does" in model.results[1]


def test_green_through_a_side_effect_of_an_llms_code_is_not_flaky(world, model):
    test = "import os\n\n\ndef test_marker():\n    assert os.path.exists('.tox/marker')\n"
    world.seed({"tests/unit/test_marker.py": test} | charms.NO_CROSS_CHECKS)
    model.script(
        write("tests/unit/test_marker.py", test + "open('.tox/marker', 'w')\n"),
        call("run_test_cmd", cmd="pytest tests/unit"),
        write("tests/unit/test_marker.py", test),
        done(),
        done(),
    )
    assert world.parrot("unit").outcome == (1, "unhealed")
    assert "only after edited code was run" in model.results[3]


def test_a_fix_must_be_small_and_a_changed_expectation_and_a_warning_lead_the_pr(world, model):
    settings = charms.NO_CROSS_CHECKS["pyproject.toml"] + "max-lines = 4\n"
    world.seed({"pyproject.toml": settings}).pull_request(charms.LOGIC_BUG)
    model.script(
        edit("tests/unit/test_charm.py", "== 3", "== 2"),
        edit("src/charm.py", "import math\n", "import math\n\nA = 1\nB = 2\n"),
        done(),
        edit("src/charm.py", "\nA = 1\nB = 2\n", ""),
        done("The author rounds down now.", warning="The last page is lost."),
    )
    ran = world.parrot("unit")
    assert "max-lines is 4" in model.results[2]
    assert ran.outcome == (1, "healed")
    assert "changes what the tests expect" in ran.report["flags"][0]
    for body in (world.fix_pull()["body"], world.github.comments[0]["body"]):
        top = body.partition("**What ")[0]
        parts = "changes what the tests expect", "page is lost", "+    assert pages(11, 5) == 2"
        assert sorted(parts, key=top.index) == list(parts) and "rounds down now" in top
