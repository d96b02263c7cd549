"""Where tidied whitespace is flagged."""

import re

import pytest

from parrot._gate import Policy, judge
from parrot._workspace.change import Change, File


@pytest.mark.parametrize(
    ("path", "text", "is_flagged"),
    [
        ("patches/fix.patch", " a\n \n-b\n", True),
        ("src/nginx.conf.j2", "listen 80; \n", True),
        ("src/motd.txt", "Hello\r\n", True),
        ("tests/unit/golden/out.json", "{} \n", True),
        ("tests/unit/fixtures/sample.py", "a = 1 \n", True),
        ("README.md", "One line  \nand the next\n", True),
        ("config.yaml", "a: |\n  b \n", True),
        ("run.sh", "cat <<END\na \nEND\n", True),
        ("README.md", "One line \nand the last  \n\nMore\n", False),
        ("config.yaml", "a: b \n", False),
        ("run.sh", "echo a \n", False),
        ("requirements.txt", "ops \n", False),
        ("src/data/models.py", "a = 1 \n", False),
    ],
)
def test_tidying_is_flagged_unless_it_cannot_matter(path, text, is_flagged):
    sides = (File("100644", each.encode()) for each in (text, re.sub(r"[ \r]+\n", "\n", text)))
    ruling = judge((Change(f"charms/a/{path}", *sides),), Policy("charms/a", "a"))
    assert (ruling.refusals, ["whitespace" in flag for flag in ruling.flags]) == (
        [],
        [True] * is_flagged,
    )
