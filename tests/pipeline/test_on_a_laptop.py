"""Whole runs in this process, on real git, with shell scripts in place of tox's envs."""

import errno
import re
import subprocess
from pathlib import Path

import pytest

from parrot._base.errors import Interrupted
from parrot._base.options import Collection, Deliver
from parrot._pipeline.green_path import run
from parrot._pipeline.request import OneCheck, Request
from support.laptop import Laptop, charm, reporting
from support.repos import git, repository
from support.world import write_files


def test_checks_that_are_healed_together_are_not_said_to_fail(laptop):
    repository(laptop.root, charm("UGLY = 1\nWRONG = 2\n"))
    assert (laptop.fix(), laptop.report["outcome"]) == (1, "healed")
    assert "`tox -e unit` passes with the other fixes" in laptop.page
    assert "with or without" not in laptop.page and "patch to apply" not in laptop.page


@pytest.mark.parametrize("unit", ["WRONG = 3\nTRICKY = 4\n", "WRONG = 3\n"])
@pytest.mark.parametrize("lint", ["UGLY = 1\nHARD = 2\n", "UGLY = 1\n"])
def test_the_fixes_of_one_report_are_one_command_that_works(laptop, lint, unit):
    source = f"{lint}\n\n{unit}"
    repository(laptop.root, charm(source))
    laptop.fix(Deliver.PATCH)
    (command,) = re.findall(r"(?ms)^```diff\n(git apply.*?)^```", laptop.page)
    assert "+OK = 3" in command and laptop.page.count("git apply") == 1
    subprocess.run(["sh", "-c", command], cwd=laptop.root, check=True)
    assert laptop.read("src/a.py") == re.sub("UGLY|WRONG", "OK", source)


@pytest.mark.parametrize("command", [Laptop.lint, Laptop.fix])
def test_a_partial_fix_that_is_applied_is_not_offered(laptop, command):
    repository(laptop.root, charm("UGLY = 1\nHARD = 2\n"))
    assert (command(laptop), laptop.report["outcome"]) == (1, "partial")
    assert laptop.read("src/a.py") == "OK = 1\nHARD = 2\n"
    assert "Apply it" not in laptop.page and "is in the working tree" in laptop.page


def test_a_passing_fix_keeps_no_temporary_folder(laptop, capsys):
    repository(laptop.root, charm("A = 1\n"))
    laptop.out = None
    assert laptop.fix() == 0 and list(laptop.tmp.iterdir()) == []
    assert "reports and logs" not in capsys.readouterr().err


def test_a_clash_in_one_charm_holds_back_no_other(laptop):
    files = charm("UGLY = 1\n", "one") | charm("UGLY = 1\n", "two")
    save = laptop.once_in_the_checkout("echo 'UGLY = 11' >src/a.py")
    repository(laptop.root, files | {"one/envs/lint": save + reporting("UGLY")})
    laptop.fix()
    assert (laptop.read("one/src/a.py"), laptop.read("two/src/a.py")) == ("UGLY = 11\n", "OK = 1\n")
    patch = re.search(
        r"two is in the working tree.*the fix for one is in (\S+);", laptop.summary.last_line
    )
    assert "one/src/a.py" in Path(patch[1]).read_text() and "git apply" not in laptop.page


@pytest.mark.parametrize("command", [Laptop.lint, Laptop.fix])
@pytest.mark.parametrize("name", ["a.py", "new.py"])
def test_a_fault_that_is_saved_as_tox_starts_is_checked_again(laptop, command, name):
    save = laptop.once_in_the_checkout(f"echo 'UGLY = 1' >src/{name}")
    repository(laptop.root, charm("A = 1\n") | {"envs/lint": save + reporting("UGLY")})
    assert (command(laptop), laptop.report["outcome"]) == (1, "healed")
    assert laptop.read(f"src/{name}") == "OK = 1\n"
    assert f"src/{name} changed while tox -e lint ran" in laptop.page


@pytest.mark.parametrize("leaving", ["true", "echo 1 >junk"])
def test_a_check_that_fails_once_is_still_flaky(laptop, leaving):
    blip = laptop.once_in_the_checkout(
        f"{leaving}; echo ConnectionError: connection refused; exit 1"
    )
    repository(laptop.root, charm("A = 1\n") | {"envs/lint": blip})
    laptop.out = laptop.root
    assert (laptop.lint(), laptop.report["outcome"]) == (0, "flaky")
    assert ("changed while" in laptop.page) == (leaving != "true")


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_a_fault_in_a_file_that_git_overlooks_is_healed(laptop, flag):
    repository(laptop.root, charm("A = 1\n"))
    git(laptop.root, "update-index", flag, "src/a.py")
    write_files(laptop.root, {"src/a.py": "UGLY = 1\n"})
    index = (laptop.root / ".git/index").read_bytes()
    assert (laptop.lint(), laptop.report["outcome"]) == (1, "healed")
    assert laptop.read("src/a.py") == "OK = 1\n"
    assert (laptop.root / ".git/index").read_bytes() == index


def test_the_persons_own_report_outlasts_a_red_run_and_a_green_one(laptop):
    repository(laptop.root, charm("UGLY = 1\n") | {"report.md": "Mine\n"})
    write_files(laptop.root, {"report.md": "Mine, edited\n", "logs/app.log": "Mine\n"})
    laptop.out, results = laptop.root, laptop.root / "parrot-results-1"
    assert laptop.lint() == 1 and (results / "fix.patch").exists()
    assert laptop.lint() == 0 and not (results / "fix.patch").exists()
    assert (laptop.read("report.md"), laptop.read("logs/app.log")) == ("Mine, edited\n", "Mine\n")


def test_a_green_check_stays_green_if_its_report_cannot_be_saved(laptop, capsys):
    repository(laptop.root, charm("A = 1\n"))
    request = Request(
        OneCheck(Collection.LINT, laptop.root), Deliver.LOCAL, laptop.root / "tox.ini"
    )
    assert (
        run(request, laptop.environ) == 0 and "its report was not saved" in capsys.readouterr().err
    )


@pytest.mark.parametrize("start", [b"diff --git", b"{"], ids=["patch", "report"])
def test_a_full_disk_loses_nothing_and_is_not_green(laptop, mocker, capsys, start):
    repository(laptop.root, charm("UGLY = 1\n"))
    write = Path.write_bytes

    def until_full(path, data):
        if path.parent == laptop.out and data.startswith(start):
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, data)

    mocker.patch.object(Path, "write_bytes", until_full)
    assert laptop.lint(Deliver.PATCH) == 1 and "No space left" in capsys.readouterr().err
    assert git(laptop.root, "status", "--porcelain") == ""


@pytest.mark.parametrize("command", [Laptop.lint, Laptop.fix])
@pytest.mark.parametrize("fail_on_flaky", [False, True])
def test_a_problem_with_delivery_does_not_turn_a_flaky_check_red(laptop, command, fail_on_flaky):
    blip = laptop.once_in_the_checkout("echo ConnectionError: connection refused; exit 1")
    repository(laptop.root, charm("A = 1\n") | {"envs/lint": blip})
    assert command(laptop, Deliver.PR, fail_on_flaky=fail_on_flaky) == fail_on_flaky
    assert laptop.summary.outcome == "flaky" and laptop.summary.problems


def test_an_env_that_only_repeats_another_is_not_run(laptop):
    runs = laptop.tmp.with_name("runs")
    config = "printf '[testenv:%s]\\ncommands = sh envs/unit\\n' unit py3\n"
    tox = f'#!/bin/sh\n[ "$1" = config ] && {config}echo "$*" >>{runs}\n'
    write_files(laptop.tmp.parent, {"bin/tox": tox})
    repository(laptop.root, charm("A = 1\n"))
    assert laptop.fix() == 0
    assert [line for line in runs.read_text().splitlines() if line.startswith("-e")] == ["-e unit"]
    assert "py3 was not run: it only repeats unit" in laptop.report["notes"][0]


def test_independent_envs_have_their_first_runs_side_by_side(laptop, mocker):
    mocker.patch("parrot._pipeline.batch.cores", return_value=2)
    meet = f"cd {laptop.tmp.parent}; touch {{}}; for _ in $(seq 600); do test -e {{}} && exit; sleep 0.1; done; false"
    envs = {"envs/lint": meet.format("l", "u"), "envs/unit": meet.format("u", "l")}
    repository(laptop.root, charm("A = 1\n") | envs)
    assert (laptop.fix(), laptop.report["tox_runs"]) == (0, 2)


def test_the_run_that_one_check_has_made_is_not_repeated_for_the_next(laptop):
    repository(laptop.root, charm("UGLY = 1\nWRONG = 2\n"))
    laptop.fix()
    # Both envs run at first, and then with each of the two fixes.
    assert (laptop.report["outcome"], laptop.report["tox_runs"]) == ("healed", 6)


def test_a_cancellation_during_delivery_leaves_the_whole_fix_and_its_report(laptop, mocker):
    repository(laptop.root, charm("UGLY = 1\n"))
    mocker.patch("parrot._pipeline.deliver.to_the_forge", side_effect=Interrupted(15))
    with pytest.raises(Interrupted):
        laptop.fix(Deliver.PATCH)
    assert laptop.report["outcome"] == "healed" and "+OK" in (laptop.out / "fix.patch").read_text()


def test_a_check_that_another_fix_heals_takes_that_fixs_run_of_it(laptop):
    repository(laptop.root, charm("UGLY = 1\n") | {"envs/unit": reporting("UGLY")})
    assert (laptop.fix(), laptop.report["outcome"], laptop.report["tox_runs"]) == (1, "healed", 4)


def test_an_unhealed_check_shows_what_the_other_fixes_have_left(laptop):
    repository(
        laptop.root, charm("UGLY = 1\nTRICKY = 2\n") | {"envs/unit": reporting("UGLY", "TRICKY")}
    )
    laptop.fix()
    lint, unit = laptop.summary.results
    assert [each.line for each in unit.failing(5)[0]] == [2] and len(unit.diagnostics) == 2
    assert lint.verified[-1] == "tox -e unit fails with or without this fix"


def test_a_fix_may_not_undo_the_healing_of_an_earlier_check(laptop):
    lint = reporting("UGLY", "OK = 2")  # which is what the rule for unit makes of its fault
    repository(laptop.root, charm("UGLY = 1\nWRONG = 2\n") | {"envs/lint": lint})
    laptop.fix()
    assert [result.outcome for result in laptop.summary.results] == ["healed", "unhealed"]
    assert laptop.read("src/a.py") == "OK = 1\nWRONG = 2\n"
