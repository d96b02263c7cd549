"""The action that raises LIBPATCH in the charm's own libraries."""

import re
from collections.abc import Iterable

from parrot._gate.site import Site
from parrot._workspace.change import Change

_LIBRARY = re.compile(r"(?:^|/)lib/charms/[^/]+/v\d+/[^/]+\.py$")
_LIBPATCH = re.compile(r"(?m)^LIBPATCH *(?:: *int *)?= *(\d{1,9})")
_LIBAPI = re.compile(r"(?m)^LIBAPI *(?:: *int *)?= *(\d{1,9})")


def bump_libpatch(site: Site) -> None:
    """Raise LIBPATCH in each of the charm's own libraries that differs from the base branch's."""
    paths = (
        path.relative_to(site.path).as_posix() for path in site.path.glob("lib/charms/*/v*/*.py")
    )
    _bump(site, sorted(paths), even_if_behind=False)


def bump_touched_libraries(site: Site) -> None:
    """The same, for those that the fix itself changes."""
    paths = (change.path.removeprefix(site.in_repository("")) for change in site.fix_so_far())
    _bump(site, filter(_LIBRARY.search, paths), even_if_behind=True)


def is_library(change: Change) -> bool:
    return bool(change.after and _LIBRARY.search(change.path))


def raises_libpatch(change: Change) -> bool:
    return is_library(change) and _number(_LIBPATCH, change.old) < _number(_LIBPATCH, change.new)


def _bump(site: Site, paths: Iterable[str], *, even_if_behind: bool) -> None:
    """Charmhub takes only the number after the published one, which the base branch has."""
    own = [path for path in paths if site.may_write(path) and (site.path / path).is_file()]
    bases = site.bases() if own else ()
    for path in own:
        text, base = site.read(path), _on_the_base_branch(site, path, bases)
        found, published = _LIBPATCH.search(text), _number(_LIBPATCH, base)
        is_new_release = _number(_LIBAPI, text) != _number(_LIBAPI, base)
        if not found or published < 0 or text == base or is_new_release:
            continue
        if int(found[1]) == published or (even_if_behind and int(found[1]) < published):
            site.write(path, f"{text[: found.start(1)]}{published + 1}{text[found.end(1) :]}")


def _on_the_base_branch(site: Site, path: str, bases: Iterable[str]) -> str:
    """Where a local branch and its remote one differ, the later release counts."""
    versions = (site.workspace.repo.read(base, site.in_repository(path)) for base in bases)
    texts = [
        data.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n")
        for data in versions
        if data
    ]
    return max(texts, key=lambda text: _number(_LIBPATCH, text), default="")


def _number(expression: re.Pattern[str], text: str) -> int:
    found = expression.search(text)
    return int(found[1]) if found else -1
