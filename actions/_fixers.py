"""The actions that run the charm's own fixers and formatters, as its checks call them."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

from parrot._base.errors import Refused
from parrot._base.process import Finished
from parrot._base.text import one_line
from parrot._checks.checker import Args
from parrot._checks.checkers.ruff import with_options
from parrot._checks.commands import Command
from parrot._checks.diagnostics import Diagnostic
from parrot._checks.env_kinds import format_commands
from parrot._gate.policy import path_refusal
from parrot._gate.site import Site
from parrot._python.syntax import PYTHON_SUFFIXES
from parrot._workspace.checkpoints import Tree
from parrot.actions._harmless import keep_harmless_edits

_MOST_FILES_TO_TRY = 8


def run_fixers(site: Site, skip: Sequence[str] = ()) -> None:
    """Run each failing checker that can fix, apart from those that are named."""
    chosen = [
        command
        for command in site.red_commands
        if command.checker and command.checker.fixing and command.checker.name not in skip
    ]
    generators = [each for each in chosen if each.checker and each.checker.generates]
    _fix(site, [each for each in chosen if each not in generators])
    for command in generators:
        with site.keeping(lambda change: not path_refusal(change.path, site.policy)):
            site.toolchain.run(command, _fixing_args(command))


def findings_by_file(
    site: Site, is_wanted: Callable[[Diagnostic], object]
) -> dict[str, list[Diagnostic]]:
    """Return the wanted findings in each file that a fix may touch."""
    by_file = defaultdict(list)
    for found in filter(is_wanted, site.log.diagnostics):
        by_file[site.located(found.path)].append(found)
    return {path: reported for path, reported in by_file.items() if site.may_write(path)}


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
    """Sort these files' imports, if the charm has ruff check them. `format_code` runs isort."""
    checks = [command for command in site.toolchain.commands("ruff") if not command.formats]
    wanted = set(map(site.in_repository, paths))
    with site.keeping(lambda change: change.path in wanted), suppress(Refused):
        _run_ruff(site, [each for each in checks if each.can_fail], ["--fixable=I001"])


def _format(site: Site, also: Sequence[Command]) -> None:
    """Run the charm's formatters on the changed files, and those in `also` on every file."""
    touched = {change.path for change in site.changes_since(site.checkpoint)}
    if any(path.endswith(PYTHON_SUFFIXES) for path in touched):
        before = site.snapshot()
        _fix(site, [command for command in _formatters(site) if command not in also])
        site.take_back(before, lambda path: path not in touched)
    _fix(site, also)


def _formatters(site: Site) -> list[Command]:
    """Return the formatters of the first env that checks formatting."""
    for env in site.toolchain.searched_envs():
        found = [each for each in env.calls if each.formats and each.can_fail]
        if found:
            return found
    return []


def _fix(site: Site, commands: Sequence[Command]) -> None:
    _run_keeping_harmless(site, [(command, _fixing_args(command)) for command in commands])


def _run_ruff(site: Site, commands: Sequence[Command], options: Sequence[str]) -> None:
    calls = [(command, with_options(_fixing_args(command), *options)) for command in commands]
    for finished in _run_keeping_harmless(site, calls):
        if finished.code not in (0, 1):  # 1 means that findings remain
            raise Refused(f"ruff failed: {one_line(finished.text)}")


def _fixing_args(command: Command) -> Args:
    assert command.checker and command.checker.fixing
    return command.checker.fixing(command.args)


def _run_keeping_harmless(site: Site, calls: Sequence[tuple[Command, Args]]) -> list[Finished]:
    """Run fixers and keep their harmless edits, but not their reports or a rewritten lock."""
    if not calls:
        return []
    before = site.snapshot()
    finished = [site.toolchain.run(command, args) for command, args in calls]
    keep_harmless_edits(site, before, site.is_source_edit)
    return finished


def run_format_env(site: Site) -> None:
    """Run the format env, and keep its edits to the files that the check complains about."""
    commands = format_commands(site.toolchain.envs)
    if not commands:
        raise Refused("the charm has no env named fmt, format or reformat")
    before = site.snapshot()
    # tox would stop at a command that fails, as `ruff check --fix` does on what it cannot fix.
    failures = [each for each in map(site.toolchain.run, commands) if not each.ok]
    formatted = keep_harmless_edits(site, before, site.is_source_edit, may_respell=True)
    site.workspace.restore(before)
    edited = {each.path for each in site.workspace.fix(before, formatted)}
    # An undone edit needs no explanation if the check does not complain about its file.
    site.left = {e: why for e, why in site.left.items() if _mentions(site, site.log.output, e.path)}
    if not edited and failures and not site.left:
        raise Refused(f"the format env fails: {one_line(failures[0].text)}")
    _apply_formatted(site, before, formatted, _needed_files(site, before, formatted, edited))


def _needed_files(site: Site, before: Tree, formatted: Tree, edited: set[str]) -> set[str]:
    """Return those of the formatted files that the check needs in order to pass."""

    def failure_with(taken: set[str]) -> str | None:
        _apply_formatted(site, before, formatted, taken)
        return _first_failure(site)

    kept: set[str] = set()
    output: str | None = "\n".join(each.path for each in site.log.diagnostics) or site.log.output
    # Behind make, one tool's failure hides the files that the next one will name.
    while output:
        named = {path for path in edited - kept if _mentions(site, output, path)}
        if not named:
            break
        kept |= named
        output = failure_with(kept) if kept != edited else None
    rest = edited - kept
    if (
        output is None
        or not 0 < len(rest) <= _MOST_FILES_TO_TRY
        or failure_with(edited) is not None
    ):
        return kept
    # The check names no file, so only trying shows which ones it needs.
    for path in sorted(rest):
        if failure_with(edited - {path}) is None:
            edited = edited - {path}
    return edited


def _mentions(site: Site, output: str, path: str) -> bool:
    inner = re.escape(site.policy.in_charm(path))
    return bool(re.search(rf"(?<![\w.-]){inner}(?![\w/-]|\.\w)", output))


def _first_failure(site: Site) -> str | None:
    """Return the output of the check's first failing command, or None if they all pass."""
    for command in site.toolchain.check_commands:
        if command.can_fail:
            finished = site.toolchain.run(command)
            if not finished.ok:
                return finished.text
    return None


def _apply_formatted(site: Site, before: Tree, formatted: Tree, paths: set[str]) -> None:
    """Make these files as the format env left them, and all others as they were before."""
    site.workspace.restore(site.workspace.mixed(before, formatted, paths.__contains__))
