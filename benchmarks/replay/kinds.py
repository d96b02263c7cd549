"""What kind of fix a person made, from their diff and the parent's log. Parrot has no say."""

import ast
import io
import re
import tokenize
import tomllib
import warnings
from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import yaml


class Kind(StrEnum):
    LOCK = "lock file"
    LIBPATCH = "LIBPATCH"
    SPELLING = "spelling"
    IMPORTS = "imports"
    FORMATTING = "formatting"
    AUTOFIX = "autofix"
    QUOTING = "shell quoting"
    HEADER = "licence header"
    KNOWN_WORD = "known word"
    NEW_WORD = "new word"
    SUPPRESSION = "suppression"
    SETTINGS = "settings"
    HAND_EDIT = "hand edit"


NOT_MECHANICAL = (Kind.SUPPRESSION, Kind.SETTINGS, Kind.HAND_EDIT, Kind.NEW_WORD)
MECHANICAL = tuple(kind for kind in Kind if kind not in NOT_MECHANICAL)
LOCK_FILES = ("poetry.lock", "uv.lock")
STALE_LOCK = re.compile(
    r"pyproject\.toml changed significantly|poetry\.lock is not (consistent|up to date)"
    r"|lockfile at .* needs to be updated"
)
_MISSPELLING = re.compile(r"(?m)^\S+:\d+: \S+ +==> ")
_SUPPRESSION = re.compile(
    r"(?i)#.*\b(noqa|nosec|(type|pyright|codespell): ?ignore|pylint: ?disable|fmt: ?(off|skip))"
)
_SETTINGS = re.compile(r".*\.(toml|ini|cfg|lock)|.*requirements.*|\..*")
_LIBRARY_VERSION = re.compile(r"(?m)^LIB(PATCH|API) = \d+")


class Change(NamedTuple):
    """One file. A side on which it does not exist is empty."""

    path: str
    before: str
    after: str


def kind_of_diff(changes: Sequence[Change]) -> Kind:
    """Return the diff's kind. A mix counts as its part that is not mechanical, or its rarest."""
    kinds = set()
    for change in changes:
        kinds.add(kind := _kind_of_file(change))
        if kind in (Kind.SUPPRESSION, Kind.HAND_EDIT):
            break
    return next(kind for kind in (*NOT_MECHANICAL, *MECHANICAL) if kind in kinds)


def confirmed(kind: Kind, log: str) -> Kind:
    """Return the kind, but count a lock or a spelling as mechanical only if the log asks for it."""
    if kind is Kind.LOCK and not STALE_LOCK.search(log):
        return Kind.SETTINGS
    if kind is Kind.SPELLING and not _MISSPELLING.search(log):
        return Kind.HAND_EDIT
    return kind


def _kind_of_file(change: Change) -> Kind:
    path, before, after = PurePosixPath(change.path), change.before, change.after
    if path.name in LOCK_FILES:
        return Kind.LOCK
    if len(_SUPPRESSION.findall(after)) > len(_SUPPRESSION.findall(before)):
        return Kind.SUPPRESSION
    try:
        if path.suffix == ".py":
            return _kind_of_python(before, after)
        if path.suffix == ".toml" and _toml(before) == _toml(after):
            return Kind.FORMATTING if _remarks(before) == _remarks(after) else Kind.SPELLING
        if path.suffix in (".yaml", ".yml") and _yaml(before) == _yaml(after):
            return Kind.HAND_EDIT if before.split() == after.split() else Kind.SPELLING
    except (SyntaxError, ValueError, tokenize.TokenError, yaml.YAMLError):
        return Kind.HAND_EDIT
    if _SETTINGS.fullmatch(path.name):
        return Kind.SETTINGS
    is_prose = path.suffix in (".md", ".rst", ".txt") and before and after
    return Kind.SPELLING if is_prose else Kind.HAND_EDIT


def _kind_of_python(before: str, after: str) -> Kind:
    if before != after and _LIBRARY_VERSION.sub("", before) == _LIBRARY_VERSION.sub("", after):
        return Kind.LIBPATCH
    old, new = _Module(before), _Module(after)
    if old.code != new.code or not set(new.imports) <= set(old.imports):
        return Kind.HAND_EDIT
    (old_comments, old_strings), (new_comments, new_strings) = _tokens(before), _tokens(after)
    if new_strings > old_strings:
        return Kind.HAND_EDIT  # no formatter splits a string, or writes a docstring
    same_imports = (old.imports, old.import_places) == (new.imports, new.import_places)
    # A comment may go with the import that it was about.
    same_comments = new_comments == old_comments if same_imports else new_comments <= old_comments
    if not same_comments or old.docstrings != new.docstrings:
        return Kind.SPELLING
    return Kind.FORMATTING if same_imports else Kind.IMPORTS


class _Module:
    """A module's syntax tree, taken apart into imports, docstrings and the remaining code."""

    def __init__(self, source: str) -> None:
        self.imports: list[tuple[str, ...]] = []
        self.import_places: list[int] = []
        self.docstrings: dict[str, list[str]] = {}
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
        self._take_apart(tree, "")
        self.code = ast.dump(tree)

    def _take_apart(self, node: ast.AST, scope: str) -> None:
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            scope += f"{getattr(node, 'name', '')}."
            if (text := ast.get_docstring(node)) is not None:
                lines = self.docstrings.setdefault(scope, [])
                lines += [line.strip() for line in text.strip().splitlines()]
                del node.body[0]
        for field in ("body", "orelse", "finalbody", "handlers", "cases"):
            rest = []
            for child in getattr(node, field, []):
                if isinstance(child, ast.Import | ast.ImportFrom):
                    origin = "." * getattr(child, "level", 0) + (getattr(child, "module", "") or "")
                    self.imports += [(scope, origin, n.name, n.asname or "") for n in child.names]
                    self.import_places += [len(rest)] * len(child.names)
                else:
                    self._take_apart(child, scope)
                    rest.append(child)
            if hasattr(node, field):
                setattr(node, field, rest)


def _tokens(source: str) -> tuple[Counter[str], int]:
    """Return the comments, and the number of string literals."""
    tokens = list(tokenize.generate_tokens(io.StringIO(source).readline))
    comments = Counter(t.string.strip("# \t") for t in tokens if t.type == tokenize.COMMENT)
    return comments, sum(t.type in (tokenize.STRING, tokenize.FSTRING_START) for t in tokens)


def _remarks(toml: str) -> list[str]:
    return sorted(remark.strip() for remark in re.findall(r"#(.*)", toml))


def _toml(text: str) -> Any:
    """Return the data without the order of lists and the spaces that formatters change."""

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return sorted((key, plain(each)) for key, each in value.items())
        if isinstance(value, list):
            return sorted(map(plain, value), key=repr)
        return value.replace(" ", "") if isinstance(value, str) else value

    return plain(tomllib.loads(text))


def _yaml(text: str) -> Any:
    """Return the data without its descriptions and summaries."""

    def plain(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        prose = [key for key in ("description", "summary") if isinstance(value.get(key), str)]
        return {key: plain(each) for key, each in value.items() if key not in prose}

    return [plain(document) for document in yaml.safe_load_all(text)]
