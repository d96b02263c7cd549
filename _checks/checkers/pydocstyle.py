"""pydocstyle, which checks docstrings."""

from parrot._checks.checker import PLACE, Checker, Pattern, Role

CHECKER = Checker(
    name="pydocstyle",
    role=Role.LINT,
    patterns=(Pattern(r" +(?P<code>D\d{3}): (?P<message>.+)", after=rf"{PLACE} (?:at|in) .*:$"),),
    settings_files=r"\.pydocstyle(rc)?(\.ini)?|\.pep257",
    directive=r"\bnoqa\b",
)
