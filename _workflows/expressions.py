"""Work out a workflow's `${{ }}` expressions, as far as its files settle them.

An expression that depends on the run, such as a secret or a step's output, is left as it is.
"""

import ast
import json
import re
from collections.abc import Callable
from typing import Any

from parrot._workflows.reading import Data

_EXPRESSION = re.compile(r"\$\{\{(.*?)\}\}", re.DOTALL)
_SECRET = re.compile(r"(?i)\bsecrets\b|\b(github|gitea|forgejo)\.token\b")
_TOKEN = re.compile(r"'(?:[^']|'')*'|\d[\d.]*|[A-Za-z_][\w-]*|&&|\|\||[=!]=|\S")
# Python's `~` binds as tightly as an expression's `!`, and its `not` does not.
_IN_PYTHON = {"&&": "and", "||": "or", "!": "~", "true": "True", "false": "False", "null": "None"}


class _Unknown(Exception):
    """The value depends on the run."""


def resolve(value: Any, contexts: Data) -> Any:
    """Return a part of a workflow, with each expression that the contexts settle replaced."""
    if isinstance(value, dict):
        return {key: resolve(each, contexts) for key, each in value.items()}
    if isinstance(value, list):
        return [resolve(each, contexts) for each in value]
    if not isinstance(value, str):
        return value

    def result(found: re.Match[str]) -> Any:
        try:
            return _evaluate(found[1], contexts)
        except _Unknown:
            return found[0]

    whole = _EXPRESSION.match(value.strip())
    if whole and whole[0] == value.strip() and isinstance(result(whole), (list, dict)):
        return result(whole)
    return _EXPRESSION.sub(lambda found: as_text(result(found)), value)


def holds(condition: object, contexts: Data) -> bool | None:
    """Return whether an `if` is true in a run where nothing has failed, or None if unknown."""
    text = _EXPRESSION.sub(r"(\1)", str(condition or "true"))
    try:
        return bool(_known(_evaluate(text, contexts)))
    except _Unknown:
        return None


def unresolved(value: object) -> list[str]:
    """Return the expressions that remain anywhere in a part of a workflow."""
    if isinstance(value, dict):
        return unresolved([*value, *value.values()])
    if isinstance(value, list):
        return [found for each in value for found in unresolved(each)]
    return [each.strip() for each in re.findall(r"(?s)\$\{\{(.*?)(?:\}\}|$)", str(value))]


def uses_a_secret(value: object) -> bool:
    """Return whether a part of a workflow names a secret, or the job's token."""
    return any(map(_SECRET.search, unresolved(value)))


def as_text(value: object) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value)


def _evaluate(expression: str, contexts: Data) -> Any:
    source = " ".join(map(_in_python, _TOKEN.findall(expression)))
    try:
        return _value(ast.parse(source, mode="eval").body, contexts)
    except (SyntaxError, ValueError, TypeError, LookupError, RecursionError):
        raise _Unknown from None


def _in_python(token: str) -> str:
    if token in _IN_PYTHON:
        return _IN_PYTHON[token]
    if token.startswith("'"):
        return repr(token[1:-1].replace("''", "'"))
    # The prefix keeps a name from being a keyword, and a dash is no minus here.
    return f"_{token.replace('-', '_')}" if re.match("[A-Za-z_]", token) else token


def _value(node: ast.expr, contexts: Data) -> Any:
    def known(operand: ast.expr) -> Any:
        return _known(_value(operand, contexts))

    match node:
        case ast.Constant(value):
            return value
        case ast.Name(name):
            return _member(contexts, name[1:])
        case ast.Attribute(_, "_cache_hit"):  # No cache is carried over, so none is ever hit.
            return ""
        case ast.Attribute(owner, name):
            return _member(known(owner), name[1:])
        case ast.Subscript(owner, key):
            return _member(known(owner), as_text(known(key)))
        case ast.UnaryOp(ast.Invert(), operand):
            return not known(operand)
        case ast.Compare(left, [ast.Eq() | ast.NotEq() as operator], [right]):
            return (_folded(known(left)) == _folded(known(right))) == isinstance(operator, ast.Eq)
        case ast.BoolOp(operator, [*operands, last]):
            for value in map(known, operands):
                if bool(value) == isinstance(operator, ast.Or):
                    return value
            return _value(last, contexts)
        case ast.Call(ast.Name(name), arguments):
            return _FUNCTIONS[name[1:].lower()](*map(known, arguments))
    raise _Unknown


class Complete(dict[str, Any]):
    """A context that is wholly known, so that a name which it lacks is null."""


def _member(owner: Any, name: str) -> Any:
    if isinstance(owner, list):
        return owner[int(name)]
    members = {key.lower().replace("-", "_"): value for key, value in dict(owner).items()}
    name = name.lower().replace("-", "_")
    return members.get(name) if isinstance(owner, Complete) else members[name]


def _known(value: Any) -> Any:
    if isinstance(value, str) and unresolved(value):
        raise _Unknown
    return value


def _folded(value: object) -> str:
    return as_text(value).lower()


def _contains(whole: object, part: object) -> bool:
    return _folded(part) in (map(_folded, whole) if isinstance(whole, list) else _folded(whole))


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "always": lambda: True,
    "success": lambda: True,
    "failure": lambda: False,
    "cancelled": lambda: False,
    "contains": _contains,
    "startswith": lambda text, start: _folded(text).startswith(_folded(start)),
    "endswith": lambda text, end: _folded(text).endswith(_folded(end)),
    "format": lambda text, *parts: re.sub(r"\{(\d+)\}", lambda n: as_text(parts[int(n[1])]), text),
    # A number is kept as it is written, since Python 3.10 is not 3.1.
    "fromjson": lambda text: json.loads(as_text(text), parse_float=str),
}
