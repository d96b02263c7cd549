"""Collect the `CHECKER` of every file in this folder. See docs/how-to/extend-parrot.md."""

import importlib
import pkgutil

from parrot._checks.checker import Checker

CHECKERS: tuple[Checker, ...] = tuple(
    importlib.import_module(f"{__name__}.{module.name}").CHECKER
    for module in pkgutil.iter_modules(__path__)
)
BY_NAME: dict[str, Checker] = {name: checker for checker in CHECKERS for name in checker.names}
LOCK_FILES = tuple(checker.lock.file for checker in CHECKERS if checker.lock)
PINNED_NAMES = tuple(name for name, each in BY_NAME.items() if each.is_python and not each.lock)
"""The names under which a charm pins and configures those of its checkers that are Python.

Locking tools are left out, since their tables list dependencies.
"""
