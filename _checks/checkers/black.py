"""Describe black, the formatter."""

from parrot._checks.checker import HUNK, PATH, PLACE, Checker, Pattern, Role, unformatted, without

CHECKER = Checker(
    name="black",
    role=Role.LINT,
    patterns=(
        unformatted(r"would reformat (?P<path>.+)"),
        unformatted(HUNK, after=r"\+\+\+ (?P<path>[^\t]+\.(?:pyi?|ipynb))\t\d{4}-"),
        Pattern(rf"error: (?P<message>cannot parse[^:]*): {PLACE}:\d+"),
        Pattern(rf"error: cannot (?:format|parse):? {PATH}:(?P<message>.+)"),
    ),
    fixing=without("--check", "--diff"),
    formats=lambda _args: True,
    is_quick=True,
    directive=r"\bfmt: *(?:off|skip)",
)
