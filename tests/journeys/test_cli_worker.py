"""`parrot queue` and `parrot worker`, with a real PostgreSQL."""

import json
import os
import pwd
import shutil
import signal
import sys
from pathlib import Path

import psutil
import psycopg
import pytest

from support import charms
from support.github import MAINTAINER, TOKEN, Reply
from support.model import HANG, KEY, done, edit
from support.servers import Postgres, gitea, others_can_reach, postgres
from support.toolshed import ROOT
from support.world import wait_for, write_files

pytestmark = pytest.mark.matrix
FIX = edit("src/charm.py", "math.floor", "math.ceil")
ON_GITHUB = "https://github.com/acme/charms"
AS_MYSELF = ("--user", pwd.getpwuid(os.geteuid()).pw_name)


def as_another_user(world):
    """The flags for a worker, and whether it then heals as someone else."""
    if os.geteuid() or not all(map(others_can_reach, (sys.executable, ROOT / "x"))):
        return AS_MYSELF, False
    for folder in world.folder.parents:  # pytest keeps its folders private
        if folder.stat().st_mode & 0o777 == 0o700 and folder != Path.home():
            folder.chmod(0o711)
    return ((), True) if others_can_reach(world.folder) else (AS_MYSELF, False)


def rows(url, columns="*"):
    with psycopg.connect(url) as connection:
        return connection.execute(f"SELECT {columns} FROM failure_reports ORDER BY id").fetchall()


def shown(world, number):
    return json.loads(world.parrot("queue", "show", number, "--json").stdout)


def only(world, env, command):
    return {"tox.ini": world.one_command_ini(command).replace(":lint]", f":{env}]")}


@pytest.fixture
def fleet(world, database_url):
    world.env["PARROT_DATABASE_URL"] = database_url
    return world


def test_two_red_repositories_become_merged_prs_despite_a_kill_and_a_restart(new_world, model):
    with gitea() as forge, postgres() as server:
        url, api = server.new_database(), forge.api
        worlds = {name: new_world(charm_dir=".") for name in ("one", "two")}
        world = worlds["one"].confine()
        lint, unit = only(world, "lint", "ruff check src"), only(world, "unit", "pytest tests/unit")
        for name, each in worlds.items():
            api("POST", "user/repos", {"name": name, "private": True})
            remote = f"{forge.url}/acme/{name}.git".replace("://", f"://acme:{forge.token}@")
            each.git("remote", "set-url", "origin", remote)
        world.seed(unit | charms.LOGIC_BUG)
        worlds["two"].seed(lint).git("checkout", "-q", "-b", "feature")
        head = worlds["two"].commit(charms.UNUSED_IMPORT)
        wait_for(lambda: len(api("GET", "repos/acme/two/branches") or []) == 2)
        api("POST", "repos/acme/two/pulls", {"head": "feature", "base": "main", "title": "more"})
        api("POST", f"repos/acme/two/statuses/{head}", {"state": "failure", "context": "ci"})
        spy = f'#!/bin/sh\necho "$@" >>{world.folder}/arguments\nexec {shutil.which("git")} "$@"\n'
        write_files(world.folder, {"bin/git": spy, "arguments": ""})
        for name in ("bin/git", "arguments"):
            (world.folder / name).chmod(0o777)
        world.env |= model.variables("openai-chat") | {
            "PARROT_DATABASE_URL": url,
            "PARROT_FORGE_URL": forge.url,
            "GITEA_TOKEN": forge.token,
            "PARROT_ALLOWED_REPOS": f"{forge.url}/acme/*",
            "PARROT_WORKER_LEASE": "4",
            "PATH": f"{world.folder}/bin:{world.env['PATH']}",
        }
        assert world.parrot("queue", "add", f"{forge.url}/acme/one.git").code == 0
        assert (
            "report 2" in world.parrot("queue", "add", f"{forge.url}/acme/two", "--red-prs").stdout
        )
        user, is_another = as_another_user(world)

        model.script(HANG)
        doomed = world.start("worker", "--deliver", "pr", *user)
        wait_for(lambda: model.requests or doomed.process.poll() is not None)
        children = psutil.Process(doomed.process.pid).children()
        (fixing,) = (child for child in children if "-m" in child.cmdline())
        healers = [fixing, *fixing.children(recursive=True)]
        for healer in healers:
            assert healer.uids().real == (65534 if is_another else os.geteuid())
            assert not any(s in str(healer.environ()) for s in (forge.token, Postgres.PASSWORD))
        doomed.process.kill()
        said = doomed.finish().stderr
        wait_for(lambda: not any(h.is_running() and h.status() != "zombie" for h in healers))

        model.script(lambda _: server.stop() or FIX, done())
        survivor = world.start("worker", "--once", "--deliver", "pr", *user)
        wait_for(lambda: "waiting for it" in survivor.said or survivor.process.poll() is not None)
        server.start()
        ran = survivor.finish()

        assert ran.code == 0 and "report 1: its worker stopped answering" in ran.stderr
        assert rows(url, "status, attempts, llm_calls") == [("resolved", 2, 2), ("resolved", 1, 0)]
        assert list((world.folder / "tmp").glob("parrot-worker-*")) == []
        arguments = (world.folder / "arguments").read_text()
        everything = f"{rows(url)} {said} {ran.stderr} {arguments}"
        assert "push" in arguments and "AUTHORIZATION" not in arguments
        assert not any(secret in everything for secret in (forge.token, Postgres.PASSWORD, KEY))
        assert len(api("GET", "repos/acme/two/issues/1/comments")) == 1
        for (name, each), (pr_url,) in zip(worlds.items(), rows(url, "pr_url"), strict=True):
            pulls = api("GET", f"repos/acme/{name}/pulls?state=all")
            (pull,) = (pull for pull in pulls if pull["head"]["ref"].startswith("parrot-fix-"))
            assert pull["html_url"] == pr_url
            wait_for(lambda name=name, pull=pull: forge.merge(f"acme/{name}", pull["number"]))
            each.git("pull", "-q", "origin", pull["base"]["ref"])
            assert each.tox(each.charm, "unit" if name == "one" else "lint") == 0


def test_by_default_only_a_patch_is_stored_and_no_llm_gets_what_is_green_or_broken(fleet, model):
    world, url = fleet, fleet.env["PARROT_DATABASE_URL"]
    world.env |= model.variables("openai-chat") | {"PARROT_BACKOFF": "2"}
    lint = only(world, "lint", "ruff check src")
    world.seed(lint | charms.UNUSED_IMPORT)
    no_install = lint["tox.ini"] + "commands_pre = false\n"
    for branch, files in (("mended", {"README.md": "x\n"}), ("broken", {"tox.ini": no_install})):
        world.git("checkout", "-q", "-b", branch, "main")
        world.commit(files)
    lines = [f"{world.origin} {branch}" for branch in ("main", "mended", "broken", "absent")]
    write_files(world.folder, {"sweep": "\n".join([*lines, f"{world.folder}/gone", ON_GITHUB])})
    assert (
        "the first `parrot queue`" in world.parrot("check", "--charm-path", world.charm_dir).stdout
    )

    added = world.parrot("queue", "add", "--file", world.folder / "sweep")
    assert added.code == 1 and "no branch, tag or commit called absent" in added.stderr
    assert "already queued as report 1" in world.parrot("queue", "add", "../origin.git").stdout
    world.git("checkout", "-q", "mended")
    world.commit({"src/charm.py": charms.SOURCE})
    refs = world.github.git("for-each-ref")

    assert world.parrot("worker", "--once", *AS_MYSELF).code == 0

    assert rows(url, "status, failure, retry_at IS NOT NULL") == [
        ("resolved", "lint: X imported but unused", False),
        ("already_fixed", "", False),
        ("infra_failed", "lint: set-up", True),
        ("infra_failed", "the clone failed", True),
        ("infra_failed", "a wrong report or setting", False),
    ]
    assert "PARROT_ALLOWED_REPOS" in rows(url, "summary")[4][0]
    assert model.requests == [] and world.github.git("for-each-ref") == refs
    write_files(world.folder, {"fix.patch": world.parrot("queue", "show", 1, "--patch").stdout})
    world.git("checkout", "-q", "main")
    world.git("apply", world.folder / "fix.patch")
    assert (world.charm / "src/charm.py").read_text() == charms.SOURCE
    assert "ruff_autofix" in world.parrot("queue", "show", 1).stdout
    retried = world.parrot("queue", "retry", "--status", "infra_failed", "--json").stdout
    assert [each["status"] for each in json.loads(retried)] == ["open"] * 3


def test_on_github_people_are_heard_and_a_fix_is_paid_for_once_whatever_interrupts_it(fleet, model):
    world, github, url = fleet, fleet.github, fleet.env["PARROT_DATABASE_URL"]
    world.seed(only(world, "unit", "pytest tests/unit"))
    own_variables = dict(world.env)
    head = world.pull_request(charms.LOGIC_BUG)
    world.git("config", "--global", f"url.{world.origin}.insteadOf", ON_GITHUB)
    world.env = own_variables | model.variables("openai-chat")
    world.env |= {"GITHUB_TOKEN": TOKEN, "PARROT_ALLOWED_REPOS": "github.com/acme"}
    github.check_runs[head] = ["success"] * 120 + ["failure"]
    github.open_pull("feature", "main", fork="stranger/charms", sha=head)
    github.add_comment(1, "/parrot keep the docstring", MAINTAINER)
    added = world.parrot("queue", "add", ON_GITHUB, "--red-prs", "--note", "see `math`; $HOME")
    assert "pull request 2 is from a fork" in added.stderr

    model.script(HANG)
    worker = world.start("worker", "--deliver", "pr", *AS_MYSELF)
    wait_for(lambda: model.requests or worker.process.poll() is not None)
    worker.process.send_signal(signal.SIGTERM)
    assert worker.finish().code == 143 and rows(url, "status, attempts") == [("open", 0)]
    assert "keep the docstring" in model.requests[0].text
    assert "see `math`; $HOME" in model.requests[0].text

    def refuse_one_comment(method, path):
        if method == "POST" and path.endswith("/comments"):
            github.interceptors.clear()
            raise Reply(403, "try later")

    github.interceptors.append(refuse_one_comment)
    model.script(FIX, done())
    for _ in range(2):  # the first may end before the report is due again
        world.parrot("worker", "--once", "--deliver", "pr", *AS_MYSELF, env={"PARROT_BACKOFF": "0"})

    report = shown(world, 1)
    assert (report["status"], report["attempts"], report["llm_calls"]) == ("resolved", 2, 2)
    assert "it was not delivered" in report["log"] and "not healed again" in report["log"]
    assert report["pr_url"] == world.fix_pull()["html_url"] and len(github.comments) == 2
    assert len(world.commits_of(world.fix_pull())) == 1

    own = world.parrot("queue", "add", ON_GITHUB, "--pr", world.fix_pull()["number"])
    assert own.code == 2 and "parrot's own" in own.stderr
    again = ("queue", "add", ON_GITHUB, "--ref", "feature")
    assert "`parrot queue retry 1 --ref feature`" in world.parrot(*again).stdout
    github.pulls[0]["state"] = "closed"
    world.parrot("queue", "retry", 1, "--pr", 1)
    world.parrot("worker", "--once", *AS_MYSELF)
    assert rows(url, "status") == [("already_fixed",)]
    assert "queued report 2" in world.parrot(*again).stdout


def test_the_pr_is_told_once_the_last_attempt_could_not_set_its_check_up(fleet, mocker):
    world, github = fleet, fleet.github
    world.seed({"tox.ini": only(world, "lint", "ruff check")["tox.ini"] + "commands_pre = false\n"})
    own_variables = dict(world.env)
    world.pull_request({"README.md": "x\n"})
    world.git("config", "--global", f"url.{world.origin}.insteadOf", ON_GITHUB)
    world.env = own_variables | {"GITHUB_TOKEN": TOKEN, "PARROT_ALLOWED_REPOS": "github.com/acme"}
    world.parrot("queue", "add", ON_GITHUB, "--pr", 1)
    for module in ("claims", "worker"):
        mocker.patch(f"parrot._worker.{module}.MAX_ATTEMPTS", 1)

    world.parrot("worker", "--once", "--deliver", "pr", *AS_MYSELF)

    (comment,) = github.comments
    assert "Parrot could not set up lint" in comment["body"] and "`main`" not in comment["body"]
    assert shown(world, 1)["status"] == "infra_failed"
