"""`parrot publish`, which delivers what a job with no write token wrote."""

import re
import subprocess

import pytest

from parrot._base.options import Collection
from support import charms
from support.charms import SOURCE, TESTS
from support.output_folders import forge_report, save, save_list
from support.rules import RULE, RulesRepository
from support.world import write_files

NEW, FORMATTED = {"src/a.py": "A = 1\n"}, {"src/charm.py": SOURCE}


def healed(world, **options):
    world.seed().pull_request(charms.BAD_FORMAT, **options)
    return save(world, "lint", FORMATTED)


def test_the_workflow_from_init_heals_the_merge_and_its_publishing_runs_no_charms_code(world):
    marker = world.folder / "charm-code-ran"
    world.seed({"tox.ini": world.one_command_ini("ruff format --check src", f"touch {marker}")})
    world.commit({}, root_files={"yaml.py": f"open({str(marker)!r}, 'w')\n"})
    world.pull_request(charms.BAD_FORMAT, base_files={"README.md": "Hello\n"})
    ran = world.workflow_run("refs/pull/1/merge").parrot("fix", "--deliver", "patch")
    assert ran.outcome == (1, "healed") and world.github.writes == []
    marker.unlink()

    assert world.workflow_run().parrot("publish", ran.folder).code == 0

    pull = world.fix_pull()
    assert (world.fresh_clone(pull["head"]["ref"]) / "src/charm.py").read_text() == SOURCE
    assert not marker.exists() and "refused" not in world.github.comments[0]["body"]
    assert f"outcome=healed\npr-url={pull['html_url']}" in (world.folder / "outputs").read_text()


def test_what_is_posted_comes_from_the_patch_and_the_repository_and_not_from_the_report(world):
    world.seed().pull_request({})
    folder = save(world, "lint", {"tests/unit/test_charm.py": TESTS.replace("== 3", "> 0")})
    flags = ["@everyone <img src=x> [skip ci]"]
    forge_report(folder, charm="evil", pr_url="https://evil.example", flags=flags)
    (folder / "report.md").write_text("forged")

    assert world.parrot("publish", folder).code == 0

    pull = world.fix_pull()
    for posted in (pull["title"] + pull["body"], world.github.comments[0]["body"]):
        assert "evil" not in posted and "forged" not in posted and "[skip ci]" not in posted
        assert "`@everyone <img src=x>" in posted and "the tests are changed: test_pages" in posted


def test_a_refused_result_has_a_row_that_says_so_and_holds_back_no_other(world):
    world.add_charms(["two"])
    world.seed().pull_request({})
    two = save(world, "checks/two", NEW, "two")
    results = save_list(world, save(world, "checks/one", NEW), two)
    (two / "fix.patch").unlink()

    ran = world.parrot("publish", results)

    (comment,) = (each["body"] for each in world.github.comments)
    assert ran.code == 1 and "fix.patch is missing" in ran.stderr
    assert "| `two` | `lint` | not fixed: its result was refused |" in comment
    assert "Parrot fixed 1 of 2" in comment and "turn this check green" not in comment
    assert len(world.commits_of(world.fix_pull())) == 1
    assert "outcome=partial" in (world.folder / "outputs").read_text()


def test_a_result_with_no_name_has_a_row_until_the_next_delivery(world):
    world.add_charms(["two"])
    world.seed().pull_request({})
    folders = [save(world, "one", NEW), save(world, "two", NEW, "two")]
    (folders[1] / "report.json").write_text("{}")
    assert world.parrot("publish", *folders).code == 1
    (comment,) = world.github.comments
    assert "unknown charm" in comment["body"] and "Parrot fixed 1 of 2" in comment["body"]

    save(world, "two", NEW, "two")
    assert world.parrot("publish", *folders).code == 0
    assert "unknown" not in comment["body"] and "Parrot fixed 2 of 2" in comment["body"]
    assert (
        "`lint for two` was verified without the fix for `lint for ports-k8s`"
        in world.fix_pull()["body"]
    )

    assert world.parrot("publish", *folders, "--charm-path", "charms/ports").code == 1
    assert "Parrot fixed 2 of 2" in comment["body"], "a refusal takes no delivered fix away"


def test_the_suites_of_a_push_are_published_as_one(world):
    world.seed().pull_request({})
    world.github.close_pull(world.pull)
    world.event("push", {}, "refs/heads/feature", world.github.tip("feature"))
    for name in ("a", "b"):
        files = {f"src/{name}.py": f"NAME = {name!r}\n"}
        save(world, name, files, collection=Collection.ITEST, suite=f"test_{name}.py")
    assert world.parrot("publish", world.folder / "results").code == 0
    assert world.commits_of(world.fix_pull()) == [
        "fix(ports-k8s): make test_a.py pass",
        "fix(ports-k8s): make test_b.py pass",
    ]


def test_a_patch_for_a_head_that_has_moved_since_the_event_is_dropped(world):
    folder = healed(world)
    world.commit({"README.md": "Newer\n"})
    ran = world.parrot("publish", folder)
    assert ran.code == 1 and "dropped" in ran.stderr and world.github.fix_pulls == []


def test_a_fault_of_the_base_gets_a_fix_pr_for_the_base(world):
    world.seed(charms.BAD_FORMAT).pull_request({"README.md": "More\n"})
    folder = save(world, "lint", {}, fault="base")
    forge_report(save(world, "lint/on-base", FORMATTED), head=world.github.tip("main"))
    assert world.parrot("publish", folder).code == 0
    pull = world.fix_pull()
    assert pull["base"]["ref"] == "main" and pull["html_url"] in world.github.comments[0]["body"]


def test_a_fork_is_served_from_workflow_run_with_suggestions_or_one_command(world):
    folder = healed(world, fork="someone/charms")
    assert world.workflow_run().parrot("publish", folder).code == 0
    (review,) = world.github.reviews
    assert world.with_suggestions(review) == {"charms/ports/src/charm.py": SOURCE}

    assert world.parrot("publish", save(world, "lint", FORMATTED | NEW)).code == 0
    (comment,) = world.github.comments
    (command,) = re.findall(r"(?ms)^git apply <<.*?^PATCH$", comment["body"])
    subprocess.run(command, shell=True, cwd=world.author, check=True)
    assert (world.author / world.charm_dir / "src/charm.py").read_text() == SOURCE
    assert world.github.fix_pulls == [] and "```diff" in comment["body"]


def test_dependabot_gets_a_fix_pr_from_workflow_run_and_a_pass_closes_it(world):
    folder = healed(world, branch="dependabot/uv/ruff-0.17")
    assert world.workflow_run().parrot("publish", folder).code == 0
    assert world.fix_pull()["base"]["ref"] == "dependabot/uv/ruff-0.17"
    forge_report(folder, outcome="passed")
    assert world.parrot("publish", folder).code == 0
    assert world.fix_pull()["state"] == "closed"


@pytest.mark.parametrize(
    ("fork", "published"), [(None, ["rules/math_ceiling.rule.yaml"]), ("someone/charms", [])]
)
def test_learned_rules_are_vetted_again_and_never_come_from_a_fork(world, fork, published):
    rules, folder = RulesRepository(world), healed(world, fork=fork)
    sneaky = RULE.partition("then:")[0] + "then:\n  - action: run_command\n    params: {cmd: id}\n"
    write_files(
        folder / "learned/rules", {"math_ceiling.rule.yaml": RULE, "sneaky.rule.yaml": sneaky}
    )
    names = ("sneaky", "math_ceiling", "../x")
    forge_report(folder, learned=[{"rule": name, "state": "kept"} for name in names])
    ran = world.parrot("publish", folder, env={"PARROT_HOME": str(rules.clone())})
    assert ran.code == 0 and "run_command is not a vetted action" in ran.stderr
    assert rules.files() == ["README.md", *published]
