"""The action that mends what a linter reports and cannot fix, with parrot's own ruff."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from parrot._checks.checkers import BY_NAME
from parrot._checks.diagnostics import Diagnostic
from parrot._gate.behaviour import own_ruff
from parrot._gate.site import Site
from parrot.actions._fixers import format_code
from parrot.actions._harmless import keep_harmless_edits

_KEEP = "  # noqa  # parrot keeps this line"
_UNUSED_IMPORT = "F401"


def fix_findings(site: Site) -> None:
    """Mend the unused imports, and the like, that flake8, pylint or pydocstyle reports."""
    by_file: dict[str, list[Diagnostic]] = defaultdict(list)
    for found in site.log.diagnostics:
        if _rules_for(found) and site.may_write(path := site.located(found.path)):
            by_file[path].append(found)
    before = site.snapshot()
    for path, reported in by_file.items():
        site.write(path, _mended(path, site.read(path), reported))
    keep_harmless_edits(site, before, site.is_source_edit)
    format_code(site)


def _rules_for(found: Diagnostic) -> list[str]:
    return BY_NAME[found.tool].fixed_by_ruff.get(found.code, "").split()


def _mended(path: str, text: str, reported: Sequence[Diagnostic]) -> str:
    """ruff knows nothing of the linter's settings, so it is kept off the lines not reported."""
    rules = sorted({rule for found in reported for rule in _rules_for(found)})
    options = ["check", f"--select={','.join(rules)}", f"--stdin-filename={path}"]
    if not path.endswith("__init__.py"):  # where the preview would turn imports into exports
        options.append("--preview")  # which has the rules for spacing
    listed = own_ruff(text, *options, "--output-format=json", "--exit-zero")
    lines = text.split("\n")
    for seen in json.loads(listed or "[]"):
        if seen["noqa_row"] and not any(_is_the_same(seen, found) for found in reported):
            lines[seen["noqa_row"] - 1] += _KEEP
    return (own_ruff("\n".join(lines), *options, "--fix-only") or text).replace(_KEEP, "")


def _is_the_same(seen: dict[str, Any], found: Diagnostic) -> bool:
    if seen["code"] not in _rules_for(found):
        return False
    row = seen["location"]["row"]
    if seen["code"].startswith("D"):  # tools place these at the `def`, or anywhere in the docstring
        return True
    if seen["code"] != _UNUSED_IMPORT:
        return row == found.line
    # The others give the statement's first line, and ruff the name's.
    name = seen["message"].split("`")[1].rpartition(".")[2]
    edits = (seen["fix"] or {}).get("edits", [])
    first = min([row, *(edit["location"]["row"] for edit in edits)])
    return first <= (found.line or 0) <= row and name in re.findall(r"\w+", found.message)
