"""Under Actions, parrot runs only the commit that the event is about."""

import os

import pytest

from parrot._base.errors import ParrotError, SetupError
from parrot._base.options import Deliver
from parrot._cli.failed_commit import require_the_failed_commit
from parrot._delivery.target import read_target, ref_to_check_out
from support.runner import InProcessActionRun
from support.world import write_files

MERGE = "refs/pull/1/merge"


@pytest.fixture
def admit(world, mocker):
    world.seed().pull_request({"a.py": "A = 1\n"}, base_files={"b.py": "B = 1\n"})

    def admit(deliver=Deliver.PATCH):
        mocker.patch.dict(os.environ, world.env)
        require_the_failed_commit([world.charm], deliver, world.env)

    return admit


def commit_of(world, tree, *parents):
    flags = [flag for parent in parents for flag in ("-p", parent)]
    return world.git("commit-tree", f"{tree}^{{tree}}", *flags, "-m", "other", cwd=world.origin)


def check_out(world, name):
    sha = world.github.git("rev-parse", name)
    world.git("fetch", "-q", "--depth=1", "origin", sha)
    world.git("checkout", "-q", "--detach", sha)


@pytest.mark.parametrize("follows_a_run", [False, True])
def test_only_the_head_and_its_true_merges_are_admitted(world, admit, follows_a_run):
    if follows_a_run:
        world.workflow_run()
    stranger = commit_of(world, "main", "main")
    by_the_workflow = commit_of(world, MERGE, "feature", "main")
    for commit in ("feature", MERGE, by_the_workflow):
        check_out(world, commit)
        write_files(world.charm, {"draft.py": "UNCOMMITTED = 1\n"})
        admit()
    for commit in (
        "main",
        commit_of(world, "feature", "feature"),
        commit_of(world, MERGE, "main", stranger),
        commit_of(world, MERGE, "feature", stranger),
        commit_of(world, MERGE, stranger, "feature"),
        commit_of(world, "main", "main", "feature"),
    ):
        check_out(world, commit)
        with pytest.raises(SetupError, match="neither the commit"):
            admit()


def test_a_merge_is_still_admitted_once_the_base_has_moved(world, admit):
    tested = world.github.git("rev-parse", MERGE)
    world.github.git("update-ref", "refs/heads/main", commit_of(world, "main", "main"))
    world.github.git("update-ref", MERGE, commit_of(world, MERGE, "main", "feature"))
    world.workflow_run(tested)
    admit()
    assert world.git("rev-parse", "HEAD") == tested


def test_another_commit_is_healed_in_place_but_never_under_workflow_run(world, admit):
    check_out(world, "main")
    admit(Deliver.LOCAL)
    world.workflow_run()
    with pytest.raises(SetupError, match="neither the commit"):
        admit(Deliver.LOCAL)


def test_a_forks_code_is_not_run_with_the_default_branchs_privileges(world, admit):
    world.env["GITHUB_EVENT_NAME"] = "pull_request_target"
    with pytest.raises(ParrotError, match="use pull_request"):
        admit()
    world.workflow_run("feature", head_repository={"full_name": "someone/charms"})
    with pytest.raises(SetupError, match="fork's code"):
        admit()


def test_a_run_whose_pr_has_moved_on_or_is_closed_is_refused(world, admit):
    world.workflow_run("feature")
    world.commit({"a.py": "A = 2\n"})
    with pytest.raises(SetupError, match="has moved on"):
        admit()
    world.github.close_pull(world.pull)
    with pytest.raises(ParrotError, match="no longer open"):
        admit()


def test_the_pr_of_a_run_comes_whole_from_the_forge(world, admit):
    world.github.git("update-ref", "refs/heads/track/1", "main")
    world.github.open_pull("feature", "main", fork="someone/charms", sha=world.pull["head"]["sha"])
    world.github.open_pull("feature", "track/1", title="Backport")
    for title, number in (("CI", 1), ("Backport", 3)):
        world.workflow_run("feature", pull_requests=[{"number": 2}], display_title=title)
        admit()
        target = read_target(world.env)
        assert (target.pr, target.commits) == (number, 1)
        assert ref_to_check_out(world.env) == f"refs/pull/{number}/merge"


@pytest.mark.parametrize("flags", [(), ("-m", "annotated")])
def test_a_tag_is_no_branch_even_if_one_has_its_name(world, admit, flags):
    tagged = world.github.git("rev-parse", "main^")
    world.git("tag", *flags, "feature", tagged, cwd=world.origin)
    for sha, branch in ((tagged, ""), (world.github.tip("feature"), "feature")):
        world.workflow_run(sha, event="push", head_sha=sha)
        admit()
        assert (read_target(world.env).branch, ref_to_check_out(world.env)) == (branch, sha)


def test_no_way_in_runs_tox_on_another_prs_merge(world):
    marker = world.folder / "tox-ran"
    world.seed({"tox.ini": world.tox_ini(lint_first=f"touch {marker}")}).pull_request({})
    world.workflow_run(commit_of(world, "main", "main", commit_of(world, "main", "main")))

    for command in (["lint"], ["lint", "--dry-run"], ["fix", "--all"]):
        ran = world.parrot(*command)
        assert ran.code == 2 and "nothing was run" in ran.stderr
    for inputs in ({"mode": "fix"}, {"collection": "lint", "charm-path": world.charm_dir}):
        action = InProcessActionRun(world, inputs)
        assert (action.code, action.ran) == (
            2,
            ["Run the check"],
        ) and "nothing was run" in action.log
    assert not marker.exists()
    assert InProcessActionRun(world, {"mode": "locate"}).outputs["ref"] == MERGE
