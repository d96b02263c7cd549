"""Choosing a tox, and running one env with it."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from parrot._base import process
from parrot._base.charm import tox_config
from parrot._base.errors import SetupError
from parrot._base.text import one_line

if TYPE_CHECKING:
    from parrot._sandbox.sandbox import Sandbox

FLEET_SANDBOX = "PARROT_WORKER_SANDBOX"
"""A worker sets this to have all of a charm's code confined, with its home in that folder."""
NO_PYTHON = re.compile(
    # At the start of a line or after its label, and so not in source that a checker quotes.
    r"(?m)(?:^|^\S*error\S*: |^\S*: [^\n\"'|]*?)("
    r"could not find python interpreter.*|No interpreter found for .*"
    r"|The (?:requested interpreter|Python request from \S+) resolved to .* incompatible .*"
    r"|Poetry was unable to find a compatible version|failed to find interpreter for .*)"
)
_ASKING_TIMEOUT = 600.0


class NoSuchEnv(SetupError):
    pass


class Tox(NamedTuple):
    """A tox, and the charm folder and variables that it is started with."""

    command: tuple[str, ...]
    charm_path: Path
    environ: Mapping[str, str]
    workdir: Path | None = None
    """None leaves the choice to the charm's config."""
    options: tuple[str, ...] = ()
    sandbox: "Sandbox | None" = None
    """What confines tox, and every other program that is started for the charm."""

    @classmethod
    def find(
        cls, charm_path: Path, environ: Mapping[str, str], sandbox_folder: Path | None = None
    ) -> Self:
        """The user's own tox has their plugins. Without one, uv brings what the config needs."""
        if installed := _which("tox", environ):
            command = [str(installed.absolute())]
        elif _which("uvx", environ):
            command = ["uvx", *_plugins(charm_path), "tox"]
        elif _which("uv", environ):
            command = ["uv", "tool", "run", *_plugins(charm_path), "tox"]
        else:
            raise SetupError("neither uv nor tox is on PATH; install uv (pip install uv) or tox")
        if not sandbox_folder and FLEET_SANDBOX in environ:
            sandbox_folder = Path(environ[FLEET_SANDBOX])
        if not sandbox_folder:
            return cls(tuple(command), charm_path, process.without_credentials(environ))
        from parrot._sandbox.worker_sandbox import around_the_checkout

        sandbox = around_the_checkout(charm_path, sandbox_folder, environ)
        return cls(tuple(command), charm_path, sandbox.variables, sandbox=sandbox)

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
        """Run any program for the charm. By default it has tox's folder and variables."""
        run = self.sandbox.run if self.sandbox else process.run
        cwd, env = cwd or self.charm_path, self.environ if env is None else env
        return run(argv, cwd=cwd, env=env, timeout=timeout, stdin=stdin, label=label, echo=echo)

    def from_the_cache(self) -> Self:
        """The same tox, for which uv does not ask the index again. Its envs still may."""
        launcher = {"uvx": 1, "uv": 3}.get(self.command[0], 0)
        if not launcher:
            return self
        command = (*self.command[:launcher], "--offline", *self.command[launcher:])
        return self._replace(command=command)

    def run(
        self,
        env: str,
        posargs: Sequence[str] = (),
        *,
        variables: Mapping[str, str] | None = None,
        timeout: float | None = None,
        echo: bool = False,
    ) -> process.Finished:
        """With `echo`, this is the run that the user would have had without parrot."""
        argv = [*self.command, "-e", env, *self._options]
        if echo and sys.stdout.isatty():  # tox sees parrot's pipe, not the terminal
            argv += ["--colored", "yes"]
        if posargs:
            argv += ["--", *posargs]
        # In CI tox runs `pip freeze` first, which can be a third of a lint run. Once is enough.
        brief = {} if echo else {"TOX_LIST_DEPENDENCIES": "false"}
        return self.start(
            argv,
            env={**self.environ, **brief, **(variables or {})},
            timeout=timeout,
            label=f"tox -e {env}",
            echo=echo,
        )

    def ask(self, *args: str, posargs: Sequence[str] = ()) -> process.Finished:
        """Run a tox command that runs none of the env's commands."""
        argv = [*self.command, *args, "--colored", "no", *self._options]
        if posargs:
            argv += ["--", *posargs]
        return self.start(argv, timeout=_ASKING_TIMEOUT, label="tox")

    def install(self, env: str) -> process.Finished:
        """Build an env and install its dependencies, and run none of its commands."""
        return self.ask("run", "-e", env, "--notest")

    def require_start(self, env: str) -> None:
        """Raise SetupError if tox cannot get as far as installing the env.

        It writes nothing into the charm's folder.
        """
        import tempfile  # which a green run can do without

        parent = self.sandbox.folder if self.sandbox else None
        with tempfile.TemporaryDirectory(prefix="parrot-tox-", dir=parent) as workdir:
            # tox looks for the env's runner and its Python in order to answer this.
            tox = self._replace(workdir=self.workdir or Path(workdir))
            asked = tox.ask("config", "-e", env, "-k", "env_python", "runner", "base_python")
            no_python = tox._why_no_python(env, asked.text)
        if asked.ok and not no_python and "HandledError" not in asked.text:
            return
        require_env(asked.text, env, self.charm_path)
        lines = asked.text.splitlines() or [f"it exited {asked.code}"]
        errors = [line for line in lines if re.search(r"(?i)error|not available", line)]
        said = no_python or (errors or lines)[-1]
        remedy = "repair that tox or the charm's tox config"
        if "uv-venv" in said:
            remedy = "add tox-uv to that tox, or take it off PATH so that uv can bring both"
        elif no_python:
            remedy = "install the Python that the env asks for"
        raise SetupError(
            f"`{' '.join(self.command)}` cannot start the env {env} ({one_line(said)}); {remedy}"
        )

    def _why_no_python(self, env: str, config: str) -> str | None:
        if failure := re.search(r"(?m)^env_python = # Exception: (.*)", config):
            return failure[1]
        wanted = re.search(r"(?m)^runner = uv-venv.*\nbase_python =\s+(.*)", config)
        if not wanted or _which(wanted[1], self.environ):
            return None
        # tox-uv leaves the search to uv, which may download one, and only when it builds the env.
        built = self.ask("run", "-e", env, "--notest", "--skip-pkg-install", "--skip-uv-sync")
        missing = NO_PYTHON.search(built.text)
        return missing[1] if missing else None

    @property
    def _options(self) -> list[str]:
        workdir = ["--workdir", str(self.workdir)] if self.workdir else []
        return [*workdir, *self.options]


def _which(program: str, environ: Mapping[str, str]) -> Path | None:
    """As `shutil.which`, whose import would be a tenth of what parrot adds to a green run."""
    places = (Path(folder, program) for folder in os.get_exec_path(environ))
    return next((path for path in places if os.access(path, os.X_OK) and path.is_file()), None)


def _plugins(charm_path: Path) -> list[str]:
    """tox-uv changes how every env is built, so it comes only when the config names its runner."""
    names_a_uv_runner = re.search(rb"(?m)^[^#;\n]*uv-venv-(lock-)?runner", tox_config(charm_path))
    return ["--with", "tox-uv"] if names_a_uv_runner else []


def require_env(output: str, env: str, charm_path: Path) -> None:
    """Raise if tox's output says that it does not know the env."""
    if "HandledError| provided environments not found" in output:
        raise NoSuchEnv(
            f"tox has no env named {env} in {charm_path}; add one, or give --env one of the envs "
            "that `tox list` shows"
        )
