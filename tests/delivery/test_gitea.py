"""Delivery to a real Gitea server, from a red PR to the merge of its one fix PR."""

import json
import shutil
from functools import partial

import pytest

from parrot._base.process import side_by_side
from parrot._delivery.hosts import Host
from support import charms
from support.servers import gitea
from support.world import IGNORED, wait_for, write_files

pytestmark = pytest.mark.matrix
REPO = "repos/acme/charms"
NAMES = ["alpha", "beta", "gamma"]
WORKFLOW = "on: pull_request\njobs:\n  lint:\n    runs-on: test\n    steps: [{run: 'true'}]\n"


class Project:
    """A repository on the server, with a PR from `feature`."""

    def __init__(self, world, server):
        self.world, self.server, self.api = world, server, server.api
        self.url = f"{server.url}/acme/charms.git"
        self._with_a_token = self.url.replace("://", f"://acme:{server.token}@")
        server.api("POST", "user/repos", {"name": "charms", "private": True})
        world.git("remote", "set-url", "origin", self._with_a_token)
        world.add_charms(NAMES, {"tox.ini": world.one_command_ini("ruff format --check src")})
        world.commit({}, root_files={".gitignore": IGNORED, ".gitea/workflows/ci.yaml": WORKFLOW})
        world.git("checkout", "-q", "-b", "feature")
        spy = f'#!/bin/sh\necho "$@" >>{world.folder}/arguments\nexec {shutil.which("git")} "$@"\n'
        write_files(world.folder, {"bin/git": spy})
        (world.folder / "bin/git").chmod(0o755)

    def open_the_pr(self, files):
        self.world.commit({}, root_files=files)
        wait_for(lambda: len(self.api("GET", f"{REPO}/branches") or []) == 2)
        self.api(
            "POST", f"{REPO}/pulls", {"head": "feature", "base": "main", "title": "feat: more"}
        )

    def start(self, *args, branch="feature", **variables):
        world = self.world
        if branch == "feature":
            head = world.git("ls-remote", "origin", "refs/heads/feature", cwd=world.author)
            wait_for(lambda: self.api("GET", f"{REPO}/pulls/1")["head"]["sha"] == head.split()[0])
        world.checkout = world.folder / f"job-{len(list(world.folder.iterdir()))}"
        clone = ("clone", "-q", "--depth=1", "-b", branch, self._with_a_token, world.checkout)
        world.git(*clone, cwd=world.folder)
        world.git("remote", "set-url", "origin", self.url)
        event = world.checkout.with_suffix(".json")
        event.write_text(json.dumps({"pull_request": self.api("GET", f"{REPO}/pulls/1")}))
        usual = {
            "GITEA_ACTIONS": "true",
            "GITHUB_ACTIONS": "true",
            "GITHUB_SERVER_URL": self.server.url,
            "GITHUB_REPOSITORY": "acme/charms",
            "GITHUB_EVENT_PATH": str(event),
            "GITHUB_TOKEN": self.server.token,
            "PATH": f"{world.folder}/bin:{world.env['PATH']}",
        }
        return world.start(*args, env=usual | variables)

    def job(self, *args, **variables):
        return self.start(*args, **variables).finish()

    @property
    def comments(self):
        return [each["body"] for each in self.api("GET", f"{REPO}/issues/1/comments")]


@pytest.fixture
def project(new_world):
    """On a new server, since a repository that takes a deleted one's name may list no branches."""
    with gitea() as server:
        yield Project(new_world(charm_dir="charms/alpha"), server)


def test_racing_jobs_make_one_pr_whose_merge_turns_every_check_green(project):
    world, api = project.world, project.api
    project.open_the_pr(charms.in_each(NAMES, charms.BAD_FORMAT))
    jobs = [project.start("lint", "--charm-path", f"charms/{name}") for name in NAMES]
    urls = {job.finish().report["pr_url"] for job in jobs}
    assert urls == {f"{project.server.url}/acme/charms/pulls/2"}
    wait_for(lambda: len(api("GET", f"{REPO}/pulls/2/commits")) == 3)
    (comment,) = project.comments
    assert "Parrot fixed 3 of 3" in comment

    world.commit({"src/more.py": "x=1\n"})
    assert {project.job("fix").report["pr_url"]} == urls
    (comment,) = project.comments
    assert "src/more.py" in comment

    wait_for(lambda: project.server.merge("acme/charms", 2))

    assert project.job("fix").outcome == (0, "passed") and "Resolved" in project.comments[0]
    world.git("pull", "-q", "origin", "feature", cwd=world.author)
    world.commit(charms.BAD_FORMAT)
    assert project.job("lint", "--deliver", "suggest").report["pr_url"].endswith("/pulls/3")
    world.commit({"src/charm.py": charms.SOURCE})
    assert project.job("tidy", "--all").code == 0
    assert api("GET", f"{REPO}/pulls/3")["state"] == "closed" and "Resolved" in project.comments[0]
    stats = json.loads(project.job("rules", "stats", "--json", "--repo", "acme/charms").stdout)
    assert stats["pull_requests"]["rules"] == [
        {"rule": "ruff_autofix", "merged": 1, "closed": 0, "overtaken": 1, "open": 0}
    ]
    arguments = (world.folder / "arguments").read_text()
    assert "push" in arguments
    assert project.server.token not in arguments and "AUTHORIZATION" not in arguments


def test_a_jobs_own_token_and_what_people_say(project):
    server, api = project.server, project.api
    project.open_the_pr(charms.in_each(["alpha"], charms.BAD_FORMAT))
    task = server.next_task("acme/charms")
    own = {"GITHUB_TOKEN": task["token"], "GITHUB_RUN_NUMBER": task["run_number"]}

    ran = project.job("lint", **own)
    assert ran.outcome == (1, "healed") and "create a token for a user" in ran.stderr
    assert "git apply" in project.comments[0] and "/actions/runs/1)" in project.comments[0]
    assert (
        "create a token for a user"
        in project.job("check", "--charm-path", "charms/alpha", **own).stdout
    )

    reader = server.add_user("reader")
    api("PUT", f"{REPO}/collaborators/reader", {"permission": "read"})
    api("POST", f"{REPO}/issues/1/comments", {"body": "/parrot skip"}, token=reader)
    assert project.job("lint").report["pr_url"].endswith("/pulls/2")

    api("PATCH", f"{REPO}/pulls/2", {"state": "closed"})
    project.world.commit({"README.md": "Hello\n"})
    assert "pull request 2, was closed" in project.job("lint").report["left_alone"]

    api("POST", f"{REPO}/issues/1/comments", {"body": "/parrot try again"})
    assert project.job("lint").report["pr_url"].endswith("/pulls/3")

    readers_view = Host(server.url, "acme/charms", True, reader).connect()
    assert readers_view.can_write({"user": {"login": "acme"}}), "the owner, with no need to ask"
    assert not readers_view.can_write({"user": {"login": "other"}})


def test_simultaneous_edits_of_one_text_all_get_through(project):
    project.open_the_pr({"README.md": "Hello\n"})
    forge = Host(project.server.url, "acme/charms", True, project.server.token).connect()
    comment = forge.call("POST", "issues/1/comments", {"body": "first"})
    for path in ("pulls/1", f"issues/comments/{comment['id']}"):
        bodies = [{"body": f"edit {number}"} for number in range(12)]
        side_by_side(partial(forge.call, "PATCH", path), bodies)
        assert forge.call("GET", path)["body"].startswith("edit ")


def test_a_fix_pr_that_a_merge_retargets_at_main_is_closed(project):
    world, api = project.world, project.api
    project.open_the_pr(charms.in_each(["alpha"], charms.BAD_FORMAT))
    project.job("lint")
    forge = Host(project.server.url, "acme/charms", True, project.server.token).connect()
    api("POST", f"{REPO}/tags", {"tag_name": "v/1", "target": "feature", "message": "annotated"})
    assert forge.tagged_commit("v/1") == world.git("rev-parse", "HEAD")
    assert forge.tagged_commit("feature") is None

    wait_for(lambda: project.server.merge("acme/charms", 1))
    wait_for(lambda: api("GET", f"{REPO}/pulls/2")["base"]["ref"] == "main")

    assert project.job("tidy", "--all", branch="main").code == 0
    assert api("GET", f"{REPO}/pulls/2")["state"] == "closed"
