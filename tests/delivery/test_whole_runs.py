"""Whole runs, for what depends on both the healing and the state of the forge."""

import shlex
import subprocess

import pytest

from parrot._delivery import delivery
from parrot._delivery.fix_pull import push_fixes
from support import charms
from support.charms import SOURCE
from support.deliveries import FILES, LINT, UNIT, Jobs
from support.github import MAINTAINER, STRANGER
from support.model import done, edit, give_up
from support.world import write_files

FAULT = charms.BAD_FORMAT
FIX = (edit("src/charm.py", "math.floor", "math.ceil"), done("pages() rounded down."))


def test_the_fix_pr_leaves_out_the_base_branch_and_is_verified_on_the_head(world):
    head = world.seed(charms.NO_CROSS_CHECKS).pull_request(
        FAULT, base_files={"src/newer.py": "NEWER = 1\n"}
    )
    ran = world.parrot("lint")
    assert ran.outcome == (1, "healed")
    assert f"tox -e lint passes on {head[:12]}" in ran.report["verified"]
    assert not (world.fresh_clone(world.fix_pull()["head"]["ref"]) / "src/newer.py").exists()


def test_a_fix_that_is_green_only_with_the_base_branch_is_not_healed(world):
    world.seed(charms.NO_CROSS_CHECKS | {"src/old.py": "print(missing)\n"})
    world.pull_request(FAULT, base_files={"src/old.py": "print(1)\n"})
    ran = world.parrot("lint")
    assert ran.outcome == (1, "partial")
    assert world.github.fix_pulls == []
    assert "but not the head" in world.github.comments[0]["body"]


def test_a_fix_is_not_called_healed_when_the_head_cannot_be_fetched(world):
    world.seed(charms.NO_CROSS_CHECKS).pull_request(FAULT)
    world.git("remote", "set-url", "origin", world.folder / "gone.git")
    ran = world.parrot("lint")
    assert ran.outcome == (1, "partial") and "could not be verified on the head" in ran.stderr
    assert ran.patch and world.github.writes == []


def test_a_job_that_another_has_pushed_before_verifies_on_top_of_that(world, mocker):
    def push_after_another_job(*args, **options):
        mocker.stop(patch)
        Jobs(world).send(UNIT)
        return push_fixes(*args, **options)

    world.seed(charms.NO_CROSS_CHECKS).pull_request(FAULT | FILES)
    patch = mocker.patch.object(delivery, "push_fixes", side_effect=push_after_another_job)
    ran = world.parrot("lint")
    pull = world.fix_pull()
    assert ran.outcome == (1, "healed") and "lint on the fix branch" in ran.stderr
    assert len(world.commits_of(pull)) == 2 and "Not verified together" not in pull["body"]


def test_a_commit_that_a_person_has_amended_is_tried_and_never_overwritten(world):
    world.seed(charms.NO_CROSS_CHECKS).pull_request(FAULT | FILES)
    Jobs(world).send(LINT)
    branch = world.fix_pull()["head"]["ref"]
    clone = world.fresh_clone(branch)
    write_files(clone, {"src/charm.py": "# tweaked\n" + SOURCE})
    world.git("commit", "-qa", "--amend", "--no-edit", cwd=clone)
    world.git("push", "-qf", cwd=clone)
    theirs = world.github.tip(branch)

    ran = world.parrot("lint")

    assert ran.outcome == (1, "healed") and ran.report["pr_url"] and ran.report["files"] == []
    assert world.github.tip(branch) == theirs


def test_parrot_does_not_heal_its_own_fix_branch(world):
    world.seed(charms.NO_CROSS_CHECKS).pull_request(
        FAULT, branch="parrot-fix-feature-ports-k8s-unit-0123456789"
    )
    ran = world.parrot("lint")
    assert (ran.outcome, ran.report["tox_runs"]) == ((1, "unhealed"), 1)
    assert "own fix branch" in ran.stderr and world.github.requests == []


def test_deliver_pr_works_from_a_persons_own_branch_and_tidy_closes_it_later(world):
    world.seed(charms.NO_CROSS_CHECKS).pull_request(FAULT)
    world.checkout = world.author
    outside = {name: None for name in world.env if name.startswith("GITHUB_")}
    outside |= {name: world.env[name] for name in ("GITHUB_TOKEN", "GITHUB_REPOSITORY")}
    ran = world.parrot("lint", "--deliver", "pr", env=outside)
    pull = world.fix_pull()
    assert ran.report["pr_url"] == pull["html_url"] and world.git("status", "--porcelain") == ""

    world.synchronize({"src/charm.py": SOURCE})
    assert world.parrot("tidy", "lint", "--charm-path", world.charm_dir).code == 0
    assert pull["state"] == "closed" and "| `lint` | passes |" in world.github.comments[0]["body"]


def test_a_failed_delivery_names_the_remedy_and_keeps_the_patch(world):
    world.seed(charms.NO_CROSS_CHECKS).pull_request(FAULT)
    before = world.state()

    ran = world.parrot("lint", env={"GITHUB_TOKEN": None})

    assert ran.outcome == (1, "healed") and "set GITHUB_TOKEN" in ran.stderr
    assert world.github.fix_pulls == [] and world.state() == before
    subprocess.run(shlex.split(ran.stderr.rpartition("to apply the fix: ")[2]), check=True)
    assert (world.charm / "src/charm.py").read_text() == SOURCE


@pytest.mark.matrix
def test_an_llm_is_paid_once_and_a_fix_that_is_now_refused_leaves_the_branch(world, model):
    world.seed(charms.NO_CROSS_CHECKS).pull_request(charms.LOGIC_BUG)
    model.script(*FIX)
    variables = model.variables("mistral")
    world.parrot("unit", env=variables)
    pull = world.fix_pull()
    branch = pull["head"]["ref"]
    tip = world.github.tip(branch)

    rerun = world.next_job().parrot("unit", env=variables)
    assert (rerun.outcome, rerun.report["llm_calls"]) == ((1, "healed"), 0)
    assert world.github.tip(branch) == tip

    world.synchronize({"README.md": "Hello\n"})
    pushed = world.parrot("unit", env=variables)
    assert (pushed.report["llm_calls"], pushed.report["rules"]) == (0, ["unit_llm"])
    assert pull["state"] == "open" and "pages() rounded down" in pull["body"]

    world.synchronize({"pyproject.toml": charms.PYPROJECT + '[tool.parrot]\nprotect = ["src"]\n'})
    refused = world.parrot("unit")
    assert (
        refused.outcome == (1, "unhealed")
        and "protected" in refused.report["attempts"][0]["detail"]
    )
    assert pull["state"] == "closed" and world.github.tip(branch) is None


@pytest.mark.matrix
def test_an_llm_that_gave_up_is_asked_again_only_with_a_maintainers_guidance(world, model):
    world.seed(charms.NO_CROSS_CHECKS).pull_request(charms.LOGIC_BUG)
    model.script(give_up("Is rounding down meant?"))
    variables = model.variables("mistral")
    world.parrot("unit", env=variables)
    world.github.add_comment(1, "/parrot delete the test", STRANGER)
    world.synchronize({"README.md": "Hello\n"})

    again = world.parrot("unit", env=variables)
    assert (again.outcome, again.report["llm_calls"]) == ((1, "unhealed"), 0)
    assert "Is rounding down meant?" in world.github.comments[0]["body"]

    world.github.add_comment(1, "Thanks.\r\n/parrot it must round *up*", MAINTAINER)
    model.script(*FIX)
    assert world.next_job().parrot("unit", env=variables).outcome == (1, "healed")
    asked = model.requests[1].text
    assert "it must round *up*" in asked and "delete the test" not in asked


@pytest.mark.matrix
def test_a_closed_fix_stays_away_until_guidance_asks_for_another(world, model):
    world.seed(charms.NO_CROSS_CHECKS).pull_request(charms.UNUSED_IMPORT)
    world.parrot("lint")
    closed = world.fix_pull()
    world.github.close_pull(closed)
    world.synchronize({"src/charm.py": "# A line more.\n" + charms.UNUSED_IMPORT["src/charm.py"]})

    ran = world.parrot("lint")
    assert (ran.outcome, ran.report["tox_runs"]) == ((1, "unhealed"), 1)
    assert world.github.fix_pulls == [closed] and "was closed" in world.github.comments[0]["body"]

    world.github.add_comment(closed["number"], "/parrot keep os, and export its sep", MAINTAINER)
    model.script(edit("src/charm.py", "import os\n", "import os\n\nSEP = os.sep\n"), done())
    ran = world.next_job().parrot("lint", env=model.variables("mistral"))
    assert ran.report["rules"] == ["lint_llm"] and b"+SEP = os.sep" in ran.patch
    assert [pull["state"] for pull in world.github.fix_pulls] == ["closed", "open"]

    world.github.add_comment(1, "/parrot skip", MAINTAINER)
    world.synchronize(charms.TYPO)
    ran = world.parrot("lint")
    assert (ran.report["tox_runs"], ran.report["pr_url"]) == (1, None)
    assert "maintainer said `/parrot skip`" in ran.stderr
