"""Describe mdformat, which formats Markdown."""

from parrot._checks.checker import Checker, Role, unformatted, without

CHECKER = Checker(
    name="mdformat",
    role=Role.LINT,
    patterns=(
        unformatted(r'Error: File "(?P<path>.+)"(?: is(?: not(?: formatted\.)?)?)?$'),
        # It wraps the message at the terminal's width, which gives a long path its own line.
        unformatted(r'"(?P<path>.+)"', after=r"Error: File$"),
    ),
    fixing=without("--check"),
    is_quick=True,
    settings_files=r"\.mdformat\.toml",
)
