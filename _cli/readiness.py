"""`parrot check`: a line for each thing that a run needs. Nothing is changed."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from parrot._base import process
from parrot._base.charm import METADATA_FILES, Charm
from parrot._base.console import count, inert
from parrot._base.errors import ParrotError
from parrot._base.redact import Redactor
from parrot._base.settings import CharmSettings, under_actions
from parrot._base.text import one_line
from parrot._checks.tox import NoSuchEnv, Tox
from parrot._checks.tox_config import ask_for_config, read_config
from parrot._cli import queue_options, setup_problems
from parrot._cli.workflows import read_workflows
from parrot._delivery.context import Host
from parrot._delivery.forges.forge import is_a_bot
from parrot._delivery.forges.gitea import NEEDS_A_USER
from parrot._delivery.remote import origin_url
from parrot._gate.charm_settings import require_effective_settings, require_known_envs
from parrot._juju import charmcraft
from parrot._juju.suite import NO_SPREAD, has_spread
from parrot._llm import aider
from parrot._pipeline.charms import checks_of, find_charms
from parrot._sandbox import kernel
from parrot._workspace.checkout import find_checkout, leftover_stash_advice
from parrot._workspace.repo import Repo
from parrot._workspace.start import record_start

_USUAL_ENVS = ("lint", "static", "unit")


class _Optional(Exception):
    """Parrot works without it, but does less. Each argument is a line."""


def check(charm_path: Path) -> int:
    redact = Redactor.from_environment(os.environ)
    probes: dict[str, Callable[[], str]] = {
        "tox": lambda: _tox(charm_path, os.environ),
        "git": lambda: _git(charm_path),
        "charm": lambda: _charm(charm_path),
        "forge": lambda: _forge(charm_path),
        "ci": lambda: _ci(charm_path),
        "model": _model,
        "kernel": _kernel,
        "rules": _rules,
        "juju": lambda: _juju(charm_path),
        "pack": lambda: _pack(charm_path),
    }
    if os.environ.get("PARROT_DATABASE_URL"):
        if charm_path == Path() and not find_checkout(Path.cwd()):  # as on a worker's machine
            probes = {name: probes[name] for name in ("tox", "model", "kernel", "rules")}
            # A file of root's in the shared cache would stop the user who heals.
            unshared = {k: v for k, v in os.environ.items() if k != "UV_CACHE_DIR"}
            probes["tox"] = lambda: _tox(charm_path, unshared)
            probes["forge"] = _forge_of_the_fleet
        probes["queue"] = lambda: queue_options.commands().readiness()
    failed = False
    for name, probe in probes.items():
        try:
            state, texts = "ok", [probe()]
        except _Optional as warnings:
            state, texts = "warn", warnings.args
        except (ParrotError, OSError) as error:
            state, texts, failed = "FAIL", [str(error)], True
        for text in texts:
            print(f"{state:<5} {name:<6} {inert(one_line(redact(text), 1000))}", flush=True)
    return int(failed)


def _tox(charm_path: Path, environ: Mapping[str, str]) -> str:
    tox = Tox.find(charm_path.resolve(), environ)
    version = process.run([*tox.command, "--version"], env=tox.environ, timeout=300, label="tox")
    if not version.ok:
        raise ParrotError(f"`{' '.join(tox.command)}` cannot start: {version.text}")
    return f"runs as `{' '.join(tox.command)}`"


def _git(charm_path: Path) -> str:
    path = charm_path.resolve()
    checkout = record_start(find_checkout(path), path, os.environ).checkout
    if advice := leftover_stash_advice(checkout):
        raise _Optional(advice.replace("\n", "; "))
    return f"the repository is {checkout.root}"


def _charm(charm_path: Path) -> str:
    path = charm_path.resolve()
    checkout = find_checkout(path)
    if checkout and checkout.root == path:
        charms = find_charms(path)
        if charms and path not in (each.path for each in charms):
            return _several(charms, path)
    charm = Charm.at(charm_path)
    require_effective_settings(charm.path, checkout.root if checkout else charm.path)
    envs = []
    with tempfile.TemporaryDirectory(prefix="parrot-tox-") as workdir:
        tox = Tox.find(charm.path, os.environ)._replace(workdir=Path(workdir))
        _require_cross_checks(tox)
        for env in (*_USUAL_ENVS, "integration"):
            # `tox list` would leave out an env whose runner is missing.
            with suppress(NoSuchEnv):
                tox.require_start(env)
                envs.append(env)
    if not envs:
        raise ParrotError(
            f"{charm.name} has no lint, static, unit or integration env; add one, or use --env"
        )
    if missing := [env for env in _USUAL_ENVS if env not in envs]:
        raise _Optional(
            f"{charm.name} has {', '.join(envs)}; add {', '.join(missing)} to heal those too, "
            "or use --env where they go by other names"
        )
    return f"{charm.name} has the envs {', '.join(envs)}"


def _require_cross_checks(tox: Tox) -> None:
    if named := CharmSettings.of(tox.charm_path).cross_check:
        require_known_envs(named, read_config(ask_for_config(tox), tox))


def _several(charms: Sequence[Charm], root: Path) -> str:
    """As `parrot fix` sees them. Whether each env can start takes a closer look."""
    problems = []
    for charm in charms:
        with tempfile.TemporaryDirectory(prefix="parrot-tox-") as workdir:
            try:
                require_effective_settings(charm.path, root)
                tox = Tox.find(charm.path, os.environ)._replace(workdir=Path(workdir))
                checks_of(tox)
                _require_cross_checks(tox)
            except ParrotError as error:
                problems.append(f"{charm.name}: {error}")
    if problems:
        raise ParrotError("; ".join(problems))
    return f"{count(len(charms), 'charm')} with quick envs; use --charm-path to try one's envs"


def _host(charm_path: Path) -> Host:
    host, checkout = Host.from_environment(os.environ), find_checkout(charm_path.resolve())
    if host.repository:
        return host
    if not checkout:
        raise ParrotError("there is no repository")
    return host.at(origin_url(Repo(checkout.root)))


def _forge(charm_path: Path) -> str:
    try:
        host = _host(charm_path)
        details = (forge := host.connect()).call("GET", "")
    except ParrotError as error:
        if under_actions(os.environ):
            raise
        raise _Optional(f"fix PRs cannot be opened from here: {error}") from None
    if host.is_gitea and (not forge.user or is_a_bot(forge.user)):
        raise _Optional(NEEDS_A_USER)
    # An Actions token is shown no permissions, so only a person's token can be found wanting.
    permissions = details.get("permissions") or {}
    if permissions.get("pull") and not permissions.get("push"):
        raise _Optional(f"the token can only read {host.repository}; fix PRs need write access")
    return f"{host.repository} answers; fix PRs also need the permissions in docs/ci.md"


def _forge_of_the_fleet() -> str:
    text, warnings = queue_options.commands().forge_readiness()
    if warnings:
        raise _Optional(*warnings)
    return text


def _ci(charm_path: Path) -> str:
    if not (checkout := find_checkout(charm_path.resolve())):
        raise _Optional("there is no repository, and so no workflow")
    workflows = read_workflows(checkout.root)
    found = list(setup_problems.in_the_files(checkout.root, workflows))
    with suppress(ParrotError):  # which the line for the forge has explained
        host, forge = _host(charm_path), None
        with suppress(ParrotError):
            host.connect().call("GET", "")
            forge = host.connect()
        found += setup_problems.on_the_forge(host, forge, workflows)
    users = [each.path for each in workflows if any(job.parrot_steps for job in each.jobs)]
    if not users:
        found.append("no workflow runs parrot; `parrot init` writes one")
    if found:
        raise _Optional(*dict.fromkeys(found))
    return f"parrot runs in {', '.join(users)}"


def _model() -> str:
    from parrot._runner import parrot

    settings = parrot.settings(os.environ)
    if reason := settings.why_not(settings.llm):
        raise _Optional(f"LLM rules will be skipped: {reason}")
    text = f"{settings.llm} has a credential, which was not tried"
    if settings.agent != "aider":
        return text
    aider.edit_format(os.environ)
    if python := aider.installed_python(os.environ):
        return f"{text}; Aider runs from {python.parents[1]}"
    return f"{text}; uv will install {aider.REQUIREMENT} at first use"


def _kernel() -> str:
    if not kernel.is_wanted(os.environ):
        raise _Optional("PARROT_SANDBOX is off, so an LLM's code runs with all of your rights")
    if reason := kernel.why_unable():
        raise _Optional(f"only rules will heal: {reason}. {kernel.HOW_TO_DO_WITHOUT}")
    return f"it can confine an LLM's code (Landlock version {kernel.landlock_abi()})"


def _rules() -> str:
    from parrot._runner import parrot

    library = parrot.library(os.environ)
    if library.problems:
        raise ParrotError(f"{library.problems[0]}; `parrot rules check` lists every problem")
    return f"{count(len(library.rules), 'rule')}, {len(library.disabled)} disabled"


def _juju(charm_path: Path) -> str:
    metadata = (charm_path / name for name in METADATA_FILES)
    text = b"\n".join(path.read_bytes() for path in metadata if path.is_file())
    programs = ["juju", "kubectl"] if re.search(rb"(?m)^containers:|k8s-api", text) else ["juju"]
    if missing := [name for name in programs if not shutil.which(name)]:
        raise _Optional(f"only for itest: install {', '.join(missing)}")
    if not process.run(["juju", "models"], timeout=30).ok:
        raise _Optional("only for itest: no controller answers; run `juju bootstrap`")
    if has_spread(charm_path):
        return f"a controller answers; {NO_SPREAD}, and runs only the env integration"
    return "a controller answers"


def _pack(charm_path: Path) -> str:
    try:
        if [name for name in METADATA_FILES if (charm_path / name).is_file()] == ["metadata.yaml"]:
            raise ParrotError("the charm has no charmcraft.yaml; add one")
        return f"charmcraft can pack {charmcraft.where_it_packs(os.environ)}; it was not tried"
    except ParrotError as error:
        raise _Optional(f"itest cannot pack a fix to the charm: {error}") from None
