"""Offer Python functions to an LLM as tools, and call them with validated arguments."""

import inspect
import json
from collections.abc import Callable, Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from parrot._base.errors import ParrotError
from parrot._base.text import clip
from parrot._llm.chat import Call, ToolSpec

_MAX_RESULT = 16_000


class Toolbox:
    def __init__(self, tools: Sequence[Callable[..., Any]]) -> None:
        self._tools = {tool.__name__: (tool, _schema_of(tool)) for tool in tools}

    @property
    def names(self) -> list[str]:
        return list(self._tools)

    @property
    def specs(self) -> list[ToolSpec]:
        return [
            ToolSpec(name, inspect.getdoc(tool) or "", arguments.model_json_schema())
            for name, (tool, arguments) in self._tools.items()
        ]

    def call(self, call: Call) -> str:
        """Return the tool's result as text, or why the call is refused.

        A tool that ends the session, such as `_done`, raises one of theow's signals through this.
        """
        if call.name not in self._tools:
            return f"Refused: there is no tool {call.name}. You have: {', '.join(self._tools)}."
        tool, schema = self._tools[call.name]
        try:
            if isinstance(call.arguments, str):
                arguments = schema.model_validate_json(call.arguments or "{}")
            else:
                arguments = schema.model_validate(call.arguments or {})
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, e['loc']))} {e['msg']}".strip() for e in error.errors())
            usage = f"{call.name}{inspect.signature(tool)}"
            return f"Refused: bad arguments ({'; '.join(faults)}). Use {usage}."
        try:
            result = tool(**dict(arguments))
        except (ParrotError, OSError, UnicodeError) as error:
            return f"Refused: {clip(str(error), _MAX_RESULT)}"
        text = result if isinstance(result, str) else json.dumps(result, default=str)
        return clip(text, _MAX_RESULT)


def _schema_of(tool: Callable[..., Any]) -> type[BaseModel]:
    """Return a pydantic model with a field for each of the function's parameters."""
    fields: dict[str, Any] = {
        name: (
            Any if parameter.annotation is parameter.empty else parameter.annotation,
            ... if parameter.default is parameter.empty else parameter.default,
        )
        for name, parameter in inspect.signature(tool, eval_str=True).parameters.items()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }
    return create_model(tool.__name__, __config__=ConfigDict(extra="forbid"), **fields)
