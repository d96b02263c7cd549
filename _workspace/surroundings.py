"""Find what a charm's checks use besides the checkout's own files.

Copying everything beside a checkout could take minutes on a laptop, so only what the charm's
files name is copied. In a workflow, the whole workspace was put there for the job.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from parrot._workspace.repo import SYMLINK, Repo
from parrot._workspace.start import Start, read_file

_LEVELS_ABOVE = 3
_RELATIVE_PATH = r"(\.\./)+[A-Za-z0-9_][A-Za-z0-9_.+@/-]*"
_JOINED_NAME = r"""(/ +|\.\.["'], *)["'][A-Za-z0-9_][A-Za-z0-9_.+@-]*"""
_VIRTUALENV_USE = r"[A-Za-z0-9_.-]*env[A-Za-z0-9_.-]*/bin|--no-sync"


@dataclass(frozen=True)
class Surroundings:
    top: Path
    """A folder that holds the checkout and its siblings."""
    siblings: list[Path]
    virtualenv_names: set[str]
    """Of the virtualenvs that the charm runs programs from without building them first."""


def find_surroundings(start: Start, charm_path: Path, environ: Mapping[str, str]) -> Surroundings:
    root = start.checkout.root
    above = list(root.parents)[:_LEVELS_ABOVE]
    named, virtualenv_names = set(_link_targets(start)), set()
    for file, text in _mentions(root, charm_path):
        if re.fullmatch(_RELATIVE_PATH, text):
            named |= {Path(os.path.normpath(base / text)) for base in (file.parent, charm_path)}
        elif re.fullmatch(_JOINED_NAME, text):  # as in `parents[2] / "name"`
            candidates = (folder / re.split("[\"']", text)[-1] for folder in above)
            named |= {path for path in candidates if os.path.lexists(path / ".git")}
        else:
            virtualenv_names.add(".venv" if text == "--no-sync" else text.removesuffix("/bin"))
    if given := environ.get("GITHUB_WORKSPACE"):
        workspace = Path(given).resolve()
        for folder in above:
            if folder.is_relative_to(workspace):
                named |= set(folder.iterdir())
    siblings = {sibling for path in named if (sibling := _sibling_holding(path, root, above))}
    return Surroundings(above[-1] if above else root, sorted(siblings), virtualenv_names)


def _mentions(root: Path, charm_path: Path) -> Iterator[tuple[Path, str]]:
    patterns = [f"-e{each}" for each in (_RELATIVE_PATH, _JOINED_NAME, _VIRTUALENV_USE)]
    flags = ["-zIoE", "--no-color", "--no-line-number", "--no-column", "--no-recurse-submodules"]
    paths = [f":(literal){charm_path.relative_to(root)}", ":!*.md", ":!*.rst"]
    found = Repo(root).maybe("grep", *flags, *patterns, "--", *paths) or ""
    for line in dict.fromkeys(found.split("\n")):
        file, _, text = line.partition("\0")
        if text:
            yield root / file, text


def _link_targets(start: Start) -> Iterator[Path]:
    root = start.checkout.root
    tracked = Repo(root).names("ls-files", "-z", "--stage")
    links = [line.partition("\t")[2] for line in tracked if line.startswith(SYMLINK)]
    for link in map(root.joinpath, (*links, *start.others, *start.saved)):
        saved = read_file(link) if link.is_symlink() else None
        if saved and not saved.data.startswith(b"/"):
            yield Path(os.path.normpath(link.parent / os.fsdecode(saved.data)))


def _sibling_holding(path: Path, root: Path, above: list[Path]) -> Path | None:
    for candidate in (path, *path.parents):
        if candidate.parent in above and not root.is_relative_to(candidate):
            # A test's `../../etc/passwd` names no sibling.
            is_system = candidate.parent == Path("/") and not os.path.lexists(candidate / ".git")
            with suppress(OSError):
                return candidate if candidate.exists() and not is_system else None
    return None
