"""A green charm with one test in each common style, and for each a change that turns it red."""

type Edit = tuple[str, str, str | None]
"""A path, a text in that file, and its replacement. No old text adds, and no new text deletes."""

SRC, LOGIC = "src/charm.py", "src/logic.py"
TEST, CONFTEST, GOLDEN = "tests/unit/test_logic.py", "tests/unit/conftest.py", "golden/motd.txt"
CHARM_TEST = "tests/unit/test_charm.py"

FILES = {
    "charmcraft.yaml": "name: pager\ntype: charm\n",
    "pyproject.toml": '[tool.pytest.ini_options]\npythonpath = ["src"]\n',
    ".gitignore": ".tox/\n__pycache__/\n",
    GOLDEN: "Welcome to pager\n",
    SRC: """\
import ops


class PagerCharm(ops.CharmBase):
    def __init__(self, framework: ops.Framework) -> None:
        super().__init__(framework)
        framework.observe(self.on.start, self._on_start)

    def _on_start(self, event: ops.StartEvent) -> None:
        self.unit.status = ops.ActiveStatus("serving")
""",
    LOGIC: """\
import math


def pages(items: int, size: int) -> int:
    return math.ceil(items / size)


def settings(port: int) -> dict[str, object]:
    return {"port": port, "tls": True}


def urls(hosts: list[str]) -> list[str]:
    return [f"https://{host}" for host in hosts]


def restart(service) -> None:
    service.restart("pager")


def parse_port(text: str) -> int:
    if not text.isdigit():
        raise ValueError("not a port")
    return int(text)


def motd(name: str) -> str:
    return f"Welcome to {name}\\n"


def timeout(retries: int) -> int:
    return 10 * retries


def label(unit: int) -> str:
    return f"unit-{unit}"


def share(part: int, whole: int) -> float:
    return part / whole


def names(count: int) -> list[str]:
    return [f"n{number}" for number in range(count)]
""",
    CONFTEST: """\
import pytest


@pytest.fixture
def usual_timeout():
    return 30
""",
    CHARM_TEST: """\
import ops
from ops import testing

from charm import PagerCharm


def test_start():
    context = testing.Context(PagerCharm, meta={"name": "pager"})
    state = context.run(context.on.start(), testing.State())
    assert state.unit_status == ops.ActiveStatus("serving")
""",
    TEST: """\
import unittest
from pathlib import Path
from unittest import mock

import pytest

import logic
from logic import pages

LABELS = [(0, "unit-0"), (1, "unit-1")]


def check_settings(got):
    assert got == {"port": 80, "tls": True}


def test_pages():
    assert pages(11, 5) == 3


def test_settings():
    got = logic.settings(80)
    check_settings(got)


def test_urls():
    found = logic.urls(["a", "b"])
    assert all(url.startswith("https://") for url in found) and found is not None


def test_restart():
    service = mock.Mock()
    logic.restart(service)
    service.restart.assert_called_once_with("pager")


def test_bad_port():
    with pytest.raises(ValueError):
        logic.parse_port("x")


def test_motd():
    assert logic.motd("pager") == Path("golden/motd.txt").read_text()


def test_timeout(usual_timeout):
    assert logic.timeout(3) == usual_timeout


@pytest.mark.parametrize(("unit", "expected"), LABELS)
def test_label(unit, expected):
    assert logic.label(unit) == expected


def test_share():
    assert logic.share(1, 4) == 0.25


class TestNames(unittest.TestCase):
    def test_names(self):
        self.assertEqual(logic.names(2), ["n0", "n1"])
""",
}

BREAKS: dict[str, Edit] = {
    "pages": (LOGIC, "math.ceil", "math.floor"),
    "settings": (LOGIC, '"tls": True', '"tls": False'),
    "urls": (LOGIC, "https://", "http://"),
    "restart": (LOGIC, 'service.restart("pager")', 'service.stop("pager")'),
    "port": (LOGIC, 'raise ValueError("not a port")', "return 0"),
    "motd": (LOGIC, "Welcome to", "Goodbye from"),
    "timeout": (LOGIC, "10 * retries", "11 * retries"),
    "label": (LOGIC, 'f"unit-{unit}"', 'f"unit-{unit * 2}"'),
    "share": (LOGIC, "part / whole", "part / (whole - 1)"),
    "names": (LOGIC, "in range(count)", "in reversed(range(count))"),
    "start": (SRC, 'ops.ActiveStatus("serving")', 'ops.BlockedStatus("serving")'),
    "renamed": (LOGIC, "def timeout(", "def time_limit("),
    "types": (LOGIC, "", "\n\ndef total(port: int) -> int:\n    return port.count\n"),
}


def edited(files: dict[str, str], *edits: Edit) -> dict[str, str | None]:
    """Return the files that the edits change, with their new text."""
    changed: dict[str, str | None] = {}
    for path, old, new in edits:
        text = changed.get(path, files.get(path)) or ""
        assert old in text, f"{path} has no {old!r}"
        if new is None:
            changed[path] = None
        else:
            changed[path] = text.replace(old, new, 1) if old else text + new
    return changed
