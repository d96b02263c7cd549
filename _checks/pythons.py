"""Work out which Python a charm asks for, and have uv find or install it."""

import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from parrot._base import process
from parrot._base.errors import ParrotError
from parrot._base.settings import cache_folder
from parrot._base.text import one_line
from parrot._checks.commands import text_of
from parrot._checks.executor import Executor

_MINORS = range(8, 20)
"""Python 3.8 is the oldest that a charm runs on, and that uv installs."""
_NAME = re.compile(r"(?:c?python|py)?3\.?(\d+)(?:\.\d+)?")
_CLAUSE = re.compile(r"(~=|[<>=!]=|[<>^~]?) *(\d+)(?:\.(\d+))?(?:\.(\d+|\*))?")
_INSTALL_TIMEOUT = 600.0


class Python(NamedTuple):
    minor: int
    path: Path


def minor_named(name: str) -> int | None:
    """Return 10 for a name such as `python3.10` or `py310`, or None if it names no version."""
    found = _NAME.fullmatch(name.strip())
    return int(found[1]) if found else None


def minor_of(program: str, executor: Executor) -> int | None:
    """Return a Python's minor version, or None if it does not start, as a pyenv shim may not."""
    with suppress(ParrotError, ValueError):
        argv = [program, "-I", "-c", "import sys; print(sys.version_info.minor)"]
        return int(executor.start(argv, timeout=60).stdout.text())
    return None


def minors_of_the_project(charm_path: Path) -> list[int]:
    """Return the minor versions that pyproject.toml allows, or none if it does not say."""
    with suppress(ValueError, AttributeError, TypeError):
        settings = tomllib.loads(text_of(charm_path / "pyproject.toml"))
        of_poetry = settings.get("tool", {}).get("poetry", {}).get("dependencies", {})
        wanted = settings.get("project", {}).get("requires-python") or of_poetry.get("python")
        if wanted:
            return [minor for minor in _MINORS if _allows(wanted, minor)]
    return []


def _allows(constraint: str, minor: int) -> bool:
    """Return whether a constraint, in pip's syntax or poetry's, allows some Python 3.`minor`."""
    return any(
        all(_clause_allows(clause, minor) for clause in _CLAUSE.findall(alternative))
        for alternative in re.split(r"\|\|?", constraint)
    )


def _clause_allows(clause: tuple[str, ...], candidate: int) -> bool:
    sign, major, minor, patch = clause
    named, have = (int(major), int(minor or 0)), (3, candidate)
    is_the_same = have == named if minor else named[0] == 3
    if sign in (">=", ">", "^") or (sign == "~=" and not patch):
        return have >= named
    if sign == "<" and patch in ("", "0"):
        return have < named
    if sign in ("<", "<="):
        return have <= named
    if sign == "!=":
        return patch != "*" or not is_the_same
    return is_the_same


def find_python(minors: Sequence[int], environ: Mapping[str, str]) -> Python | None:
    """Return the first of these versions that the machine has, whether it is on PATH or not."""
    pyenv = Path(environ.get("PYENV_ROOT") or Path(environ.get("HOME", "/"), ".pyenv"))
    folders = [*_install_folder(environ).glob("*/bin"), *pyenv.glob("versions/3.*/bin")]
    if environ.get("RUNNER_TOOL_CACHE"):  # where setup-python looks
        folders += Path(environ["RUNNER_TOOL_CACHE"]).glob("Python/3.*/*/bin")
    path = os.pathsep.join([*os.get_exec_path(environ), *map(str, sorted(folders))])
    for minor in minors:
        argv = ["uv", "python", "find", "--system", "--no-project", f"3.{minor}"]
        found = process.run(argv, cwd=Path("/"), env={**environ, "PATH": path}, timeout=60)
        if found.ok:
            return Python(minor, Path(found.stdout.text().strip()).resolve())
    return None


def uv_has_a_build(minor: int, environ: Mapping[str, str]) -> bool:
    """Return whether uv knows where to download a Python. One too old to say is taken to."""
    argv = ["uv", "python", "list", "--offline", "--only-downloads", f"3.{minor}"]
    listed = process.run(argv, cwd=Path("/"), env=environ, timeout=60)
    return not listed.ok or bool(listed.stdout.text().strip())


def install_python(minor: int, environ: Mapping[str, str]) -> Python:
    """Have uv download a Python into parrot's cache. Raise ParrotError if it cannot."""
    only_there = {
        "UV_PYTHON_INSTALL_DIR": str(_install_folder(environ)),
        "UV_PYTHON_INSTALL_BIN": "0",
    }
    installed = process.run(
        ["uv", "python", "install", f"3.{minor}"],
        cwd=Path("/"),
        env={**environ, **only_there},
        timeout=_INSTALL_TIMEOUT,
        label="uv python install",
    )
    found = find_python([minor], environ)
    if not found:
        raise ParrotError(f"uv cannot install it ({one_line(installed.text)})")
    return found


def _install_folder(environ: Mapping[str, str]) -> Path:
    return cache_folder(environ) / "python"
