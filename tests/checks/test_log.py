"""The parsers, on what the real tools print."""

import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parrot._base.options import Collection
from parrot._base.redact import Redactor
from parrot._checks.compare import is_progress, why_fewer_tests
from parrot._checks.log import read_saved
from parrot._report import markdown
from parrot._report.result import Outcome, Result
from support.world import write_files

FILES = {
    "src/a b.py": 'import os\n\nvalue: int = "teh"\nprint( value)\n',
    "src/used.py": "def one():\n    return 1\n\n\ndef two():\n    raise KeyError(str(1))\n",
    "tests/test_a.py": (
        "import pytest\nfrom used import two\n\n\nclass TestA:\n    @pytest.mark.parametrize('n', ['a b'])\n"
        "    def test_two(self, n):\n        two()\n\n\ndef test_ok():\n    __import__('logging').error('a.py::b')\n\n\n@pytest.mark.skip\ndef test_no():\n    pass\n"
    ),
    "broken/test_b.py": "import nowhere\n",
    "lib/hook.py": "import ops\n\n\nclass C(ops.CharmBase):\n    def __init__(self, f):\n        raise KeyError(1)\n",
    "wrapped/test_c.py": (
        "from hook import C\nfrom ops import testing\n\n\ndef test_start():\n"
        "    ctx = testing.Context(C, meta={'name': 'c'})\n    ctx.run(ctx.on.start(), testing.State())\n"
    ),
    "pytest.ini": "[pytest]\npythonpath = src lib\n",
}
KEY_ERROR = ("src/used.py", 6, "FAILED", "TestA::test_two[a b]: KeyError: '1'")
IN_THE_CHARM = ("lib/hook.py", 6, "FAILED", "test_start: KeyError: 1")
UNUSED = ("src/a b.py", 1, "F401", "`os` imported but unused")


def parsed(tmp_path, text):
    (tmp_path / "log").write_bytes(
        text if isinstance(text, bytes) else text.encode(errors="replace")
    )
    return read_saved(tmp_path / "log", tmp_path, Redactor())


@pytest.mark.parametrize(
    "colour",
    [pytest.param({}, marks=pytest.mark.matrix), {"FORCE_COLOR": "1"}],
    ids=["plain", "coloured"],
)
@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("ruff check --select F src", UNUSED),
        ("ruff check --select F --output-format concise src", UNUSED),
        ("ruff check --select F --output-format github src", UNUSED),
        ("ruff format --check src", ("src/a b.py", 4, "unformatted", "reformatted")),
        ("ruff format --check --diff src", ("src/a b.py", 1, "unformatted", "reformatted")),
        ("codespell src", ("src/a b.py", 3, "misspelling", "teh ==> the")),
        pytest.param(
            "pyright src",
            ("src/a b.py", 3, "reportAssignmentType", "not assignable"),
            marks=pytest.mark.matrix,
        ),
        pytest.param(
            "mypy src",
            ("src/a b.py", 3, "assignment", "Incompatible types"),
            marks=pytest.mark.matrix,
        ),
        ("pytest tests", KEY_ERROR),
        ("pytest tests -v --tb=native", KEY_ERROR),
        ("pytest tests -q --tb=short", KEY_ERROR),
        ("pytest wrapped", IN_THE_CHARM),
        ("pytest wrapped --tb=native", IN_THE_CHARM),
        ("pytest broken", ("broken/test_b.py", 1, "ERROR", "No module named 'nowhere'")),
        (
            "coverage run src/used.py; coverage report --fail-under=90",
            ("", None, "fail-under", "total of 50"),
        ),
    ],
)
def test_each_tools_output_becomes_one_diagnostic(tmp_path, toolshed, command, expected, colour):
    write_files(tmp_path, FILES)
    env = {
        "PATH": f"{toolshed.bin('tools')}:/usr/bin:/bin",
        "PYRIGHT_PYTHON_IGNORE_WARNINGS": "1",
        "HOME": str(tmp_path),
        "TMPDIR": os.environ["TMPDIR"],
    }
    done = subprocess.run(
        f"({command}) 2>&1", shell=True, cwd=tmp_path, env=env | colour, capture_output=True
    )
    (found,) = parsed(tmp_path, done.stdout).diagnostics
    assert (found.path, found.line, found.code) == expected[:3] and expected[3] in found.message


@pytest.mark.parametrize("flag", ["-v", "--log-cli-level=INFO"])
def test_tests_are_counted_and_named(tmp_path, toolshed, flag):
    write_files(tmp_path, FILES)
    done = subprocess.run(
        [toolshed.bin("tools") / "pytest", flag, "tests"], cwd=tmp_path, capture_output=True
    )
    tally = parsed(tmp_path, done.stdout).tests
    assert (tally.collected, tally.passed, tally.failed, tally.skipped_or_xfailed) == (3, 1, 1, 1)
    assert tally.ran == {"tests/test_a.py::TestA::test_two", "tests/test_a.py::test_ok"}


SUBTESTS = """\
import unittest


class TestPorts(unittest.TestCase):
    def test_each(self):
        for port in {ports}:
            with self.subTest("a port) of a.py", port=port):
                self.assertGreater(port, {above})


def test_with_the_fixture(subtests):
    for port in {ports}:
        with subtests.test(port=port):
            assert port > {above}
"""


@pytest.mark.parametrize("flags", ["", "-v", "-q", "-rs", "--tb=no", "--tb=no -rN", "-q -s"])
def test_subtests_are_counted_apart_from_tests(tmp_path, toolshed, flags):
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"

    def run(above, ports=(1, 2, 3, 4)):
        write_files(tmp_path, {"test_a.py": SUBTESTS.format(above=above, ports=ports)})
        argv = [toolshed.bin("tools") / "pytest", *flags.split()]
        return parsed(tmp_path, subprocess.run(argv, cwd=tmp_path, capture_output=True).stdout)

    red, better, green = run(2), run(1), run(0)

    assert (red.tests.passed + red.tests.failed, red.tests.subtests_failed) == (2, 4)
    assert (green.tests.passed, green.tests.failed, green.tests.subtests_failed) == (2, 0, 0)
    assert why_fewer_tests(red, green, ()) is None
    assert is_progress(red, better) and not is_progress(better, red)
    if flags in ("-v", "-q"):
        assert why_fewer_tests(red, run(2, (3, 4)), ()) == "fewer subtests run: 4 pass now, of 8"
        assert [each.line for each in red.diagnostics] == [8, 8, 14, 14]
        assert red.diagnostics[3].message == "test_with_the_fixture (port=2): assert 2 > 2"


def test_a_finding_in_the_middle_of_a_long_log_is_kept(tmp_path):
    noise = "some chatter\n" * 20_000
    log = parsed(tmp_path, f"{noise}{'x' * 10**6}\nsrc/a.py:1:1: F401 unused\n{noise}the end\n")
    assert len(log.output) < 70_000
    assert "F401" in log.output and log.output.endswith("the end\n") and log.diagnostic_count == 1


def test_the_digest_ignores_timings_and_pids(tmp_path):
    def digest(seconds, pid, code):
        return parsed(
            tmp_path, f"a.py:1:1: {code} x\nlint: exit 1 ({seconds} seconds) /c> ruff pid={pid}\n"
        ).digest

    assert digest(1.2, 3, "F401") == digest(9.87, 4567, "F401") != digest(1.2, 3, "E501")


PIECES = (
    "\n|\r|\x1b[|:|:1:|1|a.py|::|F401 |[*] | --> |--- a\n+++ a\n@@ -| - error: |==> |FAILED |SUBFAILED(|) |E   |___ | ___| passed| in 1s|collected |lint: exit 1 (1 seconds) |> |  \xa0|"
    + "9" * 5000
)


@settings(max_examples=400)
@given(
    st.lists(st.sampled_from(PIECES.split("|")) | st.text(max_size=4), max_size=30).map("".join)
    | st.binary()
)
def test_no_parser_raises_on_any_text(tmp_path, text):
    log = parsed(tmp_path, text)
    assert log.diagnostic_count >= len(log.diagnostics) and len(log.digest) == 16


@pytest.mark.parametrize("has_a_summary", [True, False])
def test_failures_beyond_those_that_are_kept_are_counted(tmp_path, has_a_summary):
    lines = ["=== FAILURES ===", *(f"___ test_a[{number}] ___" for number in range(601))]
    if has_a_summary:
        lines += (f"FAILED tests/test_a.py::test_a[{number}] - assert 0" for number in range(601))
    (tmp_path / "log").write_text("\n".join([*lines, "=== 601 failed in 1.00s ==="]))
    log = read_saved(tmp_path / "log", None, Redactor())
    result = Result(Outcome.PARTIAL, Collection.UNIT, "ports").with_remaining(log)
    assert result.failing(5)[1] == 596
    assert "and 586 more" in markdown.comment(result, b"", Redactor())
