"""Describe codespell. Parrot corrects words itself, since `--write-changes` rewrites names too."""

from parrot._checks.checker import PLACE, Checker, LLMUse, Pattern, Role

CHECKER = Checker(
    name="codespell",
    role=Role.LINT,
    aliases=("codespell_lib",),
    checks_spelling=True,
    patterns=(Pattern(rf"{PLACE}: (?P<message>\S+ +==> .+)", code="misspelling"),),
    is_quick=True,
    llm=LLMUse(
        forbidden=("--write-changes", "--interactive", "--check-hidden"), forbidden_letters="wHi"
    ),
    settings_files=r"\.codespell.*",
    directive_anywhere=r"codespell: *ignore[\w ,-]*",
)
