"""A cross-check is skipped only where the env cannot tell the difference."""

from pathlib import Path

import pytest

from parrot._checks.commands import parse_command
from parrot._checks.tox_config import Env
from parrot._review.visibility import could_notice
from parrot._workspace.change import Change, File

LAYOUT = ("src/a.py", "x=1  # teh\n", "x = 1  # the\n")
PROSE = ("README.md", "teh\n", "the\n")
TESTS = "coverage run -m pytest"


@pytest.mark.parametrize(
    ("commands", "edit", "test", "is_noticed"),
    [
        ("poetry install\npyright src\nbandit -r src", LAYOUT, "", False),
        (TESTS, LAYOUT, "# see src/a.py\n", False),
        (TESTS, PROSE, "", False),
        (TESTS, ("src/a.py", "x = 1\n", "x = 2\n"), "", True),
        ("flake8 src", LAYOUT, "", True),
        ("pyright src\nsh libpatch.sh", LAYOUT, "", True),
        (
            "mypy src",
            ("src/a.py", "f(1,2)  # type: ignore\n", "f(\n  1, 2\n)  # type: ignore\n"),
            "",
            True,
        ),
        ("bandit -r src", ("src/a.py", "f(1,2)  # nosec\n", "f(\n  1, 2\n)  # nosec\n"), "", True),
        (TESTS, ("src/a.py", "if x: y = 1\n", "if x:\n    y = 1\n"), "", True),
        (TESTS, ("src/files/motd.md", "teh\n", "the\n"), "", True),
        (TESTS, ("src/a.py", '"""Teh."""\n', '"""The."""\n'), "", True),
        (TESTS, PROSE, "open('README.md')\n", True),
        (TESTS, LAYOUT, "assert a.__doc__\n", True),
        (TESTS, LAYOUT, "inspect.getsource(a)\n", True),
        (TESTS, LAYOUT, "Path('src').rglob('*')\n", True),
    ],
)
def test_which_envs_could_notice_a_fix(red, commands, edit, test, is_noticed):
    check = red({"src/a.py": "BAD = 1\n", "tests/unit/test_a.py": test})
    site = check.site
    parsed = tuple(parse_command("other", line) for line in commands.splitlines())
    path, old, new = edit
    fix = (Change(path, File("100644", old.encode()), File("100644", new.encode())),)
    assert could_notice(site, Env("other", (), parsed, Path(), Path(), {}), fix) == is_noticed
