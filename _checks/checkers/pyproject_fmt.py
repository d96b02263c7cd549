"""Describe pyproject-fmt, which formats pyproject.toml."""

from parrot._checks.checker import HUNK, Checker, Role, unformatted, without

CHECKER = Checker(
    name="pyproject-fmt",
    role=Role.LINT,
    aliases=("pyproject_fmt",),
    patterns=(unformatted(HUNK, after=r"\+\+\+ (?!b/)(?P<path>.*pyproject\.toml)$"),),
    fixing=without("--check", "--stdout", "-s"),
    is_quick=True,
    settings_files=r"pyproject-fmt\.toml",
)
