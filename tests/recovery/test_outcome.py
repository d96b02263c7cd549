"""The outcome that each history of attempts comes to."""

import pytest

from parrot._report.statements import old_name_is_left
from support.repos import commit, git
from support.world import write_files

TWO_FAULTS = {"src/a.py": "BAD = 1\n", "src/b.py": "BAD = 2\n"}
FIX_A, FIX_B = {"src/a.py": "A = 1\n"}, {"src/b.py": "B = 2\n"}


def ended(check, *attempts, head=None):
    """Each attempt is a rule's edits. With `head`, the fix is for a PR that has that commit."""
    for number, edits in enumerate(attempts):
        check.attempt(edits, f"rule{number}", flags=(f"flag{number}",))
    return check.result(head)


def paths(result):
    return [change.path for change in result.fix]


def test_only_the_rules_whose_work_is_kept_are_credited(red):
    result = ended(red(TWO_FAULTS), FIX_A, {"src/b.py": "BAD = 3\n"}, FIX_B)
    assert (result.outcome, paths(result)) == ("healed", ["src/a.py", "src/b.py"])
    assert (result.rules, result.flags) == (["rule0", "rule2"], ["flag0", "flag2"])
    assert [attempt.result for attempt in result.attempts] == ["progress", "red", "green"]
    assert len(result.diagnostics) == 2 and result.tox_runs == 4


def test_progress_alone_is_partial_and_says_what_remains(red):
    result = ended(red(TWO_FAULTS), FIX_A)
    assert (result.outcome, paths(result)) == ("partial", ["src/a.py"])
    assert [each.path for each in result.remaining] == ["src/b.py"] and "a.py" not in result.log


def test_a_partial_fix_that_breaks_another_env_is_dropped(red):
    check = red(TWO_FAULTS | {"envs/unit": "grep -q BAD src/a.py"})
    result = ended(check, FIX_A)
    assert (result.outcome, result.fix, result.rules, result.flags) == ("unhealed", (), [], [])
    assert "The fix was dropped: it breaks tox -e unit" in check.notes.lines[0]


@pytest.mark.parametrize(("is_over", "outcome"), [(True, "flaky"), (False, "unhealed")])
def test_a_rerun_with_no_change(red, tmp_path, is_over, outcome):
    check = red({"envs/lint": f"test -e {tmp_path}/outage-is-over"})
    write_files(tmp_path, {"outage-is-over": ""} if is_over else {})
    result = ended(check, {})
    assert (result.outcome, result.fix) == (outcome, ())


def test_a_head_that_is_the_tested_tree_is_not_verified_again(red):
    check = red(TWO_FAULTS)
    result = ended(check, FIX_A | FIX_B, head=check.workspace.start.head)
    assert (result.outcome, result.tox_runs) == ("healed", 2)


@pytest.mark.parametrize(
    ("on_the_head", "outcome", "pushed"),
    [
        ({"README.md": "Hello\n"}, "healed", ["src/a.py", "src/b.py"]),
        ({"src/c.py": "BAD = 3\n"}, "partial", ["src/a.py", "src/b.py"]),
        ({"src/b.py": None}, "healed", ["src/a.py"]),
    ],
)
def test_another_head_gets_the_edits_that_fit_it_and_is_verified(red, on_the_head, outcome, pushed):
    check = red(TWO_FAULTS)
    head = commit(check.state.start.checkout.root, on_the_head)
    result = ended(check, FIX_A | FIX_B, head=head)
    assert (result.outcome, paths(result), result.head) == (outcome, pushed, head)


def test_a_fix_to_uncommitted_work_alone_is_private(red):
    check = red({"src/a.py": "A = 1\n"}, uncommitted={"src/b.py": "BAD = 2\n"})
    result = ended(check, FIX_B, head=git(check.state.start.checkout.root, "rev-parse", "HEAD"))
    assert (result.outcome, result.patch_is_private) == ("partial", True)


@pytest.mark.parametrize(
    ("module", "is_flagged"),
    [
        ("@register\ndef backup():\n    pass\n", True),
        ("HANDLERS['backup'] = print\n", True),
        ("logger = getLogger()\n\n@dataclass\nclass A:\n    pass\n", False),
    ],
)
def test_dropping_the_import_of_a_module_that_acts_is_flagged(red, module, is_flagged):
    check = red({"src/a.py": "import handlers\nBAD = 1\n", "src/handlers.py": module})
    flag = "src/a.py no longer imports src/handlers.py, which acts on import"
    assert (flag in ended(check, FIX_A).flags) == is_flagged


def test_a_flag_is_judged_on_the_fix_that_is_delivered(red):
    files = {"src/a.py": "BAD = work.start\n", "src/b.py": "BAD = work.start\n", "src/c.py": ""}
    check = red(files)
    left = [old_name_is_left("Work", "start", "launch", f"src/{name}.py") for name in "ab"]
    steps = [
        ({"src/a.py": "A = work.start\n", "src/c.py": "C = 1\n"}, (*left, "look at src/c.py")),
        ({"src/b.py": "B = work.launch\n", "src/c.py": ""}, ()),
    ]
    for edits, flags in steps:
        check.attempt(edits, flags=flags)
    assert ended(check).flags == left[:1]


def test_only_what_was_seen_with_the_delivered_edits_is_called_verified(red):
    check = red(TWO_FAULTS)
    head = commit(check.state.start.checkout.root, {"src/b.py": None})
    result = ended(check, FIX_A, FIX_B, head=head)
    assert (result.verified, result.rules) == ((f"tox -e lint passes on {head[:12]}",), ["rule0"])
