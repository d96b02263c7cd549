"""The edits that a check makes itself, as a hook or a generator does, and which a fix may have."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath

from parrot._base.console import say
from parrot._base.errors import ParrotError
from parrot._checks.git_questions import compares_with_git
from parrot._checks.reruns import Reruns
from parrot._gate.policy import path_refusal
from parrot._gate.project_files import has_foreign_address
from parrot._gate.site import Site
from parrot._python.hunks import hunks
from parrot._review.refused_edits import without_refused
from parrot._state.history import History
from parrot._state.notes import Notes
from parrot._workspace.change import Change, File, Fix, tree_with
from parrot._workspace.checkpoints import Tree
from parrot._workspace.inputs import saves_since
from parrot.actions._harmless import keep_harmless_edits

_CRASH = re.compile(
    r"(?m)^(?:Traceback \(most recent call last\):|panic: .*|[^-+ \n].*: (?:command )?not found)$"
)


def written_by_the_first_run(reruns: Reruns, environ: Mapping[str, str]) -> tuple[str, ...]:
    """Return the files that changed in the checkout, and the new ones if the check minds those."""
    paths = list(reruns.workspace.changed_since_start)
    with suppress(ParrotError):  # tox could not be asked what the check runs
        if compares_with_git(reruns.toolchain.check_env):
            paths += saves_since(reruns.workspace.start, environ)
    return tuple(dict.fromkeys(paths))


def as_rewritten(site: Site, history: History, notes: Notes) -> Tree:
    """Return the site's checkpoint with what the last run did to its files.

    New and deleted files count only if the check asks git what has changed.
    """
    workspace, tree = site.workspace, site.checkpoint
    after, changes, out_of_reach = workspace.snapshot(), [], []
    if after == tree:
        return tree
    asks_git = compares_with_git(site.toolchain.check_env)
    if asks_git and (fault := _fault_of_a_generator(site, workspace.fix(tree, after))):
        notes.add(f"What the check writes is not taken, since its generator may be broken: {fault}")
        return tree
    for change in workspace.fix(tree, after):
        is_an_edit = bool(change.before and change.after)
        if not is_an_edit and ("\0" in change.new or not asks_git):
            continue
        if refusal := path_refusal(change.path, site.policy):
            notes.add(f"The check rewrites a file that no fix may touch: {refusal}.")
            out_of_reach.append(change.path)
        elif not has_foreign_address(workspace, change):
            changes.append(change)
    if asks_git and not changes and not site.log.diagnostics:  # nothing else explains the failure
        history.outdated.update(out_of_reach)
    wanted = _not_in_passing(changes, site.log.output) or changes
    return workspace.mixed(tree, after, {change.path for change in wanted}.__contains__)


def _fault_of_a_generator(site: Site, changes: Sequence[Change]) -> str:
    """Return a sign that a program failed, which a pipe or a `;` keeps from stopping the check."""
    for change in changes:
        if change.after and change.old.strip() and not change.new.strip():
            return f"{change.path} is left empty"
    crash = _CRASH.search(site.log.output)
    return crash[0] if crash else ""


def _not_in_passing(changes: Sequence[Change], output: str) -> list[Change]:
    """Leave out what a tool may write in passing: a lock, or a new file that nothing names."""
    text = "\n".join([output, *(change.new for change in changes if change.before)])
    return [
        change
        for change in changes
        if not change.path.endswith(".lock")
        and (change.before or PurePosixPath(change.path).stem in text)
    ]


def acceptable_part(
    site: Site, history: History, rewritten: Tree, reruns: Reruns, notes: Notes
) -> Tree:
    """Return the site's checkpoint with the check's edits that are harmless or are generated."""
    workspace, tree = site.workspace, site.checkpoint
    offered, _ = without_refused(workspace, history, tree, rewritten)
    workspace.restore(offered)
    kept = keep_harmless_edits(
        site, tree, lambda change: bool(change.before and change.after), may_respell=True
    )
    undone = {change.path for change in workspace.fix(kept, offered)}
    doubtful = [change for change in workspace.fix(tree, offered) if change.path in undone]
    generated = _generated(site, doubtful, reruns) if doubtful else []
    if generated:
        notes.add(f"The check itself generates these files: {', '.join(generated[:10])}.")
    history.outdated.update(generated)
    history.left |= {edit: why for edit, why in site.left.items() if edit.path not in generated}
    kept = workspace.mixed(kept, offered, generated.__contains__)
    workspace.restore(kept)
    return kept


def _generated(site: Site, changes: Sequence[Change], reruns: Reruns) -> list[str]:
    """Return the paths of those changes that a generator made, and not a fixer.

    The check runs again, with a comment in place of the lines that it changed. A fixer needs those
    lines, while a generator writes the same bytes as before, whatever it finds there.
    """
    say("finding out whether the check generates the files that it rewrites")
    marked = {change.path: _with_comments(change) for change in changes}
    reruns.of_the_check(tree_with(site.workspace.repo, site.checkpoint, marked))
    again = {change.path: change.after for change in site.changes_since(site.checkpoint)}
    return [each.path for each in changes if again.get(each.path, each.before) == each.after]


def _with_comments(change: Change) -> File | None:
    """Return the file as it was, with a comment in place of each run of lines that has changed."""
    if not change.before or not change.after:
        return change.before
    comment = b"<!-- parrot -->" if change.path.endswith(".md") else b"# parrot"
    lines = change.before.data.split(b"\n")
    for hunk in reversed(list(hunks(change.old, change.new))):
        row = min(hunk.old.start, len(lines)) - 1
        indent = lines[row].removesuffix(lines[row].lstrip())
        lines[row : row + len(hunk.old)] = [indent + comment]
    if change.is_python:  # A fixer may drop a comment with the code around it, but not this one.
        lines[-1] += comment + b"\n"
    return replace(change.before, data=b"\n".join(lines))


def hidden_differences(history: History, fix: Fix) -> str:
    """Return why a fix that passes is refused, if it leaves a generated file as it was."""
    paths = sorted(history.outdated - {change.path for change in fix})
    if not paths:
        return ""
    return f"{paths[0]} is out of date, and the fix hides that by changing what it is made from"
