"""Read the files under a repository's `.parrot/rules/`, from a commit or from the checkout."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from parrot._rules.schema import MAX_RULE_BYTES
from parrot._workspace.repo import EXECUTABLE, FILE, Repo

FOLDER = Path(".parrot/rules")

type RuleFiles = Mapping[Path, bytes | None]
"""Each file's bytes by its path from the root. None stands for a link or an unreadable file."""


def files_in_commit(repo: Repo, commit: str) -> RuleFiles:
    entries = repo.entries(commit, FOLDER.as_posix())
    plain = {path: each.sha for path, each in entries.items() if each.mode in (FILE, EXECUTABLE)}
    blobs = repo.blobs(plain.values())
    return {Path(path): blobs[plain[path]] if path in plain else None for path in entries}


def files_in_checkout(root: Path) -> RuleFiles:
    """Return the files as a commit of them would hold them, so no symlink is followed."""
    for folder in (FOLDER.parent, FOLDER):
        if (root / folder).is_symlink():
            return {folder: None}
    paths = (folder / name for folder, _, names in (root / FOLDER).walk() for name in names)
    return {path.relative_to(root): _read(path) for path in sorted(paths)}


def _read(path: Path) -> bytes | None:
    if path.is_symlink() or not path.is_file():
        return None
    with suppress(OSError), path.open("rb") as stream:
        return stream.read(MAX_RULE_BYTES + 1)
    return None
