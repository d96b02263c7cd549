"""Actions that rewrite the charm's files by pattern."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

import regex

from parrot._base.errors import Refused
from parrot._gate.site import Site
from parrot.actions._fixers import format_code

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_REGEX_SECONDS = 2.0
_METAVARIABLE = re.compile(r"(\$\$\$|\$)([A-Z_][A-Z0-9_]*)")


def replace_text(site: Site, glob: str, pattern: str, replacement: str) -> None:
    r"""Replace a regex in the files that match the glob. The replacement may use \1 or \g<name>."""
    try:
        expression = regex.compile(pattern, regex.MULTILINE)
        _rewrite(site, glob, lambda text: expression.sub(replacement, text, timeout=_REGEX_SECONDS))
    except (regex.error, IndexError, TimeoutError) as error:
        raise Refused(f"replace_text cannot use {pattern!r}: {error}") from None


def rewrite_code(site: Site, glob: str, pattern: str, replacement: str) -> None:
    """Rewrite Python by an ast-grep pattern: $NAME is one node, and $$$NAME is any number."""
    from ast_grep_py import SgRoot

    def rewritten(text: str) -> str:
        root = SgRoot(text, "python").root()
        edits, end = [], 0
        for node in root.find_all(pattern=pattern):
            if node.range().start.index >= end:  # a match inside a match would overlap it
                edits.append(node.replace(_substituted(replacement, node, text)))
                end = node.range().end.index
        if not edits:
            return text
        span = root.range()  # which leaves out blank lines at the start of the file
        return text[: span.start.index] + root.commit_edits(edits) + text[span.end.index :]

    try:
        _rewrite(site, glob, rewritten, suffixes=(".py", ".pyi"))
    except RuntimeError as error:
        raise Refused(f"rewrite_code cannot use {pattern!r}: {error}") from None


def _substituted(template: str, node: "SgNode", text: str) -> str:
    def value(match: re.Match[str]) -> str:
        if match[1] == "$":
            found = node.get_match(match[2])
            return found.text() if found else match[0]
        nodes = node.get_multiple_matches(match[2])
        return text[nodes[0].range().start.index : nodes[-1].range().end.index] if nodes else ""

    line = text[: node.range().start.index].rpartition("\n")[2]
    indent = line[: len(line) - len(line.lstrip())]
    return _METAVARIABLE.sub(value, template.rstrip("\n").replace("\n", f"\n{indent}"))


def _rewrite(
    site: Site, glob: str, change: Callable[[str], str], suffixes: tuple[str, ...] = ("",)
) -> None:
    for path in site.walk(glob):
        try:
            text = site.read(path) if path.endswith(suffixes) else ""
        except Refused:  # binary or huge
            continue
        if text and (new := change(text)) != text and site.may_write(path):
            site.write(path, new)
    format_code(site)
