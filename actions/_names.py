"""The actions that fix Python names: those that were renamed, and those that lack an import."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

from parrot._base.errors import Refused
from parrot._gate.policy import is_for_tests
from parrot._gate.site import MAX_TEXT_BYTES, Site
from parrot._python.import_edits import with_imports
from parrot._python.missing_imports import imports_for
from parrot._python.references import (
    Renames,
    with_keyword_renamed,
    with_member_renamed,
    with_own_names_renamed,
    with_renames,
)
from parrot._python.renames import Comparison, package_of
from parrot._python.source import Source
from parrot._report.statements import old_name_is_left
from parrot._workspace.change import difference
from parrot.actions._editing import Only, edit_files, lines_to_edit, python_files

_UNDEFINED = re.compile(
    r"""(?i)undefined (?:name|variable) ['"`](\w+)"""
    r"""|['"`](\w+)['"`] (?:is not defined|used when not defined)"""
)
_FULL_NAME = re.compile(r"[^\W\d]\w*(\.[^\W\d]\w*)*")


def rename_symbol(
    site: Site,
    old: str,
    new: str,
    glob: str = "*.py",
    only: Literal["all", "files"] = "all",
    flag: str = "",
) -> None:
    """Update the imports, uses and mock targets of a full name, such as `pipes.quote`."""
    for name in (old, new):
        if not _FULL_NAME.fullmatch(name) or ("." in old and "." not in name):
            raise Refused(f"{name!r} is not a full name, such as configparser.ConfigParser")
    renames = Renames({old: new})

    def edit(path: str, text: str) -> str:
        if old.rpartition(".")[2] not in text:
            return text
        return with_renames(text, renames, package_of(path))

    edit_files(site, python_files(site, glob, only), edit, flag)


def rename_keyword(
    site: Site,
    functions: str | Sequence[str],
    old: str,
    new: str,
    glob: str = "*.py",
    only: Only = "all",
    flag: str = "",
) -> None:
    """Rename a keyword in calls of these: full names, such as `pydantic.Field`, or `.method`."""
    if not new.isidentifier():
        raise Refused(f"{new!r} cannot be a keyword")
    functions = [functions] if isinstance(functions, str) else functions

    def edit(path: str, text: str) -> str:
        if old not in text:
            return text
        lines = lines_to_edit(site, path, text, only)
        return with_keyword_renamed(text, functions, old, new, lines)

    edit_files(site, python_files(site, glob, only), edit, flag)


def follow_renames(site: Site) -> None:
    """Update what still has the old name of something that the change renamed or moved."""
    paths = python_files(site)
    comparisons = list(_comparisons(site, paths))

    def edit(path: str, text: str) -> str:
        for comparison in comparisons:  # first, while the reported lines are where they were
            for line, old, new in _missing_members(site, path, comparison):
                text = with_member_renamed(text, line, old, new)
        for comparison in comparisons:
            renames = comparison.as_seen_from(path)
            if any(name.rpartition(".")[2] in text for name in renames.new_names):
                text = with_renames(text, renames, package_of(path))
            text = with_own_names_renamed(text, comparison.renamed_in(path))
        return text

    if edit_files(site, paths if comparisons else (), edit):
        _flag_old_members(site, paths, comparisons)


def _flag_old_members(site: Site, paths: Sequence[str], comparisons: Sequence[Comparison]) -> None:
    """Flag each old name that is left, since a stale override or mock fails no check."""
    for owner, old, new in sorted({each for c in comparisons for each in c.renamed_members()}):
        found = site.files_with([rf"(\.|def ){old}\b"], "*.py")
        for path in (path for path in found if path in paths):
            site.flag(old_name_is_left(owner, old, new, path))


def _comparisons(site: Site, existing: Sequence[str]) -> Iterator[Comparison]:
    """Yield a comparison of the charm as it was tested with each of its earlier commits."""
    workspace = site.workspace
    tested = workspace.tree_as_tested()
    for commit in site.earlier_commits():
        before, after = {}, {}
        for change in difference(workspace.repo, commit, tested, site.policy.charm_dir):
            if change.path.endswith(".py") and len(change.old + change.new) < MAX_TEXT_BYTES:
                path = site.policy.in_charm(change.path)
                before |= {path: change.old} if change.before else {}
                after |= {path: change.new} if change.after else {}
        if before and after:
            yield Comparison(before, after, existing)


def _missing_members(
    site: Site, path: str, comparison: Comparison
) -> Iterator[tuple[int, str, str]]:
    """Yield the line, old name and new name wherever the failure misses a renamed member."""
    for owner, old, new in comparison.renamed_members():
        for found in site.log.diagnostics:
            words = found.message.partition(": ")[2] if found.tool == "pytest" else found.message
            names_the_member = re.search(rf"""['"`]{old}['"`]""", words)
            is_about_it = names_the_member and re.search(rf"\b{owner}\b", words)
            if is_about_it and found.line and site.located(found.path) == path:
                yield found.line, old, new


def add_missing_imports(site: Site) -> None:
    """Import each undefined name for which the charm or the standard library has one answer."""
    undefined: dict[str, set[str]] = defaultdict(set)
    for found in site.log.diagnostics:
        name = _UNDEFINED.search(found.message)
        if name and found.path.endswith(".py"):
            undefined[site.located(found.path)].add(name[1] or name[2])
    sources, tests = _files_that_mention(site, {n for names in undefined.values() for n in names})

    def edit(path: str, text: str) -> str:
        source = Source.parse(text)
        if not source:
            return text
        # What only the tests import, such as ops.testing's Container, is no answer for the source.
        is_test = is_for_tests(path)
        groups = [tests, sources] if is_test else [sources]
        for name in sorted(undefined[path]):
            text = with_imports(text, imports_for(name, path, source, groups, is_test=is_test))
        return text

    edit_files(site, sorted(undefined), edit)


def _files_that_mention(site: Site, names: set[str]) -> tuple[dict[str, Source], dict[str, Source]]:
    """Return the charm's own source files that mention one of the names, and its tests that do."""
    sources: dict[str, Source] = {}
    tests: dict[str, Source] = {}
    for path, text in site.texts(site.walk("*.py") if names else ()):
        is_relevant = any(name in text for name in names) and site.may_write(path)
        source = Source.parse(text) if is_relevant else None
        if source:
            (tests if is_for_tests(path) else sources)[path] = source
    return sources, tests
