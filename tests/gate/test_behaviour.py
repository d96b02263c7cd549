"""Which edits to Python can be shown to keep what it does."""

import textwrap

import pytest

from parrot._gate.behaviour import oldest_python, own_ruff, why_not_harmless

HARMLESS = {
    "F841": "spare = 1\nresult = a.run()\nwith a as b:\n    a.go()",
    "F401 I001": "import sys\nimport os\nimport json\nreturn sys, json",
    "I001": "import os.path\nimport os\nimport email.utils\nimport email.policy\nreturn os, email",
    "F541": 'return f"done"',
    "D400 D200": '"""\nRun\n"""',
    "UP006 UP035 UP032": 'from typing import List\nb: List[int] = ["{}".format(a)]\nreturn b',
    "RET505 RET504": "if a:\n    return 1\nelse:\n    b = a.run()\n    return b",
    "SIM102 SIM108": "if a:\n    if a.b:\n        a.go()\nif a:\n    b = 1\nelse:\n    b = 2\nreturn b, b",
    "C408 B007 RUF059": "for b in a:\n    c, d = a.go(dict(x=1))\n    a.use(c)",
    "E713 W605": 'return not "\\d" in a',
}
HARMFUL = {
    "T201": "print(a)",
    "I001": "from urllib.parse import quote\nfrom shlex import quote\nreturn quote",
    "F523": 'return "for {}".format(a, b)',
    "F504": 'return "%(a)s" % {"a": a, "b": b}',
    "E711": "return a == None",
    "E712": "return a.filter(a.b == True)",
    "F632": 'return a is "b"',
    "F841": "folder = tempfile.TemporaryDirectory()",
    "F841 ": "status = a.status",
    "F541": 'name = a.go()\nreturn name, f"waiting for name"',
    "F901": "raise NotImplemented",
    "B006": "def g(b=[]):\n    return b\nreturn g",
    "B011": "assert False",
    "C419": "return any([b.go() for b in a])",
    "SIM118": "return 1 in a.keys()",
    "W291": 'return """a \nb"""',
}


def fixed(codes, body):
    old = f"def f(a):\n{textwrap.indent(body, '    ')}\n"
    select = f"--select={','.join(codes.split())}"
    new = own_ruff(
        old, "check", "--fix-only", "--unsafe-fixes", select, "--target-version=py312", "-"
    )
    assert new and new != old
    return old, new


@pytest.mark.parametrize("codes", HARMLESS)
def test_a_mechanical_fix_is_harmless(codes):
    assert why_not_harmless(*fixed(codes, HARMLESS[codes]), "py312") == ""


@pytest.mark.parametrize("codes", HARMFUL)
def test_a_fix_that_can_change_a_result_is_not(codes):
    assert why_not_harmless(*fixed(codes, HARMFUL[codes]), "py312")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("set_path()\nimport a\na.go()\n", "import a\nset_path()\na.go()\n"),
        (
            "import a\nb: a.B\nif TYPE_CHECKING:\n    pass\n",
            "b: a.B\nif TYPE_CHECKING:\n    import a\n",
        ),
        ("def f():\n    a = 1\n    return locals()\n", "def f():\n    return locals()\n"),
        ("def f():\n    global a\n    a = 1\n", "def f():\n    global a\n"),
        ("a = 1\n", "a = (\n"),
        ("from z import *\nfrom a import *\n", "from a import *\nfrom z import *\n"),
        ('print("{}".format(a, b))\n', 'print(f"{a}")\n'),
    ],
    ids=[
        "a moved import",
        "an import for types only",
        "locals",
        "a global",
        "broken syntax",
        "star imports",
        "a lost argument",
    ],
)
def test_nor_is_an_edit_that_only_looks_like_tidying(old, new):
    assert why_not_harmless(old, new, "py312")


def test_syntax_that_is_newer_than_parrots_python_is_judged_too():
    old = 'import os\nA=t"{1}"\nprint(A)\n'
    assert why_not_harmless(old, 'A = t"{1}"\nprint(A)\n', "py314") == ""
    assert why_not_harmless(old, 'A = t"{1}"\n', "py314")


def test_a_fix_that_needs_a_newer_python_than_the_charms_is_not_harmless(tmp_path):
    old = "from __future__ import annotations\nfrom typing import Optional\nclass A(Model):\n    b: Optional[int]\n"
    new = old.replace("Optional[int]", "int | None")
    assert why_not_harmless(old, new, oldest_python(tmp_path)) == ""
    (tmp_path / "pyproject.toml").write_text('[project]\nrequires-python = ">=3.8"\n')
    assert why_not_harmless(old, new, oldest_python(tmp_path))
