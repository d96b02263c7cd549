"""Flag tidied whitespace in a file where it may be part of the content."""

import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import PurePosixPath

import yaml

from parrot._workspace.change import Change

_DATA_FOLDER = re.compile(
    r"(test_?)?data|fixtures?|goldens?|expected\w*|_*snapshots?_*|templates?|patches|samples?"
)
_PARSERS = {
    ".toml": tomllib.loads,
    ".json": json.loads,
    ".yaml": lambda text: list(yaml.load_all(text, yaml.BaseLoader)),
    ".yml": lambda text: list(yaml.load_all(text, yaml.BaseLoader)),
}
_DOCUMENT = re.compile(
    r".*\.(md|rst)|(readme|licen[cs]e|notice|changelog|codeowners|.*requirements.*)(\.txt|\.in)?"
)
_SCRIPT_OR_SETTINGS = re.compile(r".*\.(sh|bash|tf|ini|cfg)|\.\w+ignore|justfile|dockerfile")
_LINE_BREAK = re.compile(r"\S {2,}\r?\n *[^\s#]")
_ESCAPED_SPACE = re.compile(r"\\[ \t]+\r?$", re.MULTILINE)
_HERE_DOCUMENT = re.compile(r"<<[-~]?\s*['\"]?(\w+).*?^\s*\1\b", re.DOTALL | re.MULTILINE)


def flags(change: Change, path_in_the_charm: str) -> Iterator[str]:
    if not change.before or not change.after or change.before.data == change.after.data:
        return
    if "".join(change.old.split()) != "".join(change.new.split()):
        return
    if why := _why_it_matters(change, PurePosixPath(path_in_the_charm.lower())):
        yield f"has only its whitespace changed, and {why}"


def _why_it_matters(change: Change, path: PurePosixPath) -> str:
    old, new = change.old, change.new
    is_a_module = change.is_python and path.parts[0] in ("src", "lib")
    if not is_a_module and any(map(_DATA_FOLDER.fullmatch, path.parts[:-1])):
        return "it is data or a template, whose exact bytes may matter"
    if change.is_python:
        return ""
    if parse := _PARSERS.get(path.suffix):
        try:
            if parse(old) != parse(new):
                return "that changes one of its values"
        except (ValueError, yaml.YAMLError):
            return "it may be a template, whose exact bytes matter"
        return "a test may compare its exact bytes" if path.parts[0] == "tests" else ""
    if _DOCUMENT.fullmatch(path.name):
        has_lost_one = len(_LINE_BREAK.findall(new)) < len(_LINE_BREAK.findall(old))
        is_markdown = path.suffix == ".md"
        return (
            "two spaces that end a line of Markdown break it"
            if is_markdown and has_lost_one
            else ""
        )
    if _SCRIPT_OR_SETTINGS.fullmatch(path.name):
        return "some of it is quoted" if _quoted(old) != _quoted(new) else ""
    return "its exact bytes may matter, as those of a patch, a template or a golden file do"


def _quoted(text: str) -> list[str]:
    return [m[0] for regex in (_ESCAPED_SPACE, _HERE_DOCUMENT) for m in regex.finditer(text)]
