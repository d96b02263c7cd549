"""An output folder replaces and removes only what parrot wrote."""

import json
import os
import shutil
from pathlib import Path

import pytest

from parrot._report.output import RECORD, OutputFolder, results_folder
from support.repos import contents
from support.world import write_files

OLD_REPORT = Path(__file__).with_name("stored-report.json").read_text()
A_RUN = {
    "fix.patch": "diff --git a/a b/a\n",
    "logs/tox-1-lint.log": "E501\n",
    "report.json": json.dumps(json.loads(OLD_REPORT) | {"outcome": "healed"}),
    "report.md": "### Parrot has a fix for lint for `a`\n\n<sub>Parrot · no LLM</sub>\n",
}


def run_into(folder):
    output = OutputFolder(folder, {})
    for each in (output, OutputFolder(output.path / "checks/a/on-base", {})):
        each.append("transcript.jsonl", {"turn": 1})
        each.append("transcript.jsonl", {"turn": 2})
        for name, text in A_RUN.items():
            each.write(name, text)
    return output


@pytest.mark.parametrize(
    "name",
    [
        *("report.md", "report.json", "fix.patch", "transcript.jsonl", "logs", "checks", RECORD),
        *("logs/tox-1-lint.log", "on-base/report.md", "checks/a/report.md"),
    ],
)
def test_results_move_aside_for_a_file_of_the_same_name(tmp_path, name):
    write_files(tmp_path, {name: "mine"})
    for _ in range(2):
        assert run_into(tmp_path).path == results_folder(tmp_path) == tmp_path / "parrot-results-1"
    assert (tmp_path / name).read_text() == "mine"


@pytest.mark.parametrize("name", ["report.md", "logs", "learned", "checks", RECORD])
@pytest.mark.parametrize("target", ["", "report.md", "missing"])
def test_nothing_is_written_through_a_symlink(tmp_path, name, target):
    write_files(tmp_path / "mine", dict.fromkeys(["report.md", "tox-1.log", "a/report.md"], "mine"))
    before, link = contents(tmp_path / "mine"), tmp_path / "out" / name
    link.parent.mkdir()
    link.symlink_to(tmp_path / "mine" / target)
    run_into(link.parent).write("learned/rules/a.rule.yaml", "name: a")
    assert contents(tmp_path / "mine") == before and link.is_symlink()


def test_a_second_run_clears_the_first_but_for_its_learned_rules(tmp_path):
    run_into(tmp_path).write("learned/rules/a.rule.yaml", "name: a")
    write_files(tmp_path, {"logs/app.log": "mine"})
    output = OutputFolder(tmp_path, {})
    output.write("learned/rules/a.rule.yaml", "name: b")
    assert set(contents(tmp_path)) == {RECORD, "learned/rules/a.rule.yaml", "logs/app.log"}
    assert tmp_path / "logs" not in output.contents


def test_a_file_that_someone_has_edited_is_theirs(tmp_path):
    run_into(tmp_path)
    write_files(tmp_path, {"fix.patch": "diff --git a/b b/b\n"})
    output = run_into(tmp_path)
    write_files(output.path, {"report.md": "mine"})
    output.write("report.md", "parrot's")
    assert (tmp_path / "fix.patch").read_text() == "diff --git a/b b/b\n"
    assert (output.path / "report.md").read_text() == "mine"
    assert not (tmp_path / "report.json").exists()


def test_a_folder_with_no_record_is_known_by_its_report(tmp_path):
    write_files(tmp_path, A_RUN)
    assert OutputFolder(tmp_path, {}).path == tmp_path and contents(tmp_path) == {}


@pytest.mark.parametrize(("name", "seconds_later"), [("report.md", 0), ("logs/tox-1-lint.log", 60)])
def test_such_a_report_does_not_vouch_for_what_came_after_it(tmp_path, name, seconds_later):
    write_files(tmp_path, A_RUN | {name: "mine"})
    moment = (tmp_path / name).stat().st_mtime + seconds_later
    os.utime(tmp_path / name, (moment, moment))
    assert OutputFolder(tmp_path, {}).path != tmp_path and set(contents(tmp_path)) == {name}


def test_results_are_found_in_an_artifact_which_has_no_hidden_files(tmp_path):
    write_files(tmp_path / "out", {"report.json": "{}"})
    run_into(tmp_path / "out")
    shutil.copytree(tmp_path / "out", tmp_path / "artifact", ignore=shutil.ignore_patterns(".*"))
    found = results_folder(tmp_path / "artifact")
    assert (found / "report.json").read_text() == A_RUN["report.json"]
