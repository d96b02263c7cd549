"""Find out which options a suite takes and how it uses them, without running it.

The env's own pytest is asked for its help. No other command of the env is run, apart from those
that install, since any of them might pack or deploy.
"""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from parrot._base.errors import ParrotError, SetupError
from parrot._base.options import Collection
from parrot._checks.commands import text_of
from parrot._checks.executor import Executor
from parrot._checks.tox import require_env
from parrot._checks.tox_config import Env, ask_for_config, ask_for_masked, is_listed, read_config
from parrot._juju.suite import NO_SPREAD, Suite
from parrot._python.syntax import FUNCTIONS, last_name, parse_or_empty

JUBILANT_2 = frozenset({"--juju-model", "--no-juju-teardown"})
JUBILANT_1 = OPERATOR = frozenset({"--model", "--keep-models"})

_ENV = Collection.ITEST.tox_env
_POSARGS = "--parrot-posargs"
_TIMEOUT = 600.0
_SPREAD = re.compile(r"(^|[\s/'\"])(spread|charmcraft[ .](test|spread))($|[\s'\"])")
_IN_THE_HELP = re.compile(r"(?m)^  (-\S+(?: \S+)*)")
_IN_A_CONFTEST = re.compile(r"""addoption\(\s*(?:["']-\w["'],\s*)?["'](--[\w-]+)""")
_OLD_JUBILANT = re.compile(
    r'name = "pytest-jubilant"\s+version = "[01]\.'
    r"|pytest-jubilant *([=~^]=? *[01]|(>=[\d.]+, *)?< *2)"
)
_DEPENDENCY_FILES = ("*.lock", "tox.ini", "tox.toml", "pyproject.toml", "*requirements*.txt")
_PROVIDES_A_MODEL = {"Juju", "Model", "temp_model", "add_model", "destroy_model", "get_juju"}
_SKIPPING_CALLS = {"skip", "skipif", "xfail"}
_EXERCISES_A_CHARM = {"deploy", "remove_application", "remove_unit", "remove_relation", "wait"}
_BRANCHES = (ast.If, ast.IfExp, ast.BoolOp, ast.Compare, ast.While, ast.Match, ast.comprehension)


@dataclass(frozen=True)
class SuiteInfo:
    """What parrot has found out about the way that a suite is called."""

    options: frozenset[str]
    """The long options that the suite's pytest takes."""
    env_args: tuple[str, ...] = ()
    """The arguments that the env itself gives pytest."""
    takes_posargs: bool = True
    needs_the_path: bool = False
    """True if none of those arguments leads to the suite, as when posargs replace the path."""
    pass_env: tuple[str, ...] = ("*",)
    sources: tuple[str, ...] = ()
    """The text of the suite's file, and then of the conftests and helpers that it may use."""

    def mentions(self, pattern: str) -> bool:
        """Return whether a regex matches anywhere in the suite's sources."""
        return any(re.search(pattern, source) for source in self.sources)

    def passes(self, variable: str) -> bool:
        """Return whether tox passes a variable on to the suite."""
        return is_listed(variable, self.pass_env)


def inspect_suite(executor: Executor, suite: Suite) -> SuiteInfo:
    return replace(_ask_the_env(executor, suite), sources=sources_of(executor.charm_path, suite))


def sources_of(charm_path: Path, suite: Suite) -> tuple[str, ...]:
    """Return the text of the suite, and then of each conftest and helper that it may use.

    Another test file counts only if the suite names it, as in an import or in `pytest_plugins`.
    """
    own = _joined_text(charm_path / path for path in (suite.path, *suite.namesakes))
    others = (
        path
        for path in sorted((*charm_path.glob("conftest.py"), *charm_path.glob("tests/**/*.py")))
        if {"unit", "scenario", "lib", "src"}.isdisjoint(path.relative_to(charm_path).parts)
        and (not path.name.startswith("test_") or re.search(rf"\b{re.escape(path.stem)}\b", own))
    )
    return own, *(text_of(path) for path in others)


def _ask_the_env(executor: Executor, suite: Suite) -> SuiteInfo:
    """Return the options that the env's pytest lists, or a guess if it cannot be asked."""
    config = ask_for_config(executor, _ENV, [_POSARGS])
    require_env(config.text, _ENV, executor.charm_path)
    try:
        env = read_config(config, executor)[_ENV]
    except (ParrotError, KeyError):  # The run itself will say what is wrong with tox.
        return SuiteInfo(_guess_options(executor.charm_path, suite))
    calls = [command for command in env.commands if command.runs_pytest]
    if not calls and any(_SPREAD.search(str(command)) for command in env.commands):
        raise SetupError(
            f"the env {_ENV} runs spread, and {NO_SPREAD}; make that env run pytest, "
            "on a controller that is set up beforehand"
        )
    call = next((command for command in calls if _POSARGS in command.args), None)
    if not call and not any(_POSARGS in str(command) for command in env.commands):
        return SuiteInfo(frozenset(), takes_posargs=False, pass_env=env.pass_env)
    path = executor.charm_path / suite.path
    args = tuple(arg for arg in call.args if arg != _POSARGS) if call else ()
    needs_the_path = bool(call) and not _leads_to(path, args, env.cwd)
    # Behind make or a script, the pytest that the env has installed is the likeliest one.
    program = call.program if call else (str(env.folder / "bin/pytest"),)
    argv = [*program, *args, *([str(path)] if needs_the_path or not call else []), "--help"]
    answer = _ask_pytest(executor, env, argv)
    options = frozenset(re.findall(r"--[\w-]+", " ".join(_IN_THE_HELP.findall(answer))))
    if not options:
        options = _guess_options(executor.charm_path, suite)
    elif "could not load initial conftests" in answer:  # A fix may repair them.
        options |= _conftest_options(executor.charm_path, suite)
    return SuiteInfo(options, args, needs_the_path=needs_the_path, pass_env=env.pass_env)


def _leads_to(path: Path, args: Sequence[str], cwd: Path) -> bool:
    """Return whether one of pytest's arguments is the path or a folder above it."""
    given = (arg.partition("::")[0] for arg in args if not arg.startswith("-"))
    return any(path.resolve().is_relative_to((cwd / arg).resolve()) for arg in given)


def _ask_pytest(executor: Executor, env: Env, argv: Sequence[str]) -> str:
    """Install the env, and return what the command prints, or nothing if it cannot run."""
    if not executor.install(env.name).ok:
        return ""
    variables = {**env.variables, **ask_for_masked(executor, env)}
    variables |= {"PYTHONDONTWRITEBYTECODE": "1", "PY_COLORS": "0"}

    def output_of(argv: Sequence[str]) -> str:
        return executor.start(
            argv, cwd=env.cwd, env=variables, timeout=_TIMEOUT, label=argv[0]
        ).text

    try:
        for command in (*env.commands_pre, *env.commands):
            if command.installs:
                output_of(command.argv)
        return output_of(argv)
    except ParrotError:
        return ""


def _guess_options(charm_path: Path, suite: Suite) -> frozenset[str]:
    """Guess the options from the charm's conftests and dependencies."""
    paths = (path for pattern in _DEPENDENCY_FILES for path in charm_path.glob(pattern))
    text = "\n".join([_joined_text(paths), *sources_of(charm_path, suite)])
    options = _conftest_options(charm_path, suite)
    if re.search("pytest[-_]jubilant", text):
        options |= JUBILANT_1 if _OLD_JUBILANT.search(text) else JUBILANT_2
    if re.search("pytest[-_]operator", text):
        options |= OPERATOR
    return options


def _conftest_options(charm_path: Path, suite: Suite) -> frozenset[str]:
    paths = (charm_path / folder / "conftest.py" for folder in suite.path.parents)
    return frozenset(_IN_A_CONFTEST.findall(_joined_text(paths)))


def _joined_text(paths: Iterable[Path]) -> str:
    return "\n".join(map(text_of, paths))


def depends_on(sources: Iterable[str], options: Iterable[str], *, is_a_flag: bool) -> bool:
    """Return whether what these files test may depend on one of the options or variables.

    An option is harmless where it only goes to add, open or destroy a Juju model. Any other use may
    skip a test, deselect it or cut it short, which no output would show. A test that is handed a
    flag is taken to act on it. One that is handed a name must also branch.
    """
    parts = [part for source in sources for part in _statements(source)]
    keys, carriers = _keys_of(set(options), parts), set[str]()
    parts = [part for part in parts if not _is_harmless(part)]
    while readers := [part for part in parts if _reads(part, keys, carriers, is_a_flag)]:
        for part in readers:
            name = part.name if isinstance(part, FUNCTIONS) else ""
            if _branches(part) or name.startswith("pytest_"):
                return True
            if is_a_flag and name.startswith("test"):
                return True
            # It is a fixture, a helper or a constant that passes the value on.
            carriers.update(_names_of(part))
            parts.remove(part)
    return False


def _statements(source: str) -> Iterator[ast.stmt]:
    """Yield a file's functions, methods and other statements, or none if it does not parse."""
    for node in parse_or_empty(source).body:
        if isinstance(node, ast.ClassDef):
            yield from (*map(ast.Expr, node.decorator_list), *node.body)
        else:
            yield node


def _keys_of(options: set[str], parts: Iterable[ast.stmt]) -> set[str]:
    """Return every key for the options, such as keep_models and any alias for --keep-models."""
    keys = set(options)
    for call in (node for part in parts for node in ast.walk(part) if isinstance(node, ast.Call)):
        if any(_is_one_of(arg, options) for arg in call.args) and "addoption" in _calls(call):
            names = (*call.args, *(each.value for each in call.keywords if each.arg == "dest"))
            keys.update(str(each.value) for each in names if isinstance(each, ast.Constant))
    return keys | {key.lstrip("-").replace("-", "_") for key in keys}


def _is_harmless(part: ast.stmt) -> bool:
    """Return whether a statement only declares options, or only provides a Juju model."""
    if not isinstance(part, FUNCTIONS):
        return False
    if part.name == "pytest_addoption":
        return True
    calls = _calls(part)
    if part.name.startswith("test") or calls & (_SKIPPING_CALLS | _EXERCISES_A_CHARM):
        return False
    yields = [node.lineno for node in ast.walk(part) if isinstance(node, ast.Yield)]
    asserts = [node.lineno for node in ast.walk(part) if isinstance(node, ast.Assert | ast.Raise)]
    checks_afterwards = bool(yields and asserts and max(asserts) > min(yields))
    provides_a_model = bool(calls & _PROVIDES_A_MODEL) or "juju" in _names_of(part)
    return provides_a_model and not checks_afterwards


def _reads(part: ast.stmt, keys: set[str], carriers: set[str], is_a_flag: bool) -> bool:
    """Return whether a statement reads an option, by one of its keys or through a carrier."""
    for node in ast.walk(part):
        match node:
            case ast.Call(args=args) if any(_is_one_of(arg, keys) for arg in args):
                # "--model" is also an argument of juju, and "model" a key of its status.
                if is_a_flag or re.search(r"get(option|value|env)|environ", ast.unparse(node.func)):
                    return True
            case ast.Constant(value=str(text)) if "config." in text:  # A condition for skipif.
                if any(re.search(rf"\b{re.escape(key)}\b", text) for key in keys):
                    return True
            case ast.Constant(value=str(text)) if is_a_flag and text in keys:
                return True
            case ast.Subscript(value=ast.Attribute(attr="environ"), slice=key):
                if _is_one_of(key, keys):
                    return True
            case ast.Attribute(value=owner, attr=attr) if attr in keys | carriers:
                if is_a_flag or ast.unparse(owner).endswith("option"):
                    return True
            case ast.Attribute(attr="keep_model"):  # pytest-operator sets it for a name too.
                return True
            case ast.Name(id=name, ctx=ast.Load()) | ast.arg(arg=name) if name in carriers:
                return True
            case _:
                pass
    return False


def _is_one_of(node: ast.expr, keys: set[str]) -> bool:
    return isinstance(node, ast.Constant) and node.value in keys


def _branches(part: ast.stmt) -> bool:
    return bool(_calls(part) & _SKIPPING_CALLS) or any(
        isinstance(n, _BRANCHES) for n in ast.walk(part)
    )


def _calls(part: ast.AST) -> set[str]:
    called = (node.func for node in ast.walk(part) if isinstance(node, ast.Call))
    return {last_name(each) for each in called}


def _names_of(part: ast.stmt) -> list[str]:
    """Return the names by which other code gets a statement's value, with a fixture's own."""
    if not isinstance(part, FUNCTIONS):
        names = (node for node in ast.walk(part) if isinstance(node, ast.Name))
        return [node.id for node in names if isinstance(node.ctx, ast.Store)]
    given = (node for each in part.decorator_list for node in ast.walk(each))
    keywords = (node for node in given if isinstance(node, ast.keyword) and node.arg == "name")
    return [part.name, *(ast.unparse(each.value).strip("'") for each in keywords)]
