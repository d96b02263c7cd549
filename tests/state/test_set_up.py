"""Telling a check that could not be set up from one that found a fault."""

import re
import sys

import pytest

from parrot._base.redact import Redactor
from parrot._checks.lacks import unfetched_libraries
from parrot._checks.log import read_saved
from support.laptop import charm
from support.repos import repository
from support.world import write_files

RUN = "lint: commands[0]> uv run ruff check src\n{}\nlint: exit 1 (0.1 seconds) /c> uv run ruff check src pid=1\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "lint: install_deps> pip install x\nlint: exit 1 (0.1 seconds) /c> pip install x pid=1\n",
            True,
        ),
        (RUN.format("  No solution found when resolving dependencies:"), True),
        (RUN.format("src/a.py:1:8: F401 `os` imported but unused\nFailed to fetch a hint"), False),
        (RUN.format("something that parrot cannot parse"), False),
    ],
)
def test_a_failure_of_the_set_up(tmp_path, text, expected):
    (tmp_path / "log").write_text(text)
    assert read_saved(tmp_path / "log", None, Redactor()).is_setup_failure is expected


def test_only_a_library_that_is_listed_absent_and_missed_is_unfetched_libraries(tmp_path):
    listed = "charm-libs:\n- {lib: tls-certs.tls, version: '4'}\n- {lib: loki.push, version: '1'}\n"
    write_files(tmp_path, {"charmcraft.yaml": listed, "lib/charms/loki/v1/push.py": ""})
    assert unfetched_libraries(tmp_path, "No module named 'charms.tls_certs'") == ["tls-certs.tls"]
    assert unfetched_libraries(tmp_path, 'Import "charms.tls_certs.v4.tls" could not be resolved')
    assert unfetched_libraries(tmp_path, "No module named 'charms.loki.v9'") == []
    write_files(tmp_path, {"charmcraft.yaml": ""})
    assert unfetched_libraries(tmp_path, "No module named 'charms'") == []


@pytest.mark.parametrize(
    ("python", "said"), [("3.99", "No interpreter found"), (sys.executable, "is incompatible")]
)
def test_a_python_that_uv_cannot_find_is_an_error_at_once(laptop, python, said):
    laptop.environ.update({"UV_PYTHON_DOWNLOADS": "never", "UV_OFFLINE": "1"})
    project = '[project]\nname = "a"\nversion = "1"\nrequires-python = ">=3.99"\n'
    files = {"envs/lint": f"uv run --python {python} ruff check\n", "pyproject.toml": project}
    repository(laptop.root, charm("") | files)
    assert (laptop.lint(), laptop.report["obstacle"]) == (2, "set-up")
    assert re.search(f"{said}.*install the Python", laptop.report["obstacle_reason"])


@pytest.mark.parametrize(
    "printed",
    [
        "error: No interpreter found for Python 3\n1 failed in 0.1s",
        "src/a.py:1:1: E501 too long\n1 | A = 'error: No interpreter found for Python 3'",
    ],
)
def test_those_words_from_a_test_or_in_quoted_source_are_an_ordinary_failure(red, printed):
    check = red({"envs/lint": "cat printed; exit 1\n", "printed": printed})
    assert "No interpreter" in check.history.failure.log.output
