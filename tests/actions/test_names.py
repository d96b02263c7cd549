"""The actions that follow renames and add missing imports."""

import pytest

from parrot import Refused
from parrot.actions import add_missing_imports, follow_renames, rename_keyword, rename_symbol

WORK = "class Work:\n    def start(self):\n        return self.run('a', timeout=30, check=True)\n"


def test_a_method_follows_its_rename_only_where_the_failure_shows_the_class(new_site):
    test = "def test_a(work, thread):\n    thread.start()\n    work.start()\n"
    site = new_site(
        {"src/work.py": WORK, "tests/test_a.py": test},
        '+ mypy\ntests/test_a.py:3: error: "Work" has no attribute "start"  [attr-defined]\n',
        later={"src/work.py": WORK.replace("start", "launch")},
    )
    follow_renames(site)
    assert site.read("tests/test_a.py") == test.replace("work.start", "work.launch")
    assert site.flags == ["Work.start is now launch, and tests/test_a.py still has a start"]


def test_a_class_follows_its_rename_in_its_own_file_and_in_others(new_site):
    own, test = WORK + "\n\nWork()\n", "from work import Work\n\nWork()\n"
    site = new_site(
        {"src/work.py": own, "tests/test_a.py": test},
        later={"src/work.py": own.replace("class Work", "class Job")},
    )
    follow_renames(site)
    assert site.read("src/work.py") == own.replace("Work", "Job")
    assert site.read("tests/test_a.py") == test.replace("Work", "Job")


def test_short_code_that_is_the_same_by_chance_is_no_rename(new_site):
    use = "from consts import DEFAULT_WAIT\n"
    files = {"src/consts.py": "DEFAULT_WAIT = 30\n", "src/a.py": use, "tests/test_a.py": use}
    site = new_site(files, later={"src/consts.py": "DEFAULT_DAYS = 30\n"})
    follow_renames(site)
    assert not site.fix_so_far()


def test_the_source_takes_no_import_from_the_tests(new_site):
    files = {
        "src/a.py": "State()\n",
        "tests/test_a.py": "from scenario import State\n",
        "tests/test_b.py": "State()\n",
    }
    log = "src/a.py:1:1: F821 undefined name 'State'\ntests/test_b.py:1:1: F821 undefined name 'State'"
    site = new_site(files, log)
    add_missing_imports(site)
    assert {change.path: change.new for change in site.fix_so_far()} == {
        "tests/test_b.py": "from scenario import State\n\nState()\n"
    }


def test_a_keyword_is_renamed_only_in_calls_of_those_functions(new_site):
    text = "from pydantic import Field\n\nField({0}=1)\nx.check({0}=1)\ndict(old=1)\nField(old=1, new=2)\n"
    site = new_site({"src/a.py": text.format("old")})
    rename_keyword(site, ["pydantic.Field", ".check"], "old", "new", flag="look")
    assert (site.read("src/a.py"), site.flags) == (text.format("new"), ["src/a.py: look"])


def test_a_new_name_must_be_a_name(new_site):
    site = new_site({})
    with pytest.raises(Refused, match="not a full name"):
        rename_symbol(site, "pipes.quote", "quote")
    with pytest.raises(Refused, match="cannot be a keyword"):
        rename_keyword(site, "pydantic.Field", "old", "a-b")
