"""Add an import where a person would, and remove those that an edit has left unused."""

import ast
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Self

from parrot._python.source import Source, bound_by

type Statement = ast.Import | ast.ImportFrom
_COMMENT_AFTER = re.compile(r"\A(?:[ \t]*#[^\r\n]*)?")
_HEADER = re.compile(r"\A(?:(?:#.*\n)+\n+|(?:#(?:!|.*coding[:=]).*\n)*)")


class Import(NamedTuple):
    module: str
    """With its leading dots. Empty for a plain `import`."""
    name: str
    alias: str = ""

    @classmethod
    def all_in(cls, node: Statement) -> list[Self]:
        module = "." * node.level + (node.module or "") if isinstance(node, ast.ImportFrom) else ""
        return [cls(module, alias.name, alias.asname or "") for alias in node.names]

    @classmethod
    def parse(cls, statements: str | Sequence[str]) -> list[Self]:
        """Raises ValueError for anything but import statements."""
        found = []
        for statement in statements.splitlines() if isinstance(statements, str) else statements:
            match (source := Source.parse(statement.strip())) and source.tree.body:
                case [ast.Import() | ast.ImportFrom() as node]:
                    found += cls.all_in(node)
                case _:
                    raise ValueError(f"{statement!r} is not an import, such as `import shlex`")
        return found

    @property
    def binds(self) -> str:
        return self.alias or self.name.partition(".")[0]

    @property
    def item(self) -> str:
        return f"{self.name} as {self.alias}" if self.alias else self.name

    @property
    def is_standard(self) -> bool:
        return (self.module or self.name).partition(".")[0] in sys.stdlib_module_names

    def __str__(self) -> str:
        return f"from {self.module} import {self.item}" if self.module else f"import {self.item}"


def top_imports(source: Source) -> list[Statement]:
    return [node for node in source.tree.body if isinstance(node, ast.Import | ast.ImportFrom)]


def with_imports(text: str, wanted: Iterable[Import]) -> str:
    """Raises ValueError if the file already means something else by one of the names."""
    for new in wanted:
        if not (source := Source.parse(text)):
            break
        present = [each for node in top_imports(source) for each in Import.all_in(node)]
        if new in present:
            continue
        rivals = [each for each in present if each.binds == new.binds]
        is_one_package = not any(each.module or each.alias for each in (new, *rivals))
        if new.binds in source.assigned_in(source.tree) or (rivals and not is_one_package):
            raise ValueError(f"`{new}` would take a name that the file already uses")
        _add(source, new)
        text = source.edited()
    return text


def _add(source: Source, new: Import) -> None:
    block = _first_imports(source)
    for node in block:
        first = Import.all_in(node)[0]
        if new.module and first.module == new.module and first.name != "*":
            change_imports(source, node, {}, new)
            return
    peers = [node for node in block if _section(Import.all_in(node)[0]) == _section(new)]
    later = [node for node in peers if _order(Import.all_in(node)[0]) > _order(new)]
    above = [node for node in block if _section(Import.all_in(node)[0]) < _section(new)]
    if later:
        _insert(source, later[0].lineno, f"{new}\n")
    elif peers:
        _insert(source, _line_after(peers[-1]), f"{new}\n")
    elif above:
        _insert(source, _line_after(above[-1]), f"\n{new}\n")
    elif block:
        _insert(source, block[0].lineno, f"{new}\n\n")
    elif ast.get_docstring(source.tree) is not None:
        _insert(source, _line_after(source.tree.body[0]), f"\n{new}\n")
    else:
        header = _HEADER.findall(source.text)[0]
        is_a_definition = re.match(r"@|(async )?def |class ", source.text[len(header) :])
        gap = "\n\n" if is_a_definition else "\n"
        _insert(source, header.count("\n") + 1, f"{new}\n{gap}")


def _first_imports(source: Source) -> list[Statement]:
    """A later one may come after code that needs the new name."""
    return _leading_imports(source.tree.body[ast.get_docstring(source.tree) is not None :])


def end_of_imports(source: Source, node: Statement) -> int:
    """The place after this top-level import and those that follow it."""
    block = _leading_imports(source.tree.body[source.tree.body.index(node) :])
    return source.offset(_line_after(block[-1]))


def _leading_imports(body: Sequence[ast.stmt]) -> list[Statement]:
    block = []
    for node in body:
        if not isinstance(node, ast.Import | ast.ImportFrom):
            break
        block.append(node)
    return block


def _section(each: Import) -> int:
    if each.module == "__future__":
        return 0
    if each.module.startswith("."):
        return 3
    return 1 if each.is_standard else 2


def _order(each: Import) -> tuple[bool, str]:
    return bool(each.module), (each.module or each.name).lower()


def _order_of_items(each: Import) -> tuple[bool, bool, str]:
    """Constants, then classes, then the rest, as isort has it."""
    return not each.name.isupper(), not each.name[0].isupper(), each.name.lower()


def _line_after(node: ast.stmt) -> int:
    return (node.end_lineno or node.lineno) + 1


def _insert(source: Source, line: int, text: str) -> None:
    place = source.offset(line)
    is_unended = place > 0 and source.text[place - 1] not in "\r\n"
    source.insert(place, f"\n{text}" if is_unended else text)


def change_imports(
    source: Source, node: Statement, changes: Mapping[Import, Import | None], *added: Import
) -> None:
    """Replace or remove some of a statement's names. Each comment stays with its own.

    On a line of its own, a comment such as `type: ignore` would mean something else.
    """
    olds = Import.all_in(node)
    heading, remarks, end = _comments(source, node)
    kept = {new: remarks[old] for old in olds if (new := changes.get(old, old))}
    if added:
        kept = {e: kept.get(e, []) for e in sorted([*kept, *added], key=_order_of_items)}
    if not kept:
        _remove(source, node)
        return
    groups: dict[str, list[Import]] = {}
    for each in sorted(kept, key=lambda each: each.module != olds[0].module):
        groups.setdefault(each.module or f" {each.item}", []).append(each)
    lines = []
    for group in groups.values():
        is_long = node.end_lineno != node.lineno and len(group) > 1
        if group[0].module and (is_long or any(kept[each] for each in group)):
            items = ("  ".join([f"    {each.item},", *kept[each]]) for each in group)
            lines += [f"from {group[0].module} import ({heading}", *items, ")"]
        else:
            lines.append(", ".join([str(group[0]), *(each.item for each in group[1:])]) + heading)
        heading = ""
    source.replace((source.span(node)[0], end), f"\n{source.indent(node)}".join(lines))


def _comments(source: Source, node: Statement) -> tuple[str, dict[Import, list[str]], int]:
    """The comment on its first line, those of each name, and where the statement ends with them."""
    start, end = source.span(node)
    end += len(_COMMENT_AFTER.findall(source.text[end:])[0])
    names = dict(zip(node.names, Import.all_in(node), strict=True))
    heading, remarks = "", {each: list[str]() for each in names.values()}
    for number, line in enumerate(source.text[start:end].split("\n"), node.lineno):
        if "#" not in line:
            continue
        comment = line[line.index("#") :].rstrip()
        owner = next((names[a] for a in node.names if a.lineno >= number), None)
        if number == node.lineno or not owner:
            heading += f"  {comment}"
        else:
            remarks[owner].append(comment)
    return heading, remarks, end


def _remove(source: Source, node: Statement) -> None:
    start, end = source.span(node)
    first, last = source.offset(node.lineno), source.offset(_line_after(node))
    is_alone = re.fullmatch(r"\s*(#.*\s*)?", source.text[first:start] + source.text[end:last])
    is_the_only_one = source.parent(node) is not source.tree and any(
        value == [node] for _, value in ast.iter_fields(source.parent(node) or source.tree)
    )
    if is_alone and not is_the_only_one:
        source.replace((first, last), "")
    else:
        source.replace(node, "pass")


def without_orphans(old: str, new: str) -> str:
    """The new text, less the imports that only the old text used."""
    before, after = Source.parse(old), Source.parse(new)
    if not before or not after:
        return new
    # A name may also stand in `__all__`, in a quoted annotation or, for a fixture, as a parameter.
    words = {node.arg for node in after.nodes(ast.arg)}
    words |= after.quoted_names
    orphans = {n for n in after.imported.keys() - words if before.uses(n) and not after.uses(n)}
    for node in after.nodes((ast.Import, ast.ImportFrom)):
        if any(bound_by(alias) in orphans for alias in node.names):
            change_imports(
                after, node, {e: None for e in Import.all_in(node) if e.binds in orphans}
            )
    return after.edited()
