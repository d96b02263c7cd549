"""`parrot fix`: every quick env of every changed charm, as one result."""

import json

import pytest

from parrot._pipeline.charm_healer import CharmHealer
from support import charms
from support.charms import SOURCE
from support.model import done, edit, give_up
from support.world import IGNORED, write_files

NAMES = ["alpha", "beta", "gamma"]
UGLY_BUG = {"src/charm.py": SOURCE.replace("math.ceil(items / size)", "math.floor(items/size)")}
CHANGE = charms.in_each(["alpha"], UGLY_BUG) | charms.in_each(["beta"], charms.TYPO)
MEND = (edit("src/charm.py", "math.floor", "math.ceil"), done())


@pytest.fixture
def monorepo(new_world):
    world = new_world(charm_dir="charms/alpha")
    world.add_charms(NAMES)
    world.commit({}, root_files={".gitignore": IGNORED})
    return world


def outcomes(ran):
    return {f"{each['charm']} {each['env']}": each["outcome"] for each in ran.report["checks"]}


def test_on_a_laptop_it_heals_the_changed_charms_into_the_working_tree(monorepo, model):
    world = monorepo
    assert "no charm differs from the base" in world.parrot("fix").stderr
    world.git("checkout", "-q", "-b", "work")
    write_files(world.author, charms.in_each(["alpha"], UGLY_BUG))
    world.git("commit", "-qam", "alpha")
    write_files(world.author, charms.in_each(["beta"], charms.TYPO | {"src/new.py": "x=1\n"}))
    model.script(*MEND)

    ran = world.parrot("fix", env=model.variables("mistral"))

    assert ran.outcome == (1, "healed")
    assert outcomes(ran) == {
        "alpha lint": "healed",
        "alpha unit": "healed",
        "beta lint": "healed",
        "beta unit": "passed",
    }
    for name in ("alpha", "beta"):
        assert (world.author / f"charms/{name}/src/charm.py").read_text() == SOURCE
    assert (world.author / "charms/beta/src/new.py").read_text() == "x = 1\n"
    assert "alpha   unit    healed    1 file, by unit_llm" in " ".join(ran.stdout.split("\n"))
    assert "parrot: beta: running tox -e lint with the other fixes" in ran.stderr
    assert world.scratch_folders() == []
    stats = json.loads(world.parrot("rules", "stats", ran.folder, "--json").stdout)
    assert (stats["runs"], stats["llm_calls"]) == (4, ran.report["llm_calls"])


@pytest.mark.matrix
def test_through_two_jobs_with_one_check_that_nothing_heals(monorepo):
    world = monorepo
    world.pull_request({}, root_files=CHANGE)
    ran = world.parrot("fix", "--deliver", "patch")
    assert ran.outcome == (1, "partial") and outcomes(ran)["alpha unit"] == "unhealed"
    assert world.github.writes == [] and world.git("status", "--porcelain") == ""
    world.git("apply", "--check", ran.folder / "fix.patch")

    assert world.next_job().parrot("publish", ran.folder).code == 0

    pull, (comment,) = world.fix_pull(), world.github.comments
    assert len(world.commits_of(pull)) == 2 and "Not verified together" not in pull["body"]
    assert "Parrot fixed 2 of 3" in comment["body"] and "test_pages" in comment["body"]


def test_a_fix_that_fails_with_another_charms_is_left_out(monorepo):
    world = monorepo
    probe = "grep -q items/size ../beta/src/charm.py"
    world.commit({"tox.ini": world.one_command_ini("ruff format --check src", first=probe)})
    world.pull_request({}, root_files=charms.in_each(["alpha", "beta"], charms.BAD_FORMAT))
    ran = world.parrot("fix")
    assert (outcomes(ran)["alpha lint"], outcomes(ran)["beta lint"]) == ("partial", "healed")
    assert world.commits_of(world.fix_pull()) == ["fix(beta): resolve lint failures"]
    assert "does not go with the others" in world.github.comments[0]["body"]


def test_a_charm_that_cannot_start_is_named_and_holds_back_no_other(monorepo):
    world = monorepo
    files = charms.in_each(["beta"], charms.BAD_FORMAT)
    write_files(world.author, files | {"charms/alpha/tox.ini": "[testenv:docs]\n"})
    ran = world.parrot("fix")
    assert ran.outcome == (2, "partial") and "alpha was not checked" in ran.stderr
    assert outcomes(ran)["alpha lint"] == "unhealed", "so that a comment says so too"
    assert "not checked; see below" in ran.stdout
    said = world.parrot("check").stdout
    assert "FAIL  charm  alpha: " in said and "no quick check" in said and "beta" not in said
    assert (world.author / "charms/beta/src/charm.py").read_text() == SOURCE


def test_an_env_that_collects_integration_tests_is_not_run_and_the_report_says_so(world):
    deploys = {"tests/integration/test_deploy.py": "def test_deploy():\n    assert False\n"}
    env = f"\n[testenv:py3]\ncommands = {world.tools}/pytest\n"
    ran = world.seed(deploys | {"tox.ini": world.tox_ini() + env}).parrot("fix", "--all")
    note = "ports-k8s: tox -e py3 was not run: it deploys, since it collects tests/integration/"
    assert ran.code == 0 and note in ran.stderr
    assert note in ran.report["notes"][0]
    assert "py3 was not run" in (ran.folder / "report.md").read_text()


def test_a_rename_and_lint_faults_cost_two_runs_of_each_env(world):
    renamed = SOURCE.replace("def pages", "def page_count").replace("asks the", "asks teh")
    world.seed().commit({"src/charm.py": renamed.replace("items / size", "items/size")})
    ran = world.parrot("fix", "--all")
    assert (ran.outcome, ran.report["tox_runs"]) == ((1, "healed"), 4)
    (lint,) = ran.folder.glob("checks/*lint*/report.json")
    assert json.loads(lint.read_text())["verified"][0] == "tox -e lint passes with the other fixes"
    assert world.tox(world.charm, "lint,unit") == 0


@pytest.mark.matrix
def test_a_postponed_fix_whose_confirmation_ends_in_an_error_gets_its_own_runs(world, mocker):
    mocker.patch.object(CharmHealer, "_confirm", side_effect=OSError("No space left on device"))
    renamed = SOURCE.replace("def pages", "def page_count").replace("asks the", "asks teh")
    world.seed().commit({"src/charm.py": renamed})
    ran = world.parrot("fix", "--all")
    (lint,) = ran.folder.glob("checks/*lint*/report.json")
    assert "healing each check with runs of its own" in ran.stderr
    assert json.loads(lint.read_text())["verified"][0].startswith("tox -e lint passes")


@pytest.mark.parametrize("has_an_llm", [False, True])
def test_a_postponed_fix_that_breaks_a_test_is_dropped_before_any_llm_sees_it(
    world, model, has_an_llm
):
    watches = "from pathlib import Path\n\n\ndef test_text():\n    assert 'teh' in Path('src/charm.py').read_text()\n"
    faulty = charms.LOGIC_BUG["src/charm.py"].replace("asks the", "asks teh")
    ini = world.tox_ini(paths="src")
    world.seed({"src/charm.py": faulty, "tests/unit/test_text.py": watches, "tox.ini": ini})
    model.script(*[give_up()] * 2 * has_an_llm)
    ran = world.parrot("fix", "--all", env=model.variables("mistral") if has_an_llm else None)
    assert "the fixes do not pass together" in ran.stderr and len(model.requests) == 2 * has_an_llm
    assert not any("test_text FAILED" in request.text for request in model.requests[1:])
    assert outcomes(ran) == {"ports-k8s lint": "unhealed", "ports-k8s unit": "unhealed"}
    assert world.git("status", "--porcelain") == ""


def test_the_bases_faults_in_several_charms_are_delivered_once(monorepo):
    world = monorepo
    world.git("config", "core.logAllRefUpdates", "true", cwd=world.origin)
    world.commit({}, root_files=charms.in_each(["alpha", "beta"], charms.BAD_FORMAT))
    world.pull_request({}, root_files=charms.in_each(["alpha", "beta"], {"README.md": "Hello\n"}))
    ran = world.parrot("fix")
    pull = world.fix_pull()
    assert (ran.outcome, ran.report["pr_url"]) == ((1, "healed"), pull["html_url"])
    assert pull["base"]["ref"] == "main" and len(world.commits_of(pull)) == 2
    pushes = world.git("reflog", "--format=%H", pull["head"]["ref"], cwd=world.origin).split()
    assert len(pushes) == 1 and pull["html_url"] in world.github.comments[0]["body"]
