"""A rule's edits at which the failure does not point."""

import json

import pytest

from parrot._review.unrelated_edits import apply_match
from parrot._state.active_rules import Match
from support.world import write_files

CHECK = (
    "! grep -Hn '^ *need(regex=' src/*.py | head -1 | sed 's/:[^0-9].*/:1: X001 bad/' | grep .\n"
)
URL = 'URL = "https://example.com/?regex=true"\n'
NEED, MENDED = "need(regex=1)\n", "need(pattern=1)\n"
ORIGIN = {"origin": {"collection": "lint", "model": "a/b", "date": "2026-12-01", "run": "local"}}


def applied(red, tmp_path, files, fields=ORIGIN, check=CHECK):
    params = {"glob": "*.*", "pattern": r"\bregex=", "replacement": "pattern="}
    rule = {"name": "mine", "description": "x", "collection": "lint", "when": [{"fact": "output"}]}
    rule |= {"then": [{"action": "replace_text", "params": params}]} | fields
    write_files(tmp_path, {"rules/mine.yaml": json.dumps(rule)})
    failing = red(files | {"envs/lint": check})
    site, healer = failing.site, failing.healer
    apply_match(Match(healer.library.rules["mine"], {}), site, failing.history, healer.reviewer)
    return {path: (site.path / path).read_bytes().decode() for path in files}, site.flags


def test_a_learned_rule_loses_the_edits_that_the_check_does_not_need(red, tmp_path):
    others = {"src/b.py": f"{URL}spare(regex=1)\n", "README.md": "regex=\n"}
    text = f"\ufeff{URL}{NEED}# regex=\n{NEED}".replace("\n", "\r\n")
    files, flags = applied(red, tmp_path, {"src/a.py": text} | others)
    assert files == {"src/a.py": text.replace("(regex", "(pattern")} | others
    assert flags == ["mine may have changed what only looks alike, at src/a.py:4"]


def test_those_that_it_needs_stay_and_are_flagged(red, tmp_path):
    before = {"src/a.py": NEED, "src/b.py": URL + NEED, "src/c.py": "spare(regex=1)\n"}
    files, flags = applied(red, tmp_path, before)
    assert files == before | {"src/a.py": MENDED, "src/b.py": URL + MENDED}
    assert flags == ["mine edits src/b.py, which the failure does not name"]


def test_an_unrelated_edit_that_would_keep_the_check_red_goes_too(red, tmp_path):
    check = f"grep -q 'regex=true' src/b.py || exit 1\n{CHECK}"
    files, _ = applied(red, tmp_path, {"src/a.py": NEED, "src/b.py": URL}, check=check)
    assert files == {"src/a.py": MENDED, "src/b.py": URL}


def test_a_look_alike_on_the_reported_line_is_flagged(red, tmp_path):
    _, flags = applied(red, tmp_path, {"src/a.py": 'need(regex=1, url="?regex=true")\n'})
    assert flags == ["mine may have changed what only looks alike, at src/a.py:1"]


@pytest.mark.parametrize("name", ["src/b.py", "notes.md"])
def test_a_persons_rule_keeps_every_edit_and_is_flagged(red, tmp_path, name):
    files, flags = applied(red, tmp_path, {"src/a.py": NEED, name: URL}, fields={})
    assert files == {"src/a.py": MENDED, name: URL.replace("regex", "pattern")}
    assert flags == [f"mine edits {name}, which the failure does not name"]
