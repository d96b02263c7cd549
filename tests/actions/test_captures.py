"""What a failure's log can put into a rule's params."""

import json

from support.laptop import charm
from support.repos import repository
from support.world import write_files


def test_a_capture_cannot_make_a_regex_that_exhausts_memory(laptop, tmp_path):
    params = {"glob": "*.py", "pattern": "x{{n}}", "replacement": ""}
    rule = {"name": "mine", "description": "x", "collection": "lint"}
    rule["when"] = [{"fact": "output", "regex": r"size (?P<n>\d+)"}]
    rule["then"] = [{"action": "replace_text", "params": params}]
    write_files(tmp_path, {"rules/mine.yaml": json.dumps(rule)})
    repository(laptop.root, charm("x = 1\n") | {"./envs/lint": "echo size 100000000; false\n"})

    assert (laptop.lint(), laptop.report["outcome"]) == (1, "unhealed")
    assert "exhaust memory" in laptop.report["attempts"][0]["detail"]
