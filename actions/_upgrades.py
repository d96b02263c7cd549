"""The actions for upgrades that no pattern can express."""

from collections import defaultdict

from parrot._gate.site import Site
from parrot._python.jubilant_helpers import with_own_helpers
from parrot._python.ops_testing import upgraded
from parrot._python.pydantic_regex import with_patterns
from parrot.actions._editing import PYTHON, edit_files, files_to_edit
from parrot.actions._names import rename_symbol

_CONFIGURATION = ("*.ini", "*.toml", "*.cfg", "*.yaml", "*.yml", "*.sh", "*.mk", "*[a-z]file")


def upgrade_ops_testing(site: Site) -> None:
    """Rewrite what Scenario 7 and ops.testing no longer take, in the files that are at fault."""
    errors: dict[str, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
    for found in site.log.diagnostics:
        if found.line:
            errors[site.located(found.path)][found.line].append(found.message)
    # In the source, a Relation or a Container is the one from ops, whose names have not changed.
    named = files_to_edit(site, "*.py", "files", PYTHON)
    paths = [path for path in named if site.policy.is_test_side(site.in_repository(path))]
    edit_files(site, paths, lambda path, text: upgraded(text, errors[path]))


def upgrade_pydantic_regex(site: Site) -> None:
    """Replace pydantic 1's `regex` with a `pattern` that accepts the same values."""
    paths = files_to_edit(site, "*.py", "files", PYTHON)
    edit_files(site, paths, lambda _, text: with_patterns(text))


def rename_jubilant_markers(site: Site) -> None:
    """Rename the `setup` and `teardown` markers, unless the repository selects or declares them."""
    for marker in ("setup", "teardown"):
        selects = rf"""(^|[ "'])-m[ =",']*([a-z_()]+ +)*\(?{marker}\b"""
        declares = rf"""^[ "']*{marker}(: *[A-Za-z]|["'],?$)|markers.*["' ]{marker}\b"""
        looks_up = rf"""mark.*["']{marker}["':]|["']{marker}["'].*keywords"""
        if not (
            site.files_with([selects], *(f":/{glob}" for glob in _CONFIGURATION))
            or site.files_with([declares], "*.ini", "*.toml", "*.cfg")
            or site.files_with([looks_up], "*.py")
        ):
            rename_symbol(site, f"pytest.mark.{marker}", f"pytest.mark.juju_{marker}")


def define_jubilant_helpers(site: Site) -> None:
    """Replace each import of pytest-jubilant's `pack` or `get_resources` with a definition."""
    # One conftest that cannot be imported hides every other file from the log.
    paths = files_to_edit(site, "*.py", "all", PYTHON)
    flag = "pytest-jubilant 2 has no `pack` or `get_resources`, so the tests now define their own"
    edit_files(site, paths, lambda _, text: with_own_helpers(text), flag)
