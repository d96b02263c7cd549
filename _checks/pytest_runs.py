"""Run the failing env's tests without tox, to learn how each one fares.

These runs are experiments on a fix. Whether the check passes is always for tox to say.
"""

import json
import os
import shutil
from collections.abc import Collection
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Literal

from parrot._checks.checker import Role
from parrot._checks.commands import Command
from parrot._checks.log import Log, read_command
from parrot._checks.reruns import Reruns
from parrot._checks.seeds import Seeds
from parrot._workspace.virtualenvs import remove
from parrot._workspace.workspace import Version

_MODULE = "parrot_experiment"


@dataclass(frozen=True)
class Breakage:
    """Every function in these files returns at once, with this result."""

    sources: Collection[Path] = ()
    result: str | None = None
    distortion: Literal["steady", "varying"] | None = None
    """If set, the functions run and their results are altered: alike on each call, or not."""


@dataclass(frozen=True)
class Outcomes:
    """Tests are named as `tests/unit/test_a.py::TestA::test_b`, and pass if all their cases do."""

    passed: frozenset[str]
    failed: frozenset[str]
    """With the files that could not be collected."""
    disproved: frozenset[str]
    """Those that failed at an assertion."""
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
    """None if the env starts no pytest. By default, the seeds are the failing run's."""
    toolchain, workspace = reruns.toolchain, reruns.workspace
    if not (env := toolchain.check_env) or not any(map(_may_run_tests, env.commands)):
        return None
    folder = toolchain.scratch / "experiment"
    remove(folder)
    folder.mkdir()
    shutil.copyfile(Path(__file__).with_name("pytest_plugin.py"), folder / f"{_MODULE}.py")
    order = {
        "charm": str(workspace.charm_path),
        "only": None if only is None else list(only),
        "skipped": list(skipped),
        "sources": list(map(str, breakage.sources)) if breakage else [],
        "result": breakage.result if breakage else None,
        "distortion": breakage.distortion if breakage else None,
    }
    (folder / "order.json").write_text(json.dumps(order), encoding="utf-8")
    extra = (seeds or toolchain.seeds).variables(env.variables)
    for name, value, separator in (
        ("PYTHONPATH", folder, os.pathsep),
        ("PYTEST_PLUGINS", _MODULE, ","),
    ):
        extra[name] = separator.join(filter(None, (env.variables.get(name), str(value))))

    reruns.prepare(version, [env.name])
    logs = []
    for place, command in enumerate(filter(_may_run_tests, (*env.commands_pre, *env.commands))):
        toolchain.install(command)
        finished = toolchain.start(
            command, command.args, extra=extra, timeout=timeout or reruns.timeout
        )
        logs.append(read_command(finished, command, place, workspace.charm_path, reruns.redact))
    if not (record := folder / "record.jsonl").is_file():
        return None
    results = [json.loads(line) for line in record.read_text(encoding="utf-8").splitlines()]
    failed = frozenset(name for name, has_passed, _ in results if not has_passed)
    passed = frozenset(name for name, _, _ in results) - failed
    disproved = frozenset(name for name, _, is_disproved in results if is_disproved)
    return Outcomes(passed, failed, disproved, reduce(Log.followed_by, logs))


def _may_run_tests(command: Command) -> bool:
    """An unknown command may be make, or may write something that the tests need."""
    if command.checker is None:
        return not command.installs
    return command.role is Role.TESTS and (
        command.checker.name == "pytest" or "run" in command.args[:1]
    )
