"""Find the imports that an edit has removed, and put some of them back where they stood."""

import ast
import re
from collections.abc import Collection

from parrot._python.hunks import fine_hunks, text_of
from parrot._python.imports import Import, Statement, change_imports
from parrot._python.source import Source

_STARTS_AN_IMPORT = re.compile(r"\s*(import|from) ")


def imports_of(source: Source) -> dict[Import, int]:
    """Return each imported name, at any depth, with the first line of its statement."""
    return {each: node.lineno for node in _statements(source) for each in Import.all_in(node)}


def import_lines(source: Source) -> set[int]:
    return {line for node in _statements(source) for line in source.lines_around(node)}


def lost_imports(old: str, new: str) -> dict[Import, int]:
    """Return each with its old line. A name that now comes from another module is not lost."""
    names = {each.alias or each.name for each in imports_of(Source(new))}
    had = imports_of(Source(old))
    return {each: line for each, line in had.items() if (each.alias or each.name) not in names}


def without_imports(text: str, unwanted: Collection[Import]) -> str:
    """Remove them one statement at a time, so that a block that loses its last gets a `pass`."""
    while unwanted:
        source = Source(text)
        node = next((e for e in _statements(source) if {*Import.all_in(e)} & {*unwanted}), None)
        if not node:
            break
        change_imports(source, node, dict.fromkeys(unwanted))
        text = _edited(source)
    return text


def with_imports_back(old: str, new: str, wanted: Collection[Import]) -> str:
    """Return the new text with these imports of the old. Raises ValueError if they do not fit."""
    before = Source(old)
    for node in sorted(_statements(before), key=lambda node: node.lineno):
        if not (missing := [each for each in Import.all_in(node) if each in wanted]):
            continue
        after, others = Source(new), set(Import.all_in(node)) - set(missing)
        rest = next((e for e in _statements(after) if others.intersection(Import.all_in(e))), None)
        if rest:
            change_imports(after, rest, {}, *missing)
        new = _edited(after) if rest else _with_lines_back(old, after, before.lines_around(node))
        if not Source.parse(new):
            raise ValueError(f"`{missing[0]}` cannot be put back")
    return new


def _with_lines_back(old: str, new: Source, lines: range) -> str:
    """Insert the lines with the blank ones around them, less any that other removals have left."""
    hunks = list(fine_hunks(old, new.text))
    shift = sum(len(h.new) - len(h.old) for h in hunks if h.old.stop <= lines.start)
    place = new.offset(new.statement_at(lines.start + shift).start)
    above, below = new.text[:place], new.text[place:]
    above = above[: len(above.rstrip("\r\n"))]
    below = below.lstrip("\r\n")
    old_above = text_of(old, range(1, lines.start))
    old_below = text_of(old, range(lines.stop, len(old) + 1))
    newline = "\r\n" if "\r\n" in old else "\n"
    breaks_above = old_above[len(old_above.rstrip("\r\n")) :].count("\n")
    blanks_below = old_below.removesuffix(old_below.lstrip("\r\n")).count("\n")
    if above:
        above += newline * min(max(breaks_above, 1), 2)
    if below:
        below = newline * min(blanks_below, 1 if _STARTS_AN_IMPORT.match(below) else 2) + below
    return above + text_of(old, lines) + below


def _statements(source: Source) -> list[Statement]:
    return source.nodes((ast.Import, ast.ImportFrom))


def _edited(source: Source) -> str:
    text = source.edited()
    is_crlf = 0 < source.text.count("\r\n") == source.text.count("\n")
    return text.replace("\r\n", "\n").replace("\n", "\r\n") if is_crlf else text
