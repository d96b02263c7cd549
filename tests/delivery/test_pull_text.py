"""Opening a PR, and rewriting only parrot's part of it."""

import pytest

from parrot._delivery.forge import DeliveryError
from parrot._delivery.pull_text import open_or_update_pull, read_offer
from support.github import MAINTAINER


@pytest.fixture
def write(world, jobs, forge):
    """Return a function that writes the text of a PR from `main` into `feature`."""
    return lambda text: open_or_update_pull(forge, "main", "feature", f"fix: {text}", text)


def test_what_people_write_in_the_pr_is_kept(world, write):
    write("first")
    pull = world.fix_pull()
    write("second")
    assert pull["title"] == "fix: second" and "first" not in pull["body"]

    pull["title"] = "style: my title"
    pull["body"] = f"Read this.\n\n{pull['body']}\nAnd this.".replace("\n", "\r\n")
    write("third")
    assert pull["title"] == "style: my title" and "second" not in pull["body"]
    assert pull["body"].startswith("Read this.\n\nthird") and pull["body"].endswith("And this.")

    pull["body"] = pull["body"].replace("third", "3rd")
    write("fourth")
    assert "3rd" in pull["body"] and pull["body"].count("fourth") == 1


def test_a_pr_that_a_person_opened_keeps_their_title_and_words(world, write):
    pull = world.github.open_pull("main", "feature", title="Mine", body="Words.", user=MAINTAINER)
    assert write("first") == pull["html_url"]
    assert pull["title"] == "Mine" and pull["body"].startswith("Words.\n\nfirst")


def test_a_pr_that_another_job_opens_at_the_same_moment_is_used(world, write):
    def open_first(method, path):
        if method == "POST":
            world.github.open_pull("main", "feature", title="Theirs")

    world.github.interceptors.append(open_first)
    assert write("first") == world.fix_pull()["html_url"]


def test_the_setting_that_forbids_actions_to_open_prs_is_named(world, write):
    world.github.may_create_pulls = False
    with pytest.raises(DeliveryError, match="Allow GitHub Actions to create"):
        write("first")


@pytest.mark.parametrize(
    ("answer", "message"),
    [(None, "empty or unexpected"), ([], "empty or unexpected"), ({}, "lacks `html_url`")],
)
def test_a_201_without_the_pr_in_it_is_outlasted_or_named(world, write, answer, message):
    def forget(created):
        del world.github.pulls[1:]
        return answer

    world.github.garble = lambda created: answer
    assert write("first") == world.fix_pull()["html_url"]

    world.github.garble = forget
    forget(None)
    with pytest.raises(DeliveryError, match=message):
        write("first")


@pytest.mark.parametrize("marker", ["{", "{}", '{"checks":[]}', '{"checks":{"a":1}}'])
def test_an_offer_marker_that_someone_has_broken_counts_as_none(marker):
    assert read_offer({"body": f"<!-- parrot-offer {marker} -->"}) is None
