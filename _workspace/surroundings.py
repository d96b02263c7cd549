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

from parrot._workspace.checkout import Start
from parrot._workspace.repo import SYMLINK, Repo

_LEVELS_ABOVE = 3
_RELATIVE_PATH = r"(\.\./)+[A-Za-z0-9_][A-Za-z0-9_.+@/-]*"
_JOINED_NAME = r"""(/ +|\.\.["'], *)["'][A-Za-z0-9_][A-Za-z0-9_.+@-]*"""
_SETTINGS = (
    *("ruff.toml", ".ruff.toml", "pyproject.toml", "pyrightconfig.json", "mypy.ini", "pytest.ini"),
    *("setup.cfg", ".isort.cfg", ".editorconfig", ".python-version", "uv.toml"),
)
"""Tools look for these in every folder above the charm, without stopping at the repository."""
_SYSTEM = ("bin", "dev", "etc", "lib", "lib64", "nix", "opt", "proc", "run", "snap", "sys", "usr")
_VIRTUALENV_USE = r"[A-Za-z0-9_.-]*env[A-Za-z0-9_.-]*/bin|--no-sync"


@dataclass(frozen=True)
class Surroundings:
    top: Path
    """This folder holds the checkout and its siblings."""
    siblings: list[Path]
    """These files and folders are outside the checkout. None of them is inside another."""
    virtualenv_names: set[str]
    """The charm runs programs from virtualenvs of these names, without building them first."""


def find_surroundings(start: Start, charm_path: Path, environ: Mapping[str, str]) -> Surroundings:
    root = start.checkout.root
    above = list(root.parents)[:_LEVELS_ABOVE]
    links = _links(start)
    named = {Path(os.path.normpath(link.parent / to)) for link, to in links if not to.is_absolute()}
    virtualenv_names = set()
    for file, text in _mentions(root, charm_path):
        if re.fullmatch(_RELATIVE_PATH, text):
            named |= {Path(os.path.normpath(base / text)) for base in (file.parent, charm_path)}
        elif re.fullmatch(_JOINED_NAME, text):  # as in `parents[2] / "name"`
            candidates = (folder / re.split("[\"']", text)[-1] for folder in above)
            named |= {path for path in candidates if os.path.lexists(path / ".git")}
        else:
            virtualenv_names.add(".venv" if text == "--no-sync" else text.removesuffix("/bin"))
    if environ.get("GITHUB_WORKSPACE"):
        workspace = Path(environ["GITHUB_WORKSPACE"]).resolve()
        for folder in above:
            if folder.is_relative_to(workspace):
                named |= set(folder.iterdir())
    siblings = set(filter(None, (_sibling_holding(path, root, above) for path in named)))
    settings = (folder / name for folder in root.parents for name in _SETTINGS)
    siblings.update(filter(os.path.isfile, settings))
    # A fixer writes through a symlink, so what one leads to must be a copy as well.
    targets = (Path(os.path.realpath(link)) for link, _ in links)
    siblings.update(path for path in targets if _is_outside_input(path, root))
    outermost = sorted(path for path in siblings if siblings.isdisjoint(path.parents))
    top = os.path.commonpath([root, *above, *(path.parent for path in outermost)])
    return Surroundings(Path(top), outermost, virtualenv_names)


def _mentions(root: Path, charm_path: Path) -> Iterator[tuple[Path, str]]:
    """Yield each text in the charm's files that may name a sibling or a virtualenv."""
    patterns = [f"-e{each}" for each in (_RELATIVE_PATH, _JOINED_NAME, _VIRTUALENV_USE)]
    flags = ["-zIoE", "--no-color", "--no-line-number", "--no-column", "--no-recurse-submodules"]
    paths = [f":(literal){charm_path.relative_to(root)}", ":!*.md", ":!*.rst"]
    found = Repo(root).maybe("grep", *flags, *patterns, "--", *paths) or ""
    for line in dict.fromkeys(found.split("\n")):
        file, _, text = line.partition("\0")
        if text:
            yield root / file, text


def _links(start: Start) -> list[tuple[Path, Path]]:
    """Return the checkout's symlinks, each with its target as it is written."""
    root = start.checkout.root
    tracked = Repo(root).names("ls-files", "-z", "--stage")
    names = [line.partition("\t")[2] for line in tracked if line.startswith(SYMLINK)]
    links = []
    for path in map(root.joinpath, (*names, *start.others, *start.saved)):
        with suppress(OSError):  # it is no symlink
            links.append((path, path.readlink()))
    return links


def _is_outside_input(path: Path, root: Path) -> bool:
    """Return whether a symlink's target is outside the checkout and worth copying."""
    if path.is_relative_to(root) or root.is_relative_to(path) or not os.access(path, os.R_OK):
        return False
    # A program seldom runs once it is moved, and no fixer edits one.
    is_program = path.is_file() and os.access(path, os.X_OK) and path.parent.name == "bin"
    return (
        path.parts[1] not in _SYSTEM and not is_program and not os.path.lexists(path / "pyvenv.cfg")
    )


def _sibling_holding(path: Path, root: Path, above: list[Path]) -> Path | None:
    """Return the folder or file beside the checkout, or beside a parent, that holds the path."""
    for candidate in (path, *path.parents):
        if candidate.parent in above and not root.is_relative_to(candidate):
            # A test's `../../etc/passwd` names no sibling.
            is_system = candidate.parent == Path("/") and not os.path.lexists(candidate / ".git")
            with suppress(OSError):
                return candidate if candidate.exists() and not is_system else None
    return None
