"""Where the one comment goes, and what it says when a delivery fails or is outdated."""

from dataclasses import replace

import pytest

from parrot._base.options import Deliver
from parrot._base.redact import Redactor
from parrot._delivery.branch_state import HeadMoved
from parrot._delivery.comment import MARKER
from parrot._delivery.delivery import Delivery
from parrot._delivery.forge import DeliveryError
from parrot._delivery.pending_comment import PendingComment
from parrot._report.result import Fault, Learned, Obstacle
from support.deliveries import LINT, UNIT, Jobs, before_each_push, unhealed
from support.github import MAINTAINER, Reply


def test_only_the_comment_of_the_tokens_own_account_is_edited(world, send):
    world.github.user = {"login": "healer[bot]", "type": "Bot", "id": 7}
    authors = (MAINTAINER, {"login": "summariser[bot]", "type": "Bot", "id": 8})
    copies = [dict(world.github.add_comment(1, f"{MARKER}\nA copy", each)) for each in authors]
    for _ in range(2):
        world.github.add_comment(1, f"{MARKER}\nOne of two jobs' comments", world.github.user)
    send(LINT, UNIT)
    *others, own = world.github.comments
    assert others == copies and "Parrot fixed 2 of 2" in own["body"]


def test_a_502_after_the_comment_has_landed_leads_to_no_second_one(world, send):
    def fail_late(method, path):
        if method == "POST" and not world.github.comments:
            world.github.add_comment(1, f"{MARKER}\nIt landed after all")
            raise Reply(502, "Bad Gateway")

    world.github.interceptors.append(fail_late)
    send(unhealed(LINT))
    (comment,) = world.github.comments
    assert "E225" in comment["body"]


def test_jobs_that_cannot_push_at_all_still_share_the_comment(world, send):
    before_each_push(world, "exit 1")
    for result in (LINT, UNIT, UNIT):
        send(result, form=Deliver.SUGGEST)
    (comment,) = world.github.comments
    assert len(world.github.reviews) == 2 and comment["body"].count("[fix suggested]") == 2
    assert "Parrot has a fix for 2 of 2" in comment["body"]


def test_what_is_learned_after_the_delivery_is_added_to_the_texts(world, jobs):
    with jobs.branch_state() as state:
        delivery = Delivery(state, [LINT], Deliver.PR, Redactor())
        delivery.send()
        delivery.amend([replace(delivery.results[0], learned=[Learned("spaces", "kept")])])
    assert "`spaces`" in world.fix_pull()["body"] and "`spaces`" in world.github.comments[0]["body"]


def test_a_push_gets_a_pr_and_a_comment_on_the_merged_pr(world, send):
    world.github.merge(world.pull)
    world.event("push", {}, "refs/heads/main", world.github.tip("main"))
    send(LINT)
    assert world.fix_pull()["base"]["ref"] == "main"
    assert [comment["on"] for comment in world.github.comments] == ["1"]


def test_an_old_tag_gets_a_patch_in_a_comment_on_its_commit(world, send):
    sha = world.github.tip("feature")
    world.event("push", {}, "refs/tags/v1", sha)
    with pytest.raises(DeliveryError, match="not the tip of the default branch"):
        send(LINT)
    (comment,) = world.github.comments
    assert comment["on"] == sha and "git apply" in comment["body"]


def test_a_job_for_an_outdated_push_leaves_the_newer_fix_alone(world, send):
    world.github.close_pull(world.pull)
    old, new = world.github.tip("feature"), world.commit({"README.md": "Hello\n"})
    world.event("push", {}, "refs/heads/feature", new)
    send(LINT)
    pull = dict(world.fix_pull())
    world.event("push", {}, "refs/heads/feature", old)

    send(unhealed(LINT))

    assert world.fix_pull() == pull and world.github.tip(pull["head"]["ref"])
    places = [(each["on"], "not fixed" in each["body"]) for each in world.github.comments]
    assert places == [(new, False), (old, True)]


def test_an_outdated_run_retracts_its_pending_comment_and_nothing_else(world, jobs):
    with jobs.branch_state() as state:
        pending_comment = PendingComment(state, Redactor())
        pending_comment.announce(UNIT)
        world.synchronize({"README.md": "Hello\n"})
        (lint,) = jobs.send(LINT)
        with pytest.raises(HeadMoved, match="has moved on"):
            Delivery(state, [UNIT], Deliver.PR, Redactor()).send()
        pending_comment.retract(lambda name: True, "the run ended")
    (comment,) = world.github.comments
    assert "on its way" not in comment["body"] and lint.pr_url in comment["body"]
    assert "| `lint` | fixed |" in comment["body"] and "no newer result yet" in comment["body"]


@pytest.mark.parametrize("is_a_rerun", [True, False])
def test_a_pending_check_keeps_its_earlier_fix_only_on_the_same_head(world, jobs, is_a_rerun):
    jobs.send(LINT)
    if not is_a_rerun:
        world.synchronize({"README.md": "Hello\n"})
    with jobs.branch_state() as state:
        PendingComment(state, Redactor()).announce(unhealed(LINT))
        entry = state.entries()[LINT.name.key]
    assert entry.has_commit == bool(entry.in_the_pull.heading) == is_a_rerun
    assert "on its way" in world.github.comments[0]["body"]


def test_a_locked_conversation_is_named_with_the_address_of_the_fix(world, send):
    world.github.locked.add(1)
    with pytest.raises(DeliveryError, match="unlock it") as error:
        send(LINT)
    assert world.fix_pull()["html_url"] in str(error.value) and "write" not in str(error.value)


def test_a_rejected_push_names_the_remedy_and_the_comment_has_the_patch(world, send):
    before_each_push(world, "echo 'protected ref' >&2; exit 1")
    with pytest.raises(DeliveryError, match="contents: write"):
        send(LINT)
    assert world.github.fix_pulls == [] and "git apply" in world.github.comments[0]["body"]


def test_a_forks_token_that_cannot_write_is_pointed_to_publish(world):
    world.commit({"charmcraft.yaml": "name: ports-k8s\n"})
    world.pull_request({"a.py": "a=1\n"}, fork="someone/charms")
    world.github.read_only = True
    with pytest.raises(DeliveryError, match=r"from a fork.*`parrot publish`"):
        Jobs(world).send(LINT)
    assert world.github.fix_pulls == []


def test_a_check_that_could_not_be_set_up_blames_nobody_and_withdraws_no_fix(world, send):
    not_set_up = {"obstacle": Obstacle.SET_UP, "obstacle_reason": "terraform is not on PATH"}
    send(LINT)
    send(*(replace(unhealed(each), fault=Fault.BASE, **not_set_up) for each in (LINT, UNIT)))
    body = world.github.comments[0]["body"]
    assert "| `unit` | could not be set up |" in body and "terraform is not on PATH" in body
    assert "on the base" not in body
    assert "| `lint` | fixed |" in body and world.fix_pull()["state"] == "open"
