"""Find a charm on disk."""

import re
from pathlib import Path
from typing import NamedTuple, Self

from parrot._base.command_checks import has_checks
from parrot._base.errors import SetupError
from parrot._base.folder_files import reader, tox_config_in

METADATA_FILES = ("charmcraft.yaml", "metadata.yaml")
_NAME = re.compile(r"""^name: *["']?([a-z][a-z0-9-]*)["']?\s*(?:#.*)?$""", re.MULTILINE)


class Charm(NamedTuple):
    """A folder whose checks are healed together. It may also be a repository's root."""

    path: Path
    name: str

    @classmethod
    def at(cls, given: Path, *, needs_checks: bool = True) -> Self:
        """Return the charm in a folder. Raise SetupError if there is nothing to run there."""
        path = given.resolve()
        if not path.is_dir():
            raise SetupError(f"{given} is not a folder; point --charm-path at the charm's folder")
        if needs_checks and not has_checks(reader(path)):
            raise SetupError(
                f"{given} has no tox configuration (tox.ini, tox.toml or [tool.tox]), and no lint, "
                f"static or unit recipe; {_what_to_do_without_checks(path)}"
            )
        metadata = filter(None, map(reader(path), METADATA_FILES))
        return cls(path, charm_name(list(metadata), path.name))


def _what_to_do_without_checks(path: Path) -> str:
    below = (folder for pattern in ("[!.]*/", "[!.]*/[!.]*/") for folder in path.glob(pattern))
    nearby = [each for each in (*sorted(below), *path.parents[:3]) if has_checks(reader(each))]
    if nearby:
        return f"point --charm-path at the folder that has the checks, such as {nearby[0]}"
    return "name the check with --command, or under [tool.parrot.checks.NAME]"


def tox_config(folder: Path) -> bytes:
    """Return the joined text of the files in a folder that configure tox, if there are any."""
    return tox_config_in(reader(folder))


def charm_name(metadata: list[bytes], folder: str) -> str:
    """Return the name in the metadata, or else the folder's. A green run has no YAML library."""
    for data in metadata:
        if match := _NAME.search(data.decode("utf-8-sig", errors="replace")):
            return match[1]
    return slug(folder) or "charm"


def slug(text: str) -> str:
    """Return the text in lower-case letters, digits and hyphens."""
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")
