"""Which of a charm's envs are quick checks, and which one formats."""

import re
import shlex
from collections.abc import Collection, Mapping

from parrot._base.settings import Collection as Kind
from parrot._checks.checker import Role
from parrot._checks.collected import deploying_test
from parrot._checks.commands import Command, launched
from parrot._checks.tox_config import ToxEnv

_DEPLOYS, _PACKS, _FORMATS = "it deploys", "it packs", "it formats"
_UNKNOWN = "it is not a known kind of quick check"
_USUAL_CHECKS = ("lint", "static", "unit", "scenario", "pep8", "py3")
_FORMAT_ENVS = ("fmt", "format", "reformat")
_QUICK_WORD = re.compile(r"lint|static|unit(tests?)?|scenario|pep8|py3|typ(es?|ing|echeck)")
_OTHER_WORDS = {
    _DEPLOYS: r"integration|itest|e2e|func\w*|smoke|bundle|deploy|spread|interfaces?",
    _PACKS: r"pack|build|publish|release",
    _FORMATS: r"fmt|(re)?format",
    _UNKNOWN: r"lock|update|upgrade|docs?",
}
_OTHER_COMMANDS = {
    _DEPLOYS: re.compile(
        r"\bjuju (add-model|bootstrap|deploy)\b|\bcharmcraft test\b|^spread\b"
        r"|\b(make|just) (deploy|integration)\b|^functest-|\btox\b.* -e ?\S*integration"
    ),
    _PACKS: re.compile(r"\b((charm|rock|snap)craft|make|just)( -\S+)* (pack|build|upload)\b"),
}
_QUICK_TESTS = re.compile(r"(?:^|/)(unit|scenario)(?:/|$)")


def sort_envs(
    envs: Mapping[str, ToxEnv], chosen: Collection[str] | None
) -> tuple[list[ToxEnv], dict[str, str]]:
    """The quick envs, and for each of the others why it is not one.

    `chosen` is the charm's own list, if it has one.
    """
    quick, others = [], {}
    for env in (env for env in envs.values() if env.commands):
        if chosen is None:
            reason = _why_not_quick(env, envs)
        else:
            reason = None if env.name in chosen else "[tool.parrot] cross-check does not name it"
        if reason:
            others[env.name] = reason
        else:
            quick.append(env)
    return quick, others


def quick_checks(
    envs: Mapping[str, ToxEnv], chosen: Collection[str] | None
) -> tuple[dict[str, Kind], dict[str, str]]:
    """The quick envs with their collections, and why any that is named like one is left out.

    They come in the order in which they are best healed: lint first, so that the later fixes are
    held to it.
    """
    usual = ("lint", "static", "unit")
    quick, others = sort_envs(envs, None)
    if chosen is not None:
        quick, _ = sort_envs(envs, {*chosen, *(name for name in usual if name not in others)})
    kinds = {env.name: _collection_of(env) for env in quick}
    left_out = {
        name: reason
        for name, reason in others.items()
        if name not in kinds
        and reason.startswith((_DEPLOYS, _PACKS))
        and any(map(_QUICK_WORD.fullmatch, re.split(r"[-_.]", name)))
    }
    return dict(sorted(kinds.items(), key=lambda item: usual.index(item[1]))), left_out


def _collection_of(env: ToxEnv) -> Kind:
    words, roles = set(re.split(r"[-_.]", env.name)), {each.role for each in env.commands}
    if env.name in ("lint", "static", "unit"):
        return Kind(env.name)
    if Role.TESTS in roles or any(re.fullmatch(r"unit.*|scenario|py3\d*", word) for word in words):
        return Kind.UNIT
    is_named_static = any(re.fullmatch(r"static|typ.*", word) for word in words)
    return (
        Kind.STATIC
        if is_named_static or (Role.ANALYSIS in roles and Role.LINT not in roles)
        else Kind.LINT
    )


def format_commands(envs: Mapping[str, ToxEnv]) -> list[Command]:
    """Those of the format env, without any that lock dependencies or rewrite spellings."""
    env = next((envs[name] for name in _FORMAT_ENVS if name in envs), None)
    return [
        command
        for command in (env.commands if env else ())
        if not (command.installs or command.locks or command.checks_spelling)
        and not (env and _why_slow(env, command))
    ]


def _why_not_quick(env: ToxEnv, envs: Mapping[str, ToxEnv]) -> str | None:
    """What its commands show counts for more than its name."""
    checks = [command for command in env.commands if not command.installs]
    for command in (*env.commands_pre, *checks):
        if reason := _why_slow(env, command):
            return reason
    if env.name in _USUAL_CHECKS:  # which may fix files itself
        return None
    words = re.split(r"[-_.]", env.name)
    # A tool's settings can make it fix files too, as ruff's `fix = true` does.
    if env.name in _FORMAT_ENVS or {"fix", "autofix"} & set(words) or any(map(_rewrites, checks)):
        return _FORMATS
    if re.fullmatch(r"py3\d+", env.name):  # one of several, each for another Python
        return "it is for one of several Pythons" if {"unit", "py3"} & envs.keys() else None
    roles = {command.role for command in checks}
    runs_unit_tests = any(_runs_quick_tests(command) for command in checks)
    harmless = {Role.LINT, Role.ANALYSIS} | ({Role.TESTS} if runs_unit_tests else set())
    if roles and roles <= harmless:
        return None
    for reason, pattern in _OTHER_WORDS.items():
        if any(re.fullmatch(pattern, word) for word in words):
            return reason
    return None if runs_unit_tests or any(map(_QUICK_WORD.fullmatch, words)) else _UNKNOWN


def _why_slow(env: ToxEnv, command: Command) -> str | None:
    """Whether it, or a command that it starts, deploys or packs."""
    for argv, cwd in launched([*command.program, *command.args], env.cwd):
        for reason, expression in _OTHER_COMMANDS.items():
            if expression.search(shlex.join(argv)):
                return reason
        if test := deploying_test(argv, cwd, env.variables):
            is_plain = re.search(_OTHER_WORDS[_DEPLOYS], env.name)
            return _DEPLOYS if is_plain else f"{_DEPLOYS}, since it collects {test}"
    return None


def _runs_quick_tests(command: Command) -> bool:
    pairs = zip(("", *command.args), command.args, strict=False)
    return command.role is Role.TESTS and any(
        _QUICK_TESTS.search(arg)
        for before, arg in pairs
        if not arg.startswith("-") and before not in ("--ignore", "--deselect", "--omit")
    )


def _rewrites(command: Command) -> bool:
    if command.checks_spelling:
        return not {"-w", "--write-changes"}.isdisjoint(command.args)
    fixing = command.checker.fixing if command.checker else None
    return bool(fixing and sorted(fixing(command.args)) == sorted(command.args))
