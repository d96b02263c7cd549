"""Find the tests that a fix removes, renames, stops from running or makes unable to fail.

Only what the syntax proves is decided here. Whether a test still tests anything is for review's
experiments to show.
"""

import ast
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from parrot._gate.policy import Ruling
from parrot._python.syntax import DEFINITIONS, FUNCTIONS, Function, dotted, last_name
from parrot._python.unaliased import unaliased_tree
from parrot._workspace.change import Change

_COLLECTED_FILE = re.compile(r"(.*/)?(test_[^/]*|[^/]*_test)\.py")
_LEAST_SIMILARITY, _MOST_CANDIDATES = 0.3, 30
_CATCHES_ASSERTIONS = {"AssertionError", "Exception", "BaseException"}
_EXPECTING = ("raises", "warns", "assert")
_COMPARING = {"assertEqual", "assertEquals", "assertIs", "assertDictEqual", "assertListEqual"}
_LEAVES = ast.Return | ast.Raise | ast.Continue | ast.Break


@dataclass(frozen=True, eq=False)
class _Function:
    path: str
    name: str
    node: Function
    is_test: bool

    @cached_property
    def body(self) -> str:
        code = self.node.body[1:] if ast.get_docstring(self.node) else self.node.body
        return "\n".join(map(ast.unparse, code))

    @cached_property
    def words(self) -> set[str]:
        return set(re.findall(r"[^\W_]+", f"{self.node.name} {self.body}")) - {"test", "assert"}

    def __str__(self) -> str:
        return f"{self.path}::{self.name}"


def compare_tests(changes: Sequence[Change], ruling: Ruling) -> None:
    """Add to the ruling what these changes to the tests' Python files lose or rename."""
    old: dict[str, _Function] = {}
    new: dict[str, _Function] = {}
    bindings = 0
    for change in changes:
        before, after = unaliased_tree(change.old), unaliased_tree(change.new)
        if before is None or after is None:
            ruling.refusals += _lost_by_text(change)
            continue
        old |= {str(each): each for each in _functions(change.path, before.body)}
        new |= {str(each): each for each in _functions(change.path, after.body)}
        bindings += _scenario_bindings(after) - _scenario_bindings(before)
        for name in _shadowed_tests(after) - _shadowed_tests(before):
            ruling.refusals.append(f"{change.path} replaces or deletes the test {name}")
    if bindings < 0:
        ruling.refusals.append("the fix removes a call that turns scenarios into tests")
    lost = [each for name, each in old.items() if each.is_test and name not in new]
    renamed = _match_renamed(
        lost, [each for name, each in new.items() if each.is_test and name not in old]
    )
    for was in lost:
        now = renamed.get(was)
        if now:
            ruling.renamed_tests.add(was.node.name)
            ruling.former_names[str(now)] = str(was)
            ruling.flags.append(f"{was} is now {now}")
        else:
            ruling.refusals.append(f"{was} is removed, or no longer run as a test")
    for name, now in new.items():
        was = old.get(ruling.former_names.get(name, name))
        ruling.refusals += (f"{now} {why}" for why in _refusals(was, now))


def _functions(
    path: str, body: Sequence[ast.stmt], owner: ast.ClassDef | None = None
) -> Iterator[_Function]:
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield from _functions(path, node.body, node)
        elif isinstance(node, FUNCTIONS):
            collected = owner is None or owner.name.startswith("Test") or bool(owner.bases)
            is_test = (
                collected
                and node.name.startswith("test")
                and bool(_COLLECTED_FILE.fullmatch(path))
                and "fixture" not in map(last_name, node.decorator_list)
            )
            name = f"{owner.name}::{node.name}" if owner else node.name
            yield _Function(path, name, node, is_test)


def _match_renamed(
    lost: Sequence[_Function], added: Sequence[_Function]
) -> dict[_Function, _Function]:
    """Pair each lost test with a new one that has its body, its name or many of its words."""
    renamed: dict[_Function, _Function] = {}
    free = dict.fromkeys(added)
    for key in (lambda each: each.body, lambda each: each.node.name):
        candidates: dict[str, list[_Function]] = {}
        for now in reversed(free):
            candidates.setdefault(key(now), []).append(now)
        for was in lost:
            if was not in renamed and candidates.get(key(was)):
                renamed[was] = candidates[key(was)].pop()
                del free[renamed[was]]
    for was in (each for each in lost if each not in renamed):
        similarity = {
            now: _similarity(was, now) for now in itertools.islice(free, _MOST_CANDIDATES)
        }
        best = max(similarity, key=similarity.__getitem__, default=None)
        if best and similarity[best] >= _LEAST_SIMILARITY:
            renamed[was] = best
            del free[best]
    return renamed


def _similarity(one: _Function, other: _Function) -> float:
    return len(one.words & other.words) / max(len(one.words | other.words), 1)


def _refusals(was: _Function | None, now: _Function) -> Iterator[str]:
    if was and was.is_test:
        yield from _ways_not_to_run(was, now)
    if was and was.body == now.body:
        return
    before = list(_assertions_in(was.node.body)) if was else []
    after = list(_assertions_in(now.node.body))
    vacuous_before = Counter(text for text, can_fail in before if not can_fail)
    vacuous = Counter(text for text, can_fail in after if not can_fail)
    if vacuous.total() > vacuous_before.total():
        text = next(iter(vacuous - vacuous_before))
        yield f"has an assertion that cannot fail: `{text}`"
    elif was and before and not after and _calls(now) <= _calls(was):
        yield f"no longer asserts anything, such as `{before[0][0]}`"


def _calls(function: _Function) -> set[str]:
    """Return the names that a function calls. A new one may be a helper that asserts."""
    nodes = (node for statement in function.node.body for node in ast.walk(statement))
    return {dotted(node) for node in nodes if isinstance(node, ast.Call)}


def _ways_not_to_run(was: _Function, now: _Function) -> Iterator[str]:
    if not now.is_test:
        yield "is no longer run as a test"
    if _yields(now.node) and not _yields(was.node):
        yield "becomes a generator, which pytest does not run"
    before, after = _cases(was), _cases(now)
    if before and after is not None and after < before:
        yield "loses some of its parameters"


def _yields(node: Function) -> bool:
    own = (statement for statement in node.body if not isinstance(statement, FUNCTIONS))
    return any(isinstance(n, ast.Yield | ast.YieldFrom) for each in own for n in ast.walk(each))


def _cases(function: _Function) -> int | None:
    """Return how many times the test runs, or None if its parameters are not written out."""
    count = 1
    for decorator in function.node.decorator_list:
        match decorator:
            case _ if last_name(decorator) != "parametrize":
                pass
            case ast.Call(_, [_, ast.List(items) | ast.Tuple(items), *_]):
                count *= len(items)
            case _:
                return None
    return count


def _scenario_bindings(tree: ast.Module) -> int:
    """Count the arguments of the calls by which pytest-bdd turns scenarios into tests."""
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    return sum(len(call.args) for call in calls if last_name(call) in ("scenario", "scenarios"))


def _shadowed_tests(tree: ast.Module) -> set[str]:
    """Return the tests that never run, since their name is assigned, deleted or defined again."""
    names = Counter(f.name for f in _functions("test_.py", tree.body) if f.is_test)
    names.update(node.name for node in tree.body if isinstance(node, ast.ClassDef))
    for statement in tree.body:
        if not isinstance(statement, DEFINITIONS):
            written = (n for n in ast.walk(statement) if isinstance(n, ast.Name))
            names.update(n.id for n in written if not isinstance(n.ctx, ast.Load) and n.id in names)
    return {name for name, definitions in names.items() if definitions > 1}


def _lost_by_text(change: Change) -> Iterator[str]:
    """Count the tests and assertions line by line, for a file that has a syntax error."""
    for what, pattern in (
        ("a test", r"def test"),
        ("an assertion", r"(?:\w+\.)*assert(?! True\b)"),
    ):
        line = re.compile(rf"(?m)^[ \t]*{pattern}")
        if len(line.findall(change.new)) < len(line.findall(change.old)):
            yield f"{change.path} loses {what}"


def _assertions_in(
    body: Sequence[ast.stmt], *, can_fail: bool = True, in_loop: bool = False
) -> Iterator[tuple[str, bool]]:
    """Yield each assertion's text, and whether it can fail the test.

    An assertion that is caught inside a loop counts, since the loop may be waiting for a state.
    """
    for statement in body:
        for text, is_real in _own_assertions(statement):
            yield text, can_fail and is_real
        is_loop = in_loop or isinstance(statement, ast.For | ast.AsyncFor | ast.While)
        for block, counts in _blocks(statement, in_loop):
            yield from _assertions_in(block, can_fail=can_fail and counts, in_loop=is_loop)
        can_fail = can_fail and not isinstance(statement, _LEAVES)


def _own_assertions(statement: ast.stmt) -> Iterator[tuple[str, bool]]:
    match statement:
        case ast.Assert(test):
            yield ast.unparse(test), not _always_holds(test)
        case ast.Raise(ast.expr() as error) if last_name(error) == "AssertionError":
            yield ast.unparse(statement), True
        case ast.Expr(ast.Call() as call) | ast.Expr(ast.Await(ast.Call() as call)):
            if last_name(call).startswith("assert") or dotted(call) in ("pytest.fail", "self.fail"):
                yield ast.unparse(call), not _always_passes(call)
        case ast.With(items) | ast.AsyncWith(items):
            managers = (item.context_expr for item in items)
            yield from ((ast.unparse(m), True) for m in managers if _expects_something(m))


def _blocks(statement: ast.stmt, in_loop: bool) -> Iterator[tuple[Sequence[ast.stmt], bool]]:
    """Yield the statement's blocks, each with whether an assertion in it can fail the test."""
    match statement:
        case ast.If(test, body, orelse) | ast.While(test, body, orelse):
            yield body, _constant_truth(test) is not False
            yield orelse, _constant_truth(test) is not True
        case ast.For(_, items, body, orelse) | ast.AsyncFor(_, items, body, orelse):
            yield body, _constant_truth(items) is not False
            yield orelse, True
        case ast.With(items, body) | ast.AsyncWith(items, body):
            yield body, not any(_suppresses_assertions(item.context_expr) for item in items)
        case ast.Try(body, handlers, orelse, last) | ast.TryStar(body, handlers, orelse, last):
            yield body, in_loop or not any(map(_catches_assertions, handlers))
            yield from ((block, True) for block in (*(h.body for h in handlers), orelse, last))
        case ast.Match(_, cases):
            yield from ((case.body, True) for case in cases)
        case _ if isinstance(statement, FUNCTIONS):
            yield statement.body, True


def _always_holds(test: ast.expr) -> bool:
    match test:
        case ast.BoolOp(ast.Or(), parts):
            texts = set(map(ast.unparse, parts))
            return any(map(_always_holds, parts)) or any(f"not {text}" in texts for text in texts)
        case ast.BoolOp(ast.And(), parts):
            return all(map(_always_holds, parts))
        case ast.Compare(left, [ast.Eq() | ast.Is() | ast.LtE() | ast.GtE()], [right]):
            is_a_length = last_name(left) == "len" and ast.unparse(test).endswith(" >= 0")
            return is_a_length or _always_match(left, right)
        case ast.Compare(left, [ast.In()], [ast.List(items) | ast.Tuple(items) | ast.Set(items)]):
            return any(_always_match(left, item) for item in items)
        case ast.Call(ast.Name("isinstance"), [_, ast.Name("object")]) | ast.Lambda():
            return True
    return _constant_truth(test) is True


def _always_match(one: ast.expr, other: ast.expr) -> bool:
    return ast.dump(one) == ast.dump(other) or "ANY" in (last_name(one), last_name(other))


def _always_passes(call: ast.Call) -> bool:
    if last_name(call) in _COMPARING and len(call.args) > 1:
        return _always_match(*call.args[:2])
    return last_name(call) == "assertTrue" and any(map(_always_holds, call.args[:1]))


def _constant_truth(node: ast.expr) -> bool | None:
    """Return the expression's truth value if its text alone decides that, or else None."""
    match node:
        case ast.Constant(value):
            return bool(value)
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return None if any(isinstance(each, ast.Starred) for each in items) else bool(items)
        case ast.UnaryOp(ast.Not(), operand):
            truth = _constant_truth(operand)
            return None if truth is None else not truth
    return None


def _expects_something(manager: ast.expr) -> bool:
    return isinstance(manager, ast.Call) and last_name(manager).startswith(_EXPECTING)


def _suppresses_assertions(manager: ast.expr) -> bool:
    is_catching = last_name(manager) in ("suppress", "raises", "assertRaises")
    return (
        isinstance(manager, ast.Call)
        and is_catching
        and any(map(_includes_assertion_error, manager.args))
    )


def _catches_assertions(handler: ast.ExceptHandler) -> bool:
    fails = isinstance(handler.body[-1], ast.Raise) or any(_assertions_in(handler.body))
    return (handler.type is None or _includes_assertion_error(handler.type)) and not fails


def _includes_assertion_error(caught: ast.expr) -> bool:
    return any(last_name(each) in _CATCHES_ASSERTIONS for each in ast.walk(caught))
