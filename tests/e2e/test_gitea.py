"""The whole promise on a real server: red PR, fix PR, merge, green."""

import json
import shutil
import urllib.error

from support import charms
from support.servers import gitea
from support.world import wait_for, write_files

REPO = "repos/acme/charms"


def merged(server, number):
    try:
        server.api(
            "POST",
            f"{REPO}/pulls/{number}/merge",
            {"Do": "merge", "delete_branch_after_merge": True},
        )
    except urllib.error.HTTPError as error:
        error.close()
        assert error.code == 405, "which means that Gitea is still checking the PR"
        return False
    return True


def test_a_red_pr_is_green_once_its_fix_pr_is_merged(world):
    with gitea() as server:
        server.api("POST", "user/repos", {"name": "charms", "private": True})
        url = f"{server.url}/acme/charms.git"
        world.git("remote", "set-url", "origin", url.replace("://", f"://acme:{server.token}@"))
        world.seed().git("checkout", "-q", "-b", "feature")
        spy = f'#!/bin/sh\necho "$@" >>{world.folder}/arguments\nexec {shutil.which("git")} "$@"\n'
        write_files(world.folder, {"bin/git": spy})
        (world.folder / "bin/git").chmod(0o755)

        def job(*args):
            head = world.git("ls-remote", "origin", "refs/heads/feature", cwd=world.author).split()[
                0
            ]
            wait_for(lambda: server.api("GET", f"{REPO}/pulls/1")["head"]["sha"] == head)
            world.checkout = (
                world.folder / f"job-{head}-{args[0]}-{len(list(world.folder.iterdir()))}"
            )
            world.git(
                "clone",
                "-q",
                "--depth=1",
                "-b",
                "feature",
                world.git("remote", "get-url", "origin", cwd=world.author),
                world.checkout,
                cwd=world.folder,
            )
            world.git("remote", "set-url", "origin", url)
            write_files(
                world.folder,
                {"event.json": json.dumps({"pull_request": server.api("GET", f"{REPO}/pulls/1")})},
            )
            variables = {
                "GITEA_ACTIONS": "true",
                "GITHUB_ACTIONS": "true",
                "GITHUB_SERVER_URL": server.url,
                "GITHUB_REPOSITORY": "acme/charms",
                "GITHUB_EVENT_PATH": str(world.folder / "event.json"),
                "GITHUB_TOKEN": server.token,
                "PATH": f"{world.folder}/bin:{world.env['PATH']}",
            }
            return world.parrot(*args, env=variables)

        world.commit(charms.UNUSED_IMPORT)
        wait_for(lambda: len(server.api("GET", f"{REPO}/branches") or []) == 2)
        server.api(
            "POST", f"{REPO}/pulls", {"head": "feature", "base": "main", "title": "feat: more"}
        )
        assert job("lint").report["pr_url"] == f"{server.url}/acme/charms/pulls/2"
        world.commit({"src/more.py": "x=1\n"})
        assert job("lint").report["pr_url"] == f"{server.url}/acme/charms/pulls/2"
        (comment,) = server.api("GET", f"{REPO}/issues/1/comments")
        assert "src/more.py" in comment["body"]

        wait_for(lambda: merged(server, 2))

        assert job("lint").outcome == (0, "passed")
        world.git("pull", "-q", "origin", "feature", cwd=world.author)
        world.commit(charms.BAD_FORMAT)
        assert job("lint").report["pr_url"].endswith("/pulls/3")
        world.commit({"src/charm.py": charms.SOURCE})
        assert job("tidy", "lint", "--charm-path", world.charm_dir).code == 0
        assert server.api("GET", f"{REPO}/pulls/3")["state"] == "closed"
        assert "Resolved" in server.api("GET", f"{REPO}/issues/1/comments")[0]["body"]
        arguments = (world.folder / "arguments").read_text()
        assert (
            "push" in arguments
            and server.token not in arguments
            and "AUTHORIZATION" not in arguments
        )
