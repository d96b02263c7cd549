"""`parrot fix` under `workflow_run` and with `--run`, on charms whose envs are shell scripts."""

import json

import pytest

from support.actions import Job, failed, tox_output
from support.github import TOKEN
from support.laptop import RULE, charm
from support.runner import InProcessActionRun
from support.scripted import scripted_environ
from support.world import write_files

MERGE = "refs/pull/1/merge"
URL = "https://github.com/acme/charms/actions/runs/501"
UGLY = "src/a.py:1:1: X001 UGLY is here"


def red(env="lint", output=UGLY, folder="charms/ports", name=None):
    text = tox_output(env, f"sh envs/{env}", output, folder)
    return failed(name or f"{env} ({folder})", f"tox -e {env}", text)


DOCS = failed("docs", "make html", "Error: the page how-to/missing is not in any toctree")


@pytest.fixture
def ci(world, model):
    """A PR that breaks lint in two charms. Any call to an LLM fails the test."""
    world.env["PATH"] = f"{world.folder}/bin:{world.env['PATH']}"
    scripted_environ(world.folder)
    world.env |= model.variables("openai-chat")
    write_files(world.home, {"rules/lint_rule.rule.yaml": RULE.format(env="lint", word="UGLY")})
    files = charm("OK\n", "charms/ports") | charm("OK\n", "charms/other")
    world.commit({}, root_files=files)
    world.pull_request({"src/a.py": "UGLY\n"}, root_files={"charms/other/src/a.py": "UGLY\n"})
    yield world
    assert model.requests == []


def fix(world, *jobs):
    return world.after_ci(*jobs, checkout=MERGE).parrot("fix", "--deliver", "patch")


def checks(ran):
    return [(each["charm"], each["env"], each["outcome"]) for each in ran.report["checks"]]


def test_only_what_failed_is_healed_and_the_run_on_the_default_branch_stays_green(ci):
    def job(checkout=None, **inputs):
        ci.workflow_run(checkout, **ci.github.actions.runs[501])
        run = InProcessActionRun(ci, inputs | {"keep-green": "true"})
        assert run.code == 0
        return run

    ci.after_ci(red(), Job("unit"))
    heal = job(job(mode="explain").outputs["ref"], mode="fix", deliver="patch")
    ci.github.actions.permission = "none"
    job(mode="publish", **{"output-dir": heal.uploaded["path"]})

    assert heal.outputs["outcome"] == "healed" and ci.changed_by(ci.fix_pull()) == ["src/a.py"]
    (comment,) = ci.github.comments
    assert "### Parrot fixed lint for `ports`" in comment["body"] and "/job/" in comment["body"]
    assert "`other`" not in comment["body"]

    ci.github.actions.permission = "read"
    ci.synchronize({"src/a.py": "OK\n"})
    assert InProcessActionRun(ci.after_ci(Job(red().name)), {"mode": "explain"}).code == 0
    assert ci.fix_pull()["state"] == "closed" and "### Resolved" in comment["body"]


def test_a_job_that_is_no_quick_check_is_explained_and_keeps_the_outcome_red(ci):
    alone = fix(ci, DOCS)
    assert (alone.outcome, checks(alone), alone.report["tox_runs"]) == ((1, "unhealed"), [], 0)
    assert "not in any toctree" in alone.stderr and alone.report["jobs"][0]["name"] == "docs"

    both = fix(ci, DOCS, red())
    assert (both.outcome, checks(both)) == ((1, "partial"), [("ports", "lint", "healed")])
    assert ci.workflow_run(**ci.github.actions.runs[502]).parrot("publish", both.folder).code == 0
    assert "### 2 jobs failed; parrot fixed 1 check" in ci.github.comments[0]["body"]


@pytest.mark.parametrize(
    ("job", "reason"),
    [
        (red("unit", "src/a.py:7:1: X002 only on the runner"), "It passes in parrot's run"),
        (red("lint", "src/b.py:7:1: X002 only on the runner"), "reports src/a.py X001, which CI"),
    ],
)
def test_a_failure_that_is_not_reproduced_blames_nobody(ci, job, reason):
    ran = ci.after_ci(job, checkout=MERGE).parrot("fix", "--deliver", "pr")
    body = " ".join(ci.github.comments[0]["body"].split())
    assert (ran.outcome, ran.report["tox_runs"], ci.github.fix_pulls) == ((1, "unhealed"), 1, [])
    assert "### Parrot could not reproduce" in body and reason in body
    assert "What CI reported" in body and "only on the runner" in body
    assert "comes from this PR" not in body and "could not fix" not in body


def test_findings_outside_tox_are_matched_with_the_env_that_has_them(ci):
    write_files(ci.author, {"charms/ports/src/b.py": "TRICKY\n"})
    ci.synchronize({})
    ran = fix(ci, failed("check (ports)", "make lint", UGLY))
    assert checks(ran) == [("ports", "lint", "healed")]
    (report,) = ran.folder.glob("checks/*lint*/report.json")
    assert json.loads(report.read_text())["ci_jobs"] == ["check (ports)"]
    assert "tox -e unit fails in parrot's run, and is left alone" in ran.report["notes"][0]


@pytest.mark.parametrize("permission", ["none", "read"])
def test_with_no_log_to_read_every_changed_charm_is_checked(ci, permission):
    ci.github.actions.permission = permission
    ran = fix(ci, Job("checks", "failure", step="Check"))
    assert ran.outcome == (1, "healed") and len(checks(ran)) == 4


def test_publish_reruns_nothing_on_the_word_of_an_artifact(ci):
    ran = fix(ci, DOCS)
    forged = [job | {"is_transient": True, "cause": "forged"} for job in ran.report["jobs"]]
    (ran.folder / "report.json").write_text(json.dumps(ran.report | {"jobs": forged}))
    assert ci.workflow_run(**ci.github.actions.runs[501]).parrot("publish", ran.folder).code == 0
    assert ci.github.actions.reruns == [] and "forged" not in ci.github.comments[0]["body"]


@pytest.fixture
def on_a_laptop(ci):
    ci.after_ci(red(), DOCS)
    ci.checkout = ci.author
    ci.env = {k: v for k, v in ci.env.items() if not k.startswith("GITHUB_") and k != "CI"}
    ci.env["GH_TOKEN"] = TOKEN
    return ci


def test_a_runs_address_heals_its_checks_in_the_checkout(on_a_laptop):
    world = on_a_laptop
    ran = world.parrot("fix", "--run", f"{URL}/job/9001?pr=1")
    assert ran.outcome == (1, "partial") and "not in any toctree" in ran.stderr
    assert world.git("diff", "--name-only") == "charms/ports/src/a.py"
    assert world.github.writes == []


def test_a_wrong_run_or_checkout_is_named(on_a_laptop):
    world = on_a_laptop
    world.github.actions.add([Job("lint")], event="push")
    world.git("checkout", "-q", "main")
    for url, cause in {
        "501": "give the address of a run",
        URL.replace("501", "77"): "has no run 77",
        URL.replace("501", "502"): "has not failed (success)",
        URL: "check that commit out",
    }.items():
        ran = world.parrot("fix", "--run", url)
        assert ran.code == 2 and cause in ran.stderr


def test_keep_green_is_refused_where_it_would_hide_a_failure(ci):
    run = InProcessActionRun(ci, {"mode": "fix", "keep-green": "true"})
    assert run.code == 2 and "would hide a failure" in run.log


def test_a_set_up_that_fails_here_is_named_beside_cis_own_findings(ci):
    ci.synchronize({"pyproject.toml": '[tool.parrot]\nsetup = ["exit 3"]\n'})
    ran = fix(ci, red("unit", "src/a.py:7:1: X002 only on the runner"))
    page = (ran.folder / "report.md").read_text()
    assert (ran.code, checks(ran)) == (2, [("ports", "unit", "unhealed")])
    assert "not reproduced" in page and "`exit 3` exited 3" in page and "What CI reported" in page


def test_nothing_is_published_once_a_rerun_has_passed(ci):
    ran, first = fix(ci, red()), dict(ci.github.actions.runs[501])
    InProcessActionRun(ci.after_ci(Job(red().name), id=501), {"mode": "explain"})
    inputs = {"mode": "publish", "keep-green": "true", "output-dir": str(ran.folder)}
    run = InProcessActionRun(ci.workflow_run(**first), inputs)
    assert (run.code, ci.github.writes) == (0, []) and "has replaced this one" in run.log


def test_a_finding_that_cis_format_env_had_mended_is_no_difference(ci):
    ci.synchronize({"src/b.py": "UGLY\n"})
    output = tox_output("lint", "sh envs/lint", UGLY) + "  fmt: OK (0.40 seconds)\n"
    assert fix(ci, failed("tests", "tox", output)).outcome == (1, "healed")
