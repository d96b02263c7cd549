"""A failure is this PR's, already on the base, or only in the two together."""

import pytest

from support import charms
from support.charms import SOURCE, TESTS
from support.model import done, edit
from support.world import write_files

INNOCENT = {"README.md": "Hello\n"}


@pytest.mark.matrix
def test_a_base_that_was_red_before_gets_one_fix_pr_which_every_pr_links_to(world, model):
    world.seed(charms.LOGIC_BUG)
    model.script(edit("src/charm.py", "math.floor", "math.ceil"), done())
    runs = []
    for branch in ("first", "second"):
        world.git("checkout", "-q", "main", cwd=world.author)
        world.pull_request({"README.md": f"{branch}\n"}, branch=branch)
        runs.append(world.parrot("unit", env=model.variables("mistral")))

    pull = world.fix_pull()
    assert pull["base"]["ref"] == "main" and len(world.commits_of(pull)) == 1
    assert "README" not in model.requests[0].text, "the PR's own change is not the cause"
    assert world.tox(world.fresh_clone(pull["head"]["ref"]), "unit") == 0
    for ran, comment in zip(runs, world.github.comments, strict=True):
        assert (ran.outcome, ran.report["fault"]) == ((1, "healed"), "base")
        assert "already on the base" in comment["body"] and pull["html_url"] in comment["body"]


def test_a_base_that_turned_red_later_is_fixed_there_through_two_jobs(world):
    world.seed().pull_request(INNOCENT, base_files=charms.BAD_FORMAT)
    ran = world.parrot("lint", "--deliver", "patch")
    assert ran.report["fault"] == "base" and not (ran.folder / "fix.patch").exists()
    assert world.github.writes == []

    assert world.next_job().parrot("publish", ran.folder).code == 0

    pull, (comment,) = world.fix_pull(), world.github.comments
    assert pull["base"]["ref"] == "main" and world.changed_by(pull) == ["src/charm.py"]
    assert pull["html_url"] in comment["body"]
    assert "Still failing" not in comment["body"] and "passes" not in comment["body"]


def test_a_pr_that_adds_a_fault_to_a_red_base_gets_a_fix_too(world):
    world.seed({"src/old.py": "import os\n"}).pull_request(charms.UNUSED_IMPORT)
    ran = world.parrot("lint")
    on_the_base, own = world.github.fix_pulls
    assert (ran.outcome, ran.report["fault"]) == ((1, "healed"), "both")
    assert (on_the_base["base"]["ref"], world.changed_by(on_the_base)) == ("main", ["src/old.py"])
    assert world.tox(world.fresh_clone(own["head"]["ref"]), "lint") == 0
    assert all(each["html_url"] in world.github.comments[0]["body"] for each in (on_the_base, own))


def test_a_failure_of_the_two_together_is_called_that_and_no_harmful_patch_is_shown(world, model):
    renamed = {
        "src/charm.py": SOURCE.replace("def pages", "def page_count"),
        "tests/unit/test_charm.py": TESTS.replace("pages", "page_count"),
    }
    more = "from charm import pages\n\n\ndef test_one_page():\n    assert pages(1, 5) == 1\n"
    world.seed().pull_request({"tests/unit/test_more.py": more}, base_files=renamed)
    model.script(
        edit("tests/unit/test_more.py", "import pages", "import page_count as pages"), done()
    )
    ran = world.parrot("unit", env=model.variables("mistral"))
    assert (ran.outcome, ran.report["fault"]) == ((1, "partial"), "together")
    body = world.github.comments[0]["body"]
    assert "only in the two together. Update this branch" in body.partition("<details")[0]
    assert "git apply" not in body and "Still failing" not in body and world.github.fix_pulls == []


def test_a_fork_is_told_of_the_bases_fault_and_proposes_nothing_for_it(world):
    world.seed(charms.BAD_FORMAT).pull_request(INNOCENT, fork="someone/charms")
    ran = world.parrot("lint")
    assert (ran.outcome, ran.report["fault"]) == ((1, "unhealed"), "base")
    assert (
        world.github.fix_pulls == [] and "already on the base" in world.github.comments[0]["body"]
    )


def test_a_fix_for_part_of_the_bases_fault_is_offered(world):
    world.seed(charms.UNFIXABLE | {"src/old.py": "import os\n"}).pull_request(INNOCENT)
    folder = world.folder / "shared"
    write_files(folder, {"report.json": "{}"})  # which parrot and publish must both pass over
    world.parrot("lint", "--deliver", "patch", "--output-dir", folder)
    page = (folder / "parrot-results-1/report.md").read_text()
    assert "**Apply it** to `main`" in page

    assert world.next_job().parrot("publish", folder).code == 0

    body = world.github.comments[0]["body"]
    assert "**Apply it** to `main`" in body and "-import os" in body and "F821" in body
