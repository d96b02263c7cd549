"""Decide which of codespell's findings in a charm may be corrected, and which must be left.

`misspellings.py` judges each word. It asks `prose.py` whether the word is in text for people,
`words.py` whether it is a name or in another language, `string_uses.py` whether a program reads its
string, and `anchors.py` which links repeat its heading.
"""

import posixpath
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache

from parrot._base.errors import Refused
from parrot._checks.diagnostics import Diagnostic
from parrot._gate.site import Site
from parrot._gate.spelling.misspellings import (
    Misspelling,
    apparent_corrections,
    misspellings,
    wrongly_changed,
)
from parrot._gate.spelling.prose import Files
from parrot._workspace.change import Fix
from parrot._workspace.checkpoints import Tree

_SCRIPTS = "*.ini", "*.toml", "*.cfg", "*.sh", "*.yaml", "*.mk", "*rc", "Makefile", "[Jj]ustfile"
_WRITING_OPTION = r"(^|[^A-Za-z-])(-[a-z]?w|(--)?write-changes)\b"
_TYPOS_HOOK = r"id: *typos\b"


def reported_typos(site: Site) -> list[Misspelling]:
    """Return codespell's findings, judged against the files as they are now."""
    findings = _findings(site)
    return misspellings(findings, current_files(site)) if findings else []


def current_files(site: Site) -> Files:
    """Return the files as they are now, with the text that `site.write` expects."""
    tree = site.snapshot()

    def read(path: str) -> str:
        with suppress(Refused):
            return site.read(path)
        return site.read_at(tree, path) if path.startswith("../") else ""

    return _files(site, tree, read)


def respelled_names(site: Site, changes: Fix) -> Iterator[Misspelling]:
    """Yield each word that the changes correct but must leave, by its path in the repository."""
    edits = [replace(each, path=site.policy.in_charm(each.path)) for each in changes]
    old_texts = {each.path: each.old for each in edits}

    def read(path: str) -> str:
        return old_texts[path] if path in old_texts else site.read_at(site.checkpoint, path)

    files = _files(site, site.checkpoint, read)
    new_texts = {each.path: each.new for each in edits}
    found = list(wrongly_changed(misspellings(_findings(site), files), new_texts, by_a_tool=False))
    if edits and _has_a_spell_checker_that_writes(site):
        hidden = [found for each in edits for found in apparent_corrections(each)]
        found += wrongly_changed(misspellings(hidden, files), new_texts, by_a_tool=True)
    for each in found:
        yield replace(each, path=posixpath.normpath(site.in_repository(each.path)))


def _findings(site: Site) -> list[Diagnostic]:
    reported = (each for each in site.log.diagnostics if each.tool == "codespell")
    located = (replace(e, path=posixpath.normpath(site.located(e.path))) for e in reported)
    return [each for each in located if not each.path.startswith("../")]


def _files(site: Site, tree: Tree, read: Callable[[str], str]) -> Files:
    """Return files that are searched for in a snapshot, and read with the given function."""

    @cache
    def containing(text: str) -> list[str]:
        found = site.workspace.repo.maybe("grep", "-zlIiF", "-e", text, tree) or ""
        names = (each.removeprefix(f"{tree}:") for each in found.split("\0") if each)
        return [site.policy.in_charm(name) for name in names]

    return Files(cache(read), containing, cache(site.may_write))


def _has_a_spell_checker_that_writes(site: Site) -> bool:
    """Return whether a script or a hook may correct words that no log has shown."""
    places = [*_SCRIPTS, ":/.pre-commit-config.yaml"]
    writing = site.files_with([_WRITING_OPTION], *places)
    spelling = site.files_with([r"codespell|\b(misspell|typos)\b"], *places)
    return not set(writing).isdisjoint(spelling) or bool(site.files_with([_TYPOS_HOOK], *places))
