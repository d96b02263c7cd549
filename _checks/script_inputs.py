"""Hold what the readers of shell scripts, Makefiles and justfiles start from."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from parrot._checks.commands import UNKNOWN

MOST_CHARACTERS = 2**21
"""Reading one command ends after this much text, with every expansion and repetition counted."""
SHEBANG = re.compile(r"#!.*\b(?:ba|da)?sh\b(.*)")
"""Matches the first line of a shell script, and captures the shell's options."""
_SMALLEST_STEP = 40


class TooMuchToRead(Exception):
    """A script is huge, or its variables or loops multiply without bound."""


@dataclass
class Budget:
    """What is left of MOST_CHARACTERS. Unlike a time limit, it ends alike on every machine."""

    left: int = MOST_CHARACTERS

    def spend(self, text: str) -> str:
        """Count a text and return it, or raise TooMuchToRead."""
        self.left -= _SMALLEST_STEP + len(text)
        if self.left < 0:
            raise TooMuchToRead
        return text


@dataclass(frozen=True)
class Script:
    """A script or a line of a recipe, with what it starts from."""

    text: str
    cwd: Path
    variables: Mapping[str, str] = field(default_factory=dict)
    """The variables that it gets on top of its caller's."""
    args: Sequence[str] = ("sh",)
    """Its arguments, from `$0` on."""
    options: str = ""
    """The options of its shell, such as `-eo pipefail`."""
    can_fail: bool = True
    is_conditional: bool = False


@dataclass(frozen=True)
class Surroundings:
    """The files and variables that scripts and recipes are read against."""

    read: Callable[[Path], str | None]
    """Returns a file's text, or None if there is no such file."""
    environ: Mapping[str, str] | None = None
    """All the variables that are set, or None if they are not known."""
    root: Path | None = None
    """The repository's root, if it is known."""
    shows_everything: bool = False
    """Whether the shell's own commands, such as `echo`, are wanted too, and redirections."""
    budget: Budget = field(default_factory=Budget)

    def variable(self, name: str) -> str | None:
        """Return a variable's value, None if it is not set, or its name between two UNKNOWNs."""
        return f"{UNKNOWN}{name}{UNKNOWN}" if self.environ is None else self.environ.get(name)
