"""A charm small enough to check in a second, whose envs call real tools from the toolshed."""

SOURCE = '''\
"""Port arithmetic."""

import math


def is_valid(port: int) -> bool:
    # Zero asks the kernel to choose.
    return 0 < port < 65536


def pages(items: int, size: int) -> int:
    return math.ceil(items / size)
'''
TESTS = """\
from charm import is_valid, pages


def test_is_valid():
    assert is_valid(80)
    assert not is_valid(0)


def test_pages():
    assert pages(11, 5) == 3
"""
FEATURE = """\
Feature: Ports

  Scenario: The charm opens its port
    Given the charm is deployed
    Then the port is open
"""
PYPROJECT = """\
[tool.ruff.lint]
select = ["E", "F", "I", "G", "PLE"]

[tool.pyright]
include = ["src"]

[tool.pytest.ini_options]
pythonpath = ["src"]
"""
STATIC = "\n[testenv:static]\ncommands = {[vars]bin}/pyright src\n"
UNUSED_IMPORT = {"src/charm.py": SOURCE.replace("import math\n", "import math\nimport os\n")}
BAD_FORMAT = {"src/charm.py": SOURCE.replace("items / size", "items/size")}
TYPO = {"src/charm.py": SOURCE.replace("asks the", "asks teh")}
UNSAFE = {"src/charm.py": SOURCE.replace("    return math", "    spare = 1\n    return math")}
UNFIXABLE = {"src/charm.py": SOURCE.replace("math.ceil(items / size)", "math.ceil(total / size)")}
NO_CROSS_CHECKS = {"pyproject.toml": PYPROJECT + "[tool.parrot]\ncross-check = []\n"}
LOGIC_BUG = {"src/charm.py": SOURCE.replace("math.ceil", "math.floor")}


def tox_ini(tools, *, lint_first="", unit_first="", paths="{tox_root}/src {tox_root}/tests"):
    return f"""\
[tox]
no_package = true

[vars]
bin = {tools}
paths = {paths}

[testenv]
allowlist_externals = *
pass_env = PROBE_*, FORCE_COLOR
set_env =
    PYRIGHT_PYTHON_IGNORE_WARNINGS = 1
    VIRTUALENV_PIP = none
list_dependencies_command = true

[testenv:lint]
commands =
    {lint_first}
    {{[vars]bin}}/codespell {{[vars]paths}}
    {{[vars]bin}}/ruff check {{[vars]paths}}
    {{[vars]bin}}/ruff format --check --diff {{[vars]paths}}

[testenv:unit]
commands =
    {unit_first}
    {{[vars]bin}}/pytest -v tests/unit {{posargs}}
"""


def small_charm(tools, name="ports-k8s"):
    return {
        "charmcraft.yaml": f"name: {name}\ntype: charm\n",
        "pyproject.toml": PYPROJECT,
        "tox.ini": tox_ini(tools, paths="src tests"),
        "src/charm.py": SOURCE,
        "tests/unit/test_charm.py": TESTS,
        "tests/integration/features/ports.feature": FEATURE,
    }


def in_each(names, files):
    """The same files in several charms of a monorepo, by their paths from its root."""
    return {f"charms/{name}/{path}": text for name in names for path, text in files.items()}
