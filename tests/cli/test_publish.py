"""`parrot publish` on ready-made output folders: git and gh, no tox."""

import hashlib
import json
import os
import shutil
from pathlib import Path

import pytest

from parrot._base.settings import Collection, Deliver, Signing
from parrot._cli.publish import publish
from parrot._report.result import Attempt, ChangedFile, Outcome, Result
from support.world import write_files


@pytest.fixture
def run(world, mocker, monkeypatch):
    world.add_charms(["one", "two"])
    world.seed().pull_request({})

    def run(*charm_paths):
        mocker.patch.dict(os.environ, world.env)
        monkeypatch.chdir(world.checkout)
        return publish([world.folder / "results"], charm_paths, Deliver.PR, Signing())

    return run


def save(world, name, charm, paths, collection=Collection.LINT, **fields):
    """Write the output folder of a check whose fix adds these files."""
    paths = [f"charms/{charm}/{path}" for path in paths]
    patch = "".join(
        f"diff --git a/{path} b/{path}\nnew file mode 100644\n--- /dev/null\n+++ b/{path}\n"
        "@@ -0,0 +1 @@\n+A = 1\n"
        for path in paths
    )
    result = Result(
        Outcome.HEALED,
        collection,
        charm,
        charm_path=f"charms/{charm}",
        head=world.github.tip("feature"),
        files=[ChangedFile(path, 1, 0) for path in paths],
        **fields,
    )
    report = result.as_data() | {"patch_sha256": hashlib.sha256(patch.encode()).hexdigest()}
    files = {"report.json": json.dumps(report)} | ({"fix.patch": patch} if patch else {})
    write_files(world.folder / "results" / name, files)
    names = ("charm", "charm_path", "collection", "env", "outcome")
    return {key: report[key] for key in names} | {"folder": Path(name).name}


def save_chain(world, *rows):
    write_files(world.folder, {"results/report.json": json.dumps({"checks": rows})})


def cut_after_the_first_file(folder):
    patch = (folder / "fix.patch").read_text()
    (folder / "fix.patch").write_text(patch[: patch.rindex("diff --git")])


@pytest.mark.parametrize(
    ("damage", "why"),
    [
        (cut_after_the_first_file, "cut short"),
        (lambda folder: (folder / "fix.patch").unlink(), "fix.patch is missing"),
        (lambda folder: (folder / "report.json").write_text("{"), "not a parrot report"),
        (shutil.rmtree, "report.json is missing"),
    ],
)
def test_a_damaged_result_is_refused_and_has_a_row_that_says_so(world, run, damage, why, capsys):
    paths = ["src/a.py", "src/b.py"]
    save_chain(world, *(save(world, f"checks/{name}", name, paths) for name in ("one", "two")))
    damage(world.folder / "results/checks/two")

    assert run() == 1 and why in capsys.readouterr().err

    (comment,) = (each["body"] for each in world.github.comments)
    assert "| `two` | `lint` | not fixed: its result was refused |" in comment
    assert "Parrot fixed 1 of 2" in comment and "turn this check green" not in comment
    assert len(world.commits_of(world.fix_pull())) == 1
    assert "outcome=partial" in (world.folder / "outputs").read_text()


def test_a_check_that_rode_on_a_refused_fix_is_not_called_fixed(world, run):
    riding = save(world, "checks/lint", "one", [])
    save_chain(world, riding, save(world, "checks/unit", "one", ["src/a.py"], Collection.UNIT))
    (world.folder / "results/checks/unit/fix.patch").unlink()
    assert run() == 1 and world.github.fix_pulls == []
    assert world.github.comments[0]["body"].count("its result was refused") == 2


def test_a_result_with_no_name_has_a_row_until_the_next_delivery(world, run):
    save(world, "one", "one", ["src/a.py"])
    save(world, "two", "two", ["src/a.py"])
    (world.folder / "results/two/report.json").unlink()
    assert run() == 1
    (comment,) = world.github.comments
    assert "unknown charm" in comment["body"] and "Parrot fixed 1 of 2" in comment["body"]

    save(world, "two", "two", ["src/a.py"])
    assert run() == 0
    assert "unknown" not in comment["body"] and "Parrot fixed 2 of 2" in comment["body"]

    assert run(Path("charms/one")) == 1
    assert "Parrot fixed 2 of 2" in comment["body"], "a refusal takes no delivered fix away"


def test_a_large_fix_is_refused_from_an_llm_and_delivered_with_a_warning_from_a_rule(world, run):
    files, by_llm = [f"src/m{number}.py" for number in range(21)], Attempt("lint_llm", model="a/b")
    save(world, "one", "one", files, rules=["lint_llm"], attempts=[by_llm])
    assert run() == 1 and world.github.fix_pulls == []

    save(world, "one", "one", files, rules=["ops_testing_7", "lint_llm"], attempts=[by_llm])
    assert run() == 0
    for body in (world.fix_pull()["body"], world.github.comments[0]["body"]):
        assert "[!WARNING]" in body and "changes 21 files, and max-files is 20" in body


def test_results_are_found_beside_the_users_own_files(world, run):
    write_files(world.folder, {"results/job/report.md": "Mine\n"})
    save(world, "job/parrot-results-1", "one", ["src/a.py"])
    assert run() == 0 and len(world.commits_of(world.fix_pull())) == 1


def test_the_suites_of_a_push_are_published_as_one(world, run):
    world.github.close_pull(world.pull)
    world.event("push", {}, "refs/heads/feature", world.github.tip("feature"))
    for name in ("a", "b"):
        save(world, name, "one", [f"src/{name}.py"], Collection.ITEST, suite=f"test_{name}.py")
    assert run(Path("charms/one")) == 0
    assert world.commits_of(world.fix_pull()) == [
        "fix(one): make test_a.py pass",
        "fix(one): make test_b.py pass",
    ]
