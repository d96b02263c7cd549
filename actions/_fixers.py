"""Actions that run the charm's own fixers, with the arguments of its own tox commands."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from parrot._base import process
from parrot._base.errors import Refused
from parrot._base.text import one_line
from parrot._checks.toolchain import TOOL_TIMEOUT, Command
from parrot._gate.syntax import is_cosmetic

if TYPE_CHECKING:
    from parrot._steps.run import Run

_REPORT_ONLY = {"--check", "--diff", "--no-fix", "--watch"}
_CODESPELL_TAKES_VALUE = re.compile(
    r"-[DILrSxiqABC]|--(dictionary|builtin|regex|skip|exclude-file|interactive|quiet-level|config"
    r"|toml|(uri-)?ignore-words(-list)?|(uri|ignore|ignore-multiline)-regex|(\w+-)?context)"
)


def ruff_fix(run: "Run", codes: str | list[str] = "", unsafe: bool = False) -> None:
    """Apply ruff's fixes, for the given codes or for all, then format."""
    chosen = re.findall(r"[\w-]+", codes if isinstance(codes, str) else ",".join(codes))
    if not all(code[0].isalpha() for code in chosen):
        raise Refused(f"{codes!r} is not a list of ruff codes")
    flags = ["--fix", *([f"--fixable={','.join(chosen)}"] if chosen else [])]
    commands = run.toolchain.require("ruff", "lint")
    checks = [command for command in commands if "format" not in command.args[:1]]
    with _confined(run):
        for command in checks:
            _fix(run, command, flags)
        if unsafe:
            safe = run.workspace.snapshot()
            for command in checks:
                _fix(run, command, [*flags, "--unsafe-fixes"])
            if not (changes := [c.path for c in run.fix_since(safe) if run.may_change(c.path)]):
                raise Refused("no unsafe fix was needed")
            run.flag(
                f"ruff's unsafe fixes, which can change behaviour, are in {', '.join(changes)}"
            )
        _format(run)


def format_code(run: "Run") -> None:
    """Format the files that this fix has changed, with the charm's formatter."""
    touched = {change.path for change in run.fix_since(run.tree)}
    if any(path.endswith((".py", ".pyi")) for path in touched):
        with _confined(run):
            _format(run)
        run.workspace.restore(run.tree, lambda path: path not in touched)


def codespell_fix(run: "Run") -> None:
    """Correct the reported misspellings. codespell leaves those that have several suggestions."""
    reported = {d.path: None for d in run.failure.log.diagnostics if d.tool == "codespell"}
    before = run.workspace.snapshot()
    for command in run.toolchain.require("codespell", "lint"):
        # Its own paths would take it into vendored and ignored files, which it does not spare.
        places = (run.charm.path, run.toolchain.cwd(command))
        found = {
            str(place / path) for path in reported for place in places if (place / path).is_file()
        }
        if files := sorted(filter(run.files.may_write, found)):
            run.toolchain.run(command, [*_options(command.args), "--write-changes", "--", *files])
    for change in run.fix_since(before):
        if not is_cosmetic(change):
            run.flag(f"a spelling fix is inside code or a string in {change.path}")


def refresh_lock(run: "Run") -> None:
    """Bring uv.lock or poetry.lock in line with pyproject.toml, upgrading nothing else."""
    tools = [tool for tool in ("uv", "poetry") if (run.charm.path / f"{tool}.lock").is_file()]
    if not tools:
        raise Refused("the charm has no uv.lock or poetry.lock")
    for tool in tools:
        argv = [tool, "lock"]
        finished = process.run(argv, cwd=run.charm.path, timeout=TOOL_TIMEOUT, label=tool)
        if not finished.ok:
            raise Refused(f"{tool} lock failed: {one_line(finished.text)}")


def _format(run: "Run") -> None:
    """Only with a formatter that the charm itself checks with."""
    ruff = [c for c in run.toolchain.commands("ruff", "lint") if "format" in c.args[:1]]
    for command in ruff or run.toolchain.commands("black", "lint"):
        _fix(run, command, [])


def _fix(run: "Run", command: Command, flags: Sequence[str]) -> None:
    args = [arg for arg in command.args if arg not in _REPORT_ONLY]
    end = args.index("--") if "--" in args else len(args)
    finished = run.toolchain.run(command, [*args[:end], *flags, *args[end:]])
    # 1 means that findings remain. A formatter also fails on a syntax error, which the check shows.
    if flags and finished.code not in (0, 1):
        raise Refused(f"{command.tool} failed: {one_line(finished.text)}")


def _options(args: Sequence[str]) -> Iterator[str]:
    for index, arg in enumerate(args):
        is_value = index and _CODESPELL_TAKES_VALUE.fullmatch(args[index - 1])
        if is_value or (arg.startswith(("-", "@")) and arg != "--"):
            yield arg


@contextmanager
def _confined(run: "Run") -> Iterator[None]:
    """Take back what a fixer did to files that no fix may touch, such as vendored libraries."""
    before = run.workspace.snapshot()
    yield
    run.workspace.restore(before, lambda path: not run.may_change(path))
