"""The benchmark on real history: its stages on a small repository, and its classification."""

import subprocess
import sys

import pytest
from replay import candidates, heal, report
from replay.charms import Charm
from replay.clones import Clone
from replay.kinds import Change, Kind, confirmed, kind_of_diff
from replay.runner import Run, State
from replay.store import Case, Heal, Work

from support import charms
from support.repos import git, repository
from support.toolshed import ROOT
from support.world import IGNORED, write_files

SOURCE = charms.SOURCE
CLEAN = {"src/charm.py": SOURCE}


def commit(root, subject, files):
    write_files(root, files)
    git(root, "add", "-A")
    git(root, "commit", "-m", subject)
    return git(root, "rev-parse", "HEAD")


def test_finds_fixes_on_any_ref_and_measures_parrot_on_them(tmp_path, toolshed):
    tools = toolshed.bin("tools")
    root = repository(tmp_path / "author", charms.small_charm(tools) | {".gitignore": IGNORED})
    fork = commit(root, "Fix a typo", {"README.md": "Ports\n"})
    git(root, "checkout", "--detach")
    commit(root, "Count pages", charms.BAD_FORMAT)
    fix = commit(root, "Fix lint", CLEAN)
    git(root, "update-ref", "refs/pull/1/head", fix)
    git(root, "checkout", "main")
    git(tmp_path, "clone", "--mirror", root, bare := tmp_path / "ports.git")
    # With its tools in place already, the benchmark installs none.
    (programs := tmp_path / "work/tools/3.12/bin").mkdir(parents=True)
    (programs / "tox").symlink_to(toolshed.bin("tox") / "tox")
    argv = [sys.executable, ROOT / "benchmarks/history.py", "--work", tmp_path / "work", bare]

    done = subprocess.run([*argv, "--registries-only"], capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
    assert "Candidates: 1 kept, 1 parent is green" in done.stdout
    assert "mechanical healed: 1 of 1" in done.stdout
    work = Work(tmp_path / "work", 120, None, ())
    case, result = work.cases.read()[fix], work.heals.read()[fix]
    assert (case.repository, case.kind, case.main) == ("ports", "formatting", fork)
    assert (result.is_same, result.broken, result.exit_on_green) == (True, [], 0)

    resumed = subprocess.run(argv, capture_output=True, text=True)
    assert resumed.stdout.startswith("\nCandidates") and done.stdout.endswith(resumed.stdout)

    # This patch would pass lint, and break the unit tests.
    git(root, "checkout", case.parent)
    write_files(root, charms.LOGIC_BUG)
    (patch := tmp_path / "fix.patch").write_text(git(root, "diff") + "\n")
    assert heal.verify(Clone(bare), case, work, patch) == (False, {"unit": State.RED})


@pytest.mark.parametrize(
    ("path", "before", "after", "kind"),
    [
        ("a.py", "x=f('a',\n  1) #why\n", 'x = f("a", 1)  # why\n', Kind.FORMATTING),
        ("a.py", 'def f():\n  """ Do. """\n', 'def f():\n    """Do."""\n', Kind.FORMATTING),
        ("a.py", 'x = "a b"\n', 'x = ("a "\n"b")\n', Kind.HAND_EDIT),
        ("a.py", "import os\nimport re\n", "import re\n", Kind.IMPORTS),
        ("a.py", "from a import c, b\nx=1\n", "from a import b, c\nx = 1\n", Kind.IMPORTS),
        ("a.py", "import re\n", "import os\nimport re\n", Kind.HAND_EDIT),
        ("a.py", "def f():\n  import re\n  1\n", "import re\ndef f():\n  1\n", Kind.HAND_EDIT),
        ("a.py", "x = 1\nimport re\n", "import re\nx = 1\n", Kind.IMPORTS),
        ("a.py", "LIBPATCH = 9\n", "LIBPATCH = 10\n", Kind.LIBPATCH),
        ("a.py", "LIBPATCH = 9\nx = 1\n", "LIBPATCH = 10\nx = 2\n", Kind.HAND_EDIT),
        ("a.py", "x = 1  # teh\n", "x = 1  # the\n", Kind.SPELLING),
        ("a.py", '"""Teh."""\n', '"""The."""\n', Kind.SPELLING),
        ("a.py", 'x = "teh"\n', 'x = "the"\n', Kind.HAND_EDIT),
        ("a.py", "import os\n", "import os  # noqa: F401\n", Kind.SUPPRESSION),
        ("a.py", "if x\n", "if x: pass\n", Kind.HAND_EDIT),
        ("README.md", "teh\n", "the\n", Kind.SPELLING),
        ("a.yaml", "a: {description: teh}\n", "a: {description: the}\n", Kind.SPELLING),
        ("a.yaml", "a: {default: teh}\n", "a: {default: the}\n", Kind.HAND_EDIT),
        ("pyproject.toml", "a=['y','x']\n", 'a = [ "x", "y" ]\n', Kind.FORMATTING),
        ("pyproject.toml", "a = []\n", 'a = ["E501"]\n', Kind.SETTINGS),
        ("requirements.txt", "ruff\n", "ruff<1\n", Kind.SETTINGS),
        ("poetry.lock", "a\n", "b\n", Kind.LOCK),
    ],
)
def test_kind_of_one_file(path, before, after, kind):
    assert kind_of_diff([Change(path, before, after)]) is kind


def test_a_mix_is_mechanical_only_if_each_part_is():
    spacing, unused = Change("a.py", "x=1\n", "x = 1\n"), Change("b.py", "import os\n", "\n")
    assert kind_of_diff([spacing, unused]) is Kind.IMPORTS
    assert kind_of_diff([spacing, Change("tox.ini", "a", "b")]) is Kind.SETTINGS


@pytest.mark.parametrize(
    ("kind", "log", "expected"),
    [
        (Kind.SPELLING, "src/charm.py:3: teh ==> the", Kind.SPELLING),
        (Kind.SPELLING, "src/charm.py:3:1: D103 Missing docstring", Kind.HAND_EDIT),
        (Kind.LOCK, "pyproject.toml changed significantly since poetry.lock", Kind.LOCK),
        (Kind.LOCK, "would reformat src/charm.py", Kind.SETTINGS),
    ],
)
def test_the_log_must_bear_the_diff_out(kind, log, expected):
    assert confirmed(kind, log) is expected


@pytest.mark.parametrize(
    ("output", "command", "state"),
    [
        ("F401 unused", "ruff check src", State.RED),
        ("error: no wheel", "uv pip install ruff", State.NOT_INSTALLED),
        ("Failed to build `x`", "uv run ruff check", State.NOT_INSTALLED),
        ("pyproject.toml changed significantly", "poetry install --only lint", State.RED),
        ("The lockfile at `uv.lock` needs to be updated", "uv sync --locked", State.RED),
    ],
)
def test_red_is_told_from_not_installed(output, command, state):
    log = f"{output}\nlint: exit 1 (0.10 seconds) /charm> {command} pid=7\n"
    assert Run(1, log, 0).state is state


GIT_URL = "x @ git+https://example.com/x\n"


@pytest.mark.parametrize(
    ("ini", "files", "where"),
    [
        ("[testenv:lint]\ndeps = ruff  # https://example.com\n", {}, None),
        (f"[testenv:integration]\ndeps = {GIT_URL}", {}, None),
        ("[testenv:lint]\n", {"tests/integration/requirements.txt": GIT_URL}, None),
        (f"[testenv:static-{{charm,lib}}]\ndeps = {GIT_URL}", {}, "tox config"),
        ("[testenv:fmt]\ncommands = charmcraft fetch-lib\n", {}, "tox config"),
        ("[testenv:unit]\ndeps = -r a.txt\n", {"a.txt": "-r b.txt", "b.txt": GIT_URL}, "b.txt"),
        ("[testenv:unit]\ncommands = sh get.sh\n", {"get.sh": "curl $URL"}, "get.sh"),
        ("[testenv:lint]\n", {"pyproject.toml": 'x = { git = "u" }'}, "pyproject.toml"),
        ("[testenv:unit]\n", {"tests/unit/a.py": "urlopen(URL)"}, "tests/unit/a.py"),
    ],
)
def test_envs_that_reach_other_hosts(tmp_path, ini, files, where):
    clone = Clone(repository(tmp_path, {"tox.ini": ini} | files))
    reason = Charm(clone, "HEAD", ".").other_host()
    assert (reason and reason.partition(":")[0]) == where


def test_candidates_are_distinct_within_one_charm_and_likely_mechanical_first(tmp_path):
    ini = "[testenv:lint]\n"
    root = repository(tmp_path, {"a/tox.ini": ini, "b/tox.ini": ini, "a/x.py": "x=1\n"})
    commit(root, "Run black", {"a/x.py": "x = 1\n"})
    commit(root, "Go back", {"a/x.py": "x=1\n"})
    commit(root, "Run black", {"a/x.py": "x = 1\n"})
    commit(root, "Lint both", {"a/y.py": "y = 1\n", "b/y.py": "y = 1\n"})
    commit(root, "Fix lint", {"b/y.py": "y = 2\n"})
    found = candidates.search(Clone(root), "2023-01-01")
    assert [(c.charm, c.guess) for c in found] == [("a", Kind.FORMATTING), ("b", Kind.HAND_EDIT)]


@pytest.mark.parametrize(
    ("outcome", "broken", "exit_on_green", "missed"),
    [
        ("unhealed", [], 0, "mechanical healed"),
        ("healed", ["unit"], 0, "false heals"),
        ("healed", [], 2, "green commits turned red"),
    ],
)
def test_a_missed_target_is_reported(capsys, outcome, broken, exit_on_green, missed):
    case = Case("r", "c", "p", "m", "2025", "lint", ".", "id", "imports", "lint", "kept")
    result = Heal("c", outcome, 1, [], False, broken, [], exit_on_green)
    assert not report.print_healed([case], {"c": result}, report.TOX_TARGET)
    lines = capsys.readouterr().out.splitlines()
    assert any(line.startswith(missed) and line.endswith("MISSED") for line in lines)
