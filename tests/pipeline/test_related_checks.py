"""How a check is affected by the fixes for other checks, and by its own last result."""

from dataclasses import replace

import pytest

from parrot._delivery import delivery
from parrot._delivery.fix_pull import push_fixes
from parrot._pipeline.charms import find_charms, only_the_changed
from parrot._workspace.change import Change, File
from support.cloud import CRASH, SUITE, Cloud, fix_with_a_rule
from support.deliveries import LINT, Jobs, passed, unhealed
from support.laptop import charm, reporting
from support.repos import repository, start_of


def test_a_check_that_only_a_later_checks_fix_turns_green_is_healed_by_that(laptop):
    repository(laptop.root, charm("WRONG = 1\n") | {"./envs/lint": reporting("WRONG")})

    assert (laptop.fix(), laptop.report["outcome"]) == (1, "healed")

    lint, unit = laptop.summary.results
    assert (lint.outcome, lint.fix, list(unit.rules)) == ("healed", (), ["unit_rule"])
    assert lint.verified == ["tox -e lint passes with the other fixes"]
    assert laptop.read("src/a.py") == "OK = 1\n"


def test_a_charm_whose_change_was_taken_back_is_checked_until_its_row_is_green(world, capsys):
    def checked_after(result):
        jobs.send(result)
        with jobs.branch_state() as state:
            charms = only_the_changed(find_charms(world.checkout), start_of(world.checkout), state)
        return [each.name for each in charms]

    world.seed().pull_request({}, root_files={"README.md": "Hello\n"})
    jobs = Jobs(world)

    assert checked_after(unhealed(LINT)) == ["ports-k8s"]
    assert "ports-k8s failed last time" in capsys.readouterr().err
    assert checked_after(passed(LINT)) == []


@pytest.mark.matrix
@pytest.mark.parametrize(("folder", "deploys_again"), [("other", False), ("own", True)])
def test_a_suite_runs_again_only_if_another_job_has_pushed_a_fix_to_its_charm(
    world, mocker, folder, deploys_again
):
    def push_after_another_job(*args, **options):
        mocker.stop(patch)
        path = world.charm_dir if folder == "own" else "charms/other"
        fix = (Change(f"{path}/src/new.py", None, File("100644", b"NEW = 1\n")),)
        Jobs(world).send(replace(LINT, charm_path=path, fix=fix))
        return push_fixes(*args, **options)

    cloud = Cloud(world, CRASH)
    world.event("push", {}, "refs/heads/main", cloud.sha)
    cloud.download_build()
    fix_with_a_rule(world)
    patch = mocker.patch.object(delivery, "push_fixes", side_effect=push_after_another_job)

    ran = world.parrot(*SUITE)

    assert ran.outcome == (1, "healed") and len(world.commits_of(world.fix_pull())) == 2
    assert ("on the fix branch" in ran.stderr) == deploys_again
    assert ("src/new.py" in cloud.app()["files"]) == deploys_again
