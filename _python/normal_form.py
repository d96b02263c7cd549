"""Reduce Python to what it does, so that two versions of a file can be compared."""

import ast
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations, groupby
from typing import Any

from parrot._python.imports import Import, imports_in, is_import
from parrot._python.source import Source
from parrot._python.syntax import FUNCTIONS, PARSE_ERRORS, Function, is_docstring, parse_python

# An object such as a lock, a task or a temporary file ends when the last name for it goes.
_MAY_NEED_A_NAME = re.compile(r"_?[A-Z]\w*|\w*(open|lock|task|future|connect|temp)\w*")
_READS_VARIABLES = {"locals", "vars", "eval", "exec"}


def is_same_code(old: str, new: str) -> bool:
    """Return whether both texts parse, and differ only in layout, comments and docstrings."""
    try:
        return dump_without_docstrings(old) == dump_without_docstrings(new)
    except PARSE_ERRORS:
        return False


def dump_without_docstrings(text: str) -> str:
    """Return the syntax tree as text, or raise one of PARSE_ERRORS."""
    tree = parse_python(text)
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and is_docstring(node):
            node.value = ast.Constant("")
    return ast.dump(tree)


@lru_cache(maxsize=256)
def normal_form(text: str) -> str | None:
    """Return the syntax tree as text, or None if the code does not parse.

    The tree has no docstrings, unused imports or unused local variables, and imports that stand
    together are in one order, unless their order decides what a name means.
    """
    source = Source.parse(text)
    try:
        return source and ast.dump(_Reducer(source).visit(source.tree))
    except RecursionError:
        return None


def forgotten_fields(text: str) -> list[str]:
    """Return the variables that an f-string with no braces names, as in f"waiting for name"."""
    source = Source.parse(text)
    if not source:
        return []
    return [
        name
        for string in source.nodes(ast.JoinedStr)
        for name in _variables_named_in(source, string)
    ]


def _variables_named_in(source: Source, string: ast.JoinedStr) -> list[str]:
    text = _plain_text(string)
    if not text or isinstance(source.parent(string), ast.FormattedValue):
        return []
    functions = (each for each in source.ancestors(string) if isinstance(each, FUNCTIONS))
    variables = {name for function in functions for name in source.assigned_in(function)}
    for node in source.tree.body:
        if isinstance(node, ast.Assign | ast.AnnAssign):
            variables |= source.assigned_in(node)
    for node in source.ancestors(string):
        for loop in getattr(node, "generators", ()):
            variables |= source.assigned_in(loop)
    return [word for word in re.findall(r"\w+", text) if word in variables]


def _plain_text(string: ast.JoinedStr) -> str | None:
    """Return the text of an f-string that has no fields, or None if it has one."""
    pieces = [str(each.value) for each in string.values if isinstance(each, ast.Constant)]
    return "".join(pieces) if len(pieces) == len(string.values) else None


class _Reducer(ast.NodeTransformer):
    """Rewrites a syntax tree into its normal form."""

    def __init__(self, source: Source) -> None:
        self._used = {node.id for node in source.nodes(ast.Name)} | source.quoted_names | {"*"}
        strings = source.nodes(ast.JoinedStr)
        self._may_lack_braces = {node for node in strings if _variables_named_in(source, node)}
        self._unread: set[str] = set()
        declarations = source.nodes((ast.Global, ast.Nonlocal))
        self._shared = {name for node in declarations for name in node.names}

    def generic_visit(self, node: ast.AST) -> ast.AST:
        super().generic_visit(node)
        for name in ("body", "orelse", "finalbody"):
            block = getattr(node, name, None)
            if isinstance(block, list):
                setattr(node, name, self._block(block))
        return node

    def _block(self, statements: list[ast.stmt]) -> list[Any]:
        reduced: list[Any] = []
        kept = (
            each for each in statements if not (is_docstring(each) or isinstance(each, ast.Pass))
        )
        for are_imports, group in groupby(kept, is_import):
            if not are_imports:
                reduced += group
                continue
            imported = (each for node in group for each in imports_in(node))
            imports = [each for each in imported if each.binds in self._used]
            reduced += sorted({*map(str, imports), *_overrides(imports)})
        return reduced

    def visit_FunctionDef(self, node: Function) -> ast.AST:
        names = [each for each in ast.walk(node) if isinstance(each, ast.Name)]
        read = {each.id for each in names if not isinstance(each.ctx, ast.Store)}
        for each in ast.walk(node):
            if isinstance(each, ast.AugAssign) and isinstance(each.target, ast.Name):
                read.add(each.target.id)
        unread = {each.id for each in names} - read - self._shared
        if isinstance(node.returns, ast.Constant) and node.returns.value is None:
            node.returns = None
        return self._visit_scope(node, set() if read & _READS_VARIABLES else unread)

    def visit_AsyncFunctionDef(self, node: ast.AsyncFunctionDef) -> ast.AST:
        return self.visit_FunctionDef(node)

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        return self._visit_scope(node, set())

    def _visit_scope(self, node: ast.AST, unread: set[str]) -> ast.AST:
        outer, self._unread = self._unread, unread
        self.generic_visit(node)
        self._unread = outer
        return node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Name("_", node.ctx) if self._is_unread(node) else node

    def visit_Assign(self, node: ast.Assign) -> ast.AST | None:
        if not all(map(self._is_unread, node.targets)) or _may_need_a_name(node.value):
            return self.generic_visit(node)
        return None if _has_no_effect(node.value) else ast.Expr(self.visit(node.value))

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        if node.value and self._is_unread(node.target):
            return self.visit_Assign(ast.Assign([node.target], node.value, lineno=node.lineno))
        return self.generic_visit(node)

    def visit_withitem(self, node: ast.withitem) -> ast.AST:
        if node.optional_vars and self._is_unread(node.optional_vars):
            node.optional_vars = None
        return self.generic_visit(node)

    def visit_Delete(self, node: ast.Delete) -> ast.AST:
        match node.targets:
            case [ast.Tuple(names)]:  # black writes `del (a, b)` as `del a, b`
                node.targets = names
        return self.generic_visit(node)

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        return ast.Constant(node.value)  # without the `u` of u""

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        text = _plain_text(node)
        if text is None or node in self._may_lack_braces:
            return self.generic_visit(node)
        return ast.Constant(text)

    def _is_unread(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Name) and node.id in self._unread


def _overrides(imports: Sequence[Import]) -> Iterator[str]:
    """Yield the order of each two imports that may bind one name to different things."""
    for first, later in combinations(imports, 2):
        is_plain = [not each.module and not each.alias for each in (first, later)]
        may_clash = "*" in (first.binds, later.binds) and not any(is_plain)
        if first != later and (may_clash or (first.binds == later.binds and not all(is_plain))):
            yield f"{later} after {first}"


def _has_no_effect(value: ast.expr) -> bool:
    """Return whether evaluating it does nothing. An attribute may be a property, and so may act."""
    plain = (ast.Constant, ast.Name, ast.List, ast.Tuple, ast.Set, ast.Dict, ast.expr_context)
    operators = (ast.UnaryOp, ast.unaryop, ast.JoinedStr, ast.FormattedValue)
    return all(isinstance(node, (*plain, *operators)) for node in ast.walk(value))


def _may_need_a_name(value: ast.expr) -> bool:
    match value:
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name)):
            return bool(_MAY_NEED_A_NAME.fullmatch(name))
    return False
