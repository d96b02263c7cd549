"""The actions that fix only the lines that a linter reports."""

import pytest

from parrot import Refused
from parrot.actions import fix_findings, format_findings


def test_only_the_unused_import_that_flake8_reports_is_removed(new_site):
    log = "+ flake8\nsrc/a.py:2:1: F401 'sys' imported but unused\n"
    site = new_site({"src/a.py": "import os\nimport sys\n"}, log)
    fix_findings(site)
    assert site.read("src/a.py") == "import os\n"


def test_only_the_reported_lines_are_laid_out(new_site):
    log = "+ ruff\nsrc/a.py:3:2: E225 Missing whitespace around operator\n"
    site = new_site({"src/a.py": "a=1\nb = 2\nc=3\n"}, log, lint=["ruff check src"])
    format_findings(site)
    assert site.read("src/a.py") == "a=1\nb = 2\nc = 3\n"


def test_nothing_is_laid_out_for_a_finding_of_another_kind(new_site):
    site = new_site({"src/a.py": "a=b\n"}, "+ ruff\nsrc/a.py:1:3: F821 Undefined name `b`\n")
    with pytest.raises(Refused, match="no finding is about layout"):
        format_findings(site)
