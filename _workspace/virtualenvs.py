"""Copy a virtualenv so that the copy runs its own programs and imports the copy's source."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from parrot._base import process

PARTS = (
    *("bin", "etc", "include", "lib", "lib64", "man", "share", "src"),
    *("pyvenv.cfg", "CACHEDIR.TAG", ".gitignore", ".tox-info.json"),
)
"""What an installer puts there. Anything else was written by a command that ran in it."""
_SITE = "lib/*/site-packages"
_HOLDING_PATHS = ("*.pth", "*.egg-link", "__editable__*.py", "*.dist-info/direct_url.json")
_LONGEST_SHEBANG = 127


def copy_virtualenv(source: Path, target: Path, moves: Mapping[Path, Path]) -> None:
    """`moves` maps each copied folder to its copy. If copying fails, no target is left."""
    target.mkdir(parents=True, exist_ok=True)
    parts = [str(source / name) for name in PARTS if os.path.lexists(source / name)]
    # cp is several times faster than shutil here, and leaves the interpreter free meanwhile.
    if not process.run(["cp", "-RPp", *parts, str(target)], label="a virtualenv's copy").ok:
        shutil.rmtree(target, ignore_errors=True)
        return
    moved = {os.fsencode(old): os.fsencode(new) for old, new in moves.items()}
    old_path = re.compile(rb"(%s)(?![\w.-])" % b"|".join(map(re.escape, moved)))
    files = [path for pattern in _HOLDING_PATHS for path in target.glob(f"{_SITE}/{pattern}")]
    files += target.glob(".tox-info.json")  # tox rebuilds an env that it finds to have moved
    for path in (*files, *filter(_is_script, target.glob("bin/*"))):
        if not path.is_symlink() and old_path.search(data := path.read_bytes()):
            path.write_bytes(_startable(old_path.sub(lambda match: moved[match[1]], data)))


def holds_a_copy_of_source(virtualenv: Path) -> bool:
    """Whether `pip install FOLDER` filled it. Nothing would bring that package up to date."""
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


def _startable(script: bytes) -> bytes:
    """The kernel takes no long interpreter path and none with a space, so sh starts those."""
    first, _, rest = script.partition(b"\n")
    is_awkward = len(first) > _LONGEST_SHEBANG or b" " in first
    if not is_awkward or not re.fullmatch(rb"#!/.*/bin/(python|pypy)[\d.]*", first):
        return script
    python = os.fsencode(shlex.quote(os.fsdecode(first[2:])))
    return b"#!/bin/sh\n'''exec' %s \"$0\" \"$@\"\n' '''\n%s" % (python, rest)
