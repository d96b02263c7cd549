"""Transform a rule's capture, as to snake case, before it goes into a replacement."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Literal

type Name = Literal["unquote", "quote", "snake", "kebab", "pascal", "upper", "lower"]
type Transform = Name | list[Name] | dict[str, str]
"""A transform's name, several to apply in turn, or a table of old and new values."""


def _words(text: str) -> list[str]:
    return re.split(r"[-_\s]|(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", text)


_FUNCTIONS: Mapping[str, Callable[[str], str]] = {
    "unquote": lambda text: re.sub(r"""(?s)\A(["'])(.*)\1\Z""", r"\2", text),
    "quote": lambda text: json.dumps(text, ensure_ascii=False),
    "snake": lambda text: "_".join(_words(text)).lower(),
    "kebab": lambda text: "-".join(_words(text)).lower(),
    "pascal": lambda text: "".join(word.capitalize() for word in _words(text)),
    "upper": str.upper,
    "lower": str.lower,
}


def transformed(text: str, transform: Transform | None) -> str | None:
    """Return the transformed text, or None if the transform is a table that lacks it."""
    if isinstance(transform, dict):
        return transform.get(text)
    names: Sequence[str] = [transform] if isinstance(transform, str) else transform or ()
    for name in names:
        text = _FUNCTIONS[name](text)
    return text
