"""Find out which options a suite takes, without running it.

The env's own pytest is asked for its help. No other command of the env is run, apart from those
that install, since any of them might pack or deploy.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from parrot._base import process
from parrot._base.errors import ParrotError, SetupError
from parrot._base.settings import Collection
from parrot._checks.commands import Command
from parrot._checks.tox import Tox, require_env
from parrot._checks.tox_config import ToxEnv, ask_for_config, is_listed, read_config
from parrot._juju.suite import NO_SPREAD, Suite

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


@dataclass(frozen=True)
class Offer:
    options: frozenset[str]
    """The long options that the suite's pytest takes."""
    env_args: tuple[str, ...] = ()
    """What the env itself gives pytest."""
    takes_posargs: bool = True
    needs_the_path: bool = False
    """None of those arguments leads to the suite, as when posargs replace a default path."""
    pass_env: tuple[str, ...] = ("*",)
    sources: tuple[str, ...] = ()
    """The text of the suite's file, and then of the conftests and helpers that it may use."""

    def mentions(self, pattern: str) -> bool:
        return any(re.search(pattern, source) for source in self.sources)

    def passes(self, variable: str) -> bool:
        return is_listed(variable, self.pass_env)


def find_offer(tox: Tox, suite: Suite) -> Offer:
    return replace(_of_the_env(tox, suite), sources=sources_of(tox.charm_path, suite))


def sources_of(charm_path: Path, suite: Suite) -> tuple[str, ...]:
    """Another test file counts only if the suite names it, as it would in an import."""
    own = _text_of(charm_path / path for path in (suite.path, *suite.namesakes))
    others = (
        path
        for path in sorted((*charm_path.glob("conftest.py"), *charm_path.glob("tests/**/*.py")))
        if {"unit", "scenario", "lib", "src"}.isdisjoint(path.relative_to(charm_path).parts)
        and (not path.name.startswith("test_") or re.search(rf"\b{re.escape(path.stem)}\b", own))
    )
    return own, *(_text_of([path]) for path in others)


def _of_the_env(tox: Tox, suite: Suite) -> Offer:
    config = ask_for_config(tox, _ENV, [_POSARGS])
    require_env(config.text, _ENV, tox.charm_path)
    try:
        env = read_config(config, tox)[_ENV]
    except (ParrotError, KeyError):  # the run itself will say what is wrong with tox
        return Offer(_guessed(tox.charm_path, suite))
    calls = [command for command in env.commands if _is_pytest(command)]
    if not calls and any(_SPREAD.search(str(command)) for command in env.commands):
        raise SetupError(
            f"the env {_ENV} runs spread, and {NO_SPREAD}; make that env run pytest, "
            "on a controller that is set up beforehand"
        )
    call = next((command for command in calls if _POSARGS in command.args), None)
    if not call and not any(_POSARGS in str(command) for command in env.commands):
        return Offer(frozenset(), takes_posargs=False, pass_env=env.pass_env)
    path = tox.charm_path / suite.path
    args = tuple(arg for arg in call.args if arg != _POSARGS) if call else ()
    needs_the_path = bool(call) and not _leads_to(path, args, env.cwd)
    # Behind make or a script, the pytest that the env has installed is the likeliest one.
    program = call.program if call else (str(env.folder / "bin/pytest"),)
    question = [*program, *args, *([str(path)] if needs_the_path or not call else []), "--help"]
    answer = _ask(tox, env, question)
    options = frozenset(re.findall(r"--[\w-]+", " ".join(_IN_THE_HELP.findall(answer))))
    if not options:
        options = _guessed(tox.charm_path, suite)
    elif "could not load initial conftests" in answer:  # which a fix may go on to mend
        options |= _of_the_conftests(tox.charm_path, suite)
    return Offer(options, args, needs_the_path=needs_the_path, pass_env=env.pass_env)


def _is_pytest(command: Command) -> bool:
    name = command.checker.name if command.checker else ""
    return name == "pytest" or (name == "coverage" and "pytest" in command.args)


def _leads_to(path: Path, args: Sequence[str], cwd: Path) -> bool:
    given = (arg.partition("::")[0] for arg in args if not arg.startswith("-"))
    return any(path.resolve().is_relative_to((cwd / arg).resolve()) for arg in given)


def _ask(tox: Tox, env: ToxEnv, question: Sequence[str]) -> str:
    """Empty if pytest does not answer."""
    if not tox.ask("run", "-e", env.name, "--notest").ok:
        return ""
    variables = {**env.variables, "PYTHONDONTWRITEBYTECODE": "1", "PY_COLORS": "0"}

    def output_of(argv: Sequence[str]) -> str:
        finished = process.run(argv, cwd=env.cwd, env=variables, timeout=_TIMEOUT, label=argv[0])
        return finished.text

    try:
        for command in (*env.commands_pre, *env.commands):
            if command.installs:
                output_of([*command.program, *command.args])
        return output_of(question)
    except ParrotError:
        return ""


def _guessed(charm_path: Path, suite: Suite) -> frozenset[str]:
    """From the charm's files, for when pytest cannot be asked."""
    paths = (path for pattern in _DEPENDENCY_FILES for path in charm_path.glob(pattern))
    text = "\n".join([_text_of(paths), *sources_of(charm_path, suite)])
    options = _of_the_conftests(charm_path, suite)
    if re.search("pytest[-_]jubilant", text):
        options |= JUBILANT_1 if _OLD_JUBILANT.search(text) else JUBILANT_2
    if re.search("pytest[-_]operator", text):
        options |= OPERATOR
    return options


def _of_the_conftests(charm_path: Path, suite: Suite) -> frozenset[str]:
    paths = (charm_path / folder / "conftest.py" for folder in suite.path.parents)
    return frozenset(_IN_A_CONFTEST.findall(_text_of(paths)))


def _text_of(paths: Iterable[Path]) -> str:
    files = filter(Path.is_file, paths)
    return "\n".join(path.read_text(encoding="utf-8", errors="replace") for path in files)
