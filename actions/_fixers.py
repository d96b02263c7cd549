"""Actions that run the charm's own fixers, with the arguments of its own tox commands."""

import re
from collections.abc import Iterator, Sequence

from parrot._base.errors import Refused
from parrot._base.text import one_line
from parrot._checks.toolchain import Command
from parrot._gate.site import Site
from parrot._gate.syntax import is_cosmetic

_REPORT_ONLY = {"--check", "--diff", "--no-fix", "--watch"}
_CODESPELL_TAKES_VALUE = re.compile(
    r"-[DILrSxiqABC]|--(dictionary|builtin|regex|skip|exclude-file|interactive|quiet-level|config"
    r"|toml|(uri-)?ignore-words(-list)?|(uri|ignore|ignore-multiline)-regex|(\w+-)?context)"
)


def ruff_fix(site: Site, codes: str | list[str] = "", unsafe: bool = False) -> None:
    """Apply ruff's fixes, for the given codes or for all, then format."""
    chosen = re.findall(r"[\w-]+", codes if isinstance(codes, str) else ",".join(codes))
    if not all(code[0].isalpha() for code in chosen):
        raise Refused(f"{codes!r} is not a list of ruff codes")
    flags = ["--fix", *([f"--fixable={','.join(chosen)}"] if chosen else [])]
    commands = site.toolchain.require("ruff", "lint")
    checks = [command for command in commands if "format" not in command.args[:1]]
    with site.sparing_protected_files():
        for command in checks:
            _fix(site, command, flags)
    if unsafe:
        safe = site.snapshot()
        with site.sparing_protected_files():
            for command in checks:
                _fix(site, command, [*flags, "--unsafe-fixes"])
        if not (changed := [change.path for change in site.changes_since(safe)]):
            raise Refused("no unsafe fix was needed")
        site.flag(f"ruff's unsafe fixes, which can change behaviour, are in {', '.join(changed)}")
    with site.sparing_protected_files():
        _format(site)


def format_code(site: Site) -> None:
    """Format the files that this fix has changed, with the charm's formatter."""
    touched = {change.path for change in site.changes_since(site.checkpoint)}
    if any(path.endswith((".py", ".pyi")) for path in touched):
        with site.sparing_protected_files():
            _format(site)
        site.take_back(site.checkpoint, lambda path: path not in touched)


def codespell_fix(site: Site) -> None:
    """Correct the reported misspellings. codespell leaves those that have several suggestions."""
    reported = {d.path: None for d in site.log.diagnostics if d.tool == "codespell"}
    before = site.snapshot()
    for command in site.toolchain.require("codespell", "lint"):
        # Its own paths would take it into vendored and ignored files, which it does not spare.
        places = (site.path, site.toolchain.cwd(command))
        found = {
            str(place / path) for path in reported for place in places if (place / path).is_file()
        }
        if files := sorted(filter(site.may_write, found)):
            site.toolchain.run(command, [*_options(command.args), "--write-changes", "--", *files])
    for change in site.changes_since(before):
        if not is_cosmetic(change):
            site.flag(f"a spelling fix is inside code or a string in {change.path}")


def refresh_lock(site: Site) -> None:
    """Bring uv.lock or poetry.lock in line with pyproject.toml, upgrading nothing else."""
    tools = [tool for tool in ("uv", "poetry") if (site.path / f"{tool}.lock").is_file()]
    if not tools:
        raise Refused("the charm has no uv.lock or poetry.lock")
    for tool in tools:
        finished = site.run([tool, "lock"])
        if not finished.ok:
            raise Refused(f"{tool} lock failed: {one_line(finished.text)}")


def _format(site: Site) -> None:
    """Only with a formatter that the charm itself checks with."""
    ruff = [c for c in site.toolchain.commands("ruff", "lint") if "format" in c.args[:1]]
    for command in ruff or site.toolchain.commands("black", "lint"):
        _fix(site, command, [])


def _fix(site: Site, command: Command, flags: Sequence[str]) -> None:
    # ruff refuses a flag that is given twice, and some checks already have `--fix`.
    args = [arg for arg in command.args if arg not in _REPORT_ONLY and arg not in flags]
    end = args.index("--") if "--" in args else len(args)
    finished = site.toolchain.run(command, [*args[:end], *flags, *args[end:]])
    # 1 means that findings remain. A formatter also fails on a syntax error, which the check shows.
    if flags and finished.code not in (0, 1):
        raise Refused(f"{command.tool} failed: {one_line(finished.text)}")


def _options(args: Sequence[str]) -> Iterator[str]:
    for index, arg in enumerate(args):
        is_value = index and _CODESPELL_TAKES_VALUE.fullmatch(args[index - 1])
        if is_value or (arg.startswith(("-", "@")) and arg != "--"):
            yield arg
