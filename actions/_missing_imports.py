"""The action that adds the import for a name that is not defined."""

import re
from collections import defaultdict
from contextlib import suppress

from parrot._base.errors import Refused
from parrot._gate.site import Site
from parrot._python.imports import with_imports
from parrot._python.missing import the_import_for
from parrot._python.source import Source
from parrot.actions._editing import edit_files

_UNDEFINED = re.compile(
    r"""(?i)undefined (?:name|variable) ['"`](\w+)"""
    r"""|['"`](\w+)['"`] (?:is not defined|used when not defined)"""
)


def add_missing_imports(site: Site) -> None:
    """Import each undefined name for which the charm or the standard library has one answer."""
    undefined: dict[str, set[str]] = defaultdict(set)
    for found in site.log.diagnostics:
        if found.path.endswith(".py") and (name := _UNDEFINED.search(found.message)):
            undefined[site.located(found.path)].add(name[1] or name[2])
    sources, tests = _files_that_mention(site, {n for names in undefined.values() for n in names})

    def edit(path: str, text: str) -> str:
        if not (source := Source.parse(text)):
            return text
        # What only the tests import, such as ops.testing's Container, is no answer for the source.
        is_test = site.policy.is_test_side(site.in_repository(path))
        groups = [tests, sources] if is_test else [sources]
        for name in sorted(undefined[path]):
            text = with_imports(text, the_import_for(name, path, source, groups, is_test=is_test))
        return text

    edit_files(site, sorted(undefined), edit)


def _files_that_mention(site: Site, names: set[str]) -> tuple[dict[str, Source], dict[str, Source]]:
    sources: dict[str, Source] = {}
    tests: dict[str, Source] = {}
    for path in site.walk("*.py") if names else ():
        with suppress(Refused):
            text = site.read(path)
            is_of_use = any(name in text for name in names) and site.may_write(path)
            if is_of_use and (source := Source.parse(text)):
                is_test = site.policy.is_test_side(site.in_repository(path))
                (tests if is_test else sources)[path] = source
    return sources, tests
