"""Delivery to a real Gitea server, from a red PR to the merge of its one fix PR."""

import itertools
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
NAMES = ["alpha", "beta", "gamma"]
NUMBERS = itertools.count()
WORKFLOW = "on: pull_request\njobs:\n  lint:\n    runs-on: test\n    steps: [{run: 'true'}]\n"


class Project:
    """A repository on the server, with a PR from `feature`."""

    def __init__(self, world, server, name):
        self.world, self.server, self.repository = world, server, f"acme/{name}"
        self.url = f"{server.url}/{self.repository}.git"
        self._with_a_token = self.url.replace("://", f"://acme:{server.token}@")
        server.api("POST", "user/repos", {"name": name, "private": True})
        world.git("remote", "set-url", "origin", self._with_a_token)
        world.add_charms(NAMES, {"tox.ini": world.one_command_ini("ruff format --check src")})
        world.commit({}, root_files={".gitignore": IGNORED, ".gitea/workflows/ci.yaml": WORKFLOW})
        world.git("checkout", "-q", "-b", "feature")

    def api(self, method, path, body=None, token=None):
        return self.server.api(method, f"repos/{self.repository}/{path}", body, token)

    def forge(self, token=None):
        return Host(self.server.url, self.repository, True, token or self.server.token).connect()

    def open_the_pr(self, files):
        self.world.commit({}, root_files=files)
        wait_for(lambda: len(self.api("GET", "branches") or []) == 2)
        self.api("POST", "pulls", {"head": "feature", "base": "main", "title": "feat: more"})

    def check_out(self, branch="feature"):
        """Make a job's checkout, and return its variables."""
        world = self.world
        if branch == "feature":
            head = world.git("ls-remote", "origin", "refs/heads/feature", cwd=world.author)
            wait_for(lambda: self.api("GET", "pulls/1")["head"]["sha"] == head.split()[0])
        world.checkout = world.folder / f"job-{len(list(world.folder.iterdir()))}"
        clone = ("clone", "-q", "--depth=1", "-b", branch, self._with_a_token, world.checkout)
        world.git(*clone, cwd=world.folder)
        world.git("remote", "set-url", "origin", self.url)
        event = world.checkout.with_suffix(".json")
        event.write_text(json.dumps({"pull_request": self.api("GET", "pulls/1")}))
        return {
            "GITEA_ACTIONS": "true",
            "GITHUB_ACTIONS": "true",
            "GITHUB_SERVER_URL": self.server.url,
            "GITHUB_REPOSITORY": self.repository,
            "GITHUB_EVENT_PATH": str(event),
            "GITHUB_TOKEN": self.server.token,
        }

    def job(self, *args, branch="feature", **variables):
        return self.world.parrot(*args, env=self.check_out(branch) | variables)

    @property
    def comments(self):
        return [each["body"] for each in self.api("GET", "issues/1/comments")]


@pytest.fixture(scope="module")
def server():
    with gitea() as server:
        yield server


@pytest.fixture
def project(new_world, server):
    """Each has a new name, since a repository that takes a deleted one's may list no branches."""
    return Project(new_world(charm_dir="charms/alpha"), server, f"charms-{next(NUMBERS)}")


def test_racing_jobs_make_one_pr_whose_merge_turns_every_check_green(project):
    world, api = project.world, project.api
    project.open_the_pr(charms.in_each(NAMES, charms.BAD_FORMAT))
    spy = f'#!/bin/sh\necho "$@" >>{world.folder}/arguments\nexec {shutil.which("git")} "$@"\n'
    write_files(world.folder, {"bin/git": spy})
    (world.folder / "bin/git").chmod(0o755)
    spied = {"PATH": f"{world.folder}/bin:{world.env['PATH']}"}
    jobs = []
    for name in NAMES:
        variables = project.check_out() | spied
        args = "lint", "--charm-path", f"charms/{name}"
        jobs.append(world.start(*args, env=variables, preloaded=True))
    urls = {job.finish().report["pr_url"] for job in jobs}
    assert urls == {f"{project.server.url}/{project.repository}/pulls/2"}
    wait_for(lambda: len(api("GET", "pulls/2/commits")) == 3)
    (comment,) = project.comments
    assert "Parrot fixed 3 of 3" in comment

    world.commit({"src/more.py": "x=1\n"})
    assert {project.job("fix").report["pr_url"]} == urls
    (comment,) = project.comments
    assert "src/more.py" in comment

    wait_for(lambda: project.server.merge(project.repository, 2))

    assert project.job("fix").outcome == (0, "passed") and "Resolved" in project.comments[0]
    world.git("pull", "-q", "origin", "feature", cwd=world.author)
    world.commit(charms.BAD_FORMAT)
    assert project.job("lint", "--deliver", "suggest").report["pr_url"].endswith("/pulls/3")
    world.commit({"src/charm.py": charms.SOURCE})
    assert project.job("tidy", "--all").code == 0
    assert api("GET", "pulls/3")["state"] == "closed" and "Resolved" in project.comments[0]
    stats = json.loads(project.job("rules", "stats", "--json", "--repo", project.repository).stdout)
    assert stats["pull_requests"]["rules"] == [
        {"rule": "ruff_autofix", "merged": 1, "closed": 0, "overtaken": 1, "open": 0}
    ]
    arguments = (world.folder / "arguments").read_text()
    assert "push" in arguments
    assert project.server.token not in arguments and "AUTHORIZATION" not in arguments


def test_a_jobs_own_token_and_what_people_say(project):
    server, api = project.server, project.api
    project.open_the_pr(charms.in_each(["alpha"], charms.BAD_FORMAT))
    task = server.next_task(project.repository)
    own = {"GITHUB_TOKEN": task["token"], "GITHUB_RUN_NUMBER": task["run_number"]}

    ran = project.job("lint", **own)
    assert ran.outcome == (1, "healed") and "create a token for a user" in ran.stderr
    assert "git apply" in project.comments[0] and "/actions/runs/1)" in project.comments[0]
    assert (
        "create a token for a user"
        in project.job("check", "--charm-path", "charms/alpha", **own).stdout
    )

    reader = server.add_user("reader")
    api("PUT", "collaborators/reader", {"permission": "read"})
    api("POST", "issues/1/comments", {"body": "/parrot skip"}, token=reader)
    assert project.job("lint").report["pr_url"].endswith("/pulls/2")

    api("PATCH", "pulls/2", {"state": "closed"})
    project.world.commit({"README.md": "Hello\n"})
    assert "pull request 2, was closed" in project.job("lint").report["left_alone"]

    api("POST", "issues/1/comments", {"body": "/parrot try again"})
    assert project.job("lint").report["pr_url"].endswith("/pulls/3")

    readers_view = project.forge(reader)
    assert readers_view.can_write({"user": {"login": "acme"}}), "the owner, with no need to ask"
    assert not readers_view.can_write({"user": {"login": "other"}})


def test_simultaneous_edits_of_one_text_all_get_through(project):
    project.open_the_pr({"README.md": "Hello\n"})
    forge = project.forge()
    comment = forge.call("POST", "issues/1/comments", {"body": "first"})
    for path in ("pulls/1", f"issues/comments/{comment['id']}"):
        bodies = [{"body": f"edit {number}"} for number in range(12)]
        side_by_side(partial(forge.call, "PATCH", path), bodies)
        assert forge.call("GET", path)["body"].startswith("edit ")


def test_a_fix_pr_that_a_merge_retargets_at_main_is_closed(project):
    world, api = project.world, project.api
    project.open_the_pr(charms.in_each(["alpha"], charms.BAD_FORMAT))
    project.job("lint")
    forge = project.forge()
    api("POST", "tags", {"tag_name": "v/1", "target": "feature", "message": "annotated"})
    assert forge.tagged_commit("v/1") == world.git("rev-parse", "HEAD")
    assert forge.tagged_commit("feature") is None

    wait_for(lambda: project.server.merge(project.repository, 1))
    wait_for(lambda: api("GET", "pulls/2")["base"]["ref"] == "main")

    assert project.job("tidy", "--all", branch="main").code == 0
    assert api("GET", "pulls/2")["state"] == "closed"
