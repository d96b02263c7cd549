"""Find the libraries that a charm lists under `charm-libs`, and does not have in lib/."""

import re
from pathlib import Path
from typing import NamedTuple

from parrot._checks.commands import text_of

_LIST = re.compile(r"(?m)^charm-libs *:(.*(?:\n(?:[-\s#\]].*)?$)*)")
_FIELD = re.compile(r"""\b(lib|version)["']? *: *["']?([\w.-]+)""")
_NAME = re.compile(r"[a-z][a-z0-9_-]*\.[a-z][a-z0-9_]*")
_VERSION = re.compile(r"[0-9]{1,9}(\.[0-9]{1,9})?")


class Library(NamedTuple):
    name: str
    """The charm and the library, such as `loki-k8s.loki_push_api`."""
    version: str
    """The API version, perhaps with a dot and the patch version."""

    @property
    def module(self) -> str:
        charm, _, library = self.name.replace("-", "_").partition(".")
        return f"charms.{charm}.v{int(self.version.partition('.')[0])}.{library}"

    @property
    def path(self) -> str:
        """The library's file, relative to the charm's folder."""
        return f"lib/{self.module.replace('.', '/')}.py"


def listed_libraries(charm_path: Path) -> list[Library]:
    """Return the valid entries of `charm-libs`. The action's first step has no YAML library."""
    found = _LIST.search(text_of(charm_path / "charmcraft.yaml"))
    libraries = []
    for entry in re.split(r"(?m)^\s*-\s|\{", re.sub(r"#.*", "", found[1]) if found else ""):
        fields = dict(_FIELD.findall(entry))
        name, version = fields.get("lib", ""), fields.get("version", "")
        if _NAME.fullmatch(name) and _VERSION.fullmatch(version):
            libraries.append(Library(name, version))
    return libraries


def absent_libraries(charm_path: Path) -> list[Library]:
    return [each for each in listed_libraries(charm_path) if not (charm_path / each.path).exists()]
