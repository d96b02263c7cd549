"""Describe pre-commit, whose hooks fix files as they check. The rule check_autofix keeps that."""

from parrot._checks.checker import Checker, LLMUse, Pattern, Role

CHECKER = Checker(
    name="pre-commit",
    role=Role.WRAPPER,
    aliases=("pre_commit",),
    is_check=lambda args: not args or "run" in args,
    patterns=(Pattern(r"- hook id: (?P<code>\S+)", after=r".*\.Failed$", message="hook failed"),),
    llm=LLMUse(
        start=r"run( |$)",
        example="pre-commit run --all-files",
        forbidden=("--config",),
        forbidden_letters="c",
    ),
    settings_files=r"\.pre-commit-config\.ya?ml",
)
