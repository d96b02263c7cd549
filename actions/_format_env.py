"""The action that runs the charm's own format env."""

import re

from parrot._base.errors import Refused
from parrot._base.text import one_line
from parrot._checks.env_kinds import format_commands
from parrot._gate.site import Site
from parrot._workspace.checkpoints import Tree
from parrot.actions._harmless import keep_harmless_edits

_MOST_FILES_TO_TRY = 8


def run_format_env(site: Site) -> None:
    """Run the format env, and keep its edits to the files that the check complains about."""
    if not (commands := format_commands(site.toolchain.envs)):
        raise Refused("the charm has no env named fmt, format or reformat")
    before = site.snapshot()
    # tox would stop at a command that fails, as `ruff check --fix` does on what it cannot fix.
    failures = [each for each in map(site.toolchain.run, commands) if not each.ok]
    formatted = keep_harmless_edits(site, before, site.is_source_edit, may_respell=True)
    site.workspace.restore(before)
    edited = {each.path for each in site.workspace.fix(before, formatted)}
    # An edit to a file that the check does not mind needs no explanation.
    site.left = {e: why for e, why in site.left.items() if _names(site, site.log.output, e.path)}
    if not edited and failures and not site.left:
        raise Refused(f"the format env fails: {one_line(failures[0].text)}")
    _take(site, before, formatted, _needed(site, before, formatted, edited))


def _needed(site: Site, before: Tree, formatted: Tree, edited: set[str]) -> set[str]:
    def complaints(taken: set[str]) -> str | None:
        _take(site, before, formatted, taken)
        return _first_complaint(site)

    kept: set[str] = set()
    output: str | None = "\n".join(each.path for each in site.log.diagnostics) or site.log.output
    # Behind make, one tool's failure hides the files that the next one will name.
    while output and (named := {path for path in edited - kept if _names(site, output, path)}):
        kept |= named
        output = complaints(kept) if kept != edited else None
    rest = edited - kept
    if output is None or not 0 < len(rest) <= _MOST_FILES_TO_TRY or complaints(edited) is not None:
        return kept
    # The check names no file, so only trying shows which ones it needs.
    for path in sorted(rest):
        if complaints(edited - {path}) is None:
            edited = edited - {path}
    return edited


def _names(site: Site, output: str, path: str) -> bool:
    inner = re.escape(path.removeprefix(site.in_repository("")))
    return bool(re.search(rf"(?<![\w.-]){inner}(?![\w/-]|\.\w)", output))


def _first_complaint(site: Site) -> str | None:
    """What the first failing command of the check prints. None if they all pass."""
    for command in site.toolchain.check_commands:
        if command.can_fail and not (finished := site.toolchain.run(command)).ok:
            return finished.text
    return None


def _take(site: Site, before: Tree, formatted: Tree, paths: set[str]) -> None:
    site.workspace.restore(site.workspace.mixed(before, formatted, paths.__contains__))
