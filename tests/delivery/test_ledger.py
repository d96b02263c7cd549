"""The refs in which a branch's checks keep their last results."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from parrot._delivery.ledger import Entry
from parrot._workspace.change import Change, File
from support.deliveries import FILES, LINT, UNIT, unhealed
from support.repos import commit, git, repository

STORED = Path(__file__).with_name("stored-entry.json").read_text()
"""An entry as an earlier release wrote it. The file must not be edited."""


def test_a_stored_ref_opens_with_every_field_and_its_fix(world, jobs, tmp_path):
    old = repository(tmp_path / "old", {"before/a.py": "a=1\n"})
    commit(old, {"after/a.py": "a = 2\n"})
    sha = git(old, "commit-tree", "HEAD:", "-m", json.dumps(json.loads(STORED)))
    git(old, "push", world.origin, f"{sha}:refs/parrot/71fd070189/{UNIT.name.key}")
    with jobs.branch_state() as state:
        entry, fix = state.ledger.read()[UNIT.name.key], state.ledger.fix_of(UNIT.name.key)
    assert json.loads(entry.as_json()) == json.loads(STORED)
    assert entry.prior_attempt.last_words == "It was off by one."
    assert fix == (Change("a.py", File("100644", b"a=1\n"), File("100644", b"a = 2\n")),)


def test_a_field_from_a_later_release_is_ignored():
    assert Entry.from_json(json.dumps(json.loads(STORED) | {"new": 1})) == Entry.from_json(STORED)


@pytest.mark.parametrize("wrong", [{"state": "new"}, {"name": None}, {"time": "noon"}])
def test_what_is_not_an_entry_is_passed_over(wrong):
    assert Entry.from_json(json.dumps(json.loads(STORED) | wrong)) is None


def test_an_llms_fix_is_kept_until_guidance_asks_for_another(jobs):
    def stored_after(result):
        jobs.send(result)
        with jobs.branch_state() as state:
            state.ledger.read()
            return state.ledger.fix_of(UNIT.name.key)

    partial = replace(unhealed(UNIT), fix=UNIT.fix, by_llm=True, rules=["unit_llm"])
    assert stored_after(partial) == stored_after(unhealed(UNIT)) == UNIT.fix
    assert stored_after(replace(unhealed(UNIT), guidance="0123456789")) == ()


def test_the_refs_of_a_deleted_branch_go_when_another_gets_its_first_entry(world, send):
    send(unhealed(LINT))
    old = world.github.git("for-each-ref", "--format=%(refname)", "refs/parrot").split()
    world.git("checkout", "-q", "main", cwd=world.author)
    world.git("push", "-q", "origin", ":feature", cwd=world.author)
    world.pull_request(FILES, branch="other")
    send(unhealed(LINT))
    now = world.github.git("for-each-ref", "--format=%(refname)", "refs/parrot").split()
    assert old and now and not set(old) & set(now)
