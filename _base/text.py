"""Cutting text to size."""

import re

_PARTIAL_WORD = re.compile(r"\S*")


def head(text: str, limit: int) -> str:
    """The start of the text. It never ends inside a word, which might be half of a secret."""
    if len(text) <= limit:
        return text
    return tail(text[::-1], limit)[::-1]


def tail(text: str, limit: int) -> str:
    """The end of the text, never starting inside a word."""
    if len(text) <= limit:
        return text
    return _PARTIAL_WORD.sub("", text[len(text) - limit :], count=1)


def clip(text: str, limit: int) -> str:
    """Both ends of a long text, with most of the room for the end, where errors are."""
    if len(text) <= limit:
        return text
    room = max(limit - 50, 4)
    start, end = head(text, room // 4), tail(text, room * 3 // 4)
    return f"{start}\n[... {len(text) - len(start) - len(end):,} characters cut ...]\n{end}"


def one_line(text: str, limit: int = 300) -> str:
    text = " ".join(text.split())
    return text if len(text) <= limit else head(text, limit - 3).rstrip() + "..."


def fenced(text: str, language: str = "text") -> str:
    """A Markdown code block that its content cannot close."""
    fence = "`" * max(3, longest_backtick_run(text) + 1)
    return f"{fence}{language}\n{text.strip('\n')}\n{fence}"


def longest_backtick_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
