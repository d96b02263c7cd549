"""Rename a keyword argument, in the calls of certain functions only."""

import ast
from collections.abc import Collection, Container

from parrot._python.source import Source


def with_keyword_renamed(
    text: str, functions: Collection[str], old: str, new: str, lines: Container[int] | None
) -> str:
    """A function is its full name, or `.name` for any method. No `lines` means all of them."""
    if not (source := Source.parse(text)):
        return text
    for call in source.nodes(ast.Call):
        method = f".{call.func.attr}" if isinstance(call.func, ast.Attribute) else None
        is_meant = source.full_name(call.func) in functions or method in functions
        given = {keyword.arg: keyword for keyword in call.keywords}
        is_in_scope = lines is None or call.lineno in lines
        if is_meant and is_in_scope and old in given and new not in given:
            source.rename_keyword(given[old], new)
    return source.edited()
