"""One integration suite, and the name that parrot gives its Juju model."""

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
    charm_name: str
    path: Path
    """Relative to the charm."""
    namesakes: tuple[Path, ...] = ()
    """Files of the same name in other folders, which `-k` selects too."""
    is_ambiguous: bool = False
    """It was asked for by that name alone, and so stands for all of them."""
    tag: str = ""
    """A random word for the name of its Juju model, where the usual name will not do."""

    @classmethod
    def all_of(cls, charm: Charm) -> list[Self]:
        paths = sorted(charm.path.glob("tests/integration/**/test_*.py"))
        return [cls(charm.name, path.relative_to(charm.path)) for path in paths]

    @classmethod
    def find(cls, charm: Charm, name: str) -> Self:
        suites = cls.all_of(charm)
        file = Path(name).name.removesuffix(".py") + ".py"
        if paths := [suite.path for suite in suites if suite.file == file]:
            ending = f"/{Path(name).with_name(file)}"
            meant = [path for path in paths if str(charm.path / path).endswith(ending)]
            path = (meant or paths)[0]
            others = tuple(each for each in paths if each != path)
            return cls(charm.name, path, others, is_ambiguous=bool(others) and len(meant) != 1)
        files = sorted({suite.file for suite in suites})
        choices = f"choose from {', '.join(files)}" if files else "it has none"
        if has_spread(charm.path):
            choices += f". It runs pytest suites only: {NO_SPREAD}"
        raise SetupError(f"{charm.name} has no suite {name!r} in tests/integration; {choices}")

    @property
    def file(self) -> str:
        return self.path.name

    @property
    def model(self) -> str:
        """For a suite that takes the whole name."""
        stem = self.path.stem
        name = f"{self._start_of_a_name}-{slug(stem)}"
        is_lossless = re.fullmatch(r"[a-z0-9]+(_[a-z0-9]+)*", stem)
        return name if is_lossless and len(name) <= _MAX_NAME else self._shortened(name, _MAX_NAME)

    @property
    def prefix(self) -> str | None:
        """For pytest-jubilant 2, which appends the module's name. None if none could be valid."""
        stem = self.path.stem
        prefix, room = self._start_of_a_name, _MAX_NAME - len(stem) - 1
        if room < len("parrot-12345678") or not re.fullmatch(r"[a-z0-9_]*[a-z0-9]", stem):
            return None
        return prefix if len(prefix) <= room else self._shortened(prefix, room)

    def model_after(self, prefix: str) -> str:
        return f"{prefix}-{self.path.stem.replace('_', '-')}"

    @property
    def _start_of_a_name(self) -> str:
        return "-".join(filter(None, ("parrot", self.charm_name, self.tag)))

    def _shortened(self, name: str, room: int) -> str:
        digest = hashlib.sha256(f"{self.charm_name}/{self.file}{self.tag}".encode()).hexdigest()[:8]
        return f"{name[: room - 9].rstrip('-')}-{digest}"


def has_spread(charm_path: Path) -> bool:
    return (charm_path / "spread.yaml").is_file()
