"""Formatters that undo each other's work, and the settings that make them do so."""

import json
import tomllib
from collections.abc import Sequence
from contextlib import suppress

from parrot._base.errors import Refused
from parrot._checks.commands import Command
from parrot._checks.log import Log
from parrot._gate.site import Site
from parrot._python.hunks import hunks
from parrot._review.refused_edits import SplitFix
from parrot._state.history import History
from parrot._workspace.checkpoints import Tree

_HOOK_REWROTE = "files were modified by this hook"
_DEFAULT_LINE_LENGTH = 88
# What isort's profile "black" sets, apart from the line length.
_LIKE_BLACK = {
    "multi_line_output": "VERTICAL_HANGING_INDENT",
    "include_trailing_comma": True,
    "use_parentheses": True,
    "force_grid_wrap": 0,
    "ensure_newline_before_comments": True,
}


def refuse_contested_edits(
    site: Site, history: History, trees: tuple[Tree, Tree], logs: Sequence[Log]
) -> str:
    """If two formatters turn each of the trees into the other, refuse both layouts.

    Returns a note that says why, or an empty string if no formatters are to blame.
    """
    red = sorted({place for log in logs for place in site.toolchain.red_places(log)})
    formatters = [c for place in red if (c := site.toolchain.check_calls[place]).formats]
    if len(set(map(_name, formatters))) < 2:
        return ""
    why = f"{' and '.join(dict.fromkeys(map(_name, formatters)))} undo each other's edits"
    paths = set()
    for tree, other in (trees, trees[::-1]):
        contested = {c.path: list(hunks(c.old, c.new)) for c in site.workspace.fix(tree, other)}
        paths |= {path.removeprefix(site.in_repository("")) for path in contested}
        for edit in SplitFix(site.workspace, history.tree, tree).edits:
            lines = {n for hunk in edit.hunks for n in range(hunk.new.start, hunk.new.stop + 1)}
            if any(hunk.touches(lines) for hunk in contested.get(edit.path, ())):
                history.refused[edit.key] = why
    files = ", ".join(sorted(paths)[:5])
    return f"{why} to {files}, so no layout passes both. {_advice(site, formatters)}"


def hooks_in_conflict(log: Log) -> str:
    """Return a note if pre-commit hooks rewrote the files of a run that left them unchanged."""
    sections = (section for section in log.output.split("- hook id: ")[1:])
    hooks = [section.split()[0] for section in sections if _HOOK_REWROTE in section]
    if len(hooks) < 2:
        return ""
    why = f"The hooks {' and '.join(hooks)} undo each other's edits, so no layout passes both."
    if "isort" in hooks and (other := next((h for h in hooks if h != "isort"), None)):
        return (
            f"{why} Set isort's profile to \"black\", and its line_length to {other}'s line-length."
        )
    return why


def _name(command: Command) -> str:
    return command.checker.name if command.checker else ""


def _advice(site: Site, formatters: Sequence[Command]) -> str:
    """Return which settings of the formatters clash, as far as that can be found out."""
    isort = next((each for each in formatters if _name(each) == "isort"), None)
    other = next(each for each in formatters if _name(each) != "isort")
    advice = "Give them the same line length and style, or check with only one of them."
    if not isort:
        return advice
    try:
        has = json.loads(site.toolchain.run(isort, [*isort.args, "--show-config"]).stdout.text())
    except ValueError:
        return advice
    name, length, clashes = _name(other), _line_length(site, other), []
    if has["line_length"] != length:
        clashes.append(
            f"isort's line_length is {has['line_length']} and {name}'s line-length is {length}: "
            "make them equal."
        )
    if setting := next((key for key in _LIKE_BLACK if has.get(key) != _LIKE_BLACK[key]), None):
        clashes.append(
            f"isort's {setting} is {has.get(setting)}, where {name} needs {_LIKE_BLACK[setting]}"
            + ("." if has.get("profile") == "black" else ': set isort\'s profile to "black".')
        )
    return " ".join(clashes) or advice


def _line_length(site: Site, formatter: Command) -> int:
    with suppress(ValueError):
        if given := formatter.options("--line-length", "-l"):
            return int(given[-1].partition("=")[2])
    name = _name(formatter)
    for file in (f".{name}.toml", f"{name}.toml", "pyproject.toml"):
        with suppress(Refused, ValueError, KeyError):
            table = tomllib.loads(site.read(file))
            table = table["tool"][name] if file == "pyproject.toml" else table
            return int(table.get("line-length") or table["line_length"])
    return _DEFAULT_LINE_LENGTH
