"""The source of the failing tests and of the fixtures that they use, for an LLM's briefing."""

import ast
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath

from parrot._base.errors import Refused
from parrot._gate.site import Site
from parrot._python.syntax import FUNCTIONS, Function, last_name, parse_python

_MOST_TESTS = 8
_SET_UP = ("setUp", "setUpClass", "asyncSetUp", "setup_method", "setup_class")


@dataclass(frozen=True)
class _Definition:
    path: str
    node: Function
    source: str

    @property
    def fixture_mark(self) -> str:
        marks = (each for each in self.node.decorator_list if last_name(each) == "fixture")
        return "".join(map(ast.unparse, marks))

    @property
    def requests(self) -> list[str]:
        marks = (each for each in self.node.decorator_list if last_name(each) == "usefixtures")
        named = (n.value for mark in marks for n in ast.walk(mark) if isinstance(n, ast.Constant))
        return [*(each.arg for each in self.node.args.args), *map(str, named)]


def with_their_fixtures(site: Site, tests: Collection[str]) -> Iterator[str]:
    """Yield the source of tests, named as in `tests/test_a.py::TestA::test_b`, and of fixtures."""
    shown: set[tuple[str, int]] = set()
    for test in sorted(tests)[:_MOST_TESTS]:
        for each in _needed_by(site, test):
            if (place := (each.path, each.node.lineno)) not in shown:
                shown.add(place)
                yield f"{each.path}:{each.node.lineno}\n{each.source}"


def _needed_by(site: Site, test: str) -> list[_Definition]:
    path, *classes = test.split("::")
    name = classes.pop() if classes else ""
    path = site.located(path)
    in_its_file = _definitions(site, path, classes)
    conftests = (str(folder / "conftest.py") for folder in reversed(PurePosixPath(path).parents))
    # The nearest fixture of a name hides the others.
    visible = [*(each for file in conftests for each in _definitions(site, file, ())), *in_its_file]
    fixtures = {each.node.name: each for each in visible if each.fixture_mark}
    if not (needed := [each for each in in_its_file if each.node.name == name][-1:]):
        return []
    needed += (each for each in in_its_file if each.node.name in _SET_UP)
    needed += (each for each in fixtures.values() if "autouse=True" in each.fixture_mark)
    for each in needed:  # which grows as it goes
        needed += (fixtures.pop(request) for request in each.requests if request in fixtures)
    return needed


def _definitions(site: Site, path: str, classes: Sequence[str]) -> list[_Definition]:
    """Return the functions of the file's top level, and then those of these classes."""
    with suppress(Refused, SyntaxError, ValueError, RecursionError):
        text = site.read(path)
        lines, nodes = text.split("\n"), list(parse_python(text).body)
        for node in nodes:
            if isinstance(node, ast.ClassDef) and node.name in classes:
                nodes += node.body
        functions = [node for node in nodes if isinstance(node, FUNCTIONS)]
        return [_Definition(path, node, _source(lines, node)) for node in functions]
    return []


def _source(lines: Sequence[str], node: Function) -> str:
    first = min(each.lineno for each in (node, *node.decorator_list))
    return "\n".join(lines[first - 1 : node.end_lineno])
