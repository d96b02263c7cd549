"""Running one tox env."""

import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from parrot._base import process
from parrot._base.errors import SetupError

QUICK_ENVS = ("lint", "static", "unit")


def tox_command() -> list[str]:
    if shutil.which("uvx"):
        return ["uvx", "tox"]
    if shutil.which("tox"):
        return ["tox"]
    if shutil.which("uv"):
        return ["uv", "tool", "run", "tox"]
    raise SetupError("neither uv nor tox is on PATH; install uv (pip install uv) or tox")


def run_tox(
    charm_path: Path,
    env: str,
    posargs: Sequence[str] = (),
    *,
    variables: Mapping[str, str] | None = None,
    timeout: float | None = None,
    echo: bool = False,
) -> process.Finished:
    argv = [*tox_command(), "-e", env]
    if echo and sys.stdout.isatty():  # tox sees parrot's pipe, not the terminal
        argv += ["--colored", "yes"]
    if posargs:
        argv += ["--", *posargs]
    # In CI tox runs `pip freeze` first, which can be a third of a lint run. Once is enough.
    brief = {} if echo else {"TOX_LIST_DEPENDENCIES": "false"}
    return process.run(
        argv,
        cwd=charm_path,
        env={**process.without_credentials(), **brief, **(variables or {})},
        timeout=timeout,
        label=f"tox -e {env}",
        echo=echo,
    )


def require_env(output: str, env: str, charm_path: Path) -> None:
    """Raise if tox's output says that it does not know the env."""
    if "HandledError| provided environments not found" in output:
        raise SetupError(
            f"tox has no env named {env} in {charm_path}; add one, or see `tox list` for its envs"
        )
