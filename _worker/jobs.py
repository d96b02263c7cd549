"""The two processes of an attempt, which are started as the two jobs of a workflow would be."""

import json
import os
import pwd
import re
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from parrot._base import process
from parrot._base.errors import ParrotError, Refused, SetupError
from parrot._base.settings import Signing
from parrot._base.text import one_line
from parrot._checks.tox import FLEET_SANDBOX
from parrot._sandbox import kernel
from parrot._state import orders
from parrot._worker.clone import Clone
from parrot._worker.fleet import Fleet
from parrot._worker.job_log import Log
from parrot._workspace.repo import Repo

_FOR_HEALING = re.compile(
    r"PATH|LANG|LC_\w+|TZ|PYTHONPATH|(?i:(https?|all|no)_proxy)|SSL_CERT_\w+|\w+_CA_(BUNDLE|CERTS)"
    r"|(UV|PIP|TOX|POETRY|VIRTUALENV|PYENV|HF|THEOW|AIDER|COPILOT|OPENBLAS)_\w+"
    r"|(ANTHROPIC|OPENAI|MISTRAL|OPENROUTER|OLLAMA)_(API_KEY|BASE_URL)"
    r"|PARROT_(LLM\w*|AGENT|HOME|EMBEDDER|CHECK_TIMEOUT|BACKOFF|SANDBOX)"
)
_NEVER_FOR_HEALING = re.compile(
    r"(GH|GITHUB|GITEA|FORGEJO|PARROT)_(\w+_)?TOKEN|PARROT_DATABASE_URL|PGPASS(WORD|FILE)"
)
_OF_A_WORKFLOW = re.compile(r"GITHUB_\w+|(GITEA|FORGEJO)_(ACTIONS|TOKEN)|GH_TOKEN")
_PROBE = """
import os, pathlib
from parrot._checks.tox import Tox
Tox.find(pathlib.Path(), os.environ)
os.listdir(os.environ.get("PARROT_HOME") or ".")
"""


@dataclass(frozen=True)
class Healer:
    """Runs `parrot fix`, and with it the charm's code."""

    user: process.User | None
    """None for the worker's own."""
    variables: Mapping[str, str]
    timeout: float

    @classmethod
    def of(cls, fleet: Fleet, name: str | None, passed: Collection[str], password: str) -> Self:
        environ = fleet.environ
        if refused := sorted(filter(_NEVER_FOR_HEALING.fullmatch, passed)):
            raise SetupError(f"{refused[0]} is for the forge or the database, so it is not passed")
        held = [v.strip() for k, v in environ.items() if _NEVER_FOR_HEALING.fullmatch(k)]
        secrets = [each for each in held if len(each) >= 16]
        variables = {
            key: value
            for key, value in environ.items()
            if (key in passed or _FOR_HEALING.fullmatch(key))
            and not (password and value == password)
            and not any(secret in value for secret in secrets)
        }
        if home := variables.get("PARROT_HOME"):
            variables["PARROT_HOME"] = str(Path(home).expanduser().resolve())
        return cls(_user(name), variables, fleet.timeout)

    def require_ready(self, folder: Path) -> None:
        """So that a worker which can heal nothing does not fail every report."""
        if kernel.is_wanted(self.variables) and (reason := kernel.why_unable()):
            raise SetupError(
                f"a worker runs other people's code, and {reason}. {kernel.HOW_TO_DO_WITHOUT}"
            )
        self._hand_over(folder)
        try:
            probe = self._run([sys.executable, "-P", "-c", _PROBE], folder, folder, timeout=120)
            problem = "" if probe.ok else probe.text.rpartition("\n")[2]
        except ParrotError as error:
            problem = str(error)
        if problem and self.user:
            raise SetupError(
                f"{pwd.getpwuid(self.user.uid).pw_name} cannot heal ({one_line(problem)}); put "
                "parrot, its Python, uv, PARROT_HOME and TMPDIR where that user can reach them, "
                "such as under /opt, or choose another with --user"
            )
        if problem:
            raise SetupError(f"the healing process cannot start: {one_line(problem)}")

    def heal(
        self, clone: Clone, charm: str, told: orders.Orders, folder: Path, log: Log
    ) -> process.Finished:
        """It fills `folder`/output. Its `origin` is a copy, so it needs no token to fetch."""
        origin, checkout = folder / "origin.git", folder / "work" / clone.root.name
        Repo(clone.root)("clone", "--quiet", "--mirror", "--no-hardlinks", ".git", str(origin))
        Repo(origin, origin)("config", "uploadpack.allowAnySHA1InWant", "true")
        (folder / "orders.json").write_bytes(told.as_json())
        variables = _as_a_workflow(clone, folder) | {orders.VARIABLE: str(folder / "orders.json")}
        if kernel.is_wanted(self.variables):
            variables[FLEET_SANDBOX] = str(folder / "sandbox")
        self._hand_over(folder)
        for command in (
            ["clone", "--quiet", "--shared", "--no-checkout", str(origin), str(checkout)],
            ["-C", str(checkout), "checkout", "--quiet", "--detach", clone.tested],
        ):
            if not (git := self._run(["git", *command], folder, folder, timeout=600)).ok:
                raise ParrotError(f"the commit cannot be checked out: {one_line(git.text)}")
        _refuse_links_out_of(checkout)
        scope = [f"--charm-path={charm}"] if charm else [] if clone.pull else ["--all"]
        argv = _parrot("fix", *scope, "--deliver=patch", f"--output-dir={folder / 'output'}")
        return self._run(argv, checkout, folder, timeout=self.timeout, more=variables, log=log)

    def _hand_over(self, folder: Path) -> None:
        for name in ("home", "tmp"):
            (folder / name).mkdir(parents=True)
        folder.chmod(0o700)
        if self.user:
            for path in [*folder.rglob("*"), folder]:
                os.chown(path, *self.user, follow_symlinks=False)

    def _run(
        self,
        argv: Sequence[str],
        cwd: Path,
        folder: Path,
        *,
        timeout: float,
        more: Mapping[str, str] | None = None,
        log: Log | None = None,
    ) -> process.Finished:
        places = {"HOME": str(folder / "home"), "TMPDIR": str(folder / "tmp")}
        env = {**self.variables, **places, **(more or {})}
        hear = log.hear if log else None
        return process.run(argv, cwd=cwd, env=env, timeout=timeout, hear=hear, user=self.user)


def _refuse_links_out_of(checkout: Path) -> None:
    """Parrot itself is not confined, so a link could have it read or delete the worker's files."""
    for folder, _, names in checkout.walk():
        for link in filter(Path.is_symlink, map(folder.joinpath, names)):
            target = Path(os.path.realpath(link))
            is_the_systems = target.is_relative_to("/usr") and target.is_file()
            is_outside = not target.is_relative_to(checkout) and os.path.exists(link)  # noqa: PTH110
            if is_outside and not is_the_systems:
                name = link.relative_to(checkout)
                raise Refused(f"the symlink {name} leads out of the repository")


def _user(name: str | None) -> process.User | None:
    if name is None and os.geteuid() != 0:
        return None
    try:
        account = pwd.getpwnam(name or "nobody")
    except KeyError:
        raise SetupError(f"there is no user {name or 'nobody'}; name one with --user") from None
    if account.pw_uid == os.geteuid():
        return None
    if os.geteuid() != 0:
        raise SetupError(f"only a worker that runs as root can heal as {name}")
    return process.User(account.pw_uid, account.pw_gid)


def publish(
    clone: Clone, charm: str, output: Path, fleet: Fleet, signing: Signing, log: Log
) -> tuple[process.Finished, dict[str, str]]:
    """Run `parrot publish` in the worker's own clone. Also returns the outputs that it set."""
    outputs = output.with_name("outputs")
    outputs.touch()
    env = {k: v for k, v in fleet.environ.items() if not _OF_A_WORKFLOW.fullmatch(k)}
    env.pop("PARROT_DATABASE_URL", None)
    env |= _as_a_workflow(clone, output.parent)
    env |= {"PARROT_FORGE_TOKEN": clone.target.host.token, "GITHUB_OUTPUT": str(outputs)}
    if home := env.get("PARROT_HOME"):
        env["PARROT_HOME"] = str(Path(home).expanduser().resolve())
    flags = {
        f"--charm-path={charm}": bool(charm),
        "--sign-commits": signing.signature,
        "--sign-off": signing.sign_off,
    }
    argv = _parrot("publish", str(output), *(flag for flag, is_set in flags.items() if is_set))
    finished = process.run(argv, cwd=clone.root, env=env, timeout=fleet.timeout, hear=log.hear)
    pairs = (line.partition("=") for line in outputs.read_text().splitlines())
    return finished, {name: value for name, _, value in pairs}


def _parrot(*arguments: str) -> list[str]:
    return [sys.executable, "-P", "-m", "parrot", *arguments]


def _as_a_workflow(clone: Clone, folder: Path) -> dict[str, str]:
    """The event and the variables from which both commands learn their target."""
    target, event = clone.target, folder / "event.json"
    event.write_text(json.dumps({"pull_request": clone.pull} if clone.pull else {}))
    return {
        "GITEA_ACTIONS" if target.host.is_gitea else "GITHUB_ACTIONS": "true",
        "GITHUB_SERVER_URL": target.host.server,
        "GITHUB_REPOSITORY": target.host.repository,
        "GITHUB_EVENT_PATH": str(event),
        "GITHUB_REF": f"refs/heads/{target.branch}",
        "GITHUB_SHA": target.head,
    }
