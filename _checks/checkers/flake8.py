"""flake8, and pflake8, which is flake8 with its settings in pyproject.toml."""

from parrot._checks.checker import PLACE, Checker, LLMUse, Pattern, Role

_SAME_CODE_IN_RUFF = ("F401", "F541", "F811", "W291", "W292", "W293", "W605")

CHECKER = Checker(
    name="flake8",
    role=Role.LINT,
    aliases=("pflake8", "pyproject-flake8"),
    patterns=(
        Pattern(rf"{PLACE}:\d+: (?P<code>[A-Z]{{1,5}}\d{{3,4}}) (?!\[\*\])(?P<message>[^`]+)$"),
        Pattern(
            rf"{PLACE}:\d+: (?P<code>[A-Z]{{1,5}}\d{{3,4}}) (?P<message>.+)", is_ambiguous=True
        ),
    ),
    fixed_by_ruff={code: code for code in _SAME_CODE_IN_RUFF},
    is_quick=True,
    llm=LLMUse(forbidden=("--output-file",)),
    settings_files=r"\.flake8|\.pycodestyle",
    directive=r"(?:flake8: *)?\bnoqa\b",
)
