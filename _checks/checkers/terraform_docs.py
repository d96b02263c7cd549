"""Describe terraform-docs, which writes a module's inputs and outputs into its README."""

from parrot._checks.checker import Checker, LLMUse, Pattern, Role, without

_CHECKING = ("--output-check", "--output-check=true")

CHECKER = Checker(
    name="terraform-docs",
    role=Role.LINT,
    is_python=False,
    # Without that option it is one more generator, whose work the rule check_autofix keeps.
    is_check=lambda args: any(arg in _CHECKING for arg in args),
    patterns=(
        Pattern(r"Error: (?P<path>\S+\.\w+) (?P<message>is out of date)$", code="out-of-date"),
    ),
    fixing=without(*_CHECKING),
    generates=True,
    is_quick=True,
    llm=LLMUse(start=r"--version$", example="terraform-docs, with no arguments"),
    settings_files=r"\.(?:terraform-docs|tfdocs(?:-config)?)\.ya?ml",
    directive_anywhere=r"\bterraform-docs-ignore\b",
)
