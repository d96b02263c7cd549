"""Juju is a confined snap: it reads only the user's own files in the home, and no hidden ones."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path


def can_read(path: Path, environ: Mapping[str, str]) -> bool:
    path, home = path.resolve(), _home(environ)
    if not path.is_relative_to(home) or path.stat().st_uid != os.getuid():
        return False
    parts = path.relative_to(home).parts
    return parts[:1] != ("snap",) and not any(part.startswith(".") for part in parts)


def readable_folder(environ: Mapping[str, str]) -> Path:
    """Where to make a temporary folder that the snap can read."""
    usual, home = Path(tempfile.gettempdir()), _home(environ)
    return usual if can_read(usual, environ) or not os.access(home, os.W_OK) else home


@contextmanager
def readable_build(build: Path, environ: Mapping[str, str]) -> Iterator[Path]:
    """The build, or a copy that the snap can read."""
    if can_read(build, environ):
        yield build
        return
    parent = readable_folder(environ)
    with tempfile.TemporaryDirectory(prefix="parrot-build-", dir=parent) as folder:
        # A suite may look beside it for another base's build, or another charm's.
        for path in {build, *build.parent.glob("*.charm")}:
            if path == build or (path.is_file() and os.access(path, os.R_OK)):
                shutil.copyfile(path, Path(folder, path.name))
        yield Path(folder, build.name)


def _home(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("HOME") or Path.home()).resolve()
