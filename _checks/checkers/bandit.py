"""Describe bandit, which looks for insecure code."""

from parrot._checks.checker import PLACE, Checker, LLMUse, Pattern, Role

CHECKER = Checker(
    name="bandit",
    role=Role.ANALYSIS,
    patterns=(
        Pattern(rf" +Location: {PLACE}", after=r">> Issue: \[(?P<code>B\d+):\w+\] (?P<message>.+)"),
    ),
    llm=LLMUse(forbidden=("--output",), forbidden_letters="o"),
    settings_files=r"\.bandit|\.?bandit\.(ya?ml|toml)",
    directive=r"\bnosec\b",
)
