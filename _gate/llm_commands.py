"""Run an LLM's command without a shell, held to an allowlist and to the charm's files."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace

from parrot._base.errors import Refused
from parrot._base.process import Finished
from parrot._checks.checker import Checker
from parrot._checks.checkers import BY_NAME
from parrot._checks.commands import Command, with_its_checker
from parrot._checks.tracebacks import without_noise
from parrot._gate.site import Site

_SHELL = re.compile(r"[;&|]+|\d?[<>].*|.*;")


def split(cmd: str) -> list[str]:
    """Split a command into its arguments as a shell would, or raise Refused."""
    try:
        return shlex.split(cmd)
    except ValueError as error:
        raise Refused(f"cannot split that command: {error}") from None


def run_allowed(
    site: Site,
    cmd: str,
    allowed: Sequence[Checker],
    env: str | None = None,
    extra: Sequence[str] = (),
    variables: Mapping[str, str] | None = None,
) -> str:
    """Run one of the allowed checkers as the charm does, and return what the LLM is to read.

    The checker is looked for in `env` first. `extra` is added to the command's arguments.
    """
    tool, *args = split(cmd) or [""]
    checker = BY_NAME.get(tool)
    command = _command_for(site, checker, env) if checker and checker in allowed else None
    if not checker or not command:
        names = [each.name for each in allowed if _command_for(site, each, env)]
        if not names:
            raise Refused("no check of this charm calls a tool that this one may run")
        raise Refused(f"start the command with {' or '.join(names)}; parrot picks the environment")
    if args and not re.match(checker.llm.start, " ".join(args)):
        raise Refused(f"{tool} may be run only as in: {checker.llm.example}")
    for arg in args:
        _check_argument(checker, arg, site)
    if args and command.cwd:
        command, args = _with_paths_from_the_charm(command, args, site)
    # Given no arguments, the tool gets those that the check gives it, and not the whole folder.
    finished = site.toolchain.run(command, [*(args or command.args), *extra], variables)
    return without_noise(render(finished).replace(f"{site.path}/", ""))


def _command_for(site: Site, checker: Checker, env: str | None) -> Command | None:
    """Return the tox command that calls the checker, or None if the charm does not use it."""
    commands = site.toolchain.commands(checker.name, env)
    if commands:
        return commands[0]
    failing, calls = site.toolchain.check_env, site.toolchain.check_calls
    opaque = [each for each in calls if not each.checker and not each.installs]
    for call in opaque:
        bare = replace(with_its_checker(call), args=())
        if bare.checker is checker and bare.is_known:  # Only its arguments are not known.
            return bare
    # Behind a program of the charm's own, all that shows is that the env has installed it.
    for folder in (failing.folder, site.path / ".venv") if failing and opaque else ():
        for program in (folder / "bin" / name for name in reversed(checker.names)):
            if program.is_file():
                return Command(opaque[0].env, (str(program),), (), checker)
    return None


def _with_paths_from_the_charm(
    call: Command, args: list[str], site: Site
) -> tuple[Command, list[str]]:
    """Return a recipe's call, and arguments that mean in its folder what they do in the charm's."""
    call = replace(call, unquoted=frozenset(), feed=None)
    if call.cwd == site.path:
        return call, args
    paths = [str(site.path / arg) if site.readable(arg).exists() else arg for arg in args]
    is_inside = call.cwd and call.cwd.is_relative_to(site.path)
    return call if is_inside else replace(call, cwd=site.path), paths


def _check_argument(checker: Checker, arg: str, site: Site) -> None:
    """Raise Refused if the argument needs a shell, is forbidden, or leaves the charm."""
    if _SHELL.fullmatch(arg):
        raise Refused("there is no shell here; run one command at a time, without ; && | or >")
    is_short = bool(re.match(r"-[A-Za-z]", arg))
    letters = set(re.split(r"[^A-Za-z]|(?<=[kmpWrc])", arg[1:])[0]) if is_short else set()
    if _is_forbidden(arg, checker.llm.forbidden) or letters & set(checker.llm.forbidden_letters):
        raise Refused(
            f"{arg} is not allowed here; use the tool to look, and edit_charm_file to edit"
        )
    value = arg[2:] if is_short else arg
    for path in re.split(r"[=,:'\" ]", value):
        site.readable(path)
    # A fixer rewrites a file that is named to it even if git ignores it.
    if checker.fixing and site.readable(arg).exists() and not site.may_write(arg):
        raise Refused(f"{arg} is not the charm's own source; run {checker.name} on src or tests")


def _is_forbidden(arg: str, options: Sequence[str]) -> bool:
    """Return whether the argument is one of these long options, even if abbreviated."""
    if arg.startswith("@"):  # a file of more arguments
        return True
    given = arg.partition("=")[0]
    is_long = given.startswith("--") and given != "--"
    return is_long and any(each.startswith(given) or given.startswith(each) for each in options)


def render(finished: Finished) -> str:
    return f"exit {finished.code}\n{finished.text}"
