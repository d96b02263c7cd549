"""Which branch and commit each kind of event is for."""

import os

import pytest

from parrot._delivery.forge import DeliveryError
from parrot._delivery.target import local_target, read_target
from support.github import TOKEN
from support.repos import start_of


def target_of(world):
    os.environ.update(world.env)
    return read_target(world.env)


def test_a_tag_has_a_branch_only_at_the_tip_of_the_default_branch(world):
    world.event("push", {}, "refs/tags/v1", world.commit({"README.md": "Hello\n"}))
    assert target_of(world).branch == "main"
    world.commit({"README.md": "Later\n"})
    assert target_of(world).branch == ""


def test_a_merge_queue_run_is_for_the_queued_pr(world, jobs):
    head = world.github.tip("feature")
    ref = f"refs/heads/gh-readonly-queue/main/pr-1-{head}"
    world.event("merge_group", {"merge_group": {"head_ref": ref}}, ref, world.env["GITHUB_SHA"])
    target = target_of(world)
    assert (target.pr, target.branch, target.head) == (1, "feature", head)


def test_outside_actions_the_target_is_the_branch_that_is_checked_out(world, jobs, forge):
    world.git("remote", "set-url", "origin", "git@github.com:acme/charms.git", cwd=world.author)
    target = local_target(start_of(world.author), {"GITHUB_TOKEN": TOKEN})
    assert (target.host.repository, target.branch, target.pr) == ("acme/charms", "feature", 1)
    with pytest.raises(DeliveryError, match="HEAD is detached"):
        local_target(start_of(world.checkout), {})


@pytest.mark.parametrize(
    ("text", "message"),
    [("{", "JSONDecodeError"), ('{"pull_request": {}}', "it lacks `head`"), ("{}", "GITHUB_REF")],
)
def test_an_event_that_cannot_be_read_is_named(tmp_path, text, message):
    (tmp_path / "event.json").write_text(text)
    with pytest.raises(DeliveryError, match=f"cannot read the workflow's event.*{message}"):
        read_target({"GITHUB_EVENT_PATH": str(tmp_path / "event.json")})
