"""The action's mode explain, which follows each run of CI and runs no charm's code."""

import json
from dataclasses import replace

import pytest

from parrot._base.options import Deliver
from parrot._base.redact import Redactor
from parrot._delivery.delivery import Delivery
from parrot._workspace.change import Change, File
from support.actions import Job, failed, tox_output
from support.deliveries import FILES, LINT, UNIT, Jobs
from support.github import MAINTAINER, Reply
from support.runner import ActionRun, InProcessActionRun

MERGE = "refs/pull/1/merge"
RATE_LIMIT = "ERROR toomanyrequests: You have reached your pull rate limit"
NO_RERUN = "[tool.parrot]\nrerun = false\n"
GATE = "[ 'failure' = 'success' ] || (echo integration-tests failed && false)"
TEST = "charms/ports/tests/unit/test_a.py::test_port"
LOST = "The self-hosted runner: r1 lost communication with the server."


def red_lint(name="lint"):
    found = "src/a.py:3:8: F401 [*] `os` imported but unused\nFound 1 error."
    return failed(name, "tox -e lint", tox_output("lint", "ruff check src", found), "Lint")


def red_unit(failing="test_port", passing="test_other"):
    lines = [
        f"tests/unit/test_a.py::{passing} PASSED [ 50%]",
        f"tests/unit/test_a.py::{failing} FAILED [100%]",
        "=== short test summary info ===",
        f"FAILED tests/unit/test_a.py::{failing} - assert 1 == 2",
        "=== 1 failed, 1 passed in 0.10s ===",
    ]
    return failed("unit", "tox -e unit", tox_output("unit", "pytest -v", "\n".join(lines)))


def unlucky(name="build"):
    return failed(name, "docker pull example.com/image", RATE_LIMIT, "Pull")


def red_docs(name="docs"):
    return failed(name, "make html", "Error: the page how-to/missing is not in any toctree")


@pytest.fixture
def explain(world):
    """Ends a run of CI with some jobs, and returns the action's run that follows it."""
    world.commit({"charmcraft.yaml": "name: ports-k8s\n"})
    world.pull_request(FILES)

    def explain(*jobs, **fields):
        world.after_ci(*jobs, **fields)
        run = InProcessActionRun(world, {"mode": "explain", "keep-green": "true"})
        assert run.code == 0
        return run

    return explain


def comment(world, place="1"):
    (found,) = (each for each in world.github.comments if each["on"] == place)
    return found["body"]


def rows(world):
    return [line for line in comment(world).splitlines() if "/job/" in line]


def flaky(world):
    return [(e["test"], e["times"]) for e in json.loads(world.parrot("flaky", "--json").stdout)]


def test_every_failed_job_has_a_row_and_those_with_one_cause_share_it(world, explain):
    on_main = {"event": "push", "head_branch": "main", "name": "Release"}
    world.github.actions.add([red_docs("ci / docs"), Job("ci / lint (3.12)")], **on_main)
    lint = [red_lint("lint (3.12)"), red_lint("lint (3.13)")]
    gate = failed("all green", GATE, "integration-tests failed")
    run = explain(Job("unit"), *lint, red_docs(), Job("lint (3.14)", "cancelled"), gate)

    linting, docs, followers = rows(world)
    assert "### 5 jobs failed" in comment(world)
    assert all(f"/actions/runs/502/job/{job.id})" in linting for job in lint)
    assert "`Lint`" in linting and "F401" in linting and "[green]" in linting
    assert "not in any toctree" in docs and "[red too]" in docs
    assert "all green" in followers and "3.14" in followers and "another job" in followers
    assert "src/a.py:3" in comment(world) and "`unit`" not in comment(world)
    assert run.outputs["ref"] == MERGE and world.github.actions.reruns == []


def test_the_workflows_of_a_push_share_the_comment_and_a_fork_is_only_explained(world, explain):
    world.pull["head"]["repo"] = {"full_name": "someone/charms"}
    assert explain(red_lint()).outputs["ref"] == ""
    explain(red_docs(), name="Docs")
    assert len(rows(world)) == 2 and "no run found" in rows(world)[0]


def test_foreign_text_stays_text_and_secrets_stay_out(world, explain):
    token = "ghp_" + "a1" * 18
    name = "a | b `c` </details> @everyone"
    run = explain(failed(name, "make", f"Error: ``` | [skip ci] {token} ##[stop]", step="x|y"))
    (row,) = rows(world)
    assert row.count("|") == 5 and "`` a \u2502 b `c` </details> @everyone ``" in row
    assert token not in comment(world) + run.log and "[skip ci]" not in comment(world)
    assert run.outputs["ref"] == ""  # since no quick check failed


@pytest.mark.parametrize(
    "job", [unlucky(), Job("test", "failure", annotations=[LOST])], ids=["rate limit", "lost"]
)
def test_an_unlucky_run_is_rerun_once(world, explain, job):
    assert explain(job, Job("other", "cancelled")).outputs["ref"] == ""
    assert world.github.actions.reruns == [501] and "has rerun its failed jobs" in comment(world)
    assert InProcessActionRun(world, {"mode": "explain"}).code == 0  # the same event again

    explain(job, id=501)

    assert len([path for _, path in world.github.writes if "rerun" in path]) == 1
    assert "attempt 2" in comment(world) and "has rerun" not in comment(world)


@pytest.mark.parametrize(
    "case", ["real failure", "push", "target", "base", "head", "skip", "read only", "by hand"]
)
def test_what_is_never_rerun(world, explain, case):
    jobs, fields, actions = [unlucky()], {}, world.github.actions
    if case == "real failure":
        jobs.append(red_docs())
    elif case in ("push", "target"):
        fields = {"event": "push" if case == "push" else "pull_request_target"}
    elif case == "base":
        world.git("checkout", "-q", "main", cwd=world.author)
        world.commit({"pyproject.toml": NO_RERUN})
    elif case == "head":
        world.synchronize({"pyproject.toml": NO_RERUN})
    elif case == "skip":
        world.github.add_comment(1, "/parrot skip", MAINTAINER)
    elif case == "read only":
        actions.permission = "read"
    else:
        world.github.interceptors.append(lambda *_: actions.runs[501].update(run_attempt=2))
    explain(*jobs, **fields)
    assert actions.reruns == [] and "has rerun" not in comment(world)


@pytest.mark.parametrize(
    ("job", "is_rerun"),
    [
        (unlucky("integration (test_deploy.py)"), True),
        (failed("tools", "curl -f https://example.com/releases/a", RATE_LIMIT), True),
        (unlucky("Deploy to staging"), False),
        (failed("edge", "charmcraft upload a.charm", RATE_LIMIT), False),
        (failed("edge", "make", RATE_LIMIT, step="Publish the libraries"), False),
        (failed("gate", "exit 1", ""), True),
        (replace(failed("validate", "exit 1", ""), started="2026-01-01T10:00:00Z"), False),
    ],
    ids=["test", "download", "deployment", "upload", "step", "gate", "no gate"],
)
def test_a_release_and_a_job_that_failed_by_itself_are_not_rerun(world, explain, job, is_rerun):
    if "exit 1" in job.log.decode():
        job.log = b"\n".join(job.log.splitlines()[3:])  # such a job checks nothing out
    explain(unlucky(), job)
    assert bool(world.github.actions.reruns) == is_rerun


def test_a_namesake_in_another_workflow_or_charm_is_not_the_same(world, explain):
    world.github.actions.add([red_docs("lint")], event="push", head_branch="main", name="Docs")
    other = red_lint("lint too")
    other.log = other.log.replace(b"charms/ports", b"charms/other")
    explain(red_lint(), other)
    ports, others = rows(world)
    assert "in charms/ports, " in ports and "in charms/other, " in others and "no run" in ports


def test_without_the_permission_nothing_is_said_and_healing_goes_on(world, explain):
    world.github.actions.permission = "none"
    run = explain(red_docs())
    assert "needs `actions: read`" in run.log and run.outputs["ref"] == MERGE
    assert world.github.comments == []


def test_a_comment_that_is_refused_holds_back_no_healing(world, explain):
    world.github.locked.add(1)
    run = InProcessActionRun(world.after_ci(red_lint()), {"mode": "explain", "keep-green": "true"})
    assert (run.code, run.outputs["ref"]) == (1, MERGE) and "locked" in run.log

    world.github.locked.clear()
    assert InProcessActionRun(world, {"mode": "explain"}).code == 0 and len(rows(world)) == 1


def test_a_run_that_a_push_has_outdated_is_no_failure_of_parrots(world, explain):
    head = world.pull["head"]["sha"]
    world.synchronize({"a.py": "a = 2\n"})
    run = explain(red_lint(), head_sha=head)
    assert run.outputs["ref"] == "" and "moved on" in run.log and world.github.comments == []


def test_a_test_that_passes_on_a_rerun_is_remembered_and_named_in_the_next_pr(world, explain):
    assert "No test has been seen" in world.parrot("flaky").stdout
    explain(red_unit())
    explain(red_unit("test_other", passing="test_port"), id=501)
    assert flaky(world) == [(TEST, 1)]
    explain(Job("unit"), id=501)
    assert "### Resolved" in comment(world)

    world.pull_request({"c.py": ""}, branch="second")
    explain(red_unit())
    assert "passed on the same commit 1 time" in " ".join(comment(world, "2").split())
    explain(red_docs(), Job("unit"), id=502)
    assert flaky(world) == [(TEST, 2), (TEST.replace("test_port", "test_other"), 1)]
    assert TEST in world.parrot("flaky").stdout.splitlines()[1]


def test_a_test_that_a_push_has_mended_is_no_flake(world, explain):
    explain(red_unit())
    world.synchronize({"a.py": "a = 2\n"})
    explain(Job("unit"))
    assert flaky(world) == [] and "### Resolved" in comment(world)


def test_a_fix_pr_closes_once_its_check_is_mended_by_hand_and_not_before(world, explain):
    explain(red_docs(), name="Docs")
    explain(red_lint(), red_docs())
    Jobs(world).send(replace(LINT, ci_jobs=["lint"]))
    assert "parrot fixed 1 check" in comment(world)

    world.synchronize({"README.md": "Hello\n"})
    explain(Job("docs"), name="Docs")
    explain(Job("title"), name="Title")
    assert world.fix_pull()["state"] == "open" and "`CI` failed at" in comment(world)

    explain(Job("lint", "skipped"), conclusion="success")
    assert world.fix_pull()["state"] == "open" and "Resolved" not in comment(world)

    explain(Job("lint"), red_docs())
    assert world.fix_pull()["state"] == "closed" and len(rows(world)) == 1


@pytest.mark.parametrize("mode", ["explain", "tidy"])
def test_a_fix_from_a_run_that_was_not_read_goes_when_its_workflow_passes(world, explain, mode):
    world.github.actions.permission = "none"
    explain(red_unit())
    Jobs(world).send(UNIT)
    world.synchronize({"b.py": "b = 1\n"})
    explain(Job("docs"), name="Docs")
    assert world.fix_pull()["state"] == "open"
    green = ActionRun(world.after_ci(Job("unit")), {"mode": mode})  # with nothing installed
    assert (green.code, green.ran) == (0, ["Run the check"])
    assert world.fix_pull()["state"] == "closed" and "### Resolved" in comment(world)


def test_a_log_is_asked_for_again_after_a_server_error(world, explain):
    def fail_once(_method, path):
        if path.endswith("/logs"):
            world.github.interceptors.clear()
            raise Reply(502, "Bad Gateway")

    world.github.interceptors.append(fail_once)
    explain(red_docs())
    assert "toctree" in comment(world)


def test_a_run_with_very_many_failed_jobs_fits_the_comment(world, explain, mocker):
    mocker.patch("parrot._ci.jobs._MOST_LOGS", 2)
    explain(*(unlucky(f"build {number} {'x' * 150}") for number in range(250)))
    assert "250 jobs failed" in comment(world) and "and 236 more" in comment(world)
    assert world.github.actions.reruns == []  # since not every cause is known


def test_the_bases_fix_goes_only_when_the_same_job_passes_there(world, explain):
    explain(red_lint("tests / lint"))
    with Jobs(world).branch_state() as state:
        tip = state.remote.fetch(world.github.tip("main"))
        fix = (Change("charms/ports/new.py", None, File("100644", b"a = 1\n")),)
        result = replace(LINT, head=tip, fix=fix, ci_jobs=["tests / lint"])
        Delivery(state.for_the_base(tip), [result], Deliver.PR, Redactor()).send()
    on_main = {"event": "push", "head_branch": "main", "head_sha": tip}

    explain(Job("lint docs"), name="Docs", **on_main)
    explain(Job("tests / unit"), **on_main)
    assert world.fix_pull()["state"] == "open"
    explain(Job("release / lint"), name="Release", **on_main)
    assert world.fix_pull()["state"] == "closed"


def test_an_older_run_replaces_no_newer_one_and_a_newer_commit_ends_any_event(world, explain):
    explain(red_docs(), id=510)
    explain(Job("docs"), id=505)
    assert len(rows(world)) == 1
    explain(red_lint(), event="merge_group")
    world.synchronize({"a.py": "a = 2\n"})
    explain(Job("lint"), Job("docs"), id=520)
    assert "### Resolved" in comment(world)


def test_a_cancelled_run_is_answered_only_if_a_job_ran_out_of_time(world, explain):
    explain(Job("itest", "cancelled", annotations=["Canceled by a person"]), conclusion="cancelled")
    assert world.github.comments == []
    limit = "The job has exceeded the maximum execution time of 2h0m0s"
    explain(Job("itest", "cancelled", step="Test", annotations=[limit]), conclusion="cancelled")
    assert "the time limit" in rows(world)[0] and world.github.actions.reruns == []


def test_a_forks_log_records_no_flake(world, explain):
    world.pull["head"]["repo"] = {"full_name": "someone/charms"}
    explain(red_unit())
    explain(Job("unit"), id=501)
    assert flaky(world) == [] and "### Resolved" in comment(world)


def test_a_fix_goes_when_its_env_passes_in_a_job_that_still_fails(world, explain):
    explain(red_lint("tests"))
    Jobs(world).send(replace(LINT, ci_jobs=["tests"]))
    world.synchronize({"a.py": "a = 1\n"})
    output = tox_output("docs", "make html", "Error: no such page") + "  lint: OK (0.40 seconds)\n"
    explain(failed("tests", "tox -e lint,docs", output))
    assert world.fix_pull()["state"] == "closed" and "no such page" in rows(world)[0]
