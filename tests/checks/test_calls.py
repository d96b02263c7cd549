"""Seeing through make, just and shell scripts, judged by what the real ones start."""

import json
import os
import sys
from contextlib import ExitStack, closing

import pytest

from parrot._base.errors import Refused
from parrot._base.folder_files import reader
from parrot._base.options import CommandCheck
from parrot._base.redact import Redactor
from parrot._checks.checkers import CHECKERS
from parrot._checks.compare import is_progress, is_worse, why_hollow
from parrot._checks.defining_files import defining_files
from parrot._checks.env_folders import EnvFolders
from parrot._checks.env_kinds import format_commands, quick_checks, sort_envs
from parrot._checks.executor import Executor
from parrot._checks.failure import Seeds
from parrot._checks.log import read_run
from parrot._checks.pytest_runs import run_tests
from parrot._checks.scheduling import lanes
from parrot._checks.toolchain import Toolchain
from parrot._gate.llm_commands import run_allowed
from support.toolshed import require
from support.world import write_files

RECORDER = """\
#!/bin/sh
printf '%s|' "${0##*/}" "$PWD" "$PYTHONPATH" "$@" >> "$RECORD"; echo >> "$RECORD"
if [ -f "${0##*/}-$1.says" ]; then cat "${0##*/}-$1.says"; exit 1; fi
"""
FILES = {"src/a.py": "", "src/b c.py": "", "docs/conf.py": "", "tools/x.sh": "", "tools/y.sh": ""}


@pytest.fixture
def check(tmp_path):
    """Return the toolchain of a command, in which each checker only records how it is called."""
    charm, programs = tmp_path / "charm", tmp_path / "bin"
    write_files(programs, dict.fromkeys(("ruff", "black", "shellcheck", "codespell"), RECORDER))
    environ = {"PATH": f"{programs}:{os.environ['PATH']}", "RECORD": str(tmp_path / "record")}

    def check(line, files, *, is_named=True, name="lint"):
        write_files(charm, FILES | files)
        for path in (*programs.iterdir(), *(charm / each for each in files)):
            path.chmod(0o755)
        checks = {name: CommandCheck(name, line, is_named=is_named)}
        executor = Executor((), charm, environ, command_checks=checks)
        folders = EnvFolders(tmp_path / "none", charm / ".tox", {}, 0)
        return stack.enter_context(closing(Toolchain(executor, folders, name, tmp_path)))

    with ExitStack() as stack:
        yield check


def assert_calls_are_the_real_ones(toolchain):
    record = toolchain.scratch / "record"
    finished = toolchain.executor.run("lint")
    assert finished.ok, finished.text
    real = record.read_text()
    record.unlink()
    for call in toolchain.check_calls:
        if call.checker:
            toolchain.run(call)
    assert record.read_text() == real


def log_of(toolchain):
    executor = toolchain.executor
    finished = executor.run("lint")
    return read_run(finished, executor.charm_path, Redactor(), executor.command_of("lint"))


SCRIPT = """\
#!/usr/bin/env bash
set -euo pipefail
here="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)"
. "$here/common.sh"
cd "$here/.."
paths=(src docs)
scripts=$(find tools -name '*.sh' | sort)
if [ "${1:-}" = --fix ]; then ruff check --fix; else look check "${paths[@]}"; fi
for folder in src docs; do (cd "$folder" && black --check .); done
pushd docs >/dev/null
shellcheck $scripts
popd >/dev/null
exec codespell "$@"
"""
MAKEFILE = """\
ROOT := $(dir $(abspath $(lastword $(MAKEFILE_LIST))))
PATHS ?= $(ROOT)src
PATHS += $(filter-out tools,$(wildcard d* tools))
SCRIPTS = $(shell find tools -name '*.sh' | sort)
include mk/tools.mk
export PYTHONPATH = $(ROOT)lib
ifeq ($(STRICT),1)
FLAGS = --select ALL # why not
else
FLAGS = --quiet
endif
.PHONY: lint
lint: style | spelling
\t@$(RUFF) check $(FLAGS) \\
\t\t$(PATHS) $(ARGS)
\t-shellcheck $(SCRIPTS)
\t$(MAKE) -C docs -f docs.mk check
style spelling: first
\t$(call run,$@)
first: ; cd src; black --check *.py
"""
JUSTFILE = """\
set shell := ["bash", "-uc"]
import 'shared.just'
mod docs
export PYTHONPATH := justfile_directory() / "lib"
paths := "src " + env("MORE", "tools")  # more
alias l := lint

# Lint it.
[group("dev")]
lint *args='-q': (style "docs") && after
    @ruff check {{ args }} \\
        {{paths}}

    -shellcheck {{ `ls tools/*.sh | tr '\\n' ' '` }}
    just docs::check

[working-directory: 'src']
after:
    #!/bin/sh -e
    codespell *.py
"""


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("ruff check src && PYTHONPATH=lib black --check 'src/b c.py' \"\\$x\"; codespell", {}),
        ("cd tools\nshellcheck *.sh || exit 1", {}),
        (': "${A:=src}"; f() { local A=b; black $A; return; ruff no; }; f; ruff check $A', {}),
        ("find src -name '*.py' -print0 | xargs -0 -n1 black --check", {}),
        ("find src -name '*.py' -exec black --check {} + && env PYTHONPATH=a sh -c 'ruff x'", {}),
        (
            "./ci/lint README",
            {"ci/lint": SCRIPT, "ci/common.sh": 'look() { ruff "$@"; }\nexport PYTHONPATH=src\n'},
        ),
    ],
)
def test_the_calls_of_a_script_are_those_that_the_shell_starts(check, line, files):
    assert_calls_are_the_real_ones(check(line, files))


@pytest.mark.matrix
@pytest.mark.parametrize("line", ["make", "make -j1 lint STRICT=1 ARGS=-v", "PATHS=x make lint"])
def test_the_calls_of_a_makefile_are_those_that_make_starts(check, line):
    require("make")
    included = "RUFF = ruff\ndefine run\n@codespell $(1)\nendef\n"
    files = {"Makefile": MAKEFILE, "mk/tools.mk": included, "docs/docs.mk": "ch%:\n\tblack $@\n"}
    assert_calls_are_the_real_ones(check(line, files))


@pytest.mark.matrix
@pytest.mark.parametrize(
    "makefile",
    [
        "\ufeffA = src\nlint:\n\truff check $(A)\n",
        "lint:\n\truff check $(A)\n" + "# padding\n" * 30_000 + "A = src\n",
        "lint:\n\truff check old\nlint:\n\truff check $(MAKECMDGOALS)\n",
        "export define HELP\nlint:\n\tblack .\nendef # HELP\nlint::\n\truff a\nlint::\n\truff b\n",
        ".ONESHELL:\nlint:\n\t@cd src\n\truff check .\n",
    ],
    ids=["BOM", "long", "overridden", "define", "ONESHELL"],
)
def test_the_calls_of_an_unusual_makefile_are_those_that_make_starts(check, makefile):
    require("make")
    assert_calls_are_the_real_ones(check("make lint", {"Makefile": makefile}))


@pytest.mark.parametrize(
    "start",
    ["$(eval A := src)", "include generated.mk", "N = A\n$(N) := src", "-include $(shell x)"],
)
def test_a_variable_that_make_may_have_set_unseen_is_not_taken_for_empty(check, start):
    assert not check("make lint", {"Makefile": f"{start}\nlint:\n\truff $(A)\n"}).commands("ruff")


def test_a_justfile_passes_its_defaults_and_may_have_variables_from_dotenv(check):
    recipe = 'lint a="src":\n  ruff check "$@"\n  black $PATHS\n'
    files = {"justfile": f"set dotenv-load\nset positional-arguments\n{recipe}", ".env": "PATHS=a"}
    ruff, black = check("just lint", files).check_calls
    assert (str(ruff), black.is_known) == ("ruff check src", False)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Makefile", "A := x\n" + "A := $(A) $(A)\n" * 40),
        ("Makefile", "lint: t0\n" + "".join(f"t{n}: t{n + 1}\n" for n in range(2000))),
        ("Makefile", "$(info " + "$(A) " * 40 + ")\ninclude " + "a" * 300),
        ("justfile", "mod a\nlint: a::b\nx " + "'a' " * 60),
        ("a.sh", "x=a\n" + 'x="$x$x"\n' * 40),
        ("a.sh", "for a in 1 2 3 4 5 6 7 8 9; do " * 9 + "x=1; " + "done; " * 9),
    ],
    ids=["doubling", "deep", "odd lines", "module cycle", "long value", "loops"],
)
def test_reading_ends_whatever_the_files_hold(tmp_path, name, text):
    write_files(tmp_path, {name: text, "a.just": "mod c 'justfile'\nb: c::lint\n", "b.sh": ""})
    found = defining_files(reader(tmp_path), ["make lint; just lint; sh a.sh", "sh b.sh"])
    assert {name, "b.sh"} <= found


@pytest.mark.matrix
@pytest.mark.parametrize("line", ["just lint", "cd src && just paths=x l -v -n"])
def test_the_calls_of_a_justfile_are_those_that_just_starts(check, line):
    require("just")
    files = {
        "justfile": JUSTFILE,
        "shared.just": "style folder:\n  black --check {{folder}}\n",
        "docs/mod.just": "check:\n  ruff format --check conf.py\n",
    }
    assert_calls_are_the_real_ones(check(line, files))


@pytest.mark.parametrize(
    "line",
    [
        "ruff check $(mktemp -d)",
        "for file in src/*.py; do ruff check $file; done",
        "if test -d src; then cd src; fi; ruff check .",
        "test -d lib && paths=lib; ruff check $paths",
        "cat src/a.py | ruff check -",
        "ruff check - < src/a.py",
        "ruff check 2>&1 src",
        "printf -v paths src; ruff check $paths",
        "find . -exec ruff check {}/x \\;",
        ". ./absent.sh; ruff check",
        "export PATH=$(go env GOPATH):$PATH; ruff check",
        "make lint",
    ],
)
def test_a_call_that_only_a_run_could_tell_is_never_run(check, line):
    toolchain = check(line, {"Makefile": "lint:\n\truff check $(shell juju models)\n"})
    assert not toolchain.commands("ruff")
    with pytest.raises(Refused, match="cannot tell how the check calls ruff"):
        toolchain.run(toolchain.check_calls[-1])


@pytest.mark.parametrize(
    ("line", "can_fail"),
    [
        ("ruff check || true", False),
        ("ruff check || { echo no; exit 1; }", True),
        ("ruff check | tee log", False),
        ("set -o pipefail; ruff check | tee log", True),
        ("sh -c 'ruff check; black .'", False),
        ("sh -c 'ruff check; status=$?; exit $status'", True),
    ],
)
def test_a_call_whose_exit_code_is_ignored_cannot_fail(check, line, can_fail):
    assert check(line, {}).require("ruff")[0].can_fail is can_fail


def test_a_script_behind_a_launcher_or_npm_finds_the_same_programs(check):
    files = {"a.sh": "black .", "package.json": json.dumps({"scripts": {"l": "ruff check"}})}
    black, ruff = check("uv run --group dev bash a.sh && npm run l -- src", files).check_calls
    assert (str(black), str(ruff)) == ("uv run --group dev black .", "ruff check src")
    assert ruff.variables["PATH"].startswith(f"{ruff.cwd}/node_modules/.bin:")


def test_a_fixer_is_not_started_on_the_whole_folder_when_no_file_is_found(check):
    toolchain = check("find . -name '*.pyi' | xargs black --check", {})
    assert toolchain.run(toolchain.require("black")[0]).ok
    assert not (toolchain.scratch / "record").exists()


def test_the_virtualenv_that_an_earlier_step_builds_is_built_whenever_it_is_missing(check):
    builds = 'echo >> builds; mkdir -p "$1/bin"; cp "$(command -v ruff)" "$1/bin/mypy"\n'
    toolchain = check("virtualenv env; . env/bin/activate; mypy src", {})
    write_files(toolchain.scratch / "bin", {"virtualenv": f"#!/bin/sh\n{builds}"})
    (toolchain.scratch / "bin/virtualenv").chmod(0o755)
    for _ in range(2):
        toolchain.prepare(["lint"])
        assert toolchain.run(toolchain.require("mypy")[0]).ok
    assert (toolchain.executor.charm_path / "builds").read_text() == "\n"
    (toolchain.executor.charm_path / "env/bin/mypy").unlink()
    assert toolchain.run(toolchain.require("mypy")[0]).ok


def test_nothing_is_installed_for_a_virtualenv_that_could_not_be_made(check):
    toolchain = check("$(false)absent -m venv v; . v/bin/activate; pip install a; ruff .", {})
    write_files(toolchain.scratch / "bin", {"pip": "#!/bin/sh\ntouch installed\n"})
    (toolchain.scratch / "bin/pip").chmod(0o755)
    toolchain.install(toolchain.require("ruff")[0])
    assert not (toolchain.executor.charm_path / "installed").exists()


def test_a_program_that_an_unknown_step_provides_comes_from_a_run_of_the_check(check):
    toolchain = check('mkdir -p own; cp "$(command -v ruff)" own; own/ruff check', {})
    assert toolchain.run(toolchain.require("ruff")[0]).ok


def test_recipes_that_install_do_not_run_at_the_same_time(check):
    files = {
        "Makefile": "a b: v\n\tv/bin/ruff check $@\nv:\n\tpython3 -m venv v\nc:\n\truff check\n"
    }
    envs = [check(f"make {name}", files, name=name).envs[name] for name in "abc"]
    assert [[env.name for env in lane] for lane in lanes(envs)] == [["a", "b"], ["c"]]


def test_a_command_is_run_again_with_the_seeds_that_it_failed_with(check):
    executor = check("echo $PYTHONHASHSEED $PYTEST_ADDOPTS", {}).seeded(Seeds(7, (("--a", 1),)))
    assert executor.run("lint").text.strip() == "7 --a=1"


def test_the_experiments_reach_a_pytest_whose_recipe_sets_its_own_path(red):
    files = {
        "parrot.toml": '[tool.parrot.checks.unit]\ncommand = "sh unit.sh"\n',
        "unit.sh": f"touch made\nPYTHONPATH=src {sys.executable} -m pytest -q\n",
        "src/a.py": "",
        "test_a.py": "import a\ndef test_a(): open('made').close()\ndef test_b(): assert 0\n",
    }
    check = red(files, "unit")
    ran = run_tests(check.healer.reruns, check.workspace.origin)
    assert (ran.passed, ran.failed) == ({"test_a.py::test_a"}, {"test_a.py::test_b"})


BUILDS_ONCE = """\
if [ ! -d {venv} ]; then
    virtualenv {venv}
    echo built >> "$HOME/builds"
    touch {venv}/{extra}
fi
. {venv}/bin/activate
ruff check
"""


@pytest.mark.parametrize(
    ("venv", "extra", "builds"), [("docs/v", "log", 1), (".venv", "log", 1), ("v", "bin/a", 3)]
)
def test_the_virtualenv_of_the_first_run_is_reused_while_it_is_as_installed(
    red, tmp_path, mocker, venv, extra, builds
):
    write_files(
        tmp_path / "bin",
        {
            "ruff": f"#!/bin/sh\n[ -e {venv}/mark ] || {{ touch {venv}/mark; exit 1; }}\n",
            "virtualenv": "#!/bin/sh\nmkdir -p $1/bin $1/lib/python3/site-packages/r.dist-info\n"
            "echo ../../../bin/ruff > $1/lib/python3/site-packages/r.dist-info/RECORD\n"
            "touch $1/pyvenv.cfg; cp ~/bin/ruff $1/bin; echo PATH=$1/bin:'$PATH' > $1/bin/activate\n",
        },
    )
    for program in (tmp_path / "bin").iterdir():
        program.chmod(0o755)
    mocker.patch.dict(os.environ, HOME=str(tmp_path))
    files = {
        "parrot.toml": '[tool.parrot.checks.lint]\ncommand = "sh lint.sh"\n',
        "lint.sh": BUILDS_ONCE.format(venv=venv, extra=extra),
        "docs/requirements.txt": "",
    }
    check = red(files)
    reruns, workspace = check.healer.reruns, check.workspace

    def builds_after(tree, **options):
        assert not reruns.of_the_check(tree, **options).passed, "no earlier run's mark may help"
        return len((tmp_path / "builds").read_text().split())

    builds_after(workspace.origin)
    assert builds_after(workspace.origin) == builds
    assert workspace.snapshot() == workspace.origin
    write_files(workspace.charm_path, {"docs/requirements.txt": "ruff\n"})
    assert builds_after(workspace.snapshot()) == builds + 1
    assert builds_after(workspace.origin, reinstall=True) == builds + 2


def test_a_listed_file_with_the_name_of_a_checker_does_not_end_the_list(check):
    paths = ["tests/pytest-x.py", "scripts/black", "src/a.py"]
    says = "\n".join(["ERROR the following files don't have a valid license header:", *paths])
    toolchain = check("cat says; false; license-eye header check", {"says": says})
    assert [each.path for each in log_of(toolchain).diagnostics] == paths


def test_a_later_calls_failure_is_progress_and_its_paths_start_from_the_charm(check):
    files = {
        "ruff-check.says": "src/a.py:1:1: F401 os is unused\n",
        "docs/ruff-format.says": "Would reformat: conf.py\n",
    }
    toolchain = check("ruff check src && cd docs && ruff format --check .", files)
    first = log_of(toolchain)
    (toolchain.executor.charm_path / "ruff-check.says").unlink()
    second = log_of(toolchain)
    assert [(each.tool, each.path) for each in first.diagnostics + second.diagnostics] == [
        ("ruff", "src/a.py"),
        ("ruff", "docs/conf.py"),
    ]
    assert [toolchain.red_places(log) for log in (first, second)] == [[0], [1]]
    assert is_progress(first, second)
    assert is_worse(second, first)


@pytest.mark.matrix
@pytest.mark.parametrize("mark", ["", "@"])
def test_a_target_that_a_new_file_has_made_up_to_date_is_a_hollow_pass(check, mark):
    require("make")
    files = {"Makefile": f"lint:\n\t{mark}ruff check\n", "ruff-check.says": "no\n"}
    toolchain = check("make lint", files)
    before = log_of(toolchain)
    (toolchain.executor.charm_path / "ruff-check.says").unlink()
    assert not why_hollow(before, log_of(toolchain), needs_tests=False)
    (toolchain.executor.charm_path / "lint").touch()
    assert "without running the recipe" in why_hollow(before, log_of(toolchain), needs_tests=False)


def test_the_look_ahead_and_an_llm_run_the_calls_that_a_first_failure_hides(red):
    finds = "import sys\nprint(*sys.argv[1:])\nsys.exit('{} a.py')\n"
    line = f"cd src; {sys.executable} -m ruff format --check; {sys.executable} -m black --check ."
    files = {
        "parrot.toml": f'[tool.parrot.checks.lint]\ncommand = "{line}"\n',
        "src/a.py": "",
        "src/ruff.py": finds.format("Would reformat:"),
        "src/black.py": finds.format("would reformat"),
    }
    check = red(files)
    history = check.history
    log = check.healer.reviewer.look_ahead.with_hidden_failures(history.tree, history.failure).log
    found = [(each.tool, each.path) for each in log.diagnostics]
    assert found == [("ruff", "src/a.py"), ("black", "src/a.py")]
    assert "\n--check src/a.py\n" in run_allowed(check.site, "black --check src/a.py", CHECKERS)


def test_a_recipe_that_formats_stands_for_the_format_env_and_is_no_check(check):
    recipes = "fmt:\n  uv lock\n  black src\n  codespell -w\nlint:\n  ./own.py\n"
    envs = check("just lint", {"justfile": recipes}).envs
    assert list(map(str, format_commands(envs))) == ["black src"]
    assert list(quick_checks(envs, ["fmt"])[0]) == ["lint"]


@pytest.mark.parametrize(
    ("recipe", "reason"),
    [
        ("terraform -chdir=a init", "it needs the network, for terraform init;"),
        (". v/bin/activate; v/bin/sphinx-build -b linkcheck . _b", "it needs the network"),
        ("test -f tool || curl -O https://example.com/tool", "it needs the network, for curl;"),
        ("pre-commit run --all-files", "it needs the network, for terraform_validate;"),
        ("grep -q a b && exit 0; $(MAKE) ship", "it publishes"),
        ("terraform fmt -check; shellcheck docker curl; lychee --offline .", ""),
    ],
)
def test_a_check_that_reaches_a_host_is_not_picked_by_its_name(check, recipe, reason):
    files = {
        "Makefile": f"lint:\n\t{recipe}\nship:\n\tcharmcraft release a\n",
        ".pre-commit-config.yaml": "repos:\n- repo: a\n  hooks:\n  - id: terraform_validate\n",
    }
    envs = check("make lint", files, is_named=False, name="docs-lint").envs
    kinds, left_out = quick_checks(envs, None)
    assert left_out.get("docs-lint", "").startswith(reason)
    assert bool(kinds) is not bool(reason)
    assert bool(quick_checks(envs, None, ["docs-lint"])[0]) is (reason != "it publishes")
    assert list(quick_checks(envs, ["docs-lint"])[0]) == ["docs-lint"]
    assert list(quick_checks(check("make lint", files, name="docs-lint").envs, None)[0])


def test_the_usual_lint_that_needs_the_network_is_a_check_but_no_cross_check(check):
    toolchain = check("ruff check && terraform validate", {}, is_named=False)
    assert list(quick_checks(toolchain.envs, None)[0]) == ["lint"]
    assert not sort_envs(toolchain.envs, None)[0]
    assert toolchain.for_env("unit").commands("ruff")


def test_the_files_that_define_a_check_are_those_that_it_runs_and_not_those_that_it_reads(tmp_path):
    files = {
        "tox.ini": "[vars]\nci = {toxinidir}/ci\n[testenv]\ncommands =\n  - bash {[vars]ci}/tox.sh\n",
        "ci/tox.sh": '. "$(dirname "$0")/common.sh"\nshellcheck tools/x.sh\npython src/a.py\n',
        "ci/common.sh": "python tests/unit/check.py; make -C docs spelling; . ci/lib/a.sh",
        "docs/Makefile": "-include local.mk\nspelling:\n\tnpm run spell\n",
        "docs/package.json": '{"scripts": {"spell": "node spell.js"}}',
        "justfile": "import 'a.just'\nlint:\n  uv run --extra dev repository.py lint\n",
        ".pre-commit-config.yaml": "repos:\n- repo: local\n  hooks:\n  - entry: ci/hook\n",
        "Makefile": "unused:\n\t./deploy.sh\n",
    }
    write_files(tmp_path, FILES | files)
    assert defining_files(reader(tmp_path), ["just lint", "./setup.sh"]) == {
        *("ci/tox.sh", "ci/common.sh", "ci/hook", "ci/lib/a.sh", "setup.sh", "justfile", "a.just"),
        *("docs/GNUmakefile", "docs/makefile", "docs/Makefile", "docs/local.mk"),
        *("docs/package.json", "docs/spell.js", "repository.py"),
    }
