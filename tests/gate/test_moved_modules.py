"""A test that only imports a name from another module than before."""

import pytest

from parrot._checks.log import Log
from parrot._gate.changed_tests import renamed_words
from parrot._workspace.change import Change, File

TEST = "from {} import pages\n\n\ndef test_pages():\n    assert pages(11, 5) == 3\n"


@pytest.mark.parametrize(
    ("error", "renames"),
    [
        ("ModuleNotFoundError: No module named 'logic'", {"logic": "paging"}),
        ("ImportError: cannot import name 'pages' from 'logic'", {"logic": "paging"}),
        ("ModuleNotFoundError: No module named 'logical'", {}),
        ("AssertionError: assert 2 == 3", {}),
    ],
)
def test_it_follows_a_move_only_if_the_old_import_fails(red, error, renames):
    sides = (File("100644", TEST.format(module).encode()) for module in ("logic", "paging"))
    change = Change("tests/unit/test_pages.py", *sides)
    site = red({"src/a.py": "BAD\n"}).site
    assert renamed_words(site, [change], Log(output=error)) == renames
