"""Decide whether a fixer's edit to data, Markdown or a shell script keeps what the file means."""

import json
import re
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from functools import lru_cache
from pathlib import PurePosixPath

import yaml
from markdown_it import MarkdownIt
from markdown_it.token import Token

LOADERS: dict[str, Callable[[str], object]] = {
    "toml": tomllib.loads,
    "json": json.loads,
    "yaml": lambda text: list(yaml.safe_load_all(text)),
    "yml": lambda text: list(yaml.safe_load_all(text)),
}
_MARKDOWN = MarkdownIt("commonmark").enable("table")
_FRONT_MATTER = re.compile(r"---\n(.*?\n)---(?:\n|$)", re.DOTALL)
_FORGOTTEN_SPACE = re.compile(r"(?m)^(#{2,6}(?=\w)|#(?=[A-Z][a-z]))")  # and not `#123`
_CODE_DIRECTIVE = re.compile(
    r"(?ms)^ *(:{3,}) *\{(?:code[\w-]*|eval-rst|toctree|terminal|mermaid|math|raw|csv-table)\}"
    r".*?^ *\1"
)
# A formatter that knows only CommonMark takes these for text, which it may wrap or escape.
_BEYOND_COMMONMARK = re.compile(
    r"^ *:{3,}.*(?:\n *:[\w-]+:.*)*"  # a MyST directive's fence, with its options
    r"|^ *(?:\(\S+\)=$|\{[.#].*\}$|%|: )"  # a target, attributes, a comment or a definition
    r"|\{[\w:-]+\}(?=`)|\{\{.*?\}\}|\$\$[^$]+\$\$"  # a role, a substitution or mathematics
    r"|(?<!\\)\[[!^]\w+\]"  # an alert or a footnote
    r"|\b__[a-z_]+__",  # a name such as __init__, which would be rewritten as bold text
    re.MULTILINE,
)
_HEADING_PUNCTUATION = ".,;:!\u3002\uff0c\uff1b\uff1a\uff01"
_ARRAY_KEY = re.compile(r"\[\w+(?:[-+/*]\w+)+\]")


def why_not_the_same(path: str, old: str, new: str, *, by_a_hook: bool = False) -> str:
    """Return how an edit changes what a file other than Python means, or "" if it does not.

    A hook or a script may also trim the ends of lines, which the gate flags, or correct spelling.
    """
    kind = PurePosixPath(path).suffix[1:].lower()
    if by_a_hook:
        old, new = _trimmed(old), _trimmed(new)
        if _is_respelt(old, new):
            return ""
    # pyproject-fmt sorts and normalises values. The gate guards the checkers' settings there.
    if kind in LOADERS and PurePosixPath(path).name != "pyproject.toml":
        return "" if _data(kind, old) == _data(kind, new) else "that could change the file's data"
    if kind in ("md", "markdown"):
        return "" if _page(old) == _page(new) else "that could change what the page shows"
    # shfmt takes the key in `${ports[web-ui]}` for a subtraction, and puts spaces into it.
    if kind in ("sh", "bash", "") and _array_keys(old) - _array_keys(new):
        return "that could change the key of an array"
    return ""


def _trimmed(text: str) -> str:
    return "".join(f"{line.rstrip()}\n" for line in text.rstrip().split("\n"))


def _is_respelt(old: str, new: str) -> bool:
    """Return whether the texts differ only in words, each of which is much like the one before."""
    was, now = (re.split(r"([A-Za-z']+)", text) for text in (old, new))
    if was[::2] != now[::2]:
        return False
    pairs = zip(was[1::2], now[1::2], strict=True)
    return all(a == b or SequenceMatcher(None, a, b).ratio() >= 0.6 for a, b in pairs)


def _array_keys(script: str) -> Counter[str]:
    return Counter(_ARRAY_KEY.findall(script))


@lru_cache(maxsize=64)
def _data(kind: str, text: str) -> str:
    """Return the data in one spelling, or the text without its spacing if it is not plain data."""
    try:
        return yaml.safe_dump(LOADERS[kind](text))  # which tells 1 from 1.0 and from true
    except (ValueError, RecursionError, yaml.YAMLError):
        # JSON with comments is the same in any layout. A YAML template is not.
        return "".join(text.split()) if kind == "json" else _trimmed(text)


@lru_cache(maxsize=64)
def _page(text: str) -> list[object]:
    """Return what a page shows and holds, without the choices that are only the source's style."""
    text = text.replace("\r\n", "\n")
    parts: list[object] = []
    if front_matter := _FRONT_MATTER.match(text):
        parts.append(_data("yaml", front_matter[1]))
        text = text[front_matter.end() :]
    parts += (found[0] for found in _CODE_DIRECTIVE.finditer(text))
    parts += (found.split() for found in _BEYOND_COMMONMARK.findall(text))
    # CommonMark takes a directive's closing fence for more of the paragraph or list before it.
    text = re.sub(r"(?m)^ *(:{3,}.*)", "", _FORGOTTEN_SPACE.sub(r"\1 ", text))
    parent = ""
    for token in _MARKDOWN.parse(text):
        if token.type == "inline":
            words = "".join(_inline_parts(token))
            parts.append(words.rstrip(_HEADING_PUNCTUATION) if parent == "heading_open" else words)
        elif token.type in ("fence", "code_block"):
            parts.append((token.level, *_code(token.info.strip(), token.content)))
        elif not token.type.startswith("bullet_list"):  # A change of marker splits or joins those.
            parts.append((token.type, token.tag, token.attrs, token.content.split()))
        parent = token.type
    return parts


def _code(language: str, code: str) -> tuple[str, str]:
    """Return a code block in a form that Prettier's layout of data and its trimming keep."""
    if language in LOADERS:
        return language, _data(language, code)
    if language in ("diff", "patch", "md", "markdown"):
        return language, code
    return language, re.sub(r"(?m)(?<![\\ \t])[ \t]+$", "", code)


def _inline_parts(inline: Token) -> Iterator[str]:
    """Yield the text of a paragraph without its spacing, with its markup and links' targets."""
    for token in inline.children or ():
        if token.type == "code_inline":
            yield f"`{token.content.strip()}`"
        elif token.type not in ("softbreak", "hardbreak") and token.markup != "autolink":
            yield f"<{token.tag} {token.attrs}>" if token.tag else ""
            yield "".join(token.content.split())
