"""What parrot knows about one tool. Each file in checkers/ describes one in these terms."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

type Args = Sequence[str]

PATH = r"(?P<path>[^\s:][^:]*)"
LINE = r"(?P<line>\d{1,9})"
PLACE = rf"{PATH}:{LINE}"
HUNK = rf"@@ -{LINE}"
"""The start of a hunk in a unified diff."""
UNFORMATTED = "unformatted"
"""The code of a formatter's complaint. It counts once for each file."""
STALE_LOCK = "stale-lock"


class Role(Enum):
    LINT = auto()
    """It reads the text of files, and so sees their layout and comments."""
    ANALYSIS = auto()
    """It reads what the code means, as a type checker does. Only its own directives are seen."""
    TESTS = auto()
    LOCK = auto()
    """It compares a lock file with pyproject.toml, often on its way to starting another tool."""
    WRAPPER = auto()
    """It runs other checkers, whose output it passes on."""


@dataclass(frozen=True)
class Pattern:
    """How a finding is printed. The regexes' groups are `path`, `line`, `code` and `message`."""

    line: str
    after: str = ""
    """An earlier line that must come first, and that supplies the other groups."""
    heads_several: bool = False
    """Whether that earlier line goes with all the findings below it, and not only the next."""
    continued_by: str = ""
    """Later lines that add to the message, and may give the code."""
    code: str = "error"
    message: str = ""
    is_ambiguous: bool = False
    """Another tool prints the same, so it counts only where the log names this one."""
    only_from: str = ""
    """The one of the tool's aliases that the log must name for this finding to be a failure."""


def unformatted(line: str, *, after: str = "") -> Pattern:
    return Pattern(line, after, code=UNFORMATTED, message="File would be reformatted")


@dataclass(frozen=True)
class LLMUse:
    """What an LLM may pass. Forbid what never ends, writes a file by name or loads code."""

    start: str = ""
    """A regex for how the arguments must begin."""
    example: str = ""
    """Shown when they do not."""
    forbidden: tuple[str, ...] = ()
    """Long options. Their abbreviations are refused too."""
    forbidden_letters: str = ""
    """Short options."""


@dataclass(frozen=True)
class Lock:
    file: str
    refresh: Callable[[str], Args]
    """From the output of `--version`, the arguments that lock again and upgrade nothing."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Checker:
    name: str
    role: Role
    aliases: tuple[str, ...] = ()
    """Other names of its program, its module or its package."""
    checks_spelling: bool = False
    """Its findings are about words, which no formatter or other fixer changes."""
    is_check: Callable[[Args], bool] = lambda _args: True
    """Whether a call of the program with these arguments is this checker at all."""
    patterns: tuple[Pattern, ...] = ()

    fixing: Callable[[Args], Args] | None = None
    """Turns the arguments of a check into those that fix what it reports."""
    formats: Callable[[Args], bool] = lambda _args: False
    """Whether that call lays out Python, and so should follow any edit to it."""
    fixed_by_ruff: Mapping[str, str] = field(default_factory=dict)
    """For a tool that cannot fix: its codes, each with the ruff rules that mend the same fault."""
    lock: Lock | None = None
    is_quick: bool = False
    """Whether it is worth running between fixers, to see what is left."""

    llm: LLMUse = LLMUse()
    settings_files: str = ""
    """A regex for the names of files that are only its settings."""
    directive: str = ""
    """A regex for a Python comment that tells it to look away."""
    directive_anywhere: str = ""
    """The same, in any kind of file."""

    @property
    def names(self) -> tuple[str, ...]:
        """These also name its table in pyproject.toml, its section in setup.cfg and its pin."""
        return self.name, *self.aliases


def without(*options: str) -> Callable[[Args], Args]:
    """For a tool that fixes unless it is told only to look."""
    return lambda args: [arg for arg in args if arg not in options]
