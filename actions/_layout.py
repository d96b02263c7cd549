"""The action that formats only the reported lines, for a check that has no formatter."""

import difflib
import re
from collections import defaultdict

from parrot._base.errors import Refused
from parrot._gate.site import Site
from parrot._gate.syntax import is_same_code

_LAYOUT_CODE = re.compile(
    r"[EW][1-3]\d\d|E50\d|E70[1-4]|line-too-long|multiple-statements.*|.*whitespace.*|blank-line.*"
)


def format_findings(site: Site) -> None:
    """Lay out the reported lines with the charm's ruff, where no formatter is part of the check."""
    lines: dict[str, set[int]] = defaultdict(set)
    for found in site.log.diagnostics:
        is_layout = _LAYOUT_CODE.fullmatch(found.code)
        if is_layout and found.line and site.may_write(path := site.located(found.path)):
            lines[path].add(found.line)
    if not lines:
        raise Refused("no finding is about layout")
    ruff = site.toolchain.require("ruff")[0]
    settings = ruff.options("--config", "--line-length")
    with site.discarding_writes():
        site.toolchain.run(ruff, ["format", *settings, *(str(site.path / path) for path in lines)])
        formatted = {path: site.read(path) for path in lines}
    for path, numbers in lines.items():
        text = site.read(path)
        partly = _only_around(numbers, text, formatted[path])
        site.write(path, partly if is_same_code(text, partly) else formatted[path])


def _only_around(numbers: set[int], old: str, new: str) -> str:
    """The old text, with those of the new one's changes that touch these lines."""
    before, after = old.split("\n"), new.split("\n")
    kept: list[str] = []
    matcher = difflib.SequenceMatcher(None, before, after, autojunk=False)
    for _, start, end, new_start, new_end in matcher.get_opcodes():
        # A finding about blank lines is reported on the line below them.
        is_blank = not "".join(before[start:end]).strip()
        touches = any(start < number <= end + is_blank for number in numbers)
        kept += after[new_start:new_end] if touches else before[start:end]
    return "\n".join(kept)
