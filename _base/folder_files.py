"""Read the files that say which checks a folder has, from the disk or from a commit.

A green run uses this, so it imports only the standard library.
"""

import posixpath
import re
from collections.abc import Callable
from pathlib import Path

type Read = Callable[[str], bytes | None]
"""Takes a path from some folder, and returns that file's content or None if there is none."""

_TOX_MARKERS = {
    "tox.ini": b"",
    "tox.toml": b"",
    "pyproject.toml": b"[tool.tox",
    "setup.cfg": b"[tox:tox]",
}


def reader(folder: Path) -> Read:
    """Return the function that reads a folder on disk."""
    return lambda name: (folder / name).read_bytes() if (folder / name).is_file() else None


def seen_from(folder: str, read: Read) -> Read:
    """Return the function that reads a folder, given one that reads the repository's root."""
    return lambda name: read(posixpath.normpath(f"{folder}/{name}"))


def tox_config_in(read: Read) -> bytes:
    """Return the joined text of a folder's files that configure tox, if there are any."""
    texts = ((read(name), marker) for name, marker in _TOX_MARKERS.items())
    return b"".join(text + b"\n" for text, marker in texts if text is not None and marker in text)


def may_have_setting(read: Read, key: str) -> bool:
    """Return False if a folder's settings plainly lack a key, which is a regex.

    Parsing TOML would take longer.
    """
    text, project = read("parrot.toml") or b"", read("pyproject.toml") or b""
    if b"parrot" in project:
        text += project
    return bool(text and re.search(rb"""\b%b["']?\s*[=.\]]""" % key.encode(), text))
