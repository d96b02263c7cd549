"""Find the charms that `parrot fix` is for, and the checks of each."""

import os
import posixpath
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from parrot._base.charm import Charm
from parrot._base.console import count, say
from parrot._base.errors import ParrotError, SetupError
from parrot._base.options import Collection as Kind
from parrot._base.settings import CharmSettings
from parrot._checks.charm_folders import Layout
from parrot._checks.checkers import CHECKERS, LOCK_FILES
from parrot._checks.env_kinds import quick_checks, sort_envs
from parrot._checks.executor import Executor
from parrot._checks.scheduling import without_duplicates
from parrot._checks.tox_config import Env, envs_of
from parrot._delivery.branch_state import BranchState
from parrot._delivery.ledger import State
from parrot._gate.charm_settings import require_read_checks
from parrot._pipeline.failed_run import Suspicion
from parrot._state.change_under_test import base_of_the_change, default_branch_refs
from parrot._workspace.change import is_within
from parrot._workspace.checkout import Checkout, Start, find_checkout
from parrot._workspace.repo import SYMLINK, Repo

_SHARED_FILE = re.compile(
    "|".join(
        [
            r"(pyproject|parrot)\.toml|[Jj]ustfile|Makefile|setup\.cfg|tox\.(ini|toml)",
            *map(re.escape, LOCK_FILES),
            *(checker.settings_files for checker in CHECKERS if checker.settings_files),
        ]
    )
)


def charms_at(paths: Sequence[Path]) -> tuple[list[Charm], Checkout]:
    """Return the charms in these folders, or with none all that the current repository has."""
    named = list(dict.fromkeys(map(Charm.at, paths)))
    checkouts = {find_checkout(path) for path in [charm.path for charm in named] or [Path.cwd()]}
    if len(checkouts) > 1:
        raise SetupError("those charms are not all in one git repository; run parrot once for each")
    checkout = checkouts.pop()
    if not checkout:
        raise SetupError("this is not in a git repository; run `git init` and commit the charm")
    if not named and (others := Layout.on_disk(checkout.root).charms_without_checks()):
        say(f"not checked, for want of a tox configuration or a recipe: {', '.join(others)}")
    charms = named or find_charms(checkout.root)
    if not named and all(charm.path != checkout.root for charm in charms):
        require_read_checks(checkout.root, checkout.root)
    if not charms:
        raise SetupError(
            f"{checkout.root} has no charm with a tox configuration or a lint, static or unit "
            "recipe; name its folder with --charm-path, or list its checks under "
            "[tool.parrot.checks.NAME], which `parrot init` proposes"
        )
    return charms, checkout


def find_charms(root: Path) -> list[Charm]:
    """Return the folders whose checks `parrot fix` runs. The root can be one."""
    return [Charm.at(root / folder) for folder in Layout.on_disk(root).folders_with_checks()]


def checks_of(
    executor: Executor, note: Callable[[str], None] = say, suspicion: Suspicion | None = None
) -> list[tuple[Env, Kind]]:
    """Return the quick envs of a charm, each with its collection, in the order of their healing.

    `note` is told of each env that is named like a quick one and is not run. With a `suspicion`,
    only those that may have failed in CI are returned.
    """
    require_read_checks(executor.charm_path, executor.charm_path)
    envs = envs_of(executor)
    named = CharmSettings.before_the_check(executor.charm_path).cross_check
    failed = [*suspicion.envs, *suspicion.possible] if suspicion else []
    kinds, left_out = quick_checks(envs, named, failed)
    notes = [f"{executor.title(env)} was not run: {reason}" for env, reason in left_out.items()]
    if not kinds:
        raise SetupError(
            f"it has no quick check, such as lint or unit{''.join(f' ({n})' for n in notes)}; "
            "name its own under `cross-check` in [tool.parrot]"
        )
    chosen = [envs[name] for name in (suspicion.envs_to_run(kinds) if suspicion else kinds)]
    if suspicion:
        chosen = [env for env in chosen if suspicion.points_to(env) or _may_be_guessed(env)]
    kept, stand_ins = without_duplicates(chosen)
    for env, others in stand_ins.items():
        notes.append(f"{executor.title(env)} was not run: it only repeats {' and '.join(others)}")
    for line in notes:
        note(line)
    return [(env, kinds[env.name]) for env in kept]


def _may_be_guessed(env: Env) -> bool:
    """Return False for a command that parrot would not pick itself, as one that needs a host."""
    if not env.check:
        return True
    quick, _ = sort_envs({env.name: replace(env, check=env.check._replace(is_named=False))}, None)
    return bool(quick)


def only_the_changed(
    charms: Sequence[Charm], start: Start, branch_state: BranchState | None
) -> list[Charm]:
    """Return the charms that differ from the base, or that the comment still shows as red."""
    paths, root = _changed_paths(start, branch_state), start.checkout.root
    if paths is None:
        say("there is no base to compare with, so every charm is checked")
        return list(charms)
    paths |= _links_to(root, paths)
    changed = [c for c in charms if _is_changed(c.path.relative_to(root).as_posix(), paths)]
    if changed:
        say(f"{len(changed)} of {count(len(charms), 'charm')} changed since the base")
    # One whose change has been taken back still has its row, and perhaps its commit.
    red = _last_seen_red(root, branch_state)
    again = [charm for charm in charms if charm.path in red and charm not in changed]
    if again:
        say(f"{', '.join(charm.name for charm in again)} failed last time, and so is checked too")
    elif not changed:
        say("no charm differs from the base; use --all to check every one")
    return [charm for charm in charms if charm in changed or charm in again]


def _last_seen_red(root: Path, branch_state: BranchState | None) -> set[Path]:
    with suppress(ParrotError):
        entries = branch_state.ledger.read().values() if branch_state else ()
        red = (each.name for each in entries if each.state is not State.GREEN and not each.run)
        return {root / name.charm_path for name in red if name.collection != Kind.ITEST}
    return set()


def _links_to(root: Path, paths: Collection[str]) -> set[str]:
    """Return the symlinks that lead to any of the paths, by which charms often share code."""
    staged = Repo(root).names("ls-files", "-z", "--stage")
    links = (line.partition("\t")[2] for line in staged if line.startswith(SYMLINK))
    targets = {link: os.path.relpath(os.path.realpath(root / link), root) for link in links}
    return {link for link, to in targets.items() if any(p == to or is_within(p, to) for p in paths)}


def _is_changed(folder: str, paths: Collection[str]) -> bool:
    """Return whether a path is in the folder, or is a settings or lock file in one above it."""
    for path in paths:
        place, name = posixpath.split(path)
        is_shared = _SHARED_FILE.fullmatch(name) and is_within(folder, place or ".")
        if is_shared or is_within(path, folder):
            return True
    return False


def _changed_paths(start: Start, branch_state: BranchState | None) -> set[str] | None:
    """Return the paths that differ from the base, or None if there is no base to compare with."""
    checkout = Repo(start.checkout.root)
    repo = branch_state.remote.repo if branch_state else checkout
    try:
        if not (base := _base(start, branch_state)):
            return None
        committed = repo.differences(base, start.head)
    except ParrotError:
        return None
    untracked = checkout.names("ls-files", "-z", "--others", "--exclude-standard")
    return {*committed, *start.staged} | ({*start.edited, *untracked} - start.inputs)


def _base(start: Start, branch_state: BranchState | None) -> str:
    if branch_state and branch_state.target.base:
        return branch_state.remote.fetch(base_of_the_change(start, branch_state.target))
    if branch_state and branch_state.target.before:
        return branch_state.remote.fetch(branch_state.target.before)
    if branch_state and not start.branch:
        return ""
    # On the default branch, the work is what has not been pushed.
    others = [ref for ref in default_branch_refs(start) if ref != f"refs/heads/{start.branch}"]
    tips = [start.refs[ref] for ref in others]
    return Repo(start.checkout.root).maybe("merge-base", start.head, *tips) or ""
