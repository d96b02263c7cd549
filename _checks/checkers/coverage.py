"""Describe coverage, on its own or as pytest-cov."""

from parrot._checks.checker import Checker, LLMUse, Pattern, Role
from parrot._checks.checkers.pytest import FORBIDDEN

CHECKER = Checker(
    name="coverage",
    role=Role.TESTS,
    patterns=(
        Pattern(r"Coverage failure: (?P<message>.+)", code="fail-under"),
        Pattern(r"FAIL (?P<message>Required test coverage .+ not reached.*)", code="fail-under"),
    ),
    llm=LLMUse(
        start=r"(run( -[-\w=/.,]+)* -m pytest|report|--version)( |$)",
        example="coverage run --source=src -m pytest tests/unit, or coverage report",
        forbidden=(*FORBIDDEN, "--data-file"),
        forbidden_letters="o",
    ),
    settings_files=r"\.coveragerc(\.toml)?",
    directive=r"\bpragma[: ] *no *(?:cover|branch)",
)
