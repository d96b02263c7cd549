"""codespell's findings in one charm. `spelling.py` judges the words."""

import posixpath
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache

from parrot._base.errors import Refused
from parrot._checks.diagnostics import Diagnostic
from parrot._gate.prose import Files
from parrot._gate.site import Site
from parrot._gate.spelling import Misspelling, apparent_corrections, misspellings, wrongly_changed
from parrot._workspace.change import Fix
from parrot._workspace.checkpoints import Tree

_SCRIPTS = "*.ini", "*.toml", "*.cfg", "*.sh", "*.yaml", "*.mk", "*rc", "Makefile", "[Jj]ustfile"
_WRITING_OPTION = r"(^|[^A-Za-z-])(-[a-z]?w|(--)?write-changes)\b"
_TYPOS_HOOK = r"id: *typos\b"


def reported_typos(site: Site) -> list[Misspelling]:
    """Return codespell's findings, judged against the files as they are now."""
    return misspellings(findings, files_of(site)) if (findings := _findings(site)) else []


def files_of(site: Site) -> Files:
    """Return the files as they are now, with the text that `site.write` expects."""
    stored = _files_at(site, site.snapshot(), {})

    @cache
    def read(path: str) -> str:
        with suppress(Refused):
            return site.read(path)
        return stored.read(path) if path.startswith("../") else ""

    return replace(stored, read=read)


def respelled_names(site: Site, changes: Fix) -> Iterator[Misspelling]:
    """Yield the words that these changes correct and that must be left, with the changes' paths."""
    edits = [replace(each, path=_from_the_charm(site, each.path)) for each in changes]
    files = _files_at(site, site.checkpoint, {each.path: each.old for each in edits})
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


def _files_at(site: Site, tree: Tree, overrides: Mapping[str, str]) -> Files:
    repo = site.workspace.repo

    @cache
    def read(path: str) -> str:
        if path in overrides:
            return overrides[path]
        data = repo.read(tree, posixpath.normpath(site.in_repository(path))) or b""
        return data.decode("utf-8-sig", errors="replace")

    @cache
    def containing(text: str) -> list[str]:
        found = repo.maybe("grep", "-zlIiF", "-e", text, tree) or ""
        names = (each.removeprefix(f"{tree}:") for each in found.split("\0") if each)
        return [_from_the_charm(site, name) for name in names]

    return Files(read, containing, cache(site.may_write))


def _from_the_charm(site: Site, path: str) -> str:
    return posixpath.relpath(f"/{path}", f"/{site.policy.charm_dir}")


def _has_a_spell_checker_that_writes(site: Site) -> bool:
    """Behind make or pre-commit, such a tool corrects words that no log has shown."""
    places = [*_SCRIPTS, ":/.pre-commit-config.yaml"]
    writing = site.files_with([_WRITING_OPTION], *places)
    spelling = site.files_with([r"codespell|\b(misspell|typos)\b"], *places)
    return not set(writing).isdisjoint(spelling) or bool(site.files_with([_TYPOS_HOOK], *places))
