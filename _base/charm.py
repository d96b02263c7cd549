"""Find a charm on disk."""

import re
from pathlib import Path
from typing import NamedTuple, Self

from parrot._base.errors import SetupError

METADATA_FILES = ("charmcraft.yaml", "metadata.yaml")
_NAME = re.compile(r"""^name: *["']?([a-z][a-z0-9-]*)["']?\s*(?:#.*)?$""", re.MULTILINE)
_TOX_MARKERS = {
    "tox.ini": b"",
    "tox.toml": b"",
    "pyproject.toml": b"[tool.tox",
    "setup.cfg": b"[tox:tox]",
}


class Charm(NamedTuple):
    path: Path
    name: str

    @classmethod
    def at(cls, given: Path) -> Self:
        """Return the charm in a folder. Raise SetupError if tox has nothing to run there."""
        path = given.resolve()
        if not path.is_dir():
            raise SetupError(f"{given} is not a folder; point --charm-path at the charm's folder")
        if not tox_config(path):
            raise SetupError(
                f"{given} has no tox configuration (tox.ini, tox.toml or [tool.tox]); "
                + _what_to_do_without_tox(path)
            )
        metadata = [
            (path / name).read_bytes() for name in METADATA_FILES if (path / name).is_file()
        ]
        return cls(path, charm_name(metadata, path.name))


def _what_to_do_without_tox(path: Path) -> str:
    below = (folder for pattern in ("[!.]*/", "[!.]*/[!.]*/") for folder in path.glob(pattern))
    nearby = [folder for folder in (*sorted(below), *path.parents[:3]) if tox_config(folder)]
    if nearby:
        return f"point --charm-path at the folder that has it, such as {nearby[0]}"
    runners = {"Makefile": "make", "justfile": "just", "Justfile": "just"}
    runner = next((name for file, name in runners.items() if (path / file).is_file()), None)
    if runner:
        return (
            f"parrot runs only tox envs, so add a tox.ini whose [testenv:lint] has "
            f"`allowlist_externals = {runner}` and `commands = {runner} lint`"
        )
    return "parrot runs only tox envs, so add one, or point --charm-path at the folder that has it"


def tox_config(folder: Path) -> bytes:
    """Return the joined text of the files in a folder that configure tox, if there are any."""
    files = (folder / name for name in _TOX_MARKERS)
    texts = {path.name: path.read_bytes() for path in files if path.is_file()}
    return b"".join(text + b"\n" for name, text in texts.items() if _TOX_MARKERS[name] in text)


def charm_name(metadata: list[bytes], folder: str) -> str:
    """Return the name in the metadata, or else the folder's. A green run has no YAML library."""
    for data in metadata:
        if match := _NAME.search(data.decode("utf-8-sig", errors="replace")):
            return match[1]
    return slug(folder) or "charm"


def slug(text: str) -> str:
    """Return the text in lower-case letters, digits and hyphens."""
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")
