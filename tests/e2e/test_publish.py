"""The two-job set-up: one job heals with no write token, and another publishes what it wrote."""

import hashlib
import json
import re
import subprocess

import pytest

from support import charms
from support.charms import SOURCE, TESTS
from support.rules import RULE, RulesRepository
from support.world import write_files


def healed(world, **options):
    """The first job, then a new checkout for the second."""
    world.pull_request(charms.BAD_FORMAT, **options)
    ran = world.parrot("lint", "--deliver", "patch", env={"GITHUB_TOKEN": None})
    assert ran.outcome == (1, "healed") and world.github.requests == []
    world.event(
        "pull_request", {"pull_request": world.pull}, "refs/pull/1/merge", world.env["GITHUB_SHA"]
    )
    return ran.folder


def forge_report(folder, **fields):
    report = json.loads((folder / "report.json").read_text())
    (folder / "report.json").write_text(json.dumps(report | fields))


def forge_patch(world, folder, files):
    write_files(world.author / world.charm_dir, files)
    world.git("add", "-A", cwd=world.author)
    patch = (world.git("diff", "--cached", cwd=world.author) + "\n").encode()
    (folder / "fix.patch").write_bytes(patch)
    forge_report(folder, patch_sha256=hashlib.sha256(patch).hexdigest())
    world.git("reset", "-q", "--hard", cwd=world.author)


def test_publish_opens_the_pr_and_runs_none_of_the_charms_code(world):
    marker = world.folder / "charm-code-ran"
    world.seed({"tox.ini": world.tox_ini(lint_first=f"touch {marker}")})
    world.commit({}, root_files={"yaml.py": f"open({str(marker)!r}, 'w')\n"})
    folder = healed(world)
    marker.unlink()
    forge_report(
        folder,
        charm="evil",
        pr_url="https://evil.example",
        flags=["@everyone <img src=x> [skip ci]"],
    )
    (folder / "report.md").write_text("forged")

    ran = world.parrot("publish", folder)

    assert ran.code == 0 and not marker.exists()
    pull = world.fix_pull()
    assert (world.fresh_clone(pull["head"]["ref"]) / "src/charm.py").read_text() == SOURCE
    posted = pull["title"] + pull["body"] + world.github.comments[0]["body"]
    assert "evil" not in posted and "forged" not in posted and "[skip ci]" not in posted
    assert "`@everyone <img src=x>" in posted


def test_forged_results_are_refused(world):
    protected = charms.PYPROJECT + '[tool.parrot]\nprotect = ["src/generated"]\n'
    world.seed({"pyproject.toml": protected, "src/generated/api.txt": ""})
    folder = healed(world)
    loosened = charms.PYPROJECT + "[tool.parrot]\nallow-suppressions = true\n"
    world.synchronize({"pyproject.toml": loosened})
    forge_report(folder, head=world.pull["head"]["sha"])

    def refusal():
        ran = world.parrot("publish", folder)
        assert ran.code == 1 and world.github.fix_pulls == []
        assert "its result was refused" in world.github.comments[0]["body"]
        return ran.stderr

    for files, reason in [
        ({"../../.github/workflows/x.yml": "on: push\n"}, "outside the charm"),
        ({"src/charm.py": SOURCE + "import os  # noqa\n"}, "suppression"),
        ({"src/generated/a.py": "A = 1\n"}, "protected"),
        ({"tests/unit/test_charm.py": TESTS.partition("def test_pages")[0]}, "is removed"),
        ({"tests/unit/test_charm.py": TESTS.replace("== 3", "== 3 or True")}, "cannot fail"),
    ]:
        forge_patch(world, folder, files)
        assert reason in refusal()
    (folder / "fix.patch").write_text("not a patch\n")
    assert "does not apply" in refusal()
    (folder / "fix.patch").write_bytes(b"x" * (5 * 2**20 + 1))
    assert "larger than" in refusal()
    (folder / "fix.patch").unlink()
    (folder / "fix.patch").symlink_to(world.folder / "gitconfig")
    assert "not a plain file" in refusal()
    for fields, reason in [
        ({"charm_path": "."}, "no charmcraft.yaml"),
        ({"charm_path": "../x"}, "not a folder of this repository"),
        ({"charm_path": "charms/\0"}, "charm_path holds a control character"),
        ({"charm_path": "charms/\ud800"}, "charm_path"),
        ({"tokens": "many"}, "tokens"),
        ({"diagnostics": [{}] * 950_000}, "diagnostics has more than 20,000 items"),
        ({"format": 2}, "has format 2"),
    ]:
        forge_report(folder, **fields)
        assert reason in refusal()


def test_several_folders_are_one_delivery_and_a_refused_one_holds_back_no_other(world):
    world.add_charms(["other"])
    world.seed().pull_request(charms.BAD_FORMAT, root_files=charms.in_each(["other"], charms.TYPO))
    paths = ("charms/ports", "charms/other")
    folders = [world.parrot("lint", "--charm-path", path, "--dry-run").folder for path in paths]
    write_files(world.folder, {"forged/report.json": "{}"})

    ran = world.next_job().parrot("publish", world.folder / "forged", *folders)

    pull, (comment,) = world.fix_pull(), world.github.comments
    assert ran.code == 1 and "forged/report.json has format None" in ran.stderr
    assert len(world.commits_of(pull)) == 2 and "Parrot fixed 2 of 3" in comment["body"]
    assert "`lint for other` was verified without the fix for `lint for ports-k8s`" in pull["body"]


def test_the_workflow_from_init_heals_the_merge_and_publishes_only_a_whole_patch(world):
    faults = charms.BAD_FORMAT | {"src/extra.py": "EXTRA=1\n"}
    world.seed().pull_request(faults, base_files={"README.md": "Hello\n"})
    ran = world.workflow_run("refs/pull/1/merge").parrot("fix", "--deliver", "patch")
    assert ran.outcome == (1, "healed") and world.github.writes == []
    (patch,) = ran.folder.glob("checks/*/fix.patch")
    whole = patch.read_bytes()

    patch.write_bytes(whole[: whole.rindex(b"diff --git")])
    cut = world.workflow_run().parrot("publish", ran.folder)
    assert cut.code == 1 and "cut short" in cut.stderr and world.github.fix_pulls == []

    patch.write_bytes(whole)
    assert world.parrot("publish", ran.folder).code == 0
    assert world.changed_by(world.fix_pull()) == ["src/charm.py", "src/extra.py"]
    assert "refused" not in world.github.comments[0]["body"]


def test_a_change_to_tests_is_flagged_whatever_the_report_says(world):
    folder = healed(world.seed())
    forge_patch(world, folder, {"tests/unit/test_charm.py": TESTS.replace("== 3", "> 0")})
    assert world.parrot("publish", folder).code == 0
    for body in (world.fix_pull()["body"], world.github.comments[0]["body"]):
        assert "the tests are changed: test_pages" in body


def test_a_patch_for_a_head_that_has_moved_is_dropped(world):
    folder = healed(world.seed())
    world.commit({"README.md": "Newer\n"})
    old_event = world.parrot("publish", folder)
    world.synchronize()
    new_event = world.parrot("publish", folder)
    for ran in (old_event, new_event):
        assert ran.code == 1 and "dropped" in ran.stderr
    assert world.github.fix_pulls == []


def test_a_fork_is_served_from_workflow_run_with_suggestions_or_one_command(world):
    folder = healed(world.seed(), fork="someone/charms")
    world.workflow_run()
    assert world.parrot("publish", folder).code == 0
    (review,) = world.github.reviews
    assert world.with_suggestions(review) == {"charms/ports/src/charm.py": SOURCE}

    forge_patch(world, folder, {"src/charm.py": SOURCE, "src/new.py": "NEW = 1\n"})
    assert world.parrot("publish", folder).code == 0
    (comment,) = world.github.comments
    (command,) = re.findall(r"(?ms)^git apply <<.*?^PATCH$", comment["body"])
    subprocess.run(command, shell=True, cwd=world.author, check=True)
    assert (world.author / world.charm_dir / "src/charm.py").read_text() == SOURCE
    assert world.github.fix_pulls == [] and "```diff" in comment["body"]


def test_dependabot_gets_a_fix_pr_from_workflow_run_and_a_pass_closes_it(world):
    folder = healed(world.seed(), branch="dependabot/uv/ruff-0.17")
    world.workflow_run()
    assert world.parrot("publish", folder).code == 0
    assert world.fix_pull()["base"]["ref"] == "dependabot/uv/ruff-0.17"
    forge_report(folder, outcome="passed")
    assert world.parrot("publish", folder).code == 0
    assert world.fix_pull()["state"] == "closed"


@pytest.mark.parametrize(
    ("fork", "published"), [(None, ["rules/math_ceiling.rule.yaml"]), ("someone/charms", [])]
)
def test_learned_rules_are_vetted_again_and_never_come_from_a_fork(world, fork, published):
    rules = RulesRepository(world)
    folder = healed(world.seed(), fork=fork)
    sneaky = RULE.partition("then:")[0] + "then:\n  - action: run_command\n    params: {cmd: id}\n"
    write_files(
        folder,
        {"learned/rules/math_ceiling.rule.yaml": RULE, "learned/rules/sneaky.rule.yaml": sneaky},
    )
    forge_report(
        folder,
        learned=[{"rule": name, "state": "kept"} for name in ("sneaky", "math_ceiling", "../x")],
    )
    ran = world.parrot("publish", folder, env={"PARROT_HOME": str(rules.clone())})
    assert ran.code == 0 and "run_command is not a vetted action" in ran.stderr
    assert rules.files() == ["README.md", *published]
