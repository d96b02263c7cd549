"""Which charms a repository has, what their checks are, and which differ from the base."""

import os
import posixpath
import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path, PurePosixPath

from parrot._base.charm import METADATA_FILES, Charm, tox_config
from parrot._base.console import say
from parrot._base.errors import ParrotError, SetupError
from parrot._base.settings import CharmSettings
from parrot._base.settings import Collection as Kind
from parrot._checks.checkers import CHECKERS, LOCK_FILES
from parrot._checks.env_kinds import quick_checks
from parrot._checks.tox import Tox
from parrot._checks.tox_config import ask_for_config, read_config
from parrot._delivery.branch_state import BranchState
from parrot._state.base_branch import base_of_the_change, default_branch_refs
from parrot._workspace.fix import is_within
from parrot._workspace.repo import SYMLINK, Repo
from parrot._workspace.start import Start

_BUNDLE = re.compile(rb"""(?m)^(?:\xef\xbb\xbf)?type: *["']?bundle\b""")
_SHARED_FILE = re.compile(
    "|".join(
        [
            r"pyproject\.toml|setup\.cfg|tox\.(ini|toml)",
            *map(re.escape, LOCK_FILES),
            *(checker.settings_files for checker in CHECKERS if checker.settings_files),
        ]
    )
)


def find_charms(root: Path) -> list[Charm]:
    """Each folder with a charm's metadata, or else the nearest above it that configures tox.

    A charm among another's tests is a fixture of those tests.
    """
    folders = set(filter(None, (_tox_folder(root, place) for place in _places(root))))
    if not folders and tox_config(root):
        folders.add(root)
    return [Charm.at(folder) for folder in sorted(folders)]


def charms_without_tox(root: Path) -> list[str]:
    return [str(place) for place in _places(root) if not _tox_folder(root, place)]


def _places(root: Path) -> list[PurePosixPath]:
    """A bundle has such metadata too, and its tox envs only call those of its charms."""
    patterns = (f":(glob)**/{name}" for name in METADATA_FILES)
    listed = Repo(root).names("ls-files", "-z", "-co", "--exclude-standard", "--", *patterns)
    files = (PurePosixPath(path) for path in listed if (root / path).is_file())
    places = {file.parent for file in files if not _BUNDLE.search((root / file).read_bytes())}
    return sorted(place for place in places if {"test", "tests"}.isdisjoint(place.parts))


def _tox_folder(root: Path, place: PurePosixPath) -> Path | None:
    return next((root / each for each in (place, *place.parents) if tox_config(root / each)), None)


def checks_of(tox: Tox, note: Callable[[str], None] = say) -> dict[str, Kind]:
    """The quick envs of its charm, with their collections. It notes any that only seem quick."""
    path = tox.charm_path
    named = CharmSettings.before_the_check(path).cross_check
    checks, left_out = quick_checks(read_config(ask_for_config(tox), tox), named)
    notes = [f"tox -e {env} was not run: {reason}" for env, reason in left_out.items()]
    if not checks:
        raise SetupError(
            f"it has no quick tox env, such as lint or unit{''.join(f' ({n})' for n in notes)}; "
            "name its own under `cross-check` in [tool.parrot]"
        )
    for line in notes:
        note(line)
    return checks


def changed_charms(
    charms: Sequence[Charm], start: Start, branch_state: BranchState | None
) -> list[Charm] | None:
    """None if there is no base to compare with."""
    if (paths := _changed_paths(start, branch_state)) is None:
        return None
    root = start.checkout.root
    paths |= _links_to(root, paths)
    return [c for c in charms if _is_changed(c.path.relative_to(root).as_posix(), paths)]


def _links_to(root: Path, paths: Collection[str]) -> set[str]:
    """Charms of one repository often share code through symlinks."""
    staged = Repo(root).names("ls-files", "-z", "--stage")
    links = (line.partition("\t")[2] for line in staged if line.startswith(SYMLINK))
    targets = {link: os.path.relpath(os.path.realpath(root / link), root) for link in links}
    return {link for link, to in targets.items() if any(p == to or is_within(p, to) for p in paths)}


def _is_changed(folder: str, paths: Collection[str]) -> bool:
    """Checkers also read settings and lock files in the folders above a charm."""
    for path in paths:
        place, name = posixpath.split(path)
        is_shared = _SHARED_FILE.fullmatch(name) and is_within(folder, place or ".")
        if is_shared or is_within(path, folder):
            return True
    return False


def _changed_paths(start: Start, branch_state: BranchState | None) -> set[str] | None:
    checkout = Repo(start.checkout.root)
    repo = branch_state.remote.repo if branch_state else checkout
    try:
        if not (base := _base(start, branch_state)):
            return None
        committed = repo.differences(base, start.head)
    except ParrotError:
        return None
    untracked = checkout.names("ls-files", "-z", "--others", "--exclude-standard")
    return {*committed, *start.staged, *start.edited, *untracked}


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
