"""pyright, the type checker."""

from parrot._checks.checker import PLACE, Checker, LLMUse, Pattern, Role

_MESSAGE = r"(?P<message>.+?)(?: \((?P<code>report\w+)\))?$"

CHECKER = Checker(
    name="pyright",
    role=Role.ANALYSIS,
    aliases=("basedpyright",),
    patterns=(
        Pattern(
            rf"\s+{PLACE}:\d+ - error: {_MESSAGE}",
            continued_by=rf"(?: {{0,2}}\xa0| {{4}}){_MESSAGE}",
        ),
    ),
    llm=LLMUse(forbidden=("--watch", "--createstub"), forbidden_letters="w"),
    settings_files=r"pyrightconfig\.json",
    directive=r"\b(?:type|pyright): *ignore|\bpyright: *\S.*",
)
