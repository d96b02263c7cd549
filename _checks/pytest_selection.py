"""Work out which test files a call of pytest would run, without starting it or importing them."""

import ast
import configparser
import os
import re
import shlex
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from itertools import pairwise
from pathlib import Path
from typing import Any

from parrot._checks.commands import option_values, text_of
from parrot._python.syntax import FUNCTIONS, parse_or_empty

_DEFAULTS = {
    "python_files": "test_*.py *_test.py",
    "norecursedirs": "*.egg .* _darcs build CVS dist node_modules venv {arch}",
}
_SETTINGS_FILES = (
    *("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"),
    *("pyproject.toml", "tox.ini", "setup.cfg"),
)
_TAKES_A_VALUE = re.compile(
    r"-[ckmopnrW]|--(ignore(-glob)?|deselect|rootdir|confcutdir|basetemp|config-file)"
    r"|--cov(-config|-report)?"
)


class Selection:
    """The tests that pytest selects when it is called with these arguments in this folder."""

    def __init__(self, args: Sequence[str], cwd: Path, variables: Mapping[str, str]) -> None:
        self._cwd = self._root = cwd
        self._settings: dict[str, Any] = {}
        self._args = [*_words(variables.get("PYTEST_ADDOPTS", "")), *args]
        self._root, self._settings = self._find_settings()
        self._apply_overrides()  # They may replace addopts, and addopts may hold more of them.
        self._args = [*self._setting("addopts"), *self._args]
        self._apply_overrides()

    def paths(self) -> list[Path]:
        """Return the paths that the arguments name, whether or not they exist."""
        found = []
        for before, word in pairwise(["", *self._args]):
            if word.startswith("-") or _TAKES_A_VALUE.fullmatch(before):
                continue
            name = word.partition("::")[0]
            path = self._path(name.replace(".", "/") if "--pyargs" in self._args else name)
            may_be_a_value = before.startswith("--") and "=" not in before
            if name and ("/" in name or path.exists()):
                found += [path] if not may_be_a_value or any(self._walk(path)) else []
        return found

    def files(self) -> Iterator[Path]:
        """Yield the files that pytest collects."""
        if not {"--collect-only", "--co", "--version", "--help"}.isdisjoint(self._args):
            return
        patterns = self._setting("testpaths") if self._root == self._cwd else []
        usual = (
            path
            for each in map(self._path, patterns)
            for path in Path(each.anchor).glob(str(each.relative_to(each.anchor)))
        )
        for path in self.paths() or list(usual) or [self._cwd]:
            yield from self._walk(path)

    def selects_a_test_of(self, file: Path, marks_the_file: Callable[[str], bool]) -> bool:
        """Return whether -m, -k and --deselect leave any test of the file.

        A conftest may add a mark to any test. `marks_the_file` says whether a mark of that name is
        taken to be added to this file's.
        """
        node = Path(os.path.relpath(file, self._root)).as_posix()
        if any(node.startswith(each) for each in self._values("--deselect")):
            return False
        marks, keywords = (next(reversed(self._values(each)), "") for each in ("-m", "-k"))
        if not marks and not keywords:
            return True
        conftests = "".join(text_of(folder / "conftest.py") for folder in self._folders_of(file))
        added = re.findall(r"""add_marker\(\s*(?:["']|[\w.]*mark\.)(\w+)""", conftests)
        for name, own in _tests_in(file):
            has = {*own, *filter(marks_the_file, added)}
            words = " ".join([node.replace("/", " "), name, *has]).lower()
            if _evaluate(marks, has.__contains__) and _evaluate(
                keywords, lambda word, words=words: word.lower() in words
            ):
                return True
        return False

    def _walk(self, start: Path) -> Iterator[Path]:
        """Yield the test files at or below a path, without those that are ignored."""
        if start.is_file() and start.suffix == ".py":
            yield start
        ignored = [str(self._path(each)) for each in self._values("--ignore")]
        globs = [str(self._path(each)) for each in self._values("--ignore-glob")]
        tests, skipped = self._setting("python_files"), self._setting("norecursedirs")
        for folder in self._folders_of(start):
            _add_ignored_by_conftest(folder, ignored, globs)

        def is_ignored(path: Path) -> bool:
            return str(path) in ignored or any(fnmatch(str(path), each) for each in globs)

        for folder, subfolders, files in start.walk():
            if "conftest.py" in files:
                _add_ignored_by_conftest(folder, ignored, globs)
            paths = (folder / name for name in sorted(files) if name.endswith(".py"))
            yield from (
                path for path in paths if _matches_any(path, tests) and not is_ignored(path)
            )
            subfolders[:] = [
                path.name
                for path in (folder / name for name in sorted(subfolders))
                if not (
                    _matches_any(path, skipped)
                    or is_ignored(path)
                    or (path / "pyvenv.cfg").exists()
                )
            ]

    def _folders_of(self, path: Path) -> list[Path]:
        """Return the folders above a path, up to pytest's root folder."""
        return [folder for folder in path.parents if folder.is_relative_to(self._root)]

    def _find_settings(self) -> tuple[Path, dict[str, Any]]:
        """Return pytest's root folder, and the settings of the file that makes it the root."""
        for given in map(self._path, self._values("-c", "--config-file")):
            return given.parent, _settings_in(given) or {}
        for start in (Path(os.path.commonpath(self.paths() or [self._cwd])), self._cwd):
            for folder in (start, *start.parents):
                for name in _SETTINGS_FILES:
                    settings = _settings_in(folder / name)
                    if settings is not None:
                        return folder, settings
        return self._cwd, {}

    def _apply_overrides(self) -> None:
        for override in self._values("-o", "--override-ini"):
            key, _, value = override.partition("=")
            self._settings[key] = value

    def _setting(self, key: str) -> list[str]:
        value = self._settings.get(key, _DEFAULTS.get(key, ""))
        return list(map(str, value)) if isinstance(value, list) else _words(str(value))

    def _values(self, *options: str) -> list[str]:
        return option_values(self._args, *options)

    def _path(self, given: str) -> Path:
        return Path(os.path.normpath(self._cwd / given))


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:  # pytest then runs nothing.
        return []


def _matches_any(path: Path, patterns: Sequence[str]) -> bool:
    return any(
        fnmatch(str(path), f"*/{each}") if "/" in each else fnmatch(path.name, each)
        for each in patterns
    )


def _settings_in(file: Path) -> dict[str, Any] | None:
    """Return pytest's settings in a file, or None if pytest passes over the file."""
    text = text_of(file)
    if "pytest" not in text:
        return {} if file.name.endswith(("pytest.ini", "pytest.toml")) and file.is_file() else None
    with suppress(tomllib.TOMLDecodeError, configparser.Error, KeyError):
        if file.suffix == ".toml":
            data = tomllib.loads(text)
            table = (data["tool"] if file.name == "pyproject.toml" else data)["pytest"]
            return table.get("ini_options", table)
        parser = configparser.ConfigParser(interpolation=None, strict=False)
        parser.read_string(text)
        return dict(parser["tool:pytest" if file.suffix == ".cfg" else "pytest"])
    return None


def _add_ignored_by_conftest(folder: Path, paths: list[str], globs: list[str]) -> None:
    """Add the paths and globs that a folder's conftest ignores, whatever the options are."""
    lists = {"collect_ignore": paths, "collect_ignore_glob": globs}
    conftest = text_of(folder / "conftest.py")
    if "collect_ignore" not in conftest:
        return
    for statement in parse_or_empty(conftest).body:
        name = re.match(r"\w*", ast.unparse(statement))
        if name and name[0] in lists:
            texts = (n.value for n in ast.walk(statement) if isinstance(n, ast.Constant))
            lists[name[0]] += [os.path.normpath(folder / str(text)) for text in texts]


def _tests_in(file: Path) -> list[tuple[str, set[str]]]:
    """Return each test's name and marks. A file whose tests are generated counts as one test."""

    def marks(nodes: Sequence[ast.AST]) -> set[str]:
        return set(re.findall(r"\bmark\.(\w+)", " ".join(map(ast.unparse, nodes))))

    def within(body: Sequence[ast.stmt], owner: str, outer: set[str]) -> list[tuple[str, set[str]]]:
        assignments = (node for node in body if isinstance(node, ast.Assign))
        shared = outer | marks([n for n in assignments if ast.unparse(n).startswith("pytestmark")])
        tests = []
        for node in body:
            if isinstance(node, ast.ClassDef):
                tests += within(node.body, node.name, shared | marks(node.decorator_list))
            elif isinstance(node, FUNCTIONS):
                own = shared | marks(node.decorator_list)
                tests += [(f"{owner} {node.name}", own)] if node.name.startswith("test") else []
        return tests if tests or owner else [("", shared)]

    return within(parse_or_empty(text_of(file)).body, "", set())


def _evaluate(expression: str, has: Callable[[str], bool]) -> bool:
    """Evaluate an expression of -m or -k. One that cannot be read selects everything."""

    def value(node: ast.expr) -> bool:
        match node:
            case ast.BoolOp(op=op, values=values):
                return (all if isinstance(op, ast.And) else any)(map(value, values))
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return not value(operand)
            case _:
                return ast.unparse(node) != "False"

    def known(word: re.Match[str]) -> str:
        return word[0] if word[0] in ("and", "or", "not") else str(has(word[0]))

    try:
        return value(ast.parse(re.sub(r"[^\s()]+", known, expression.strip()), mode="eval").body)
    except SyntaxError:
        return True
