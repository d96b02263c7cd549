"""Describe `license-eye header check`, of Apache SkyWalking Eyes."""

from parrot._checks.checker import Checker, LLMUse, Pattern, Role

CHECKER = Checker(
    name="license-eye",
    role=Role.LINT,
    # `dependency check` is another command, which downloads packages.
    is_check=lambda args: bool({"header", "h"} & set(args) and {"check", "c"} & set(args)),
    patterns=(
        Pattern(
            r"(?!ERROR |INFO )(?P<path>[^\s:]+|[^\s:]+[./][^:]+\.\w+) ?$",
            after=r"ERROR the following files don't have a valid license header:",
            heads_several=True,
            code="license-header",
            message="The file has no valid licence header",
        ),
    ),
    is_quick=True,
    llm=LLMUse(start=r"header check( |$)", example="license-eye header check"),
    settings_files=r"\.licenserc\.(ya?ml|json)",
)
