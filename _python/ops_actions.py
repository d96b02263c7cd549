"""Rewrite tests of Juju actions that were written for Scenario 6.

`run_action` gave an object with the results. Now `run` gives the state, the context has the
results, and an action that fails raises. A test is rewritten whole, or else left alone.
"""

import ast
import io
import tokenize
from collections.abc import Callable, Collection

from parrot._python.imports import Import, with_imports, without_orphans
from parrot._python.source import FUNCTIONS, Source

_SUCCEEDS = ("{}.success", "{}.success is True", "{}.failure is None", "not {}.failure")
_FAILS = ("not {}.success", "{}.success is False", "{}.failure")


def with_actions_upgraded(text: str, modules: Collection[str]) -> str:
    """`modules` are the library's."""
    if "run_action" not in text or not (source := Source.parse(text)):
        return text
    known = (
        name.rpartition(".")[0] if name not in modules else name
        for name in source.imported.values()
    )
    library = next((name for name in known if name in modules), None)
    if library is None:
        return text

    def is_action(node: ast.AST) -> bool:
        names = [f"{module}.Action" for module in modules]
        return isinstance(node, ast.Call) and source.full_name(node.func) in names

    expects_failure = False
    for function in source.nodes(FUNCTIONS):
        calls = [node for node in ast.walk(function) if isinstance(node, ast.Call)]
        runs = [call for call in calls if getattr(call.func, "attr", "") == "run_action"]
        if len(runs) == 1:  # the context keeps only the last one's results
            expects_failure |= _Test(source, function, runs[0], is_action).upgrade()
    new = source.edited()
    if expects_failure:
        failed = Import("ops.testing" if library == "ops.testing" else "scenario", "ActionFailed")
        new = with_imports(new, [Import("", "pytest"), failed])
    return without_orphans(text, new)


class _Test:
    def __init__(
        self, source: Source, function: ast.AST, run: ast.Call, is_action: Callable[[ast.AST], bool]
    ) -> None:
        assert isinstance(run.func, ast.Attribute)
        self._source, self._run = source, run
        self._nodes = list(ast.walk(function))
        self._context = source.code(run.func.value)
        self._actions = [
            node for node in self._nodes if isinstance(node, ast.Call) and is_action(node)
        ]
        self._statement = source.parent(run)
        match self._statement:
            case ast.Assign([ast.Name(name)]):
                self._output = name
            case _:
                self._output = ""

    def upgrade(self) -> bool:
        """Returns whether the test now expects the action to raise."""
        source, action = self._source, self._action()
        checks, uses = self._checks(), self._uses()
        if action is None or uses is None:
            return False
        reasons = [n for n in uses if n.attr == "failure" and self._assertion(n) not in checks]
        fails = not all(checks.values()) or any(map(self._shows_a_failure, reasons))
        if fails and any(checks.values()):
            return False
        new_names = self._new_names(fails=fails)
        rest = [node for node in uses if self._assertion(node) not in checks]
        if not all(node.attr in new_names for node in rest) or not self._can_drop(checks):
            return False
        for node in rest:
            source.replace(node, new_names[node.attr])
        for check in checks:  # the call itself now makes it
            start, end = source.offset(check.lineno), source.offset((check.end_lineno or 0) + 1)
            remarks = _comments_in(source.text[start:end])
            source.replace((start, end), "".join(f"{source.indent(check)}{e}\n" for e in remarks))
        self._update_run(
            action, fails=fails, is_used=any(n.attr in ("state", "failure") for n in rest)
        )
        return fails

    def _action(self) -> ast.expr | None:
        """The argument, if it is a name or an Action that is made here once the context exists."""
        keywords = {each.arg: each.value for each in self._run.keywords}
        action = self._run.args[0] if self._run.args else keywords.get("action")
        if isinstance(action, ast.Constant) or action in self._actions:
            return action
        for node in self._actions if len(self._actions) == 1 and action else ():
            made = self._source.parent(node)
            stores = (
                e for e in self._nodes if isinstance(e, ast.Name) and isinstance(e.ctx, ast.Store)
            )
            is_too_early = any(e.id == self._context and e.lineno > node.lineno for e in stores)
            if isinstance(made, ast.Assign) and not is_too_early and action:
                return action if ast.unparse(made.targets[0]) == ast.unparse(action) else None
        return None

    def _uses(self) -> list[ast.Attribute] | None:
        """None if the output is used as a whole, as by a helper."""
        if not self._output and not isinstance(self._statement, ast.Expr):
            return None
        names = [
            node for node in self._nodes if isinstance(node, ast.Name) and node.id == self._output
        ]
        uses = [
            each for node in names if isinstance(each := self._source.parent(node), ast.Attribute)
        ]
        return uses if len(uses) == max(len(names) - 1, 0) else None

    def _checks(self) -> dict[ast.Assert, bool]:
        """The assertions that only say whether the action succeeds, with what each expects."""
        forms = {form.format(self._output): form in _SUCCEEDS for form in (*_SUCCEEDS, *_FAILS)}
        found = (node for node in self._nodes if isinstance(node, ast.Assert))
        return {node: forms[code] for node in found if (code := ast.unparse(node.test)) in forms}

    def _shows_a_failure(self, reason: ast.Attribute) -> bool:
        """Whether an assertion holds only if there is a reason, which is None on success."""
        match self._source.parent(reason):
            case ast.Compare(_, [ast.Eq()], [ast.Constant(str()) | ast.JoinedStr()]):
                return bool(self._assertion(reason))
            case ast.Compare(_, [ast.In()], [text]):
                return text is reason
        return False

    def _assertion(self, node: ast.AST) -> ast.AST | None:
        return next((e for e in self._source.ancestors(node) if isinstance(e, ast.Assert)), None)

    def _can_drop(self, checks: Collection[ast.Assert]) -> bool:
        """Not one that is under a condition."""
        blocks = (self._statement, *self._source.ancestors(self._run))
        return all(self._source.parent(check) in blocks for check in checks)

    def _new_names(self, *, fails: bool) -> dict[str, str]:
        names = {name: f"{self._context}.action_{name}" for name in ("results", "logs")}
        if fails:
            raised = f"{self._output}.value"
            return names | {"state": f"{raised}.state", "failure": f"{raised}.message"}
        return names | {"state": self._output}

    def _update_run(self, action: ast.expr, *, fails: bool, is_used: bool) -> None:
        source, statement = self._source, self._statement
        assert isinstance(statement, ast.stmt)
        event = f"{self._context}.on.action"
        texts = []
        for each in (*self._run.args, *self._run.keywords):
            if each is not action and getattr(each, "value", None) is not action:
                texts.append(source.code(each))
            elif isinstance(action, ast.Constant):
                texts.insert(0, f"{event}({source.code(action)})")
            elif isinstance(action, ast.Call):
                texts.insert(0, event + source.code(action).removeprefix(source.code(action.func)))
            else:
                texts.insert(0, source.code(action))
                source.replace(self._actions[0].func, event)
        call = f"{self._context}.run({', '.join(texts)})"
        if fails:
            head = f"with pytest.raises(ActionFailed){f' as {self._output}' if is_used else ''}:"
            call = f"{head}\n{source.indent(statement)}    {call}"
        elif is_used:
            call = f"{self._output} = {call}"
        remarks = [each for each in _comments_in(source.code(statement)) if each not in call]
        source.replace(statement, f"\n{source.indent(statement)}".join([*remarks, call]))


def _comments_in(code: str) -> list[str]:
    tokens = tokenize.generate_tokens(io.StringIO(code.lstrip()).readline)
    return [token.string for token in tokens if token.type == tokenize.COMMENT]
