"""Update a file's imports, uses and mock targets for things that have a new full name."""

import ast
import re
from collections.abc import Container, Mapping
from dataclasses import dataclass, field

from parrot._python.imports import Import, Statement, change_imports, with_imports, without_orphans
from parrot._python.source import Source

_PATCHERS = ("patch", "multiple", "dict", "setattr", "delattr")
_BY_OBJECT = ("object", "setattr", "delattr", "spy")
_DOTTED = re.compile(r"\w+(\.\w+)+")


@dataclass(frozen=True)
class Renames:
    """All names are dotted, and start with a module."""

    new_names: Mapping[str, str]
    aliases: Mapping[str, str] = field(default_factory=dict)
    """What a name that its module only imported stood for, before the renames."""
    modules: Mapping[str, Container[str] | None] = field(default_factory=dict)
    """The new names that are known to be modules, each with the names in it, if those are known."""

    def follow(self, name: str) -> str:
        """Part by part, since the module, the class and the method may each have changed."""
        old, new = "", ""
        for part in name.split("."):
            old = f"{old}.{part}".lstrip(".")
            if not (moved := self.new_names.get(old)):
                new = f"{new}.{part}".lstrip(".")
            elif moved.rpartition(".")[0] == self._owner_of(old):  # only its own name is new
                new = f"{new}.{moved.rpartition('.')[2]}".lstrip(".")
            else:
                new = moved
            old = self.aliases.get(old, old)
        return new

    def _owner_of(self, old: str) -> str:
        owner = old.rpartition(".")[0]
        return self.new_names.get(owner, owner)

    def module_in(self, name: str) -> str:
        prefixes = (name.rsplit(".", cut)[0] for cut in range(name.count(".") + 1))
        return next((each for each in prefixes if each in self.modules), name.rpartition(".")[0])


def respelled(text: str, renames: Renames, package: str = "") -> str:
    """Raises ValueError if an import that is needed would clash with a name of the file."""
    if not (source := Source.parse(text, package)):
        return text
    speller = _Speller(source, renames)
    for node in source.nodes((ast.Import, ast.ImportFrom)):
        speller.update_import(node)
    for node in source.nodes(ast.Name):
        speller.update_use(node)
    for node in source.nodes(ast.Call):
        speller.update_mock(node)
    if (new := source.edited()) == text:
        return text
    return without_orphans(text, with_imports(new, speller.needed))


class _Speller:
    def __init__(self, source: Source, renames: Renames) -> None:
        self._source, self._renames = source, renames
        self._spellings: dict[str, str] = {}
        """For a name that an import binds, the one that it binds after the edit."""
        self._left: set[str] = set()
        """Names whose module has moved, and has nothing of that name any more."""
        self.needed: list[Import] = []

    def update_import(self, node: Statement) -> None:
        old = Import.all_in(node)
        module = self._source.module_of(node) if isinstance(node, ast.ImportFrom) else ""
        new = [self._followed(each, module) for each in old]
        if new == old:
            return
        is_whole = len({each.module for each in new}) == 1 and len(set(new)) == len(new)
        if is_whole and new[0].module == old[0].module:
            for alias, each in zip(node.names, new, strict=True):
                self._source.replace(alias, each.item)
        else:
            change_imports(self._source, node, dict(zip(old, new, strict=True)))

    def _followed(self, old: Import, module: str) -> Import:
        was = f"{module}.{old.name}".lstrip(".")
        if (now := self._renames.follow(was)) == was:
            return old
        owner, _, name = now.rpartition(".") if old.module else ("", "", now)
        if (offered := self._renames.modules.get(owner)) is not None and name not in offered:
            self._left.add(old.binds)
            return old
        if old.module.startswith("."):
            dots = old.module[: len(old.module) - len(old.module.lstrip("."))]
            start = module.removesuffix(old.module.lstrip(".")).rstrip(".")
            if f"{owner}.".startswith(f"{start}." if start else ""):
                owner = dots + owner.removeprefix(start).lstrip(".")
        new = Import(owner, name, old.alias)
        is_pinned = old.binds in self._source.quoted_names or not self._source.imported[old.binds]
        must_stay = is_pinned or self._is_taken(new.binds, now)
        if new.binds != old.binds and must_stay and "." not in old.name:
            new = new._replace(alias=old.binds)
        self._spellings[old.binds] = new.binds
        return new

    def _is_taken(self, name: str, meaning: str) -> bool:
        source = self._source
        other = source.imported.get(name, meaning)
        return name in source.all_assigned or other not in (meaning, meaning.partition(".")[0])

    def update_use(self, root: ast.Name) -> None:
        source = self._source
        if not source.full_name(root):
            return
        chain: ast.expr = root
        while isinstance(parent := source.parent(chain), ast.Attribute):
            chain = parent
        was = source.full_name(root) + ast.unparse(chain).removeprefix(root.id)
        if (now := self._renames.follow(was)) == was:
            return
        if root.id in self._left:
            return
        spelling = self._spellings.get(root.id, root.id)
        meaning = self._renames.follow(source.imported[root.id])
        if source.imported[root.id] == root.id and spelling == now.partition(".")[0]:
            meaning = spelling  # as after `import a.b`, which binds only `a`
        if f"{now}.".startswith(f"{meaning}."):
            new = spelling + now.removeprefix(meaning)
        else:
            new = now
            self.needed.append(Import("", self._renames.module_in(now)))
        if new != ast.unparse(chain):
            source.replace(chain, new)

    def update_mock(self, call: ast.Call) -> None:
        function = self._source.full_name(call.func) or _last_name(call.func)
        function = function.rpartition(".")[2]
        keywords = {each.arg: each.value for each in call.keywords}
        first = call.args[0] if call.args else keywords.get("target")
        if first is None or function not in (*_PATCHERS, *_BY_OBJECT):
            return
        owner = self._source.full_name(first)
        if function in _PATCHERS and (target := self._string_behind(first)):
            owner = str(target.value)
            self._set_string(target, self._renames.follow(owner))
        if owner and function == "multiple":
            # With DEFAULT, the keyword is also the name under which the test gets its mock.
            for each in (each for each in call.keywords if _last_name(each.value) != "DEFAULT"):
                self._source.rename_keyword(each, self._member(owner, each.arg or ""))
        second = call.args[1] if call.args[1:] else keywords.get("attribute")
        if self._source.full_name(first) and function in _BY_OBJECT and second:
            self._update_member(first, owner, second)

    def _update_member(self, first: ast.expr, owner: str, second: ast.expr) -> None:
        match second:
            case ast.Constant(str(name)) if name.isidentifier():
                self._set_string(second, self._member(owner, name))
                home = self._renames.follow(f"{owner}.{name}").rpartition(".")[0]
                if home != self._renames.follow(owner):
                    self._source.replace(first, home)
                    self.needed.append(Import("", self._renames.module_in(f"{home}.{name}")))

    def _member(self, owner: str, name: str) -> str:
        return self._renames.follow(f"{owner}.{name}").rpartition(".")[2]

    def _string_behind(self, node: ast.expr) -> ast.Constant | None:
        """A dotted name, written out or held in a constant."""
        if isinstance(node, ast.Name):
            values = [
                each.value
                for each in self._source.nodes(ast.Assign)
                if [ast.unparse(target) for target in each.targets] == [node.id]
            ]
            node = values[0] if len(values) == 1 else node
        match node:
            case ast.Constant(str(text)) if _DOTTED.fullmatch(text) or text.isidentifier():
                return node
        return None

    def _set_string(self, node: ast.Constant, value: str) -> None:
        if value != node.value:
            code = self._source.code(node)
            is_plain = str(node.value) in code
            self._source.replace(
                node, code.replace(str(node.value), value) if is_plain else f'"{value}"'
            )


def with_member_renamed(text: str, line: int, old: str, new: str) -> str:
    """For an object whose class only the failure shows: the statement at that line alone."""
    if not (source := Source.parse(text)):
        return text
    lines = source.statement_at(line)
    for node in source.nodes(ast.Attribute):
        if node.attr == old and node.lineno in lines:
            source.rename_attribute(node, new)
    for call in source.nodes(ast.Call):
        if _last_name(call.func) in _BY_OBJECT and call.lineno in lines:
            for name in call.args[1:2]:
                if isinstance(name, ast.Constant) and name.value == old:
                    source.replace(name, source.code(name).replace(old, new))
    return source.edited()


def _last_name(node: ast.expr) -> str:
    return getattr(node, "attr", None) or getattr(node, "id", "")
