"""Read a charm's tox envs from the output of `tox config`."""

import configparser
import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from parrot._base.charm import tox_config
from parrot._base.errors import ParrotError
from parrot._base.options import CommandCheck
from parrot._base.process import Finished
from parrot._base.text import one_line
from parrot._checks.commands import UNKNOWN, Command, parse_command
from parrot._checks.executor import Executor
from parrot._checks.script_inputs import Surroundings

PROVISIONING_ENV = ".tox"
"""The env in which tox installs the plugins that a config requires."""
_SETTINGS = (
    *("runner", "base_python", "deps", "constraints", "dependency_groups", "only_groups", "extras"),
    *("package", "pip_pre", "uv_sync_flags", "no_default_groups", "uv_resolution"),
    *("install_command", "system_site_packages", "uv_sync_locked"),
    *("set_env", "pass_env", "disallow_pass_env", "allowlist_externals"),
    *("commands_pre", "commands_post", "depends", "ignore_outcome", "platform"),
)
_KEYS = ("commands", "change_dir", "env_dir", *_SETTINGS)
_PRINT_VARIABLES = "import json, os; print('variables:', json.dumps(dict(os.environ)))"


@dataclass(frozen=True)
class Env:
    """One check of a charm: a tox env with all substitutions made, or a command."""

    name: str
    commands_pre: tuple[Command, ...]
    commands: tuple[Command, ...]
    cwd: Path
    folder: Path
    variables: Mapping[str, str]
    """The environment variables that tox gives the commands, less those in `masked`."""
    pass_env: tuple[str, ...] = ()
    settings: Mapping[str, str] = field(default_factory=dict)
    """The other settings that decide what the commands do, as `tox config` prints them."""
    masked: tuple[str, ...] = ()
    """The variables whose values `tox config` hides, because they look like secrets."""
    check: CommandCheck | None = None
    """What a check that is not tox's was made from. Its one command is a shell with that line."""

    @cached_property
    def calls(self) -> tuple[Command, ...]:
        """The simple commands that `commands` start, seen through make, just and shell scripts.

        One that parrot could not run as the check does has no checker, so that no fixer takes it.
        """
        # A green itest reads its env with only the standard library, and has no use for this.
        from parrot._checks.calls import calls_of, read_script

        root = next((up for up in (self.cwd, *self.cwd.parents) if (up / ".git").exists()), None)
        environ = {**self.variables, **dict.fromkeys(self.masked, UNKNOWN)}
        around = Surroundings(read_script, environ, root)
        return tuple(
            call if call.is_known else replace(call, checker=None)
            for place, command in enumerate(self.commands)
            for call in calls_of(replace(command, place=place), self.cwd, around)
        )

    @property
    def is_synced_by_tox(self) -> bool:
        """Whether tox-uv installs the env from uv.lock."""
        return self.variables.get("UV_PROJECT_ENVIRONMENT") == str(self.folder)


def envs_of(executor: Executor, answer: Finished | None = None) -> dict[str, Env]:
    """Return all of a charm's checks by their names. `answer` is tox's, if it has been asked."""
    envs = {}
    if executor.tox or (tox_config(executor.charm_path) and not executor.command_checks):
        envs = read_config(answer or ask_for_config(executor), executor)
    return envs | {name: env_of(each, executor) for name, each in executor.command_checks.items()}


def env_of(check: CommandCheck, executor: Executor) -> Env:
    """Return the env of a check that is not tox's."""
    shell, *args = executor.in_a_shell(check.command)
    commands = (Command(check.name, (shell,), tuple(args)),)
    folder = (executor.workdir or executor.charm_path / ".tox") / check.name
    return Env(check.name, (), commands, executor.charm_path, folder, executor.environ, check=check)


def ask_for_config(executor: Executor, env: str = "ALL", posargs: Sequence[str] = ()) -> Finished:
    """Run `tox config` for the settings that `read_config` needs."""
    keys = list(_KEYS)
    if b"install_command" not in tox_config(executor.charm_path):
        keys.remove("install_command")  # tox looks for each env's Python to print the default.
    return executor.ask("config", "-e", env, "-k", *keys, posargs=posargs)


def ask_for_masked(executor: Executor, env: Env) -> dict[str, str]:
    """Return the real values of an installed env's masked variables, or none if it cannot start."""
    if not env.masked:
        return {}
    answer = executor.ask("exec", "-e", env.name, posargs=["python", "-I", "-c", _PRINT_VARIABLES])
    printed = re.search(r"(?m)^variables: (.*)", answer.stdout.text())
    real = json.loads(printed[1]) if printed else {}
    return {name: real[name] for name in env.masked if name in real}


def read_config(answer: Finished, executor: Executor) -> dict[str, Env]:
    """Return the envs in tox's answer by their names, or raise ParrotError if it has none."""
    text = answer.stdout.text()
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(text[text.index("[testenv:") :])
    except (ValueError, configparser.Error):
        raise ParrotError(f"`tox config` failed: {one_line(answer.text)}") from None
    names = [name.removeprefix("testenv:") for name in parser if name.startswith("testenv:")]
    return {name: _read_env(name, parser[f"testenv:{name}"], executor) for name in names}


def is_listed(variable: str, patterns: Sequence[str]) -> bool:
    """Return whether a variable matches one of these patterns, as tox reads `pass_env`."""
    return any(fnmatchcase(variable.upper(), pattern.upper()) for pattern in patterns)


def _read_env(name: str, section: Mapping[str, str], executor: Executor) -> Env:
    def commands(key: str) -> tuple[Command, ...]:
        parsed = (parse_command(name, line) for line in section.get(key, "").splitlines())
        return tuple(filter(None, parsed))

    folder = Path(section.get("env_dir", ""))
    variables = _variables(name, section, folder, executor)
    # A whole value is masked, or the password in a URL.
    masked = tuple(re.findall(r"(?m)^(\w+)=(?:\*+$|.*\*@)", section.get("set_env", "")))
    return Env(
        name,
        commands("commands_pre"),
        commands("commands"),
        cwd=executor.charm_path / section.get("change_dir", ""),
        folder=folder,
        variables={key: value for key, value in variables.items() if key not in masked},
        pass_env=tuple(section.get("pass_env", "").split()),
        settings={key: section[key] for key in _SETTINGS if key in section},
        masked=masked,
    )


def _variables(
    name: str, section: Mapping[str, str], folder: Path, executor: Executor
) -> dict[str, str]:
    """Work out the variables that tox gives an env's commands.

    Asking tox would cost another start of it, so a test compares these with what tox really gives.
    """

    passed, barred = (section.get(key, "").split() for key in ("pass_env", "disallow_pass_env"))
    variables = {
        variable: value
        for variable, value in executor.environ.items()
        if is_listed(variable, passed) and not is_listed(variable, barred)
    }
    settings = (line.partition("=") for line in section.get("set_env", "").splitlines())
    variables |= {variable: value for variable, equals, value in settings if equals}
    runner = section.get("runner", "")
    folders = [
        folder / "bin",
        *(_bundled_uv_folder(executor) if runner.startswith("uv-venv") else ()),
    ]
    inherited = (variables.get("PATH") or executor.environ.get("PATH", "")).split(os.pathsep)
    variables |= {
        "PATH": os.pathsep.join(dict.fromkeys([*map(str, folders), *inherited])),
        "VIRTUAL_ENV": str(folder),
        "TOX_ENV_NAME": name,
        "TOX_ENV_DIR": str(folder),
        "TOX_WORK_DIR": str(executor.workdir),
    }
    if runner.startswith("uv-venv"):
        variables.pop("UV_PYTHON", None)
    if runner == "uv-venv-lock-runner":
        variables["UV_PROJECT_ENVIRONMENT"] = str(folder)
    return variables


def _bundled_uv_folder(executor: Executor) -> list[Path]:
    """Return the folder of the uv that tox-uv brings, which is beside the tox that loads it."""
    provisioned = (executor.workdir or executor.charm_path / ".tox") / PROVISIONING_ENV / "bin"
    folders = (provisioned, Path(executor.tox[0]).resolve().parent)
    return [folder for folder in folders if (folder / "uv").is_file()][:1]
