"""Two ways to test an action: on a Site of its own, or as a rule within a whole run."""

import os
from contextlib import ExitStack
from dataclasses import dataclass

import pytest

from parrot import Site
from parrot._base.redact import Redactor
from parrot._checks.env_folders import EnvFolders
from parrot._checks.executor import Executor
from parrot._checks.log import read_saved
from parrot._checks.toolchain import Toolchain
from parrot._gate import Policy
from support.repos import commit, copy_of, git, repository, start_of

RUFF = '[tool.ruff.lint]\nselect = ["E7", "F", "I", "T20"]\n'


def tox_ini(envs, folders=()):
    """Return a tox.ini whose envs have these commands, with the folders on their PATH."""
    path = ":".join([*map(str, folders), "{env:PATH}"])
    text = f"""\
[tox]
no_package = true
[testenv]
allowlist_externals = *
pass_env = PRE_COMMIT_HOME
list_dependencies_command = true
set_env =
    PATH = {path}
    VIRTUALENV_PIP = none
"""
    for name, commands in envs.items():
        text += f"[testenv:{name}]\ncommands =\n" + "".join(f"    {each}\n" for each in commands)
    return text


@pytest.fixture
def new_site(tmp_path, toolshed):
    """Make the Site of a charm whose lint env printed `log`. `later` are a second commit's files."""

    def new_site(files, log="", later=None, lint=("false",)):
        config = tox_ini({"lint": lint}, [toolshed.bin("tools")])
        root = repository(tmp_path / "charm", {"tox.ini": config, ".gitignore": ".tox\n"} | files)
        first = git(root, "rev-parse", "HEAD")
        if later:
            commit(root, later)
        workspace = copy_of(start_of(root), tmp_path / "scratch")
        workdir = workspace.charm_path / ".tox"
        executor = Executor(
            (str(toolshed.bin("tox") / "tox"),), workspace.charm_path, os.environ, workdir
        )
        envs = EnvFolders(root / ".tox", workdir, workspace.moves, workspace.start.time_ns)
        toolchain = Toolchain(executor, envs, "lint", workspace.scratch)
        stack.callback(toolchain.close)
        (tmp_path / "lint.log").write_text(log)
        return Site(
            workspace=workspace,
            policy=Policy(".", "ports"),
            toolchain=toolchain,
            log=read_saved(tmp_path / "lint.log", root, Redactor()),
            checkpoint=workspace.snapshot(),
            bases=lambda: [first],
            earlier_commits=lambda: [first],
        )

    with ExitStack() as stack:
        yield new_site


@dataclass
class Healed:
    report: dict
    files: dict
    """The new text of each file that the fix changes."""

    @property
    def outcome(self):
        return self.report["outcome"]

    @property
    def notes(self):
        return "\n".join(self.report["notes"])


@pytest.fixture
def heal(new_world, toolshed):
    """Run parrot on a charm whose tox envs have these commands. The first env is the check."""
    world = new_world(charm_dir=".")

    def heal(files, *, venvs=("tools",), env=None, **envs):
        base = {
            "charmcraft.yaml": "name: ports\n",
            "pyproject.toml": RUFF,
            "tox.ini": tox_ini(envs, map(toolshed.bin, venvs)),
            ".gitignore": ".tox\n__pycache__\n*.charm\n",
        }
        world.commit(base | files)
        heal.run = world.parrot(next(iter(envs)), env=env)
        report = heal.run.report
        changed = [file["path"] for file in report["files"]]
        return Healed(report, {path: (world.charm / path).read_text() for path in changed})

    heal.world = world
    return heal
