"""The REST client: paging, retries, rate limits, and the remedies in its errors."""

from dataclasses import replace

import pytest

from parrot._delivery.forge import DeliveryError
from parrot._delivery.hosts import Host
from support.github import STRANGER, Reply


@pytest.mark.parametrize(
    ("url", "server", "token"),
    [
        ("git@github.com:a/b.git", "https://github.com", "t"),
        ("https://user:pw@github.com/a/b", "https://github.com", "t"),
        ("https://example.com:8443/a/b.git/", "https://example.com:8443", ""),
    ],
)
def test_a_remote_gives_the_repository_and_the_token_stays_with_its_server(url, server, token):
    assert Host.from_environment({"GITHUB_TOKEN": "t"}).at(url) == Host(server, "a/b", False, token)


def test_a_remote_that_is_a_folder_is_not_taken_for_a_forge():
    with pytest.raises(DeliveryError, match="not on a forge"):
        Host.from_environment({}).at("file:///srv/a/b.git")


def test_a_long_list_is_read_to_its_end(world, forge):
    for number in range(230):
        world.github.add_comment(1, str(number), STRANGER)
    assert [int(each["body"]) for each in forge.pages("issues/1/comments")] == list(range(230))


def answer_with(world, *replies):
    """Have the forge give these replies first."""
    waiting = list(replies)

    def intercept(method, path):
        if waiting:
            raise waiting.pop(0)

    world.github.interceptors.append(intercept)


def test_a_short_rate_limit_and_a_500_are_waited_out(world, forge, mocker, capsys):
    time = mocker.patch("parrot._delivery.forge.time")
    time.time.return_value = 1000
    answer_with(
        world,
        Reply(403, "You have exceeded a secondary rate limit", {"Retry-After": "7"}),
        Reply(403, "Used up", {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "1009"}),
        Reply(429, "Slow down"),
        Reply(500, "Server Error"),
    )
    assert forge.call("GET", "")["default_branch"] == "main"
    assert [call.args[0] for call in time.sleep.call_args_list] == [7, 9, 60, 0]
    assert "rate limit" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("replies", "remedy"),
    [
        ([Reply(429, "Slow down", {"Retry-After": "3000"})], "rate limit lasts 3000 s"),
        ([Reply(500, "Server Error")] * 3, "answered 500.*rerun the job"),
        ([Reply(401, "Bad credentials")], "check that the token is valid"),
        ([Reply(403, "Resource not accessible")], "pull-requests: write"),
    ],
)
def test_a_failed_request_names_its_remedy(world, forge, replies, remedy):
    answer_with(world, *replies)
    with pytest.raises(DeliveryError, match=remedy):
        forge.call("GET", "")
    assert len(world.github.requests) == len(replies)


@pytest.mark.parametrize("is_gitea", [False, True])
def test_a_missing_token_is_named(world, forge, is_gitea):
    host = replace(Host.from_environment({}), server="http://127.0.0.1:9", is_gitea=is_gitea)
    with pytest.raises(DeliveryError, match=r"there is no token; set .*GITHUB_TOKEN"):
        host.connect().call("GET", "")
