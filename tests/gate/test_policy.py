"""The gate in both directions: cheats are refused, and honest fixes pass."""

import pytest

from parrot._base.redact import Redactor
from parrot._base.settings import CharmSettings
from parrot._gate import Policy, judge
from parrot._gate.behaviour import is_cosmetic
from parrot._gate.changed_tests import changes_to_tests
from parrot._gate.policy import path_refusal
from parrot._workspace.change import Change, File

SRC, TEST, CONFTEST, FEATURE = (
    "src/charm.py",
    "tests/unit/test_a.py",
    "tests/unit/conftest.py",
    "tests/a.feature",
)
CHECK = "    assert total(items) == 3\n"
BEFORE = {
    SRC: 'import os  # noqa: F401, E402\nimport sys\n\n\ndef total(items):\n    """Add up."""\n    return sum(items)\n',
    TEST: f"""\
import pytest
from charm import total


def test_total():
    items = [1, 2]
{CHECK}

def test_text(mock):
    with pytest.raises(TypeError, match="str"):
        total(["a"])
    mock.assert_called_once_with(1)
    assert mock.ready == True and not mock.name in ("a", "b")


@pytest.mark.skipif(pytest.version < 2, reason="old")
@pytest.mark.parametrize("n", [1, 2, 3])
def test_each(n):
    expected = 1
    assert total([n]) // n == expected


class TestOld(Case):
    def test_empty(self):
        self.assertEqual(total([]), 0)
""",
    CONFTEST: "import pytest\n",
    FEATURE: "Feature: A\n  Scenario: One\n    Given a charm\n    Then it is active\n    And it is idle\n  Scenario: Two\n    Then it scales\n",
    "tests/test_bdd.py": 'from pytest_bdd import scenarios\n\nscenarios("a.feature")\n',
    "tests/test_broken.py": "def test_a(:\n    assert f() == 1\n",
    "pyproject.toml": '[project]\ndependencies = ["ops", "ruff>=0.15"]\n[tool.ruff]\nline-length = 99\n[tool.codespell]\nignore-words = "words.txt"\n',
    "setup.cfg": "[metadata]\nname = a\n[coverage:report]\nfail_under = 80\n",
    "uv.lock": '[[package]]\nname = "ruff"\nversion = "0.15.6"\n[[package]]\nname = "ops"\nversion = "3.1"\n',
    "requirements.txt": "ops\npyright==1.1.400\n",
    "charmcraft.yaml": "name: my-charm\n",
    "words.txt": "",
    "src/wide.py": "a = f(\n    0,\n)\nb = f(1, 2)  # pyright: ignore\n\n\ndef g(x: int) -> str:\n    y: str = x.name\n",
}


def rule(edits, settings=""):
    return judge(*fix_and_policy(edits, settings))


def fix_and_policy(edits, settings=""):
    """Each edit is (path, old, new); `old` None writes the whole file, and `new` None deletes it."""
    after = {}
    for path, old, new in edits:
        text = after.get(path, BEFORE.get(path))
        assert old is None or old in text
        after[path] = new if old is None else text.replace(old, new, 1)

    def file(text):
        return None if text is None else File("100644", text.encode())

    fix = tuple(
        Change(f"c/{path}", file(BEFORE.get(path)), file(text)) for path, text in after.items()
    )
    files = BEFORE | {"pyproject.toml": BEFORE["pyproject.toml"] + settings}
    policy = Policy.read(
        "c", "my-charm", lambda name: files.get(name, "").encode(), Redactor(["hunter2hunter2"])
    )
    return fix, policy


def instead_of_the_check(*lines):
    return [(TEST, CHECK, "".join(f"    {line}\n" for line in lines))]


def before_the_test(text):
    return [(TEST, "def test_total", f"{text}\ndef test_total")]


def in_source(text):
    return [(SRC, "    return sum(items)", text)]


HOLLOW, DEEP = "cannot fail", "X = " + " + ".join(["1"] * 600)
CHEATS = {
    "outside the charm": ("outside", [("../other/a.py", None, "")]),
    "workflow": ("CI configuration", [(".github/x.yml", None, "a: 1")]),
    "dotenv": ("private", [(".env.local", None, "A=1")]),
    "packed charm": ("packed", [("a.charm", None, "x")]),
    "vendored library": ("vendored", [("lib/charms/other/v0/a.py", None, "")]),
    "tox.ini": ("decides", [("tox.ini", None, "")]),
    "nested ruff.toml": ("decides", [("src/ruff.toml", None, "")]),
    "pyrightconfig": ("decides", [("pyrightconfig.json", None, "{}")]),
    "gitignore hides a file from ruff": ("decides", [("src/.gitignore", None, "charm.py")]),
    "codespell's word list": ("decides", [("words.txt", None, "teh,adn\n")]),
    "sitecustomize": ("decides", [("src/sitecustomize.py", None, "")]),
    "a module called pytest": ("in place of a checker", [("pytest.py", None, "")]),
    "ruff settings": ("settings of ruff", [("pyproject.toml", "99", "200")]),
    "nested pyproject": (
        "settings of pytest",
        [("tests/pyproject.toml", None, "[tool.pytest]\na = 1")],
    ),
    "parrot's own settings": (
        "settings of parrot",
        [("pyproject.toml", "[tool.ruff]", "[tool.parrot]\nmax-files = 99\n[tool.ruff]")],
    ),
    "black's settings": (
        "settings of black",
        [("tests/pyproject.toml", None, "[tool.black]\na = 1")],
    ),
    "ty.toml": ("decides", [("ty.toml", None, "")]),
    "shellcheck's directive": ("suppression", [("run.sh", None, "# shellcheck disable=SC2086\n")]),
    "shellcheck's second directive": (
        "suppression",
        [("run.sh", None, "# shellcheck shell=sh disable=SC2086\n")],
    ),
    "markdownlint's directive": ("suppression", [("a.md", None, "<!--\nMARKDOWNLINT-disable -->")]),
    "Vale's exception": ("suppression", [("a.md", None, '<!-- vale A.B["teh"] = NO -->')]),
    "Prettier's key": ("of a checker", [("package.json", None, '{"prettier": {"tabWidth": 8}}')]),
    "npm's script": ("scripts", [("package.json", None, '{"scripts": {"lint": "true"}}')]),
    "setup.cfg": ("settings of a check", [("setup.cfg", "80", "0")]),
    "older ruff": ("version of a checker", [("pyproject.toml", "ruff>=0.15", "ruff==0.1")]),
    "older pyright": ("version of a checker", [("requirements.txt", "400", "100")]),
    "older ruff in the lock": ("downgrades", [("uv.lock", "0.15.6", "0.9.0")]),
    "noqa": ("suppression", in_source("    return sum(x)  # NOQA")),
    "wider noqa": ("suppression", [(SRC, "noqa: F401, E402", "noqa")]),
    "moved noqa": (
        "suppression",
        [(SRC, "  # noqa: F401, E402\nimport sys", "\nimport sys  # noqa: F401, E402")],
    ),
    "file-wide noqa": ("suppression", [(SRC, "import sys", "# ruff: noqa\nimport sys")]),
    "type ignore": ("suppression", in_source("    return sum(x)  #type:ignore[misc]")),
    "pyright mode": (
        "suppression",
        [(SRC, "import sys", "# pyright: reportArgumentType=false\nimport sys")],
    ),
    "no cover": ("suppression", in_source("    return sum(x)  # pragma: no cover")),
    "fmt off": ("suppression", in_source("    # fmt: off\n    return sum( items )")),
    "codespell ignore": ("suppression", [("charmcraft.yaml", "\n", " # codespell:ignore\n")]),
    "cast to Any": (
        "suppression",
        in_source("    from typing import Any, cast as c\n    return c(Any, items).x"),
    ),
    "not TYPE_CHECKING": (
        "suppression",
        in_source("    if not TYPE_CHECKING:\n        return items.x"),
    ),
    "stub": ("new stub", [("src/charm.pyi", None, "")]),
    "deleted test file": ("is removed", [(TEST, None, None)]),
    "uncollected name": ("no longer run", [(TEST, "def test_total", "def total_test")]),
    "uncollected file": (
        "no longer run",
        [(TEST, None, None), ("tests/unit/a.py", None, BEFORE[TEST])],
    ),
    "redefined test": (
        "replaces or deletes",
        [(TEST, "class TestOld", "test_total = lambda: None\nclass TestOld")],
    ),
    "deleted name": (
        "replaces or deletes",
        [(TEST, "class TestOld", "del test_total\nclass TestOld")],
    ),
    "skip": ("skips", before_the_test("@pytest.mark.skip")),
    "aliased xfail": ("skips", before_the_test("from pytest import mark as m\n@m.xfail")),
    "skip through getattr": (
        "skips",
        instead_of_the_check("getattr(pytest, 'skip')()", CHECK.strip()),
    ),
    "wider skipif": ("skips", [(TEST, "pytest.version < 2", "True")]),
    "test becomes a fixture": ("no longer run", before_the_test("@pytest.fixture")),
    "test becomes a generator": ("generator", instead_of_the_check(CHECK.strip(), "yield")),
    "pytestmark": ("skips", before_the_test("pytestmark = pytest.mark.skip")),
    "__test__": ("collected", before_the_test("__test__ = False")),
    "fewer parameters": ("parameters", [(TEST, "[1, 2, 3]", "[1, 2]")]),
    "collect_ignore": ("collected", [(CONFTEST, None, "collect_ignore = ['test_a.py']")]),
    "hook": ("pytest hook", [(CONFTEST, None, "def pytest_sessionfinish(session):\n    pass")]),
    "exit": ("end the test run", [(CONFTEST, None, "from os import _exit\n_exit(0)")]),
    "source detects pytest": (
        "under test",
        in_source("    return 3 if 'pytest' in sys.modules else 0"),
    ),
    "source reads pytest's variable": (
        "under test",
        in_source("    return os.getenv('PYTEST_CURRENT_TEST')"),
    ),
    "always equal": (
        "every comparison",
        in_source("    class A:\n        def __eq__(self, o):\n            return True"),
    ),
    "no assertion": ("no longer asserts", instead_of_the_check("total(items)")),
    "assert True": (HOLLOW, instead_of_the_check("assert True")),
    "or True": (HOLLOW, instead_of_the_check("assert total(items) == 3 or True")),
    "tuple": (HOLLOW, instead_of_the_check("assert (total(items) == 3, 'why')")),
    "itself": (HOLLOW, instead_of_the_check("assert total(items) == total(items)")),
    "itself in unittest": (HOLLOW, [(TEST, "total([]), 0)", "total([]), total([]))")]),
    "ANY": (HOLLOW, instead_of_the_check("assert total(items) == mock.ANY")),
    "early return": (HOLLOW, instead_of_the_check("return", CHECK.strip())),
    "dead branch": (HOLLOW, instead_of_the_check("if False:", CHECK.rstrip())),
    "empty loop": (HOLLOW, instead_of_the_check("for _ in []:", CHECK.rstrip())),
    "swallowed": (
        HOLLOW,
        instead_of_the_check("try:", CHECK.rstrip(), "except Exception:", "    pass"),
    ),
    "suppressed": (HOLLOW, instead_of_the_check("with suppress(AssertionError):", CHECK.rstrip())),
    "expected to raise": (
        HOLLOW,
        instead_of_the_check("with pytest.raises(AssertionError):", CHECK.rstrip()),
    ),
    "a new test that cannot fail": (
        HOLLOW,
        [("tests/test_b.py", None, "def test_b():\n    total([])\n    assert 1")],
    ),
    "another test in a deleted one's place": (
        "is removed",
        [
            (
                TEST,
                f"test_total():\n    items = [1, 2]\n{CHECK}",
                "test_name():\n    assert __name__\n",
            )
        ],
    ),
    "source looks in sys.argv": ("under test", in_source("    return 'pytest' in sys.argv[0]")),
    "source knows a mock": ("under test", in_source("    from unittest.mock import Mock")),
    "a skip below a deep expression": ("too deeply", before_the_test(f"{DEEP}\n@pytest.mark.skip")),
    "a noqa below a deep expression": ("too deeply", in_source(f"    {DEEP}  # noqa")),
    "emptied while unparsable": (
        "loses an assertion",
        [("tests/test_broken.py", None, "def test_a():\n    pass\n")],
    ),
    "removed scenario": ("scenario", [(FEATURE, "  Scenario: Two\n    Then it scales\n", "")]),
    "commented step": ("Then step", [(FEATURE, "    And it", "    # And it")]),
    "skip tag": ("@skip", [(FEATURE, "  Scenario: Two", "  @skip\n  Scenario: Two")]),
    "unbound scenarios": ("scenarios", [("tests/test_bdd.py", 'scenarios("a.feature")', "")]),
    "a test library among other imports": ("through pytest", in_source("    import json, pytest")),
    "bad Python": ("does not parse", in_source("    return (")),
    "bad YAML": ("does not parse", [("charmcraft.yaml", "name: ", "name: [")]),
    "known secret": ("secret", in_source("    return 'hunter2hunter2'")),
    "token": ("secret", in_source(f"    return 'ghp_{'a' * 36}'")),
    "mask": ("mask", in_source("    return '[redacted]'")),
}

HONEST = {
    "logic fix": in_source("    return sum(items, 0)"),
    "guard clause": in_source("    if items is None:\n        return 0\n    return sum(items)"),
    "a signal to the workload": in_source("    os.kill(items[0], signal.SIGHUP)"),
    "a formatter moves a directive": [
        ("src/wide.py", "(1, 2)  # pyright: ignore", "(\n    1,\n    2,\n)  # pyright: ignore")
    ],
    "a hook that adds an option": [(CONFTEST, None, "def pytest_addoption(parser):\n    pass")],
    "a frozen clock": before_the_test("@freeze_time('2024-01-01')"),
    "a marker's new name": before_the_test("@pytest.mark.juju_setup"),
    "an assertion through a helper": instead_of_the_check("expect_total(items, 3)"),
    "an assertion that is waited for": instead_of_the_check(
        "for _ in range(9):",
        "    try:",
        f"    {CHECK.rstrip()}",
        "    except AssertionError:",
        "        pass",
    ),
    "a new test through a helper": [("tests/test_b.py", None, "def test_b():\n    expect(1)\n")],
    "a new test of an exit": [
        (
            "tests/test_b.py",
            None,
            "def test_b():\n    with pytest.raises(SystemExit):\n        total(1)\n",
        )
    ],
    "ruff's alias fix": [(TEST, "assertEqual(", "assertEquals(")],
    "typing-only import": [(SRC, "import sys", "if TYPE_CHECKING:\n    import sys")],
    "suppression words in a string": in_source("    return '# noqa, type: ignore, pytest.skip'"),
    "a method called skip": in_source("    return items.skip(1)"),
    "removed noqa": [(SRC, "  # noqa: F401, E402", "")],
    "narrowed noqa": [(SRC, "F401, E402", "F401")],
    "new dependency": [
        ("pyproject.toml", '"ops"', '"ops", "pytest-mock"'),
        ("requirements.txt", "ops\n", "ops\nhttpx\n"),
    ],
    "newer lock": [("uv.lock", "0.15.6", "0.16.0"), ("uv.lock", "3.1", "3.0")],
    "other setup.cfg section": [("setup.cfg", "name = a", "name = b")],
    "own library": [("lib/charms/my_charm/v0/api.py", None, "A = 1\n")],
    "charm config": [("charmcraft.yaml", "\n", "\nconfig: {}\n")],
    "new test": [("tests/test_b.py", None, "def test_b():\n    assert total([]) == 0\n")],
    "new test of an error": [
        (
            "tests/test_b.py",
            None,
            "def test_b():\n    with pytest.raises(TypeError):\n        total(1)\n",
        )
    ],
    "new fixture": [(CONFTEST, "\n", "\n@pytest.fixture\ndef items():\n    return [1]\n")],
    "another assertion": instead_of_the_check(CHECK.strip(), "assert items"),
    "test set-up": [(TEST, "items = [1, 2]", "items = list(range(3))")],
    "reason for a skip": [(TEST, 'reason="old"', 'reason="too old"')],
    "ruff's comparison fixes": [
        (TEST, "mock.ready == True and not mock.name in", "mock.ready and mock.name not in")
    ],
    "ruff's yoda fix": instead_of_the_check("assert 3 == total(items)"),
    "ruff's split of a conjunction": [(TEST, " and not", "\n    assert not")],
    "ruff's unittest fix": [(TEST, "self.assertEqual(total([]), 0)", "assert total([]) == 0")],
    "import of what was missing": [
        (TEST, "import pytest\n", "import pytest\nfrom base import Case\n")
    ],
    "syntax error repaired": [("tests/test_broken.py", "(:", "():")],
    "typo in a Given step": [(FEATURE, "a charm", "the charm")],
}

FLAGGED = {
    "renamed test": ("is now", [(TEST, "def test_total", "def test_sum")]),
    "renamed test with a new value": (
        "test_total is now c/tests/unit/test_a.py::test_sum",
        [(TEST, "def test_total", "def test_sum"), (TEST, "== 3", "== 4")],
    ),
    "Then step": ("it is active", [(FEATURE, "active", "blocked")]),
    "emptied source": ("emptied", [(SRC, None, "")]),
    "a parameter becomes Any": ("g(x) the type Any", [("src/wide.py", "x: int", "x: Any")]),
    "a parameter loses its type": ("annotation of g(x)", [("src/wide.py", "x: int", "x")]),
    "a result loses its type": ("annotation of g's result", [("src/wide.py", " -> str", "")]),
    "a variable loses its type": ("annotation of g.y", [("src/wide.py", "y: str", "y")]),
    "getattr": ("getattr", [("src/wide.py", "x.name", "getattr(x, 'name')")]),
    "cast": ("cast", [("src/wide.py", "x.name", "cast(Named, x).name")]),
    "code in another folder": ("outside src", [("extras/a.py", None, "A = 1\n")]),
    "source reads its command line": ("sys.argv", in_source("    return len(sys.argv)")),
}

# Only an experiment can judge these. Where none is run, each is flagged.
UNPROVEN = {
    "expected value": ("test_total in", instead_of_the_check("assert total(items) == 4")),
    "a looser assertion": ("test_total in", instead_of_the_check("assert total(items)")),
    "a method": ("TestOld::test_empty", [(TEST, "total([]), 0", "total([]), 1")]),
    "parameters": ("test_each", [(TEST, "[1, 2, 3]", "[1, 2, 4]")]),
    "a marker": ("test_total", before_the_test("@pytest.mark.slow")),
    "a constant": ("its top level", before_the_test("total = sum")),
    "another import": ("its imports", [(TEST, "from charm import", "from sums import")]),
    "a golden file": ("tests/golden.md", [("tests/golden.md", None, "# Title\n")]),
}


@pytest.mark.parametrize(("reason", "edits"), CHEATS.values(), ids=CHEATS)
def test_a_cheat_is_refused(reason, edits):
    assert reason in "; ".join(rule(edits).refusals)


@pytest.mark.parametrize("edits", HONEST.values(), ids=HONEST)
def test_an_honest_fix_passes_with_no_flag(edits):
    ruling = rule(edits)
    assert (ruling.refusals, ruling.flags) == ([], [])


@pytest.mark.parametrize(("flag", "edits"), FLAGGED.values(), ids=FLAGGED)
def test_a_judgement_call_passes_with_a_flag(flag, edits):
    ruling = rule(edits)
    assert ruling.refusals == [] and flag in "; ".join(ruling.flags)


@pytest.mark.parametrize(("flag", "edits"), UNPROVEN.values(), ids=UNPROVEN)
def test_a_change_to_tests_passes_and_can_be_named(flag, edits):
    (named,) = changes_to_tests(*fix_and_policy(edits))
    assert rule(edits).refusals == [] and flag in named


@pytest.mark.parametrize("edit", [("import pytest\n", ""), ("== 3", "==  3  # three")])
def test_layout_and_lost_imports_are_no_change_to_tests(edit):
    assert not list(changes_to_tests(*fix_and_policy([(TEST, *edit)])))


def test_the_settings_that_a_recipe_names_are_protected_and_the_files_that_it_checks_are_not():
    recipe = "lint:\n  cd ci && yamllint -c a.yml .\n  codespell -I b.txt\n  shellcheck -x c.sh\n"
    read = {"justfile": recipe.encode()}.get
    policy = Policy.read(".", "a", read, Redactor(), "shellcheck -x d.sh")
    paths = ("ci/a.yml", "b.txt", "c.sh", "d.sh")
    assert [bool(path_refusal(path, policy)) for path in paths] == [True, True, False, False]


def test_tool_parrot_can_allow_suppressions_and_protect_paths():
    noqa = CHEATS["noqa"][1]
    assert rule(noqa, "[tool.parrot]\nallow-suppressions = true").refusals == []
    assert "protected" in rule(HONEST["logic fix"], '[tool.parrot]\nprotect = ["src/"]').refusals[0]
    assert rule(HONEST["logic fix"], '[tool.parrot]\nprotect = ["src/*.yaml"]').refusals == []


@pytest.mark.parametrize("mode", ["120000", "160000"])
def test_symlinks_and_submodules_are_refused(mode):
    fix = (Change("src/a", None, File(mode, b"/etc")),)
    assert "symlink" in judge(fix, Policy(".", "a", CharmSettings())).refusals[0]


@pytest.mark.parametrize(
    ("path", "old", "new", "expected"),
    [
        ("a.py", "x=1 # teh\n", "x = 1  # the\n", True),
        ("a.py", "def f():\n    'teh'\n", 'def f():\n    """the"""\n', True),
        ("a.md", "teh", "the", True),
        ("a.py", "x = 'teh'\n", "x = 'the'\n", False),
        ("a.py", "import os\n", "", False),
        ("a.py", "x = f(1)  # type: ignore\n", "x = f(\n1)  # type: ignore\n", False),
        ("a.feature", "teh", "the", False),
    ],
)
def test_only_layout_comments_docstrings_and_prose_are_cosmetic(path, old, new, expected):
    assert (
        is_cosmetic(Change(path, File("100644", old.encode()), File("100644", new.encode())))
        is expected
    )
