"""See through make, just, npm, find and shell scripts to the commands that they start."""

import json
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import yaml

from parrot._checks.commands import FOUND_FILES, UNKNOWN, Command, option_values, with_its_checker
from parrot._checks.justfiles import just_scripts
from parrot._checks.makefiles import make_scripts
from parrot._checks.script_inputs import (
    MOST_CHARACTERS,
    SHEBANG,
    Budget,
    Script,
    Surroundings,
    TooMuchToRead,
)
from parrot._checks.shell_scripts import commands_in

_SHELL = re.compile(r"(ba|da)?sh")
_LAUNCHER = re.compile(r"uvx|(uv|poetry|pdm|pipx) (tool )?run")
_OPTIONS_WITH_A_VALUE = re.compile(
    r"--(with(-\w+)?|from|spec|package|extra|(\w+-)?group|python|project|directory)|-[wp]"
)
_UNSET = re.compile(rf"{UNKNOWN}(\w+){UNKNOWN}")
_MAX_DEPTH = 8
_MOST_CALLS = 500


def read_script(path: Path) -> str | None:
    """Return the start of a file's text, or None if it is no file that can be read."""
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                return file.read(MOST_CHARACTERS)
    return None


ON_DISK = Surroundings(read_script)
"""The files of this machine, with no variable known."""


def launched(
    argv: Sequence[str], cwd: Path, around: Surroundings = ON_DISK
) -> Iterator[tuple[list[str], Path]]:
    """Yield a command and all that it starts, each with the folder that it most likely runs in."""
    command = Command("", tuple(argv[:1]), tuple(argv[1:]))
    around = replace(around, shows_everything=True, budget=Budget())
    for each, _ in _started_by(command, cwd, around):
        named = (_UNSET.sub(r"$\1", _as_a_guess(word)) for word in each.argv)
        words = [word.replace(UNKNOWN, "$UNKNOWN") for word in named]
        yield words, Path(_as_a_guess(str(each.cwd or cwd)).partition(UNKNOWN)[0])


def calls_of(command: Command, cwd: Path, around: Surroundings = ON_DISK) -> list[Command]:
    """Return the simple commands that a command comes down to, which may be only itself."""
    around = replace(around, budget=Budget())
    return [each for each, is_simple in _started_by(command, cwd, around) if is_simple]


def script_of(argv: Sequence[str]) -> str:
    """Return the Python or Node.js script that a command runs, or an empty string."""
    _, words = _split_launcher(list(argv))
    if re.fullmatch(r"python[\d.]*|node", Path(words[0]).name) and "-m" not in words[1:3]:
        words = [word for word in words[1:] if not word.startswith("-")]
    return next((word for word in words[:1] if re.search(r"\.(py|[mc]?js)$", word)), "")


def hooks_in(config: str) -> list[dict[str, str]]:
    """Return the hooks that `pre-commit run` runs with this configuration."""
    try:
        hooks = [hook for repo in yaml.safe_load(config)["repos"] for hook in repo["hooks"]]
        usual = (hook for hook in hooks if "commit" in str(hook.get("stages", "commit")))
        return [{key: str(value) for key, value in hook.items()} for hook in usual]
    except (yaml.YAMLError, LookupError, TypeError, AttributeError):
        return []


def _started_by(
    command: Command, cwd: Path, around: Surroundings, depth: int = 0
) -> list[tuple[Command, bool]]:
    """Return a command and all that it starts, each with whether it is a simple command."""
    cwd, inner = command.cwd or cwd, list[tuple[Command, bool]]()
    if depth < _MAX_DEPTH and not command.checker:
        own = around
        if around.environ is not None:
            own = replace(around, environ={**around.environ, **command.variables})
        for each in _as_far_as_readable(_commands_of(command, cwd, own), cwd):
            call = replace(
                each,
                env=command.env,
                place=command.place,
                variables={**command.variables, **each.variables},
                can_fail=command.can_fail and each.can_fail,
                is_conditional=command.is_conditional or each.is_conditional,
            )
            inner += _started_by(with_its_checker(call), cwd, around, depth + 1)
            if len(inner) > _MOST_CALLS:
                break
    return [(command, not inner), *inner]


def _as_far_as_readable(commands: Iterator[Command], cwd: Path) -> Iterator[Command]:
    """Yield the commands, with an unknown one for all that is too long or too deep to read."""
    try:
        yield from commands
    except (TooMuchToRead, RecursionError):
        yield Command("", (UNKNOWN,), (), cwd=cwd)


def _commands_of(command: Command, cwd: Path, around: Surroundings) -> Iterator[Command]:
    """Yield the commands that a command itself starts."""
    launcher, (program, *args) = _split_launcher(command.argv)
    name = Path(program).name
    if name == "find" and "-exec" in args:
        yield _executed_by_find(command, cwd)
    elif name in ("env", "timeout") and not launcher:
        yield from _unwrapped(command, cwd)
    else:
        unexpanded = {*command.unquoted, *([FOUND_FILES] if command.feed else [])}
        args = [UNKNOWN if arg in unexpanded else arg for arg in args]
        folder = cwd.joinpath(*option_values(launcher, "--directory"))
        for script in _scripts(program, args, folder, around):
            for each in commands_in(script, around):
                if launcher[:1] != ["uvx"] and launcher[1:2] == ["run"]:
                    # The script's commands find their programs in the launcher's virtualenv.
                    elsewhere = [UNKNOWN] if each.cwd != cwd else []
                    words = (*launcher, *each.argv, *elsewhere)
                    yield replace(each, program=words[:1], args=words[1:])
                else:
                    yield each


def _split_launcher(argv: list[str]) -> tuple[list[str], list[str]]:
    """Split `uv run --frozen make test` before `make`."""
    found = _LAUNCHER.match(" ".join([Path(argv[0]).name, *argv[1:3]]))
    for index in range(len(found[0].split()), len(argv)) if found else ():
        if not argv[index].startswith("-") and not _OPTIONS_WITH_A_VALUE.fullmatch(argv[index - 1]):
            return argv[:index], argv[index:]
    return [], argv


def _unwrapped(command: Command, cwd: Path) -> Iterator[Command]:
    """Yield the command behind `env A=b` or `timeout 60`, unless they are given options."""
    words, variables = list(command.args), dict[str, str]()
    while words and re.match(r"\w+=|\d+[smh]?$", words[0]):
        name, equals, value = words.pop(0).partition("=")
        variables |= {name: value} if equals else {}
    if words and not words[0].startswith("-"):
        program, args = tuple(words[:1]), tuple(words[1:])
        yield replace(command, program=program, args=args, cwd=cwd, variables=variables)


def _executed_by_find(find: Command, cwd: Path) -> Command:
    start = find.argv.index("-exec") + 1
    words, ending = find.argv[start:-1] or [UNKNOWN], find.argv[-2:]
    words = words[:-1] if words[1:] and words[-1] == "{}" else words
    is_known = ending in (["{}", "+"], ["{}", ";"]) and not re.search(r"\{\}|-exec", "".join(words))
    return replace(
        find,
        program=(words[0],),
        args=(*words[1:], FOUND_FILES if is_known and find.is_known else UNKNOWN),
        cwd=cwd,
        feed=(find.as_shell(find.argv[:start]), shlex.join(ending)),
        can_fail=ending[-1] == "+",  # Otherwise find ignores the exit code.
    )


def _scripts(program: str, args: list[str], cwd: Path, around: Surroundings) -> Iterator[Script]:
    """Yield the scripts that a program gives to a shell."""
    name = Path(program).name
    if name in ("make", "gmake"):
        yield from make_scripts(args, cwd, around)
    elif name == "just":
        yield from just_scripts(args, cwd, around)
    elif name in ("npm", "yarn", "pnpm"):
        yield from _npm_scripts(args, cwd, around)
    elif _SHELL.fullmatch(name):
        options = []
        while args and (args[0].startswith("-") or args[0] in ("pipefail", "errexit", "nounset")):
            options.append(args.pop(0))
        if args and any(re.fullmatch(r"-[a-z]*c[a-z]*", each) for each in options):
            yield Script(args[0], cwd, {}, args[1:] or [name], " ".join(options))
        elif args:
            text = around.read(cwd / _as_a_guess(args[0])) or ""
            yield Script(text, cwd, {}, args, " ".join(options))
    elif "/" in program or name.endswith(".sh"):
        text = around.read(cwd / _as_a_guess(program)) or ""
        shebang = SHEBANG.match(text)
        if shebang or name.endswith(".sh"):
            yield Script(text, cwd, {}, [program, *args], shebang[1] if shebang else "")


def _npm_scripts(args: list[str], cwd: Path, around: Surroundings) -> Iterator[Script]:
    prefixes = option_values(args, "--prefix")
    folder, end = cwd.joinpath(*prefixes[-1:]), args.index("--") if "--" in args else len(args)
    words = [word for word in args[:end] if word[:1] != "-" and word not in prefixes]
    if words[:1] not in (["run"], ["run-script"], ["test"]):
        return
    try:
        scripts = dict(json.loads(around.read(folder / "package.json") or "")["scripts"])
    except (ValueError, KeyError, TypeError):
        return
    name, extra = "".join(words[1:2]) or "test", shlex.join([*words[2:], *args[end + 1 :]])
    path = {"PATH": f"{folder}/node_modules/.bin{os.pathsep}{around.variable('PATH') or ''}"}
    for key, ending in ((f"pre{name}", ""), (name, extra), (f"post{name}", "")):
        if key in scripts:
            yield Script(f"{scripts[key]} {ending}", folder, path)


def _as_a_guess(path: str) -> str:
    """Take a variable that starts a path, and whose value is not known, for the charm's folder."""
    return re.sub(rf"^{UNKNOWN}(\w+{UNKNOWN})?/", "./", path)
