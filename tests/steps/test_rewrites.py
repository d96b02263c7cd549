"""What the params of a rewrite do. The failure names the lines of src/a.py that say `bad`."""

import json

import pytest

from parrot._base.errors import Refused
from parrot._rules.execute import apply_rule
from parrot._rules.schema import parse_rule
from parrot.actions import add_missing_imports, follow_renames

CHECK = "! grep -Hn '# bad' src/a.py | sed 's/:[^0-9].*/:1: X001 bad/' | grep .\n"


@pytest.fixture
def rewrite(red):
    def run_steps(files, *steps, captures=None):
        recovery = red(files | {"envs/lint": CHECK})
        run, history = recovery.run, recovery.history
        then = [{"action": action, "params": {"glob": "*.py"} | params} for action, params in steps]
        rule = {"name": "a", "description": "a", "collection": "all", "when": [{"fact": "output"}]}
        data = json.dumps(rule | {"then": then}).encode()
        site = run.site(history.tree, history.failure)
        linked = run.library.link(parse_rule(data), data, None, ())
        apply_rule(site, linked, captures or {}, run.library.registries)
        return [site.read(path) for path in files]

    return run_steps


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
        (
            "rewrite_code",
            {
                "pattern": 'run("{event}")',
                "replacement": "on.{event}()",
                "transform": {"event": "snake"},
            },
        ),
    ],
    ids=["a node", "a group", "a table", "from the log"],
)
def test_it_transforms_a_capture(rewrite, action, params):
    files = {"src/a.py": 'run("config-changed")  # bad\nrun(event)\n'}
    texts = rewrite(files, (action, params), captures={"event": "config-changed"})
    assert texts == ["on.config_changed()  # bad\nrun(event)\n"]


def test_a_capture_cannot_make_a_regex_that_exhausts_memory(rewrite):
    step = "replace_text", {"pattern": "x{{n}}", "replacement": ""}
    with pytest.raises(Refused, match="exhaust memory"):
        rewrite({"src/a.py": "# bad\n"}, step, captures={"n": "100000000"})


def test_a_method_follows_its_rename_only_where_the_failure_shows_the_class(red):
    work = (
        "class Work:\n    def start(self):\n        return self.run('a', timeout=30, check=True)\n"
    )
    test = "def test_a(work, thread):\n    thread.start()\n    work.start()\n"
    said = 'tests/test_a.py:3: error: "Work" has no attribute "start"  [attr-defined]'
    files = {
        "src/work.py": work,
        "tests/test_a.py": test,
        "envs/lint": f"echo + mypy; echo '{said}'; exit 1",
    }
    recovery = red(files, uncommitted={"src/work.py": work.replace("start", "launch")})
    site = recovery.run.site(recovery.history.tree, recovery.history.failure)
    follow_renames(site)
    assert site.read("tests/test_a.py") == test.replace("work.start", "work.launch")
    assert site.flags == ["Work.start is now launch, and tests/test_a.py still has a start"]


def test_short_code_that_is_the_same_by_chance_is_no_rename(red):
    use = "from consts import DEFAULT_WAIT\n"
    files = {"src/consts.py": "DEFAULT_WAIT = 30\n", "src/a.py": use, "tests/test_a.py": use}
    recovery = red(files | {"envs/lint": "exit 1"}, later={"src/consts.py": "DEFAULT_DAYS = 30\n"})
    site = recovery.run.site(recovery.history.tree, recovery.history.failure)
    follow_renames(site)
    assert not site.fix_so_far()


def test_unless_looks_at_every_file(rewrite):
    files = {"src/a.py": "old()  # bad\n", "src/b.py": "def old(): ...\n"}
    step = (
        "rewrite_code",
        {"pattern": "old", "replacement": "new", "only": "files", "unless": "def old"},
    )
    assert rewrite(files, step) == list(files.values())


def test_the_source_takes_no_import_from_the_tests(red):
    said = "src/a.py:1:1: F821 undefined name 'State'\ntests/test_b.py:1:1: F821 undefined name 'State'"
    files = {
        "src/a.py": "State()\n",
        "tests/test_a.py": "from scenario import State\n",
        "tests/test_b.py": "State()\n",
    }
    recovery = red(files | {"envs/lint": f'echo "{said}"; exit 1'})
    site = recovery.run.site(recovery.history.tree, recovery.history.failure)
    add_missing_imports(site)
    assert [change.new for change in site.fix_so_far()] == [
        "from scenario import State\n\nState()\n"
    ]
