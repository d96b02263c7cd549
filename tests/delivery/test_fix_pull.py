"""The fix branch and its PR, from the first fix until it is closed."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from parrot._base.options import Signing
from parrot._delivery.fix_pull import DoesNotFit
from parrot._delivery.forge import DeliveryError
from parrot._report.result import Fault
from parrot._workspace.change import Change, File
from support.deliveries import (
    FILES,
    LINT,
    UNIT,
    before_each_push,
    commit_as_a_person,
    healed,
    passed,
)
from support.github import BOT, MAINTAINER
from support.toolshed import require
from support.world import write_files


def test_fixes_that_were_made_apart_say_so_and_one_that_conflicts_is_left_out(world, send):
    conflicting = healed("static", "b.py", "b: int = 1\n")
    *_, static = send(UNIT, LINT, conflicting)
    pull, (comment,) = world.fix_pull(), world.github.comments
    assert len(world.commits_of(pull)) == 2 and static.pr_url is None
    assert "`lint for ports-k8s` was verified without the fix for `unit for" in pull["body"]
    assert "edits the same lines" in static.notes[0] and "git apply" in comment["body"]

    writes = world.github.writes
    with pytest.raises(DoesNotFit, match="edits the same lines"):
        send(conflicting, all_or_nothing=True)
    assert world.github.writes == writes


@pytest.mark.parametrize("count", [3, pytest.param(8, marks=pytest.mark.matrix)])
def test_racing_jobs_lose_no_commit_and_no_row(world, send, count):
    names = [f"charm-{number}" for number in range(count)]
    head = world.github.tip("feature")

    def job(name):
        fix = (Change(f"{name}/new.py", None, File("100644", b"x = 1\n")),)
        return send(replace(LINT, charm=name, charm_path=name, fix=fix), verify=lambda *_: {})[0]

    with ThreadPoolExecutor(count) as pool:
        urls = {result.pr_url for result in pool.map(job, names)}

    pull, (comment,) = world.fix_pull(), world.github.comments
    assert urls == {pull["html_url"]}
    assert sorted(world.commits_of(pull)) == [f"fix({n}): resolve lint failures" for n in names]
    assert world.github.git("rev-parse", f"{pull['head']['ref']}~{count}") == head
    assert all(f"| `{name}` | `lint` | fixed |" in comment["body"] for name in names)
    assert comment["body"].count("<details>") == pull["body"].count("<details>") == count
    assert pull["title"] == f"fix: make {count} checks of {count} charms pass"
    assert "Not verified together" not in pull["body"]
    assert world.github.writes.count(("POST", "/repos/acme/charms/issues/1/comments")) == 1


def test_a_rerun_pushes_nothing_and_a_new_head_starts_the_branch_afresh(world, send):
    send(LINT)
    branch = world.fix_pull()["head"]["ref"]
    tip = world.github.tip(branch)
    send(LINT)
    assert world.github.tip(branch) == tip

    world.synchronize({"README.md": "Hello\n"})
    send(UNIT)
    assert world.changed_by(world.fix_pull()) == ["b.py"] and len(world.github.comments) == 1
    assert world.github.git("rev-parse", f"{branch}^") == world.github.tip("feature")


def test_a_commit_that_is_no_longer_needed_leaves_and_the_last_closes_the_pr(world, jobs):
    def has_llm_code():
        with jobs.branch_state() as state:
            return state.stack().has_llm_code

    jobs.send(replace(LINT, by_llm=True), UNIT)
    assert has_llm_code()
    jobs.send(passed(LINT))
    pull = world.fix_pull()
    assert world.commits_of(pull) == ["fix(ports-k8s): make the unit tests pass"]
    assert world.changed_by(pull) == ["b.py"] and "`lint`" not in pull["body"]
    assert not has_llm_code()

    jobs.tidy()
    assert pull["state"] == "closed" and world.github.tip(pull["head"]["ref"]) is None
    assert "Resolved" in world.github.comments[0]["body"]

    (again,) = jobs.send(replace(healed("itest", "b.py"), env="", suite="test_b.py"))
    assert again.pr_url == world.github.fix_pulls[1]["html_url"]
    assert has_llm_code(), "an integration test could have forged its report"


def test_a_persons_commit_is_built_on_and_never_overwritten(world, jobs, capsys):
    jobs.send(LINT)
    pull = world.fix_pull()
    branch = pull["head"]["ref"]
    theirs = commit_as_a_person(world, branch)

    jobs.send(UNIT)
    assert world.github.git("rev-parse", f"{branch}^") == theirs
    assert "`lint`" in pull["body"] and "`unit`" in pull["body"]

    tip = world.github.tip(branch)
    world.synchronize({"README.md": "Hello\n"})
    with pytest.raises(DeliveryError, match="will not overwrite"):
        jobs.send(UNIT)
    jobs.tidy(LINT)
    assert "it holds a person's commit" in capsys.readouterr().err
    assert world.github.tip(branch) == tip and pull["state"] == "open"


def test_a_commit_that_lands_during_the_push_is_not_overwritten(world, send):
    def push_first(stack, results):
        world.github.git("update-ref", f"refs/heads/{branch}", "main")
        return {}

    branch = "parrot-fix-feature-71fd070189"
    with pytest.raises(DeliveryError, match="will not overwrite"):
        send(LINT, verify=push_first)
    assert world.github.tip(branch) == world.github.tip("main")
    assert "git apply" in world.github.comments[0]["body"]


def test_a_push_that_times_out_is_retried(world, send):
    before_each_push(
        world,
        "grep -q refs/heads/ && mkdir once || exit 0\n"
        "echo 'Unable to determine if workflow can be created or updated due to timeout'; exit 1",
    )
    assert send(LINT)[0].pr_url and (world.origin / "once").exists()


def test_github_signs_for_a_bot_and_the_signature_survives_a_rebuild(world, send):
    send(LINT, UNIT)
    send(UNIT, signing=Signing(signature=True, sign_off=True))
    send(passed(LINT))
    commit = world.github.git("cat-file", "commit", world.fix_pull()["head"]["ref"])
    assert "\ngpgsig " in commit and "Signed-off-by: github-actions[bot] <41898282+" in commit
    assert "signing" not in world.github.git("for-each-ref")

    world.github.user = MAINTAINER
    with pytest.raises(DeliveryError, match="only for the job's own token or an app's"):
        send(LINT, signing=Signing(signature=True))


@pytest.mark.parametrize(
    "user", [BOT, {"login": "healer[bot]", "type": "Bot", "id": 7}, MAINTAINER]
)
def test_a_commit_is_by_the_tokens_own_account(world, send, user):
    world.github.user = user
    send(LINT)
    login, branch = user["login"], world.fix_pull()["head"]["ref"]
    account = f"{login} <{user['id']}+{login}@users.noreply.github.com>"
    shown = world.github.git("log", "-1", "--format=%an <%ae>%n%cn <%ce>", branch)
    assert shown.splitlines() == [account, account]


@pytest.mark.matrix
def test_a_configured_key_signs_and_a_sign_off_names_the_author(world, send):
    send(LINT, signing=Signing(sign_off=True))
    branch, key = world.fix_pull()["head"]["ref"], world.folder / "key"
    assert world.github.git("log", "-1", "--format=%B", branch).endswith(
        "Signed-off-by: github-actions[bot] <41898282+github-actions[bot]@users.noreply.github.com>"
    )
    subprocess.run([require("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    world.git("config", "gpg.format", "ssh")
    world.git("config", "user.signingkey", key)

    send(UNIT, signing=Signing(signature=True, sign_off=True))

    write_files(
        world.folder, {"signers": f"author@example.com {key.with_suffix('.pub').read_text()}"}
    )
    signers = f"gpg.ssh.allowedSignersFile={world.folder / 'signers'}"
    shown = world.git("-c", signers, "log", "-1", "--format=%G? %ce %B", branch, cwd=world.origin)
    assert shown.startswith("G author@example.com")
    assert shown.endswith("Signed-off-by: Author <author@example.com>")


def test_only_the_newest_commit_withdraws_the_fix_for_a_charm_that_is_gone(world, jobs):
    jobs.send(LINT)
    world.git("mv", "charms/ports", "charms/renamed", cwd=world.author)
    world.commit({})
    jobs.tidy(LINT)
    assert world.fix_pull()["state"] == "open"

    world.synchronize()
    jobs.send()
    assert world.fix_pull()["state"] == "closed"
    assert "its folder is gone" in world.github.comments[0]["body"]


def test_a_fault_of_the_base_links_to_the_fix_pr_that_another_run_opened(world, jobs):
    world.git("push", "-q", "origin", "feature:main", cwd=world.author)
    world.event("push", {}, "refs/heads/main", world.github.tip("main"))
    (on_base,) = jobs.send(LINT)
    world.synchronize(FILES)
    lint, unit = jobs.send(*(replace(each, fault=Fault.BASE) for each in (LINT, UNIT)))
    assert (lint.base_pr_url, unit.base_pr_url) == (on_base.pr_url, None)


def run_the_job_for_the_closed_pr(world, jobs):
    main = world.github.tip("main")
    world.event("pull_request", {"pull_request": world.pull}, "refs/heads/main", main)
    jobs.tidy()


@pytest.mark.parametrize("is_deleted", [False, True])
def test_merging_the_source_closes_its_fix_pr_unless_it_is_protected(world, jobs, is_deleted):
    jobs.send(LINT)
    pull, (comment,) = world.fix_pull(), world.github.comments
    world.github.merge(world.pull)
    if is_deleted:
        world.github.delete_merged_branch(world.pull)
    else:
        world.github.protected.add("feature")
        run_the_job_for_the_closed_pr(world, jobs)
        assert pull["state"] == "open"
        world.github.protected.clear()

    run_the_job_for_the_closed_pr(world, jobs)

    assert pull["state"] == "closed" and world.github.tip(pull["head"]["ref"]) is None
    assert "its fix PR is closed" in comment["body"] and "Merge" not in comment["body"]


def test_any_later_job_closes_a_retargeted_fix_pr_once_and_keeps_a_persons_commit(world, send):
    send(LINT)
    pull = world.fix_pull()
    commit_as_a_person(world, pull["head"]["ref"])
    world.github.merge(world.pull)
    world.github.delete_merged_branch(world.pull)
    assert (pull["state"], pull["base"]["ref"]) == ("open", "main")
    world.event("push", {}, "refs/heads/main", world.github.tip("main"))

    send(passed(LINT))
    assert pull["state"] == "closed" and world.github.tip(pull["head"]["ref"])

    pull["state"] = "open"
    send(passed(LINT))
    assert pull["state"] == "open", "a person has reopened it"


@pytest.mark.parametrize("when", ["before", "before a push's run", "as the PR is opened"])
def test_a_merge_during_healing_leaves_no_fix_pr_open(world, send, when):
    def merge(method, path):
        if method == "POST" and path.endswith("/pulls"):
            world.github.merge(world.pull)

    if when == "before a push's run":
        world.event("push", {}, "refs/heads/feature", world.github.tip("feature"))
    if when.startswith("before"):
        world.github.merge(world.pull)
    world.github.interceptors.append(merge)
    with pytest.raises(DeliveryError, match="has been merged"):
        send(LINT)
    states = [pull["state"] for pull in world.github.fix_pulls]
    assert states == ([] if when.startswith("before") else ["closed"])
    assert "has a patch to apply" in world.github.comments[0]["body"]
