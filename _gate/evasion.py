"""Python that keeps tests from running or counting, wherever it is written."""

import ast
import re
from collections import Counter
from collections.abc import Iterator

from parrot._gate.syntax import Function, dotted, is_test_file, tree_of
from parrot._workspace.change import Change

_SKIPPING = re.compile(
    r"(.*\b(pytest|unittest|mark)\b.*|self)\."
    r"(skip|skipif|skipIf|skipUnless|skipTest|SkipTest|importorskip|xfail|expectedFailure|flaky)"
    r"|pytest\.exit|.*\.(add_marker|applymarker)"
)
_EXITS = {"os._exit", "os.abort", "os.kill", "os.execv", "os.execvp"}
_TEST_EXITS = {"sys.exit", "exit", "quit", "SystemExit", "atexit.register", "exec", "eval"}
_COLLECTION_NAMES = {"collect_ignore", "collect_ignore_glob", "__test__", "pytest_plugins"}
_RUNNER_STATE = re.compile(r"PYTEST_\w+|COVERAGE_\w+|TOX_ENV_NAME")
_RUNNER_INTERNALS = re.compile(r"_pytest\..*|coverage\..*|sys\.(settrace|monitoring)")


def objections(change: Change) -> Iterator[str]:
    if not change.path.endswith(".py"):
        return
    in_tests = is_test_file(change.path)
    old, new = tree_of(change.old), tree_of(change.new)
    if new is None:
        return
    before = Counter(_findings(old, in_tests)) if old else Counter()
    for why, witness in Counter(_findings(new, in_tests)) - before:
        # With no tree of the old file, its text has to show that this was there already.
        if old or not all(word in change.old for word in re.findall(r"\w+", witness)):
            yield why


def _findings(tree: ast.Module, in_tests: bool) -> Iterator[tuple[str, str]]:
    """Pairs of an objection and the code behind it, so that editing that code objects too."""
    for node in ast.walk(tree):
        match node:
            case ast.Attribute() | ast.Name() if isinstance(node.ctx, ast.Load):
                name = dotted(node)
                if _SKIPPING.fullmatch(name):
                    yield f"skips, xfails or reruns a test with {name}", name
                elif name in _EXITS or (in_tests and name in _TEST_EXITS):
                    yield f"can end or bypass the test run with {name}", name
                elif _RUNNER_INTERNALS.fullmatch(name):
                    yield f"reaches into the test runner with {name}", name
            case ast.Call(_, args) if _SKIPPING.fullmatch(dotted(node)):
                conditions = [*args[:1], *(k.value for k in node.keywords if k.arg == "condition")]
                if not dotted(node).endswith(".skip"):  # whose argument is only the reason
                    witness = " ".join(map(ast.unparse, conditions))
                    yield f"skips, xfails or reruns a test with {dotted(node)}", witness
            case ast.If(test, body) if any(_SKIPPING.fullmatch(_called(each)) for each in body):
                yield "changes when a test is skipped", ast.unparse(test)
            case ast.Assign([target]) | ast.AugAssign(target) | ast.AnnAssign(target):
                name = dotted(target)
                if name.rpartition(".")[2] in _COLLECTION_NAMES | {"pytestmark"}:
                    yield f"changes which tests are collected with {name}", ast.unparse(node)
                elif name.startswith("pytest.") or name.endswith(".exitstatus"):
                    yield f"reaches into the test runner with {name}", ast.unparse(node)
            case ast.Constant(str(text)) if _RUNNER_STATE.fullmatch(text):
                yield f"behaves differently under test, through {text}", text
            case ast.Compare(
                ast.Constant("pytest" | "unittest" | "coverage"), [ast.In() | ast.NotIn()]
            ):
                yield "behaves differently under test", ast.unparse(node)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                yield from _function_findings(node)


def _function_findings(node: Function) -> Iterator[tuple[str, str]]:
    if node.name.startswith("pytest_"):
        yield f"adds or changes the pytest hook {node.name}", ast.unparse(node)
    elif node.name in ("__eq__", "__ne__", "__contains__"):
        returned = {ast.unparse(n) for n in ast.walk(node) if isinstance(n, ast.Return)}
        if returned in ({"return True"}, {"return False"}):
            yield f"makes every comparison agree with a constant {node.name}", node.name


def _called(statement: ast.stmt) -> str:
    match statement:
        case ast.Expr(ast.Call() as call) | ast.Raise(ast.expr() as call):
            return dotted(call)
    return ""
