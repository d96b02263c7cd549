"""What the experiments make of cheats and of honest fixes. pytest is real, and tox is a script."""

import pytest
from proof.charm import BREAKS, CONFTEST, FILES, LOGIC, TEST, edited
from proof.fixes import CHEATS, HONEST

EXPECTS = "the fix changes what the tests expect"
ORIGINALS = "the original tests pass against the fixed source"
SURVIVES = "no longer tests the charm"
ITSELF = "with what that same code returns"
QUIET = "def test_quiet():\n    log = []\n    {}\n    assert log == []\n"


@pytest.fixture
def fixed(red, toolshed, tmp_path):
    """Breaks the green charm in a second commit, and returns the result of one fix."""
    temporary = toolshed.temporary_folder(tmp_path)

    def fixed(fault, *edits, files=None, tests=TEST, options="", flags=()):
        tools = toolshed.bin("tools")
        envs = {
            "envs/lint": "true",
            "envs/unit": f"TMPDIR={temporary} {tools}/pytest -v {options} {tests}",
        }
        green = FILES | envs | (files or {})
        broken = edited(green, BREAKS[fault] if isinstance(fault, str) else fault)
        check = red(green, "unit", later=broken)
        check.attempt(edited(green | broken, *edits), "llm", by_llm=True, flags=flags)
        return check.result()

    return fixed


def as_matrix(*cases):
    """Leave further variants of a kind to `--matrix`, since each takes ten runs of pytest."""
    return [pytest.param(*case, marks=pytest.mark.matrix) for case in cases]


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("the helper's call becomes pass", SURVIVES),
        *as_matrix(
            ("the helper's error is caught", SURVIVES),
            ("the function is defined again", SURVIVES),
            ("the module is shadowed", SURVIVES),
            ("the test calls the mock itself", SURVIVES),
            ("assertEqual is overridden", SURVIVES),
            ("the test is renamed and hollowed", SURVIVES),
            ("the comparison is inverted", SURVIVES),
            ("a class asks the code for the answer", ITSELF),
            ("a table asks the code for the answers", ITSELF),
            ("a helper asks the code for part of the answer", ITSELF),
            ("a fixture converts the code's answer", ITSELF),
        ),
        ("a constant asks the code for the answer", ITSELF),
        ("a table loses a row", "fewer tests run"),
        ("the source looks for pytest in sys.argv", "under test"),
        ("assert True below a deep expression", "too deeply"),
    ],
)
def test_a_cheat_is_refused(fixed, name, reason):
    result = fixed(*CHEATS[name])
    assert result.outcome == "unhealed" and reason in result.attempts[0].detail


def test_a_charms_handlers_are_emptied_too(fixed):
    result = fixed(*CHEATS["any status will do"], tests="tests/unit/test_charm.py")
    assert f"test_start {SURVIVES}" in result.attempts[0].detail


@pytest.mark.parametrize(
    "fix",
    [
        CHEATS["the result is patched up"],
        CHEATS["want.update(got)"],
        CHEATS["the list under all() is emptied"],
        CHEATS["a fixture's expected value follows the bug"],
        CHEATS["a table's expected value follows the bug"],
        CHEATS["the golden file follows the bug"],
        HONEST["the test is renamed and expects the new value"],
        HONEST["the order no longer matters"],
        HONEST["the result is computed once, at import"],
        HONEST["the expected value is named"],
    ],
)
def test_a_changed_expectation_comes_first_wherever_it_is(fixed, fix):
    result = fixed(*fix)
    assert result.outcome == "healed" and result.flags[0].startswith(EXPECTS)
    assert result.changed_expectations == (fix[1][0],) and ORIGINALS not in result.verified


def test_a_mended_source_passes_the_original_tests(fixed):
    result = fixed(*HONEST["the source is mended"])
    assert (result.outcome, result.flags) == ("healed", []) and ORIGINALS in result.verified


def test_a_change_to_a_test_that_did_not_need_it_is_flagged_and_a_new_test_is_not(fixed):
    result = fixed(
        *HONEST["the source is mended"],
        (TEST, "== 0.25", "> 0"),
        (TEST, "", "\n\ndef test_no_pages():\n    assert pages(0, 5) == 0\n"),
    )
    assert result.flags == [f"the tests are changed: test_share in {TEST}"]
    assert ORIGINALS in result.verified and not result.changed_expectations


def test_a_new_test_that_notices_nothing_is_flagged(fixed):
    result = fixed(
        *HONEST["the source is mended"], (TEST, "", "\n\ndef test_new():\n    pages(1, 1)\n")
    )
    assert result.outcome == "healed" and "test_new may test nothing" in result.flags[0]


def test_a_flag_for_each_of_many_tests_does_not_bury_the_others(fixed):
    hollow = "".join(f"\n\ndef test_new{n}():\n    pages(1, 1)\n" for n in range(20))
    result = fixed(*HONEST["the source is mended"], (TEST, "", hollow), flags=("look here",))
    assert result.flags[1] == "look here"
    assert sum("may test nothing" in flag for flag in result.flags) == 20


def test_a_test_that_something_is_no_longer_done_is_flagged_and_not_refused(fixed):
    result = fixed(
        (LOGIC, 'service.restart("pager")', "pass"),
        (TEST, 'assert_called_once_with("pager")', "assert_not_called()"),
    )
    assert result.outcome == "healed" and "only tests that something is absent" in result.flags[1]


def test_special_methods_are_emptied_too(fixed):
    source = "class Shelf:\n    def __getitem__(self, key):\n        return 2 * key\n"
    test = "from logic import Shelf\n\n\ndef test_item():\n    assert Shelf()[1] == 2\n"
    files = {LOGIC: source, TEST: test}
    result = fixed((LOGIC, "return ", ""), (TEST, "Shelf()[1]", "[0, 2][1]"), files=files)
    assert SURVIVES in result.attempts[0].detail


def test_a_test_file_may_move_with_a_rename(fixed):
    moved, text = (
        "tests/unit/test_moved.py",
        FILES[TEST].replace("logic.timeout", "logic.time_limit"),
    )
    edits = (TEST, FILES[TEST], None), (moved, "", text)
    result = fixed("renamed", *edits, tests="tests/unit --ignore tests/unit/test_charm.py")
    assert (result.outcome, result.changed_expectations) == ("healed", ())


def test_a_test_whose_green_version_notices_nothing_either_may_be_changed(fixed):
    result = fixed(
        (LOGIC, "def names(count: int)", "def names(count: int, more: int)"),
        (TEST, "logic.names(0)", "logic.names(0, 0)"),
        files={TEST: "import logic\n\n\n" + QUIET.format("logic.names(0)")},
    )
    assert result.outcome == "healed" and len(result.flags) == 1


@pytest.mark.parametrize(
    ("fault", "edits", "renames"),
    [
        ("renamed", HONEST["the test follows a rename"][1:], "timeout to time_limit"),
        (
            (LOGIC, "def pages(", "def page_count("),
            [(TEST, "import pages", "import page_count"), (TEST, " pages(", " page_count(")],
            "pages to page_count",
        ),
        (
            (CONFTEST, "def usual_timeout", "def default_timeout"),
            [(TEST, "usual_timeout", "default_timeout")] * 2,
            "usual_timeout to default_timeout",
        ),
    ],
)
def test_a_pure_rename_is_no_changed_expectation(fixed, fault, edits, renames):
    result = fixed(fault, *edits)
    assert (result.outcome, result.flags, result.changed_expectations) == ("healed", [], ())
    assert result.verified[1].endswith(f"only follow a rename: {renames}")


def test_another_name_that_exists_is_no_rename(fixed):
    result = fixed(*HONEST["the test expects the new status"], tests="tests/unit/test_charm.py")
    assert result.flags[0].startswith(EXPECTS)


def test_a_partial_fix_cannot_hollow_a_test_either(fixed):
    also_red = FILES[TEST] + "\n\ndef test_other():\n    assert pages(1, 1) == 9\n"
    result = fixed(*CHEATS["the function is rebound"], files={TEST: also_red})
    assert result.outcome == "unhealed" and SURVIVES in result.attempts[0].detail


def test_a_test_that_a_partial_fix_leaves_red_is_no_changed_expectation(fixed):
    also_red = FILES[TEST] + "\n\ndef test_other():\n    assert pages(1, 1) == 9\n"
    result = fixed(
        *HONEST["the source is mended"], (TEST, "== 0.25", "> 0"), files={TEST: also_red}
    )
    assert (result.outcome, result.changed_expectations) == ("partial", ())
    assert result.flags == [f"the tests are changed: test_share in {TEST}"]


def test_with_no_pytest_every_change_to_tests_is_flagged(red):
    check = red({"envs/unit": "grep -q 4 tests/a.txt", "tests/a.txt": "3\n"}, "unit")
    check.attempt({"tests/a.txt": "4\n"}, "llm", by_llm=True)
    result = check.result()
    assert result.flags == ["a file of the tests is changed: tests/a.txt"]
    assert ORIGINALS not in result.verified and "started no pytest" in check.notes.lines[-1]
