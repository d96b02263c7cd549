"""Actions that run the charm's own fixers, with the arguments of its own tox commands."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress

from parrot._base.errors import Refused
from parrot._base.process import Finished
from parrot._base.text import one_line
from parrot._checks.checker import Args
from parrot._checks.checkers.ruff import with_options
from parrot._checks.commands import Command
from parrot._gate.site import Site
from parrot.actions._harmless import keep_harmless_edits


def run_fixers(site: Site, skip: Sequence[str] = ()) -> None:
    """Run each failing checker that can fix, apart from those that are named."""
    chosen = [
        command
        for command in site.red_commands
        if command.checker and command.checker.fixing and command.checker.name not in skip
    ]
    _fix(site, chosen)


def ruff_fix(site: Site, codes: str | list[str] = "", unsafe: bool = False) -> None:
    """Apply ruff's harmless fixes, for the given codes or for all, then format."""
    chosen = re.findall(r"[\w-]+", codes if isinstance(codes, str) else ",".join(codes))
    if not all(code[0].isalpha() for code in chosen):
        raise Refused(f"{codes!r} is not a list of ruff codes")
    options = [f"--fixable={','.join(chosen)}"] if chosen else []
    commands = site.toolchain.require("ruff")
    red = [each for each in commands if each in site.red_commands]
    # A rule for another kind of failure can ask for these fixes too.
    checks = [command for command in red or commands if not command.formats]
    _run_ruff(site, checks, options)
    if unsafe:
        safe = site.snapshot()
        _run_ruff(site, checks, [*options, "--unsafe-fixes"])
        if site.snapshot() == safe and not site.left:
            raise Refused("no unsafe fix was needed")
    formatters = [each for each in red if each.formats]
    _format(site, also=formatters)
    if not checks and site.snapshot() == site.checkpoint:
        # With `fix = true`, `ruff check` passes, and the format check fails on what that leaves.
        _run_ruff(site, [each for each in commands if not each.formats], options)
        _format(site, also=formatters)


def format_code(site: Site) -> None:
    """Format the files that this fix has changed, with the charm's formatters."""
    _format(site, also=())


def sort_imports(site: Site, paths: Collection[str]) -> None:
    """If the charm has ruff check their order. isort counts as a formatter."""
    checks = [command for command in site.toolchain.commands("ruff") if not command.formats]
    wanted = set(map(site.in_repository, paths))
    with site.keeping(lambda change: change.path in wanted), suppress(Refused):
        _run_ruff(site, [each for each in checks if each.can_fail], ["--fixable=I001"])


def _format(site: Site, also: Sequence[Command]) -> None:
    """Only with formatters that the charm checks with. Those in `also` may touch any file."""
    touched = {change.path for change in site.changes_since(site.checkpoint)}
    if any(path.endswith((".py", ".pyi")) for path in touched):
        before = site.snapshot()
        _fix(site, [command for command in _formatters(site) if command not in also])
        site.take_back(before, lambda path: path not in touched)
    _fix(site, also)


def _formatters(site: Site) -> list[Command]:
    for env in site.toolchain.searched_envs():
        if found := [each for each in env.commands if each.formats and each.can_fail]:
            return found
    return []


def _fix(site: Site, commands: Sequence[Command]) -> None:
    _run(site, [(command, _fixing_args(command)) for command in commands])


def _run_ruff(site: Site, commands: Sequence[Command], options: Sequence[str]) -> None:
    calls = [(command, with_options(_fixing_args(command), *options)) for command in commands]
    for finished in _run(site, calls):
        if finished.code not in (0, 1):  # 1 means that findings remain
            raise Refused(f"ruff failed: {one_line(finished.text)}")


def _fixing_args(command: Command) -> Args:
    assert command.checker and command.checker.fixing
    return command.checker.fixing(command.args)


def _run(site: Site, calls: Sequence[tuple[Command, Args]]) -> list[Finished]:
    """Keep a fixer's harmless edits, and not its reports or a lock that its launcher rewrites."""
    if not calls:
        return []
    before = site.snapshot()
    finished = [site.toolchain.run(command, args) for command, args in calls]
    keep_harmless_edits(site, before, site.is_source_edit)
    return finished
