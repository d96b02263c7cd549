"""Make pytest run chosen tests, perhaps on broken code, and record the result of each.

`pytest_runs.py` loads this plugin into the charm's own pytest, so it imports nothing of parrot's
and must work on Python 3.8. It changes no file of the charm.

This word spares each run the rewriting of this file's assertions: PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import ast
import builtins
import copy
import json
import os
import sys
from collections import Counter
from contextlib import suppress
from enum import Enum
from importlib.machinery import SourceFileLoader
from pathlib import Path, PurePath
from types import CodeType, SimpleNamespace
from typing import Any

_FOLDER = Path(__file__).parent
_SETTINGS = json.loads((_FOLDER / "settings.json").read_text(encoding="utf-8"))
_SOURCES = set(_SETTINGS["sources"])
_RECORD = _FOLDER / "record.jsonl"
_SETTING_UP = ("<module>", "__init__", "__new__", "__post_init__", "__init_subclass__")
_state = SimpleNamespace(root=Path(), is_worker=False, is_testing=False)
_results_seen: Counter[tuple[CodeType, str]] = Counter()
_get_code = SourceFileLoader.get_code


def pytest_configure(config: Any) -> None:
    _state.root, _state.is_worker = Path(str(config.rootdir)), hasattr(config, "workerinput")
    config.option.maxfail = 0
    config.option.continue_on_collection_errors = True


def pytest_collection_modifyitems(items: list[Any]) -> None:
    only, skipped = _SETTINGS["only"], set(_SETTINGS["skipped"])
    wanted = set(only or ())

    def is_chosen(name: str) -> bool:
        is_wanted = only is None or name in wanted or name.partition("::")[0] in wanted
        return is_wanted and name not in skipped

    items[:] = [item for item in items if is_chosen(_test_id(item.nodeid))]


def pytest_runtest_logstart() -> None:
    _state.is_testing = True


def pytest_runtest_logfinish() -> None:
    _state.is_testing = False


def pytest_runtest_logreport(report: Any) -> None:
    if report.failed or (report.passed and report.when == "call"):
        _record(report)


def pytest_collectreport(report: Any) -> None:
    if report.failed:
        _record(report)


def _record(report: Any) -> None:
    if not _state.is_worker:  # xdist passes its workers' reports on.
        error = getattr(getattr(report.longrepr, "reprcrash", None), "message", "")
        is_disproved = error.startswith(("AssertionError", "assert "))
        with _RECORD.open("a", encoding="utf-8") as stream:
            stream.write(json.dumps([_test_id(report.nodeid), report.passed, is_disproved]) + "\n")


def _test_id(nodeid: str) -> str:
    """Return a test's id relative to the charm, and without parameters."""
    file, separator, test = nodeid.partition("::")
    path = os.path.relpath((_state.root / file).resolve(), _SETTINGS["charm"])
    return path + separator + test.partition("[")[0]


def _is_broken() -> bool:
    """Return whether the charm's function that calls this should return at once.

    Importing and constructing still work, or every test would fail, whatever it asserts.
    """
    frame = sys._getframe(1)
    while frame and _state.is_testing:
        if frame.f_code.co_filename in _SOURCES and frame.f_code.co_name in _SETTING_UP:
            return False
        frame = frame.f_back
    return _state.is_testing


def _distort(value: Any) -> Any:
    """Alter what the charm's code returns to a test, even while that test is being imported."""
    frame = sys._getframe(1)
    function = frame.f_code
    if function.co_name in ("__eq__", "__hash__", "__repr__"):  # These compare and show values.
        return value
    while frame := frame.f_back:
        if frame.f_code.co_filename in _SOURCES:
            return value
    with suppress(Exception):  # An object need not allow a copy or a repr.
        key = function, repr(value)
        _results_seen[key] += 1
        return _altered(value, _results_seen[key] if _SETTINGS["distortion"] == "varying" else 1)
    return value


def _altered(value: Any, turn: int, depth: int = 4) -> Any:
    """Return a wrong value of the same type and shape, which differs from turn to turn."""
    if not depth or callable(value) or isinstance(value, Enum):
        return value
    if isinstance(value, bool):
        return not value if turn == 1 else value
    if isinstance(value, (int, float)):
        return value + 1000 + turn
    if isinstance(value, str):
        return f"x{turn}{value}x"
    if isinstance(value, bytes):
        return b"x%d%bx" % (turn, value)
    if isinstance(value, PurePath):
        return value / f"x{turn}"
    if isinstance(value, (list, tuple, set, frozenset)):
        make = getattr(value, "_make", type(value))
        return make(_altered(item, turn, depth - 1) for item in value)
    twin = copy.copy(value)
    parts = twin if isinstance(twin, dict) else getattr(twin, "__dict__", {})
    if twin is not value:
        parts.update({name: _altered(part, turn, depth - 1) for name, part in parts.items()})
    return twin


def _breakable_code(self: SourceFileLoader, fullname: str) -> CodeType | None:
    """Compile a module, with the breakage added if it is one of the charm's sources."""
    path = os.path.realpath(self.path)
    if path not in _SOURCES:
        return _get_code(self, fullname)
    tree = ast.parse(self.get_data(path), path)
    for node in ast.walk(tree):
        if _SETTINGS["distortion"]:
            if isinstance(node, ast.Return) and node.value:
                node.value = ast.Call(ast.Name("_parrot_distort", ast.Load()), [node.value], [])
        elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            yields = any(isinstance(each, (ast.Yield, ast.YieldFrom)) for each in ast.walk(node))
            # An async generator may return no value.
            result = "" if yields else repr(_SETTINGS["result"])
            guard = ast.parse(f"if _parrot_is_broken(): return {result}").body[0]
            node.body.insert(0 if ast.get_docstring(node) is None else 1, guard)
    return compile(ast.fix_missing_locations(tree), path, "exec", dont_inherit=True)


_RECORD.touch()  # This shows that pytest started, even if a conftest then stops it.
if _SOURCES:
    builtins.__dict__.update(_parrot_is_broken=_is_broken, _parrot_distort=_distort)
    SourceFileLoader.get_code = _breakable_code  # pyright: ignore[reportAttributeAccessIssue]
