"""Describe flake8, and pflake8, which is flake8 with its settings in pyproject.toml."""

from parrot._checks.checker import PLACE, Checker, LLMUse, Pattern, Role
from parrot._checks.checkers.pydocstyle import LAYOUT_CODES

_SAME_CODE_IN_RUFF = (
    *("F401", "F541", "F811", "E401", "W291", "W292", "W293", "W391", "W605", "E713", "E714"),
    *("E201", "E202", "E211", "E221", "E222", "E225", "E231", "E251", "E252", "E271", "E272"),
    *("E261", "E262", "E265", "E266", "E301", "E302", "E303", "E304", "E305", "E306"),
    *LAYOUT_CODES,  # through flake8-docstrings
)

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
