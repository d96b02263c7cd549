"""The charm's own pinned tools, as its tox envs call them."""

import configparser
import os
import re
import shlex
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from parrot._base import process
from parrot._base.errors import ParrotError, Refused
from parrot._base.text import one_line
from parrot._checks.envs import PROVISIONING_ENV, Envs
from parrot._checks.tox import QUICK_ENVS, Tox

TOOL_TIMEOUT = 600.0
_TOOLS = {"ruff", "codespell", "black", "pyright", "mypy", "pytest", "coverage"}
_LAUNCHERS = re.compile(r"uvx?|poetry|pdm|hatch|pipx|python[\d.]*")
_TAKES_PACKAGE = {"--with", "-w", "--from", "--spec", "--group", "--only-group", "--extra"}
_KEYS = ("commands", "change_dir", "env_dir", "set_env", "pass_env")


@dataclass(frozen=True)
class Command:
    """`uv run --frozen ruff check src` is the program `uv run --frozen ruff` and two args."""

    env: str
    tool: str
    program: tuple[str, ...]
    args: tuple[str, ...]


@dataclass(frozen=True)
class _Env:
    commands: tuple[Command, ...]
    cwd: Path
    folder: Path
    variables: dict[str, str]


class Toolchain:
    def __init__(self, tox: Tox, envs: Envs, first_env: str) -> None:
        self.tox, self._installed = tox, envs
        # Asking tox and copying an env take about as long as loading the engine, so they overlap.
        self._pool = ThreadPoolExecutor(2)
        self._first_env = self._pool.submit(envs.bring, first_env)
        self._config = self._pool.submit(self._ask_for_config)

    def close(self) -> None:
        """End the work in the background, which would otherwise outlive the copy."""
        while not (self._first_env.done() and self._config.done()):
            process.stop_all()
            time.sleep(0.02)
        self._pool.shutdown()

    def prepare(self, names: Sequence[str], *, reinstall: bool = False) -> None:
        """Get envs ready for a run that nothing from an earlier run may help."""
        self._wait()
        ready = self._installed.discard if reinstall else self._installed.bring
        for name in names:
            ready(name)
        self._installed.tidy()

    def _wait(self) -> None:
        self._first_env.result()
        self._config.result()

    def _ask_for_config(self) -> process.Finished:
        self._installed.bring(PROVISIONING_ENV)
        return self.tox.ask("config", "-e", "ALL", "-k", *_KEYS)

    @cached_property
    def _envs(self) -> dict[str, _Env]:
        finished = self._config.result()
        text = finished.stdout.text()
        parser = configparser.ConfigParser(interpolation=None, strict=False)
        try:
            parser.read_string(text[text.index("[testenv:") :])
        except (ValueError, configparser.Error):
            raise ParrotError(f"`tox config` failed: {one_line(finished.text)}") from None
        names = [name.removeprefix("testenv:") for name in parser if name.startswith("testenv:")]
        return {name: self._read_env(name, parser[f"testenv:{name}"]) for name in names}

    def _read_env(self, name: str, section: configparser.SectionProxy) -> _Env:
        folder = Path(section.get("env_dir", ""))
        passed = section.get("pass_env", "*").split()
        variables = {
            key: value
            for key, value in self.tox.environ.items()
            if any(fnmatchcase(key.upper(), pattern.upper()) for pattern in passed)
        }
        variables["PATH"] = f"{folder / 'bin'}{os.pathsep}{self.tox.environ.get('PATH', '')}"
        variables["VIRTUAL_ENV"] = str(folder)
        settings = (line.partition("=") for line in section.get("set_env", "").splitlines())
        variables |= {key: value for key, equals, value in settings if equals}
        parsed = (parse_command(name, line) for line in section.get("commands", "").splitlines())
        cwd = self.tox.charm_path / section.get("change_dir", "")
        return _Env(tuple(filter(None, parsed)), cwd, folder, variables)

    def has_env(self, name: str) -> bool:
        return name in self._envs

    def commands(self, tool: str, prefer: str) -> list[Command]:
        """The calls of a tool in the preferred env, else in the first quick env that has any."""
        for name in filter(self.has_env, (prefer, *QUICK_ENVS)):
            commands = self._envs[name].commands
            if found := [command for command in commands if command.tool == tool]:
                return found
            for command in commands:
                if tool == "pytest" and command.tool == "coverage" and tool in command.args:
                    args = command.args[command.args.index(tool) + 1 :]
                    program = (*command.program[:-1], tool)
                    return [replace(command, tool=tool, program=program, args=args)]
        return []

    def require(self, tool: str, prefer: str) -> list[Command]:
        if found := self.commands(tool, prefer):
            return found
        raise Refused(f"no tox env of this charm calls {tool} directly, so parrot cannot run it")

    def run(
        self, command: Command, args: Sequence[str], timeout: float = TOOL_TIMEOUT
    ) -> process.Finished:
        """Run the command's program with other arguments, in the surroundings tox gives it."""
        env = self._envs[command.env]
        self._wait()
        self._installed.bring(command.env)
        if not (env.folder / "bin").is_dir():
            self.tox.ask("run", "-e", command.env, "--notest")
        return process.run(
            [*command.program, *args],
            cwd=env.cwd,
            env=env.variables,
            timeout=timeout,
            label=command.tool,
        )

    def cwd(self, command: Command) -> Path:
        return self._envs[command.env].cwd


def parse_command(env: str, line: str) -> Command | None:
    try:
        argv = shlex.split(line.lstrip("-! "))  # tox's marks for ignored and inverted exit codes
    except ValueError:
        return None
    for index, word in enumerate(argv):
        tool = re.split("[@=]", Path(word).name)[0]
        if tool in _TOOLS and not (index and argv[index - 1] in _TAKES_PACKAGE):
            return Command(env, tool, tuple(argv[: index + 1]), tuple(argv[index + 1 :]))
        if index == 0 and not _LAUNCHERS.fullmatch(tool):
            break
    return None
