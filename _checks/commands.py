"""Read a command of a tox env: which checker it calls, and which other commands it starts."""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path, PurePosixPath

from parrot._checks.checker import Checker, Role
from parrot._checks.checkers import BY_NAME

_LAUNCHER = re.compile(r"uvx?|poetry|pdm|hatch|pipx|python[\d.]*|env")
_OPTIONS_WITH_A_PACKAGE = {
    *("--with", "-w", "--from", "--spec", "--package", "--extra"),
    *("--group", "--only-group", "--no-group"),
}
_INSTALLS = re.compile(
    r"(poetry|pdm|uv|pip[\d.]*|python[\d.]* -m pip) (pip )?(install|sync|export)\b"
)
_LOCKS = re.compile(r"(poetry|pdm|uv) (lock|update|pip compile)\b|pip-compile")
_RECIPE_FILES = {"make": ("GNUmakefile", "Makefile", "makefile"), "just": ("justfile", "Justfile")}
_SHELLS = ("sh", "bash", "dash")
_ASSIGNMENT = re.compile(r"""(?m)^(?:export )?(\w+) *[:?]?= *["']?([^"'\n]*)""")
_VARIABLE = re.compile(r"\$[({]?(\w+)[)}]?|\{\{ *(\w+) *\}\}")
_MAX_DEPTH = 4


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

    def __str__(self) -> str:
        return shlex.join(self.argv)

    @property
    def argv(self) -> list[str]:
        return [*self.program, *self.args]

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
    if not argv:
        return None
    unknown = Command(env, argv[:1], argv[1:], can_fail=can_fail)
    if unknown.installs:
        return unknown
    for index in _possible_checker_positions(argv):
        checker, args = BY_NAME.get(_program_name(argv[index])), argv[index + 1 :]
        is_launching = "run" in args[:3] and bool(_LAUNCHER.fullmatch(_program_name(argv[index])))
        if checker and not is_launching and checker.is_check(args):
            return Command(env, argv[: index + 1], args, checker, can_fail)
    return unknown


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


def launched(argv: Sequence[str], cwd: Path, depth: int = 0) -> Iterator[tuple[list[str], Path]]:
    """Yield a command and those that it starts through a shell, a script, make or just.

    Each comes with the folder that it runs in.
    """
    yield list(argv), cwd
    if depth < _MAX_DEPTH:
        for inner in _commands_in(_script_of(argv, cwd)):
            if inner[0] == "cd":
                cwd = cwd / inner[-1] if (cwd / inner[-1]).is_dir() else cwd
            else:
                yield from launched(inner, cwd, depth + 1)


def text_of(path: Path) -> str:
    """Return a file's text, or an empty string if it cannot be read."""
    try:
        return path.read_text(encoding="utf-8", errors="replace")
    except (OSError, ValueError):
        return ""


def _script_of(argv: Sequence[str], cwd: Path) -> str:
    """Return the shell script or the recipes that a command runs, or an empty string."""
    first = 0
    if "run" in argv[1:2]:  # as in `uv run --frozen make test`
        first = next((i for i, word in enumerate(argv[2:], 2) if word[:1] != "-"), 0)
    program, args = argv[first], argv[first + 1 :]
    name, operands = Path(program).name, [arg for arg in args if arg[:1] != "-"]
    if name in _RECIPE_FILES:
        text = "".join(text_of(cwd / file) for file in _RECIPE_FILES[name])
        return _expanded(_recipes(text, operands), text)
    if name in _SHELLS and any(re.fullmatch(r"-[a-z]*c", arg) for arg in args):
        return "\n".join(operands)
    if name in _SHELLS and operands:
        program, args = operands[0], args[args.index(operands[0]) + 1 :]
    elif not name.endswith(".sh"):
        return ""
    text = text_of(cwd / program)
    return re.sub(r'"?\$\{?[@*]\}?"?', lambda _: shlex.join(args), _expanded(text, text))


def _recipes(text: str, targets: Sequence[str]) -> str:
    """Return the lines of these make or just targets, and of all that they depend on."""
    rule = r"(?m)^([\w-]+)[^:=\n]*:(?!=)(.*)\n((?:[ \t]+.*\n?)*)"
    rules = {name: (needs.split(), body) for name, needs, body in re.findall(rule, text)}
    wanted, bodies = list(targets or list(rules)[:1]), []
    while wanted:
        needs, body = rules.pop(wanted.pop(), ([], ""))
        wanted += needs
        bodies.append(re.sub(r"(?m)^\s+[@-]*", "", body))
    return "\n".join(bodies)


def _expanded(script: str, definitions: str) -> str:
    """Return the script with the values of the variables that `definitions` assigns."""
    values = dict(_ASSIGNMENT.findall(definitions))
    script = _VARIABLE.sub(lambda found: values.get(found[1] or found[2], found[0]), script)
    # A variable that starts a path, and whose value is not known, is likely the charm's folder.
    return re.sub(r"\$[({]?\w+[)}]?(?=/)", ".", script)


def _commands_in(script: str) -> Iterator[list[str]]:
    """Yield the words of each simple command in a shell script."""
    for line in script.replace("\\\n", " ").splitlines():
        words = shlex.shlex(line, posix=True, punctuation_chars=";&|")
        words.whitespace_split = True
        with suppress(ValueError):  # A quote may span lines.
            commands: list[list[str]] = [[]]
            for word in words:
                if word and not word.strip(";&|"):
                    commands.append([])
                elif commands[-1] or not re.fullmatch(r"exec|then|else|do|\w+=.*", word):
                    commands[-1].append(word)
            yield from filter(None, commands)
