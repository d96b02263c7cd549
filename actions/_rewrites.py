"""The actions that rewrite the charm's files by pattern."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING

import regex

from parrot._base.errors import Refused
from parrot._base.patterns import PatternError, compile_pattern
from parrot._gate.site import Site
from parrot._python.import_edits import with_imports, without_orphans
from parrot._python.imports import Import
from parrot._python.syntax import PYTHON_SUFFIXES
from parrot._python.transforms import Transform, transformed
from parrot.actions._editing import (
    Only,
    edit_files,
    files_to_edit,
    line_now,
    lines_to_edit,
    python_files,
)
from parrot.actions._fixers import format_code

if TYPE_CHECKING:
    from ast_grep_py import SgNode

type _Rewrite = Callable[[str, Collection[int] | None], str]
"""A function from a text, and the lines to edit or None for all, to the new text."""
_REGEX_SECONDS = 2.0
_METAVARIABLE = re.compile(r"(\$\$\$|\$)([A-Z_][A-Z0-9_]*)")
_GROUP = re.compile(r"\\(?:g<(\w+)>|([1-9]\d?)|.)", re.DOTALL)


def replace_text(
    site: Site,
    glob: str,
    pattern: str,
    replacement: str,
    only: Only = "all",
    imports: str | Sequence[str] = (),
    transform: dict[str | int, Transform] | None = None,
    unless: str = "",
    flag: str = "",
    line: int | None = None,
) -> None:
    r"""Replace a regex in the files that match the glob. The replacement may use \1 or \g<name>.

    With `line`, only the matches on the line of that number are replaced.
    """

    def rewritten(text: str, lines: Collection[int] | None) -> str:
        def new_text(match: regex.Match[str]) -> str:
            if lines is not None and not _is_on(lines, text, *match.span()):
                return match[0]
            new = _expanded(match, replacement, _by_name(transform))
            return match[0] if new is None else new

        return expression.sub(new_text, text, timeout=_REGEX_SECONDS)

    try:
        expression = compile_pattern(pattern, regex.MULTILINE)
        if not _is_anywhere(site, glob, unless):
            _rewrite(site, files_to_edit(site, glob, only), rewritten, only, imports, flag, line)
    except (PatternError, regex.error, IndexError, TimeoutError, MemoryError) as error:
        raise Refused(f"replace_text cannot use {pattern!r}: {error}") from None


def _by_name(transform: Mapping[str | int, Transform] | None) -> dict[str, Transform]:
    return {str(name): each for name, each in (transform or {}).items()}


def _is_on(lines: Collection[int], text: str, start: int, end: int) -> bool:
    """Return whether the span of the text touches one of the lines."""
    first = text.count("\n", 0, start) + 1
    last = first + text.count("\n", start, max(start, end - 1))
    return any(line in lines for line in range(first, last + 1))


def _expanded(
    match: regex.Match[str], template: str, transform: Mapping[str, Transform]
) -> str | None:
    """Fill in the template's groups. Return None if a table of `transform` lacks a value."""
    pieces, done = [], 0
    for reference in _GROUP.finditer(template):
        name = reference[1] or reference[2]
        if name in transform:
            value = transformed(match[int(name) if name.isdigit() else name] or "", transform[name])
            if value is None:
                return None
            pieces += [match.expand(template[done : reference.start()]), value]
            done = reference.end()
    return "".join(pieces) + match.expand(template[done:])


def rewrite_code(
    site: Site,
    glob: str,
    pattern: str,
    replacement: str,
    only: Only = "all",
    imports: str | Sequence[str] = (),
    transform: dict[str | int, Transform] | None = None,
    where: dict[str, str] | None = None,
    unless: str = "",
    flag: str = "",
) -> None:
    """Rewrite Python by an ast-grep pattern: $NAME is one node, and $$$NAME is any number."""
    from ast_grep_py import SgRoot

    def is_meant(node: "SgNode", text: str, lines: Collection[int] | None) -> bool:
        span = node.range()
        if lines is not None and not _is_on(lines, text, span.start.index, span.end.index):
            return False
        return all(
            test.fullmatch(_captured(node, name, text) or "", timeout=_REGEX_SECONDS)
            for name, test in tests.items()
        )

    def rewritten(text: str, lines: Collection[int] | None) -> str:
        root = SgRoot(text, "python").root()
        edits, end = [], 0
        for node in root.find_all(pattern=pattern):
            # A match inside a match would overlap it.
            if node.range().start.index < end or not is_meant(node, text, lines):
                continue
            new = _substituted(replacement, node, text, _by_name(transform))
            if new is not None:
                edits.append(node.replace(new))
                end = node.range().end.index
        if not edits:
            return text
        span = root.range()  # which leaves out blank lines at the start of the file
        return text[: span.start.index] + root.commit_edits(edits) + text[span.end.index :]

    try:
        tests = {name: compile_pattern(test, regex.DOTALL) for name, test in (where or {}).items()}
        if not _is_anywhere(site, glob, unless):
            _rewrite(site, python_files(site, glob, only), rewritten, only, imports, flag)
    except (RuntimeError, PatternError, TimeoutError, MemoryError) as error:
        raise Refused(f"rewrite_code cannot use {pattern!r}: {error}") from None


def _captured(node: "SgNode", name: str, text: str) -> str | None:
    found = node.get_match(name)
    if found:
        return found.text()
    nodes = node.get_multiple_matches(name)
    return text[nodes[0].range().start.index : nodes[-1].range().end.index] if nodes else None


def _substituted(
    template: str, node: "SgNode", text: str, transform: Mapping[str, Transform]
) -> str | None:
    """Fill in the template's captures. Return None if a table of `transform` lacks a value."""
    values = {}
    for variable in _METAVARIABLE.finditer(template):
        found = _captured(node, variable[2], text)
        if found is None:
            values[variable[0]] = variable[0] if variable[1] == "$" else ""
            continue
        value = transformed(found, transform.get(variable[2]))
        if value is None:
            return None
        values[variable[0]] = value
    line = text[: node.range().start.index].rpartition("\n")[2]
    indent = line[: len(line) - len(line.lstrip())]
    indented = template.rstrip("\n").replace("\n", f"\n{indent}")
    return _METAVARIABLE.sub(lambda variable: values[variable[0]], indented)


def _rewrite(
    site: Site,
    paths: Sequence[str],
    rewritten: _Rewrite,
    only: Only,
    imports: str | Sequence[str],
    flag: str,
    line: int | None = None,
) -> None:
    try:
        needed = Import.parse(imports)
    except ValueError as error:
        raise Refused(str(error)) from None

    def edit(path: str, text: str) -> str:
        if line is None:
            new = rewritten(text, lines_to_edit(site, path, text, only))
        else:
            new = rewritten(text, line_now(site, path, text, line))
        if new != text and needed and path.endswith(PYTHON_SUFFIXES):
            return without_orphans(text, with_imports(new, needed))
        return new

    if not edit_files(site, paths, edit, flag):
        format_code(site)  # an earlier step may have left that to this one


def _is_anywhere(site: Site, glob: str, pattern: str) -> bool:
    """Return whether there is a pattern, and one of the charm's own files matches it."""
    if not pattern:
        return False
    expression = compile_pattern(pattern, regex.MULTILINE)
    return any(
        expression.search(text, timeout=_REGEX_SECONDS) and site.may_write(path)
        for path, text in site.texts(site.walk(glob))
    )
