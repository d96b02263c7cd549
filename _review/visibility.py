"""Whether an env could tell a fix from the tree without it."""

import ast
import re
from pathlib import PurePosixPath

from parrot._checks.checker import Role
from parrot._checks.tox_config import Env
from parrot._gate.behaviour import is_cosmetic
from parrot._gate.site import Site
from parrot._python.syntax import parse_python
from parrot._workspace.change import Change, Fix

_READS_SOURCE = (
    r"getsource|__doc__|doctest|[._]lineno|[a-z]\.__file__|__file__\)\.(read|open)|open\(__file__"
)
_READS_FOLDERS = (
    r"glob\(|walk\(|iterdir|listdir|scandir|subprocess\.(run|check|call|Popen)[a-z_]*\("
)
_PYTEST_PLUGINS = r"doctest|pytest[-_](ruff|black|flake8|isort|pylint|pydocstyle|mypy)"
_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


def could_notice(site: Site, env: Env, fix: Fix) -> bool:
    """Return False only for layout, comments and prose, in an env whose tools see none of them."""
    commands = [each for each in (*env.commands_pre, *env.calls) if not each.installs]
    roles = {command.role for command in commands}
    if not roles <= {Role.ANALYSIS, Role.TESTS, Role.LOCK} or not all(map(is_cosmetic, fix)):
        return True
    if Role.TESTS not in roles:
        return False
    return any(_tests_may_see(site, change) for change in fix) or _code_reads_files(site, fix)


def _tests_may_see(site: Site, change: Change) -> bool:
    if change.path.endswith((".py", ".pyi")):
        # coverage counts the lines that start a statement, and pydantic puts docstrings in schemas.
        return any(see(change.old) != see(change.new) for see in (_statement_lines, _docstrings))
    folders = PurePosixPath(change.path).relative_to(site.policy.charm_dir).parts[:-1]
    return folders[:1] not in ((), ("docs",))  # elsewhere, a document may well be data


def _statement_lines(text: str) -> int:
    nodes = ast.walk(parse_python(text))
    return len({node.lineno for node in nodes if isinstance(node, ast.stmt)})


def _docstrings(text: str) -> list[str]:
    nodes = (node for node in ast.walk(parse_python(text)) if isinstance(node, _DOCUMENTED))
    return [(ast.get_docstring(node) or "").strip() for node in nodes]


def _code_reads_files(site: Site, fix: Fix) -> bool:
    """Return whether any code may read the changed files, as a doctest or a checksum does."""
    quoted_names = [rf"""["'/]{re.escape(PurePosixPath(each.path).name)}["']""" for each in fix]
    return bool(
        site.files_with([*quoted_names, _READS_SOURCE], "*.py")
        or site.files_with([_READS_FOLDERS], "*test*.py", ":!*integration/*")
        or site.files_with([_PYTEST_PLUGINS], "*.toml", "*.ini", "*.cfg", "*.txt")
    )
