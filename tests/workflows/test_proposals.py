"""Which checks outside tox `parrot init` proposes, and what it writes once a person agrees."""

import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from parrot._base.errors import ParrotError
from parrot._base.settings import CharmSettings
from parrot._cli import readiness
from support.ci_workflows import CHECKOUT, CI, TOX, problems, workflow
from support.toolshed import require

OTHER = ".github/workflows/other.yaml"
FMT = "terraform fmt -check"
MODULE = {"terraform/main.tf": ""}
SETUP_TERRAFORM = {"uses": "hashicorp/setup-terraform@v3"}
IN_THE_MODULE = {"run": FMT, "working-directory": "./terraform/"}


def added(folder="."):
    return {each.name: each.command for each in CharmSettings.of(Path(folder)).checks}


def beside_tox(*steps, **job):
    return {CI: workflow(TOX), OTHER: workflow(*steps, name="Other", **job)}


def action(name, **inputs):
    return {"uses": f"{name}@v1", "with": {k.replace("_", "-"): v for k, v in inputs.items()}}


def shared(name, **inputs):
    repository, file = name.split(":")
    return beside_tox(**action(f"canonical/{repository}/.github/workflows/{file}.yaml", **inputs))


def test_a_check_is_only_shown_until_it_is_agreed_and_then_a_second_run_is_quiet(run_init):
    mine = b"# ours\r\n[tool.black]\r\nline-length   =  99"
    files = beside_tox(SETUP_TERRAFORM, "terraform init", IN_THE_MODULE) | MODULE
    Path("pyproject.toml").write_bytes(mine)
    shown = run_init(files)
    assert f'[tool.parrot.checks.terraform-fmt]\ncommand = "cd terraform && {FMT}"' in shown.said
    assert Path("pyproject.toml").read_bytes() == mine and "--add-checks" in shown.said
    assert shown.watched == ["CI", "Other"] and shown.commands == [SETUP_TERRAFORM["uses"]]
    assert shown.inputs("setup-terraform") == {"terraform_wrapper": False}

    run_init(files, "--add-checks")
    agreed = Path("pyproject.toml").read_bytes()
    assert agreed.startswith(mine) and agreed.count(b"\n") == agreed.count(b"\r\n")
    assert added() == {"terraform-fmt": f"cd terraform && {FMT}"} and problems() == []

    reworded = agreed.replace(b"-check", b"-check -diff")
    Path("pyproject.toml").write_bytes(reworded)
    assert "terraform-fmt" not in run_init(files, "--add-checks").said
    assert Path("pyproject.toml").read_bytes() == reworded


def test_checks_can_be_added_beside_a_workflow_of_parrots_that_a_person_has_edited(run_init):
    edited = run_init({CI: workflow(TOX)})
    text = f"# ours\n{Path('.github/workflows/parrot.yaml').read_text()}"
    files = beside_tox(SETUP_TERRAFORM, IN_THE_MODULE) | {".github/workflows/parrot.yaml": text}
    again = run_init(files | MODULE, "--add-checks")
    assert "left as it is" in again.said and again.watched == edited.watched
    assert added() == {"terraform-fmt": f"cd terraform && {FMT}"}
    assert any("Other" in each or "other.yaml" in each for each in problems())


@pytest.mark.parametrize(
    ("step", "entry"),
    [
        (f"set +e\n# a; b\n{FMT} \\\n  -diff\nS=$?\nexit $S", {"terraform-fmt": f"{FMT} -diff"}),
        ("pipx install yamllint && yamllint --version; yamllint .", {"yamllint": "yamllint ."}),
        ("cd docs\nmake spelling", {"docs-spelling": "cd docs && make spelling"}),
        ("make lint", {"ci-lint": "make lint"}),
        ("python tools/check_names.py", {"check-names": "python tools/check_names.py"}),
        ({"run": "mdformat .", "env": {"A": "b c"}}, {"mdformat": "export A='b c' && mdformat ."}),
        (
            {"run": "yamllint ${{ github.workspace }}/a", "working-directory": "docs"},
            {"docs-yamllint": "cd docs && yamllint ../a"},
        ),
        (
            "for f in *.sh; do\n  shellcheck $f || bad=1\ndone\nexit $bad",
            {"shellcheck": "for f in *.sh; do\n  shellcheck $f || bad=1\ndone\nexit $bad"},
        ),
        ("yamllint . || true", {}),
        ({"run": "yamllint .", "continue-on-error": True}, {}),
        ("git diff --quiet origin/main", {}),
        ("make html", {}),
    ],
)
def test_a_script_becomes_the_command_that_decides_its_result(run_init, step, entry):
    run_init(beside_tox(step) | {"docs/index.md": ""}, "--add-checks")
    assert added() == entry


def test_a_generated_file_is_checked_with_the_steps_that_generate_it(run_init):
    steps = ("pipx install tool", {"run": "tool", "working-directory": "terraform"})
    written = run_init(beside_tox(*steps, "git diff --exit-code") | MODULE, "--add-checks")
    assert added() == {"generated-files": "(cd terraform && tool) && git diff --exit-code"}
    assert written.commands == ["pipx install tool"] and "Other" in written.watched


def test_each_check_goes_to_its_charm_and_the_others_to_a_new_file_in_the_root(run_init):
    step = {"run": "promtool test rules a.yaml", "working-directory": "${{ matrix.at }}"}
    files = beside_tox(step, strategy={"matrix": {"at": ["a/tests", "b", "x", "y"]}})
    files |= {"charmcraft.yaml": None, "tox.ini": None, "Makefile": "# Copyright Acme\nall:\n"}
    for charm in "ab":
        files |= {f"{charm}/charmcraft.yaml": "", f"{charm}/tox.ini": ""}
    files |= {"a/tests/a.yaml": "", "x/a.yaml": "", "y/a.yaml": ""}
    run_init(files | {"b/parrot.toml": "max-files = 3\n"}, "--add-checks")
    assert added("a") == {"promtool-test": f"cd tests && {step['run']}"}
    assert added("b") == {"promtool-test": step["run"]}
    assert CharmSettings.of(Path("b")).checks[0].collection == "unit"
    assert list(added()) == ["promtool-test", "promtool-test-y"]
    assert Path("parrot.toml").read_text().startswith("# Copyright Acme\n\n[")
    assert "There is already the same" in run_init({"charmcraft.yaml": None, "tox.ini": None}).said


KEY = {"KEY": "${{ secrets.KEY }}"}


@pytest.mark.parametrize(
    ("files", "why"),
    [
        (beside_tox({"run": "yamllint .", "env": KEY}), "it uses a secret"),
        (beside_tox("./check.sh", env=KEY) | {"check.sh": 'tool "$KEY"\n'}, "it uses a secret"),
        (beside_tox("yamllint ${{ steps.a.outputs.files }}"), "its command depends on the run"),
        (beside_tox('yamllint "$CHANGED"'), "its command depends on the run"),
        (beside_tox("make check") | {"Makefile": "check:\n\tcharmcraft pack\n"}, "it packs"),
        (beside_tox("./lint.sh") | {"lint.sh": "juju deploy a\n"}, "it deploys"),
        (beside_tox("./lint.sh") | {"lint.sh": "git push\n"}, "publishes"),
        (beside_tox("sudo concierge prepare", "pytest tests"), "its job deploys"),
        (beside_tox("make linkcheck"), "network"),
        (beside_tox("terraform init", "terraform validate"), "network"),
        (beside_tox("actionlint"), "which parrot never edits"),
        (beside_tox(action("acme/check-libraries")), "its command is not known"),
        (beside_tox(action("actions/download-artifact"), "yamllint ."), "not in the repository"),
        (beside_tox({"run": "yamllint .", "working-directory": ".."}), "not in the repository"),
        (beside_tox("hadolint a", container="acme/tools"), "the heal job would lack hadolint"),
        (beside_tox({"run": "pip install a", "env": KEY}, "mdformat ."), "would lack mdformat"),
        (shared("operator-workflows:test"), "its settings are in another repository"),
    ],
)
def test_what_parrot_must_not_run_is_left_out_with_its_reason(run_init, files, why):
    written = run_init(files, "--add-checks")
    assert why in written.said.partition("are not proposed:\n")[2].partition("\n")[0]
    assert added() == {} and written.commands == []


DOCS = {"docs/Makefile": "spelling:\n\tpyspelling\nwoke:\n\twoke\nlinkcheck:\n\tsphinx-build\n"}
LICENCE = {".licenserc.yaml": "", "a.sh": ""}
VALE = {".vale.ini": "Packages = Acme\n", "README.md": ""}
SHELLCHECK = "git ls-files -z '*.sh' '*.bash' | xargs -0r shellcheck -f gcc"


@pytest.mark.parametrize(
    ("files", "commands", "installed"),
    [
        (
            shared("operator-workflows:test") | LICENCE,
            [SHELLCHECK, "license-eye header check"],
            "license-eye",
        ),
        (
            shared("operator-workflows:docs") | VALE,
            ["vale sync && vale '--glob=*.md' README.md"],
            "TMPDIR",
        ),
        (
            shared("operator-workflows:docs_rtd") | DOCS,
            ["cd docs && make spelling", "cd docs && make woke"],
            "aspell",
        ),
        (
            shared("sdcore-github-workflows:terraform") | MODULE,
            ["cd terraform && terraform fmt -check -recursive -diff"],
            "terraform",
        ),
        (
            beside_tox(action("get-woke/woke-action", fail_on_error=True)),
            ["woke --exit-1-on-failure ."],
            "woke",
        ),
        (beside_tox(action("pre-commit/action")), ["pre-commit run --all-files"], "pre-commit"),
        (beside_tox(action("get-woke/woke-action")), [], ""),
        (beside_tox(action("terraform-docs/gh-actions", git_push=True)), [], ""),
    ],
)
def test_a_known_action_or_workflow_becomes_its_commands(run_init, files, commands, installed):
    written = run_init(files, "--add-checks")
    assert list(added().values()) == commands and installed in "".join(written.commands)
    assert problems() == []


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("uses", "program", "file", "red", "green"),
    [
        (
            action("terraform-docs/gh-actions", working_dir="terraform", fail_on_diff=True),
            "terraform-docs",
            "terraform/main.tf",
            'variable "a" {}\n',
            "",
        ),
        (action("DavidAnson/markdownlint-cli2-action"), "markdownlint-cli2", "a.md", "#A", "# A\n"),
        (action("dflook/terraform-fmt-check"), "terraform", "a.tf", "locals {\na=1\n}\n", ""),
    ],
)
def test_the_real_program_takes_an_actions_command(run_init, uses, program, file, red, green):
    require(program)
    path = run_init(beside_tox(uses) | MODULE | {file: green}, "--add-checks").path
    (command,) = added().values()
    subprocess.run(["bash", "-ec", command.replace(" --output-check", "")], check=True)
    assert subprocess.run(["bash", "-ec", command], check=False).returncode == 0
    Path(file).write_text(red)
    assert subprocess.run(["bash", "-ec", command], check=False).returncode != 0
    subprocess.run([require("actionlint"), path], check=True)
    zizmor = require(str(Path(sys.executable).with_name("zizmor")))
    subprocess.run([zizmor, "--offline", "--strict-collection", path], check=True)


def test_settings_that_an_entry_would_break_are_left_and_nothing_is_written(run_init):
    mine = "[tool]\nparrot = {max-files = 3}\n"
    with pytest.raises(ParrotError, match="add them by hand"):
        run_init(beside_tox("yamllint .") | {"pyproject.toml": mine}, "--add-checks")
    assert Path("pyproject.toml").read_text() == mine and not list(Path().glob(".*/*/parrot.yaml"))


def test_without_tox_only_what_parrot_does_not_find_itself_is_proposed(run_init):
    steps = (action("extractions/setup-just"), "just lint unit", "just typecheck")
    justfile = "lint:\n  true\nunit:\n  true\ntypecheck:\n  true\n"
    written = run_init(
        {CI: workflow(*steps), "tox.ini": None, "justfile": justfile}, "--add-checks"
    )
    assert added() == {"typecheck": "just typecheck"}
    assert written.commands == ["extractions/setup-just@v1"]


def test_a_charm_with_only_a_script_gets_its_check_and_its_virtualenv(run_init):
    steps = ("uv venv", "source .venv/bin/activate\n./run_tests")
    files = {CI: workflow(*steps, on="push"), "run_tests": "#!/bin/sh\npython -m unittest\n"}
    written = run_init(files | {"tox.ini": None}, "--add-checks")
    (check,) = CharmSettings.of(Path()).checks
    assert (check.command, check.collection) == ("./run_tests", "unit")
    assert "PATH=$PATH" in written.commands[-1]


def test_check_misses_a_program_in_the_heal_job_only_once_its_check_is_agreed(run_init):
    path = run_init(beside_tox(SETUP_TERRAFORM, FMT)).path
    data = yaml.load(path.read_text(), yaml.BaseLoader)
    data["jobs"]["heal"]["steps"] = [CHECKOUT, data["jobs"]["heal"]["steps"][-1]]
    data["on"]["workflow_run"]["workflows"] = ["CI"]
    path.write_text(yaml.safe_dump(data))
    assert problems() == []
    Path("parrot.toml").write_text(f'[checks.ours]\ncommand = "{FMT}"\n')
    unwatched, lacking = problems()
    assert "does not watch it" in unwatched and "hashicorp/setup-terraform" in lacking


def test_check_lists_the_roots_commands_and_names_a_program_that_one_lacks(run_init):
    files = {CI: workflow("make lint"), "charmcraft.yaml": None, "tox.ini": None}
    files |= {"a/charmcraft.yaml": "", "a/Makefile": "lint:\n\ttrue\n"}
    run_init(files | {"parrot.toml": '[checks.names]\ncommand = "acme-lint ."\n'})
    probes = readiness._probes(Path())
    assert probes["tox"]() == "" and probes["charm"]().startswith("2 charms")
    assert sorted(probes["checks"]().splitlines()) == [
        "a: lint is `make lint`",
        "the root: names is `acme-lint .`",
    ]
    with pytest.raises(readiness._Failure, match="acme-lint, which is not on PATH"):
        probes["needs"]()


def test_the_virtualenv_of_the_docs_is_left_to_their_makefile(run_init):
    makefile = "install:\n\tpip install sphinx\nspelling: install\n\tpython -m pyspelling\n"
    steps = ("sudo apt-get install aspell", "cd docs && make install", "cd docs && make spelling")
    written = run_init(beside_tox(*steps) | {"docs/Makefile": makefile})
    assert written.commands == [steps[0]] and "Not copied" not in written.said


@pytest.mark.parametrize(
    "line", ["git clean -fdx", "git -C . reset --hard", "rm -r a", "./tidy.sh"]
)
def test_a_step_that_could_lose_a_persons_work_is_not_proposed(run_init, line):
    files = beside_tox(SETUP_TERRAFORM, f"{line}\n{FMT}") | {"tidy.sh": "#!/bin/sh\ngit stash\n"}
    assert "could lose uncommitted work" in run_init(files, "--add-checks").said and added() == {}


def test_fmt_is_proposed_without_the_commands_beside_it_that_need_the_network(run_init):
    script = f"terraform init\n{FMT}\nterraform validate"
    said = run_init(beside_tox(SETUP_TERRAFORM, script), "--add-checks").said
    assert added() == {"terraform-fmt": FMT} and "`terraform validate`, as it needs" in said
