"""Choose a tox, and run a charm's envs with it.

A green run uses this, so it imports only the standard library, and compiles no regex on import.
"""

import fcntl
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from parrot._base import process
from parrot._base.charm import tox_config
from parrot._base.console import say
from parrot._base.errors import Lacking, SetupError
from parrot._base.text import one_line

if TYPE_CHECKING:
    from parrot._sandbox.sandbox import Sandbox

_NO_PYTHON = (
    # At the start of a line or after its label, and so not in source that a checker quotes.
    r"(?m)(?:^|^\S*error\S*: |^\S*: [^\n\"'|]*?)("
    r"could not find python interpreter.*|No interpreter found for .*"
    r"|The (?:requested interpreter|Python request from \S+) resolved to .* incompatible .*"
    r"|Current Python version .* is not allowed by the project.*"
    r"|Poetry was unable to find a compatible version|failed to find interpreter for .*)"
)
_ASKING_TIMEOUT = 600.0


class NoSuchEnv(SetupError):
    """The charm's tox config has no env of the given name."""


class Tox(NamedTuple):
    """A tox, and the charm folder and variables that it is started with."""

    command: tuple[str, ...]
    charm_path: Path
    environ: Mapping[str, str]
    workdir: Path | None = None
    """The folder for the envs, or None to leave that to the charm's config."""
    options: tuple[str, ...] = ()
    sandbox: "Sandbox | None" = None
    """The sandbox for tox, and for every other program that is started for the charm."""

    @classmethod
    def find(
        cls, charm_path: Path, environ: Mapping[str, str], sandbox_folder: Path | None = None
    ) -> Self:
        """Return the user's own tox, which has their plugins, or else one that uv brings.

        A worker gives `sandbox_folder` to confine all of the charm's code, with its home there.
        """
        command = _tox_command(charm_path, environ)
        tox = cls(command, charm_path, process.without_credentials(environ))
        if sandbox_folder:
            from parrot._sandbox.sandbox import worker_sandbox

            sandbox = worker_sandbox(charm_path, sandbox_folder, environ)
            tox = cls(command, charm_path, sandbox.variables, sandbox=sandbox)
        if may_have_setup(charm_path) and tox.environ.get("HOME"):
            # A `setup` command such as `uv tool install` puts its program there.
            return tox._on_path(Path(tox.environ["HOME"], ".local/bin"))
        return tox

    @property
    def parrots_environ(self) -> Mapping[str, str]:
        """The variables for what parrot runs unconfined. The charm can write a sandbox's home."""
        return process.without_credentials(self.sandbox.environ) if self.sandbox else self.environ

    def with_programs_in(self, folder: Path, *, ahead: bool = False) -> Self:
        """Return this tox with one more folder on PATH, by default after the others."""
        if self.sandbox:
            self.sandbox.allow_programs_in(folder)
        return self._on_path(folder, ahead=ahead)

    def _on_path(self, folder: Path, *, ahead: bool = False) -> Self:
        others = os.get_exec_path(self.environ)
        folders = [str(folder), *others] if ahead else [*others, str(folder)]
        return self._replace(environ={**self.environ, "PATH": ":".join(dict.fromkeys(folders))})

    def through_uv(self) -> Self:
        """Return this tox as uv brings it, with tox-uv if the config names its runner."""
        return self._replace(command=_uvs_tox(self.charm_path, self.environ))

    def offline(self) -> Self:
        """Return this tox, taken from uv's cache. Its envs may still use the package index."""
        uv_words = {"uvx": 1, "uv": 3}.get(self.command[0])
        if not uv_words:
            return self
        launcher, rest = self.command[:uv_words], self.command[uv_words:]
        return self._replace(command=(*launcher, "--offline", *rest))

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
        """Run any program for the charm, by default with tox's folder and variables."""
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
        """Run an env. With `echo`, the user sees the output that tox would give without parrot."""
        # tox sees parrot's pipe, not the terminal.
        colour = ["--colored", "yes"] if echo and sys.stdout.isatty() else []
        # In CI tox runs `pip freeze` first, which can be a third of a lint run. Once is enough.
        no_freeze = {} if echo else {"TOX_LIST_DEPENDENCIES": "false"}
        return self.start(
            self._argv(["-e", env, *colour], posargs),
            env={**self.environ, **no_freeze, **(variables or {})},
            timeout=timeout,
            label=f"tox -e {env}",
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
        workdir = ["--workdir", str(self.workdir)] if self.workdir else []
        ending = ["--", *posargs] if posargs else []
        return [*self.command, *args, *workdir, *self.options, *ending]

    def require_start(self, env: str) -> None:
        """Raise SetupError if tox cannot get as far as installing the env.

        It writes nothing into the charm's folder.
        """
        import tempfile  # A green run does without it.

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
        cause = no_python or (errors or lines)[-1]
        if "uv-venv" in cause:
            kind, remedy = Lacking, "add tox-uv to that tox, or install uv, which brings both"
        elif no_python:
            kind, remedy = Lacking, "install the Python that the env asks for"
        else:
            kind, remedy = SetupError, "repair that tox or the charm's tox config"
        raise kind(
            f"`{' '.join(self.command)}` cannot start the env {env} ({one_line(cause)}); {remedy}"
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


def _tox_command(charm_path: Path, environ: Mapping[str, str]) -> tuple[str, ...]:
    installed = which("tox", environ)
    return (str(installed.absolute()),) if installed else _uvs_tox(charm_path, environ)


def _uvs_tox(charm_path: Path, environ: Mapping[str, str]) -> tuple[str, ...]:
    # tox-uv changes how every env is built, so it comes only when the config names its runner.
    plugins = ("--with", "tox-uv") if names_a_uv_runner(charm_path) else ()
    if which("uvx", environ):
        return "uvx", *plugins, "tox"
    if which("uv", environ):
        return "uv", "tool", "run", *plugins, "tox"
    raise SetupError("neither uv nor tox is on PATH; install uv (pip install uv) or tox")


def may_have_setup(charm_path: Path) -> bool:
    """Return False if the charm plainly has no `setup`. Loading a TOML parser would take longer."""
    with suppress(OSError):
        text = (charm_path / "pyproject.toml").read_bytes()
        return b"parrot" in text and bool(re.search(rb"""\bsetup["']?\s*=""", text))
    return False


def names_a_uv_runner(charm_path: Path) -> bool:
    return bool(re.search(rb"(?m)^[^#;\n]*uv-venv-(lock-)?runner", tox_config(charm_path)))


def which(program: str, environ: Mapping[str, str]) -> Path | None:
    """Find a program on PATH. Importing `shutil` would be a tenth of a green run's overhead."""
    places = (Path(folder, program) for folder in os.get_exec_path(environ))
    return next((path for path in places if os.access(path, os.X_OK) and path.is_file()), None)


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


@contextmanager
def tox_lock(charm_path: Path, env: str = "") -> Iterator[None]:
    """Wait until no other parrot runs this env of the charm, or by default any of its envs.

    tox cannot build one env twice at once. Where the file system has no locks, or the lock cannot
    be opened, the block starts at once, as tox would without parrot.
    """
    with ExitStack() as held:
        with suppress(OSError):
            folder = os.open(charm_path, os.O_RDONLY | os.O_DIRECTORY)
            held.callback(os.close, folder)
            _flock(folder, fcntl.LOCK_SH if env else fcntl.LOCK_EX)
            if env:
                # Not in TMPDIR, which two parrots need not agree on, and not in the checkout.
                name = f"parrot-{os.getuid()}-{os.fstat(folder).st_ino}-{env}.lock"
                _hold_lock_file(Path("/tmp", name), held)
        yield


def _hold_lock_file(path: Path, held: ExitStack) -> None:
    """Lock a file. Each holder removes it, so a process that has waited must lock a new one."""
    while True:
        file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        held.callback(os.close, file)
        if os.fstat(file).st_uid != os.geteuid():  # Another user must not hold the check up.
            return
        _flock(file, fcntl.LOCK_EX)
        if os.fstat(file).st_nlink:
            held.callback(path.unlink, missing_ok=True)
            return


def _flock(descriptor: int, kind: int) -> None:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        say("waiting for another parrot, which is running tox in this charm")
        fcntl.flock(descriptor, kind)
