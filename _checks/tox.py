"""Choose a tox, and read its complaints about an env that it cannot start.

A green run uses this, so it imports only the standard library, and compiles no regex on import.
"""

import re
from collections.abc import Mapping
from pathlib import Path

from parrot._base.charm import tox_config
from parrot._base.errors import SetupError
from parrot._base.process import which

NO_TOX = "neither uv nor tox is on PATH; install uv (pip install uv) or tox"
_NO_PYTHON = (
    # At the start of a line or after its label, and so not in source that a checker quotes.
    r"(?m)(?:^|^\S*error\S*: |^\S*: [^\n\"'|]*?)("
    r"could not find python interpreter.*|No interpreter found for .*"
    r"|The (?:requested interpreter|Python request from \S+) resolved to .* incompatible .*"
    r"|Current Python version .* is not allowed by the project.*"
    r"|Poetry was unable to find a compatible version|failed to find interpreter for .*)"
)


class NoSuchEnv(SetupError):
    """The charm's tox config has no env of the given name."""


def tox_command(charm_path: Path, environ: Mapping[str, str]) -> tuple[str, ...]:
    """Return the user's own tox, which has their plugins, or else uv's, or else nothing."""
    installed = which("tox", environ)
    return (str(installed.absolute()),) if installed else uvs_tox(charm_path, environ)


def uvs_tox(charm_path: Path, environ: Mapping[str, str]) -> tuple[str, ...]:
    # tox-uv changes how every env is built, so it comes only when the config names its runner.
    plugins = ("--with", "tox-uv") if names_a_uv_runner(charm_path) else ()
    if which("uvx", environ):
        return "uvx", *plugins, "tox"
    if which("uv", environ):
        return "uv", "tool", "run", *plugins, "tox"
    return ()


def names_a_uv_runner(charm_path: Path) -> bool:
    return bool(re.search(rb"(?m)^[^#;\n]*uv-venv-(lock-)?runner", tox_config(charm_path)))


def missing_python(output: str) -> str | None:
    """Return the words in which tox, uv or poetry says that it has found no suitable Python."""
    found = re.search(_NO_PYTHON, output)
    return found[1] if found else None


def require_env(output: str, env: str, charm_path: Path) -> None:
    """Raise NoSuchEnv if tox's output says that it does not know the env."""
    if "HandledError| provided environments not found" in output:
        raise NoSuchEnv(
            f"tox has no env named {env} in {charm_path}; add one, or give --env one of the envs "
            "that `tox list` shows"
        )
