"""Imports that look unused, and are what makes a pytest fixture visible to an integration suite.

No cross-check runs those suites, so nothing else would notice that one has been removed.
"""

import ast
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from parrot._base.errors import Refused
from parrot._gate.site import Site
from parrot._gate.syntax import FUNCTIONS, last_name, tree_of
from parrot._workspace.change import Change, Fix

_MARKS = ("fixture", "given", "when", "then")


def lost_fixtures(site: Site, fix: Fix) -> Iterator[str]:
    for change in fix:
        path = PurePosixPath(change.path)
        if path.suffix != ".py" or {"integration", "functional"}.isdisjoint(path.parts):
            continue
        for module, name in _imports(change.old) - _imports(change.new):
            is_wanted = path.name == "conftest.py" or re.search(rf"\b{name}\b", change.new)
            if is_wanted and not _binds(change, name) and _is_a_fixture(site, module, name):
                yield f"{change.path} no longer imports {name}, a fixture that its suite may need"


def _imports(text: str) -> set[tuple[str, str]]:
    """The last part of the module's name, and the imported name."""
    return {
        (node.module.rpartition(".")[2], alias.name)
        for node in ast.walk(tree_of(text) or ast.Module([], []))
        if isinstance(node, ast.ImportFrom) and node.module
        for alias in node.names
        if alias.name != "*"
    }


def _binds(change: Change, name: str) -> bool:
    """As it does if the fixture has moved into the file, or now comes from another module."""
    return _defines_fixture(change.new, name) or name in {each for _, each in _imports(change.new)}


def _is_a_fixture(site: Site, module: str, name: str) -> bool:
    if module == "conftest":  # whose fixtures need no import
        return False
    for path in (*site.walk(f"{module}.py"), *site.walk(f"**/{module}/__init__.py")):
        try:
            if _defines_fixture(site.read(path), name):
                return True
        except Refused:
            continue
    return False


def _defines_fixture(text: str, name: str) -> bool:
    return any(
        node.name == name and any(last_name(each) in _MARKS for each in node.decorator_list)
        for node in (tree_of(text) or ast.Module([], [])).body
        if isinstance(node, FUNCTIONS)
    )
