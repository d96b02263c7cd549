"""Say what a piece of Python imports. All of parrot asks that here."""

import ast
import sys
from collections.abc import Sequence
from typing import NamedTuple, TypeGuard

from parrot._python.syntax import parse_or_empty

type ImportStatement = ast.Import | ast.ImportFrom


class Import(NamedTuple):
    """One name of an import statement: `from MODULE import NAME as ALIAS`."""

    module: str
    """The module with its leading dots, or "" for a plain `import NAME`."""
    name: str
    alias: str = ""

    @staticmethod
    def parse(statements: str | Sequence[str]) -> list["Import"]:
        """Read one import statement from each line or item. Raise ValueError for anything else."""
        found = []
        for statement in statements.splitlines() if isinstance(statements, str) else statements:
            body = parse_or_empty(statement.strip()).body
            if len(body) != 1 or not is_import(body[0]):
                raise ValueError(f"{statement!r} is not an import, such as `import shlex`")
            found += imports_in(body[0])
        return found

    @property
    def binds(self) -> str:
        """The name that the importing file gains."""
        return self.alias or self.name.partition(".")[0]

    @property
    def loads(self) -> str:
        """The module that is loaded: `a.b` for both `import a.b` and `from a.b import c`."""
        return self.module or self.name

    @property
    def package(self) -> str:
        """The top-level package that is loaded, or "" for a relative import."""
        return self.loads.partition(".")[0]

    @property
    def is_standard(self) -> bool:
        return self.package in sys.stdlib_module_names

    @property
    def item(self) -> str:
        """The text that follows the word `import`."""
        return f"{self.name} as {self.alias}" if self.alias else self.name

    def absolute_module(self, package: str) -> str:
        """Return `module` without leading dots, as a file in that package means it."""
        relative = self.module.lstrip(".")
        level = len(self.module) - len(relative)
        above = package.split(".")
        start = above[: max(len(above) - level + 1, 0)] if level else []
        return ".".join(filter(None, [*start, relative]))

    def meaning(self, package: str = "") -> str:
        """Return the full name of what is bound, for a file in that package."""
        if self.module:
            return f"{self.absolute_module(package)}.{self.name}".lstrip(".")
        return self.name if self.alias else self.binds

    def __str__(self) -> str:
        return f"from {self.module} import {self.item}" if self.module else f"import {self.item}"


def imports_of(text: str) -> list[Import]:
    """Return what a file imports at any depth, or nothing if it does not parse."""
    return imports_in(parse_or_empty(text))


def imports_in(tree: ast.AST) -> list[Import]:
    """Return what a syntax tree, or one statement, imports at any depth."""
    found = []
    for node in import_statements(tree):
        module = "." * node.level + (node.module or "") if isinstance(node, ast.ImportFrom) else ""
        found += (Import(module, alias.name, alias.asname or "") for alias in node.names)
    return found


def top_level_imports(tree: ast.Module) -> list[Import]:
    """Return what a file imports outside any function, class or block."""
    return [each for node in tree.body if is_import(node) for each in imports_in(node)]


def import_statements(tree: ast.AST) -> list[ImportStatement]:
    """Return the import statements at any depth, the outermost first."""
    return [node for node in ast.walk(tree) if is_import(node)]


def is_import(node: ast.AST) -> TypeGuard[ImportStatement]:
    return isinstance(node, ast.Import | ast.ImportFrom)
