"""The repository's record of the tests that failed and then passed."""

import json
from dataclasses import replace

import pytest

from parrot._delivery.forge import DeliveryError
from parrot._report.result import Outcome
from support.deliveries import UNIT, unhealed
from support.repos import git, repository

TEST = "charms/ports/tests/unit/test_a.py::test_port"
RED = replace(unhealed(UNIT), failed_tests=[TEST])
FLAKY = replace(RED, outcome=Outcome.FLAKY)
REF = "refs/parrot/repository/flakes"


def recorded(jobs):
    with jobs.branch_state() as state:
        return [(each.test, each.times) for each in state.flakes.read()]


def store(world, tmp_path, data):
    other = repository(tmp_path / "other", {"a": ""})
    sha = git(other, "commit-tree", "HEAD:", "-m", json.dumps(data))
    git(other, "push", "-f", world.origin, f"{sha}:{REF}")


def test_a_pass_on_parrots_own_retry_counts_once_and_is_named_in_another_pr(world, jobs):
    jobs.send(FLAKY)
    jobs.send(FLAKY)
    world.pull_request({"c.py": ""}, branch="second")
    jobs.send(RED)
    assert recorded(jobs) == [(TEST, 1)]
    assert f"{TEST} is known to be flaky" in world.github.comments[0]["body"]


def test_a_forks_result_is_not_believed(world, jobs):
    world.pull_request({"c.py": ""}, branch="second", fork="someone/charms")
    jobs.send(FLAKY)
    assert recorded(jobs) == []


def test_what_another_job_writes_meanwhile_is_kept(world, jobs, tmp_path, mocker):
    theirs = {"test": "t::other", "times": 4, "last_seen": "2026-01-01", "commits": ["0" * 40]}
    with jobs.branch_state() as state:
        fetch = state.flakes._fetch

        def fetch_and_lose_the_race():
            found = fetch()
            if not found[0]:
                store(world, tmp_path, {"format": 1, "tests": [theirs]})
            return found

        mocker.patch.object(state.flakes, "_fetch", fetch_and_lose_the_race)
        state.flakes.add([TEST], "1" * 40)
    assert recorded(jobs) == [("t::other", 4), (TEST, 1)]


def test_a_record_of_a_later_release_is_not_overwritten(world, jobs, tmp_path, capsys):
    store(world, tmp_path, {"format": 2})
    before = world.github.git("rev-parse", REF)
    jobs.send(FLAKY)
    assert (
        world.github.git("rev-parse", REF) == before and "not recorded" in capsys.readouterr().err
    )
    with pytest.raises(DeliveryError, match="its format is 2"):
        recorded(jobs)
