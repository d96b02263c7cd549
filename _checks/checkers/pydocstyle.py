"""Describe pydocstyle, which checks docstrings."""

from parrot._checks.checker import PLACE, Checker, Pattern, Role

LAYOUT_CODES = (
    *("D201", "D202", "D204", "D207", "D208", "D209", "D210", "D211"),
    *("D403", "D405", "D406", "D410", "D411", "D412"),
)

CHECKER = Checker(
    name="pydocstyle",
    role=Role.LINT,
    patterns=(Pattern(r" +(?P<code>D\d{3}): (?P<message>.+)", after=rf"{PLACE} (?:at|in) .*:$"),),
    fixed_by_ruff={code: code for code in LAYOUT_CODES},
    is_quick=True,
    settings_files=r"\.pydocstyle(rc)?(\.ini)?|\.pep257",
    directive=r"\bnoqa\b",
)
