"""The actions in which parrot itself fixes the findings that a checker reports, and only those."""

import difflib
import json
import re
from collections.abc import Sequence
from typing import Any

from parrot._base.errors import Refused
from parrot._checks.checkers import BY_NAME
from parrot._checks.diagnostics import Diagnostic
from parrot._gate.behaviour import own_ruff
from parrot._gate.site import Site
from parrot._gate.spelling import current_files, reported_words
from parrot._gate.spelling.misspellings import corrected
from parrot._python.normal_form import is_same_code
from parrot.actions._fixers import findings_by_file, format_code
from parrot.actions._harmless import keep_harmless_edits

_KEEP = "  # noqa  # parrot keeps this line"
_UNUSED_IMPORT = "F401"
_LAYOUT_CODE = re.compile(
    r"[EW][1-3]\d\d|E50\d|E70[1-4]|line-too-long|multiple-statements.*|.*whitespace.*|blank-line.*"
)


def codespell_fix(site: Site) -> None:
    """Correct the words that any checker reports in comments, prose and messages for people."""
    found = reported_words(site)
    typos = [each for each in found if not each.doubt and site.may_write(each.path)]
    left = next((each for each in found if each.doubt), None)
    if left and not typos:
        raise Refused(f'"{left.word}" is left alone, because {left.doubt}')
    for path, text in corrected(typos, current_files(site)).items():
        site.write(path, text)
    for path in dict.fromkeys(each.path for each in typos if each.is_in_data):
        site.flag(f"a spelling fix is inside a string or data in {site.in_repository(path)}")


def fix_findings(site: Site) -> None:
    """Fix the unused imports, and the like, that flake8, pylint or pydocstyle reports."""
    before = site.snapshot()
    for path, reported in findings_by_file(site, _rules_for).items():
        site.write(path, _fixed_by_ruff(path, site.read(path), reported))
    keep_harmless_edits(site, before, site.is_source_edit)
    format_code(site)


def format_findings(site: Site) -> None:
    """Lay out the reported lines with the charm's ruff, where no formatter is part of the check."""
    by_file = findings_by_file(
        site, lambda found: found.line and _LAYOUT_CODE.fullmatch(found.code)
    )
    if not by_file:
        raise Refused("no finding is about layout")
    ruff = site.toolchain.require("ruff")[0]
    settings = ruff.options("--config", "--line-length")
    with site.discarding_writes():
        site.toolchain.run(
            ruff, ["format", *settings, *(str(site.path / path) for path in by_file)]
        )
        formatted = {path: site.read(path) for path in by_file}
    for path, reported in by_file.items():
        text = site.read(path)
        partly = _only_around({found.line or 0 for found in reported}, text, formatted[path])
        site.write(path, partly if is_same_code(text, partly) else formatted[path])


def _rules_for(found: Diagnostic) -> list[str]:
    """Return the codes of the ruff rules that fix another linter's finding."""
    return BY_NAME[found.tool].fixed_by_ruff.get(found.code, "").split()


def _fixed_by_ruff(path: str, text: str, reported: Sequence[Diagnostic]) -> str:
    """Fix the reported lines with parrot's ruff, and keep it off those that the linter allows."""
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
    """Return whether one of ruff's findings is the one that the charm's linter reported."""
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


def _only_around(numbers: set[int], old: str, new: str) -> str:
    """Return the old text with only those changes of the new one that touch these lines."""
    before, after = old.split("\n"), new.split("\n")
    kept: list[str] = []
    matcher = difflib.SequenceMatcher(None, before, after, autojunk=False)
    for _, start, end, new_start, new_end in matcher.get_opcodes():
        # A finding about blank lines is reported on the line below them.
        is_blank = not "".join(before[start:end]).strip()
        touches = any(start < number <= end + is_blank for number in numbers)
        kept += after[new_start:new_end] if touches else before[start:end]
    return "\n".join(kept)
