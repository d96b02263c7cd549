"""The checkers for files other than Python, and generated files, within whole runs."""

import pytest

from support.laptop import RULE
from support.repos import repository
from support.toolshed import require
from support.world import write_files

UGLY_TF, TIDY_TF = 'variable "a" {\ntype=string\n}\n', 'variable "a" {\n  type = string\n}\n'
MARKERS = "# Module\n\n<!-- BEGIN_TF_DOCS -->\n<!-- END_TF_DOCS -->\n"
TEXT_LINTERS = ("tools", "text linters")


@pytest.mark.matrix
def test_a_terraform_module_is_formatted_and_documented_and_no_other_is_touched(heal):
    for program in ("make", "terraform", "terraform-docs"):
        require(program)
    files = {"terraform/main.tf": UGLY_TF, "terraform/README.md": MARKERS, "old/main.tf": UGLY_TF}
    recipe = """\
lint:
\t@terraform -chdir=terraform fmt -check -recursive
\t@terraform-docs markdown table --output-file README.md --output-check terraform
"""
    healed = heal(files | {"Makefile": recipe}, lint=["make lint"])
    assert (healed.outcome, set(healed.files)) == ("healed", set(files) - {"old/main.tf"})
    assert healed.files["terraform/main.tf"] == TIDY_TF
    assert "[a](#input\\_a)" in healed.files["terraform/README.md"]


@pytest.mark.matrix
def test_a_workflow_is_left_and_explained_and_no_llm_is_asked(heal, model):
    require("prettier")
    files = {".github/workflows/ci.yaml": "name:   CI\n", "config.yaml": "options:   {}\n"}
    lint = ["prettier --check .github config.yaml"]
    healed = heal(files, lint=lint, env=model.variables("anthropic"))
    assert (healed.outcome, [each["path"] for each in healed.report["files"]]) == (
        "partial",
        ["config.yaml"],
    )
    assert ".github/workflows/ci.yaml is CI configuration" in healed.notes
    assert not model.requests


@pytest.mark.matrix
def test_what_the_linters_of_pages_and_data_cannot_fix_is_mended(heal):
    files = {
        "index.md": "(top)=\n# Ports.\nIt has:\n* one\n\n\n\n## Use\n```sh\nopen\n```\nDone.\n",
        "config.yaml": "options:\n  a:  [ 1,'x , y' ] #c\n  b:\n      - k: 1  \n        l: 2\n  c:\n  - 3\n  d: 4",
        "passing.yaml": "a: 1\n",
    }
    lint = ["pymarkdown -d MD041,MD012 scan index.md", "yamllint config.yaml passing.yaml"]
    healed = heal(files, venvs=TEXT_LINTERS, lint=lint)
    assert healed.outcome == "healed"
    assert healed.files == {
        "index.md": "(top)=\n\n# Ports\n\nIt has:\n\n* one\n\n## Use\n\n```sh\nopen\n```\n\nDone.\n",
        "config.yaml": "options:\n  a: [1, 'x , y'] #c\n  b:\n    - k: 1\n      l: 2\n  c:\n    - 3\n  d: 4\n",
    }


@pytest.mark.matrix
def test_only_the_quotes_that_cannot_stop_a_wanted_split_are_taken(heal):
    script = """\
#!/bin/sh
tool="$1 --verbose"
\techo `date` > $LOG
$SNAP/bin/run --name=$NAME $OPTIONS
$tool/x
dirs=${DIRS:-a b}; : "${more:=c d}"; for each in "e*"; do ls $dirs/x $more/x $each/x; done
"""
    healed = heal(
        {"hooks/start": script},
        venvs=("linters",),
        lint=["shellcheck -e SC2005,SC2046 hooks/start"],
    )
    patch = heal.run.patch.decode()
    assert healed.outcome == "partial"
    assert [line[1:] for line in patch.splitlines() if line[0] == "+"][1:] == [
        '\techo $(date) > "$LOG"',
        '"$SNAP"/bin/run --name="$NAME" $OPTIONS',
    ]
    assert "are now quoted" in healed.report["flags"][0]


GENERATOR = """\
sed 's/.*/PORT = &/' port.txt > src/ports.py
sed 's/.*/port: &/' port.txt > "ports-$(cat port.txt).yaml"
date +%N > took.log
test -z "$(git status --porcelain src '*.yaml')"
"""


def test_generated_python_and_a_new_generated_file_are_taken_but_no_litter(heal):
    files = {"port.txt": "443\n", "src/ports.py": "PORT = 80\n", "generate.sh": GENERATOR}
    healed = heal(files, lint=["sh generate.sh"])
    assert healed.outcome == "healed"
    assert healed.files == {"src/ports.py": "PORT = 443\n", "ports-443.yaml": "port: 443\n"}


def test_a_generated_file_is_taken_if_it_is_the_only_change(heal):
    files = {"port.txt": "443\n", "src/ports.py": "PORT = 443\n", "generate.sh": GENERATOR}
    healed = heal(files, lint=["sh generate.sh"])
    assert (healed.outcome, healed.files) == ("healed", {"ports-443.yaml": "port: 443\n"})


def test_a_script_that_edits_is_no_generator_and_a_generator_does_not_pass_the_gate(heal):
    script = """\
sed -i s/80/443/ src/ports.py ports.yaml
echo 'import os  # noqa' > src/made.py
git diff --exit-code
"""
    files = {"src/ports.py": "PORT = 80\n", "ports.yaml": "port: 80\n", "src/made.py": "\n"}
    healed = heal(files | {"check.sh": script}, lint=["sh check.sh"])
    assert (healed.outcome, healed.files) == ("unhealed", {})
    assert "could change the file's data" in healed.notes


@pytest.mark.parametrize(
    ("generator", "note"),
    [
        ("false | sort > ports.txt", "ports.txt is left empty"),
        ("(echo ports:; no-such-lister) > ports.txt", "no-such-lister: "),
    ],
)
def test_what_a_broken_generator_leaves_is_not_taken(laptop, generator, note):
    script = f"{generator}\ngit diff --exit-code\n"
    repository(laptop.root, {"ports.txt": "ports:\n80\n", "check.sh": script})
    laptop.lint(command="sh check.sh")
    assert laptop.report["outcome"] != "healed" and not laptop.report["files"]
    assert note in "".join(laptop.report["notes"])


def test_a_fixer_that_drops_comments_is_no_generator(laptop):
    script = "sed -i -e /^#/d -e s/1.10/1.1/ a.yaml\ngit diff --exit-code\n"
    repository(laptop.root, {"a.yaml": "version: v1.10\n", "check.sh": script})
    laptop.lint(command="sh check.sh")
    assert (laptop.report["outcome"], laptop.report["files"]) == ("unhealed", [])


@pytest.mark.parametrize(("made", "end"), [("src/made.py", "  # noqa"), (".github/made.py", "")])
def test_no_fix_may_hide_an_outdated_file_by_editing_its_source(laptop, made, end):
    write_files(
        laptop.root.parent, {"rules/lint_rule.rule.yaml": RULE.format(env="lint", word="UGLY")}
    )
    script = f"sed '/UGLY/s/$/{end}/' src/a.py > {made}\n"
    script += f"git diff --quiet {made} || ! echo UGLY is here\n"
    repository(laptop.root, {"src/a.py": "UGLY = 1\n", made: "OK = 1\n", "check.sh": script})
    laptop.lint(command="sh check.sh")
    assert (laptop.report["outcome"], laptop.report["files"]) == ("unhealed", [])
    assert f"{made} is out of date, and the fix hides that" in laptop.page


@pytest.mark.matrix
def test_half_of_a_formatters_edit_to_a_script_is_never_taken(laptop):
    require("shfmt")
    script = "#!/bin/bash\nif true; then echo one; echo ${ports[web-ui]}; echo two; fi\n"
    repository(laptop.root, {"a.sh": script})
    laptop.lint(command="shfmt -d a.sh")
    assert (laptop.report["outcome"], laptop.read("a.sh")) == ("unhealed", script)
    assert "the key of an array" in laptop.page


@pytest.mark.matrix
def test_hooks_that_only_check_are_run_as_fixers_on_their_own_files(heal):
    require("shfmt")
    hooks = """\
repos:
  - repo: local
    hooks:
      - {id: layout, name: a, language: system, entry: ruff format --check, files: ^src/}
      - {id: scripts, name: b, language: system, entry: shfmt, args: [-d], types: [shell]}
"""
    files = {"src/a.py": "a=1\n", "other.py": "b=2\n", "a.sh": "echo   a\n"}
    healed = heal(files | {".pre-commit-config.yaml": hooks}, lint=["pre-commit run -a"])
    assert healed.outcome == "healed"
    assert healed.files == {"src/a.py": "a = 1\n", "a.sh": "echo a\n"}
