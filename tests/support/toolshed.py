"""The real programs that the tests use, and an environment that holds nothing of this machine's."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
_PASSED = re.compile(
    r"PATH|HOME|LANG|TMPDIR|UV_(?!PROJECT|RUN).*|PIP_.*|TOX_OVERRIDE|OPENBLAS_.*|HF_HUB_.*"
    r"|SSL_CERT_.*|.*_CA_(BUNDLE|CERTS)|(?i:(https?|no)_proxy)"
)
_VENVS = {
    "tools": "ruff codespell pyright[nodejs] mypy pytest coverage ops[testing] pyyaml",
    "poetry": "poetry",
    "jubilant1": "pytest-bdd jubilant pytest-jubilant<2",
    "jubilant2": "pytest-bdd jubilant pytest-jubilant>=2,<3",
}


def clean_environment():
    env = {name: value for name, value in os.environ.items() if _PASSED.fullmatch(name)}
    return env | {
        "UV_PYTHON": sys._base_executable,
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }


def require(program):
    """The path of a program that PyPI lacks."""
    if found := shutil.which(program):
        return found
    if os.environ.get("PARROT_TEST_REQUIRE_ALL"):
        pytest.fail(f"{program} is not on PATH, and .ci/run should have installed it")
    pytest.skip(f"{program} is not on PATH; .ci/run installs it")


class Toolshed:
    """Virtual environments, each built once and shared by all workers."""

    def __init__(self, folder):
        self._folder = folder

    def bin(self, name):
        venv = self._folder / f"venv-{name}"
        with (self._folder / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (venv / "ready").exists():
                install = ["uv", "pip", "install", "-q", "--compile-bytecode", "-p", venv]
                for argv in (
                    ["uv", "venv", "-q", "--clear", venv],
                    [*install, *_VENVS[name].split()],
                ):
                    subprocess.run(argv, cwd=ROOT, env=clean_environment(), check=True)
                (venv / "ready").touch()
        return venv / "bin"
