"""Give a charm's checks the Python, the tools, the tox plug-in and the libraries that they need.

That happens only once a check is red, so one that passes runs as it would without parrot. Programs
go into parrot's cache, and reach every later run through tox's variables. Nothing here runs the
charm's code unconfined, or reads its settings for uv.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from parrot._base import process
from parrot._base.charm import slug
from parrot._base.console import say
from parrot._base.errors import ParrotError
from parrot._base.process import which
from parrot._base.settings import cache_folder
from parrot._base.text import one_line
from parrot._checks.charm_libs import absent_libraries, fetch_libraries, listed_libraries
from parrot._checks.executor import Executor
from parrot._checks.lacks import lacks_a_tool, lacks_tox_uv, may_lack_a_tool, names_a_library
from parrot._checks.needs import Need, NeedKind, Supply, needs_of
from parrot._checks.pythons import find_python, install_python
from parrot._workspace.checkout import Start
from parrot._workspace.inputs import saves_since

_INSTALL_TIMEOUT = 600.0
_CLOCK_SLACK_NS = 20_000_000


class Provided(NamedTuple):
    executor: Executor
    """The executor for all later runs."""
    problems: tuple[str, ...] = ()
    """Why each thing that parrot tried to provide could not be had."""
    has_a_new_python: bool = False
    is_worth_a_rerun: bool = False


def provide(
    executor: Executor, env: str, output: str, began_ns: int, start: Start | None
) -> Provided:
    """Provide what the charm lacks, after a red run of the env that began at that time.

    `start` is how the checkout stood before that run, if that is known.
    """
    provided, has_lacked_a_tool = Provided(executor), lacks_a_tool(output)
    # The charm's other envs count too, as they will verify a fix.
    if has_lacked_a_tool or may_lack_a_tool(executor):
        provided = provide_tools(executor, [env])
    problems = list(provided.problems)
    try:
        fetch_libraries(absent_libraries(executor.charm_path), executor)
    except (ParrotError, OSError) as error:
        problems.append(f"The charm's libraries could not be fetched: {error}.")
        say(f"warning: {problems[-1]}")
    is_worth_a_rerun = has_lacked_a_tool and provided.executor != executor
    if not is_worth_a_rerun and _has_a_library_newer_than(began_ns, executor.charm_path):
        # A check that fixes files would pass a second time, and hide its failure.
        has_written = not start or saves_since(start, executor.parrots_environ)
        is_worth_a_rerun = names_a_library(output) or not has_written
    return provided._replace(problems=tuple(problems), is_worth_a_rerun=is_worth_a_rerun)


def with_its_plugins(executor: Executor) -> Executor:
    """Return a tox that can read the charm's config, which is uv's if the user's lacks tox-uv."""
    if which("uv", executor.environ) and lacks_tox_uv(executor):
        say(f"{executor.tox[0]} lacks the plug-in tox-uv, so uv brings a tox that has it")
        return executor.through_uv()
    return executor


def provide_tools(executor: Executor, envs: Sequence[str] = ()) -> Provided:
    """Provide the programs for the quick envs, and for these others."""
    executor, needs, problems = with_its_plugins(executor), [], []
    with suppress(ParrotError):  # the run itself reports a config that tox cannot read
        needs = [need for need in needs_of(executor, envs) if need.supply is Supply.PROVIDED]
    has_a_new_python = False
    for need in needs:
        try:
            if need.kind is NeedKind.PYTHON:
                executor, has_a_new_python = _with_python(executor, need), True
            elif need.packages:
                executor = _with_tool(executor, need)
        except (ParrotError, OSError) as error:
            problems.append(f"{need.name} could not be provided: {error}.")
            say(f"warning: {problems[-1]}")
    return Provided(executor, tuple(problems), has_a_new_python)


def _with_python(executor: Executor, need: Need) -> Executor:
    environ = executor.parrots_environ
    python = find_python(need.minors, environ) or install_python(need.minors[0], environ)
    say(f"providing Python 3.{python.minor} for {', '.join(need.envs)}, from {python.path}")
    executor = executor.with_programs_in(python.path.parent)
    if not need.is_envs_python:
        return executor
    # Each kind of config has its own name for an env's table.
    tables = ("testenv:", "env.", "tool.tox.env.")
    overrides = [f"{table}{env}.base_python={python.path}" for env in need.envs for table in tables]
    overrides = filter(None, [executor.environ.get("TOX_OVERRIDE"), *overrides])
    return executor._replace(environ={**executor.environ, "TOX_OVERRIDE": ";".join(overrides)})


def _with_tool(executor: Executor, need: Need) -> Executor:
    tool, *plugins = need.packages
    say(f"providing {' and '.join(need.packages)} for {', '.join(need.envs)}")
    folder = cache_folder(executor.parrots_environ) / "tools" / slug(" ".join(need.packages))
    installed = process.run(
        ["uv", "tool", "install", "--quiet", tool, *(f"--with={each}" for each in plugins)],
        cwd=Path("/"),
        env={
            **executor.parrots_environ,
            "UV_TOOL_DIR": str(folder / "envs"),
            "UV_TOOL_BIN_DIR": str(folder / "bin"),
        },
        timeout=_INSTALL_TIMEOUT,
        label="uv tool install",
    )
    if not installed.ok:
        raise ParrotError(f"uv cannot install {tool} ({one_line(installed.text)})")
    return executor.with_programs_in(folder / "bin", ahead=True)


def _has_a_library_newer_than(time_ns: int, charm_path: Path) -> bool:
    """Return whether a library has come since then. Another check of the charm may have got it."""
    files = (charm_path / library.path for library in listed_libraries(charm_path))
    present = filter(os.path.exists, files)
    return any(file.stat().st_ctime_ns >= time_ns - _CLOCK_SLACK_NS for file in present)
