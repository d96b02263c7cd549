"""The actions for upgrades that no pattern can express."""

from collections import defaultdict

from parrot._code.jubilant_helpers import with_own_helpers
from parrot._code.ops_testing import upgraded
from parrot._gate.site import Site
from parrot.actions._editing import PYTHON, edit_files, files_to_edit


def upgrade_ops_testing(site: Site) -> None:
    """Rewrite what Scenario 7 and ops.testing no longer take, in the files that are at fault."""
    errors: dict[str, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
    for found in site.log.diagnostics:
        if found.line:
            errors[site.located(found.path)][found.line].append(found.message)
    paths = files_to_edit(site, "*.py", "files", PYTHON)
    edit_files(site, paths, lambda path, text: upgraded(text, errors[path]))


def define_jubilant_helpers(site: Site) -> None:
    """Replace each import of pytest-jubilant's `pack` or `get_resources` with a definition."""
    # One conftest that cannot be imported hides every other file from the log.
    paths = files_to_edit(site, "*.py", "all", PYTHON)
    flag = "pytest-jubilant 2 has no `pack` or `get_resources`, so the tests now define their own"
    edit_files(site, paths, lambda _, text: with_own_helpers(text), flag)
