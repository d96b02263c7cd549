"""Actions that update Python for something that has a new name."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

from parrot._base.errors import Refused
from parrot._gate.site import MAX_TEXT_BYTES, Site
from parrot._python.keywords import with_keyword_renamed
from parrot._python.references import Renames, respelled, with_member_renamed
from parrot._python.renames import Comparison, package_of
from parrot._python.source import Source
from parrot._report.statements import old_name_is_left
from parrot._workspace.fix import difference
from parrot.actions._editing import PYTHON, Only, edit_files, files_to_edit, lines_to_edit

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
        return respelled(text, renames, package_of(path)) if old.split(".")[-1] in text else text

    edit_files(site, files_to_edit(site, glob, only, PYTHON), edit, flag)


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
        return with_keyword_renamed(
            text, functions, old, new, lines_to_edit(site, path, text, only)
        )

    edit_files(site, files_to_edit(site, glob, only, PYTHON), edit, flag)


def follow_renames(site: Site) -> None:
    """Update what still has the old name of something that the change renamed or moved."""
    paths = files_to_edit(site, "*.py", "all", PYTHON)
    comparisons = list(_comparisons(site, paths))

    def edit(path: str, text: str) -> str:
        for comparison in comparisons:  # first, while the reported lines are where they were
            for line, old, new in _missing_members(site, path, comparison):
                text = with_member_renamed(text, line, old, new)
        for comparison in comparisons:
            renames = comparison.as_seen_from(path)
            if any(name.rpartition(".")[2] in text for name in renames.new_names):
                text = respelled(text, renames, package_of(path))
            text = _with_own_names(text, comparison.renamed_in(path))
        return text

    if edit_files(site, paths if comparisons else (), edit):
        _flag_old_members(site, paths, comparisons)


def _flag_old_members(site: Site, paths: Sequence[str], comparisons: Sequence[Comparison]) -> None:
    """An override or a mock that keeps the old name fails no check, and no longer does its job."""
    for owner, old, new in sorted({each for c in comparisons for each in c.renamed_members()}):
        found = site.files_with([rf"(\.|def ){old}\b"], "*.py")
        for path in (path for path in found if path in paths):
            site.flag(old_name_is_left(owner, old, new, path))


def _comparisons(site: Site, existing: Sequence[str]) -> Iterator[Comparison]:
    workspace, prefix = site.workspace, site.in_repository("")
    tested = workspace.tree_as_tested()
    for commit in site.earlier_commits():
        before, after = {}, {}
        for change in difference(workspace.repo, commit, tested, site.policy.charm_dir):
            if change.path.endswith(".py") and len(change.old + change.new) < MAX_TEXT_BYTES:
                path = change.path.removeprefix(prefix)
                before |= {path: change.old} if change.before else {}
                after |= {path: change.new} if change.after else {}
        if before and after:
            yield Comparison(before, after, existing)


def _missing_members(
    site: Site, path: str, comparison: Comparison
) -> Iterator[tuple[int, str, str]]:
    """Where the failure says that an object of that very class lacks the old name."""
    for owner, old, new in comparison.renamed_members():
        for found in site.log.diagnostics:
            words = found.message.partition(": ")[2] if found.tool == "pytest" else found.message
            is_about_it = re.search(rf"""['"`]{old}['"`]""", words) and re.search(
                rf"\b{owner}\b", words
            )
            if is_about_it and found.line and site.located(found.path) == path:
                yield found.line, old, new


def _with_own_names(text: str, renamed: dict[str, str]) -> str:
    """The file that has the definition needs no import for it."""
    if not (source := Source.parse(text) if renamed else None):
        return text
    for old, new in renamed.items():
        for use in source.uses(old) if old not in source.imported else ():
            source.replace(use, new)
    return source.edited()
