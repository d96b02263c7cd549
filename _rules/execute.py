"""Carry out a deterministic rule's actions."""

import inspect
import re
from collections.abc import Mapping
from typing import Any

import regex
from pydantic import TypeAdapter, ValidationError

from parrot._base.errors import Refused
from parrot._gate.commands import split
from parrot._gate.site import Site
from parrot._rules.library import Rule
from parrot._rules.registries import Function, Registries, bound

_PLACEHOLDER = re.compile(r"\{(\w+)\}")


def fill(template: str, values: Mapping[str, str]) -> str:
    """Replace `{name}` in one pass, so that a value's own braces stay text."""
    return _PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), template)


def apply_rule(site: Site, rule: Rule, captures: Mapping[str, str], registries: Registries) -> None:
    """Raises Refused if one of its actions fails."""
    values = {"workspace": str(site.path), "charm": site.name, **captures}
    scripts = {script.name: script for script in rule.scripts}
    for step in rule.spec.then:
        params = dict(step.params)
        if step.action == "run_command" and isinstance(params["cmd"], str):
            params["cmd"] = split(params["cmd"])  # first, so that a capture is never two arguments
        for name, value in params.items():
            params[name] = _filled(value, _quoted_for(step.action, name, values))
        if step.action in scripts:
            scripts[step.action].run(params, site.path)
            continue
        action = bound(step.action, registries.steps[step.action], site)
        answer = action(**_typed(action, params))
        if isinstance(answer, dict) and answer.get("status") == "error":  # theow's way to fail
            raise Refused(f"the action {step.action} failed: {answer}")


def _typed(action: Function, params: Mapping[str, Any]) -> dict[str, Any]:
    """A param of the wrong type is the rule's fault, and must not look like a crash."""
    typed = dict(params)
    for name, parameter in inspect.signature(action).parameters.items():
        if name in params and parameter.annotation is not parameter.empty:
            try:
                typed[name] = TypeAdapter(parameter.annotation).validate_python(params[name])
            except ValidationError as error:
                raise Refused(f"{action.__name__}: {name}: {error.errors()[0]['msg']}") from None
    return typed


def _quoted_for(action: str, param: str, values: Mapping[str, str]) -> Mapping[str, str]:
    """Text captured from a log stays text inside a regex, a replacement or a glob."""
    if (action, param) == ("replace_text", "pattern"):
        return {name: regex.escape(value) for name, value in values.items()}
    if (action, param) == ("replace_text", "replacement"):
        return {name: value.replace("\\", "\\\\") for name, value in values.items()}
    if param == "glob":
        return {name: re.sub(r"[*?[]", r"[\g<0>]", value) for name, value in values.items()}
    return values


def _filled(value: Any, values: Mapping[str, str]) -> Any:
    if isinstance(value, list):
        return [_filled(item, values) for item in value]
    return fill(value, values) if isinstance(value, str) else value
