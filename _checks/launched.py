"""The command lines that a command starts through a shell, a script, make or just."""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

_RECIPE_FILES = {"make": ("GNUmakefile", "Makefile", "makefile"), "just": ("justfile", "Justfile")}
_SHELLS = ("sh", "bash", "dash")
_ASSIGNMENT = re.compile(r"""(?m)^(?:export )?(\w+) *[:?]?= *["']?([^"'\n]*)""")
_VARIABLE = re.compile(r"\$[({]?(\w+)[)}]?|\{\{ *(\w+) *\}\}")
_MAX_DEPTH = 4


def launched(argv: Sequence[str], cwd: Path, depth: int = 0) -> Iterator[tuple[list[str], Path]]:
    """The command itself and then those that it starts, each with the folder that it runs in."""
    yield list(argv), cwd
    if depth < _MAX_DEPTH:
        for inner in _commands_in(_script_of(argv, cwd)):
            if inner[0] == "cd":
                cwd = cwd / inner[-1] if (cwd / inner[-1]).is_dir() else cwd
            else:
                yield from launched(inner, cwd, depth + 1)


def text_of(path: Path) -> str:
    """Empty if it cannot be read."""
    try:
        return path.read_text(encoding="utf-8", errors="replace")
    except (OSError, ValueError):
        return ""


def _script_of(argv: Sequence[str], cwd: Path) -> str:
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
    """The lines of those targets, and of all that they depend on."""
    rule = r"(?m)^([\w-]+)[^:=\n]*:(?!=)(.*)\n((?:[ \t]+.*\n?)*)"
    rules = {name: (needs.split(), body) for name, needs, body in re.findall(rule, text)}
    wanted, bodies = list(targets or list(rules)[:1]), []
    while wanted:
        needs, body = rules.pop(wanted.pop(), ([], ""))
        wanted += needs
        bodies.append(re.sub(r"(?m)^\s+[@-]*", "", body))
    return "\n".join(bodies)


def _expanded(script: str, definitions: str) -> str:
    values = dict(_ASSIGNMENT.findall(definitions))
    script = _VARIABLE.sub(lambda found: values.get(found[1] or found[2], found[0]), script)
    # A variable that starts a path, and whose value is not known, is likely the charm's folder.
    return re.sub(r"\$[({]?\w+[)}]?(?=/)", ".", script)


def _commands_in(script: str) -> Iterator[list[str]]:
    for line in script.replace("\\\n", " ").splitlines():
        words = shlex.shlex(line, posix=True, punctuation_chars=";&|")
        words.whitespace_split = True
        with suppress(ValueError):  # a quote that spans lines
            commands: list[list[str]] = [[]]
            for word in words:
                if word and not word.strip(";&|"):
                    commands.append([])
                elif commands[-1] or not re.fullmatch(r"exec|then|else|do|\w+=.*", word):
                    commands[-1].append(word)
            yield from filter(None, commands)
