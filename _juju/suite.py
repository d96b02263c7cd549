"""Find an integration suite, and name its Juju model."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from parrot._base.charm import Charm, slug
from parrot._base.errors import SetupError

NO_SPREAD = "parrot does not drive spread"
_MAX_NAME = 63


@dataclass(frozen=True)
class Suite:
    """One test file under tests/integration."""

    charm_name: str
    path: Path
    """The suite's file, relative to the charm."""
    namesakes: tuple[Path, ...] = ()
    """Files of the same name in other folders, which `-k` selects too."""
    is_ambiguous: bool = False
    """True if the user gave only that name, so that the suite stands for all such files."""
    tag: str = ""
    """A random word for the name of its Juju model, where the usual name will not do."""

    @classmethod
    def find(cls, charm: Charm, name: str) -> Self:
        """Return the suite with this file name or path, or raise SetupError with the choices."""
        found = sorted(charm.path.glob("tests/integration/**/test_*.py"))
        file = Path(name).name.removesuffix(".py") + ".py"
        paths = [path.relative_to(charm.path) for path in found if path.name == file]
        if not paths:
            files = sorted({path.name for path in found})
            choices = f"choose from {', '.join(files)}" if files else "it has none"
            if has_spread(charm.path):
                choices += f". It runs pytest suites only: {NO_SPREAD}"
            raise SetupError(f"{charm.name} has no suite {name!r} in tests/integration; {choices}")
        ending = f"/{Path(name).with_name(file)}"
        meant = [path for path in paths if str(charm.path / path).endswith(ending)]
        path = (meant or paths)[0]
        others = tuple(each for each in paths if each != path)
        return cls(charm.name, path, others, is_ambiguous=bool(others) and len(meant) != 1)

    @property
    def file(self) -> str:
        return self.path.name

    @property
    def model(self) -> str:
        """The name of its Juju model, for a suite that takes a whole name."""
        stem = self.path.stem
        name = f"{self._name_start}-{slug(stem)}"
        is_lossless = re.fullmatch(r"[a-z0-9]+(_[a-z0-9]+)*", stem)
        return name if is_lossless and len(name) <= _MAX_NAME else self._shortened(name, _MAX_NAME)

    @property
    def prefix(self) -> str | None:
        """The start of that name, to which pytest-jubilant 2 appends the module's name.

        It is None if no valid name could result.
        """
        stem = self.path.stem
        prefix, room = self._name_start, _MAX_NAME - len(stem) - 1
        if room < len("parrot-12345678") or not re.fullmatch(r"[a-z0-9_]*[a-z0-9]", stem):
            return None
        return prefix if len(prefix) <= room else self._shortened(prefix, room)

    def model_after(self, prefix: str) -> str:
        """Return the name that pytest-jubilant 2 makes from a prefix."""
        return f"{prefix}-{self.path.stem.replace('_', '-')}"

    @property
    def _name_start(self) -> str:
        return "-".join(filter(None, ("parrot", self.charm_name, self.tag)))

    def _shortened(self, name: str, room: int) -> str:
        digest = hashlib.sha256(f"{self.charm_name}/{self.file}{self.tag}".encode()).hexdigest()[:8]
        return f"{name[: room - 9].rstrip('-')}-{digest}"


def has_spread(charm_path: Path) -> bool:
    return (charm_path / "spread.yaml").is_file()
