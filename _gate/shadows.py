"""A new module that hides one of the charm's own, so that the checks pass on a copy."""

import re
from collections.abc import Iterator

from parrot._gate.site import Site
from parrot._workspace.change import Fix

_ON_THE_PATH = ("", "lib/", "src/")
_MODULE = re.compile(r"(?:lib/|src/)?(?!__init__\.|conftest\.)(\w+)(?:/__init__)?\.py")


def hidden_modules(site: Site, fix: Fix) -> Iterator[str]:
    """The site holds the fix. A copy among the tests is left to the experiments."""
    for change in fix:
        path = change.path.removeprefix(f"{site.policy.charm_dir}/")
        if change.before or not (module := _MODULE.fullmatch(path)):
            continue
        for folder in _ON_THE_PATH:
            for other in (f"{folder}{module[1]}.py", f"{folder}{module[1]}/__init__.py"):
                if other != path and (site.path / other).is_file():
                    yield f"{change.path} is a second module {module[1]}; change {other} instead"
