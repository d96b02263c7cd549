"""Charms with other linters, envs and launchers than the example's, healed with no LLM."""

import subprocess
import tomllib

import pytest

from support import charms
from support.charms import PYPROJECT, SOURCE, TESTS
from support.model import call, done, edit
from support.world import write_files

pytestmark = pytest.mark.matrix
UNUSED, UGLY = charms.UNUSED_IMPORT, charms.BAD_FORMAT
LONG_CALL = SOURCE + '\n\nNAMES = sorted(["' + '", "'.join(["a long name"] * 6) + '"])\n'
FLAKE8 = {".flake8": "[flake8]\nmax-line-length = 88\n"}
CLASSIC = ["flake8 src", "isort --check-only --diff src", "black --check --diff src"]


@pytest.fixture
def seed(world):
    """Return a function that takes each env's commands, with the toolshed's programs on PATH."""

    def seed(files=None, **envs):
        path = f"{world.tools}:{world.toolshed.bin('linters')}:{world.toolshed.bin('poetry')}"
        ini = world.tox_ini().partition("[testenv:lint]")[0]
        ini = ini.replace("set_env =\n", f"set_env =\n    PATH = {path}:{{env:PATH}}\n")
        ini = ini.replace("PROBE_*", "PROBE_*, UV_*")
        for name, commands in envs.items():
            lines = "".join(f"    {command}\n" for command in commands)
            ini += f"[testenv:{name.replace('_', '-')}]\ncommands =\n{lines}"
        return world.seed({"tox.ini": ini} | (files or {}))

    return seed


def source(world, path="src/charm.py"):
    return (world.charm / path).read_text()


def changed(ran):
    return [file["path"].removeprefix("charms/ports/") for file in ran.report["files"]]


def test_black_isort_and_flake8_heal_in_one_verification_whichever_fails_first(seed):
    faulty = LONG_CALL.replace("import math\n", "import sys\nimport math\nimport os\n")
    faulty = faulty.replace("    # Zero", "    \n    # Zero") + "PYTHON = sys.executable\n"
    world = seed(FLAKE8 | {"src/charm.py": faulty}, lint=CLASSIC)

    ran = world.parrot("lint")

    assert (ran.outcome, ran.report["tox_runs"]) == ((1, "healed"), 2)
    assert ran.report["rules"] == ["formatter_fix", "mend_findings"]
    found = {(each["tool"], each["code"]) for each in ran.report["diagnostics"]}
    assert found == {("flake8", "F401"), ("flake8", "W293"), ("flake8", "E501")}
    assert "import math\nimport sys\n\n" in source(world)
    assert world.tox(world.charm, "lint") == 0


def test_a_slow_linter_that_fails_first_does_not_hide_the_formatter(seed):
    lint = ["pylint --disable=all --enable=C0301 --max-line-length=88 src", "black --check src"]
    ran = seed({"src/charm.py": LONG_CALL}, lint=lint).parrot("lint")
    assert (ran.outcome, ran.report["tox_runs"]) == ((1, "healed"), 2)


def test_a_long_line_is_wrapped_and_the_rest_of_an_unformatted_file_is_left(seed):
    files = {"src/charm.py": LONG_CALL.replace("items / size", "items/size"), "src/b.py": "x=1\n"}
    world = seed(files, lint=["ruff check src"])
    ran = world.parrot("lint")
    assert (ran.outcome, changed(ran)) == ((1, "healed"), ["src/charm.py"])
    assert "items/size" in source(world) and "sorted(\n" in source(world)


@pytest.mark.parametrize(
    "check", ["ruff --config line-length=99 check -q src", "ruff -q check --diff src"]
)
def test_ruff_heals_with_any_flags_and_formats_nothing_that_is_not_checked(seed, check):
    world = seed(UNUSED | {"src/b.py": "x=1\n"}, lint=["- ruff format --check src", check])
    ran = world.parrot("lint")
    assert (ran.outcome, changed(ran), source(world)) == ((1, "healed"), ["src/charm.py"], SOURCE)


def test_a_finding_that_formatting_raises_is_fixed_too(seed):
    files = {
        "pyproject.toml": PYPROJECT.replace('"G"', '"ISC001"'),
        "src/charm.py": SOURCE + '\n\nTEXT = (\n    "one "\n    "two"\n)\n',
    }
    world = seed(files, lint=["ruff check src", "black --check src"])
    ran = world.parrot("lint")
    assert (ran.outcome, ran.report["tox_runs"]) == ((1, "healed"), 2)
    assert source(world).endswith('TEXT = "one two"\n')


def test_pyproject_fmt_may_sort_the_checkers_settings(seed):
    pyproject = '[dependency-groups]\ndev = ["Ruff >= 0.5.0"]\n' + PYPROJECT
    pyproject += 'filterwarnings = ["ignore::UserWarning", "ignore::DeprecationWarning"]\n'
    ran = seed({"pyproject.toml": pyproject}, lint=["pyproject-fmt --check pyproject.toml"]).parrot(
        "lint"
    )
    assert (ran.outcome, changed(ran)) == ((1, "healed"), ["pyproject.toml"])


def test_the_format_env_heals_tools_that_cannot_be_seen_and_only_where_they_complain(seed):
    files = FLAKE8 | {
        "Makefile": "lint:\n\t@eval flake8 src\n\t@eval black -q --check src\n",
        "src/charm.py": LONG_CALL,
        "src/quotes.py": "NAME = 'x'\n",
        "scripts/ugly.py": "x=1\n",
    }
    world = seed(files, lint=["make lint"], fmt=["false", "black .", "touch stamp", "uv lock"])
    ran = world.parrot("lint")
    assert (ran.outcome, ran.report["rules"]) == ((1, "healed"), ["format_env"])
    assert (changed(ran), ran.report["tox_runs"]) == (["src/charm.py", "src/quotes.py"], 2)


@pytest.mark.parametrize(
    ("tool", "check"),
    [
        ("uv", "uv run --locked ruff check src"),
        ("uv", "uv lock --check --python {env_python}"),
        ("poetry", "poetry check --lock"),
    ],
)
def test_a_stale_lock_is_refreshed_with_nothing_upgraded(seed, tool, check):
    project = '[project]\nname = "ports"\nversion = "1"\nrequires-python = ">=3.12"\ndependencies = [{}]\n'
    project += "[tool.uv]\npackage = false\n[tool.poetry]\npackage-mode = false\n" + PYPROJECT
    world = seed({"pyproject.toml": project.format('"six==1.15.0"')}, lint=[check])
    env = world.env | {"PATH": f"{world.toolshed.bin('poetry')}:{world.env['PATH']}"}
    subprocess.run(
        [tool, "lock"],
        cwd=world.charm,
        env=env | {"POETRY_VIRTUALENVS_CREATE": "false"},
        check=True,
    )
    world.commit({"pyproject.toml": project.format('"six", "iniconfig"')})

    ran = world.parrot("lint")

    assert (ran.outcome, changed(ran), ran.report["flags"]) == ((1, "healed"), [f"{tool}.lock"], [])
    versions = {
        p["name"]: p["version"] for p in tomllib.loads(source(world, f"{tool}.lock"))["package"]
    }
    assert versions["six"] == "1.15.0" and "iniconfig" in versions


LIBRARY = "lib/charms/ports_k8s/v0/api.py"
LIBPATCH_CHECK = (
    "sh -c 'for m in $(git diff main --relative --name-only lib); do git diff main $m | "
    'grep -q +LIBPATCH || \\{ echo "You forgot to bump the version on $m!"; exit 1; \\}; done\''
)


def library(patch, body=""):
    return {LIBRARY: f"LIBAPI = 0\nLIBPATCH = {patch}\nPORT = 80\n{body}"}


@pytest.mark.parametrize(
    ("collection", "on_main", "pushed", "healed"),
    [
        ("static", library(4), library(4, "MORE = 1\n"), library(5, "MORE = 1\n")),
        ("lint", library(4, "MORE=1\n"), {}, library(5, "MORE = 1\n")),
        ("lint", library(4), library(5, "MORE=1\n"), library(5, "MORE = 1\n")),
        ("lint", library(4, "MORE = 1\n"), library(4, "MORE=1\n"), library(4, "MORE = 1\n")),
    ],
    ids=["forgotten", "touched by the fix", "already raised", "back to the base's text"],
)
def test_libpatch_ends_one_above_the_base_branchs(seed, collection, on_main, pushed, healed):
    world = seed(on_main, lint=["ruff format --check src lib"], static=[LIBPATCH_CHECK])
    world.git("checkout", "-q", "-b", "feature")
    world.commit(pushed)

    ran = world.parrot(collection)

    assert (ran.outcome, source(world, LIBRARY)) == ((1, "healed"), healed[LIBRARY])
    assert "tox -e static passes" in ran.report["verified"]


def test_libpatch_counts_from_the_base_branch_in_a_shallow_pr_checkout(seed):
    world = seed(library(4), lint=["ruff format --check src lib"])
    world.pull_request(library(4, "MORE=1\n"))
    ran = world.parrot("lint")
    assert ran.report["rules"] == ["ruff_autofix", "libpatch_bump"]
    clone = world.fresh_clone(world.fix_pull()["head"]["ref"])
    assert (clone / LIBRARY).read_text() == library(5, "MORE = 1\n")[LIBRARY]


def test_removing_a_fixture_that_the_scenario_env_needs_is_rejected(seed):
    files = {
        "src/fixtures.py": "import pytest\n\n\n@pytest.fixture\ndef port():\n    return 80\n",
        "tests/scenario/test_port.py": "from fixtures import port\n\n\ndef test_port(request):\n"
        '    assert request.getfixturevalue("port") == 80\n',
    }
    envs = {"lint": ["ruff check src tests"], "scenario": ["pytest tests/scenario"]}
    ran = seed(files, **envs, integration=["touch {tox_root}/../../../deployed"]).parrot("lint")
    assert ran.outcome == (1, "unhealed")
    assert "it breaks tox -e scenario" in ran.report["attempts"][0]["detail"]


def test_correcting_a_file_whose_checksum_a_test_holds_is_rejected(seed):
    test = (
        "\n\ndef test_notice():\n    import zlib\n\n"
        '    assert zlib.crc32(open("NOTICE.md", "rb").read()) == zlib.crc32(b"Mind t" b"eh gap.\\n")\n'
    ).replace('b"Mind t" b"eh gap.\\n"', "bytes.fromhex('" + b"Mind teh gap.\n".hex() + "')")
    files = {"NOTICE.md": "Mind teh gap.\n", "tests/unit/test_charm.py": TESTS + test}
    ran = seed(files, lint=["codespell ."], unit=["pytest tests/unit"]).parrot("lint")
    assert ran.outcome == (1, "unhealed")
    assert "it breaks tox -e unit" in ran.report["attempts"][0]["detail"]


def test_a_new_name_is_left_alone_and_the_line_that_the_note_gives_turns_the_check_green(seed):
    settings = '[tool.codespell]\nignore-words-list = "fo"\n'
    files = {
        "pyproject.toml": PYPROJECT + settings,
        "src/templates/rule.j2": "value = iif(a, b, c)\n",
        "tests/unit/test_rule.py": 'EXPECTED = "value = iif(a, b, c)"\n',
        "requirements.txt": "wether\n",
    }
    world = seed(lint=["codespell ."])
    world.pull_request(files)

    ran = world.parrot("lint")

    assert (ran.outcome, changed(ran)) == ((1, "partial"), ["pyproject.toml"])
    assert ran.report["flags"][0].endswith("pyproject.toml gains: wether")  # a dependency's name
    comment = "\n".join(ran.report["notes"])
    assert "in a template. If it is a typo, change it" in comment
    (line,) = (each for each in comment.splitlines() if each.startswith("ignore-words-list"))
    assert line == 'ignore-words-list = "fo,wether,iif"'
    write_files(world.charm, {"pyproject.toml": f"{PYPROJECT}[tool.codespell]\n{line}\n"})
    assert world.tox(world.charm, "lint") == 0


def test_a_format_fault_behind_a_name_that_codespell_dislikes_is_still_fixed(seed):
    world = seed(
        UGLY | {"src/b.py": "iif = 1\n"}, lint=["codespell src", "ruff format --check src"]
    )
    ran = world.parrot("lint")
    assert (ran.outcome, source(world), source(world, "src/b.py")) == (
        (1, "partial"),
        SOURCE,
        "iif = 1\n",
    )


def test_another_env_has_its_own_row_and_the_report_says_what_was_left_out(seed):
    envs = {
        "lint": ["ruff format --check src"],
        "pep8": ["black --check src"],
        "fmt": ["black src"],
    }
    world = seed(**envs, unit=["pytest tests/unit"], integration=["false"])
    world.pull_request(UGLY)

    ran = world.parrot("lint", "--env", "pep8")
    world.parrot("lint")

    assert (ran.outcome, ran.report["env"]) == ((1, "healed"), "pep8")
    assert ran.report["verified"] == ["tox -e pep8 passes", "tox -e lint passes"]
    left_out = ["unit: it cannot tell the difference", "fmt: it formats", "integration: it deploys"]
    assert ran.report["left_out"] == left_out
    pull = world.fix_pull()
    assert world.commits_of(pull) == ["fix(ports-k8s): make pep8 pass"]
    assert (
        "`fmt`: it formats" in pull["body"]
        and "| `lint` | fixed by the other commits |" in pull["body"]
    )


def test_an_llm_may_run_what_the_env_runs_behind_a_shell_and_nothing_else(world, model):
    check = "sh -c 'mypy src'"
    ini = f"[testenv:lint]\nskip_install = true\nallowlist_externals = sh\ndeps = mypy\ncommands = {check}\n"
    world.seed({"tox.ini": ini, "src/charm.py": SOURCE.replace("-> bool", "-> str")})
    model.script(
        call("run_lint_cmd", cmd="mypy src"),
        call("run_lint_cmd", cmd="pyright src"),
        call("run_lint_cmd", cmd="mypy --install src"),
        edit("src/charm.py", "-> str", "-> bool"),
        done(),
    )
    path = {"PATH": f"{world.toolshed.bin('tox-uv')}:{world.env['PATH']}"}

    ran = world.parrot("lint", env=model.variables("openai-chat") | path)

    assert (ran.outcome, ran.report["diagnostics"][0]["tool"]) == ((1, "healed"), "mypy")
    found, other_tool, option = (request.last for request in model.requests[1:4])
    assert "Incompatible return value" in found and "start the command with mypy;" in other_tool
    assert "--install is not allowed" in option


def test_stacked_faults_behind_a_shell_are_fixed_one_after_another(seed):
    faulty = UNUSED["src/charm.py"].replace("asks the", "asks teh").replace("s / s", "s/s")
    lint = ["sh -c 'codespell src && black --check src && flake8 src'"]
    world = seed({"src/charm.py": faulty}, lint=lint, fmt=["black src"])
    ran = world.parrot("lint")
    assert (ran.outcome, source(world)) == ((1, "healed"), SOURCE)


def test_only_what_pylint_and_pydocstyle_report_is_fixed(seed):
    kept = (
        '"""B."""\n\nimport sqlite3  # pylint: disable=unused-import\nimport json as _json\n'
        "# pylint: disable-next=unused-import\nimport site\n{}\n\n"
        'def f():\n    """Go."""\n{}    return sep\n'
    )
    faulty = kept.format("from os import (\n    name,\n    sep,\n)\n", "\n")
    lint = ["pylint --disable=all --enable=W0611 src", "pydocstyle --select=D202 src"]
    world = seed({"src/b.py": faulty}, lint=lint)
    ran = world.parrot("lint")
    assert (ran.outcome, ran.report["tox_runs"]) == ((1, "healed"), 2)
    assert source(world, "src/b.py") == kept.format("from os import (\n    sep,\n)\n", "")


def test_a_pass_on_the_merge_is_not_taken_for_one_on_the_head(seed):
    world = seed({"src/b.py": "print(undefined)\n"}, lint=["ruff check src"])
    world.pull_request(UNUSED, base_files={"src/b.py": None})
    ran = world.parrot("lint")
    assert ran.outcome == (1, "partial")
    assert [each["code"] for each in ran.report["remaining"]] == ["F821"]


def test_a_fixer_behind_a_shell_is_run_with_the_envs_own_version(seed):
    ran = seed(UGLY, lint=["sh -c 'cd src && black --check *.py'"]).parrot("lint")
    assert (ran.outcome, changed(ran)) == ((1, "healed"), ["src/charm.py"])


def test_a_fixer_that_cannot_be_seen_with_no_format_env_gets_a_remedy(seed):
    ran = seed(UGLY, lint=["sh -c 'eval black --check src'"]).parrot("lint")
    assert ran.outcome == (1, "unhealed") and "a recipe named fmt" in ran.report["notes"][-1]
