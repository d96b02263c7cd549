"""Describe markdownlint-cli and markdownlint-cli2, which print and fix alike."""

from parrot._checks.checker import PLACE, Checker, LLMUse, Pattern, Role

CHECKER = Checker(
    name="markdownlint",
    role=Role.LINT,
    aliases=("markdownlint-cli", "markdownlint-cli2"),
    is_python=False,
    patterns=(Pattern(rf"{PLACE}(?::\d+)? (?:error )?(?P<code>MD\d{{3}})/\S+ (?P<message>.+)"),),
    fixing=lambda args: args if {"--fix", "-f"} & set(args) else ["--fix", *args],
    is_quick=True,
    llm=LLMUse(forbidden=("--config", "--rules", "--output"), forbidden_letters="cro"),
    settings_files=r"\.markdownlint(?:ignore|rc)|\.?markdownlint(?:-cli2)?\.(?:jsonc?|ya?ml|toml|[cm]?js)",
    directive_anywhere=r"(?i:<!--\s*markdownlint-(?:disable|configure)[\w -]*)",
)
