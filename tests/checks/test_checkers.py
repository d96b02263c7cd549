"""Each checker's file, held to what the real tool prints and does."""

import re
import shlex
import subprocess
from unittest.mock import ANY
from urllib.parse import unquote

import pytest

from parrot._base.redact import Redactor
from parrot._checks.checkers import CHECKERS
from parrot._checks.commands import parse_command
from parrot._checks.failure import Failure
from parrot._checks.log import read_saved
from parrot._recovery.remedies import is_only_for_a_person
from support import fake_license_eye
from support.prose_checkers import VALE, WOKE, pyspelling_settings
from support.world import write_files

PROJECT = '[project]\nname = "a"\nversion = "1"\nrequires-python = ">=3.12"\n'
HOOK = "repos:\n- repo: local\n  hooks:\n  - {id: flake8, name: style, entry: flake8 src, language: system, always_run: true, pass_filenames: false}\n"
FILES = {
    "src/a.py": '"""A."""\n\nimport os\n',
    "ugly/b.py": "x = ( 1 )\n",
    "order/c.py": "import sys\nimport os\n",
    "types/d.py": 'value: int = "teh"\n',
    "unparsed/f.py": "def f(:\n    pass\n",
    "per, cent/g.py": 'import os\n\nwidth: int = "100%0A"\nprint("%s%s" % (1,))\n',
    "risky/e.py": "assert True\n",
    "run.sh": "#!/bin/sh\necho $1\n",
    "packed/pyproject.toml": '[project]\nname="a"\n',
    "tests/test_a.py": "import pytest\n\n\ndef test_a():\n    assert 1 == 2\n\n\ndef test_b():\n    pytest.skip()\n",
    "broken/conftest.py": "import nowhere\n",
    "tf/main.tf": 'variable "a" {\ntype=string\n}\n',
    "tf/README.md": "<!-- BEGIN_TF_DOCS -->\n<!-- END_TF_DOCS -->\n",
    "page.md": "# A\n\nOne.\n\n\nTwo.\n",
    "ugly.sh": "#!/bin/sh\ntrue  &&  true\n",
    "data.yaml": "---\na:   1\n",
    ".github/workflows/ci.yaml": "on: push\njobs:\n  a:\n    steps: [run: 'true']\n",
    "half.py": "def f():\n    return 1\n",
    ".pre-commit-config.yaml": HOOK,
    "pyproject.toml": PROJECT,
    **VALE,
    "prose/a.md": "It is perhaps so.\n\nWe recieve it.\n",
    "prose/b.md": "Ask the guru.\n",
    "prose/spelling.yaml": pyspelling_settings("a.md"),
    "prose/.sphinx/.wordlist.txt": "Juju\n",
    "prose/.custom_wordlist.txt": "",
    "prose/woke": WOKE,
}
CHANGE_PROJECT = "sed -i s/3.12/3.11/ pyproject.toml"
# A command, what must happen before it, and the first diagnostic: tool, path, line and code.
CASES = [
    ("ruff check --select F src", "", ("ruff", "src/a.py", 3, "F401")),
    ("ruff check --select F --output-format grouped src", "", ("ruff", "src/a.py", 3, "F401")),
    ("ruff check --select F --output-format pylint src", "", ("ruff", "src/a.py", 3, "F401")),
    ("ruff -q check --select F --output-format concise src", "", ("ruff", "src/a.py", 3, "F401")),
    ("ruff check --select F --diff src", "", ("ruff", "src/a.py", 1, "unformatted")),
    (
        "ruff --config line-length=99 format --diff ugly",
        "",
        ("ruff", "ugly/b.py", 1, "unformatted"),
    ),
    ("black --check ugly", "", ("black", "ugly/b.py", None, "unformatted")),
    ("black -q --check --diff ugly", "", ("black", "ugly/b.py", 1, "unformatted")),
    ("isort --check-only order", "", ("isort", "order/c.py", None, "unformatted")),
    ("flake8 src", "", ("flake8", "src/a.py", 3, "F401")),
    ("pflake8 ./src", "", ("flake8", "src/a.py", 3, "F401")),
    ("pylint src", "", ("pylint", "src/a.py", 3, "W0611")),
    ("pylint -f parseable src", "", ("pylint", "src/a.py", 3, "W0611")),
    ("pydocstyle ugly", "", ("pydocstyle", "ugly/b.py", 1, "D100")),
    ("codespell types", "", ("codespell", "types/d.py", 1, "misspelling")),
    ("vale prose/a.md", "", ("vale", "prose/a.md", 3, "House.000-US-spellcheck")),
    (
        "vale --output=line --minAlertLevel=error prose/a.md",
        "",
        ("vale", "prose/a.md", 3, "House.000-US-spellcheck"),
    ),
    (
        "vale --output=JSON --minAlertLevel=error prose/a.md",
        "",
        ("vale", "prose/a.md", None, "alert"),
    ),
    (
        "pyspelling -c spelling.yaml",
        "cp -r prose/. .",
        ("pyspelling", "a.md", None, "misspelling"),
    ),
    *(
        (
            f"prose/woke --exit-1-on-failure -o {form} prose/b.md",
            "chmod +x prose/woke",
            ("woke", "prose/b.md", 1, "not-inclusive"),
        )
        for form in ("text", "simple")
    ),
    ("pyright types", "", ("pyright", "types/d.py", 1, "reportAssignmentType")),
    ("mypy types/d.py", "", ("mypy", "types/d.py", 1, "assignment")),
    ("ty check types", "", ("ty", "types/d.py", 1, "invalid-assignment")),
    ("ty check --output-format concise types", "", ("ty", "types/d.py", 1, "invalid-assignment")),
    ("bandit -r risky", "", ("bandit", "risky/e.py", 1, "B101")),
    ("shellcheck run.sh", "", ("shellcheck", "run.sh", 2, "SC2086")),
    ("shellcheck -f gcc run.sh", "", ("shellcheck", "run.sh", 2, "SC2086")),
    (
        "pyproject-fmt --check packed/pyproject.toml",
        "",
        ("pyproject-fmt", "packed/pyproject.toml", 1, "unformatted"),
    ),
    (
        "license-eye header check",
        "git init -q; echo 'header: {license: {content: Ours}, paths: [src]}' > .licenserc.yaml",
        ("license-eye", "src/a.py", None, "license-header"),
    ),
    ("terraform fmt -check -diff -recursive", "", ("terraform", "tf/main.tf", ANY, "unformatted")),
    ("tofu fmt -check=true -diff tf", "", ("terraform", "tf/main.tf", ANY, "unformatted")),
    (
        "terraform-docs markdown --output-file README.md --output-check tf",
        "",
        ("terraform-docs", "tf/README.md", None, "out-of-date"),
    ),
    (
        "tflint --chdir tf --only terraform_unused_declarations",
        "",
        ("tflint", "tf/main.tf", 1, "terraform_unused_declarations"),
    ),
    ("markdownlint page.md", "", ("markdownlint", "page.md", 5, "MD012")),
    ("markdownlint-cli2 page.md", "", ("markdownlint", "page.md", 5, "MD012")),
    ("pymarkdownlnt scan page.md", "", ("pymarkdown", "page.md", 5, "MD012")),
    ("mdformat --check page.md", "", ("mdformat", "page.md", None, "unformatted")),
    ("prettier --check data.yaml", "", ("prettier", "data.yaml", None, "unformatted")),
    ("shfmt -d ugly.sh", "", ("shfmt", "ugly.sh", 1, "unformatted")),
    ("yamllint data.yaml", "", ("yamllint", "data.yaml", 2, "colons")),
    ("yamllint -f parsable data.yaml", "", ("yamllint", "data.yaml", 2, "colons")),
    ("yamllint -f github data.yaml", "", ("yamllint", "data.yaml", 2, "colons")),
    ("actionlint", "git init -q", ("actionlint", ".github/workflows/ci.yaml", 3, "syntax-check")),
    ("pre-commit run --all-files", "git init -q; git add .", ("pre-commit", "", None, "flake8")),
    (
        "uv lock --check --offline",
        f"uv lock --offline; {CHANGE_PROJECT}",
        ("uv", "uv.lock", None, "stale-lock"),
    ),
    (
        "poetry check --lock",
        f"poetry lock; {CHANGE_PROJECT}",
        ("poetry", "poetry.lock", None, "stale-lock"),
    ),
    ("pytest -rs tests", "", ("pytest", "tests/test_a.py", 5, "FAILED")),
    ("pytest broken", "", ("pytest", "broken/conftest.py", 1, "ERROR")),
    (
        "coverage report --fail-under=90",
        "coverage run half.py",
        ("coverage", "", None, "fail-under"),
    ),
]


@pytest.fixture
def shell(tmp_path, toolshed):
    write_files(tmp_path, FILES)
    venvs = ("tools", "linters", "text linters", "poetry", "basedpyright")
    folders = [toolshed.bin(name) for name in venvs]
    folders.append(fake_license_eye.install(tmp_path / ".home").parent)
    folders.append(toolshed.bin("pyspelling"))

    def run(command):
        script = f"PATH={':'.join(map(str, folders))}:$PATH; export HOME=$PWD/.home CHECKPOINT_DISABLE=1 PYRIGHT_PYTHON_IGNORE_WARNINGS=1 POETRY_VIRTUALENVS_CREATE=false; ({command or ':'}) 2>&1"
        return subprocess.run(script, shell=True, cwd=tmp_path, capture_output=True, text=True)

    return run


def parsed(tmp_path, text):
    (tmp_path / "log").write_text(text, newline="")
    return read_saved(tmp_path / "log", tmp_path, Redactor())


def under_tox(command, output, folder):
    return f"lint: commands[0]> {command}\n{output}lint: exit 1 (0.1 seconds) {folder}> {command} pid=7\n"


def saved_from_actions(text, folder):
    """The runner prints a workflow command's text, decoded, in place of the command."""
    text = re.sub(r"(?m)^::(\w+)[^:]*::(.*)", lambda m: f"##[{m[1]}]{unquote(m[2])}", text)
    lines = text.replace(str(folder), "/home/runner/work/a/a").splitlines()
    return "\ufeff" + "".join(f"2026-01-02T03:04:05.6789012Z {line}\r\n" for line in lines)


def test_every_checker_has_a_case():
    tested = {expected[0] for _, _, expected in CASES}
    assert tested | {"promtool"} == {checker.name for checker in CHECKERS}


def test_promtools_findings_are_read(tmp_path):
    """The sample follows promtool 2.42, which neither conda-forge nor PyPI has."""
    output = (
        '  FAILED:\nup.yaml: 5:11: group "a", rule 1, "Down": could not parse expression\n'
        "  FAILED:\nb.yaml: yaml: unmarshal errors:\n"
        "  line 4: field exp not found in type rulefmt.RuleNode\n"
        "  FAILED:\n    alertname: Down, time: 1m, \n        exp:[], \n"
    )
    log = parsed(tmp_path, under_tox("make rules", output, tmp_path))
    assert [(each.tool, each.path, each.line, each.code) for each in log.diagnostics] == [
        ("promtool", "up.yaml", 5, "invalid-rule"),
        ("promtool", "b.yaml", 4, "invalid-rule"),
        ("promtool", "", None, "failed-test"),
    ]
    assert is_only_for_a_person(Failure(log))


@pytest.mark.matrix
@pytest.mark.parametrize(("command", "before", "expected"), CASES, ids=[case[0] for case in CASES])
def test_a_checkers_finding_is_labelled_however_it_is_called_and_its_fix_works(
    tmp_path, shell, command, before, expected
):
    shell(before)
    done = shell(command)
    direct = under_tox(command, done.stdout, tmp_path)
    logs = {
        "direct": direct,
        "behind make": under_tox("make lint", f"{command}\n{done.stdout}", tmp_path),
        "behind a silent script": under_tox("./lint.sh", done.stdout, tmp_path),
        "saved from Actions": saved_from_actions(direct, tmp_path),
    }
    for way, text in logs.items():
        first, *rest = parsed(tmp_path, text).diagnostics
        assert (first.tool, first.path, first.line, first.code) == expected, way
        assert [(each.tool, each.code) for each in rest] == [("flake8", "F401")] * len(rest), way
        assert first.message and bool(rest) == (first.tool == "pre-commit"), way

    call = parse_command("lint", command)
    assert done.returncode and call.checker.name == expected[0]
    if call.checker.fixing:
        shell(shlex.join([*call.program, *call.checker.fixing(call.args)]))
        assert shell(command).returncode == 0


def findings(tmp_path, shell, command, variables=""):
    """Those of a run under tox, which are also those of its log as Actions saves it."""
    log = under_tox(command, shell(f"{variables} {command}").stdout, tmp_path)
    found = parsed(tmp_path, log).diagnostics
    assert parsed(tmp_path, saved_from_actions(log, tmp_path)).diagnostics == found
    return found


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("command", "variables", "options", "codes"),
    [
        ("ruff check --select F", "", "--output-format github", ["F401", "F507"]),
        ("ty check", "", "--output-format=github", ["invalid-assignment"]),
        ("basedpyright", "GITHUB_ACTIONS=true", "", ["reportUnusedImport", "reportAssignmentType"]),
    ],
)
def test_findings_printed_for_github_actions_are_those_printed_for_a_person(
    tmp_path, shell, command, variables, options, codes
):
    plain = findings(tmp_path, shell, f"{command} 'per, cent'")
    assert [(each.path, each.code) for each in plain] == [("per, cent/g.py", c) for c in codes]
    assert "%" in plain[-1].message
    assert findings(tmp_path, shell, f"{command} {options} 'per, cent'", variables) == plain


def test_a_warning_is_no_finding_of_plain_pyright(tmp_path):
    output = "  src/a.py:1:1 - warning: Expression value is unused (reportUnusedExpression)\n"
    assert parsed(tmp_path, under_tox("pyright src", output, tmp_path)).diagnostics == ()


@pytest.mark.matrix
@pytest.mark.parametrize("options", ["", "-t py312", "-t py310 -t py312"])
def test_a_file_that_black_cannot_parse_is_named_with_its_line(tmp_path, shell, options):
    (found,) = findings(tmp_path, shell, f"black --check {options} unparsed")
    assert (found.path, found.line) == ("unparsed/f.py", 1) and "cannot parse" in found.message


def test_what_a_test_prints_is_no_linters_finding(tmp_path):
    output = "src/a.py:1:1: F401 unused\nwould reformat src/a.py\n"
    log = parsed(tmp_path, under_tox("coverage run -m pytest -s", output, tmp_path))
    assert (log.diagnostics, log.checkers) == ((), ("coverage",))


def test_a_command_whose_exit_code_tox_ignores_is_not_the_failure(tmp_path):
    ignored = under_tox("black --check src", "", tmp_path)
    ignored += "lint: command failed but is marked ignore outcome so handling it as success\n"
    log = parsed(tmp_path, ignored + under_tox("mypy src", "", tmp_path).replace("[0]", "[1]"))
    assert (log.failed_command, log.red_commands, log.checkers) == ("mypy src", (1,), ("mypy",))


@pytest.mark.parametrize(
    ("line", "checker", "program"),
    [
        ("uv run --frozen --with ruff ruff check src", "ruff", "uv run --frozen --with ruff ruff"),
        ("uv run --locked --group mypy pytest", "pytest", "uv run --locked --group mypy pytest"),
        ("uvx ruff@0.15 format", "ruff", "uvx ruff@0.15"),
        ("- .venv/bin/python -m black src", "black", ".venv/bin/python -m black"),
        ("poetry run ruff check src", "ruff", "poetry run ruff"),
        ("poetry run isort --profile black src", "isort", "poetry run isort"),
        ("poetry check --lock", "poetry", "poetry"),
        ("poetry install --only black", None, "poetry"),
        ("uv lock --upgrade", None, "uv"),
        ("uv run make ruff", None, "uv"),
        ("python tools/run.py black", None, "python"),
        ("echo ruff check", None, "echo"),
        ("bash -c 'ruff check'", None, "bash"),
    ],
)
def test_a_command_splits_into_a_checkers_program_and_its_arguments(line, checker, program):
    command = parse_command("lint", line)
    assert (command.checker and command.checker.name, " ".join(command.program)) == (
        checker,
        program,
    )
    assert command.can_fail == (line[0] != "-")


@pytest.mark.parametrize("line", ["ruff 'unclosed", ""])
def test_a_line_that_is_no_command(line):
    assert parse_command("lint", line) is None
