"""Raising LIBPATCH in the charm's own libraries."""

from parrot.actions import bump_libpatch
from parrot.actions._libraries import bump_touched_libraries


def library(api=0, patch=3, value=1):
    return f"LIBAPI = {api}\nLIBPATCH = {patch}\nVALUE = {value}\n"


def test_only_a_changed_library_of_the_charms_own_that_has_the_bases_version_is_raised(new_site):
    later = {
        "lib/charms/ports/v0/changed.py": library(value=2),
        "lib/charms/ports/v0/unchanged.py": library(),
        "lib/charms/ports/v0/raised.py": library(patch=4, value=2),
        "lib/charms/ports/v0/behind.py": library(patch=2),
        "lib/charms/ports/v0/new_api.py": library(api=1),
        "lib/charms/other/v0/vendored.py": library(value=2),
    }
    unpublished = {"lib/charms/ports/v0/new.py": library()}
    site = new_site(dict.fromkeys(later, library()), later=later | unpublished)
    bump_libpatch(site)
    assert {change.path: change.new for change in site.fix_so_far()} == {
        "lib/charms/ports/v0/changed.py": library(patch=4, value=2)
    }


def test_a_library_that_the_fix_touches_is_raised_even_from_behind(new_site):
    path = "lib/charms/ports/v0/api.py"
    site = new_site({path: library()}, later={path: library(patch=2)})
    site.write(path, library(patch=2, value=2))
    bump_touched_libraries(site)
    assert site.read(path) == library(patch=4, value=2)
