"""The example charm, in the three ways in which charm repositories are laid out."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TOX = ["tox"] if shutil.which("tox") else ["uvx", "tox"]
"""The command by which parrot starts tox."""
_DEPS_INI = """\
[tox]
no_package = true

[testenv]
set_env = PYRIGHT_PYTHON_IGNORE_WARNINGS = 1

[testenv:lint]
deps =
    codespell
    ruff==0.15.6
commands =
    codespell src tests
    ruff check --output-format concise src tests
    ruff format --check src tests

[testenv:static]
deps =
    ops
    pyright[nodejs]
commands = pyright src

[testenv:unit]
deps =
    coverage
    ops[testing]
    pytest
commands =
    coverage run --source=src -m pytest --tb=native -q tests/unit
    coverage report
"""
_RUN = '"uv", "run", "--frozen", "--extra=dev"'
_TOX_TABLE = f"""
[tool.tox]
no_package = true

[tool.tox.env_run_base]
allowlist_externals = ["uv"]
pass_env = ["HOME", "UV_*"]
set_env = {{ PYRIGHT_PYTHON_IGNORE_WARNINGS = "1" }}

[tool.tox.env.lint]
commands = [
    [{_RUN}, "ruff", "format", "--diff", "src", "tests"],
    [{_RUN}, "ruff", "check", "src", "tests"],
    [{_RUN}, "codespell", "src", "tests"],
]

[tool.tox.env.static]
commands = [[{_RUN}, "pyright"]]

[tool.tox.env.unit]
commands = [
    [{_RUN}, "coverage", "run", "--source=src", "-m", "pytest", "-x", "tests/unit"],
    [{_RUN}, "coverage", "report"],
]
"""
_GIT = "git", "-c", "user.name=b", "-c", "user.email=b@example.com", "-c", "commit.gpgSign=no"
LAYOUTS = ("uv", "deps", "toml")


def environment() -> dict[str, str]:
    """Return a CI runner's variables: no forge, no learning, and only the LLM in PARROT_LLM."""
    dropped = ("GITHUB_ACTIONS", "PARROT_HOME", "THEOW_EXPLORE", "PYTHONDONTWRITEBYTECODE")
    env = {name: value for name, value in os.environ.items() if name not in dropped}
    return {"PARROT_LLM": "none"} | env | {"CI": "true"}


@dataclass(frozen=True)
class Repository:
    root: Path
    charm: Path

    def git(self, *args: str) -> None:
        subprocess.run([*_GIT, *args], cwd=self.root, check=True, capture_output=True)

    def commit(self) -> None:
        self.git("add", "-A")
        self.git("commit", "--allow-empty", "-m", "change")

    def reset(self) -> None:
        self.git("reset", "--hard", "green")
        self.git("clean", "-fd")

    def edit(self, path: str, old: str, new: str) -> None:
        """Replace the first `old` in a file of the charm. With no `old`, append `new`."""
        file = self.charm / path
        text = file.read_text() if file.exists() else ""
        assert old in text, f"{path} has no {old!r}"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text.replace(old, new, 1) if old else text + new)

    def passes(self, env: str) -> bool:
        argv = [*TOX, "-e", env]
        done = subprocess.run(argv, cwd=self.charm, env=environment(), capture_output=True)
        return done.returncode == 0

    def parrot(self, command: str, *args: str, python: str = sys.executable) -> list[str]:
        return [python, "-m", "parrot", command, "--charm-path", str(self.charm), *args]


def build(layout: str, root: Path) -> Repository:
    """Return a repository with the example charm in a layout, and with its envs installed."""
    repository = create(layout, root)
    assert repository.passes("lint,static,unit"), f"the {layout} layout is not green to begin with"
    return repository


def create(layout: str, root: Path) -> Repository:
    """Commit the example charm in a layout, and tag it `green`."""
    charm = root if layout == "deps" else root / "charms/greeter"
    shutil.copytree(ROOT / "examples/charm", charm)
    repository = Repository(root, charm)
    if layout == "deps":
        (charm / "tox.ini").write_text(_DEPS_INI)
    else:
        subprocess.run(["uv", "lock", "-q"], cwd=charm, check=True)
    if layout == "toml":
        (charm / "tox.ini").unlink()
        repository.edit("pyproject.toml", "", _TOX_TABLE)
    repository.edit("lib/charms/other/v0/api.py", "", "import os\nx=1  # teh vendored library\n")
    repository.git("init")
    repository.commit()
    repository.git("tag", "green")
    return repository
