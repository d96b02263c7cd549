"""Describe one command of a check, and find which checker it calls."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path, PurePosixPath

from parrot._checks.checker import Checker, Role
from parrot._checks.checkers import BY_NAME

UNKNOWN = "\ufffc"
"""Stands in a word, a folder or a variable for text that only running the check would tell."""
FOUND_FILES = "{}"
"""Stands among the arguments for the files that find or xargs adds."""
_LAUNCHER = re.compile(r"npx|uvx?|poetry|pdm|hatch|pipx|python[\d.]*|env")
_OPTIONS_WITH_A_PACKAGE = {
    *("--with", "-w", "--from", "--spec", "--package", "--extra"),
    *("--group", "--only-group", "--no-group"),
}
_INSTALLS = re.compile(
    r"(poetry|pdm|uv|pip[\d.]*|python[\d.]* -m pip) (pip )?(install|sync|export)\b"
    r"|(python[\d.]* -m|uv) (venv|virtualenv)\b|virtualenv |uv tool install|npm (ci|install)\b"
)
_LOCKS = re.compile(r"(poetry|pdm|uv) (lock|update|pip compile)\b|pip-compile")
_STEERS_TOOLS = re.compile(r"PATH|PYTHON|UV_|POETRY|VIRTUAL|NODE|NPM|TF_|OPTS|CONFIG")


@dataclass(frozen=True)
class Command:
    """A command line, split after the name of its checker.

    `uv run --frozen ruff check src` has the program `uv run --frozen ruff` and two args.
    """

    env: str
    program: tuple[str, ...]
    args: tuple[str, ...]
    checker: Checker | None = None
    can_fail: bool = True
    """False if tox ignores its exit code, or wants it to fail."""
    place: int = field(default=0, compare=False)
    """For a call, the index of the env's command that starts it."""
    cwd: Path | None = None
    """The folder that a recipe or a script runs it in, or None for the env's own."""
    variables: Mapping[str, str] = field(default_factory=dict, hash=False)
    """The variables that a recipe or a script gives it, on top of the env's."""
    unquoted: frozenset[str] = frozenset()
    """The words that a shell has yet to expand, such as `*.sh` and `$(git ls-files)`."""
    feed: tuple[str, str] | None = None
    """The shell text before and after it, where find or xargs gives it FOUND_FILES."""
    is_conditional: bool = False
    """True if the check may pass over it, as it does over a branch of an `if`."""

    def __str__(self) -> str:
        return shlex.join(self.argv)

    @property
    def argv(self) -> list[str]:
        return [*self.program, *self.args]

    @property
    def is_known(self) -> bool:
        """Whether parrot can run it just as the check does."""
        own = self.checker.name.upper() if self.checker else "PATH"
        steering = (v for k, v in self.variables.items() if _STEERS_TOOLS.search(k) or own in k)
        return UNKNOWN not in "".join((*self.argv, str(self.cwd), *steering))

    @property
    def program_path(self) -> Path | None:
        """Where a recipe's program should be, by its path or by the virtualenv that is active."""
        program, virtualenv = self.program[0], self.variables.get("VIRTUAL_ENV")
        if not self.cwd or not ("/" in program or virtualenv):
            return None
        path = program if "/" in program else f"{virtualenv}/bin/{program}"
        return Path(os.path.normpath(self.cwd / path))

    def as_shell(self, words: Sequence[str]) -> str:
        """Return words of this command as shell text."""
        return " ".join(word if word in self.unquoted else shlex.quote(word) for word in words)

    def startable(self, argv: Sequence[str]) -> list[str]:
        """Return what to start for these words, which is a shell if any need expanding."""
        if self.feed and FOUND_FILES in argv:
            before, after = self.feed
            line = self.as_shell([word for word in argv if word != FOUND_FILES])
            # With no files, xargs would start a fixer on the whole folder.
            before = re.sub(r"\| xargs\b", "| xargs -r", before)
            return ["bash", "-c", f"{before} {line} {after} || exit 1"]
        return list(argv) if self.unquoted.isdisjoint(argv) else ["bash", "-c", self.as_shell(argv)]

    def calls(self, checker_name: str) -> bool:
        return self.checker is BY_NAME[checker_name]

    def options(self, *names: str) -> list[str]:
        """Return the options that have these names, each as `name=value`."""
        return [f"{name}={value}" for name in names for value in option_values(self.args, name)]

    @property
    def role(self) -> Role | None:
        return self.checker.role if self.checker else None

    @property
    def formats(self) -> bool:
        """Whether it formats Python, or checks its formatting."""
        return bool(self.checker and self.checker.formats(self.args))

    @property
    def checks_spelling(self) -> bool:
        return bool(self.checker and self.checker.checks_spelling)

    @property
    def runs_pytest(self) -> bool:
        """Whether it is pytest, on its own or under coverage."""
        return self.calls("pytest") or (self.calls("coverage") and "pytest" in self.args)

    @property
    def rewrites_files(self) -> bool:
        """Whether it fixes what it finds, as `black` does without `--check`."""
        if self.checks_spelling:
            return not {"-w", "--write-changes"}.isdisjoint(self.args)
        fixing = self.checker.fixing if self.checker else None
        return bool(fixing and sorted(fixing(self.args)) == sorted(self.args))

    @property
    def installs(self) -> bool:
        """Whether it installs or exports dependencies, as `poetry install` does."""
        return bool(_INSTALLS.match(self._line_without_folder))

    @property
    def makes_a_virtualenv(self) -> bool:
        return self.installs and not {"venv", "virtualenv"}.isdisjoint(self.argv[:3])

    @property
    def locks(self) -> bool:
        """Whether it resolves dependencies into a lock file, as `uv lock` does."""
        return bool(_LOCKS.match(self._line_without_folder))

    @property
    def _line_without_folder(self) -> str:
        return " ".join((_program_name(self.program[0]), *self.program[1:], *self.args))


def parse_command(env: str, line: str) -> Command | None:
    """Parse a line of `tox config`, or one that tox has echoed. Return None if it is no command."""
    bare = line.lstrip("-! ")  # These are tox's marks for ignored and inverted exit codes.
    can_fail = bare == line.lstrip()
    try:
        argv = tuple(shlex.split(bare))
    except ValueError:
        return None
    return with_its_checker(Command(env, argv[:1], argv[1:], can_fail=can_fail)) if argv else None


def with_its_checker(command: Command) -> Command:
    """Return the command split after the name of its checker, or as it is if it calls none."""
    argv = tuple(command.argv)
    if command.installs:
        return command
    for index in _possible_checker_positions(argv):
        checker, args = BY_NAME.get(_program_name(argv[index])), argv[index + 1 :]
        is_launching = "run" in args[:3] and bool(_LAUNCHER.fullmatch(_program_name(argv[index])))
        if checker and not is_launching and checker.is_check(args):
            return replace(command, program=argv[: index + 1], args=args, checker=checker)
    return command


def option_values(args: Sequence[str], *options: str) -> list[str]:
    """Return what the arguments give these options, as `--a b`, `--a=b` or `-ab`, in order."""
    values = []
    for word, following in pairwise([*args, ""]):
        name, equals, value = word.partition("=")
        if name in options:
            values.append(value if equals else following)
        elif word[:2] in options:
            values.append(word[2:])
    return values


def _possible_checker_positions(argv: tuple[str, ...]) -> list[int]:
    """Return the indexes of the words that may name a checker, in order."""
    places = [0]
    if _LAUNCHER.fullmatch(_program_name(argv[0])):
        for index, word in enumerate(argv[1:], 1):
            if word in ("make", "sh", "bash", "just") or word.endswith((".py", ".sh")):
                break  # The later words are that program's arguments.
            if argv[index - 1] not in _OPTIONS_WITH_A_PACKAGE:
                places.append(index)
    return places


def _program_name(word: str) -> str:
    """Return `ruff` for `.venv/bin/ruff` and for `ruff@0.15`."""
    return re.split("[@=]", PurePosixPath(word).name)[0]


def text_of(path: Path) -> str:
    """Return a file's text, or an empty string if it cannot be read."""
    try:
        return path.read_text(encoding="utf-8", errors="replace")
    except (OSError, ValueError):
        return ""
