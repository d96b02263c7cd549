"""Describe pytest. Its output is too varied for patterns, so pytest_output.py parses it."""

from parrot._checks.checker import Checker, LLMUse, Role

FORBIDDEN = (
    *("--pdb", "--trace", "--basetemp", "--pastebin", "--junit", "--log-file", "--debug"),
    "--override-ini",
)

CHECKER = Checker(
    name="pytest",
    role=Role.TESTS,
    aliases=("py.test",),
    llm=LLMUse(forbidden=FORBIDDEN, forbidden_letters="o"),
    settings_files=r"\.?pytest\.(ini|toml)",
)
