"""Find what a change renamed or moved, by comparing its Python files before and after.

Where two answers fit equally, neither is given, since a wrong one could still turn the tests green.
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
from parrot._python.source import Source
from parrot._python.syntax import FUNCTIONS, is_docstring

_WORD = re.compile(r"\w+|[^\w\s]")
_LEAST_SIMILARITY = 0.6
_MOST_PAIRS = 20_000
_DISTINCTIVE_WORDS, _DISTINCTIVE_TEXT = 8, 12

type Texts = Mapping[str, str]
"""The text of each file, by its path in the charm."""


@dataclass(frozen=True, eq=False)
class _Definition:
    """A function, class or constant of one file."""

    path: str
    owner: str
    """The class that it is a member of, or "" at the top level."""
    name: str
    node: ast.stmt

    @property
    def kind(self) -> str:
        if isinstance(self.node, FUNCTIONS):
            return "function"
        return "class" if isinstance(self.node, ast.ClassDef) else "constant"

    @cached_property
    def words(self) -> tuple[str, ...]:
        """The words of its code, without its own name and its docstrings."""
        code = re.sub(r'(?ms)^\s*""".*?"""$', "", ast.unparse(self.node))
        words = _WORD.findall(code)
        words.remove(self.name)
        return tuple(words)

    @cached_property
    def is_distinctive(self) -> bool:
        """True if its code is too long to match by chance, as two constants of 30 would."""
        if self.kind == "constant":
            values = (each.value for each in ast.walk(self.node) if isinstance(each, ast.Constant))
            return sum(len(each) for each in values if isinstance(each, str)) >= _DISTINCTIVE_TEXT
        body = (each for each in getattr(self.node, "body", ()) if not is_docstring(each))
        return len(_WORD.findall(" ".join(map(ast.unparse, body)))) >= _DISTINCTIVE_WORDS


def module_names(path: str, importer: str = "") -> list[str]:
    """Return the names by which a file can be imported, from the charm's folder, src or lib."""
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
    """The files, definitions and members that one change renamed or moved."""

    def __init__(self, before: Texts, after: Texts, existing: Collection[str] = ()) -> None:
        """Compare the changed files of each side. `existing` has all of the charm's paths now."""
        self._existing = existing
        self._before, self._after = _parsed(before), _parsed(after)
        for path in after.keys() - self._after.keys():  # these no longer parse
            self._before.pop(path, None)
        self._replaced_words = _replaced_words(before, after)
        gone = [path for path in before if path not in after]
        added = [path for path in after if path not in before]
        self._files = _best_pairs(
            gone, added, lambda old, new: _file_similarity(old, new, before, after)
        )
        self._definitions = self._match(_top_level(self._before), _top_level(self._after))
        self._members = {
            was: now
            for old, new in self._definitions.items()
            if old.kind == "class"
            for was, now in self._match(_members(old), _members(new)).items()
            if was.name != now.name
        }

    def renamed_members(self) -> Iterator[tuple[str, str, str]]:
        """Yield each renamed member: its class's present name, and its old and new names."""
        return ((now.owner, was.name, now.name) for was, now in self._members.items())

    def renamed_in(self, path: str) -> dict[str, str]:
        """Return the new name of each definition that was renamed within that file."""
        return {
            was.name: now.name
            for was, now in self._definitions.items()
            if self._path_now(was.path) == now.path == path and was.name != now.name
        }

    def as_seen_from(self, importer: str) -> Renames:
        """Return the renames, in the full names that the file at this path would use."""
        tests = (path for path in self._existing if path.startswith("tests/"))
        nearer = {name: path for path in tests for name in module_names(path, importer)}

        def module_pairs(old_path: str, new_path: str) -> Iterator[tuple[str, str]]:
            """Yield each name that the importer had for a file, with the name that it has now."""
            olds, news = module_names(old_path, importer), module_names(new_path, importer)
            for index, name in enumerate(olds if news else ()):
                if nearer.get(name, old_path) == old_path:  # else it means that other file
                    yield name, news[min(index, len(news) - 1)]

        names = {
            old: new
            for paths in self._files.items()
            for old, new in module_pairs(*paths)
            if old not in sys.stdlib_module_names  # which is what such a name means now
        }
        for was, now in self._definitions.items():
            if not self._is_reexported(was):
                for old, new in module_pairs(was.path, now.path):
                    names[f"{old}.{was.name}"] = f"{new}.{now.name}"
        for was, now in self._members.items():
            for old, new in module_pairs(was.path, now.path):
                names[f"{old}.{was.owner}.{was.name}"] = f"{new}.{now.owner}.{now.name}"
        of_definitions, aliases = Renames(dict(names)), {}
        for path, source in self._before.items():
            for old, new in module_pairs(path, self._path_now(path)):
                aliases |= {f"{old}.{name}": full for name, full in source.imported.items()}
                for was, now in self._renamed_imports(path, of_definitions):
                    names[f"{old}.{was}"] = f"{new}.{now}"
        modules = {
            name: _names_in(path, source)
            for path, source in self._after.items()
            for name in module_names(path, importer)
        }
        return Renames(names, aliases, modules)

    def _path_now(self, old_path: str) -> str:
        return self._files.get(old_path, old_path)

    def _renamed_imports(self, old_path: str, renames: Renames) -> Iterator[tuple[str, str]]:
        """Yield the old and new name of each thing that a file now imports under another name."""
        after = self._after.get(self._path_now(old_path))
        if not after:
            return
        for name, meaning in self._before[old_path].imported.items():
            if name not in after.imported and name not in after.assigned_in(after.tree):
                followed = renames.follow(meaning)
                new_names = [each for each, full in after.imported.items() if full == followed]
                if new_names:
                    yield name, new_names[0]

    def _is_reexported(self, was: _Definition) -> bool:
        """Return whether the definition's old module still offers it, by importing it."""
        source = self._after.get(self._path_now(was.path))
        return bool(source and was.name in source.imported)

    def _match(
        self, old: Sequence[_Definition], new: Sequence[_Definition]
    ) -> dict[_Definition, _Definition]:
        """Pair each old definition with the new one that it became, where that is known."""
        by_place = {(each.path, each.name): each for each in new}
        is_member = any(each.owner for each in old)
        kept = {}
        for was in old:
            path = new[0].path if is_member and new else self._path_now(was.path)
            if (path, was.name) in by_place:
                kept[was] = by_place[path, was.name]
        taken = set(kept.values())
        gone = [each for each in old if each not in kept]
        return kept | _best_pairs(
            gone, [each for each in new if each not in taken], self._similarity
        )

    def _similarity(self, was: _Definition, now: _Definition) -> float:
        """Score how likely it is that one definition became the other. Zero rules it out."""
        if was.kind != now.kind:
            return 0
        is_used_as_such = (was.name, now.name) in self._replaced_words
        if was.name == now.name or is_used_as_such:
            ratio = difflib.SequenceMatcher(None, was.words, now.words, autojunk=False).ratio()
            if was.kind == "constant" and was.words != now.words:
                return 0
            return 1 + ratio if ratio >= _LEAST_SIMILARITY else 0
        followed = [now.name if w == was.name else self._replaced(w) for w in was.words]
        if list(was.words) != list(now.words) and followed != list(now.words):
            return 0
        return float(was.is_distinctive)

    def _replaced(self, word: str) -> str:
        return next((new for old, new in self._replaced_words if old == word), word)


def _parsed(files: Texts) -> dict[str, Source]:
    sources = {path: Source.parse(text, package_of(path)) for path, text in files.items()}
    return {path: source for path, source in sources.items() if source}


def _names_in(path: str, source: Source) -> set[str] | None:
    """Return the names that a module offers, or None if its text does not show them all."""
    is_open = path.endswith("__init__.py") or "*" in source.imported
    return None if is_open else {*source.imported, *source.assigned_in(source.tree)}


def package_of(path: str) -> str:
    """Return the package that the relative imports of this file start from."""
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


def _top_level(sources: Mapping[str, Source]) -> list[_Definition]:
    return [
        each for path, source in sources.items() for each in _defined(path, "", source.tree.body)
    ]


def _members(owner: _Definition) -> list[_Definition]:
    assert isinstance(owner.node, ast.ClassDef)
    return list(_defined(owner.path, owner.name, owner.node.body))


def _replaced_words(before: Texts, after: Texts) -> set[tuple[str, str]]:
    """Return each word that was replaced, with its replacement, on a line that changed little."""
    found = set()
    for path in before.keys() & after.keys():
        old, new = (_words_by_line(side[path]) for side in (before, after))
        for kind, i1, i2, j1, j2 in difflib.SequenceMatcher(None, old, new).get_opcodes():
            if kind == "replace" and i2 - i1 == j2 - j1:
                for was, now in zip(old[i1:i2], new[j1:j2], strict=True):
                    if len(was) == len(now) and sum(map(str.__ne__, was, now)) * 3 <= len(was) + 1:
                        found.update((a, b) for a, b in zip(was, now, strict=True) if a != b)
    return found


def _words_by_line(text: str) -> list[tuple[str, ...]]:
    """Return the words of each line, without any name that the line defines."""
    defines = re.compile(r"^\s*((async )?def |class )\w+|^\s*\w+(?=(: [^=]+)? = )")
    return [tuple(_WORD.findall(defines.sub("", line))) for line in text.splitlines()]


def _file_similarity(old: str, new: str, before: Texts, after: Texts) -> float:
    ours = set(filter(str.strip, before[old].splitlines()))
    theirs = set(filter(str.strip, after[new].splitlines()))
    share = len(ours & theirs) / max(len(ours | theirs), 1)
    has_the_same_name = PurePosixPath(old).name == PurePosixPath(new).name
    if has_the_same_name and (share >= 0.25 or not ours | theirs):
        return 1 + share
    return share if share >= 0.5 else 0


def _best_pairs[T](
    old: Sequence[T], new: Sequence[T], similarity: Callable[[T, T], float]
) -> dict[T, T]:
    """Pair the items that are each other's only best match."""
    if len(old) * len(new) > _MOST_PAIRS:
        return {}
    scores = {(a, b): score for a in old for b in new if (score := similarity(a, b))}
    best: dict[T, float] = {}
    for pair, score in scores.items():
        best |= {each: max(best.get(each, 0), score) for each in pair}
    ties = Counter(each for pair, score in scores.items() for each in pair if best[each] == score)
    return {
        a: b
        for (a, b), score in scores.items()
        if best[a] == best[b] == score and ties[a] == ties[b] == 1
    }
