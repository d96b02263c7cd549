"""Add, change, remove and restore imports, keeping the layout and comments that a person would."""

import ast
import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from parrot._python.hunks import fine_hunks, text_of
from parrot._python.imports import (
    Import,
    ImportStatement,
    import_statements,
    imports_in,
    is_import,
    top_level_imports,
)
from parrot._python.source import Source

_COMMENT_AFTER = re.compile(r"\A(?:[ \t]*#[^\r\n]*)?")
_HEADER = re.compile(r"\A(?:(?:#.*\n)+\n+|(?:#(?:!|.*coding[:=]).*\n)*)")


def with_imports(text: str, wanted: Iterable[Import]) -> str:
    """Add each import where isort would. Raise ValueError if its name means something else."""
    for new in wanted:
        source = Source.parse(text)
        if not source:
            break
        present = top_level_imports(source.tree)
        if new in present:
            continue
        namesakes = [each for each in present if each.binds == new.binds]
        is_one_package = not any(each.module or each.alias for each in (new, *namesakes))
        if new.binds in source.assigned_in(source.tree) or (namesakes and not is_one_package):
            raise ValueError(f"`{new}` would take a name that the file already uses")
        _add(source, new)
        text = source.edited()
    return text


def without_imports(text: str, unwanted: Collection[Import]) -> str:
    """Remove the imports one statement at a time, so that an emptied block gets a `pass`."""
    while unwanted:
        source = Source(text)
        node = _statement_with(source, unwanted)
        if not node:
            break
        change_imports(source, node, dict.fromkeys(unwanted))
        text = _edited_keeping_crlf(source)
    return text


def without_orphans(old: str, new: str) -> str:
    """Return the new text without the imports that only the old text used."""
    before, after = Source.parse(old), Source.parse(new)
    if not before or not after:
        return new
    # A name may also stand in `__all__`, in a quoted annotation or, for a fixture, as a parameter.
    mentioned = {node.arg for node in after.nodes(ast.arg)} | after.quoted_names
    candidates = after.imported.keys() - mentioned
    orphans = {name for name in candidates if before.uses(name) and not after.uses(name)}
    for node in import_statements(after.tree):
        unused = [each for each in imports_in(node) if each.binds in orphans]
        if unused:
            change_imports(after, node, dict.fromkeys(unused))
    return after.edited()


def with_imports_back(old: str, new: str, wanted: Collection[Import]) -> str:
    """Restore some of the old text's imports where they stood. Raise ValueError if that fails."""
    before = Source(old)
    for node in sorted(import_statements(before.tree), key=lambda node: node.lineno):
        missing = [each for each in imports_in(node) if each in wanted]
        if not missing:
            continue
        after = Source(new)
        remainder = _statement_with(after, set(imports_in(node)) - set(missing))
        if remainder:
            change_imports(after, remainder, {}, *missing)
            new = _edited_keeping_crlf(after)
        else:
            new = _with_lines_back(old, after, before.lines_around(node))
        if not Source.parse(new):
            raise ValueError(f"`{missing[0]}` cannot be put back")
    return new


def lost_imports(old: str, new: str) -> dict[Import, int]:
    """Return each import that an edit removes, with its old line.

    A name that now comes from another module is not lost.
    """
    names = {each.alias or each.name for each in imports_in(Source(new).tree)}
    had = line_of_each_import(Source(old))
    return {each: line for each, line in had.items() if (each.alias or each.name) not in names}


def line_of_each_import(source: Source) -> dict[Import, int]:
    """Return each import, at any depth, with the first line of its statement."""
    statements = import_statements(source.tree)
    return {each: node.lineno for node in statements for each in imports_in(node)}


def import_lines(source: Source) -> set[int]:
    """Return the numbers of all lines that are part of an import statement."""
    return {line for node in import_statements(source.tree) for line in source.lines_around(node)}


def end_of_imports(source: Source, node: ast.stmt) -> int:
    """Return the offset after this top-level import and those that directly follow it."""
    block = _leading_imports(source.tree.body[source.tree.body.index(node) :])
    return source.offset(_line_after(block[-1]))


def change_imports(
    source: Source, node: ImportStatement, changes: Mapping[Import, Import | None], *added: Import
) -> None:
    """Replace some of a statement's names, remove those that map to None, and add others.

    Each comment stays on the line of its name, where one such as `type: ignore` has its effect.
    """
    olds = imports_in(node)
    heading, comments, end = _comments(source, node)
    kept = {new: comments[old] for old in olds if (new := changes.get(old, old))}
    if added:
        kept = {each: kept.get(each, []) for each in sorted([*kept, *added], key=_order_of_names)}
    if not kept:
        _remove(source, node)
        return
    statements: dict[str, list[Import]] = {}
    for each in sorted(kept, key=lambda each: each.module != olds[0].module):
        statements.setdefault(each.module or str(each), []).append(each)
    lines = []
    for first, *others in statements.values():
        is_wrapped = node.end_lineno != node.lineno and others
        if first.module and (is_wrapped or any(kept[each] for each in (first, *others))):
            items = ("  ".join([f"    {each.item},", *kept[each]]) for each in (first, *others))
            lines += [f"from {first.module} import ({heading}", *items, ")"]
        else:
            lines.append(", ".join([str(first), *(each.item for each in others)]) + heading)
        heading = ""
    source.replace((source.span(node)[0], end), f"\n{source.indent(node)}".join(lines))


def _add(source: Source, new: Import) -> None:
    has_docstring = ast.get_docstring(source.tree) is not None
    # Only the first block will do, since a later one may follow code that needs the new name.
    block = {
        node: imports_in(node)[0] for node in _leading_imports(source.tree.body[has_docstring:])
    }
    for node, first in block.items():
        if new.module and first.module == new.module and first.name != "*":
            change_imports(source, node, {}, new)
            return
    peers = [node for node, first in block.items() if _section(first) == _section(new)]
    later = [node for node in peers if _order(block[node]) > _order(new)]
    above = [node for node, first in block.items() if _section(first) < _section(new)]
    if later:
        _insert(source, later[0].lineno, f"{new}\n")
    elif peers:
        _insert(source, _line_after(peers[-1]), f"{new}\n")
    elif above:
        _insert(source, _line_after(above[-1]), f"\n{new}\n")
    elif block:
        _insert(source, min(node.lineno for node in block), f"{new}\n\n")
    elif has_docstring:
        _insert(source, _line_after(source.tree.body[0]), f"\n{new}\n")
    else:
        header = _HEADER.findall(source.text)[0]
        is_a_definition = re.match(r"@|(async )?def |class ", source.text[len(header) :])
        gap = "\n\n" if is_a_definition else "\n"
        _insert(source, header.count("\n") + 1, f"{new}\n{gap}")


def _leading_imports(body: Sequence[ast.stmt]) -> list[ImportStatement]:
    block = []
    for node in body:
        if not is_import(node):
            break
        block.append(node)
    return block


def _statement_with(source: Source, imports: Collection[Import]) -> ImportStatement | None:
    """Return the first statement that has any of these imports."""
    for node in import_statements(source.tree):
        if any(each in imports for each in imports_in(node)):
            return node
    return None


def _section(each: Import) -> int:
    """Return the rank of the import's section: future, standard, third party, then relative."""
    if each.module == "__future__":
        return 0
    if each.module.startswith("."):
        return 3
    return 1 if each.is_standard else 2


def _order(each: Import) -> tuple[bool, str]:
    return bool(each.module), each.loads.lower()


def _order_of_names(each: Import) -> tuple[bool, bool, str]:
    """Return the key that sorts constants first, then classes, then the rest, as isort does."""
    return not each.name.isupper(), not each.name[0].isupper(), each.name.lower()


def _line_after(node: ast.stmt) -> int:
    return (node.end_lineno or node.lineno) + 1


def _insert(source: Source, line: int, text: str) -> None:
    place = source.offset(line)
    lacks_a_newline = place > 0 and source.text[place - 1] not in "\r\n"
    source.insert(place, f"\n{text}" if lacks_a_newline else text)


def _comments(source: Source, node: ImportStatement) -> tuple[str, dict[Import, list[str]], int]:
    """Return the statement's own comment, the comments of each name, and the offset after all."""
    start, end = source.span(node)
    end += len(_COMMENT_AFTER.findall(source.text[end:])[0])
    names = dict(zip(node.names, imports_in(node), strict=True))
    heading, comments = "", {each: list[str]() for each in names.values()}
    for number, line in enumerate(source.text[start:end].split("\n"), node.lineno):
        if "#" not in line:
            continue
        comment = line[line.index("#") :].rstrip()
        owner = next((names[alias] for alias in node.names if alias.lineno >= number), None)
        if number == node.lineno or not owner:
            heading += f"  {comment}"
        else:
            comments[owner].append(comment)
    return heading, comments, end


def _remove(source: Source, node: ImportStatement) -> None:
    start, end = source.span(node)
    first, last = source.offset(node.lineno), source.offset(_line_after(node))
    has_own_lines = re.fullmatch(r"\s*(#.*\s*)?", source.text[first:start] + source.text[end:last])
    is_a_whole_block = source.parent(node) is not source.tree and any(
        value == [node] for _, value in ast.iter_fields(source.parent(node) or source.tree)
    )
    if has_own_lines and not is_a_whole_block:
        source.replace((first, last), "")
    else:
        source.replace(node, "pass")


def _with_lines_back(old: str, new: Source, lines: range) -> str:
    """Insert some lines of the old text into the new, with the blank lines that they had."""
    earlier = (hunk for hunk in fine_hunks(old, new.text) if hunk.old.stop <= lines.start)
    shift = sum(len(hunk.new) - len(hunk.old) for hunk in earlier)
    place = new.offset(new.statement_at(lines.start + shift).start)
    above, below = new.text[:place].rstrip("\r\n"), new.text[place:].lstrip("\r\n")
    old_above = text_of(old, range(1, lines.start))
    old_below = text_of(old, range(lines.stop, len(old) + 1))
    newline = "\r\n" if "\r\n" in old else "\n"
    breaks_above = old_above[len(old_above.rstrip("\r\n")) :].count("\n")
    blanks_below = old_below.removesuffix(old_below.lstrip("\r\n")).count("\n")
    if above:
        above += newline * min(max(breaks_above, 1), 2)
    if below:
        line_below = new.text[: len(new.text) - len(below)].count("\n") + 1
        below = newline * min(blanks_below, 1 if line_below in import_lines(new) else 2) + below
    return above + text_of(old, lines) + below


def _edited_keeping_crlf(source: Source) -> str:
    text = source.edited()
    is_crlf = 0 < source.text.count("\r\n") == source.text.count("\n")
    return text.replace("\r\n", "\n").replace("\n", "\r\n") if is_crlf else text
