"""Cut text to size, and quote it in Markdown."""

import re

_PARTIAL_WORD = re.compile(r"\S*")


def head(text: str, limit: int) -> str:
    """Return the start of the text, never ending inside a word, which might be a secret."""
    if len(text) <= limit:
        return text
    return tail(text[::-1], limit)[::-1]


def tail(text: str, limit: int) -> str:
    """Return the end of the text, never starting inside a word."""
    if len(text) <= limit:
        return text
    return _PARTIAL_WORD.sub("", text[len(text) - limit :], count=1)


def clip(text: str, limit: int) -> str:
    """Return both ends of a long text, with most of the room for the end, where errors are."""
    if len(text) <= limit:
        return text
    room = max(limit - 50, 4)
    start, end = head(text, room // 4), tail(text, room * 3 // 4)
    return f"{start}\n[... {len(text) - len(start) - len(end):,} characters cut ...]\n{end}"


def one_line(text: str, limit: int = 300) -> str:
    """Return the text on one line of at most `limit` characters."""
    text = " ".join(text.split())
    return text if len(text) <= limit else head(text, limit - 3).rstrip() + "..."


def fenced(text: str, language: str = "text") -> str:
    """Return a Markdown code block that its content cannot close."""
    fence = "`" * max(3, longest_backtick_run(text) + 1)
    return f"{fence}{language}\n{text.strip('\n')}\n{fence}"


def longest_backtick_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
