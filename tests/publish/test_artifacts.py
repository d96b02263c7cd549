"""Which output folders are accepted, on real git and with nothing delivered."""

import os
import shutil
from contextlib import ExitStack

import pytest

from parrot._base.options import Collection, Signing
from parrot._base.redact import Redactor
from parrot._delivery.branch_state import scratch_branch_state
from parrot._delivery.target import read_target
from parrot._publish.artifacts import ArtifactValidator
from parrot._report.result import Attempt
from parrot._workspace.checkout import find_checkout
from support import charms
from support.charms import SOURCE, TESTS
from support.output_folders import forge_report, save, save_list
from support.world import write_files

NEW = {"src/a.py": "A = 1\n"}


@pytest.fixture
def validate(world):
    """The base protects a folder, and the PR tries to loosen the gate."""
    protected = charms.PYPROJECT + '[tool.parrot]\nprotect = ["src/generated"]\n'
    loosened = charms.PYPROJECT + "[tool.parrot]\nallow-suppressions = true\n"
    world.add_charms(["two"])
    world.seed({"pyproject.toml": protected, "src/generated/api.txt": "", "accept.txt": "Juju\n"})
    world.pull_request({"pyproject.toml": loosened})
    os.environ.update(world.env)
    target, checkout = read_target(world.env), find_checkout(world.checkout)
    with ExitStack() as stack:
        remote = stack.enter_context(scratch_branch_state(checkout, target, Signing())).remote
        base = remote.fetch(world.github.tip("main"))

        def validate(*folders, charm_paths=()):
            validator = ArtifactValidator(remote, target, base, charm_paths, Redactor())
            return validator.validate_all(folders)

        yield validate


def why_refused(validate, folder, **options):
    artifacts, (refusal,) = validate(folder, **options)
    assert artifacts == [] and refusal.check
    return refusal.why


def test_a_patch_goes_through_the_gate_with_the_bases_settings(world, validate):
    for files, reason in [
        ({"../../.github/workflows/x.yml": "on: push\n"}, "outside the charm"),
        ({"src/charm.py": SOURCE + "import os  # noqa\n"}, "suppression"),
        ({"src/generated/a.py": "A = 1\n"}, "protected"),
        ({"tests/unit/test_charm.py": TESTS.partition("def test_pages")[0]}, "is removed"),
        ({"tests/unit/test_charm.py": TESTS.replace("== 3", "== 3 or True")}, "cannot fail"),
    ]:
        assert reason in why_refused(validate, save(world, "one", files))


def test_a_word_list_may_gain_only_plain_words_and_is_flagged_first(world, validate):
    (artifact,), _ = validate(save(world, "one", NEW | {"accept.txt": "Juju\nfpr\n"}))
    assert artifact.result.flags[0] == "the word list in charms/ports/accept.txt gains: fpr"
    assert "decides" in why_refused(validate, save(world, "one", {"accept.txt": "Juju\n.*\n"}))


def test_a_patch_must_be_a_plain_file_of_a_sane_size_that_applies(world, validate):
    folder = save(world, "one", NEW)
    (folder / "fix.patch").write_text("not a patch\n")
    assert "does not apply" in why_refused(validate, folder)
    (folder / "fix.patch").write_bytes(b"x" * (5 * 2**20 + 1))
    assert "larger than" in why_refused(validate, folder)
    (folder / "fix.patch").unlink()
    (folder / "fix.patch").symlink_to(world.folder / "gitconfig")
    assert "not a plain file" in why_refused(validate, folder)


def test_a_forged_report_is_refused(world, validate):
    folder = save(world, "one", NEW)
    assert "not for charms/two" in why_refused(validate, folder, charm_paths=["charms/two"])
    for fields, reason in [
        ({"head": world.github.tip("main")}, "dropped"),
        ({"charm_path": "."}, "no charmcraft.yaml"),
        ({"charm_path": "../x"}, "not a folder of this repository"),
        ({"charm_path": "charms/\0"}, "charm_path holds a control character"),
        ({"charm_path": "charms/\ud800"}, "charm_path"),
        ({"tokens": "many"}, "tokens"),
        ({"diagnostics": [{}] * 20_001}, "diagnostics has more than 20,000 items"),
        ({"format": 2}, "has format 2"),
        ({"checks": [{"folder": "../one"}]}, "no valid list of checks"),
        ({"checks": [{"folder": "one"}] * 501}, "no valid list of checks"),
        ({"checks": "one"}, "no valid list of checks"),
    ]:
        forge_report(folder, **fields)
        assert reason in why_refused(validate, folder)


def test_a_damaged_check_of_a_run_is_still_named_and_holds_back_no_other(world, validate):
    def cut_after_the_first_file(folder):
        patch = (folder / "fix.patch").read_text()
        (folder / "fix.patch").write_text(patch[: patch.rindex("diff --git")])

    for damage, reason in [
        (cut_after_the_first_file, "cut short"),
        (lambda folder: (folder / "fix.patch").unlink(), "fix.patch is missing"),
        (lambda folder: (folder / "report.json").write_text("{"), "not a parrot report"),
        (shutil.rmtree, "report.json is missing"),
    ]:
        two = save(world, "checks/two", NEW | {"src/b.py": "B = 1\n"}, "two")
        results = save_list(world, save(world, "checks/one", NEW), two)
        damage(two)
        (artifact,), (refusal,) = validate(results)
        assert artifact.result.charm == "ports-k8s"
        assert reason in refusal.why and str(refusal.check) == "lint for two"


def test_a_check_that_needs_anothers_fix_stands_and_falls_with_it(world, validate):
    unit = save(world, "checks/unit", NEW, collection=Collection.UNIT)
    results = save_list(world, save(world, "checks/lint", {}), unit)
    artifacts, refusals = validate(results)
    assert refusals == [] and len(artifacts) == 2
    assert len({each.result.verified_tree for each in artifacts}) == 1

    (unit / "fix.patch").unlink()
    artifacts, refusals = validate(results)
    assert artifacts == [] and [each.check.collection for each in refusals] == ["unit", "lint"]


def test_a_large_fix_is_refused_from_an_llm_and_flagged_from_a_rule(world, validate):
    files = {f"src/m{number}.py": f"A = {number}\n" for number in range(21)}
    by_llm = Attempt("lint_llm", model="a/b")
    folder = save(world, "one", files, rules=["lint_llm"], attempts=[by_llm])
    assert "max-files is 20" in why_refused(validate, folder)

    forge_report(folder, rules=["ops_testing_7", "lint_llm"])
    (artifact,), _ = validate(folder)
    assert "changes 21 files, and max-files is 20" in artifact.result.flags[0]


def test_each_check_is_taken_once_with_lint_last_and_beside_the_users_own_files(world, validate):
    write_files(world.folder, {"results/a/report.md": "Mine\n"})
    lint = save(world, "a/parrot-results-1", NEW)
    save(world, "b", NEW)
    unit = save(world, "c", NEW, collection=Collection.UNIT)
    artifacts, refusals = validate(world.folder / "results")
    assert [each.folder for each in artifacts] == [unit, lint] and refusals == []
