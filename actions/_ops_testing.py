"""The action that moves tests from Scenario 6 to ops.testing."""

from collections import defaultdict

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
