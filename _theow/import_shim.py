"""Import theow without the SDKs that it loads eagerly, which cost seconds and go unused.

While theow imports, each of them is a placeholder that loads the real thing on its first call.
The placeholders then leave `sys.modules`, so no other import gets one.
"""

import importlib
import logging
import sys
from contextlib import nullcontext
from types import ModuleType, SimpleNamespace
from typing import Any

_DEFERRED = (
    "chromadb",
    "chromadb.config",
    "chromadb.utils.embedding_functions",
    "logfire",
    "pydantic_ai_guardrails._guardrails",
    "pydantic_ai_guardrails.guardrails.input",
    "pydantic_ai_guardrails.guardrails.output",
    "rich.console",
    "rich.table",
    "structlog",
    "theow._gateway._anthropic",
    "theow._gateway._gemini",
    "theow._gateway._pydantic_ai",
)
LOG = logging.getLogger("parrot.theow")
LOG.propagate = False
LOG.setLevel(logging.INFO)
LOG.addHandler(logging.NullHandler())


class _Placeholder(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return lambda *a, **kw: getattr(importlib.import_module(self.__name__), name)(*a, **kw)


class _EventLog:
    """Passes theow's structlog calls on to LOG."""

    def __getattr__(self, level: str) -> Any:
        return lambda event, error="", **_: getattr(LOG, level)("%s: %s", event, error)


def import_theow() -> None:
    """Import theow with placeholders for the SDKs that are not loaded yet."""
    if "theow" in sys.modules:
        return
    placeholders = {name: _Placeholder(name) for name in _DEFERRED if name not in sys.modules}
    answers = {
        # Built at import, and downloads a model at first use. Parrot never uses it.
        "chromadb.utils.embedding_functions": {"ONNXMiniLM_L6_V2": lambda **_: None},
        "logfire": {"span": lambda *_, **__: nullcontext()},
        "structlog": {
            "is_configured": lambda: True,
            "get_logger": lambda _: _EventLog(),
            "stdlib": SimpleNamespace(BoundLogger=_EventLog),
        },
    }
    for name in answers.keys() & placeholders.keys():
        vars(placeholders[name]).update(answers[name])
    sys.modules.update(placeholders)
    try:
        importlib.import_module("theow")
    finally:
        for name in placeholders:
            del sys.modules[name]
