"""What reaches the forge, for each kind of event and each way in which delivery can fail."""

import shlex
import shutil
import subprocess

import pytest

from parrot._delivery.comment import MARKER
from support import charms
from support.charms import SOURCE
from support.github import Reply
from support.world import write_files

FAULT = charms.BAD_FORMAT


def test_the_fix_pr_leaves_out_the_base_branch_and_is_verified_on_the_head(world):
    head = world.seed().pull_request(FAULT, base_files={"src/newer.py": "NEWER = 1\n"})
    ran = world.parrot("lint")
    assert ran.outcome == (1, "healed")
    assert f"tox -e lint passes on {head[:12]}" in ran.report["verified"]
    assert not (world.fresh_clone(world.fix_pull()["head"]["ref"]) / "src/newer.py").exists()


def test_a_fix_that_is_green_only_with_the_base_branch_is_not_healed(world):
    world.seed({"src/old.py": "print(missing)\n"})
    world.pull_request(FAULT, base_files={"src/old.py": "print(1)\n"})
    ran = world.parrot("lint")
    assert ran.outcome == (1, "partial")
    assert world.github.fix_pulls == []
    assert "but not the head" in world.github.comments[0]["body"]


def test_a_fix_is_not_called_healed_when_the_head_cannot_be_fetched(world):
    world.seed().pull_request(FAULT)
    world.git("remote", "set-url", "origin", world.folder / "gone.git")
    ran = world.parrot("lint")
    assert ran.outcome == (1, "partial") and "could not be verified on the head" in ran.stderr
    assert ran.patch and world.github.writes == []


def test_later_runs_update_the_one_pr_and_the_one_comment(world):
    world.seed().pull_request(FAULT)
    for number in range(230):
        world.github.add_comment(
            "1", f"chatter {number}", {"login": "someone", "type": "User", "id": 5}
        )
    world.parrot("lint")
    branch = world.fix_pull()["head"]["ref"]
    first_tip = world.github.tip(branch)
    world.parrot("lint")
    assert world.github.tip(branch) == first_tip, "the same fix is not pushed again"

    world.synchronize({"src/more.py": "x=1\n"})
    assert world.parrot("lint").outcome == (1, "healed")

    assert world.changed_by(world.fix_pull()) == ["src/charm.py", "src/more.py"]
    assert world.github.git("rev-parse", f"{branch}^") == world.github.tip("feature")
    assert len(world.github.comments) == 231
    assert "src/more.py" in world.github.comments[-1]["body"]


def test_someone_elses_comment_with_the_marker_is_not_edited(world):
    world.seed().pull_request(charms.UNFIXABLE)
    world.parrot("lint")
    copied = world.github.comments[0]
    copied["user"] = {"login": "someone", "type": "User", "id": 5}
    copied["body"] += "mine"
    world.parrot("lint")
    assert len(world.github.comments) == 2 and copied["body"].endswith("mine")


def test_a_commit_that_a_person_has_amended_is_tried_and_never_overwritten(world):
    world.seed().pull_request(FAULT)
    world.parrot("lint")
    branch = world.fix_pull()["head"]["ref"]
    clone = world.fresh_clone(branch)
    write_files(clone, {"src/charm.py": "# tweaked\n" + SOURCE})
    world.git("commit", "-qa", "--amend", "--no-edit", cwd=clone)
    world.git("push", "-qf", cwd=clone)
    theirs = world.github.tip(branch)

    ran = world.parrot("lint")

    assert ran.outcome == (1, "healed") and ran.report["pr_url"] and ran.report["files"] == []
    assert world.github.tip(branch) == theirs


def test_the_lease_protects_a_commit_that_lands_during_the_push(world):
    world.seed().pull_request(FAULT)
    world.parrot("lint")
    branch, theirs = world.fix_pull()["head"]["ref"], world.github.tip("main")
    world.synchronize({"src/more.py": "x=1\n"})
    racer = world.folder / "bin/git"
    script = f'[ "$1" = push ] && "$REAL" -C {world.origin} update-ref refs/heads/{branch} {theirs}\nexec "$REAL" "$@"\n'
    write_files(world.folder, {"bin/git": f"#!/bin/sh\nREAL={shutil.which('git')}\n{script}"})
    racer.chmod(0o755)
    ran = world.parrot("lint", env={"PATH": f"{racer.parent}:{world.env['PATH']}"})
    assert ran.code == 1 and "will not overwrite" in ran.stderr
    assert "git apply" in world.github.comments[0]["body"]
    assert world.github.tip(branch) == theirs


def test_parrot_does_not_heal_its_own_fix_branch(world):
    world.seed().pull_request(FAULT, branch="parrot-fix-feature-ports-k8s-unit-0123456789")
    ran = world.parrot("lint")
    assert (ran.outcome, ran.report["tox_runs"]) == ((1, "unhealed"), 1)
    assert "own fix branch" in ran.stderr and world.github.requests == []


def test_a_push_gets_a_pr_and_a_comment_on_the_merged_pr(world):
    sha = world.seed().commit(FAULT)
    world.github.open_pull(
        "gone", "main", state="closed", merged_at="2026-01-01", merge_commit_sha=sha
    )
    world.event("push", {}, "refs/heads/main", sha)
    assert world.parrot("lint").outcome == (1, "healed")
    assert world.fix_pull()["base"]["ref"] == "main"
    assert [comment["on"] for comment in world.github.comments] == ["1"]


def test_a_tag_gets_a_pr_only_at_the_tip_of_the_default_branch(world):
    sha = world.seed().commit(FAULT)
    world.event("push", {}, "refs/tags/v1", sha)
    world.parrot("lint")
    assert world.fix_pull()["base"]["ref"] == "main"

    world.commit({"README.md": "Later\n"})
    ran = world.parrot("lint")
    assert ran.code == 1 and ran.report["pr_url"] is None
    (comment,) = world.github.comments
    assert comment["on"] == sha and "git apply" in comment["body"]


def test_a_merge_queue_run_fixes_the_queued_pr(world):
    head = world.seed().pull_request(FAULT, base_files={"README.md": "Hello\n"})
    ref = f"refs/heads/gh-readonly-queue/main/pr-1-{head}"
    world.event("merge_group", {"merge_group": {"head_ref": ref}}, ref, world.env["GITHUB_SHA"])
    assert world.parrot("lint").outcome == (1, "healed")
    assert world.fix_pull()["base"]["ref"] == "feature"
    assert world.github.git("rev-parse", f"{world.fix_pull()['head']['ref']}^") == head


def test_deliver_pr_works_from_a_persons_own_branch(world):
    world.seed().pull_request(FAULT)
    world.checkout = world.author
    outside = {
        name: None for name in world.env if name.startswith("GITHUB_") and name != "GITHUB_TOKEN"
    }
    ran = world.parrot(
        "lint", "--deliver", "pr", env=outside | {"GITHUB_REPOSITORY": "acme/charms"}
    )
    assert ran.report["pr_url"] == world.fix_pull()["html_url"]
    assert world.git("status", "--porcelain") == ""


def always_500(_method, _path):
    raise Reply(500, "Server Error")


def reject_pushes(world):
    write_files(
        world.origin, {"hooks/pre-receive": "#!/bin/sh\necho 'protected ref' >&2\nexit 1\n"}
    )
    (world.origin / "hooks/pre-receive").chmod(0o755)


@pytest.mark.parametrize(
    ("fork", "sabotage", "remedy"),
    [
        (None, lambda w: w.env.pop("GITHUB_TOKEN"), "set GITHUB_TOKEN"),
        ("someone/charms", lambda w: setattr(w.github, "read_only", True), "parrot publish"),
        (
            None,
            lambda w: setattr(w.github, "may_create_pulls", False),
            "Allow GitHub Actions to create",
        ),
        (None, lambda w: w.commit({"README.md": "Newer\n"}), "has moved on"),
        (None, reject_pushes, "contents: write"),
        (None, lambda w: w.github.interceptors.append(always_500), "answered 500"),
    ],
    ids=["no token", "fork", "setting off", "head moved", "rejected push", "forge down"],
)
def test_failed_delivery_names_the_remedy_and_keeps_the_patch(world, fork, sabotage, remedy):
    world.seed().pull_request(FAULT, fork=fork)
    sabotage(world)
    before = world.state()

    ran = world.parrot("lint")

    assert ran.outcome == (1, "healed")
    assert remedy in ran.stderr and world.github.fix_pulls == []
    assert world.state() == before
    subprocess.run(shlex.split(ran.stderr.rpartition("to apply the fix: ")[2]), check=True)
    assert (world.charm / "src/charm.py").read_text() == SOURCE


def test_rate_limits_and_a_500_after_a_write_are_outlasted_without_duplicates(world):
    world.seed().pull_request(charms.UNFIXABLE)
    troubles = ["limit", "late 500"]

    def trouble(method, _path):
        if troubles[:1] == ["limit"]:
            troubles.pop(0)
            raise Reply(403, "You have exceeded a secondary rate limit", {"Retry-After": "1"})
        if troubles and method == "POST":
            troubles.pop(0)
            world.github.add_comment("1", f"{MARKER}\nit landed after all")
            raise Reply(502, "Bad Gateway")

    world.github.interceptors.append(trouble)
    ran = world.parrot("lint")
    assert troubles == [] and "rate limit" in ran.stderr
    (comment,) = world.github.comments
    assert "F821" in comment["body"]


@pytest.mark.parametrize("body", [None, {}, []], ids=["empty", "no fields", "a list"])
def test_a_201_without_the_pr_in_it_is_outlasted_or_named(world, body):
    world.seed().pull_request(FAULT)
    world.github.garble = lambda _: body
    ran = world.parrot("lint")
    assert ran.report["pr_url"] == world.fix_pull()["html_url"] and len(world.github.comments) == 1

    def forget(_created):
        del world.github.pulls[1:]
        return body

    world.github.garble = forget
    forget(None)
    ran = world.parrot("lint")
    assert ran.outcome == (1, "healed") and ran.report["pr_url"] is None
    assert "answer lacks `html_url`" in ran.stderr or "empty or unexpected body" in ran.stderr


def test_a_rate_limit_beyond_the_bound_is_not_waited_out(world):
    def limited(_method, _path):
        raise Reply(429, "slow down", {"Retry-After": "3000"})

    world.seed().pull_request(charms.UNFIXABLE)
    world.github.interceptors.append(limited)
    ran = world.parrot("lint")
    assert ran.code == 1 and "rate limit lasts 3000 s" in ran.stderr


def test_tidy_closes_a_needless_fix_pr_but_only_for_the_newest_commit(world):
    world.seed().pull_request(FAULT)
    world.parrot("lint")
    world.commit({"src/charm.py": SOURCE})
    assert world.parrot("tidy", "lint", "--charm-path", world.charm_dir).code == 0
    assert world.fix_pull()["state"] == "open"

    world.synchronize()
    assert world.parrot("tidy", "lint", "--charm-path", world.charm_dir).code == 0

    assert world.fix_pull()["state"] == "closed"
    assert world.github.tip(world.fix_pull()["head"]["ref"]) is None
    assert "Resolved" in world.github.comments[0]["body"]


def test_tidy_leaves_a_fix_pr_with_a_persons_commit(world):
    world.seed().pull_request(FAULT)
    world.parrot("lint")
    clone = world.fresh_clone(world.fix_pull()["head"]["ref"])
    world.git("commit", "-q", "--allow-empty", "-m", "mine", cwd=clone)
    world.git("push", "-q", cwd=clone)
    assert "person's commit" in world.parrot("tidy", "lint", "--charm-path", world.charm_dir).stderr
    assert world.fix_pull()["state"] == "open"
