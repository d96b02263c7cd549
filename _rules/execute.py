"""Carry out a deterministic rule's actions."""

import re
import shlex
from collections.abc import Mapping
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import regex

from parrot._rules.library import Rule
from parrot.actions import BUILT_IN

if TYPE_CHECKING:
    from parrot._steps.run import Run

_PLACEHOLDER = re.compile(r"\{(\w+)\}")


def fill(template: str, values: Mapping[str, str]) -> str:
    """Replace `{name}` in one pass, so that a value's own braces stay text."""
    return _PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), template)


def apply_rule(run: "Run", rule: Rule, captures: Mapping[str, str]) -> None:
    values = {"workspace": str(run.charm.path), "charm": run.charm.name, **captures}
    scripts = {script.name: script for script in rule.scripts}
    for step in rule.spec.then:
        params = dict(step.params)
        if step.action == "run_command" and isinstance(params["cmd"], str):
            params["cmd"] = shlex.split(params["cmd"])  # first, so a capture is never two arguments
        for name, value in params.items():
            params[name] = _filled(value, _quoted_for(step.action, name, values))
        # A retry only waits, so an edit that is made meanwhile is someone else's.
        with nullcontext() if step.action == "retry" else run.workspace.writing():
            if step.action in scripts:
                scripts[step.action].run(params, run.charm.path)
            else:
                BUILT_IN[step.action](run, **params)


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
