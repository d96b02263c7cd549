"""An LLM's command line: split without a shell, held to an allowlist and to the charm's files."""

import re
import shlex
from collections.abc import Sequence

from parrot._base.errors import Refused
from parrot._base.process import Finished
from parrot._gate.site import Site

_SHELL = re.compile(r"[;&|]+|\d?[<>].*|.*;")
_SUBCOMMANDS = {
    "ruff": ("check", "format", "rule", "--version"),
    "coverage": ("run", "report", "--version"),
}
# Each of these never ends, deletes or writes files by name, or reaches ignored and hidden files.
_FORBIDDEN = re.compile(
    r"@.*|--(watch|inter|pdb|trace|basetemp|createstub|pastebin|junit|log-file|debug|cache-dir"
    r"|output-file|data-file|no-respect|check-hidden|write|add-noqa|add-ignore|isolated|overr).*"
)
_FORBIDDEN_SHORT = {
    "ruff": "wo",
    "codespell": "wHi",
    "pyright": "w",
    "pytest": "o",
    "coverage": "o",
}


def split(cmd: str) -> list[str]:
    try:
        return shlex.split(cmd)
    except ValueError as error:
        raise Refused(f"cannot split that command: {error}") from None


def run_allowed(
    site: Site,
    cmd: str,
    allowed: Sequence[str],
    env: str,
    extra: Sequence[str] = (),
) -> str:
    tool, *args = split(cmd) or [""]
    if tool not in allowed:
        raise Refused(
            f"start the command with {' or '.join(allowed)}; parrot picks the environment"
        )
    if args and tool in _SUBCOMMANDS and args[0] not in _SUBCOMMANDS[tool]:
        raise Refused(f"{tool} may be followed by {', '.join(_SUBCOMMANDS[tool])}")
    if (tool, *args[:1]) == ("coverage", "run") and not re.match(
        r"run( -[-\w=/.,]+)* -m pytest( |$)", " ".join(args)
    ):
        raise Refused(
            "coverage may run only pytest, as in: coverage run --source=src -m pytest tests/unit"
        )
    for arg in args:
        _check_argument(tool, arg, site)
    command = site.toolchain.require(tool, env)[0]
    # On its own, a tool runs as tox runs it, not over the whole folder.
    finished = site.toolchain.run(command, [*(args or command.args), *extra])
    return render(finished).replace(f"{site.path}/", "")


def _check_argument(tool: str, arg: str, site: Site) -> None:
    if _SHELL.fullmatch(arg):
        raise Refused("there is no shell here; run one command at a time, without ; && | or >")
    is_short = bool(re.match(r"-[A-Za-z]", arg))
    letters = set(re.split(r"[^A-Za-z]|(?<=[kmpWrc])", arg[1:])[0]) if is_short else set()
    if _FORBIDDEN.fullmatch(arg) or letters & set(_FORBIDDEN_SHORT[tool]):
        raise Refused(
            f"{arg} is not allowed here; use the tool to look, and edit_charm_file to edit"
        )
    value = arg[2:] if is_short else arg
    for path in re.split(r"[=,:'\" ]", value):
        site.readable(path)
    # ruff rewrites a file that is named to it even if git ignores it.
    if tool == "ruff" and site.readable(arg).exists() and not site.may_write(arg):
        raise Refused(f"{arg} is not the charm's own source; run ruff on src or tests")


def render(finished: Finished) -> str:
    return f"exit {finished.code}\n{finished.text}"
