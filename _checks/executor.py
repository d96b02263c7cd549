"""Start a charm's checks, be they tox envs or commands, and every other program for it.

A green run uses this, so it imports only the standard library, and compiles no regex on import.
"""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from parrot._base import process
from parrot._base.charm import tox_config
from parrot._base.command_checks import checks_in, configured_checks
from parrot._base.errors import Lacking, SetupError
from parrot._base.folder_files import may_have_setting, reader
from parrot._base.options import CommandCheck, title_of
from parrot._base.process import which
from parrot._base.text import one_line
from parrot._checks.tox import NO_TOX, NoSuchEnv, missing_python, require_env, tox_command, uvs_tox

if TYPE_CHECKING:
    from parrot._sandbox.sandbox import Sandbox

_ASKING_TIMEOUT = 600.0


class Executor(NamedTuple):
    """A charm's checks, and the folder and variables that they are started with."""

    tox: tuple[str, ...]
    """The command that starts tox. It is empty if the charm or this machine has no tox."""
    charm_path: Path
    environ: Mapping[str, str]
    workdir: Path | None = None
    """The folder for the envs, or None to leave that to the charm's config."""
    options: tuple[str, ...] = ()
    sandbox: "Sandbox | None" = None
    """The sandbox for every program that is started for the charm."""
    command_checks: Mapping[str, CommandCheck] = {}
    """The checks that are not tox's, by name. One hides the tox env of its name."""

    @classmethod
    def find(
        cls, charm_path: Path, environ: Mapping[str, str], sandbox_folder: Path | None = None
    ) -> Self:
        """Return the executor of the checks that a folder has.

        A worker gives `sandbox_folder` to confine all of the charm's code, with its home there.
        """
        tox = tox_command(charm_path, environ) if tox_config(charm_path) else ()
        variables = process.without_credentials(environ)
        executor = cls(tox, charm_path, variables, command_checks=checks_in(charm_path))
        if sandbox_folder:
            from parrot._sandbox.sandbox import worker_sandbox

            sandbox = worker_sandbox(charm_path, sandbox_folder, environ)
            executor = executor._replace(environ=sandbox.variables, sandbox=sandbox)
        if may_have_setting(reader(charm_path), "setup") and executor.environ.get("HOME"):
            # A `setup` command such as `uv tool install` puts its program there.
            return executor._on_path(Path(executor.environ["HOME"], ".local/bin"))
        return executor

    @property
    def lacks_tox(self) -> bool:
        """True if the charm has tox envs, and this machine nothing to run them with."""
        return not self.tox and bool(tox_config(self.charm_path))

    def with_check(self, check: CommandCheck) -> Self:
        return self._replace(command_checks={**self.command_checks, check.name: check})

    def command_of(self, env: str) -> str:
        """Return the shell line of the check of this name, or an empty string for a tox env."""
        return self.command_checks[env].command if env in self.command_checks else ""

    def title(self, env: str) -> str:
        """Return the words by which the user is told of a check."""
        return title_of(env, self.command_of(env))

    def in_a_shell(self, line: str) -> list[str]:
        """Return the command that runs a line in the shell that a workflow's `run:` step gets."""
        return ["bash" if which("bash", self.environ) else "sh", "-e", "-c", line]

    @property
    def parrots_environ(self) -> Mapping[str, str]:
        """The variables for what parrot runs unconfined. The charm can write a sandbox's home."""
        return process.without_credentials(self.sandbox.environ) if self.sandbox else self.environ

    def with_programs_in(self, folder: Path, *, ahead: bool = False) -> Self:
        """Return this executor with one more folder on PATH, by default after the others."""
        if self.sandbox:
            self.sandbox.allow_programs_in(folder)
        return self._on_path(folder, ahead=ahead)

    def _on_path(self, folder: Path, *, ahead: bool = False) -> Self:
        others = os.get_exec_path(self.environ)
        folders = [str(folder), *others] if ahead else [*others, str(folder)]
        return self._replace(environ={**self.environ, "PATH": ":".join(dict.fromkeys(folders))})

    def through_uv(self) -> Self:
        """Return this executor with the tox that uv brings, and tox-uv if the config names it."""
        return self._replace(tox=uvs_tox(self.charm_path, self.environ))

    def offline(self) -> Self:
        """Return this executor with a tox from uv's cache. Its envs may still use the index."""
        uv_words = {"uvx": 1, "uv": 3}.get(self.tox[0]) if self.tox else None
        if not uv_words:
            return self
        launcher, rest = self.tox[:uv_words], self.tox[uv_words:]
        return self._replace(tox=(*launcher, "--offline", *rest))

    def start(
        self,
        argv: Sequence[str],
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        stdin: bytes | None = None,
        label: str = "",
        echo: bool = False,
    ) -> process.Finished:
        """Run any program for the charm, by default with the checks' folder and variables."""
        run = self.sandbox.run if self.sandbox else process.run
        cwd, env = cwd or self.charm_path, self.environ if env is None else env
        return run(argv, cwd=cwd, env=env, timeout=timeout, stdin=stdin, label=label, echo=echo)

    def run(
        self,
        env: str,
        posargs: Sequence[str] = (),
        *,
        variables: Mapping[str, str] | None = None,
        timeout: float | None = None,
        echo: bool = False,
    ) -> process.Finished:
        """Run a check. With `echo`, the user sees the output that it would give without parrot."""
        if env in self.command_checks:
            argv = self.in_a_shell(self.command_of(env))
            environ = {**self.environ, **(variables or {})}
            return self.start(argv, env=environ, timeout=timeout, label=self.title(env), echo=echo)
        # tox sees parrot's pipe, not the terminal.
        colour = ["--colored", "yes"] if echo and sys.stdout.isatty() else []
        # In CI tox runs `pip freeze` first, which can be a third of a lint run. Once is enough.
        no_freeze = {} if echo else {"TOX_LIST_DEPENDENCIES": "false"}
        return self.start(
            self._argv(["-e", env, *colour], posargs),
            env={**self.environ, **no_freeze, **(variables or {})},
            timeout=timeout,
            label=self.title(env),
            echo=echo,
        )

    def ask(self, *args: str, posargs: Sequence[str] = ()) -> process.Finished:
        """Run a tox command that runs none of the env's commands."""
        argv = self._argv([*args, "--colored", "no"], posargs)
        return self.start(argv, timeout=_ASKING_TIMEOUT, label="tox")

    def install(self, env: str) -> process.Finished:
        """Build an env and install its dependencies, and run none of its commands."""
        return self.ask("run", "-e", env, "--notest")

    def _argv(self, args: Sequence[str], posargs: Sequence[str]) -> list[str]:
        if not self.tox:
            raise SetupError(NO_TOX)
        workdir = ["--workdir", str(self.workdir)] if self.workdir else []
        ending = ["--", *posargs] if posargs else []
        return [*self.tox, *args, *workdir, *self.options, *ending]

    def require_check(self, env: str) -> None:
        """Raise SetupError if a charm with no tox configuration has no check of this name."""
        if env not in self.command_checks and not tox_config(self.charm_path):
            configured_checks(reader(self.charm_path), self.charm_path)  # which may say why
            raise NoSuchEnv(
                f"{self.charm_path} has no check named {env}; give --command, or give --env one "
                f"of {', '.join(self.command_checks)}"
            )

    def require_start(self, env: str) -> None:
        """Raise SetupError if tox cannot get as far as installing the env.

        It writes nothing into the charm's folder.
        """
        import tempfile  # A green run does without it.

        self.require_check(env)
        if env in self.command_checks:
            return
        parent = self.sandbox.folder if self.sandbox else None
        with tempfile.TemporaryDirectory(prefix="parrot-tox-", dir=parent) as workdir:
            # tox looks for the env's runner and its Python in order to answer this.
            executor = self._replace(workdir=self.workdir or Path(workdir))
            asked = executor.ask("config", "-e", env, "-k", "env_python", "runner", "base_python")
            no_python = executor._why_no_python(env, asked.text)
        if asked.ok and not no_python and "HandledError" not in asked.text:
            return
        require_env(asked.text, env, self.charm_path)
        lines = asked.text.splitlines() or [f"it exited {asked.code}"]
        errors = [line for line in lines if re.search(r"(?i)error|not available", line)]
        cause = no_python or (errors or lines)[-1]
        if "uv-venv" in cause:
            kind, remedy = Lacking, "add tox-uv to that tox, or install uv, which brings both"
        elif no_python:
            kind, remedy = Lacking, "install the Python that the env asks for"
        else:
            kind, remedy = SetupError, "repair that tox or the charm's tox config"
        raise kind(
            f"`{' '.join(self.tox)}` cannot start the env {env} ({one_line(cause)}); {remedy}"
        )

    def _why_no_python(self, env: str, config: str) -> str | None:
        """Return tox's complaint if it cannot find the Python that this config asks for."""
        failure = re.search(r"(?m)^env_python = # Exception: (.*)", config)
        if failure:
            return failure[1]
        wanted = re.search(r"(?m)^runner = uv-venv.*\nbase_python =\s+(.*)", config)
        if not wanted or which(wanted[1], self.environ):
            return None
        # tox-uv leaves the search to uv, which may download one, and only when it builds the env.
        built = self.ask("run", "-e", env, "--notest", "--skip-pkg-install", "--skip-uv-sync")
        return missing_python(built.text)
