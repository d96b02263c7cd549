"""The stand-in for gh answers as the real one does, in all that parrot reads."""

import json
import subprocess

import pytest

from support.actions import Job
from support.github import TOKEN

pytestmark = pytest.mark.matrix


def gh_api(world, method, path, token, body):
    argv = ["gh", "api", "--include", "--method", method, path]
    if body:
        (world.folder / "body.json").write_text(json.dumps(body))
        argv += ["--input", world.folder / "body.json"]
    env = world.env | {"GH_TOKEN": token, "GH_NO_UPDATE_NOTIFIER": "1"}
    done = subprocess.run(argv, env=env, capture_output=True, text=True)
    head, _, text = done.stdout.partition("\n\n")
    has_a_link = "\nLink: " in head
    return done.returncode, head.split()[1:2], has_a_link, text.strip()


@pytest.mark.parametrize(
    ("method", "path", "token", "body", "code"),
    [
        ("GET", "repos/acme/charms/issues/1/comments?per_page=1", TOKEN, None, 0),
        ("PATCH", "repos/acme/charms/issues/comments/1", TOKEN, {"body": "é\n"}, 0),
        ("DELETE", "repos/acme/charms/issues/comments/2", TOKEN, None, 0),
        ("POST", "graphql", TOKEN, {"query": "{viewer{login}}"}, 0),
        ("GET", "repos/acme/charms/actions/jobs/1/logs", TOKEN, None, 0),
        ("GET", "repos/acme/charms/actions/jobs/2/logs", TOKEN, None, 1),
        ("GET", "repos/acme/other", TOKEN, None, 1),
        ("GET", "repos/acme/charms", "wrong", None, 1),
        ("GET", "repos/acme/charms", "", None, 4),
    ],
)
def test_the_stand_in_answers_as_the_real_gh(new_world, method, path, token, body, code):
    answers = []
    for world in (new_world(), new_world().use_real_gh()):
        world.github.add_comment(1, "first")
        world.github.add_comment(1, "second")
        world.github.actions.add([Job("plain", log=b"a\n", id=1), Job("red", log=b"\x1b[m", id=2)])
        answers.append(gh_api(world, method, path, token, body))
    assert answers[0] == answers[1] and answers[0][0] == code
