"""Say what a charm's checks need, whether this machine has it, and whether parrot provides it."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise, takewhile
from pathlib import Path

from parrot._base.process import which
from parrot._base.settings import CharmSettings
from parrot._checks.calls import launched
from parrot._checks.charm_libs import absent_libraries, listed_libraries
from parrot._checks.commands import text_of
from parrot._checks.env_kinds import quick_checks
from parrot._checks.executor import Executor
from parrot._checks.lacks import ASKING_TIMEOUT, INSTALL_IT, lacks_tox_uv
from parrot._checks.pythons import (
    find_python,
    minor_named,
    minor_of,
    minors_of_the_project,
    uv_has_a_build,
)
from parrot._checks.tox import names_a_uv_runner
from parrot._checks.tox_config import Env, envs_of

_WELL_KNOWN_PROGRAMS = {
    *("poetry", "uv", "uvx", "charmcraft", "just", "make", "terraform", "tflint", "shellcheck"),
    *("promtool", "helm", "docker", "go", "node", "npm", "npx", "jq", "yq", "pre-commit"),
}
"""In a script or a recipe, only these words are taken for programs that must be installed."""
_LOCK_WRITER = re.compile(r"#.* by Poetry (\d+\.\d+\.\d+) ")


class NeedKind(StrEnum):
    PYTHON = "python"
    POETRY = "poetry"
    PRE_COMMIT = "pre-commit"
    TOX_PLUGIN = "tox plug-in"
    LIBRARIES = "charm libraries"
    PROGRAM = "program"


class Supply(StrEnum):
    PRESENT = "present"
    """This machine has it."""
    PROVIDED = "provided"
    """This machine lacks it, and parrot provides it once a check is red."""
    MISSING = "missing"
    """This machine lacks it, and only the user can provide it."""


@dataclass(frozen=True)
class Need:
    kind: NeedKind
    name: str
    """What the user calls it, such as `Python 3.10` or `terraform`."""
    supply: Supply
    sentence: str
    """Says what needs it and where it comes from, or else what the user must do."""
    envs: tuple[str, ...] = ()
    """The envs that need it. It is empty if any of them may."""
    packages: tuple[str, ...] = ()
    """The requirements that install a tool."""
    minors: tuple[int, ...] = ()
    """The minor versions of Python that would do, with the best first."""
    is_envs_python: bool = False
    """True if tox must be told to build the envs with this Python, as they do not name it."""


def needs_of(executor: Executor, envs: Collection[str] = ()) -> list[Need]:
    """Return what a charm's quick envs need, and what the other named `envs` do.

    This runs no check and no `setup` command, but tox may install what its config `requires` into
    its workdir. Raises ParrotError if tox cannot read its config.
    """
    needs = list(_tox_plugin(executor))
    if not any(need.supply is Supply.MISSING for need in needs):
        if any(need.supply is Supply.PROVIDED for need in needs):
            executor = executor.through_uv()
        known = envs_of(executor)
        quick, _ = quick_checks(
            known, CharmSettings.before_the_check(executor.charm_path).cross_check
        )
        chosen = [env for name, env in known.items() if name in quick or name in envs]
        needs += [*_pythons(executor, chosen), *_programs(executor, chosen)]
    return [*needs, *_libraries(executor)]


def _tox_plugin(executor: Executor) -> Iterator[Need]:
    if names_a_uv_runner(executor.charm_path):
        supply, source = _from_uv(
            executor, "runs a tox that has it", is_present=not lacks_tox_uv(executor)
        )
        sentence = f"The tox config needs the plug-in tox-uv, which {source}."
        yield Need(NeedKind.TOX_PLUGIN, "tox-uv", supply, sentence)


def _libraries(executor: Executor) -> Iterator[Need]:
    absent = absent_libraries(executor.charm_path)
    names = ", ".join(each.name for each in absent or listed_libraries(executor.charm_path))
    if not names:
        return
    supply, ending = Supply.MISSING, "lib/ lacks; install charmcraft or uv, to fetch them"
    if not absent:
        supply, ending = Supply.PRESENT, "lib/ has"
    elif which("charmcraft", executor.environ) or which("uv", executor.environ):
        supply, ending = Supply.PROVIDED, "lib/ lacks; parrot fetches them from Charmhub"
    yield Need(NeedKind.LIBRARIES, names, supply, f"charmcraft.yaml lists {names}, which {ending}.")


def _pythons(executor: Executor, envs: Sequence[Env]) -> Iterator[Need]:
    users: dict[tuple[tuple[int, ...], bool], list[str]] = {}
    for env in envs:
        minors, is_envs_python = _python_of(env, executor)
        if minors:
            users.setdefault((tuple(minors), is_envs_python), []).append(env.name)
    for (minors, is_envs_python), names in users.items():
        minor, supply, source = _supply_of_python(executor, minors, is_envs_python=is_envs_python)
        name = f"Python 3.{minor}"
        sentence = f"{_need(names)} {name}, which {source}."
        yield Need(
            NeedKind.PYTHON, name, supply, sentence, tuple(names), (), minors, is_envs_python
        )


def _supply_of_python(
    executor: Executor, minors: Sequence[int], *, is_envs_python: bool
) -> tuple[int, Supply, str]:
    """Return the version that would be used, its supply, and the end of its sentence."""
    for minor in () if is_envs_python else minors:
        if minor_of(f"python3.{minor}", executor) == minor:
            return minor, Supply.PRESENT, "is here"
    if which("uv", executor.environ):
        found = find_python(minors, executor.parrots_environ)
        if found:
            return found.minor, *_from_uv(executor, f"uses {found.path}", is_present=False)
        if not uv_has_a_build(minors[0], executor.parrots_environ):
            return minors[0], Supply.MISSING, "uv has no build of; install the Python yourself"
    how = "has uv install it, unless uv may not download"
    return minors[0], *_from_uv(executor, how, is_present=False)


def _python_of(env: Env, executor: Executor) -> tuple[list[int], bool]:
    """Return the versions that an env asks for, and whether tox must be told to use one."""
    bases = env.settings.get("base_python", "").split()
    named = [minor for minor in map(minor_named, bases) if minor]
    if named:
        return named, False
    allowed, programs = minors_of_the_project(executor.charm_path), _programs_called(env)
    if allowed and bases and (env.is_synced_by_tox or "poetry" in programs):
        has_a_suitable_one = minor_of(bases[0], executor) in allowed
        return ([], False) if has_a_suitable_one else (allowed, True)
    if "uv" not in programs:
        return [], False
    pinned = minor_named(text_of(executor.charm_path / ".python-version"))
    return [pinned] if pinned else allowed, False


def _programs(executor: Executor, envs: Sequence[Env]) -> Iterator[Need]:
    users: dict[str, list[Env]] = {}
    for env in envs:
        for program in _programs_called(env):
            if not _installs(env, program, executor.charm_path):
                users.setdefault(program, []).append(env)
    has_setup = bool(CharmSettings.before_the_check(executor.charm_path).setup)
    for program, callers in users.items():
        names = tuple(env.name for env in callers)
        if program == "poetry":
            yield _poetry(executor, callers)
        elif program == "pre-commit" and not which(program, executor.environ):
            supply, source = _from_uv(executor, "installs it", is_present=False)
            sentence = f"{_need(names)} {program}, which {source}."
            yield Need(NeedKind.PRE_COMMIT, program, supply, sentence, names, (program,))
        elif all(which(program, env.variables) for env in callers):
            sentence = f"{_need(names)} {program}, which is here."
            yield Need(NeedKind.PROGRAM, program, Supply.PRESENT, sentence, names)
        else:
            remedy = "`setup` must install it" if has_setup else INSTALL_IT
            sentence = f"{_need(names)} {program}, which is not on PATH; {remedy}."
            yield Need(NeedKind.PROGRAM, program, Supply.MISSING, sentence, names)


def _poetry(executor: Executor, envs: Sequence[Env]) -> Need:
    """Ask for the poetry that wrote the lock, unless the one on PATH can do the envs' work."""
    writer = _LOCK_WRITER.match(text_of(executor.charm_path / "poetry.lock"))
    exports = any("poetry export" in " ".join(argv) for env in envs for argv in _calls(env))
    packages = [f"poetry=={writer[1]}" if writer else "poetry"]
    packages += ["poetry-plugin-export"] if exports else []
    is_present = False
    if which("poetry", executor.environ):
        about = executor.start(["poetry", "--version"], timeout=ASKING_TIMEOUT).text
        major = re.search(r"version (\d+)\.", about)
        is_present = bool(major) and int(major[1]) >= int(writer[1].split(".")[0] if writer else 0)
    if is_present and exports:
        is_present = executor.start(["poetry", "help", "export"], timeout=ASKING_TIMEOUT).ok
    supply, source = _from_uv(executor, f"installs {' and '.join(packages)}", is_present=is_present)
    names = tuple(env.name for env in envs)
    what = "poetry with its export plug-in" if exports else "poetry"
    sentence = f"{_need(names)} {what}, which {source}."
    return Need(NeedKind.POETRY, "poetry", supply, sentence, names, tuple(packages))


def _from_uv(executor: Executor, how: str, *, is_present: bool) -> tuple[Supply, str]:
    """Return the supply of a thing that parrot gets through uv, and the end of its sentence."""
    if is_present:
        return Supply.PRESENT, "is here"
    if which("uv", executor.environ):
        return Supply.PROVIDED, f"the check would not find; parrot {how}"
    return Supply.MISSING, "is not here; install it, or install uv so that parrot can provide it"


def _need(envs: Sequence[str]) -> str:
    return f"The check {envs[0]} needs" if len(envs) == 1 else f"The checks {', '.join(envs)} need"


def _calls(env: Env) -> Iterator[list[str]]:
    """Yield the commands whose failure fails the env, and those that they start."""
    for command in (*env.commands_pre, *env.commands):
        if command.can_fail:
            yield from (argv for argv, _ in launched(command.argv, env.cwd))


def _programs_called(env: Env) -> list[str]:
    """Return the programs that an env calls by name, of those that may come from outside it."""
    external = {*env.settings.get("allowlist_externals", "").split(), *_WELL_KNOWN_PROGRAMS}
    if env.check:  # It has no env of its own, which could bring a program.
        external.update(_surely_called(env))
    called = (
        word
        for argv in _calls(env)
        for before, word in pairwise(["", *argv])
        if before in ("", "-exec", "xargs")
    )
    return list(dict.fromkeys(word for word in called if word in external and "/" not in word))


def _surely_called(env: Env) -> Iterator[str]:
    """Yield the programs, also little-known ones, that a command check is sure to look for."""
    # After an install, or with a PATH of its own, a program may come from anywhere.
    for call in takewhile(lambda call: "install" not in call.argv, env.calls):
        is_sure = call.can_fail and not call.is_conditional and "PATH" not in call.variables
        if is_sure and re.fullmatch(r"\w[\w.+-]*", call.argv[0]):
            yield call.argv[0]


def _installs(env: Env, program: str, charm_path: Path) -> bool:
    """Return whether an env's own dependencies name the program's package."""
    deps = env.settings.get("deps", "")
    texts = [deps, *(text_of(charm_path / file) for file in re.findall(r"-r *(\S+)", deps))]
    texts += ("\n".join(argv) for argv in _calls(env) if argv[0] != program and "install" in argv)
    if env.settings.get("dependency_groups") or env.settings.get("extras") or env.is_synced_by_tox:
        texts += re.findall(r'"([^"\n]+)"', text_of(charm_path / "pyproject.toml"))
    package = re.compile(rf"(?mi)^{re.escape(program)}([-_](py|bin))?(?![\w.-])")
    return any(map(package.search, texts))
