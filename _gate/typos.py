"""codespell's findings in one charm. `spelling.py` judges the words."""

from collections.abc import Iterator
from dataclasses import replace

from parrot._checks.diagnostics import Diagnostic
from parrot._gate.site import Site
from parrot._gate.spelling import Misspelling, apparent_corrections, misspellings, names_lost
from parrot._workspace.change import Fix

_SCRIPTS = "*.ini", "*.toml", "*.cfg", "*.sh", "*.yaml", "*.mk", "Makefile", "[Jj]ustfile"


def reported_typos(site: Site) -> list[Misspelling]:
    """Judged against the files as they are now."""
    return misspellings(_findings(site), site.read)


def respelled_names(site: Site, changes: Fix) -> Iterator[Misspelling]:
    """The names that codespell objects to and that these changes correct, as no fix may.

    Their paths are the changes'.
    """
    findings = [replace(each, path=site.in_repository(each.path)) for each in _findings(site)]
    has_hidden_corrections = bool(changes) and _has_a_codespell_that_writes(site)
    for change in changes:
        yield from names_lost((each for each in findings if each.path == change.path), change)
        if has_hidden_corrections:
            yield from names_lost(apparent_corrections(change), change)


def _findings(site: Site) -> list[Diagnostic]:
    reported = (each for each in site.log.diagnostics if each.tool == "codespell")
    return [replace(each, path=site.located(each.path)) for each in reported]


def _has_a_codespell_that_writes(site: Site) -> bool:
    """Behind make or pre-commit, `codespell -w` corrects words that no log has shown."""
    writing = site.files_with([r"(^|[^A-Za-z-])(-w|--write-changes)\b"], *_SCRIPTS)
    return not set(writing).isdisjoint(site.files_with(["codespell"], *_SCRIPTS))
