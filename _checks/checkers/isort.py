"""Describe isort, which orders imports."""

from parrot._checks.checker import HUNK, Checker, LLMUse, Role, unformatted, without

CHECKER = Checker(
    name="isort",
    role=Role.LINT,
    patterns=(
        unformatted(r"ERROR: (?P<path>.+) Imports are incorrectly sorted"),
        unformatted(HUNK, after=r"\+\+\+ (?P<path>[^\t]+):after\t"),
    ),
    fixing=without("--check", "--check-only", "-c", "--diff", "--df"),
    formats=lambda _args: True,
    is_quick=True,
    llm=LLMUse(forbidden=("--interactive",)),
    settings_files=r"\.isort\.cfg|\.editorconfig",
    directive=r"\bisort: *(?:off|skip\w*)",
)
