"""`parrot check`: print a line for each thing that a run needs, and change nothing."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import click

from parrot._base import process
from parrot._base.charm import METADATA_FILES, Charm, tox_config
from parrot._base.command_checks import checks_in
from parrot._base.console import count, inert
from parrot._base.errors import ParrotError
from parrot._base.options import title_of, under_actions
from parrot._base.redact import Redactor
from parrot._base.settings import CharmSettings
from parrot._base.text import one_line
from parrot._checks.executor import Executor
from parrot._checks.lacks import lacks_tox_uv
from parrot._checks.needs import Need, NeedKind, Supply, needs_of
from parrot._checks.tox import NO_TOX, NoSuchEnv, tox_command
from parrot._checks.tox_config import envs_of
from parrot._cli import setup_problems
from parrot._cli.rule_lookup import rules_at
from parrot._cli.shared_options import charm_path_option
from parrot._delivery.forge import is_a_bot
from parrot._delivery.hosts import NEEDS_A_USER, Host
from parrot._delivery.remote import origin_url
from parrot._gate.charm_settings import require_effective_settings, require_known_envs
from parrot._juju import charmcraft
from parrot._juju.suite import NO_SPREAD, has_spread
from parrot._llm import aider
from parrot._pipeline.charms import checks_of, find_charms
from parrot._runner import parrot
from parrot._sandbox import kernel
from parrot._workflows.reading import read_workflows
from parrot._workspace.checkout import find_checkout, record_start
from parrot._workspace.repo import Repo

_USUAL_ENVS = ("lint", "static", "unit")


class _Warning(Exception):
    """Raised by a probe if parrot would work, but do less. Each argument is a line to print."""


class _Failure(Exception):
    """Raised by a probe if parrot would not work. Each argument is a line to print."""


@click.command()
@charm_path_option
def check(charm_path: Path) -> int:
    """Say whether this machine and repository are ready. Changes nothing."""
    redact, failed = Redactor.from_environment(os.environ), False
    for name, probe in _probes(charm_path).items():
        try:
            state, texts = "ok", probe().splitlines()
        except _Warning as warnings:
            state, texts = "warn", warnings.args
        except _Failure as failures:
            state, texts, failed = "FAIL", failures.args, True
        except (ParrotError, OSError) as error:
            state, texts, failed = "FAIL", [str(error)], True
        for text in filter(None, texts):
            print(f"{state:<5} {name:<6} {inert(one_line(redact(text), 1000))}", flush=True)
    return int(failed)


def _probes(charm_path: Path) -> dict[str, Callable[[], str]]:
    """Return the probes by name. Each returns what it has found, or raises what is wrong."""
    queue = {"queue": _queue} if os.environ.get("PARROT_DATABASE_URL") else {}
    if queue and charm_path == Path() and not find_checkout(Path.cwd()):  # a worker's machine
        # A file of root's in the shared cache would stop the user who heals.
        unshared = {k: v for k, v in os.environ.items() if k != "UV_CACHE_DIR"}
        return {
            "tox": lambda: _tox(charm_path, unshared),
            "model": _llm,
            "kernel": _kernel,
            "rules": lambda: _rules(charm_path),
            "forge": _forge_of_the_fleet,
            **queue,
        }
    needs = cache(_needs_of)
    return {
        "tox": lambda: _tox(charm_path, os.environ) if _needs_tox(charm_path) else "",
        "git": lambda: _git(charm_path),
        "charm": lambda: _charm(charm_path, needs),
        "checks": lambda: _command_checks(charm_path),
        "needs": lambda: _needs(charm_path, needs),
        "forge": lambda: _forge(charm_path),
        "ci": lambda: _ci(charm_path),
        "model": _llm,
        "kernel": _kernel,
        "rules": lambda: _rules(charm_path),
        "juju": lambda: _juju(charm_path),
        "pack": lambda: _pack(charm_path),
        **queue,
    }


def _tox(charm_path: Path, environ: Mapping[str, str]) -> str:
    tox = tox_command(charm_path.resolve(), environ)
    if not tox:
        raise ParrotError(NO_TOX)
    variables = process.without_credentials(environ)
    version = process.run([*tox, "--version"], env=variables, timeout=300, label="tox")
    if not version.ok:
        raise ParrotError(f"`{' '.join(tox)}` cannot start: {version.text}")
    return f"runs as `{' '.join(tox)}`"


def _needs_tox(charm_path: Path) -> bool:
    """Return False if there are checks, and none of them is a tox env."""
    folders = _folders(charm_path)
    return any(map(tox_config, folders)) or not any(map(checks_in, folders))


def _folders(charm_path: Path) -> list[Path]:
    return [each.path for each in _monorepos_charms(charm_path)] or [charm_path.resolve()]


def _git(charm_path: Path) -> str:
    path = charm_path.resolve()
    checkout = record_start(find_checkout(path), path, os.environ).checkout
    return f"the repository is {checkout.root}"


def _monorepos_charms(charm_path: Path) -> list[Charm]:
    """Return the charms of a repository whose root is not a charm itself, or else none.

    The root is among them if it has checks of its own.
    """
    path = charm_path.resolve()
    checkout = find_checkout(path)
    charms = find_charms(path) if checkout and checkout.root == path else []
    folders = [each.path for each in charms]
    has_metadata = any((path / name).is_file() for name in METADATA_FILES)
    return [] if folders == [path] or (path in folders and has_metadata) else charms


def _charm(charm_path: Path, needs: Callable[[Path], Sequence[Need]]) -> str:
    charms = _monorepos_charms(charm_path)
    if charms:
        return _charms_of_a_monorepo(charms, charm_path.resolve())
    charm = Charm.at(charm_path)
    checkout = find_checkout(charm.path)
    require_effective_settings(charm.path, checkout.root if checkout else charm.path)
    envs = []
    with tempfile.TemporaryDirectory(prefix="parrot-tox-") as workdir:
        executor = _tox_in(charm.path, Path(workdir))
        _require_cross_checks(executor)
        if not tox_config(charm.path):
            return f"{charm.name} has no tox, and {count(len(checks_of(executor)), 'quick check')}"
        for env in (*_USUAL_ENVS, "integration"):
            try:
                # `tox list` would leave out an env whose runner is missing.
                executor.require_start(env)
            except NoSuchEnv:
                continue
            except ParrotError:
                # The line for the needs says what becomes of a Python that tox cannot find.
                lacking = (each for each in needs(charm.path) if each.supply is not Supply.PRESENT)
                if not any(each.kind is NeedKind.PYTHON for each in lacking):
                    raise
            envs.append(env)
    if not envs:
        raise ParrotError(
            f"{charm.name} has no lint, static, unit or integration env; add one, or use --env"
        )
    missing = [env for env in _USUAL_ENVS if env not in envs]
    if missing:
        raise _Warning(
            f"{charm.name} has {', '.join(envs)}; add {', '.join(missing)} to heal those too, "
            "or use --env where they go by other names"
        )
    return f"{charm.name} has the envs {', '.join(envs)}"


def _command_checks(charm_path: Path) -> str:
    """List the checks that are not tox envs, with a line for each folder that has any."""
    folders, lines = _folders(charm_path), []
    for folder in folders:
        checks = checks_in(folder).values()
        named = [f"{each.name} is {title_of(each.name, each.command)}" for each in checks]
        place = "the root" if folder == charm_path.resolve() else folder.name
        if named:
            lines.append(f"{place}: {', '.join(named)}" if folders[1:] else ", ".join(named))
    return "\n".join(lines)


def _tox_in(charm_path: Path, workdir: Path) -> Executor:
    """Return the tox with which parrot would heal, which writes nothing into the charm."""
    executor = Executor.find(charm_path, os.environ)._replace(workdir=workdir)
    return executor.through_uv() if shutil.which("uv") and lacks_tox_uv(executor) else executor


def _needs_of(charm_path: Path) -> list[Need]:
    with tempfile.TemporaryDirectory(prefix="parrot-tox-") as workdir:
        executor = Executor.find(charm_path, os.environ)._replace(workdir=Path(workdir))
        return needs_of(executor)


def _needs(charm_path: Path, needs: Callable[[Path], Sequence[Need]]) -> str:
    """Say what the quick checks need that this machine lacks, and whether parrot provides it."""
    names, lacking, is_hopeless = [], [], False
    try:
        charms = _monorepos_charms(charm_path) or [Charm.at(charm_path)]
        found = [(charm, need) for charm in charms for need in needs(charm.path)]
    except ParrotError as error:
        raise _Warning(f"what the checks need is not known: {error}") from None
    for charm, need in found:
        names.append(need.name)
        if need.supply is not Supply.PRESENT:
            lacking.append(f"{charm.name}: {need.sentence}" if charms[1:] else need.sentence)
        # The charm's own `setup` commands may install it, and a check runs none of them.
        is_hopeless |= need.supply is Supply.MISSING and not CharmSettings.of(charm.path).setup
    if lacking:
        raise (_Failure if is_hopeless else _Warning)(*lacking)
    return f"this machine has {', '.join(dict.fromkeys(names))}" if names else ""


def _require_cross_checks(executor: Executor) -> None:
    named = CharmSettings.of(executor.charm_path).cross_check
    if named:
        require_known_envs(named, envs_of(executor))


def _charms_of_a_monorepo(charms: Sequence[Charm], root: Path) -> str:
    """Check each charm as `parrot fix` sees it, without starting any of its envs."""
    problems = []
    for charm in charms:
        with tempfile.TemporaryDirectory(prefix="parrot-tox-") as workdir:
            try:
                require_effective_settings(charm.path, root)
                executor = _tox_in(charm.path, Path(workdir))
                checks_of(executor)
                _require_cross_checks(executor)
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
        forge = host.connect()
        details = forge.call("GET", "")
    except ParrotError as error:
        if under_actions(os.environ):
            raise
        raise _Warning(f"fix PRs cannot be opened from here: {error}") from None
    if host.is_gitea and (not forge.user or is_a_bot(forge.user)):
        raise _Warning(NEEDS_A_USER)
    # An Actions token is shown no permissions, so only a person's token can be found wanting.
    permissions = details.get("permissions") or {}
    if permissions.get("pull") and not permissions.get("push"):
        raise _Warning(f"the token can only read {host.repository}; fix PRs need write access")
    return f"{host.repository} answers; fix PRs need the permissions in docs/how-to/set-up-ci.md"


def _forge_of_the_fleet() -> str:
    from parrot._worker.fleet import Fleet  # which needs the optional extra

    fleet, warnings = Fleet.read(os.environ), []
    if not fleet.allowed:
        warnings.append("PARROT_ALLOWED_REPOS is not set, so a worker clones only folders")
    if not fleet.forge.token:
        warnings.append("there is no GITHUB_TOKEN or GITEA_TOKEN, which --deliver pr needs")
    elif not fleet.forge.connect().user:
        warnings.append(f"{fleet.forge.server} knows the token as no user's; it may be wrong")
    if warnings:
        raise _Warning(*warnings)
    return f"{fleet.forge.server} takes the token; allowed: {' '.join(fleet.allowed)}"


def _queue() -> str:
    from parrot._worker import reports  # which needs the optional extra
    from parrot._worker.database import VERSION, Database, stored_version

    with Database(os.environ) as database:
        version = database.do(stored_version)
        if not version:
            return "the database answers; the first `parrot queue` or `parrot worker` sets it up"
        upgrade = "" if version == VERSION else f", which the next command upgrades to {VERSION}"
        return f"the database has schema version {version}{upgrade}; {database.do(reports.tally)}"


def _ci(charm_path: Path) -> str:
    checkout = find_checkout(charm_path.resolve())
    if not checkout:
        raise _Warning("there is no repository, and so no workflow")
    workflows = read_workflows(checkout.root)
    commands: list[str] = []
    charms: list[Path] = []
    with suppress(ParrotError):  # which the line for the charm has explained
        charms = [each.path for each in find_charms(checkout.root)]
        for charm in charms:
            commands += CharmSettings.of(charm).setup
    found = list(setup_problems.in_the_files(checkout.root, workflows, commands, charms))
    with suppress(ParrotError):  # which the line for the forge has explained
        host, forge = _host(charm_path), None
        with suppress(ParrotError):
            host.connect().call("GET", "")
            forge = host.connect()
        found += setup_problems.on_the_forge(host, forge, workflows)
    users = [each.path for each in workflows if each.runs_parrot]
    if not users:
        found.append("no workflow runs parrot; `parrot init` writes one")
    if found:
        raise _Warning(*dict.fromkeys(found))
    return f"parrot runs in {', '.join(users)}"


def _llm() -> str:
    settings = parrot.settings(os.environ)
    reason = settings.why_not(settings.llm)
    if reason:
        raise _Warning(f"LLM rules will be skipped: {reason}")
    text = f"{settings.llm} has a credential, which was not tried"
    if settings.agent != "aider":
        return text
    aider.edit_format(os.environ)
    python = aider.installed_python(os.environ)
    if python:
        return f"{text}; Aider runs from {python.parents[1]}"
    return f"{text}; uv will install {aider.REQUIREMENT} at first use"


def _kernel() -> str:
    if not kernel.is_wanted(os.environ):
        raise _Warning("PARROT_SANDBOX is off, so an LLM's code runs with all of your rights")
    reason = kernel.why_unable()
    if reason:
        raise _Warning(f"only rules will heal: {reason}. {kernel.HOW_TO_DO_WITHOUT}")
    return f"it can confine an LLM's code (Landlock version {kernel.landlock_abi()})"


def _rules(charm_path: Path) -> str:
    library = rules_at(charm_path)
    if library.problems:
        raise ParrotError(f"{library.problems[0]}; `parrot rules check` lists every problem")
    return f"{count(len(library.rules), 'rule')}, {len(library.disabled)} disabled"


def _juju(charm_path: Path) -> str:
    metadata = (charm_path / name for name in METADATA_FILES)
    text = b"\n".join(path.read_bytes() for path in metadata if path.is_file())
    programs = ["juju", "kubectl"] if re.search(rb"(?m)^containers:|k8s-api", text) else ["juju"]
    missing = [name for name in programs if not shutil.which(name)]
    if missing:
        raise _Warning(f"only for itest: install {', '.join(missing)}")
    if not process.run(["juju", "models"], timeout=30).ok:
        raise _Warning("only for itest: no controller answers; run `juju bootstrap`")
    if has_spread(charm_path):
        return f"a controller answers; {NO_SPREAD}, and runs only the env integration"
    return "a controller answers"


def _pack(charm_path: Path) -> str:
    try:
        if [name for name in METADATA_FILES if (charm_path / name).is_file()] == ["metadata.yaml"]:
            raise ParrotError("the charm has no charmcraft.yaml; add one")
        return f"charmcraft can pack {charmcraft.where_it_packs(os.environ)}; it was not tried"
    except ParrotError as error:
        raise _Warning(f"itest cannot pack a fix to the charm: {error}") from None
