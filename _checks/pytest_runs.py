"""Run the failing env's tests without tox, to learn how each one fares.

These runs are experiments on a fix. Whether the check passes is always for tox to say.
"""

import json
import os
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Literal

from parrot._checks.commands import Command
from parrot._checks.failure import Seeds
from parrot._checks.log import Log, read_command
from parrot._checks.reruns import Reruns
from parrot._checks.tox_config import Env
from parrot._workspace.files import remove
from parrot._workspace.workspace import Version

_MODULE = "parrot_experiment"
_VARIABLES = {"PYTHONPATH", "PYTEST_PLUGINS", "PYTEST_ADDOPTS"}


@dataclass(frozen=True)
class Breakage:
    """A way to break the charm's code: every function in `sources` returns `result` at once."""

    sources: Collection[Path] = ()
    result: str | None = None
    distortion: Literal["steady", "varying"] | None = None
    """If set, the functions run and their results are altered, alike on each call or varying."""


@dataclass(frozen=True)
class Outcomes:
    """The result of each test, by ids such as `tests/unit/test_a.py::TestA::test_b`.

    A test with parameters passes if all of its cases do.
    """

    passed: frozenset[str]
    failed: frozenset[str]
    """The tests that failed, and the files that could not be collected."""
    disproved: frozenset[str]
    """The tests that failed at an assertion."""
    log: Log


def run_tests(
    reruns: Reruns,
    version: Version,
    *,
    only: Collection[str] | None = None,
    skipped: Collection[str] = (),
    breakage: Breakage | None = None,
    seeds: Seeds | None = None,
    timeout: float | None = None,
) -> Outcomes | None:
    """Run the tests on a version of the files, or return None if the env starts no pytest.

    The seeds are those of the failing run unless others are given.
    """
    toolchain, charm_path = reruns.toolchain, reruns.workspace.charm_path
    env = toolchain.check_env
    if not env or not any(map(_may_run_tests, env.commands)):
        return None
    folder = toolchain.scratch / "experiment"
    _install_plugin(folder, charm_path, only, skipped, breakage or Breakage())
    reruns.prepare(version, [env.name])
    logs = []
    for place, command in enumerate(filter(_may_run_tests, _steps(env, toolchain.check_calls))):
        toolchain.install(command)
        variables = {**toolchain.envs[command.env].variables, **command.variables}
        extra = (seeds or toolchain.seeds).variables(variables)
        extra |= _plugin_variables(folder, variables)
        finished = toolchain.start(
            command, command.args, extra=extra, timeout=timeout or reruns.timeout
        )
        logs.append(read_command(finished, command, place, charm_path, reruns.redact))
    return _read_outcomes(folder / "record.jsonl", reduce(Log.followed_by, logs))


def _steps(env: Env, calls: Sequence[Command]) -> Iterator[Command]:
    """Yield an env's commands, or a command's calls if it would keep the plugin from its pytest.

    A recipe does so if it sets pytest's variables anew, or leaves the tests to tox.
    """
    yield from env.commands_pre
    for place, command in enumerate(env.commands):
        own = [call for call in calls if call.place == place]
        while own and not own[-1].runs_pytest:
            own.pop()
        is_cut_off = own and (own[-1].env != env.name or own[-1].variables.keys() & _VARIABLES)
        is_plain = all(c.installs or (c.is_known and not c.is_conditional) for c in own)
        yield from own if is_cut_off and is_plain else [command]


def _install_plugin(
    folder: Path,
    charm_path: Path,
    only: Collection[str] | None,
    skipped: Collection[str],
    breakage: Breakage,
) -> None:
    """Fill the folder with pytest_plugin.py and the settings that it reads."""
    remove(folder)
    folder.mkdir()
    shutil.copyfile(Path(__file__).with_name("pytest_plugin.py"), folder / f"{_MODULE}.py")
    settings = {
        "charm": str(charm_path),
        "only": None if only is None else list(only),
        "skipped": list(skipped),
        "sources": list(map(str, breakage.sources)),
        "result": breakage.result,
        "distortion": breakage.distortion,
    }
    (folder / "settings.json").write_text(json.dumps(settings), encoding="utf-8")


def _plugin_variables(folder: Path, variables: Mapping[str, str]) -> dict[str, str]:
    """Return the variables to add to these, so that pytest loads the plugin in this folder."""
    path = [variables.get("PYTHONPATH"), str(folder)]
    plugins = [variables.get("PYTEST_PLUGINS"), _MODULE]
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, path)),
        "PYTEST_PLUGINS": ",".join(filter(None, plugins)),
    }


def _read_outcomes(record: Path, log: Log) -> Outcomes | None:
    """Read the plugin's record, or return None if no pytest has started."""
    if not record.is_file():
        return None
    results = [json.loads(line) for line in record.read_text(encoding="utf-8").splitlines()]
    failed = frozenset(name for name, has_passed, _ in results if not has_passed)
    passed = frozenset(name for name, _, _ in results) - failed
    disproved = frozenset(name for name, _, is_disproved in results if is_disproved)
    return Outcomes(passed, failed, disproved, log)


def _may_run_tests(command: Command) -> bool:
    """Return whether to run a command. An unknown one may be make, or prepare for the tests."""
    if command.checker is None:
        return not command.installs
    return command.calls("pytest") or (command.calls("coverage") and command.args[:1] == ("run",))
