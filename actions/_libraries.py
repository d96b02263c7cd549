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
    _bump(site, site.walk("lib/charms/*/v*/*.py"), even_if_behind=False)


def bump_touched_libraries(site: Site) -> None:
    """Raise LIBPATCH in each of the charm's own libraries that the fix itself changes."""
    paths = (site.policy.in_charm(change.path) for change in site.fix_so_far())
    _bump(site, filter(_LIBRARY.search, paths), even_if_behind=True)


def is_library(change: Change) -> bool:
    return bool(change.after and _LIBRARY.search(change.path))


def raises_libpatch(change: Change) -> bool:
    return is_library(change) and _number(_LIBPATCH, change.old) < _number(_LIBPATCH, change.new)


def _bump(site: Site, paths: Iterable[str], *, even_if_behind: bool) -> None:
    """Set LIBPATCH to one above the base branch's, which is the only number that Charmhub takes."""
    own = [path for path in paths if site.may_write(path) and (site.path / path).is_file()]
    bases = site.bases() if own else ()
    for path in own:
        text = site.read(path)
        # Where the local base branch and the remote one differ, the later release counts.
        versions = [site.read_at(commit, path) for commit in bases]
        base = max(versions, key=lambda each: _number(_LIBPATCH, each), default="")
        found, published = _LIBPATCH.search(text), _number(_LIBPATCH, base)
        is_new_release = _number(_LIBAPI, text) != _number(_LIBAPI, base)
        if not found or published < 0 or text == base or is_new_release:
            continue
        if int(found[1]) == published or (even_if_behind and int(found[1]) < published):
            site.write(path, f"{text[: found.start(1)]}{published + 1}{text[found.end(1) :]}")


def _number(expression: re.Pattern[str], text: str) -> int:
    """Return the number that the expression captures, or -1 if it does not match."""
    found = expression.search(text)
    return int(found[1]) if found else -1
