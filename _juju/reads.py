"""Find out from a suite's source whether one of parrot's options could change what it tests.

An option is harmless where it only goes to add, open or destroy a Juju model. Any other use may
skip a test, deselect it, or cut it short, which no output would show.
"""

import ast
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

_PROVIDES_A_MODEL = {"Juju", "Model", "temp_model", "add_model", "destroy_model", "get_juju"}
_SKIPS = {"skip", "skipif", "xfail"}
_EXERCISES_A_CHARM = {"deploy", "remove_application", "remove_unit", "remove_relation", "wait"}
_BRANCHES = (ast.If, ast.IfExp, ast.BoolOp, ast.Compare, ast.While, ast.Match, ast.comprehension)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def depends_on(sources: Iterable[str], options: Iterable[str], *, is_a_flag: bool) -> bool:
    """Whether what these files test may depend on one of the options or variables.

    A test that is handed a flag is taken to act on it. One that is handed a name must also branch.
    """
    parts = [part for source in sources for part in _parts(source)]
    keys, carriers = _keys_of(set(options), parts), set[str]()
    parts = [part for part in parts if not _is_harmless(part)]
    while readers := [part for part in parts if _reads(part, keys, carriers, is_a_flag)]:
        for part in readers:
            name = part.name if isinstance(part, _FUNCTIONS) else ""
            if _branches(part) or name.startswith("pytest_"):
                return True
            if is_a_flag and name.startswith("test"):
                return True
            # It is a fixture, a helper or a constant that passes the value on.
            carriers.update(_names_of(part))
            parts.remove(part)
    return False


def _parts(source: str) -> Iterator[ast.stmt]:
    """Its functions, methods and other statements. A file that does not parse runs no test."""
    with suppress(SyntaxError, ValueError):
        for node in ast.parse(source).body:
            if isinstance(node, ast.ClassDef):
                yield from (*map(ast.Expr, node.decorator_list), *node.body)
            else:
                yield node


def _keys_of(options: set[str], parts: Iterable[ast.stmt]) -> set[str]:
    """All that they can be read by: pytest knows --keep-models as keep_models, and by any alias."""
    keys = set(options)
    for call in (node for part in parts for node in ast.walk(part) if isinstance(node, ast.Call)):
        if any(_is_one_of(arg, options) for arg in call.args) and "addoption" in _calls(call):
            names = (*call.args, *(each.value for each in call.keywords if each.arg == "dest"))
            keys.update(str(each.value) for each in names if isinstance(each, ast.Constant))
    return keys | {key.lstrip("-").replace("-", "_") for key in keys}


def _is_harmless(part: ast.stmt) -> bool:
    if not isinstance(part, _FUNCTIONS):
        return False
    if part.name == "pytest_addoption":
        return True
    calls = _calls(part)
    if part.name.startswith("test") or calls & (_SKIPS | _EXERCISES_A_CHARM):
        return False
    yields = [node.lineno for node in ast.walk(part) if isinstance(node, ast.Yield)]
    asserts = [node.lineno for node in ast.walk(part) if isinstance(node, ast.Assert | ast.Raise)]
    checks_afterwards = bool(yields and asserts and max(asserts) > min(yields))
    provides_a_model = bool(calls & _PROVIDES_A_MODEL) or "juju" in _names_of(part)
    return provides_a_model and not checks_afterwards


def _reads(part: ast.stmt, keys: set[str], carriers: set[str], is_a_flag: bool) -> bool:
    for node in ast.walk(part):
        match node:
            case ast.Call(args=args) if any(_is_one_of(arg, keys) for arg in args):
                # "--model" is also an argument of juju, and "model" a key of its status.
                if is_a_flag or re.search(r"get(option|value|env)|environ", ast.unparse(node.func)):
                    return True
            case ast.Constant(value=str(text)) if "config." in text:  # a condition for skipif
                if any(re.search(rf"\b{re.escape(key)}\b", text) for key in keys):
                    return True
            case ast.Constant(value=str(text)) if is_a_flag and text in keys:
                return True
            case ast.Subscript(value=ast.Attribute(attr="environ"), slice=key):
                if _is_one_of(key, keys):
                    return True
            case ast.Attribute(value=owner, attr=attr) if attr in keys | carriers:
                if is_a_flag or ast.unparse(owner).endswith("option"):
                    return True
            case ast.Attribute(attr="keep_model"):  # pytest-operator sets it for a name too
                return True
            case ast.Name(id=name, ctx=ast.Load()) | ast.arg(arg=name) if name in carriers:
                return True
            case _:
                pass
    return False


def _is_one_of(node: ast.expr, keys: set[str]) -> bool:
    return isinstance(node, ast.Constant) and node.value in keys


def _branches(part: ast.stmt) -> bool:
    return bool(_calls(part) & _SKIPS) or any(isinstance(n, _BRANCHES) for n in ast.walk(part))


def _calls(part: ast.AST) -> set[str]:
    called = (node.func for node in ast.walk(part) if isinstance(node, ast.Call))
    return {ast.unparse(each).rpartition(".")[2] for each in called}


def _names_of(part: ast.stmt) -> list[str]:
    """The names by which other code gets its value, with the one that a fixture gives itself."""
    if not isinstance(part, _FUNCTIONS):
        names = (node for node in ast.walk(part) if isinstance(node, ast.Name))
        return [node.id for node in names if isinstance(node.ctx, ast.Store)]
    given = (node for each in part.decorator_list for node in ast.walk(each))
    keywords = (node for node in given if isinstance(node, ast.keyword) and node.arg == "name")
    return [part.name, *(ast.unparse(each.value).strip("'") for each in keywords)]
