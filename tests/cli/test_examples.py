"""The example workflows, of which `parrot init` writes one, and this repository's own."""

import re

import pytest

from parrot._cli import setup_problems
from parrot._workflows.reading import read_workflows
from support.toolshed import ROOT
from support.world import write_files

FILES = sorted([*ROOT.glob("examples/workflows/*"), *ROOT.glob(".github/workflows/*")])
RUN_NO_CHARM = ("actions/checkout@", "astral-sh/setup-uv@", "actions/download-artifact@")


@pytest.fixture(params=FILES, ids=lambda file: file.name)
def workflow(request, tmp_path):
    forge = "gitea" if request.param.stem == "gitea" else "github"
    write_files(tmp_path, {f".{forge}/workflows/x.yaml": request.param.read_text()})
    (found,) = read_workflows(tmp_path)
    return found


def runs_a_charm(step):
    if "run" in step:
        return bool(re.search(r"tox|pytest|parrot|charmcraft pack|\.ci/run", step["run"]))
    is_harmless = step.get("with", {}).get("mode") in ("explain", "publish", "tidy", "locate")
    return not is_harmless and not step["uses"].startswith(RUN_NO_CHARM)


def test_a_job_that_runs_a_charms_code_cannot_write(workflow):
    assert workflow.data["permissions"] == {} and "secrets." not in str(workflow.data.get("env"))
    for job in workflow.jobs:
        for step in job.data["steps"]:
            if step.get("uses", "").startswith("actions/checkout@"):
                assert step["with"]["persist-credentials"] == "false"
        if any(map(runs_a_charm, job.data["steps"])):
            writable = {name for name, level in job.permissions.items() if level == "write"}
            assert writable <= {"copilot-requests"}, "which is an LLM's key, and writes nothing"
            assert "secrets." not in str(job.data)
            assert not any(step.writes for step in job.parrot_steps)


def test_what_is_healed_is_published_and_its_fix_pr_is_closed_with_the_source(workflow, tmp_path):
    modes = {step.mode for job in workflow.jobs for step in job.parrot_steps}
    if modes & {"heal", "fix"}:
        assert "publish" in modes
        if set(workflow.triggers) != {"push"}:
            assert "tidy" in modes and "closed" in workflow.triggers["pull_request"]["types"]
        for job in workflow.jobs:
            if job.data.get("if") == "failure()":  # No result is published once the checks pass.
                (close,) = (j.data for j in workflow.jobs if j.name == "close")
                assert close["needs"] == job.data["needs"] and "success() ||" in close["if"]
    assert list(setup_problems.in_the_files(tmp_path, [workflow])) == []
