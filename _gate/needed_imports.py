"""Imports that look unused, and that something else in the charm relies on.

A cross-check shows that only where a quick test happens to need the import.
"""

import ast
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath

from parrot._base.errors import Refused
from parrot._gate.site import Site
from parrot._gate.syntax import FUNCTIONS, last_name, parse_python
from parrot._python.imports import imports_in
from parrot._workspace.change import Change, Fix

_MARKS = ("fixture", "given", "when", "then")
_MOCKING = ("patch", "setattr")
_PLAIN_DECORATOR = re.compile(r"dataclass|(lru_)?cache|(async)?contextmanager|retry|unique")
_ACTIVE_IN_THE_STDLIB = {"readline", "rlcompleter", "encodings", "site"}
# What charms commonly import, and what does nothing to the rest of a program when imported.
_INERT = {
    *("ops", "scenario", "charms", "charmlibs", "cosl", "jubilant", "juju", "pytest_operator"),
    *("pytest", "pytest_asyncio", "pytest_bdd", "pytest_jubilant", "mock", "typing_extensions"),
    *("yaml", "jinja2", "jsonschema", "pydantic", "tenacity", "requests", "httpx", "urllib3"),
    *("lightkube", "kubernetes", "cryptography", "boto3", "botocore"),
}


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
        is_wanted = path.name == "conftest.py" or re.search(rf"\b{re.escape(name)}\b", change.new)
        if is_wanted and name not in _bound(change.new) and _is_a_fixture(site, module, name):
            yield f"{change.path} no longer imports {name}, a fixture that its suite may need"


def _lost_exports(site: Site, change: Change) -> Iterator[str]:
    path = PurePosixPath(change.path)
    module = path.parent.name if path.stem == "__init__" else path.stem
    lost = _lost_names(change)
    if not lost or not module.isidentifier():
        return
    scripts = set(site.files_with(["^#!.*python"], ":!*.*"))
    for other in site.files_with([rf"\b{module}\b"], "*.py", *(f":(literal){s}" for s in scripts)):
        with suppress(Refused):
            if _means(site, other, change.path):
                for name in sorted(lost & _taken_from(module, site.read(other))):
                    yield f"{change.path} no longer imports {name}, which {other} takes from it"


def _taken_from(module: str, text: str) -> set[str]:
    """By an import, as an attribute of the module, or in the target of a mock."""
    nodes = list(ast.walk(_tree(text)))
    aliases = {
        node.asname or module
        for node in nodes
        if isinstance(node, ast.alias) and node.name.rpartition(".")[2] == module
    }
    names = {name for source, name in _imports(text) if source == module}
    if "*" in names:
        names |= {node.id for node in nodes if isinstance(node, ast.Name)} - _bound(text)
    for node in nodes:
        match node:
            case ast.Attribute(ast.Name(owner), name) if owner in aliases:
                names.add(name)
            case ast.Call(_, [ast.Constant(str(target)), *_]) if last_name(node) in _MOCKING:
                names.update(re.findall(rf"(?:^|\.){module}\.(\w+)", target))
    return names


def lost_side_effects(site: Site, fix: Fix) -> Iterator[str]:
    """Yield a flag for each lost import that may have been there for what importing does."""
    for change in fix:
        if change.is_python and change.after:
            for module in _lost_foreign_modules(site, change):
                yield (
                    f"{change.path} no longer imports {module}; put that back if it acts on "
                    "import, as a codec or a plugin does"
                )
            for name in sorted(_lost_names(change)):
                for path in site.files_with(["."], f":(glob)**/{name}.py"):
                    with suppress(Refused):
                        if _acts_on_import(site.read(path)):
                            yield f"{change.path} no longer imports {path}, which acts on import"


def _lost_foreign_modules(site: Site, change: Change) -> list[str]:
    """The lint env seldom has their source, so only those that are known to be inert are spared."""
    kept, lost_names = _modules(change.new), _lost_names(change)
    foreign = []
    for module, names in _modules(change.old).items():
        package = module.partition(".")[0]
        if names.isdisjoint(lost_names) and names.isdisjoint([package]):
            continue  # its names now come from elsewhere
        if any(f"{other}.".startswith(f"{module}.") for other in kept):
            continue
        is_inert = package in _INERT or package in sys.stdlib_module_names - _ACTIVE_IN_THE_STDLIB
        own = f":(glob)**/{package}.py", f":(glob)**/{package}/**/*.py"
        if not is_inert and not site.files_with(["."], *own):
            foreign.append(module)
    return foreign


def _modules(text: str) -> dict[str, set[str]]:
    """Return each module that is imported by its full name, with the names that this binds."""
    modules = defaultdict(set)
    for node in ast.walk(_tree(text)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for each in imports_in(node):
                if not each.module.startswith("."):
                    modules[each.module or each.name].add(each.binds)
    return modules


def _acts_on_import(text: str) -> bool:
    def acts(statement: ast.stmt) -> bool:
        match statement:
            case ast.Expr(ast.Call()) | ast.Assign([ast.Subscript() | ast.Attribute()]):
                return True
        decorators = getattr(statement, "decorator_list", ())
        return any(not _PLAIN_DECORATOR.fullmatch(last_name(each)) for each in decorators)

    return any(map(acts, _tree(text).body))


def _means(site: Site, importer: str, changed: str) -> bool:
    """Whether its import can mean that file, and not one of the same name beside it."""
    beside = PurePosixPath(importer).with_name(PurePosixPath(changed).name)
    is_another = site.in_repository(str(beside)) != changed and (site.path / beside).is_file()
    return changed.endswith("__init__.py") or not is_another


def _lost_names(change: Change) -> set[str]:
    return _imported_names(change.old) - _bound(change.new)


def _imported_names(text: str) -> set[str]:
    return {
        alias.asname or alias.name.partition(".")[0]
        for node in ast.walk(_tree(text))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }


def _bound(text: str) -> set[str]:
    """Every name that the file imports, defines or assigns."""
    names = _imported_names(text)
    for node in ast.walk(_tree(text)):
        if isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            names.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
    return names


def _imports(text: str) -> set[tuple[str, str]]:
    """The last part of the module's name, and the imported name."""
    return {
        (node.module.rpartition(".")[2], alias.name)
        for node in ast.walk(_tree(text))
        if isinstance(node, ast.ImportFrom) and node.module
        for alias in node.names
    }


def _is_a_fixture(site: Site, module: str, name: str) -> bool:
    if module == "conftest":  # whose fixtures need no import
        return False
    for path in site.files_with([rf"def {re.escape(name)}\("], "*.py"):
        with suppress(Refused):
            if module in re.split(r"[/.]", path) and _defines_fixture(site.read(path), name):
                return True
    return False


def _defines_fixture(text: str, name: str) -> bool:
    return any(
        node.name == name and any(last_name(each) in _MARKS for each in node.decorator_list)
        for node in _tree(text).body
        if isinstance(node, FUNCTIONS)
    )


def _tree(text: str) -> ast.Module:
    try:
        return parse_python(text)
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])
