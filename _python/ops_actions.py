"""Rewrite tests of Juju actions that were written for Scenario 6.

`run_action` gave an object with the results. Now `run` gives the state, the context has the
results, and an action that fails raises. A test is rewritten whole, or else left alone.
"""

import ast
import tokenize
from collections.abc import Callable, Collection

from parrot._python.import_edits import with_imports, without_orphans
from parrot._python.imports import Import
from parrot._python.source import Source
from parrot._python.syntax import FUNCTIONS, tokens_of

_SUCCEEDS = ("{}.success", "{}.success is True", "{}.failure is None", "not {}.failure")
_FAILS = ("not {}.success", "{}.success is False", "{}.failure")


def with_actions_upgraded(text: str, modules: Collection[str]) -> str:
    """Rewrite each test that runs one action. `modules` are those of the testing library."""
    source = Source.parse(text) if "run_action" in text else None
    if not source:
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
            expects_failure |= _ActionTest(source, function, runs[0], is_action).upgrade()
    new = source.edited()
    if expects_failure:
        failed = Import("ops.testing" if library == "ops.testing" else "scenario", "ActionFailed")
        new = with_imports(new, [Import("", "pytest"), failed])
    return without_orphans(text, new)


class _ActionTest:
    """A test function with one call of `run_action`."""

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
        """Queue the test's edits, and return whether it now expects the action to raise."""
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
        for check in checks:  # the call itself now makes this check
            start, end = source.offset(check.lineno), source.offset((check.end_lineno or 0) + 1)
            comments = _comments_in(source.text[start:end])
            source.replace((start, end), "".join(f"{source.indent(check)}{e}\n" for e in comments))
        self._update_run(
            action, fails=fails, is_used=any(n.attr in ("state", "failure") for n in rest)
        )
        return fails

    def _action(self) -> ast.expr | None:
        """Return the argument if it is a string, or an Action made here after the context."""
        keywords = {each.arg: each.value for each in self._run.keywords}
        action = self._run.args[0] if self._run.args else keywords.get("action")
        if isinstance(action, ast.Constant) or action in self._actions:
            return action
        if action is None or len(self._actions) != 1:
            return None
        made = self._source.parent(self._actions[0])
        if not isinstance(made, ast.Assign) or ast.unparse(made.targets[0]) != ast.unparse(action):
            return None
        stores = (each for each in self._named(self._context) if isinstance(each.ctx, ast.Store))
        return None if any(each.lineno > self._actions[0].lineno for each in stores) else action

    def _named(self, name: str) -> list[ast.Name]:
        return [node for node in self._nodes if isinstance(node, ast.Name) and node.id == name]

    def _uses(self) -> list[ast.Attribute] | None:
        """Return the uses of the output's attributes, or None if it is also used as a whole."""
        if not self._output and not isinstance(self._statement, ast.Expr):
            return None
        names = self._named(self._output)
        uses = [each for each in map(self._source.parent, names) if isinstance(each, ast.Attribute)]
        return uses if len(uses) == max(len(names) - 1, 0) else None

    def _checks(self) -> dict[ast.Assert, bool]:
        """Return the assertions that only say whether the action succeeds, and what each says."""
        forms = {form.format(self._output): form in _SUCCEEDS for form in (*_SUCCEEDS, *_FAILS)}
        found = (node for node in self._nodes if isinstance(node, ast.Assert))
        return {node: forms[code] for node in found if (code := ast.unparse(node.test)) in forms}

    def _shows_a_failure(self, reason: ast.Attribute) -> bool:
        """Return whether an assertion needs a failure's reason, which is None on success."""
        match self._source.parent(reason):
            case ast.Compare(_, [ast.Eq()], [ast.Constant(str()) | ast.JoinedStr()]):
                return bool(self._assertion(reason))
            case ast.Compare(_, [ast.In()], [text]):
                return text is reason
        return False

    def _assertion(self, node: ast.AST) -> ast.AST | None:
        return self._source.enclosing(node, ast.Assert)

    def _can_drop(self, checks: Collection[ast.Assert]) -> bool:
        """Return whether none of these assertions stands under a condition of its own."""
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
        comments = [each for each in _comments_in(source.code(statement)) if each not in call]
        source.replace(statement, f"\n{source.indent(statement)}".join([*comments, call]))


def _comments_in(code: str) -> list[str]:
    tokens = tokens_of(code.lstrip())
    return [token.string for token in tokens if token.type == tokenize.COMMENT]
