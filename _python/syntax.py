"""Parse Python, and answer small questions about its syntax tree."""

import ast
import io
import tokenize
import warnings
from collections.abc import Iterator
from contextlib import suppress

type Function = ast.FunctionDef | ast.AsyncFunctionDef
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
PARSE_ERRORS = (SyntaxError, ValueError, RecursionError)
PYTHON_SUFFIXES = (".py", ".pyi")


def parse_python(text: str) -> ast.Module:
    """Return the syntax tree without printing warnings. Raise one of PARSE_ERRORS for bad code."""
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text)


def parse_or_empty(text: str) -> ast.Module:
    """Return the syntax tree, or an empty one if the code does not parse."""
    try:
        return parse_python(text)
    except PARSE_ERRORS:
        return ast.Module([], [])


def tokens_of(text: str) -> Iterator[tokenize.TokenInfo]:
    """Yield the code's tokens, up to the first one that is malformed."""
    with suppress(tokenize.TokenError, SyntaxError, ValueError):
        yield from tokenize.generate_tokens(io.StringIO(text).readline)


def dotted(node: ast.AST) -> str:
    """Return `a.b.c` for that name or a call of it. Any part that is not a name is left out."""
    match node:
        case ast.Call(function):
            return dotted(function)
        case ast.Attribute(value, name):
            return f"{dotted(value)}.{name}"
        case ast.Name(name):
            return name
    return ""


def last_name(node: ast.AST) -> str:
    """Return `c` for `a.b.c` or a call of it."""
    return dotted(node).rpartition(".")[2]


def is_docstring(node: ast.AST) -> bool:
    """Return whether the statement is a bare constant, as a docstring or `...` is."""
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def defined_names(tree: ast.AST) -> set[str]:
    """Return the name of every function, class and variable, at any depth."""
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, DEFINITIONS):
            names.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
    return names
