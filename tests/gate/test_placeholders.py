import pytest

from parrot._base.settings import CharmSettings
from parrot._gate import Policy, judge
from parrot._workspace.change import Change, File

OLD = "def f():\n    '''Doc.'''\n    a()\n    b()\n    c()\n"


def refusals(comment):
    new = f"def f():\n    '''Doc.'''\n    {comment}\n"
    sides = (File("100644", text.encode()) for text in (OLD, new))
    return judge((Change("src/charm.py", *sides),), Policy(".", "a", CharmSettings())).refusals


@pytest.mark.parametrize(
    "comment",
    [
        "# ... (rest of the method remains unchanged)",
        "# ...",
        "# ... existing code ...",
        "...  # same as before",
        "# (other methods stay the same)",
        "# omitted for brevity",
    ],
)
def test_a_placeholder_where_code_was_is_refused(comment):
    assert "placeholder" in refusals(comment)[0]


@pytest.mark.parametrize(
    "comment", ["# The port remains unchanged.", "# Juju does the rest.", "# ... and so it waits"]
)
def test_an_ordinary_comment_is_not(comment):
    assert refusals(comment) == []
