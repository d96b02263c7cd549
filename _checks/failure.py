"""Hold what is known about a red run: its evidence, its random seeds and the places it names."""

import random
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from parrot._base.charm import tox_config
from parrot._checks.log import Log

_NOISE = re.compile(
    r"(?m)^(?:[\w.-]+: (?:commands|exit |install)"  # tox's own lines
    r"|\S+\.py(?:::| [.sxXFE]+ *(?:\[|$))"  # pytest's progress
    r"|\S+ +\d+ +\d+ .*%).*"  # a row of coverage's table
)
_PATH = re.compile(r"(?<![\w./-])(?:\./)?([\w.][\w./@+-]*\w)(?::(\d{1,9})|\", line (\d{1,9}))?")
_HASH_SEED = re.compile(rb"(?m)^env PYTHONHASHSEED: ([1-9]\d{0,9})$")
_PYTEST_SEED = re.compile(r"(?m)^Using (--(?:randomly|random-order)-seed)=(\d{1,12})$")
_LARGEST_SEED = 2**32 - 1
_LOG_HEADER_BYTES = 2**16


@dataclass(frozen=True)
class Evidence:
    """The state of a Juju model when its suite failed."""

    cause: str = ""
    sections: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        parts = [f"Likely cause: {self.cause}"] if self.cause else []
        return "\n\n".join(
            [*parts, *(f"{title}:\n{text}" for title, text in self.sections.items())]
        )


@dataclass(frozen=True)
class Failure:
    """One red run of a check."""

    log: Log
    evidence: Evidence = field(default_factory=Evidence)
    rewritten: tuple[str, ...] = ()
    """Files that changed during the first run, perhaps because the check fixes them."""

    def facts(self) -> dict[str, str]:
        """Return what a rule's `when` is matched against, apart from the names of the run."""
        return self.log.facts(str(self.evidence)) | {
            "digest": self.log.digest,
            "rewritten": "\n".join(self.rewritten),
        }


def places_in(log: Log) -> Iterator[tuple[str, int | None]]:
    """Yield each path that a log blames, as printed, with its line. Some only look like paths.

    A passing test, a warning or a row of coverage does not blame its file.
    """
    known = [(each.path, each.line) for each in log.diagnostics if each.path]
    known += log.frames
    known += ((test.partition("::")[0], None) for test in log.failed_tests)
    yield from known
    for found in _PATH.finditer(_NOISE.sub("", log.output)):
        if not (known and found[1].endswith(".py")):
            line = found[2] or found[3]
            yield found[1], int(line) if line else None


@dataclass(frozen=True)
class Seeds:
    """The random seeds of a run. A rerun with other seeds may fail or pass for that reason."""

    hashing: int | None = None
    """PYTHONHASHSEED, or None if it is not known or the charm sets it."""
    of_plugins: tuple[tuple[str, int], ...] = ()
    """The options of pytest-randomly and pytest-random-order, with their values."""

    @classmethod
    def from_run(cls, charm_path: Path, env: str, output: str) -> Self:
        """Return the seeds of the run in this charm folder that printed the output."""
        options = {name: int(value) for name, value in _PYTEST_SEED.findall(output)}
        return cls(_hash_seed(charm_path, env), tuple(options.items()))

    def randomized(self) -> Self:
        """Return new random values for the same seeds."""

        def draw() -> int:
            return random.randint(1, _LARGEST_SEED)

        plugins = tuple((name, draw()) for name, _ in self.of_plugins)
        return type(self)(draw() if self.hashing else None, plugins)

    @property
    def tox_options(self) -> tuple[str, ...]:
        return ("--hashseed", str(self.hashing)) if self.hashing else ()

    def variables(self, others: Mapping[str, str]) -> dict[str, str]:
        """Return the variables to add to `others`, for a command that tox does not start."""
        found = {"PYTHONHASHSEED": str(self.hashing)} if self.hashing else {}
        if self.of_plugins:
            options = (f"{name}={value}" for name, value in self.of_plugins)
            found["PYTEST_ADDOPTS"] = " ".join([others.get("PYTEST_ADDOPTS", ""), *options]).strip()
        return found

    def __str__(self) -> str:
        return " ".join(f"{name}={value}" for name, value in self.variables({}).items())


def _hash_seed(charm_path: Path, env: str) -> int | None:
    """Return the seed of an env's last run. tox prints none, but logs each command's variables."""
    if b"PYTHONHASHSEED" in tox_config(charm_path):
        return None
    for path in (charm_path / ".tox" / env / "log").glob("*commands*.log"):
        with suppress(OSError), path.open("rb") as log:
            found = _HASH_SEED.search(log.read(_LOG_HEADER_BYTES))
            if found:
                return min(int(found[1]), _LARGEST_SEED)
    return None
