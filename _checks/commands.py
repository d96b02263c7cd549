"""One command of a tox env, and which checker it calls."""

import re
import shlex
from dataclasses import dataclass
from itertools import pairwise
from pathlib import PurePosixPath

from parrot._checks.checker import Checker, Role
from parrot._checks.checkers import BY_NAME

_LAUNCHER = re.compile(r"uvx?|poetry|pdm|hatch|pipx|python[\d.]*|env")
_TAKES_A_NAME = {
    *("--with", "-w", "--from", "--spec", "--package", "--extra"),
    *("--group", "--only-group", "--no-group"),
}
_INSTALLS = re.compile(
    r"(poetry|pdm|uv|pip[\d.]*|python[\d.]* -m pip) (pip )?(install|sync|export)\b"
)
_LOCKS = re.compile(r"(poetry|pdm|uv) (lock|update|pip compile)\b|pip-compile")


@dataclass(frozen=True)
class Command:
    """`uv run --frozen ruff check src` is the program `uv run --frozen ruff` and two args."""

    env: str
    program: tuple[str, ...]
    args: tuple[str, ...]
    checker: Checker | None = None
    can_fail: bool = True
    """False if tox ignores its exit code, or wants it to fail."""

    def __str__(self) -> str:
        return shlex.join((*self.program, *self.args))

    def options(self, *names: str) -> list[str]:
        """Those of its options that have these names, each as `name=value`."""
        apart = [f"{name}={value}" for name, value in pairwise(self.args) if name in names]
        return [
            *apart,
            *(arg for arg in self.args if arg.startswith(tuple(f"{n}=" for n in names))),
        ]

    @property
    def role(self) -> Role | None:
        return self.checker.role if self.checker else None

    @property
    def formats(self) -> bool:
        return bool(self.checker and self.checker.formats(self.args))

    @property
    def checks_spelling(self) -> bool:
        return bool(self.checker and self.checker.checks_spelling)

    @property
    def installs(self) -> bool:
        return bool(_INSTALLS.match(self._plain))

    @property
    def locks(self) -> bool:
        return bool(_LOCKS.match(self._plain))

    @property
    def _plain(self) -> str:
        return " ".join((_name(self.program[0]), *self.program[1:], *self.args))


def parse_command(env: str, line: str) -> Command | None:
    """From a line of `tox config`, or one that tox has echoed."""
    bare = line.lstrip("-! ")  # tox's marks for ignored and inverted exit codes
    can_fail = bare == line.lstrip()
    try:
        argv = tuple(shlex.split(bare))
    except ValueError:
        return None
    if not argv:
        return None
    unknown = Command(env, argv[:1], argv[1:], can_fail=can_fail)
    if unknown.installs:
        return unknown
    for index in _where_a_checker_may_stand(argv):
        checker, args = BY_NAME.get(_name(argv[index])), argv[index + 1 :]
        is_launching = "run" in args[:3] and bool(_LAUNCHER.fullmatch(_name(argv[index])))
        if checker and not is_launching and checker.is_check(args):
            return Command(env, argv[: index + 1], args, checker, can_fail)
    return unknown


def _where_a_checker_may_stand(argv: tuple[str, ...]) -> list[int]:
    places = [0]
    if _LAUNCHER.fullmatch(_name(argv[0])):
        for index, word in enumerate(argv[1:], 1):
            if word in ("make", "sh", "bash", "just") or word.endswith((".py", ".sh")):
                break  # what follows is that program's own business
            if argv[index - 1] not in _TAKES_A_NAME:
                places.append(index)
    return places


def _name(word: str) -> str:
    """`ruff` for `.venv/bin/ruff` and for `ruff@0.15`."""
    return re.split("[@=]", PurePosixPath(word).name)[0]
