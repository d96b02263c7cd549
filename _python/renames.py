"""Find what a change renamed or moved, by comparing its Python files before and after.

Where two answers are possible there is none, since a wrong one could still turn the tests green.
"""

import ast
import difflib
import re
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from parrot._python.references import Renames
from parrot._python.source import FUNCTIONS, Source

_WORD = re.compile(r"\w+|[^\w\s]")
_LEAST_LIKENESS = 0.6
_MOST_PAIRS = 20_000
_TELLING_WORDS, _TELLING_TEXT = 8, 12

type Files = Mapping[str, str]
"""Texts, by their paths in the charm."""


@dataclass(frozen=True, eq=False)
class _Definition:
    path: str
    owner: str
    """Its class, if it is a member."""
    name: str
    node: ast.stmt

    @property
    def kind(self) -> str:
        if isinstance(self.node, FUNCTIONS):
            return "function"
        return "class" if isinstance(self.node, ast.ClassDef) else "constant"

    @cached_property
    def words(self) -> tuple[str, ...]:
        """Its code, without the name that it defines or any docstring."""
        code = re.sub(r'(?ms)^\s*""".*?"""$', "", ast.unparse(self.node))
        words = _WORD.findall(code)
        words.remove(self.name)
        return tuple(words)

    @cached_property
    def is_telling(self) -> bool:
        """Whether nothing else would have its code by chance, as two constants may both be 30."""
        if self.kind == "constant":
            values = (each.value for each in ast.walk(self.node) if isinstance(each, ast.Constant))
            return sum(len(each) for each in values if isinstance(each, str)) >= _TELLING_TEXT
        body = (each for each in getattr(self.node, "body", ()) if not _is_a_docstring(each))
        return len(_WORD.findall(" ".join(map(ast.unparse, body)))) >= _TELLING_WORDS


def _is_a_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def module_names(path: str, importer: str = "") -> list[str]:
    """The names by which a file can be imported: from the charm's folder, or from src or lib."""
    file = PurePosixPath(path).with_suffix("")
    parts = file.parent.parts if file.name == "__init__" else file.parts
    names = [".".join(parts)]
    if parts[:1] in (("src",), ("lib",)):
        names.append(".".join(parts[1:]))
    elif parts[:1] == ("tests",):  # pytest adds a test's own folder, or the one above its package
        folders = (folder for folder in PurePosixPath(importer).parents if folder.parts)
        names += (".".join(parts[len(f.parts) :]) for f in folders if file.is_relative_to(f))
    return [name for name in names if name]


class Comparison:
    def __init__(self, before: Files, after: Files, existing: Collection[str] = ()) -> None:
        """Each has the changed files that exist on its side. `existing` has all the paths now."""
        self._existing = existing
        self._before, self._after = _parsed(before), _parsed(after)
        for path in after.keys() - self._after.keys():  # what it defines now is anyone's guess
            self._before.pop(path, None)
        self._respellings = _respellings(before, after)
        gone, added = ([p for p in a if p not in b] for a, b in ((before, after), (after, before)))
        self._files = _pairs(gone, added, lambda old, new: _file_likeness(old, new, before, after))
        self._definitions = self._match(self._top(self._before), self._top(self._after))
        self._members = {
            was: now
            for old, new in self._definitions.items()
            if old.kind == "class"
            for was, now in self._match(_members(old), _members(new)).items()
            if was.name != now.name
        }

    def renamed_members(self) -> Iterator[tuple[str, str, str]]:
        """The class as it is now called, and its member's old and new names."""
        return ((now.owner, was.name, now.name) for was, now in self._members.items())

    def renamed_in(self, path: str) -> dict[str, str]:
        """The definitions that stayed in that file under another name."""
        pairs = self._definitions.items()
        stayed = ((w, n) for w, n in pairs if self._files.get(w.path, w.path) == n.path == path)
        return {was.name: now.name for was, now in stayed if was.name != now.name}

    def as_seen_from(self, importer: str) -> Renames:
        beside = (path for path in self._existing if path.startswith("tests/"))
        nearer = {name: path for path in beside for name in module_names(path, importer)}

        def spellings(old: str, new: str) -> Iterator[tuple[str, str]]:
            olds, news = module_names(old, importer), module_names(new, importer)
            for index, name in enumerate(olds if news else ()):
                if nearer.get(name, old) == old:  # else the importer means that other file
                    yield name, news[min(index, len(news) - 1)]

        names = {a: b for old, new in self._files.items() for a, b in spellings(old, new)}
        # Such a name now means the standard library's module, except for what the charm's own had.
        names = {old: new for old, new in names.items() if old not in sys.stdlib_module_names}
        for was, now in self._definitions.items():
            if not self._is_still_there(was):
                names |= {
                    f"{a}.{was.name}": f"{b}.{now.name}" for a, b in spellings(was.path, now.path)
                }
        for was, now in self._members.items():
            for a, b in spellings(was.path, now.path):
                names[f"{a}.{was.owner}.{was.name}"] = f"{b}.{now.owner}.{now.name}"
        direct, aliases = Renames(dict(names)), {}
        for path, old in self._before.items():
            new_path = self._files.get(path, path)
            new = self._after.get(new_path)
            for a, b in spellings(path, new_path):
                for name, meaning in old.imported.items():
                    aliases[f"{a}.{name}"] = meaning
                    if new and name not in new.imported and name not in new.assigned_in(new.tree):
                        now = direct.follow(meaning)
                        heirs = [each for each, full in new.imported.items() if full == now]
                        names |= {f"{a}.{name}": f"{b}.{heir}" for heir in heirs[:1]}
        modules = {
            name: _names_in(path, source)
            for path, source in self._after.items()
            for name in module_names(path, importer)
        }
        return Renames(names, aliases, modules)

    def _is_still_there(self, was: _Definition) -> bool:
        """As after a move, where the old module imports it from the new one."""
        source = self._after.get(self._files.get(was.path, was.path))
        return bool(source and was.name in source.imported)

    def _top(self, sources: Mapping[str, Source]) -> list[_Definition]:
        return [each for path, s in sources.items() for each in _defined(path, "", s.tree.body)]

    def _match(
        self, old: Sequence[_Definition], new: Sequence[_Definition]
    ) -> dict[_Definition, _Definition]:
        """Each old definition with what it has become, if that is known."""
        by_place = {(each.path, each.name): each for each in new}
        is_member = any(each.owner for each in old)
        kept = {}
        for was in old:
            path = new[0].path if is_member and new else self._files.get(was.path, was.path)
            if now := by_place.get((path, was.name)):
                kept[was] = now
        taken = set(kept.values())
        gone = [each for each in old if each not in kept]
        return kept | _pairs(gone, [each for each in new if each not in taken], self._likeness)

    def _likeness(self, was: _Definition, now: _Definition) -> float:
        if was.kind != now.kind:
            return 0
        is_called_so = (was.name, now.name) in self._respellings
        if was.name == now.name or is_called_so:
            ratio = difflib.SequenceMatcher(None, was.words, now.words, autojunk=False).ratio()
            if was.kind == "constant" and was.words != now.words:
                return 0
            return 1 + ratio if ratio >= _LEAST_LIKENESS else 0
        followed = [now.name if w == was.name else self._respelled(w) for w in was.words]
        if list(was.words) != list(now.words) and followed != list(now.words):
            return 0
        return float(was.is_telling)

    def _respelled(self, word: str) -> str:
        return next((new for old, new in self._respellings if old == word), word)


def _parsed(files: Files) -> dict[str, Source]:
    sources = {path: Source.parse(text, package_of(path)) for path, text in files.items()}
    return {path: source for path, source in sources.items() if source}


def _names_in(path: str, source: Source) -> set[str] | None:
    is_open = path.endswith("__init__.py") or "*" in source.imported
    return None if is_open else {*source.imported, *source.assigned_in(source.tree)}


def package_of(path: str) -> str:
    folders = PurePosixPath(path).parent.parts
    return ".".join(folders[1:] if folders[:1] in (("src",), ("lib",)) else folders)


def _defined(path: str, owner: str, body: Sequence[ast.stmt]) -> Iterator[_Definition]:
    for node in body:
        match node:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                is_a_setter = any(f"{name}." in ast.unparse(d) for d in node.decorator_list)
                if not is_a_setter:
                    yield _Definition(path, owner, name, node)
            case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
                yield _Definition(path, owner, name, node)


def _members(owner: _Definition) -> list[_Definition]:
    assert isinstance(owner.node, ast.ClassDef)
    return list(_defined(owner.path, owner.name, owner.node.body))


def _respellings(before: Files, after: Files) -> set[tuple[str, str]]:
    """Words that gave way to others on a line that uses them, and that did not change otherwise."""
    found = set()
    for path in before.keys() & after.keys():
        old, new = (_uses(side[path]) for side in (before, after))
        for kind, i1, i2, j1, j2 in difflib.SequenceMatcher(None, old, new).get_opcodes():
            if kind == "replace" and i2 - i1 == j2 - j1:
                for was, now in zip(old[i1:i2], new[j1:j2], strict=True):
                    if len(was) == len(now) and sum(map(str.__ne__, was, now)) * 3 <= len(was) + 1:
                        found.update((a, b) for a, b in zip(was, now, strict=True) if a != b)
    return found


def _uses(text: str) -> list[tuple[str, ...]]:
    """The words of each line, less the name that it defines."""
    defines = re.compile(r"^\s*((async )?def |class )\w+|^\s*\w+(?=(: [^=]+)? = )")
    return [tuple(_WORD.findall(defines.sub("", line))) for line in text.splitlines()]


def _file_likeness(old: str, new: str, before: Files, after: Files) -> float:
    ours, theirs = (
        {line for line in t.splitlines() if line.strip()} for t in (before[old], after[new])
    )
    share = len(ours & theirs) / max(len(ours | theirs), 1)
    has_the_same_name = PurePosixPath(old).name == PurePosixPath(new).name
    if has_the_same_name and (share >= 0.25 or not ours | theirs):
        return 1 + share
    return share if share >= 0.5 else 0


def _pairs[T](old: Sequence[T], new: Sequence[T], likeness: Callable[[T, T], float]) -> dict[T, T]:
    """Those that are each other's only best match."""
    if len(old) * len(new) > _MOST_PAIRS:
        return {}
    scores = {(a, b): score for a in old for b in new if (score := likeness(a, b))}
    best: dict[T, float] = {}
    for pair, score in scores.items():
        best |= {each: max(best.get(each, 0), score) for each in pair}
    ties = Counter(each for pair, score in scores.items() for each in pair if best[each] == score)
    return {
        a: b
        for (a, b), score in scores.items()
        if best[a] == best[b] == score and ties[a] == ties[b] == 1
    }
