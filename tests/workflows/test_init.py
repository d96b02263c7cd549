"""Which workflows `parrot init` watches, and what of their set-up it carries over."""

import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from parrot._base.errors import SetupError
from support.ci_workflows import CI, TOX, problems, workflow
from support.toolshed import require
from support.world import write_files

ACTION = """
inputs: {tool: {default: black}}
runs:
  using: composite
  steps:
    - {run: "pipx install ${{ inputs.tool }}", shell: bash}
    - {run: tox -e lint, shell: bash}
"""
CALLED = """
on:
  workflow_call:
    inputs: {tool: {type: string}, slow: {type: boolean, default: false}}
jobs:
  a:
    steps:
      - {run: sudo snap install lxd, if: inputs.slow}
      - run: pipx install ${{ inputs.tool }}
      - run: uvx tox
"""
POETRY = "pipx install poetry"
WAYS_TO_RUN_TOX = {
    "a later line": {CI: workflow(f"{POETRY}\ntox -e lint\nrm -r .tox")},
    "one line": {CI: workflow(f"{POETRY} && python -m tox -e lint")},
    "a condition": {CI: workflow(f"{POETRY}\nif true; then\n  sudo tox\nfi")},
    "a tab": {CI: workflow(POETRY, TOX).replace("name: CI", "name:\tCI\t# ours\t")},
    "an action": {
        CI: workflow({"uses": "./.github/actions/a", "with": {"tool": "poetry"}}),
        ".github/actions/a/action.yml": ACTION,
    },
    "a script": {CI: workflow("./ci/go.sh"), "ci/go.sh": f"{POETRY} >/dev/null\ntox -e unit\n"},
    "a script with no suffix": {CI: workflow("ci/go"), "ci/go": f"#!/bin/sh\n{POETRY}\ntox\n"},
    "make": {CI: workflow("make all"), "Makefile": f"all: tools\n\ttox\ntools:\n\t{POETRY}\n"},
    "just": {CI: workflow("just all"), "justfile": f"all:\n  {POETRY}\n  uvx tox -e lint\n"},
    "a reusable workflow": {
        CI: workflow(uses="./.github/workflows/b.yaml", **{"with": {"tool": "poetry"}}),
        ".github/workflows/b.yaml": CALLED,
    },
    "a matrix": {
        CI: workflow(
            "pipx install ${{ matrix.tool }}",
            "tox -e ${{ matrix.env }}",
            strategy={
                "matrix": {
                    "env": ["lint", "unit", "integration"],
                    "include": [{"tool": "poetry"}, {"env": "integration", "tool": "juju-wait"}],
                }
            },
        )
    },
}


@pytest.mark.parametrize("files", WAYS_TO_RUN_TOX.values(), ids=WAYS_TO_RUN_TOX)
def test_tox_is_found_and_only_what_precedes_it_is_copied(run_init, files):
    written = run_init(files)
    assert (written.watched, written.commands) == (["CI"], [POETRY])
    assert problems() == []


def test_every_workflow_with_checks_is_watched_and_the_output_says_what_for(run_init):
    weekly = {"pull_request": None, "schedule": [{"cron": "0 1 * * 1"}]}
    files = {
        "ci": workflow(TOX, on="push"),
        "slow": workflow("sudo snap install juju", "tox -e integration", on=weekly, name="Slow"),
        "title": workflow(uses="a/b/.github/workflows/lint-pr-title.yaml@v1", name="Title"),
        "tag": workflow(TOX, on={"push": {"tags": ["v*"]}}, name="Tag"),
        "hello": workflow("pip install tox\necho tox\nmake copy-test-libs", name="Hello"),
    }
    written = run_init({f".github/workflows/{name}.yml": text for name, text in files.items()})
    assert (written.watched, written.commands) == (["CI", "Slow"], [])
    assert "- CI (ci.yml); it also heals the quick checks" in written.said
    assert "- Slow (slow.yml), also for scheduled runs; it finds nothing here" in written.said
    assert "No check was found in hello.yml, title.yml" in written.said


@pytest.mark.parametrize("name", ["CI", "ci.yaml", CI])
def test_a_named_workflow_is_watched_whatever_it_runs(run_init, name):
    written = run_init({CI: workflow(POETRY, "python verify.py")}, "--workflow", name)
    assert (written.watched, written.commands) == (["CI"], [POETRY])


@pytest.mark.parametrize(("name", "why"), [("x", "there are: b.yaml"), ("b.yaml", "that calls it")])
def test_a_workflow_that_cannot_be_watched_is_refused(run_init, name, why):
    with pytest.raises(SetupError, match=why):
        run_init({".github/workflows/b.yaml": CALLED}, "--workflow", name)


def test_workflows_and_actions_that_call_themselves_end(run_init):
    again = "runs: {using: composite, steps: [{uses: ./a}, {run: ./a/x.sh, shell: bash}]}"
    files = {
        CI: workflow({"uses": "./a"}),
        "a/action.yaml": again,
        "a/x.sh": "sudo ./a/x.sh\ntox\n",
        ".github/workflows/b.yaml": workflow(uses="./.github/workflows/b.yaml", name="B"),
    }
    assert run_init(files).watched == ["CI"]


MUCH_SET_UP = workflow(
    {"uses": "actions/checkout@v3", "with": {"fetch-depth": 0, "submodules": True, "ref": "x"}},
    {"uses": "actions/setup-python@v5", "with": {"python-version": "${{ matrix.py }}"}},
    {"uses": "actions/cache@v4", "with": {"path": ".tox", "key": "a"}},
    {"uses": "actions/setup-go@v5", "with": {"go-version": "1.23", "cache": True}},
    {"uses": "actions/checkout@v4", "with": {"repository": "acme/lib", "path": "lib"}},
    'sudo apt-get install -y "$PACKAGE"\necho "A=    steps:" >>"$GITHUB_ENV"',
    {"run": "charmcraft fetch-libs", "working-directory": "./charm"},
    "export COLUMNS=200\ncd charm\nTZ=UTC tox -e prerequisites,unit",
    "bash upload-coverage.sh",
    env={"PACKAGE": "libpq-dev", "PARROT_LLM": "a/b"},
    services={"db": {"image": "postgres"}},
    strategy={"matrix": {"py": ["3.8", "3.10"]}},
    **{"runs-on": "ubuntu-22.04"},
)


def test_the_heal_job_gets_the_runner_the_python_the_options_and_the_variables(run_init):
    written = run_init({CI: MUCH_SET_UP})
    assert written.heal["runs-on"] == "ubuntu-22.04"
    assert written.heal["services"] == {"db": {"image": "postgres"}}
    assert written.heal["env"] == {"PACKAGE": "libpq-dev", "COLUMNS": "200", "TZ": "UTC"}
    assert written.inputs("checkout") == {
        "ref": "${{ needs.explain.outputs.ref }}",
        "persist-credentials": False,
        "fetch-depth": "0",
        "submodules": "true",
    }
    assert written.inputs("setup-python") == {"python-version": "3.10"}
    go, other, apt, libs, env = written.copied
    assert go["with"] == {"go-version": "1.23", "cache": False}
    assert other["with"] == {"repository": "acme/lib", "path": "lib", "persist-credentials": False}
    assert apt["run"].endswith('echo "A=    steps:" >>"$GITHUB_ENV"')
    assert libs["working-directory"] == "charm" and env["run"] == "uvx tox -e prerequisites"
    assert "also checks on Python 3.8" in written.said and "Pin actions/setup-go" in written.said
    assert problems() == []


@pytest.mark.parametrize(
    ("step", "why"),
    [
        ("pip install -i https://${{ secrets.KEY }}@example.com a", "uses a secret"),
        ({"run": "./get.sh", "env": {"GH_TOKEN": "${{ github.token }}"}}, "uses a secret"),
        ("./needs-key.sh", "uses a secret"),
        ("sudo concierge prepare", "deploy or publish"),
        ("./ship.sh", "deploy or publish"),
        ("make publish", "deploy or publish"),
        ({"uses": "canonical/setup-lxd@v1"}, "deploy or publish"),
        ({"uses": "acme/notify@v1"}, "not known to only install"),
        ("pip install ${{ github.head_ref }}", "depends on `github.head_ref`"),
        ({"run": "pip install a", "if": "github.actor == 'a'"}, "runs only if"),
    ],
)
def test_a_step_that_is_unsafe_or_unknown_is_listed_and_not_copied(run_init, step, why):
    files = {"ship.sh": "charmcraft upload a.charm\n", "needs-key.sh": 'unlock "$KEY"\n'}
    written = run_init({CI: workflow(step, POETRY, TOX, env={"KEY": "${{ secrets.KEY }}"})} | files)
    assert written.commands == [POETRY] and "secrets" not in written.path.read_text()
    variable, step = (line for line in written.said.splitlines() if "Not copied" in line)
    assert "the variable KEY, as it uses a secret" in variable and why in step
    assert [why in line for line in problems() if "variable KEY" not in line] == [True]


def test_a_workflow_in_another_repository_is_imitated_from_its_inputs(run_init):
    inputs = {
        "python": "['3.10', '3.12']",
        "with-uv": True,
        "fetch-libs": False,
        "pre-run-script": "prepare.sh",
        "working-directory": "charm",
        "self-hosted-runner-image": "jammy",
    }
    written = run_init(
        {CI: workflow(uses="a/b/.github/workflows/test.yaml@v1", **{"with": inputs})}
    )
    assert written.commands == ["bash -xe prepare.sh", "uv tool install tox --with tox-uv"]
    assert written.copied[0]["working-directory"] == "charm"
    assert written.heal["runs-on"] == "ubuntu-22.04"
    assert written.inputs("setup-uv")["python-version"] == "3.12"
    assert "a/b/.github/workflows/test.yaml is in another repository" in written.said


def test_actions_in_another_repository_are_judged_by_their_names(run_init):
    prepare, unit = ({"uses": f"a/b/actions/{name}@v1"} for name in ("setup-all", "unit-test"))
    job = {"runs-on": "ubuntu-24.04", "steps": [prepare, {"run": "charmcraft fetch-libs"}, unit]}
    written = run_init({CI: yaml.safe_dump({"on": "push", "jobs": {"quality": job}})})
    assert written.commands == ["charmcraft fetch-libs"]
    assert "seems to rely on another action's checkout" in written.said


def test_a_scan_of_the_default_branch_adds_nothing_to_a_pull_requests_set_up(run_init):
    scan = workflow("pip install pylint", TOX, on="push", name="Scan")
    static = workflow("pipx install pyright", "tox -e static", on="push", name="Static")
    files = {".github/workflows/a.yaml": scan, ".github/workflows/b.yaml": static}
    written = run_init({CI: workflow(POETRY, TOX)} | files)
    assert written.commands == [POETRY, "pipx install pyright"]


def test_check_says_what_ci_has_gained_since_init(run_init):
    run_init({CI: workflow("uv tool install poetry", TOX)})
    python = {"uses": "actions/setup-python@v5", "with": {"python-version": "3.10"}}
    steps = (python, f"pip install tox\n{POETRY}", "sudo apt-get install -y jq", TOX)
    Path(CI).write_text(workflow(*steps, env={"TZ": "UTC"}, **{"runs-on": "ubuntu-22.04"}))
    lacking = [
        "`runs-on: ubuntu-22.04`",
        "the variable TZ",
        "`python-version: 3.10` for actions/setup-python",
        "`apt-get install -y jq`",
    ]
    sentence = ".github/workflows/parrot.yaml: CI's checks get {}, and the job heal does not"
    assert problems() == list(map(sentence.format, lacking))
    assert problems(["sudo apt-get install jq"]) == list(map(sentence.format, lacking[:3]))


ON_GITEA = workflow(
    POETRY,
    TOX,
    on={"pull_request": None, "push": {"branches": ["trunk"]}},
    container="node:24",
    **{"runs-on": "docker"},
)


@pytest.mark.parametrize("forge", ["gitea", "forgejo"])
def test_on_gitea_the_workflow_runs_beside_ci_and_publishes_with_a_users_token(run_init, forge):
    written = run_init({f".{forge}/workflows/ci.yml": ON_GITEA})
    assert written.path.parts[-3] == f".{forge}" and not Path(".github").exists()
    assert set(written.data[True]) == {"pull_request", "push"}
    assert written.data[True]["push"] == {"branches": ["trunk"]}
    jobs = written.data["jobs"]
    assert {(job["runs-on"], job["container"]) for job in jobs.values()} == {("docker", "node:24")}
    assert written.commands == [POETRY] and "secrets" not in str(written.heal)
    assert jobs["publish"]["steps"][-1]["with"]["token"] == "${{ secrets.PARROT_TOKEN }}"
    assert written.heal["steps"][1]["uses"].startswith("https://") == (forge == "forgejo")
    assert "PARROT_TOKEN" in written.said and "reads no jobs or logs" in written.said
    assert problems() == []


@pytest.mark.matrix
@pytest.mark.parametrize(
    "files", [{CI: MUCH_SET_UP}, {".gitea/workflows/ci.yml": workflow(POETRY, TOX)}]
)
def test_the_linters_accept_what_is_carried_over(run_init, files):
    path = run_init(files).path
    subprocess.run([require("actionlint"), path], check=True)
    zizmor = require(str(Path(sys.executable).with_name("zizmor")))
    subprocess.run([zizmor, "--offline", "--strict-collection", path], check=True)


def test_what_a_script_sets_for_its_own_check_reaches_parrots_step(run_init, tmp_path):
    script = "export DIR=$PWD/schemas\nsource ./activate\n./generate.sh\ntox -e unit"
    (command,) = run_init({CI: workflow(script), "activate": "PATH=/venv/bin:$PATH\n"}).commands
    write_files(tmp_path, {"generate.sh": ""})
    (tmp_path / "generate.sh").chmod(0o755)
    variables = {"GITHUB_ENV": "passed", "PATH": "/usr/bin:/bin"}
    subprocess.run(["bash", "-ec", command], env=variables, check=True)
    assert Path("passed").read_text() == f"DIR={tmp_path}/schemas\nPATH=/venv/bin:/usr/bin:/bin\n"


def test_a_step_that_only_hands_on_a_variable_is_copied_and_one_that_only_prints_is_not(run_init):
    handing_on = 'echo "A=b" >>"$GITHUB_ENV"'
    steps = ("echo hello", 'echo a=b >>"$GITHUB_OUTPUT"', handing_on, TOX)
    assert run_init({CI: workflow(*steps)}).commands == [handing_on]
