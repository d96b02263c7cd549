"""Imports that look unused, and that something else in the charm relies on.

A cross-check shows that only where a quick test happens to need the import.
"""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath

from parrot._base.errors import Refused
from parrot._gate.site import Site
from parrot._gate.syntax import FUNCTIONS, last_name, tree_of
from parrot._workspace.change import Change, Fix

_MARKS = ("fixture", "given", "when", "then")


def lost_imports(site: Site, fix: Fix) -> Iterator[str]:
    """The site holds the fix."""
    for change in fix:
        if change.path.endswith(".py") and change.after:
            yield from _lost_fixtures(site, change)
            yield from _lost_exports(site, change)


def _lost_fixtures(site: Site, change: Change) -> Iterator[str]:
    path = PurePosixPath(change.path)
    if {"integration", "functional"}.isdisjoint(path.parts):
        return
    for module, name in sorted(_imports(change.old) - _imports(change.new)):
        is_wanted = path.name == "conftest.py" or re.search(rf"\b{name}\b", change.new)
        if is_wanted and name not in _bound(change.new) and _is_a_fixture(site, module, name):
            yield f"{change.path} no longer imports {name}, a fixture that its suite may need"


def _lost_exports(site: Site, change: Change) -> Iterator[str]:
    path = PurePosixPath(change.path)
    module = path.parent.name if path.stem == "__init__" else path.stem
    lost = _imported_names(change.old) - _bound(change.new)
    if not lost or not module.isidentifier():
        return
    for other in site.files_with([rf"from [A-Za-z0-9_.]*\b{module} import"], "*.py"):
        with suppress(Refused):
            for source, name in sorted(_imports(site.read(other))):
                if source == module and name in lost and _means(site, other, change.path):
                    yield f"{change.path} no longer imports {name}, which {other} takes from it"


def _means(site: Site, importer: str, changed: str) -> bool:
    """Whether its import can mean that file, and not one of the same name beside it."""
    beside = PurePosixPath(importer).with_name(PurePosixPath(changed).name)
    is_another = site.in_repository(str(beside)) != changed and (site.path / beside).is_file()
    return changed.endswith("__init__.py") or not is_another


def _imported_names(text: str) -> set[str]:
    return {
        alias.asname or alias.name.partition(".")[0]
        for node in ast.walk(tree_of(text) or ast.Module([], []))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }


def _bound(text: str) -> set[str]:
    """Every name that the file imports, defines or assigns."""
    names = _imported_names(text)
    for node in ast.walk(tree_of(text) or ast.Module([], [])):
        if isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            names.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
    return names


def _imports(text: str) -> set[tuple[str, str]]:
    """The last part of the module's name, and the imported name."""
    return {
        (node.module.rpartition(".")[2], alias.name)
        for node in ast.walk(tree_of(text) or ast.Module([], []))
        if isinstance(node, ast.ImportFrom) and node.module
        for alias in node.names
        if alias.name != "*"
    }


def _is_a_fixture(site: Site, module: str, name: str) -> bool:
    if module == "conftest":  # whose fixtures need no import
        return False
    for path in site.files_with([rf"def {name}\("], "*.py"):
        with suppress(Refused):
            if module in re.split(r"[/.]", path) and _defines_fixture(site.read(path), name):
                return True
    return False


def _defines_fixture(text: str, name: str) -> bool:
    return any(
        node.name == name and any(last_name(each) in _MARKS for each in node.decorator_list)
        for node in (tree_of(text) or ast.Module([], [])).body
        if isinstance(node, FUNCTIONS)
    )
