"""What a function really asserts: the checks that can run, can fail, and how much they say."""

import ast
import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from parrot._gate.syntax import FUNCTIONS, dotted, last_name


class Strength(IntEnum):
    NOTHING = 0
    """Cannot fail."""
    LOOSE = 1
    """Truth, type or inequality."""
    PARTIAL = 2
    """Membership, order or the kind of an error."""
    EXACT = 3


@dataclass(frozen=True)
class Assertion:
    text: str
    strength: Strength
    guards: int
    """How many conditions stand between the function's start and this check."""
    sides: frozenset[str] = field(compare=False)
    """What it compares. A rewritten assertion has to keep one of these."""
    expected: str = field(compare=False)
    """The literal values in it, with local names followed."""


_UNITTEST = {
    "assertEqual": "{} == {}",
    "assertNotEqual": "{} != {}",
    "assertTrue": "{}",
    "assertFalse": "not ({})",
    "assertIs": "{} is {}",
    "assertIsNot": "{} is not {}",
    "assertIsNone": "{} is None",
    "assertIsNotNone": "{} is not None",
    "assertIn": "{} in {}",
    "assertNotIn": "{} not in {}",
    "assertIsInstance": "isinstance({}, {})",
    "assertGreater": "{} > {}",
    "assertLess": "{} < {}",
}
_OPPOSITE = {ast.In: ast.NotIn, ast.Is: ast.IsNot, ast.Eq: ast.NotEq}
_OPPOSITE |= {value: key for key, value in _OPPOSITE.items()}
_CATCHES_ASSERTIONS = {"AssertionError", "Exception", "BaseException"}
_PURE = {"len", "bool", "str", "int", "list", "set", "sorted", "all", "any", "isinstance"}


def assertions_in(body: Sequence[ast.stmt]) -> list[Assertion]:
    return list(_Walk(body).block(body, 0))


class _Walk:
    def __init__(self, body: Sequence[ast.stmt]) -> None:
        self._values: dict[str, ast.expr] = {}
        self._used = {
            n.id for statement in body for n in ast.walk(statement) if isinstance(n, ast.Name)
        }

    def block(self, statements: Sequence[ast.stmt], guards: int) -> Iterator[Assertion]:
        for statement in statements:
            yield from self._statement(statement, guards)
            if isinstance(statement, ast.Return | ast.Raise | ast.Continue | ast.Break):
                return
            if not isinstance(statement, FUNCTIONS):
                guards += any(map(_leaves_early, ast.walk(statement)))

    def _statement(self, node: ast.stmt, guards: int) -> Iterator[Assertion]:
        match node:
            case ast.Assert(test):
                yield from self._condition(test, guards)
            case ast.Raise(ast.expr() as error) if last_name(error) == "AssertionError":
                yield from self._condition(ast.Constant(False), guards)
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                ast.Name(name), _, ast.expr() as value
            ):
                self._values[name] = self._inlined(value)
            case ast.Expr(ast.Call() as call) | ast.Expr(ast.Await(ast.Call() as call)):
                yield from self._call(call, guards)
            case ast.If(test, body, orelse) | ast.While(test, body, orelse):
                truth = _constant_truth(self._inlined(test))
                extra = truth is None
                yield from self.block(body if truth is not False else [], guards + extra)
                yield from self.block(orelse if truth is not True else [], guards + extra)
            case ast.For(_, items, body, orelse) | ast.AsyncFor(_, items, body, orelse):
                if _constant_truth(self._inlined(items)) is not False:
                    yield from self.block([*body, *orelse], guards + 1)
            case ast.With(items, body) | ast.AsyncWith(items, body):
                yield from self._with([item.context_expr for item in items], body, guards)
            case ast.Try(body, handlers, orelse, final) | ast.TryStar(
                body, handlers, orelse, final
            ):
                if not any(map(_swallows_assertions, handlers)):
                    quiet = any(not isinstance(h.body[-1], ast.Raise) for h in handlers)
                    yield from self.block(body, guards + quiet)
                for branch in (*(handler.body for handler in handlers), orelse):
                    yield from self.block(branch, guards + 1)
                yield from self.block(final, guards)
            case ast.Match(_, cases):
                for case in cases:
                    yield from self.block(case.body, guards + 1)
            case ast.FunctionDef(name, _, body) | ast.AsyncFunctionDef(name, _, body):
                if name in self._used:
                    yield from self.block(body, guards + 1)

    def _with(
        self, managers: list[ast.expr], body: list[ast.stmt], guards: int
    ) -> Iterator[Assertion]:
        for manager in managers:
            if not isinstance(manager, ast.Call):
                continue
            name = last_name(manager)
            expects = name in ("raises", "warns") or name.startswith(("assertRaises", "assertLogs"))
            broad = any(map(_covers_assertions, manager.args[:1] if expects else manager.args))
            if expects:
                precise = len(manager.args) + len(manager.keywords) > 1
                strength = Strength.LOOSE if broad else Strength(2 + precise)
                arguments = ", ".join(
                    ast.unparse(each) for each in (*manager.args, *manager.keywords)
                )
                text = f"raises({arguments})"
                yield Assertion(text, strength, guards, frozenset({"raises"}), arguments)
            if expects or name == "suppress":
                guards += 1
                body = [] if broad else body
        yield from self.block(body, guards)

    def _call(self, call: ast.Call, guards: int) -> Iterator[Assertion]:
        name = last_name(call)
        if (template := _UNITTEST.get(name)) and len(call.args) >= template.count("{}"):
            source = template.format(*(f"({ast.unparse(arg)})" for arg in call.args))
            if not any(isinstance(arg, ast.Starred) for arg in call.args):
                yield from self._condition(ast.parse(source, mode="eval").body, guards)
        elif dotted(call) in ("pytest.fail", "self.fail"):
            yield from self._condition(ast.Constant(False), guards)
        elif name.lstrip("_").startswith(("assert", "check_", "verify_")) or name in (
            "wait",
            "raises",
        ):
            exact = (call.args or call.keywords) and not _is_vague(call)
            strength = (
                Strength.EXACT if exact else Strength(1 + name.endswith(("once", "not_called")))
            )
            owner = ast.unparse(call.func.value) if isinstance(call.func, ast.Attribute) else name
            literals = _literals(self._inlined(call))
            yield Assertion(ast.unparse(call), strength, guards, frozenset({owner}), literals)

    def _condition(self, test: ast.expr, guards: int) -> Iterator[Assertion]:
        test = _normal_form(test)
        if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And):
            for part in test.values:
                yield from self._condition(part, guards)
            return
        inlined = self._inlined(test)
        match test:
            case ast.Compare(left, _, others):
                sides = [left, *others]
            case ast.UnaryOp(ast.Not(), operand):
                sides = [operand]
            case ast.Call(func, args):
                sides = [test, func, *args]
            case _:
                sides = [test]
        names = frozenset(map(ast.unparse, sides))
        yield Assertion(ast.unparse(test), _strength(inlined), guards, names, _literals(inlined))

    def _inlined(self, node: ast.expr) -> ast.expr:
        inlined = _Inline(self._values).visit(copy.deepcopy(node))
        return inlined if sum(1 for _ in ast.walk(inlined)) < 2000 else node


class _Inline(ast.NodeTransformer):
    def __init__(self, values: dict[str, ast.expr]) -> None:
        self._values = values

    def visit_Name(self, node: ast.Name) -> ast.expr:
        value = self._values.get(node.id, node)
        # An empty container is there to be filled, so its first value says nothing.
        is_container = isinstance(value, ast.List | ast.Dict) and _constant_truth(value) is False
        return node if is_container else value


def _normal_form(test: ast.expr) -> ast.expr:
    """One spelling for the forms that linters rewrite into each other."""
    match test:
        case ast.UnaryOp(ast.Not(), ast.Compare(left, [op], right)) if type(op) in _OPPOSITE:
            return _normal_form(ast.Compare(left, [_OPPOSITE[type(op)]()], right))
        case ast.Compare(left, [ast.Eq() | ast.Is()], [ast.Constant(True)]):
            return left
        case ast.Compare(left, [ast.Eq() | ast.Is()], [ast.Constant(False)]):
            return ast.UnaryOp(ast.Not(), left)
        case ast.Compare(left, [ast.Eq() | ast.NotEq() as op], [ast.Constant(None) as none]):
            return ast.Compare(left, [ast.Is() if isinstance(op, ast.Eq) else ast.IsNot()], [none])
        case ast.Compare(left, [ast.Eq() | ast.NotEq() as op], [right]):
            first, second = sorted((left, right), key=lambda n: (_is_literal(n), ast.unparse(n)))
            return ast.Compare(first, [op], [second])
    return test


def _strength(test: ast.expr) -> Strength:
    if _constant_truth(test) is False:
        return Strength.EXACT
    if _is_literal(test) or _constant_truth(test):
        return Strength.NOTHING
    match test:
        case ast.BoolOp(ast.Or(), parts):
            forms = {ast.unparse(_normal_form(part)) for part in parts}
            denials = {ast.unparse(_normal_form(ast.UnaryOp(ast.Not(), part))) for part in parts}
            weakest = Strength.NOTHING if forms & denials else min(map(_strength, parts))
            return min(weakest, Strength.LOOSE)
        case ast.Compare(left, [op, *_], [right, *_]):
            subject = ast.unparse(left)
            members = right.elts if isinstance(right, ast.List | ast.Tuple | ast.Set) else []
            if subject in map(ast.unparse, (right, *members)) or "ANY" in map(
                last_name, (left, right)
            ):
                return Strength.NOTHING
            if subject.startswith("len(") and isinstance(op, ast.GtE) and ast.unparse(right) == "0":
                return Strength.NOTHING
            if isinstance(op, ast.NotEq | ast.IsNot):
                return Strength.LOOSE
            exact = isinstance(op, ast.Eq | ast.Is) and not _is_vague(test)
            return Strength.EXACT if exact else Strength.PARTIAL
        case ast.Call(ast.Name("isinstance"), [_, ast.Name("object")]) | ast.Lambda():
            return Strength.NOTHING
    return Strength.LOOSE


def _is_vague(node: ast.AST) -> bool:
    return any(
        last_name(each) == "ANY"
        or (
            isinstance(each, ast.Call)
            and last_name(each) == "approx"
            and len(each.args) + len(each.keywords) > 1
        )
        for each in ast.walk(node)
    )


def _is_literal(node: ast.AST) -> bool:
    return all(each.id in _PURE for each in ast.walk(node) if isinstance(each, ast.Name))


def _literals(node: ast.AST) -> str:
    sides = [node.left, *node.comparators] if isinstance(node, ast.Compare) else []
    return ", ".join(ast.unparse(side) for side in sides if _is_literal(side))


def _constant_truth(node: ast.expr) -> bool | None:
    match node:
        case ast.Constant(value):
            return bool(value)
        case ast.List(items) | ast.Tuple(items) | ast.Set(items) | ast.Dict(_, items):
            return bool(items)
        case ast.UnaryOp(ast.Not(), operand) if (truth := _constant_truth(operand)) is not None:
            return not truth
    return None


def _leaves_early(node: ast.AST) -> bool:
    return isinstance(node, ast.Return | ast.Continue | ast.Break)


def _covers_assertions(caught: ast.expr) -> bool:
    return any(last_name(each) in _CATCHES_ASSERTIONS for each in ast.walk(caught))


def _swallows_assertions(handler: ast.ExceptHandler) -> bool:
    catches = handler.type is None or _covers_assertions(handler.type)
    return catches and not isinstance(handler.body[-1], ast.Raise)
