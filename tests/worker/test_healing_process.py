"""The healing process, started for a clone with no queue."""

import json
import os
import pwd

import pytest

from parrot._base import process
from parrot._base.errors import Refused, SetupError
from parrot._base.redact import Redactor
from parrot._worker.clone import Clone
from parrot._worker.fleet import Fleet
from parrot._worker.healing_output import ending_of
from parrot._worker.healing_process import HealingProcess
from parrot._worker.report_log import ReportLog
from parrot._worker.reports import Report
from support import charms
from support.github import TOKEN

ON_GITHUB = "https://github.com/acme/charms"


def heal(world, log=None, url="", charm_path="", **variables):
    fleet = Fleet.read(world.env | variables)
    report = Report(url or str(world.origin), charm_path=charm_path)
    clone = Clone.make(report, fleet, world.folder / "clone")
    healing = HealingProcess.of(fleet, pwd.getpwuid(os.geteuid()).pw_name, [], "")
    folder = world.folder / "parrot-worker-0/healer"
    return healing.heal(clone, "", {}, folder, log or ReportLog(1, "", Redactor()))


def test_a_red_branch_is_healed_into_a_patch_and_the_log_names_no_work_folder(world):
    world.seed(charms.UNUSED_IMPORT | {"tox.ini": world.one_command_ini("ruff check src")})
    log = ReportLog(1, "", Redactor())
    output = heal(world, log)
    ending = ending_of(output)
    assert (ending.status, ending.failure) == ("resolved", "lint: X imported but unused")
    assert b"-import os" in output.files["fix.patch"]
    assert "ruff_autofix" in log.text and "parrot-worker-0" not in log.text


def test_a_branch_is_healed_by_the_repositorys_own_rule(world):
    world.seed({"tox.ini": world.one_command_ini("ruff check src")})
    step = {
        "action": "replace_text",
        "params": {"glob": "a.py", "pattern": "b", "replacement": "1"},
    }
    rule = {"name": "ours", "description": "x", "collection": "lint", "priority": 1}
    rule |= {"when": [{"fact": "output", "contains": "F821"}], "then": [step]}
    world.commit(
        {"src/a.py": "A = b\n"},
        root_files={".parrot/rules/ours.rule.yaml": json.dumps(rule)},
    )
    assert b"+A = 1" in heal(world).files["fix.patch"]


def test_a_charm_that_is_not_there_is_a_wrong_report(world):
    with pytest.raises(SetupError, match="charms/mistyped is not a folder"):
        heal(world.seed(), charm_path="charms/mistyped")


def test_healing_is_given_no_token_and_is_stopped_when_it_runs_out_of_time(world, mocker):
    world.seed().git("config", "--global", f"url.{world.origin}.insteadOf", ON_GITHUB)
    os.environ.update(world.env)
    run = mocker.spy(process, "run")
    variables = {"GITHUB_TOKEN": TOKEN, "PARROT_ALLOWED_REPOS": ON_GITHUB}
    with pytest.raises(Refused, match="PARROT_WORKER_TIMEOUT"):
        heal(world, url=ON_GITHUB, PARROT_WORKER_TIMEOUT="0.001", **variables)
    assert b'"acme/charms"' in run.call_args.kwargs["stdin"] and TOKEN not in str(run.call_args)


def test_a_repository_with_a_symlink_out_of_it_is_refused(world):
    (world.author / "link").symlink_to(world.folder / "gitconfig")
    with pytest.raises(Refused, match="the symlink link leads out"):
        heal(world.seed())
