"""Compile a regex that a rule or an LLM wrote, without letting it exhaust memory."""

import re

import regex

MAX_EXPANDED_SIZE = 100_000
_TOKEN = re.compile(
    r"(?s)(?P<nothing>\(\?#[^)]*\))|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]"
    r"|(?P<repeat>\+|\{(?P<least>(?:[\d\s]|#[^\n]*\n)+)(?P<rest>,[^{}]*)?\})|."
)
_COMMENT = re.compile(r"(?s)(\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?#[^)]*\))|#[^\n]*|\s")
_VERBOSE = re.compile(r"\(\?[a-zA-Z01]*x")


class PatternError(ValueError):
    """A regex is invalid or too large."""


def compile_pattern(pattern: str, flags: int = 0) -> regex.Pattern[str]:
    """Compile with the `regex` package, whose matches can time out, or raise PatternError."""
    require_a_sane_size(pattern)
    try:
        return regex.compile(pattern, flags)
    except (regex.error, OverflowError, RecursionError) as error:
        raise PatternError(f"the regex does not compile: {error}") from None


def require_a_sane_size(pattern: str) -> None:
    """Raise PatternError if compiling the regex would take too much memory."""
    readings = [pattern]
    if _VERBOSE.search(pattern):
        readings.append(_COMMENT.sub(r"\1", pattern))
    if any(map(_is_too_large, readings)):
        raise PatternError(
            f"the regex would exhaust memory: it expands to over {MAX_EXPANDED_SIZE:,} items"
        )


def _is_too_large(pattern: str) -> bool:
    """Count as `regex` compiles: a copy of an item per required repeat, and one for the rest."""
    groups, last = [0], 0
    for token in _TOKEN.finditer(pattern):
        if token["nothing"]:
            continue
        if token["repeat"]:
            digits = re.sub(r"#[^\n]*|\s", "", token["least"] or "1").lstrip("0")[:10]
            copies = int(digits or 0) + (token[0] == "+" or token["rest"] is not None)
            groups[-1] += last * max(copies - 1, 0)
            last *= max(copies, 1)
        elif token[0] == "(":
            groups.append(0)
            last = 0
        else:
            last = groups.pop() if token[0] == ")" and len(groups) > 1 else 1
            groups[-1] += last
        if groups[-1] > MAX_EXPANDED_SIZE:
            return True
    return False
