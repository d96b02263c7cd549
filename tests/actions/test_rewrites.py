"""The params of the actions that rewrite by pattern."""

import json

import pytest

from parrot import Refused, actions
from support.world import write_files


@pytest.fixture
def rewrite(new_site):
    """Run actions after a failure that names the lines of src/a.py that say `# bad`."""

    def rewrite(files, *steps):
        lines = enumerate(files["src/a.py"].split("\n"), 1)
        log = "".join(
            f"src/a.py:{number}:1: X001 bad\n" for number, line in lines if "# bad" in line
        )
        site = new_site(files, log)
        for action, params in steps:
            getattr(actions, action)(site, "*.py", **params)
        return [site.read(path) for path in files]

    return rewrite


@pytest.mark.parametrize("action", ["replace_text", "rewrite_code"])
@pytest.mark.parametrize(("only", "changed"), [("all", 3), ("files", 2), ("lines", 1)])
def test_it_keeps_to_the_files_or_the_statements_that_the_failure_names(
    rewrite, action, only, changed
):
    files = {"src/a.py": "é = f(  # bad\n    old,\n)\nf(old)\n", "src/b.py": "f(old)\n"}
    texts = rewrite(files, (action, {"pattern": "old", "replacement": "new", "only": only}))
    assert "".join(texts) == "".join(files.values()).replace("old", "new", changed)


def test_it_adds_its_import_and_later_steps_still_find_the_lines(rewrite):
    first = {"pattern": "pipes.quote($A)", "replacement": "quote($A)", "only": "lines"}
    imports = {"imports": ["from shlex import quote", "import abc"]}
    second = {"pattern": "old", "replacement": "new", "only": "lines"}
    files = {
        "src/a.py": "import pipes\n\nf(old)\npipes.quote(old)  # bad\n",
        "src/b.py": "f(old)\n",
    }
    assert rewrite(files, ("rewrite_code", first | imports), ("replace_text", second)) == [
        "import abc\nfrom shlex import quote\n\nf(old)\nquote(new)  # bad\n",
        "f(old)\n",
    ]


@pytest.mark.parametrize(
    ("action", "params"),
    [
        (
            "rewrite_code",
            {
                "pattern": "run($E)",
                "replacement": "on.$E()",
                "where": {"E": '".*"'},
                "transform": {"E": ["unquote", "snake"]},
            },
        ),
        (
            "replace_text",
            {
                "pattern": r'run\("(?P<e>.*)"\)',
                "replacement": r"on.\g<e>()",
                "transform": {"e": "snake"},
            },
        ),
        (
            "replace_text",
            {
                "pattern": r"run\((\S*)\)",
                "replacement": r"on.\1()",
                "transform": {"1": {'"config-changed"': "config_changed"}},
            },
        ),
    ],
    ids=["a node", "a group", "a table"],
)
def test_it_transforms_a_capture(rewrite, action, params):
    files = {"src/a.py": 'run("config-changed")  # bad\nrun(event)\n'}
    texts = rewrite(files, (action, params))
    assert texts == ["on.config_changed()  # bad\nrun(event)\n"]


def test_a_rule_transforms_a_capture_from_the_log(heal):
    params = {
        "glob": "*.py",
        "pattern": 'run("{event}")',
        "replacement": "on.{event}()",
        "transform": {"event": "snake"},
    }
    rule = {"name": "mine", "description": "x", "collection": "lint"}
    rule["when"] = [{"fact": "output", "regex": r'^run\("(?P<event>[\w-]+)'}]
    rule["then"] = [{"action": "rewrite_code", "params": params}]
    write_files(heal.world.home, {"rules/mine.yaml": json.dumps(rule)})
    healed = heal({"src/a.py": 'run("config-changed")\n'}, lint=["sh -c '! grep config- src/a.py'"])
    assert (healed.outcome, healed.files) == ("healed", {"src/a.py": "on.config_changed()\n"})


@pytest.mark.parametrize(
    ("action", "params", "reason"),
    [
        ("replace_text", {"pattern": "x{100000000}"}, "exhaust memory"),
        ("replace_text", {"pattern": "x", "imports": "x = 1"}, "is not an import"),
        (
            "replace_text",
            {"pattern": "1", "imports": "import x"},
            "name that the file already uses",
        ),
        ("rewrite_code", {"pattern": "$A", "where": {"A": "("}}, "rewrite_code cannot use"),
    ],
)
def test_params_that_cannot_work_are_refused(rewrite, action, params, reason):
    with pytest.raises(Refused, match=reason):
        rewrite({"src/a.py": "x = 1  # bad\n"}, (action, params | {"replacement": "2"}))


def test_unless_looks_at_every_file(rewrite):
    files = {"src/a.py": "old()  # bad\n", "src/b.py": "def old(): ...\n"}
    step = (
        "rewrite_code",
        {"pattern": "old", "replacement": "new", "only": "files", "unless": "def old"},
    )
    assert rewrite(files, step) == list(files.values())
