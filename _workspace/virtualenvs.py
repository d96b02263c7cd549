"""Copy a virtualenv so that it belongs to the private copy, and keep it as it was installed."""

import csv
import functools
import json
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from parrot._base import process
from parrot._workspace import files

_RECORDED = ("bin", "etc", "include", "lib", "man", "share")
"""The files in these folders are listed in their package's RECORD."""
_PARTS = (*_RECORDED, "lib64", "src", "pyvenv.cfg", "CACHEDIR.TAG", ".gitignore", ".tox-info.json")
"""An installer puts these in a virtualenv. Anything else was written by a later command."""
_SCAFFOLDING = re.compile(r"python|pypy|pydoc|[aA]ctivate|deactivate|_virtualenv|site-packages")
"""An empty virtualenv has files whose names start like this, and no RECORD lists them."""
_SITE = "lib/*/site-packages"
_HOLDING_PATHS = ("*.pth", "*.egg-link", "__editable__*.py", "*.dist-info/direct_url.json")
_LONGEST_SHEBANG = 127


def copy_virtualenv(source: Path, target: Path, moves: Mapping[Path, Path]) -> None:
    """Copy a virtualenv, and rewrite the paths in it by `moves`, which maps folders to copies.

    If copying fails, no target is left, and the tool that needs it installs it again.
    """
    files.remove(target)
    target.mkdir(parents=True)
    parts = [str(source / name) for name in _PARTS if os.path.lexists(source / name)]
    # cp is several times faster than shutil here, and leaves the interpreter free meanwhile.
    if not process.run(["cp", "-RPp", *parts, str(target)], label="a virtualenv's copy").ok:
        shutil.rmtree(target, ignore_errors=True)
        return
    moved = {os.fsencode(old): os.fsencode(new) for old, new in moves.items()}
    old_path = re.compile(rb"(%s)(?![\w.-])" % b"|".join(map(re.escape, moved)))
    with_paths = [path for pattern in _HOLDING_PATHS for path in target.glob(f"{_SITE}/{pattern}")]
    with_paths += target.glob(".tox-info.json")  # tox rebuilds an env that seems to have moved
    for path in (*with_paths, *filter(_is_script, target.glob("bin/*"))):
        data = b"" if path.is_symlink() else path.read_bytes()
        if old_path.search(data):
            modified = path.stat().st_mtime_ns
            rewritten = old_path.sub(lambda match: moved[match[1]], data)
            path.write_bytes(_with_usable_shebang(rewritten))
            os.utime(path, ns=(modified, modified))


def remove_leftovers(virtualenv: Path, since_ns: int) -> bool:
    """Remove what commands have written into it since that moment, and keep what they installed.

    Return False if that was more than plain files at its top, such as logs and make's stamps.
    """
    others = [path for path in virtualenv.iterdir() if path.name not in _PARTS]
    is_whole = all(path.is_file() and not os.access(path, os.X_OK) for path in others)
    for path in others:
        files.remove(path)
    with suppress(FileNotFoundError):  # tox writes this when it has finished installing
        since_ns = max(since_ns, (virtualenv / ".tox-info.json").stat().st_mtime_ns)
    newer = [path for name in _RECORDED for path in _newer(f"{virtualenv}/{name}", since_ns)]
    installed = functools.cache(lambda: _installed_files(virtualenv))  # slow, and seldom needed
    for path in map(Path, newer):
        is_in_use = not path.is_symlink() and path.is_dir() and any(path.iterdir())
        if not is_in_use and str(path) not in installed():
            files.remove(path)
            is_whole = False
    return is_whole


def _newer(folder: str, since_ns: int) -> Iterator[str]:
    """Yield the newer paths, a folder after what it holds. pathlib would be slow for an env."""
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.endswith((".dist-info", "__pycache__")):
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from _newer(entry.path, since_ns)
            is_newer = entry.stat(follow_symlinks=False).st_mtime_ns > since_ns
            if is_newer and not _SCAFFOLDING.match(entry.name):
                yield entry.path


def _installed_files(virtualenv: Path) -> set[str]:
    found = set()
    for record in virtualenv.glob(f"{_SITE}/*.dist-info/RECORD"):
        rows = csv.reader(record.read_text(errors="surrogateescape").splitlines())
        site = record.parents[1]
        found |= {os.path.normpath(f"{site}/{row[0]}") for row in rows if row}
    return found


def holds_a_copy_of_source(virtualenv: Path) -> bool:
    """Return whether it has a non-editable install of a folder, which a fix would not update."""
    for record in virtualenv.glob(f"{_SITE}/*.dist-info/direct_url.json"):
        with suppress(OSError, ValueError, KeyError):
            if not json.loads(record.read_bytes())["dir_info"].get("editable"):
                return True
    return False


def _is_script(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return stream.read(2) == b"#!" or path.name.startswith("activate")


def _with_usable_shebang(script: bytes) -> bytes:
    """Have sh start the interpreter if its path is too long for the kernel or has a space."""
    first, _, rest = script.partition(b"\n")
    is_awkward = len(first) > _LONGEST_SHEBANG or b" " in first
    if not is_awkward or not re.fullmatch(rb"#!/.*/bin/(python|pypy)[\d.]*", first):
        return script
    python = os.fsencode(shlex.quote(os.fsdecode(first[2:])))
    return b"#!/bin/sh\n'''exec' %s \"$0\" \"$@\"\n' '''\n%s" % (python, rest)
