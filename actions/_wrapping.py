"""Wrap a line of a Markdown paragraph that is too long."""

import re
import textwrap

_MARGIN = re.compile(r"[> ]*(?:(?:[-*+]|\d+[.)]) +)*")
# Code, links, tags and templates stay whole. Nor may a line come to start like another block.
_UNBREAKABLE = re.compile(
    r"(`+).*?\1|\[[^]]*\](?:\([^)]*\))?|<[^>]*>|\{[{%].*?[%}]\}|\$[^$]*\$"
    r"| +(?=[-+*>#=|:<~%(]|```|\d+[.)])"
)
_NO_BREAK = "\0"


def wrap_line(lines: list[str], row: int, limit: int, *, has_a_next: bool) -> None:
    """Break a line at its spaces. The rest joins the paragraph's next line, if it fits there."""
    margin, text = _split(lines[row])
    if text.startswith((":", "|", "{", "[!")):  # This may be a part of a directive or a table.
        return
    ending = "  \n" if lines[row].endswith("  \n") else "\n"
    indent = re.sub(r"[^>]", " ", margin)
    joined = _UNBREAKABLE.sub(lambda found: found[0].replace(" ", _NO_BREAK), text)
    pieces = textwrap.wrap(
        joined,
        limit,
        initial_indent=margin,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    *first, last = (piece.replace(_NO_BREAK, " ") for piece in pieces)
    if not first:
        return
    if has_a_next and ending == "\n" and not last.endswith("\\"):
        next_margin, next_text = _split(lines[row + 1])
        together = f"{last} {lines[row + 1].removeprefix(next_margin)}"
        if next_margin == indent and next_text[:1].isalpha() and len(together.rstrip()) <= limit:
            lines[row], lines[row + 1] = "\n".join([*first, ""]), together
            return
    lines[row] = "\n".join([*first, last]) + ending


def _split(line: str) -> tuple[str, str]:
    """Return a line's indentation, quote marks and list marks, and the text after them."""
    text = _MARGIN.sub("", line, count=1)
    return line.removesuffix(text), text.rstrip()
