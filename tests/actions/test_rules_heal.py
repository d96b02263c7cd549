"""Healing by the shipped rules, with no LLM."""

import json
import re
import subprocess

import pytest

from parrot._base.options import Collection
from parrot._report.output import OutputFolder
from parrot._report.result import Outcome, Result
from support import charms
from support.charms import FEATURE, SOURCE, TESTS
from support.rules import RULE
from support.world import write_files

FEATURE_FILE = "tests/integration/features/ports.feature"
THREE_AT_ONCE = SOURCE.replace("import math\n", "import math\nimport os\n").replace(
    "asks the", "asks teh"
)
THREE_AT_ONCE = THREE_AT_ONCE.replace(
    "    return math.ceil(items / size)", "    spare = 1\n    return math.ceil(items/size)"
)


@pytest.mark.parametrize(
    ("fault", "rules", "flagged"),
    [
        (
            {FEATURE_FILE: FEATURE.replace("the charm is", "teh charm is")},
            ["codespell_fix"],
            "spelling fix",
        ),
        (
            {"src/charm.py": THREE_AT_ONCE},
            ["codespell_fix", "ruff_autofix", "ruff_unsafe_fix"],
            "",
        ),
    ],
    ids=[
        "feature typo",
        "three at once",
    ],
)
def test_a_fault_becomes_one_pr_that_is_green_in_a_fresh_clone(world, fault, rules, flagged):
    head = world.seed().pull_request(fault)
    before = world.state()

    ran = world.parrot("lint")

    assert ran.outcome == (1, "healed")
    assert ran.report["rules"] == rules
    pull = world.fix_pull()
    assert pull["title"] == "fix(ports-k8s): resolve lint failures"
    assert (pull["base"]["ref"], ran.report["pr_url"]) == ("feature", pull["html_url"])
    assert world.github.git("rev-parse", f"{pull['head']['ref']}^@") == head
    assert world.changed_by(pull) == list(fault)
    assert flagged in pull["body"] and ("[!WARNING]" in pull["body"]) == bool(flagged)
    (comment,) = world.github.comments
    assert pull["html_url"] in comment["body"]
    assert world.state() == before
    clone = world.fresh_clone(pull["head"]["ref"])
    assert (clone / "src/charm.py").read_text() == SOURCE
    assert world.tox(clone, "lint") == 0


def test_a_passing_run_is_only_tox_and_needs_no_git(world):
    write_files(world.charm, charms.small_charm(world.tools))
    (world.checkout / ".git").rename(world.folder / "no-longer-git")
    ran = world.parrot("lint")
    assert ran.outcome == (0, "passed")
    assert "congratulations" in ran.stdout and "parrot: " not in ran.stdout + ran.stderr


def test_a_passing_run_writes_a_report_and_clears_an_older_patch(world):
    world.seed()
    OutputFolder(world.folder / "result", {}).keep_patch(b"old")
    ran = world.parrot("lint", "--output-dir", world.folder / "result")
    ran.folder = world.folder / "result"
    assert ran.outcome == (0, "passed")
    assert (ran.report["format"], ran.report["tox_runs"], ran.report["charm"]) == (
        1,
        1,
        "ports-k8s",
    )
    assert not (ran.folder / "fix.patch").exists()
    given = {name: ran.report[name] for name in ("charm_path", "env", "tox_runs", "seconds")}
    result = Result(Outcome.PASSED, Collection.LINT, "ports-k8s", **given)
    assert ran.report == json.loads(json.dumps(result.as_data()))


def test_fixable_plus_unfixable_is_partial_with_a_patch_and_no_pr(world):
    broken = SOURCE.replace("import math", "import math\nimport os").replace("(items /", "(total /")
    world.seed({"pyproject.toml": charms.PYPROJECT.replace('"G"', '"T20"')})
    world.pull_request({"src/charm.py": broken + "\n\nprint(pages(11, 5))\n"})

    ran = world.parrot("lint")

    assert (ran.outcome, ran.report["rules"]) == ((1, "partial"), ["ruff_autofix"])
    assert [each["code"] for each in ran.report["remaining"]] == ["F821", "T201"]
    assert world.github.fix_pulls == []
    (comment,) = world.github.comments
    assert "Still failing" in comment["body"] and "F821" in comment["body"]
    assert "could change what the program does" in " ".join(comment["body"].split())
    (command,) = re.findall(r"(?ms)^git apply <<.*?^PATCH$", comment["body"])
    subprocess.run(command, shell=True, cwd=world.author, check=True)
    assert "import os" not in (world.author / world.charm_dir / "src/charm.py").read_text()
    assert "::error title=F821,file=charms/ports/src/charm.py,line=" in ran.stdout
    assert "Still failing" in (world.folder / "summary.md").read_text()


def fails_first(world, times, error):
    counter = world.folder / "tries"
    return f"""
import pathlib


def test_download():
    counter = pathlib.Path({str(counter)!r})
    counter.write_text(counter.read_text() + "." if counter.exists() else ".")
    if len(counter.read_text()) <= {times}:
        raise {error}
"""


def test_a_transient_failure_is_flaky_after_up_to_three_retries(world):
    test = fails_first(world, 3, 'ConnectionRefusedError(111, "Connection refused")')
    world.seed().pull_request({"tests/unit/test_net.py": test})
    ran = world.parrot("unit")
    assert (ran.outcome, ran.report["tox_runs"]) == ((0, "flaky"), 4)
    assert "::warning" in ran.stdout and world.github.writes == []

    (world.folder / "tries").write_text("..")
    assert world.parrot("unit", "--fail-on-flaky").outcome == (1, "flaky")


def test_a_lasting_outage_is_unhealed_after_three_retries(world):
    world.seed({"tests/unit/test_net.py": fails_first(world, 99, 'TimeoutError("timed out")')})
    ran = world.parrot("unit")
    assert (ran.outcome, ran.report["tox_runs"]) == ((1, "unhealed"), 4)


def test_the_word_timeout_in_a_test_is_not_retried(world):
    test = "def test_connection_refused_timeout():\n    assert 'TimeoutError: connection refused' == ''\n"
    world.seed({"tests/unit/test_net.py": test})
    ran = world.parrot("unit")
    assert (ran.outcome, ran.report["tox_runs"]) == ((1, "unhealed"), 1)
    assert ran.report["diagnostics"][0]["line"] == 2
    assert ran.stderr.count("LLM rules were skipped") == 1


def test_work_from_before_and_during_the_run_survives_and_is_never_pushed(world):
    world.seed().pull_request(charms.UNUSED_IMPORT)
    world.make_dirty()
    write_files(world.charm, {"src/other_draft.py": "import os\n\nPRIVATE = 1\n"})
    before = world.state()
    during_delivery = world.checkout / "NOTES.md"
    world.github.interceptors.append(lambda *_: write_files(world.checkout, {"NOTES.md": "mine"}))

    ran = world.parrot("lint")

    assert ran.outcome == (1, "healed")
    assert during_delivery.read_text() == "mine"
    during_delivery.unlink()
    assert world.state() == before
    assert world.changed_by(world.fix_pull()) == ["src/charm.py"]
    assert "PRIVATE" not in world.github.git("log", "--all", "-p")
    assert "PRIVATE" not in str(world.github.comments + world.github.pulls)


def test_removing_an_imported_fixture_is_rejected_by_the_cross_check(world):
    files = {
        "src/fixtures.py": "import pytest\n\n\n@pytest.fixture\ndef port():\n    return 80\n",
        "tests/unit/conftest.py": "from fixtures import port\n",
        "tests/unit/test_port.py": "def test_port(port):\n    assert port == 80\n",
    }
    world.seed().pull_request(files)
    ran = world.parrot("lint")
    assert ran.outcome == (1, "unhealed")
    assert world.github.fix_pulls == []
    assert "it breaks tox -e unit" in world.github.comments[0]["body"]


def test_a_spelling_fix_to_a_name_that_yaml_shares_is_never_tried(world):
    test = TESTS + (
        "\n\ndef test_option():\n    from charm import OPTION\n\n"
        '    assert OPTION in open("charmcraft.yaml").read()\n'
    )
    files = {
        "charmcraft.yaml": "name: ports-k8s\nconfig:\n  options:\n    adress: {}\n",
        "src/charm.py": SOURCE + '\n\nOPTION = "adress"\n',
        "tests/unit/test_charm.py": test,
    }
    ran = world.seed(files).parrot("lint")
    assert ran.outcome == (1, "unhealed")
    assert (ran.report["attempts"][0]["result"], ran.report["tox_runs"]) == ("no fix", 1)
    assert world.git("status", "--porcelain") == ""


def test_neither_a_malformed_rule_nor_an_env_that_was_red_already_blocks_a_fix(world):
    broken = "name: broken\ndescription: x\nwhen: [\n  oops: {\n"
    write_files(world.home, {"rules/broken.rule.yaml": broken})
    source = charms.UNUSED_IMPORT["src/charm.py"].replace("math.ceil", "math.floor")
    ran = world.seed({"src/charm.py": source}).parrot("lint")
    assert ran.outcome == (1, "healed")
    assert "tox -e unit fails with or without this fix" in ran.report["verified"]
    assert "broken.rule.yaml:5: not valid YAML" in ran.stderr


def test_a_vendored_library_and_a_typo_with_several_suggestions_are_left_alone(world):
    vendored = "import os\nx=1\n"
    files = {"tox.ini": world.tox_ini(paths="src lib"), "lib/charms/other/v0/api.py": vendored}
    unsure = SOURCE.replace("to choose", "to choose, fo now")
    source = unsure.replace("asks the", "asks teh").replace("import math", "import math\nimport os")
    ran = world.seed(files | {"src/charm.py": source}).parrot("lint")
    assert ran.outcome == (1, "partial")
    assert [file["path"] for file in ran.report["files"]] == ["charms/ports/src/charm.py"]
    assert (world.charm / "lib/charms/other/v0/api.py").read_text() == vendored
    assert (world.charm / "src/charm.py").read_text() == unsure


@pytest.mark.matrix
def test_fixers_come_from_tox_deps_at_the_pinned_version(new_world):
    world = new_world(charm_dir=".")
    toml = """\
no_package = true
[env.lint]
deps = ["ruff==0.15.6"]
commands = [["ruff", "check", "--output-format=concise", "--config", "required-version='0.15.6'", "src"]]
"""
    world.seed(charms.UNUSED_IMPORT | {"src/ugly.py": "x=1\n", "tox.toml": toml})
    world.commit({"tox.ini": None})
    ran = world.parrot("lint")
    assert ran.outcome == (1, "healed")
    assert world.git("status", "--porcelain") == "M src/charm.py", "this charm has no formatter"
    assert "install_deps" in (ran.folder / "logs/tox-1-lint.log").read_text()
    assert "install_deps" not in (ran.folder / "logs/tox-2-lint.log").read_text(), "it was copied"


@pytest.mark.matrix
def test_fixers_run_through_poetry(world):
    poetry = world.toolshed.bin("poetry") / "poetry"
    ini = f"""\
[tox]
no_package = true
[testenv:lint]
allowlist_externals = *
set_env = PATH = {world.tools}:{{env:PATH}}
commands = {poetry} run ruff check src
"""
    pyproject = charms.PYPROJECT + "\n[tool.poetry]\npackage-mode = false\n"
    world.seed(charms.UNUSED_IMPORT | {"tox.ini": ini, "pyproject.toml": pyproject})
    assert world.parrot("lint").outcome == (1, "healed")
    assert (world.charm / "src/charm.py").read_text() == SOURCE


def test_the_gate_judges_a_deterministic_rule_too(world):
    rule = {
        "name": "lenient",
        "description": "x",
        "collection": "lint",
        "when": [{"fact": "output", "contains": "F821"}],
    }
    step = {"action": "write_file", "params": {"path": "ruff.toml", "content": "lint.select = []"}}
    write_files(world.home, {"rules/lenient.yaml": json.dumps(rule | {"then": [step]})})
    ran = world.seed(charms.UNFIXABLE).parrot("lint")
    assert (ran.outcome, ran.report["tox_runs"]) == ((1, "unhealed"), 1)
    assert "ruff.toml decides what the checks check" in ran.report["attempts"][0]["detail"]
    assert world.git("status", "--porcelain") == ""


def test_tool_parrot_can_disable_a_rule(world):
    pyproject = charms.PYPROJECT + '\n[tool.parrot]\ndisable-rules = ["ruff_unsafe_fix"]\n'
    ran = world.seed(charms.UNSAFE | {"pyproject.toml": pyproject}).parrot("lint")
    assert (ran.outcome, ran.report["attempts"]) == ((1, "unhealed"), [])


def test_failed_log_spares_the_first_tox_run(world):
    world.seed(charms.BAD_FORMAT)
    log = world.saved_log("lint")
    ran = world.parrot("lint", "--failed-log", log, "--dry-run")
    assert (ran.outcome, ran.report["tox_runs"]) == ((1, "healed"), 1)
    assert world.git("status", "--porcelain") == ""
    world.git("apply", ran.folder / "fix.patch")
    assert (world.charm / "src/charm.py").read_text() == SOURCE


def test_a_fault_outside_the_charm_is_named_by_its_path_in_the_repository(world):
    world.seed({"tox.ini": world.one_command_ini("ruff check ../../shared")})
    world.commit({}, root_files={"shared/util.py": "import os\n"})
    ran = world.parrot("lint")
    assert any("touch: shared/util.py is outside" in note for note in ran.report["notes"])


@pytest.mark.matrix
def test_a_fix_that_makes_the_check_hang_is_cut_off(world):
    write_files(
        world.home,
        {
            "rules/math_ceiling.yaml": "collection: unit\n"
            + RULE.replace("math.ceil($X)", "__import__('time').sleep(999)")
        },
    )
    world.seed({"src/charm.py": SOURCE.replace("math.ceil", "math.ceiling")})
    ran = world.parrot("unit", env={"PARROT_CHECK_TIMEOUT": "3"})
    assert ran.outcome == (1, "unhealed") and world.git("status", "--porcelain") == ""
