"""The charm's own pinned tools, as its tox envs call them."""

import hashlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from parrot._base import process
from parrot._base.errors import Refused
from parrot._checks.checker import Role
from parrot._checks.checkers import BY_NAME
from parrot._checks.commands import Command
from parrot._checks.env_kinds import sort_envs
from parrot._checks.envs import PROVISIONING_ENV, Envs
from parrot._checks.seeds import Seeds
from parrot._checks.tox import Tox
from parrot._checks.tox_config import ToxEnv, ask_for_config, read_config

TOOL_TIMEOUT = 600.0


class Toolchain:
    def __init__(
        self, tox: Tox, envs: Envs, failing_env: str, scratch: Path, seeds: Seeds | None = None
    ) -> None:
        """`scratch` is a folder for what its commands write outside the copy."""
        self.scratch, self.seeds = scratch, seeds or Seeds()
        self.tox, self._installed, self.failing_env = tox, envs, failing_env
        self._set_up: set[str] = set()
        self._package_folders: list[Path] = []
        # Asking tox and copying an env take about as long as loading the engine, so they overlap.
        self._pool = ThreadPoolExecutor(2)
        self._first_env = self._pool.submit(envs.bring, failing_env)
        if tox.sandbox:  # parrot works on no file while confined code could swap it
            self._first_env.result()
        self._config = self._pool.submit(self._ask_for_config)
        if tox.sandbox:
            self._config.result()

    def use(self, tox: Tox) -> None:
        """Start everything as this tox does from now on, with the variables that it gives."""
        self._wait()
        self.tox = tox
        vars(self).pop("envs", None)
        self._config = self._pool.submit(ask_for_config, tox)
        self._config.result()

    def close(self) -> None:
        """End the work in the background, which would otherwise outlive the copy."""
        process.abandon(until=lambda: self._first_env.done() and self._config.done())
        self._pool.shutdown()
        self._installed.discard_all()

    def prepare(self, names: Sequence[str], *, reinstall: bool = False) -> None:
        """Get envs ready for a run that nothing from an earlier run may help."""
        self._wait()
        ready = self._installed.discard if reinstall else self._installed.bring
        for name in names:
            ready(name)
        self._installed.tidy()
        self._set_up.clear()

    def seeded_tox(self, seeds: Seeds) -> Tox:
        """For a run of the failing env."""
        self._wait()
        options, environ = list(seeds.tox_options), self.tox.environ
        if seeds.of_plugins and (env := self.check_env):
            environ = {**environ, **seeds.variables(env.variables)}
            # Appending would lose what the env inherits. Each kind of config names it differently.
            passed = ",".join([*env.pass_env, "PYTEST_ADDOPTS"])
            for table in ("testenv:", "env.", "tool.tox.env."):
                options += ["--override", f"{table}{env.name}.pass_env={passed}"]
        return self.tox._replace(options=tuple(options), environ=environ)

    def update_check_env(self) -> None:
        """Install the dependencies that the files now ask for."""
        if env := self.check_env:
            self.tox.ask("run", "-e", env.name, "--notest")
            self._install_by_commands(env)

    def _wait(self) -> None:
        self._first_env.result()
        self._config.result()

    def _ask_for_config(self) -> process.Finished:
        self._installed.bring(PROVISIONING_ENV)
        cached = self.tox.from_the_cache()
        if cached != self.tox and (answer := ask_for_config(cached)).ok:
            self.tox = cached
            return answer
        return ask_for_config(self.tox)

    @cached_property
    def envs(self) -> dict[str, ToxEnv]:
        return read_config(self._config.result(), self.tox)

    @property
    def check_env(self) -> ToxEnv | None:
        """The env that failed. None if tox does not list it."""
        return self.envs.get(self.failing_env)

    @property
    def check_commands(self) -> tuple[Command, ...]:
        return self.check_env.commands if self.check_env else ()

    @property
    def package_folders(self) -> list[Path]:
        """Where the Python behind the check's commands has its packages.

        With `uv run`, or a tool that is called by its path, that is not in the tox env.
        """
        calls = [each for each in self.check_commands if not each.installs]
        calls.sort(key=lambda each: each.role not in (Role.TESTS, Role.ANALYSIS))
        if not calls:
            return []
        self.install(calls[0])
        if not self._package_folders:
            python = replace(calls[0], program=_python_behind(calls[0]))
            listed = self.start(python, ["-c", "import sys; print(*sys.path, sep='\\n')"])
            paths = (Path(line).resolve() for line in listed.stdout.text().splitlines())
            self._package_folders = [path for path in paths if path.name == "site-packages"]
        return self._package_folders

    def searched_envs(self, first: str | None = None) -> list[ToxEnv]:
        """Where a tool is looked for: the failing env unless it deploys, then the quick ones."""
        if first is None and self.failing_env != "integration":
            first = self.failing_env
        quick, _ = sort_envs(self.envs, None)
        preferred = [self.envs[first]] if first in self.envs else []
        return [*preferred, *(env for env in quick if env.name != first)]

    def commands(self, tool: str, prefer: str | None = None) -> list[Command]:
        """The calls of a checker, in the first env that has any."""
        checker = BY_NAME[tool]
        for env in self.searched_envs(prefer):
            if found := [command for command in env.commands if command.checker is checker]:
                return found
            if checker.name == "pytest" and (started := _pytest_under_coverage(env)):
                return [started]
        return []

    def require(self, tool: str, prefer: str | None = None) -> list[Command]:
        if found := self.commands(tool, prefer):
            return found
        raise Refused(f"no tox env of this charm calls {tool} directly, so parrot cannot run it")

    def run(
        self,
        command: Command,
        args: Sequence[str] | None = None,
        extra: Mapping[str, str] | None = None,
    ) -> process.Finished:
        """Run a command, perhaps with other arguments, in the surroundings that tox gives it."""
        self.install(command)
        return self.start(command, command.args if args is None else args, extra=extra)

    def install(self, command: Command) -> None:
        """Do what tox would have done before it came to this command, unless that is done."""
        env = self.envs[command.env]
        if env.name in self._set_up:
            return
        is_new = self.create(env)
        if is_new or not (env.folder / "bin" / Path(command.program[-1]).name).exists():
            if not is_new and env.is_synced_by_tox:  # a stale lock has left it empty
                self.tox.ask("run", "-e", env.name, "--notest")
            self._install_by_commands(env)

    def _install_by_commands(self, env: ToxEnv) -> None:
        self._set_up.add(env.name)
        for earlier in (*env.commands_pre, *(each for each in env.commands if each.installs)):
            self.start(earlier, earlier.args)

    def create(self, env: ToxEnv) -> bool:
        """Have the env's folder and its `deps` in place. True if tox had to make it."""
        self._wait()
        self._installed.bring(env.name)
        if is_new := not (env.folder / "bin").is_dir():
            self.tox.ask("run", "-e", env.name, "--notest")
        return is_new

    def start(
        self,
        command: Command,
        args: Sequence[str],
        cwd: Path | None = None,
        *,
        extra: Mapping[str, str] | None = None,
        timeout: float = TOOL_TIMEOUT,
    ) -> process.Finished:
        """Like `run`, in an env that is ready. `extra` has more variables."""
        env = self.envs[command.env]
        program, variables = (
            list(command.program),
            {**env.variables, **self._seed_variables(env), **(extra or {})},
        )
        if _builds_a_throwaway_env(program):
            # Building it for every call would be most of a fixer's time. tox's own runs still do.
            digest = hashlib.sha256(repr((env.name, program[:-1])).encode()).hexdigest()[:10]
            kept = self.scratch / f"uv-{digest}"
            if not kept.exists() and not variables.get("UV_PYTHON"):
                # A throwaway env gets the Python of tox's env, which uv passes over for a kept one.
                find = [program[0], "python", "find"]
                if (found := self.tox.start(find, cwd=env.cwd, env=variables, timeout=timeout)).ok:
                    variables["UV_PYTHON"] = found.stdout.text().strip()
            variables["UV_PROJECT_ENVIRONMENT"] = str(kept)
            variables.pop("VIRTUAL_ENV")  # of which uv would only warn
            program.remove("--isolated")
        label = Path(program[-1]).name
        argv, cwd = [*program, *args], cwd or env.cwd
        return self.tox.start(argv, cwd=cwd, env=variables, timeout=timeout, label=label)

    def _seed_variables(self, env: ToxEnv) -> dict[str, str]:
        return self.seeds.variables(env.variables) if env.name == self.failing_env else {}


def _python_behind(command: Command) -> tuple[str, ...]:
    *launcher, tool = command.program if command.checker else ("python",)
    if launcher[-1:] == ["-m"]:
        return tuple(launcher[:-1])
    beside = Path(tool).with_name("python")
    return *launcher, str(beside) if beside.is_absolute() and beside.exists() else "python"


def _builds_a_throwaway_env(program: Sequence[str]) -> bool:
    is_uv_run = Path(program[0]).name == "uv" and "run" in program
    return is_uv_run and "--isolated" in program and "--no-sync" not in program


def _pytest_under_coverage(env: ToxEnv) -> Command | None:
    for command in env.commands:
        if command.checker is BY_NAME["coverage"] and "pytest" in command.args:
            args = command.args[command.args.index("pytest") + 1 :]
            program = (*command.program[:-1], "pytest")
            return replace(command, program=program, args=args, checker=BY_NAME["pytest"])
    return None
