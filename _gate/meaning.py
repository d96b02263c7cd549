"""Decide whether a fixer's edit to data, Markdown or a shell script keeps what the file means."""

import json
import re
import tomllib
from collections.abc import Callable, Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from functools import lru_cache
from pathlib import PurePosixPath
from textwrap import dedent

import yaml
from markdown_it import MarkdownIt
from markdown_it.token import Token

from parrot._python.normal_form import dump_without_docstrings
from parrot._python.syntax import PARSE_ERRORS


class _AnyTags(yaml.SafeLoader):
    """Loads a value with a tag of some program's own, such as `!env HOME`, as a pair."""

    def construct_tagged(self, tag: str, node: yaml.Node) -> list[object]:
        if isinstance(node, yaml.MappingNode):
            return [tag, self.construct_mapping(node)]
        is_a_list = isinstance(node, yaml.SequenceNode)
        return [tag, self.construct_sequence(node) if is_a_list else node.value]


_AnyTags.add_multi_constructor("", _AnyTags.construct_tagged)

LOADERS: dict[str, Callable[[str], object]] = {
    "toml": tomllib.loads,
    "json": json.loads,
    "yaml": lambda text: list(yaml.load_all(text, _AnyTags)),
    "yml": lambda text: list(yaml.load_all(text, _AnyTags)),
}
_PROSE_KEYS = ("description", "summary")
# cloud-init and ytt read these comments, and only in this form.
_YAML_DIRECTIVE = re.compile(r"\A(?:##.*\n)?#cloud-config|#@")
_MARKDOWN = MarkdownIt("commonmark").enable("table")
_FRONT_MATTER = re.compile(r"---\n(.*?\n)---(?:\n|$)", re.DOTALL)
_LICENCE_COMMENT = re.compile(r"(?is)\A\s*<!--(?=(?:(?!-->).)*(?:copyright|licen[cs]e)).*?-->")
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
    r"|(?<!\\)\[(?:[!^]\w+|[ xX])\]"  # an alert, a footnote or a task's box
    r"|^ *(?:!!!|\?\?\?\+?) .*\n+ +\S"  # an admonition of MkDocs, whose text is indented
    r"|\b__[a-z_]+__",  # a name such as __init__, which would be rewritten as bold text
    re.MULTILINE,
)
_PYTHON = re.compile(r"\{?(?:python3?|py[3i]?)\b", re.IGNORECASE)
_PROMPT = re.compile(r"(?m)^(?:>>>|\.\.\.) ?(.*)\n")
_HEADING_PUNCTUATION = ".,;:!\u3002\uff0c\uff1b\uff1a\uff01"
_SUBSCRIPT = re.compile(r"(?<=[\w( \t])\[(?![ \[])([^\[\]\n]+)\](?=[-+:=}#%/^,@])")
_SUM_WITH_A_NUMBER = re.compile(r"[$#{}\w]+ ?[-+] ?\d+")
_ASSOCIATIVE = re.compile(r"\b(?:declare|local|typeset|readonly) +(?:-\w+ +)*-\w*A")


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
        if _YAML_DIRECTIVE.findall(old) != _YAML_DIRECTIVE.findall(new):
            return "that could change a comment that a program reads"
        return "" if _data(kind, old) == _data(kind, new) else "that could change the file's data"
    if kind in ("md", "markdown"):
        return "" if _page(old) == _page(new) else "that could change what the page shows"
    if kind in ("html", "htm") and _strings_in_tags(old) != _strings_in_tags(new):
        return "that could change a string in a template"
    if kind in ("sh", "bash", "bats", "") and _has_respaced_a_key(old, new):
        return "that could change the key of an array"
    return ""


def may_be_taken_in_part(path: str, old: str, new: str) -> bool:
    """Return whether some lines of an edit to a file other than Python may go without the rest.

    Half of a rewrapped statement loses or repeats text, which only a parser would notice.
    """
    if PurePosixPath(path).suffix[1:].lower() in (*LOADERS, "md", "markdown", "txt"):
        return True
    was, now = (text.rstrip().split("\n") for text in (old, new))
    return len(was) == len(now) and all(map(_are_alike, was, now))


def _are_alike(one: str, other: str) -> bool:
    return one == other or SequenceMatcher(None, one.strip(), other.strip()).ratio() >= 0.6


def _trimmed(text: str) -> str:
    return "".join(f"{line.rstrip()}\n" for line in text.rstrip().split("\n"))


def _is_respelt(old: str, new: str) -> bool:
    """Return whether the texts differ only in words, each of which is much like the one before."""
    was, now = (re.split(r"([A-Za-z']+)", text) for text in (old, new))
    if was[::2] != now[::2]:
        return False
    return all(map(_are_alike, was[1::2], now[1::2]))


def _strings_in_tags(template: str) -> list[str]:
    """Return the strings in Jinja's or Django's tags, which Prettier wraps as if they were text."""
    tags = re.findall(r"(?s)\{%.*?%\}|\{\{.*?\}\}", template)
    return [each[1:-1] for tag in tags for each in re.findall(r""""[^"]*"|'[^']*'""", tag)]


def _has_respaced_a_key(old: str, new: str) -> bool:
    """Return whether a key such as that in `${ports[$app-ui]}` is now spaced as arithmetic."""
    was, now = _SUBSCRIPT.findall(old), _SUBSCRIPT.findall(new)
    respaced = {key.replace(" ", "") for key in now if now.count(key) > was.count(key)}
    keys = [key for key in was if key.replace(" ", "") in respaced]
    if _ASSOCIATIVE.search(old):
        return bool(keys)
    # The array may be declared in a file that this one sources.
    return not all(map(_SUM_WITH_A_NUMBER.fullmatch, keys))


@lru_cache(maxsize=64)
def _data(kind: str, text: str) -> str:
    """Return the data in one spelling, or the text without its spacing if it is not plain data."""
    try:
        data = _with_prose_trimmed(LOADERS[kind](text))
        return yaml.safe_dump(data)  # which tells 1 from 1.0 and from true
    except (ValueError, RecursionError, yaml.YAMLError):
        # JSON with comments is the same in any layout. A YAML template is not.
        return "".join(text.split()) if kind == "json" else _trimmed(text)


def _with_prose_trimmed(data: object, key: object = "") -> object:
    if isinstance(data, dict):
        return {name: _with_prose_trimmed(value, name) for name, value in data.items()}
    if isinstance(data, list):
        return [_with_prose_trimmed(each) for each in data]
    return _trimmed(data) if isinstance(data, str) and key in _PROSE_KEYS else data


@lru_cache(maxsize=64)
def _page(text: str) -> list[object]:
    """Return what a page shows and holds, without the choices that are only the source's style."""
    text = text.replace("\r\n", "\n")
    parts: list[object] = []
    if front_matter := _FRONT_MATTER.match(text):
        parts.append(_data("yaml", front_matter[1]))
        text = text[front_matter.end() :]
    text = _LICENCE_COMMENT.sub("", text)  # which a hook may add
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
    """Return a code block in a form that a formatter's layout and trimming keep."""
    if language in LOADERS:
        return language, _data(language, code)
    with suppress(*PARSE_ERRORS):
        if _PYTHON.match(language):
            return language, dump_without_docstrings(dedent(code))
        if language == "pycon":
            typed, shown = "\n".join(_PROMPT.findall(code)), _PROMPT.sub("", code)
            return language, dump_without_docstrings(typed) + shown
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
