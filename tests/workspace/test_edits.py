"""Parting a file's change into edits, and finding those that are to blame."""

import pytest

from parrot._workspace.change import Change, File
from parrot._workspace.edits import Edit, SplitChange, refused_edits


def without(old, new, word, path="src/a.py"):
    """The new text without the edits that mention the word."""
    split = SplitChange(Change(path, File("100644", old.encode()), File("100644", new.encode())))
    undone = [edit for edit in split.edits if word in edit.removed + edit.added]
    assert undone
    return split.without(undone).data.decode()


CASES = {
    "one name of a statement": (
        "from a import keep, spare, used\n\nX=used\n",
        "from a import used\n\nX = used\n",
        "from a import keep, used\n\nX = used\n",
    ),
    "an import among others that are sorted": (
        "import sys\nimport os\n\nimport keep  # a codec\nimport spare\n\n\ndef f():\n    return os, sys\n",
        "import os\nimport sys\n\n\ndef f():\n    return os, sys\n",
        "import os\nimport sys\n\nimport keep  # a codec\n\n\ndef f():\n    return os, sys\n",
    ),
    "two imports that stand together": (
        '"""A."""\n\nimport os\n\nimport keep\nimport keep2\n\nX=1\n',
        '"""A."""\n\nX = 1\n',
        '"""A."""\n\nimport keep\nimport keep2\n\nX = 1\n',
    ),
    "an import in a function": (
        "def f():\n    import keep\n    import os\n    return 1+1\n",
        "def f():\n    return 1 + 1\n",
        "def f():\n    import keep\n    return 1 + 1\n",
    ),
    "a statement beside a block that loses all its imports": (
        "if a:\n    import os\n    import sys\nkeep()\n",
        "if a:\n    pass\n",
        "if a:\n    pass\nkeep()\n",
    ),
    "a statement, with the import that only it uses": (
        "import os\nimport sys\n\nx=1\nkeep(\n    sys.argv,\n)\ny=2\n",
        "x = 1\ny = 2\n",
        "import sys\n\nx = 1\nkeep(\n    sys.argv,\n)\ny = 2\n",
    ),
    "a statement, without the import that was added for it": (
        "import os\n\nA=os\nB = keep(1)\n",
        "import math\nimport os\n\nA = os\nB = math.keep(1)\n",
        "import os\n\nA = os\nB = keep(1)\n",
    ),
}


@pytest.mark.parametrize(("old", "new", "expected"), CASES.values(), ids=CASES)
@pytest.mark.parametrize(
    ("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")], ids=["LF", "BOM CRLF"]
)
def test_one_edit_is_undone_and_the_others_stay(old, new, expected, mark, newline):
    old, new, expected = (mark + text.replace("\n", newline) for text in (old, new, expected))
    assert without(old, new, "keep") == expected


def test_lines_of_prose_are_edits_of_their_own():
    assert without("teh\nLeary\n", "the\nLeery\n", "Leary", "README.md") == "the\nLeary\n"


def test_half_of_a_rename_is_not_a_fix():
    with pytest.raises(ValueError, match="part of a larger edit"):
        without("old = 1\nkeep(old)\n", "new = 1\nkeep(new)\n", "keep")


def test_bisection_blames_only_the_guilty_until_it_must_stop():
    edits = [Edit("a.txt", str(line), line=line) for line in range(16)]

    def objection(undone):
        return next((f"bad {e.line}" for e in (edits[3], edits[12]) if e not in undone), "")

    refused = refused_edits(edits, "bad 3", objection, lambda: True)
    assert refused == {edits[3]: "bad 3", edits[12]: "bad 12"}
    assert list(refused_edits(edits, "bad 3", objection, lambda: False)) == edits
