"""Spell out the names that can affect a test run, so that an alias or `getattr` hides none."""

import ast
import re
from functools import lru_cache

from parrot._python.imports import imports_in
from parrot._python.syntax import parse_python

_WATCHED = re.compile(
    r"(_?pytest|unittest|mock|coverage|contextlib|typing|os|sys|inspect|traceback)\b"
)


@lru_cache(maxsize=256)
def unaliased_tree(text: str) -> ast.Module | None:
    """Return the tree with `pytest.skip` for each alias of it, and so on, or None for bad syntax.

    Raise RecursionError for code that is nested too deeply.
    """
    try:
        tree = parse_python(text)
        return ast.fix_missing_locations(_Unalias(tree).visit(tree))
    except (SyntaxError, ValueError):
        return None


class _Unalias(ast.NodeTransformer):
    def __init__(self, tree: ast.Module) -> None:
        meanings = {
            each.binds: each.meaning() for each in imports_in(tree) if each.module or each.alias
        }
        self._names = {name: full for name, full in meanings.items() if _WATCHED.match(full)}

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if isinstance(node.ctx, ast.Load) and node.id in self._names:
            return ast.parse(self._names[node.id], mode="eval").body
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.Call(ast.Name("getattr"), [owner, ast.Constant(str(name)), *_]):
                return ast.Attribute(owner, name, ast.Load())
        return node
