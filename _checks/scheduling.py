"""Decide which tox envs of a charm need to run, and which may run at the same time."""

import re
import shlex
from collections.abc import Hashable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase

from parrot._checks.calls import launched
from parrot._checks.checker import Role
from parrot._checks.commands import Command, parse_command, text_of
from parrot._checks.tox_config import Env

_USUAL_NAMES = ("lint", "static", "unit")
_TOX = re.compile(r"(^|[ /])tox( |$)")
_PLAIN_TOX_CALL = re.compile(
    r"(?:uvx |uv tool run |\S*python[\d.]* -m |\S*/)?tox(?: run| r| run-parallel| p)?(?: -[qv]+)*"
    r" -e ?(?P<envs>[\w.,-]+)(?: -[qv]+)*(?: --)?"
)
_WRITES_SOURCE_FILES = re.compile(r"\bcharmcraft fetch-libs?\b|\bexport\b.* (-o|--output)\b")
_COVERAGE = re.compile(r"\bcoverage | --cov")
_PYTEST_SETTINGS_FILES = ("pyproject.toml", "pytest.ini", "pytest.toml", "setup.cfg", "tox.ini")
_RUFF_SETTINGS_FILES = ("pyproject.toml", "ruff.toml", ".ruff.toml")
_UV_PROJECT_COMMAND = re.compile(r"\buv (run|sync)\b(?!.* --(isolated|active|no-project)\b)")


def without_duplicates(envs: Sequence[Env]) -> tuple[list[Env], dict[str, list[str]]]:
    """Return the envs that must run, and for each other env the names of those that stand for it.

    An env is dropped if the kept ones run all of its commands, with the same dependencies, settings
    and folder. An env that is the sum of others gives way to them, since they can run side by side.
    Of two equal envs, the one with a usual name is kept, or else the earlier one.
    """
    by_name = {env.name: env for env in envs}
    needs = {env.name: _steps_with_nested_tox(env, by_name) for env in envs}
    runs = {env.name: {step for _, step in _steps(env)} for env in envs}
    kept = dict(by_name)
    by_preference = sorted(by_name, key=lambda name: (len(needs[name]), name not in _USUAL_NAMES))
    for name in reversed(by_preference):
        elsewhere = set[Hashable]().union(*(runs[other] for other in kept if other != name))
        is_awaited = any(_depends_on(env, by_name[name]) for env in envs)
        if needs[name] and needs[name] <= elsewhere and not is_awaited:
            del kept[name]
    stand_ins = {
        name: [other for other in kept if runs[other] & needs[name]]
        for name in by_name
        if name not in kept
    }
    return list(kept.values()), stand_ins


def _steps(env: Env) -> Iterator[tuple[Command, Hashable]]:
    """Yield each command with a key that is equal for two commands that do the same work."""
    context = [f"{key}={_without_its_name(text, env)}" for key, text in env.settings.items()]
    for command in env.commands:
        line = _without_its_name(str(command), env)
        yield command, (env.cwd, *context, line, command.can_fail)
        if not command.checker or command.rewrites_files or _COVERAGE.search(line):
            context.append(line)  # Later commands may read what this one leaves behind.


def _without_its_name(text: str, env: Env) -> str:
    """Return a setting or a command in a form that is the same in two equal envs."""
    if re.search(r"(?m)=\*+$|\*@", text):  # tox has masked a secret, which may differ.
        return f"{text} {env.name}"
    text = text.replace(f"TOX_ENV_NAME={env.name}", "TOX_ENV_NAME=")
    return text.replace(str(env.folder), "{env_dir}")


def _steps_with_nested_tox(env: Env, envs: Mapping[str, Env]) -> set[Hashable]:
    """Return the keys of an env's commands, with those of `other` in place of `tox -e other`."""
    others = {name: other for name, other in envs.items() if name != env.name}
    steps: set[Hashable] = set()
    for command, step in _steps(env):
        names = envs_run_by(command)
        if names and all(name in others and _runs_unchanged(others[name], env) for name in names):
            steps.update(*(_steps_with_nested_tox(others[name], others) for name in names))
        else:
            steps.add(step)
    return steps


def envs_run_by(command: Command) -> list[str]:
    """Return the envs that a plain call of tox runs, or none for any other command."""
    call = _PLAIN_TOX_CALL.fullmatch(str(command))
    return call["envs"].split(",") if call else []


def _runs_unchanged(called: Env, caller: Env) -> bool:
    """Return whether an env does the same when another env's command starts it."""

    def assignments(env: Env) -> set[str]:
        return set(_without_its_name(env.settings.get("set_env", ""), env).splitlines())

    changes_no_variable = assignments(caller) <= assignments(called)
    return changes_no_variable and caller.cwd == called.cwd and not caller.commands_pre


def lanes(envs: Sequence[Env]) -> list[list[Env]]:
    """Sort envs into lanes that may run at the same time in one folder. A lane runs in its order.

    The envs must come from `tox config` in that folder. That call has built tox's provisioning env,
    which two cold starts of tox would otherwise both build.
    """
    ordered = _dependencies_first(envs)
    if any(map(_must_run_alone, ordered)):
        return [ordered]
    resources = {env.name: _resources(env) for env in ordered}
    lane_of = {env.name: {env.name} for env in ordered}
    for index, env in enumerate(ordered):
        for earlier in ordered[:index]:
            if resources[env.name] & resources[earlier.name] or _depends_on(env, earlier):
                joined = lane_of[env.name] | lane_of[earlier.name]
                lane_of |= dict.fromkeys(joined, joined)
    distinct = dict.fromkeys(map(frozenset, lane_of.values()))
    return [[env for env in ordered if env.name in lane] for lane in distinct]


def _dependencies_first(envs: Sequence[Env]) -> list[Env]:
    """Return the envs in the given order, except that each follows those whose output it reads."""
    pending, ordered = list(envs), []
    while pending:
        ready = (env for env in pending if not any(_depends_on(env, other) for other in pending))
        ordered.append(next(ready, pending[0]))
        pending.remove(ordered[-1])
    return ordered


def _depends_on(env: Env, other: Env) -> bool:
    """Return whether an env names the other in `depends`, or reports the coverage it measures."""
    if env.name == other.name:
        return False
    if any(fnmatchcase(other.name, pattern) for pattern in env.settings.get("depends", "").split()):
        return True
    only_reports = _uses_coverage(env) and not _runs_tests(env)
    return only_reports and _uses_coverage(other) and _runs_tests(other)


def _must_run_alone(env: Env) -> bool:
    """Return whether an env may rewrite files that any other reads, or may run any other.

    A tox that tox starts inherits its work folder, in which `lint` is every charm's `lint`.
    """
    if any(_TOX.search(line) or _WRITES_SOURCE_FILES.search(line) for line in _lines(env)):
        return True
    for command in _commands(env):
        is_relocking = command.locks and not command.checker
        if command.rewrites_files or is_relocking or command.role is Role.WRAPPER:
            return True
        if command.calls("ruff") and _has_setting(env, _RUFF_SETTINGS_FILES, r"^fix *= *true"):
            return True
    return False


def _resources(env: Env) -> set[str]:
    """Return names for the files and folders that an env writes and another may write too."""
    resources = {str(env.folder)}
    if _runs_tests(env):
        resources.add("the ports and files that tests use")
    if _uses_coverage(env):
        resources.add("coverage files")
    if env.settings.get("package", "skip") != "skip":
        resources.add("tox's env for building the package")
    if any(command.calls("mypy") for command in _commands(env)):
        resources.add("mypy's cache")
    if any(call.installs and call.cwd for call in env.calls):
        resources.add("the virtualenvs and node_modules that recipes build")
    for line in _lines(env):
        if _UV_PROJECT_COMMAND.search(line):
            resources.add(env.variables.get("UV_PROJECT_ENVIRONMENT", ".venv"))
        if re.search(r"\bpoetry (install|sync)\b", line):
            resources.add(".venv")  # After `poetry env use`, poetry ignores tox's virtualenv.
    return resources


def _uses_coverage(env: Env) -> bool:
    """Return whether an env starts coverage, by a command or through pytest's `addopts`."""
    if any(map(_COVERAGE.search, _lines(env))):
        return True
    return _runs_tests(env) and _has_setting(env, _PYTEST_SETTINGS_FILES, r"(?s)addopts.*--cov")


def _runs_tests(env: Env) -> bool:
    return any(re.search(r"\b(pytest|unittest|stestr|coverage run)\b", x) for x in _lines(env))


def _has_setting(env: Env, files: Sequence[str], pattern: str) -> bool:
    return any(re.search(pattern, text_of(env.cwd / name), re.MULTILINE) for name in files)


def _commands(env: Env) -> list[Command]:
    """Return all that an env runs, with what its commands start through a shell, make or just."""
    return list(filter(None, (parse_command(env.name, line) for line in _lines(env))))


def _lines(env: Env) -> list[str]:
    commands = (*env.commands_pre, *env.commands)
    return [shlex.join(argv) for each in commands for argv, _ in launched(each.argv, env.cwd)]
