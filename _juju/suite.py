"""One integration suite, and the flags that give it a kept model with a known name."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from parrot._base.charm import Charm, slug
from parrot._base.errors import SetupError

_MAX_NAME = 63
_LOCKED_PLUGIN = re.compile(
    r'name = "pytest-jubilant"\s+version = "(\d+)|pytest-jubilant *[<=~^]+ *(\d)'
)


@dataclass
class Suite:
    charm_name: str
    file: str
    plugin_major: int
    """Of pytest-jubilant. A guess, until pytest has accepted the flags."""

    @classmethod
    def find(cls, charm: Charm, name: str) -> Self:
        found = sorted({path.name for path in charm.path.glob("tests/integration/**/test_*.py")})
        file = Path(name).name.removesuffix(".py") + ".py"
        if file not in found:
            choices = f"choose from {', '.join(found)}" if found else "it has none"
            raise SetupError(f"{charm.name} has no suite {name!r} in tests/integration; {choices}")
        return cls(charm.name, file, _guess_major(charm.path))

    @property
    def model(self) -> str:
        stem = self.file.removesuffix(".py")
        if self.plugin_major >= 2:
            return f"{self._prefix}-{stem.replace('_', '-')}"
        name = f"parrot-{self.charm_name}-{slug(stem)}"
        is_lossless = re.fullmatch(r"[a-z0-9]+(_[a-z0-9]+)*", stem)
        return name if is_lossless and len(name) <= _MAX_NAME else self._shortened(name, _MAX_NAME)

    @property
    def flags(self) -> list[str]:
        if self.plugin_major >= 2:
            return ["--juju-model", self._prefix, "--no-juju-teardown"]
        return ["--model", self.model, "--keep-models"]

    @property
    def _prefix(self) -> str:
        """pytest-jubilant 2 appends the module's name itself, so only this part can shrink."""
        stem = self.file.removesuffix(".py")
        prefix, room = f"parrot-{self.charm_name}", _MAX_NAME - len(stem) - 1
        if room < len("parrot-12345678") or not re.fullmatch(r"[a-z0-9_]*[a-z0-9]", stem):
            raise SetupError(
                f"pytest-jubilant cannot make a valid model name from {self.file}; "
                "rename it with at most 47 lower-case letters, digits and underscores"
            )
        return prefix if len(prefix) <= room else self._shortened(prefix, room)

    def _shortened(self, name: str, room: int) -> str:
        digest = hashlib.sha256(f"{self.charm_name}/{self.file}".encode()).hexdigest()[:8]
        return f"{name[: room - 9].rstrip('-')}-{digest}"

    def was_refused_in(self, output: str) -> bool:
        return bool(re.search(rf"unrecognized arguments:.*{self.flags[-1]}", output))


def _guess_major(charm_path: Path) -> int:
    for name in ("uv.lock", "poetry.lock", "tox.ini", "tox.toml", "pyproject.toml"):
        path = charm_path / name
        if path.is_file() and (match := _LOCKED_PLUGIN.search(path.read_text(errors="replace"))):
            return 1 if "1" in match.groups() or ("<" in match[0] and match[2] == "2") else 2
    return 2
