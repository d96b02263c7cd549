"""Python functions as an LLM's tools: their schemas, and calls with checked arguments."""

import inspect
import json
from collections.abc import Callable, Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from parrot._base.errors import ParrotError
from parrot._base.text import clip
from parrot._llm.chat import Call, ToolSpec

MAX_RESULT = 16_000


class Toolbox:
    def __init__(self, tools: Sequence[Callable[..., Any]]) -> None:
        self._tools = {tool.__name__: (tool, _arguments(tool)) for tool in tools}

    @property
    def specs(self) -> list[ToolSpec]:
        return [
            ToolSpec(name, inspect.getdoc(tool) or "", arguments.model_json_schema())
            for name, (tool, arguments) in self._tools.items()
        ]

    def call(self, call: Call) -> str:
        """The result as text. theow's signals, such as `_done`, pass through as exceptions."""
        if call.name not in self._tools:
            return f"Refused: there is no tool {call.name}. You have: {', '.join(self._tools)}."
        tool, model = self._tools[call.name]
        try:
            if isinstance(call.arguments, str):
                arguments = model.model_validate_json(call.arguments or "{}")
            else:
                arguments = model.model_validate(call.arguments or {})
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, e['loc']))} {e['msg']}".strip() for e in error.errors())
            usage = f"{call.name}{inspect.signature(tool)}"
            return f"Refused: bad arguments ({'; '.join(faults)}). Use {usage}."
        try:
            result = tool(**dict(arguments))
        except (ParrotError, OSError, UnicodeError) as error:
            return f"Refused: {clip(str(error), MAX_RESULT)}"
        return clip(
            result if isinstance(result, str) else json.dumps(result, default=str), MAX_RESULT
        )


def _arguments(tool: Callable[..., Any]) -> type[BaseModel]:
    fields: dict[str, Any] = {
        name: (
            Any if parameter.annotation is parameter.empty else parameter.annotation,
            ... if parameter.default is parameter.empty else parameter.default,
        )
        for name, parameter in inspect.signature(tool, eval_str=True).parameters.items()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }
    return create_model(tool.__name__, __config__=ConfigDict(extra="forbid"), **fields)
