"""Compare the tests before and after a fix: none lost, none hollowed out."""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property

from parrot._gate.assertions import Assertion, Strength, assertions_in
from parrot._gate.ruling import Ruling
from parrot._gate.syntax import (
    FUNCTIONS,
    Function,
    dotted,
    imports,
    is_test_file,
    last_name,
    tree_of,
)
from parrot._workspace.change import Change, Fix

_HARMLESS_DECORATORS = re.compile(r"parametrize|usefixtures|asyncio|.*\bpatch(\.\w+)?|staticmethod")
_COLLECTED_FILE = re.compile(r"(.*/)?(test_[^/]*|[^/]*_test)\.py")


@dataclass(frozen=True)
class _Function:
    path: str
    name: str
    node: Function
    is_test: bool
    inherited: tuple[ast.expr, ...]
    """Decorators of the classes around it."""

    @cached_property
    def assertions(self) -> list[Assertion]:
        return assertions_in(self.node.body)

    @cached_property
    def body(self) -> str:
        code = self.node.body[1:] if ast.get_docstring(self.node) else self.node.body
        return "\n".join(map(ast.unparse, code))

    @property
    def decorators(self) -> list[ast.expr]:
        return [*self.inherited, *self.node.decorator_list]

    def __str__(self) -> str:
        return f"{self.path}::{self.name}"


def compare(fix: Fix, ruling: Ruling) -> None:
    old: list[_Function] = []
    new: list[_Function] = []
    bindings = 0
    for change in fix:
        if not is_test_file(change.path):
            continue
        before, after = tree_of(change.old), tree_of(change.new)
        if before is None or after is None:
            ruling.refusals += _lost_by_text(change)
            continue
        old += _functions(change.path, before.body)
        new += _functions(change.path, after.body)
        bindings += _scenario_bindings(after) - _scenario_bindings(before)
        for name in _unbound_tests(after) - _unbound_tests(before):
            ruling.refusals.append(f"{change.path} replaces or deletes the test {name}")
        imported = imports(before)
        for name, source in imports(after).items():
            if imported.get(name, source) != source:
                ruling.flags.append(f"{change.path} now takes {name} from {source}")
        if _replacements(after) - _replacements(before):
            ruling.flags.append(f"{change.path} adds a mock or an automatic fixture")
    if bindings < 0:
        ruling.refusals.append("the fix removes a call that turns scenarios into tests")
    for was in old:
        if now := _successor(was, old, new):
            new.remove(now)
            _compare_functions(was, now, ruling)
        elif was.is_test or was.assertions:
            ruling.refusals.append(f"{was} is removed")
    for added in new:
        bound = any(last_name(decorator) == "scenario" for decorator in added.decorators)
        if added.is_test and not bound and not any(each.strength for each in added.assertions):
            ruling.refusals.append(f"{added} is a new test that asserts nothing")


def _functions(
    path: str, body: Sequence[ast.stmt], owner: ast.ClassDef | None = None
) -> Iterator[_Function]:
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield from _functions(path, node.body, node)
        elif isinstance(node, FUNCTIONS):
            collected = owner is None or owner.name.startswith("Test") or bool(owner.bases)
            is_test = (
                collected and node.name.startswith("test") and bool(_COLLECTED_FILE.fullmatch(path))
            )
            name = f"{owner.name}::{node.name}" if owner else node.name
            yield _Function(path, name, node, is_test, tuple(owner.decorator_list if owner else ()))


def _successor(was: _Function, old: list[_Function], new: list[_Function]) -> _Function | None:
    """The same function after the fix: in place, else moved or renamed with its body intact."""
    same = [now for now in new if str(now) == str(was)]
    names = Counter(map(str, old))
    moved = [now for now in new if str(now) not in names and now.body == was.body]
    if names[str(was)] > 1:  # two definitions shared a name, and either may have been renamed
        same = [now for now in same if now.body == was.body] or moved or same
    return next(iter(same or moved), None)


def _compare_functions(was: _Function, now: _Function, ruling: Ruling) -> None:
    if was.is_test:
        ruling.refusals += (f"{was} {why}" for why in _ways_not_to_run(was, now))
        if str(was) != str(now):
            ruling.renamed_tests.add(was.node.name)
            ruling.flags.append(f"{was} is now {now}")
        if _cases(was) != _cases(now):
            ruling.flags.append(f"{was} runs on other parameters or expected values")
    spare = list(now.assertions)
    rewritten = []
    for assertion in was.assertions:
        kept = [each for each in spare if each.text == assertion.text and _holds(each, assertion)]
        if kept:
            spare.remove(kept[0])
            if kept[0].expected != assertion.expected:
                ruling.flags.append(f"{was} changes the expected value of `{assertion.text}`")
        elif assertion.strength > Strength.NOTHING:
            rewritten.append(assertion)
    for assertion in rewritten:
        heirs = [each for each in spare if each.sides & assertion.sides and _holds(each, assertion)]
        heirs = heirs or [
            each for each in spare if _is_respelt(each, assertion) and _holds(each, assertion)
        ]
        if heirs:
            spare.remove(heirs[0])
            ruling.flags.append(
                f"{was} changes an expected value: `{assertion.text}` is now `{heirs[0].text}`"
            )
        else:
            ruling.refusals.append(f"{was} removes or weakens the assertion `{assertion.text}`")


def _holds(new: Assertion, old: Assertion) -> bool:
    return new.strength >= old.strength and new.guards <= old.guards


def _is_respelt(new: Assertion, old: Assertion) -> bool:
    """Whether the two differ only as a renamed variable or a corrected typo makes them."""
    same_shape = re.sub(r"\w+", "_", new.text) == re.sub(r"\w+", "_", old.text)
    return same_shape and SequenceMatcher(None, new.text, old.text).ratio() > 0.75


def _ways_not_to_run(was: _Function, now: _Function) -> Iterator[str]:
    if not now.is_test or type(was.node) is not type(now.node):
        yield "is no longer run as a test"
    if _yields(now.node) and not _yields(was.node):
        yield "becomes a generator, which pytest does not run"
    for name in set(map(dotted, now.decorators)) - set(map(dotted, was.decorators)):
        if not _HARMLESS_DECORATORS.fullmatch(name.removeprefix("pytest.mark.")):
            yield f"gains the decorator {name}, which can deselect or wrap it"
    if len(_cases(now)) < len(_cases(was)):
        yield "loses some of its parameters"


def _yields(node: Function) -> bool:
    own = (statement for statement in node.body if not isinstance(statement, FUNCTIONS))
    return any(isinstance(n, ast.Yield | ast.YieldFrom) for each in own for n in ast.walk(each))


def _cases(function: _Function) -> list[str]:
    cases = []
    for decorator in function.decorators:
        match decorator:
            case ast.Call(_, [_, ast.List(items) | ast.Tuple(items), *_]):
                if last_name(decorator) == "parametrize":
                    cases += (ast.unparse(item).strip("[]()") for item in items)
    return cases


def _scenario_bindings(tree: ast.Module) -> int:
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    return sum(len(call.args) for call in calls if last_name(call) in ("scenario", "scenarios"))


def _unbound_tests(tree: ast.Module) -> set[str]:
    """Tests whose name is assigned, deleted or defined again, so that the definition never runs."""
    names = Counter(f.name for f in _functions("test_.py", tree.body) if f.is_test)
    names.update(node.name for node in tree.body if isinstance(node, ast.ClassDef))
    for statement in tree.body:
        if not isinstance(statement, (*FUNCTIONS, ast.ClassDef)):
            written = (n for n in ast.walk(statement) if isinstance(n, ast.Name))
            names.update(n.id for n in written if not isinstance(n.ctx, ast.Load) and n.id in names)
    return {name for name, definitions in names.items() if definitions > 1}


def _replacements(tree: ast.Module) -> Counter[str]:
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    return Counter(
        ast.unparse(call)
        for call in calls
        if re.search(r"\b(patch|setattr)\b", dotted(call))
        or any(keyword.arg == "autouse" for keyword in call.keywords)
    )


def _lost_by_text(change: Change) -> Iterator[str]:
    """All that can be said of a file with a syntax error, which has no tree."""
    for what, pattern in (
        ("a test", r"def test"),
        ("an assertion", r"(?:\w+\.)*assert(?! True\b)"),
    ):
        before, after = (
            len(re.findall(rf"(?m)^\s*{pattern}", t)) for t in (change.old, change.new)
        )
        if after < before:
            yield f"{change.path} loses {what}"
