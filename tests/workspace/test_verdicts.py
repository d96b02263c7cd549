"""No verdict depends on what a red run wrote, and nothing of the user's is lost."""

import subprocess

import pytest

from support import charms
from support.charms import SOURCE
from support.model import done
from support.runner import ActionRun
from support.world import write_files

FIXING_RUFF = "{[vars]bin}/ruff check --fix --exit-non-zero-on-fix src"
PRE_COMMIT = """\
repos:
  - repo: local
    hooks:
      - id: ruff
        name: ruff
        language: system
        entry: {tools}/ruff check --fix
        types: [python]
"""
GOLDEN = """\
import pathlib


def test_golden():
    golden = pathlib.Path("{path}")
    if not golden.exists():
        golden.write_text("80")
        raise {error}
    assert golden.read_text() == "80"
"""
ANY_STATE = """\
import pathlib


def test_state():
    names = ("tests/golden.txt", "run.state", ".tox/unit/lib/state")
    if not any(pathlib.Path(name).exists() for name in names):
        for name in names:
            pathlib.Path(name).write_text("80")
        raise {error}
"""
OUTAGE = 'ConnectionError("connection refused")'


def changed(ran):
    return [file["path"].removeprefix("charms/ports/") for file in ran.report["files"]]


@pytest.mark.parametrize("fixer", ["ruff", pytest.param("pre-commit", marks=pytest.mark.matrix)])
def test_a_check_that_fixes_files_is_healed_by_its_own_edits_with_no_llm(new_world, model, fixer):
    world = new_world(charm_dir=".")
    command = FIXING_RUFF if fixer == "ruff" else "{[vars]bin}/pre-commit run --all-files"
    ini = world.tox_ini(lint_first=command).replace(
        "set_env =", f"set_env =\n    PRE_COMMIT_HOME = {world.folder}/hooks"
    )
    world.seed({"tox.ini": ini, ".pre-commit-config.yaml": PRE_COMMIT.format(tools=world.tools)})
    world.pull_request(charms.UNUSED_IMPORT)

    ran = world.parrot("lint", env=model.variables("openai-chat"))

    assert (ran.outcome, ran.report["rules"]) == ((1, "healed"), ["check_autofix"])
    assert model.requests == [] and "tox -e unit passes" in ran.report["verified"]
    assert (
        world.fresh_clone(world.fix_pull()["head"]["ref"]) / "src/charm.py"
    ).read_text() == SOURCE


def test_such_a_check_heals_an_untracked_file_and_offers_no_patch_that_is_in_place(world):
    world.seed({"tox.ini": world.tox_ini(lint_first=FIXING_RUFF)})
    write_files(world.charm, {"src/new.py": "import os\n\nA = 1\n"})
    ran = world.parrot("lint", "--dry-run")
    assert (ran.outcome, changed(ran)) == ((1, "healed"), ["src/new.py"])
    assert "with check_autofix, ruff_autofix" in ran.stderr
    assert "your files differ" in ran.stderr and "to apply the fix" not in ran.stderr


@pytest.mark.matrix
def test_the_action_knows_the_tree_from_before_such_a_check(world):
    world.seed({"tox.ini": world.tox_ini(lint_first=FIXING_RUFF)}).pull_request(
        charms.UNUSED_IMPORT
    )
    write_files(world.charm, {"notes.md": "made by an earlier step\n"})
    run = ActionRun(world, {"collection": "lint", "charm-path": world.charm_dir})
    assert (run.code, run.outputs["outcome"]) == (1, "healed")
    assert world.changed_by(world.fix_pull()) == ["src/charm.py"]


def test_local_completes_what_such_a_check_began_in_the_checkout(world):
    source = SOURCE.replace("import math\n", "import math  # for teh pages\nimport os\n")
    world.seed({"tox.ini": world.tox_ini(lint_first=FIXING_RUFF), "src/charm.py": source})
    assert world.parrot("lint").outcome == (1, "healed")
    assert (world.charm / "src/charm.py").read_text() == SOURCE.replace(
        "math\n", "math  # for the pages\n"
    )


@pytest.mark.parametrize(
    "error",
    [pytest.param("AssertionError", marks=pytest.mark.matrix), OUTAGE],
    ids=["golden file", "outage"],
)
def test_a_test_that_passes_on_any_file_that_it_wrote_is_not_flaky(world, model, error):
    test = ANY_STATE.format(error=error)
    world.seed({".gitignore": "*.state\n", "tests/unit/test_state.py": test})
    model.script(done("It passes now."), done("It does."))
    ran = world.parrot("unit", env=model.variables("openai-chat"))
    assert ran.outcome == (1, "unhealed") and (world.charm / "run.state").exists()


@pytest.mark.parametrize("env", ["unit", "lint"])
def test_with_a_log_from_earlier_a_pass_may_be_due_to_what_that_run_wrote(world, model, env):
    test = {"tests/unit/test_golden.py": GOLDEN.format(path="golden.txt", error=OUTAGE)}
    world.seed(charms.UNUSED_IMPORT | test | {"tox.ini": world.tox_ini(lint_first=FIXING_RUFF)})
    ran = world.parrot(
        env, "--failed-log", world.saved_log(env), env=model.variables("openai-chat")
    )
    assert ran.outcome == (1, "unhealed") and model.requests == []
    assert "because of what the failing run wrote" in ran.report["notes"][0]


def test_with_a_log_from_earlier_a_clean_checkout_can_be_flaky(world):
    test = GOLDEN.format(path=world.folder / "outage", error=OUTAGE).replace(
        'Path("', 'Path(\n        "'
    )
    world.seed({"tests/unit/test_golden.py": test})
    assert world.parrot("unit", "--failed-log", world.saved_log("unit")).outcome == (0, "flaky")


@pytest.mark.parametrize(
    ("line", "is_applied"), [("import os", False), ("math.ceil(items / size)", True)]
)
def test_local_merges_with_what_the_user_saves_meanwhile_unless_it_is_on_the_same_lines(
    world, line, is_applied
):
    faulty = charms.UNUSED_IMPORT["src/charm.py"]
    theirs = faulty.replace(line, f"{line}  # mine")
    write_files(world.folder, {"theirs.py": theirs})
    # Every run of the check but the first is in the copy, and stands for the user at work.
    meanwhile = f"""\
test "$(pwd -P)" != {world.charm} || exit 0
cd {world.charm}
cp {world.folder}/theirs.py src/charm.py
echo mine >notes.md
git checkout -qB side && git add notes.md && git commit -q --allow-empty -m mine
"""
    files = {"meanwhile.sh": meanwhile, "tox.ini": world.tox_ini(lint_first="sh meanwhile.sh")}
    world.seed(charms.UNUSED_IMPORT | charms.NO_CROSS_CHECKS | files)

    ran = world.parrot("lint")

    assert ran.outcome == (1, "healed") and b"mine" not in ran.patch
    left = theirs.replace("import os\n", "") if is_applied else theirs
    assert (world.charm / "src/charm.py").read_text() == left
    assert world.git("log", "-1", "--format=%s") == "mine" and (world.charm / "notes.md").exists()
    assert (f"The fix is in {ran.folder}/fix.patch" in ran.stderr) != is_applied
    assert ("has not been run on the two together" in ran.stderr) == is_applied
    assert "to apply the fix" not in ran.stderr


def test_a_nested_checkout_with_a_fault_is_untouched_and_not_healed(world):
    nested = world.seed().charm / "src/nested"
    write_files(nested, {"api.py": "import os\n"})
    for args in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "x"]):
        world.git(*args, cwd=nested)
    assert world.parrot("lint").outcome == (1, "unhealed")
    assert (nested / "api.py").read_text() == "import os\n"


def test_reruns_see_what_the_first_run_saw_and_write_to_none_of_it(world):
    script = """\
git diff --name-only main | grep -q notes.md
grep -q fetched lib/api.py && echo written >>lib/api.py
grep -q shared ../../../shared/api.py && echo written >>../../../shared/api.py
.venv/bin/python -c 'import os, sys; assert sys.prefix == os.getcwd() + "/.venv"'
test "$PROBE_SOURCE" = "$PWD/src"
"""
    files = {
        "needs.sh": script,
        ".gitignore": "lib/\n",
        "tox.ini": world.tox_ini(lint_first="sh -ex needs.sh"),
    }
    world.seed(files).git("checkout", "-q", "-b", "feature")
    world.commit(charms.BAD_FORMAT | charms.NO_CROSS_CHECKS | {"notes.md": ""})
    write_files(
        world.folder, {"shared/api.py": "shared\n", "author/charms/ports/lib/api.py": "fetched\n"}
    )
    subprocess.run(["uv", "venv", "-q", world.charm / ".venv"], env=world.env, check=True)

    ran = world.parrot("lint", "--dry-run", env={"PROBE_SOURCE": str(world.charm / "src")})

    assert ran.outcome == (1, "healed")
    for path in (world.folder / "shared/api.py", world.charm / "lib/api.py"):
        assert path.read_text().count("written") == 1, "by the first run alone"
