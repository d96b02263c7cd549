"""Describe pyright, the type checker."""

from parrot._checks.checker import PLACE, Checker, LLMUse, Pattern, Role

_MESSAGE = r"(?P<message>.+?)(?: \((?P<code>report\w+)\))?$"
_DETAIL = rf"(?: {{0,2}}\xa0| {{4}}){_MESSAGE}"

CHECKER = Checker(
    name="pyright",
    role=Role.ANALYSIS,
    aliases=("basedpyright",),
    patterns=(
        # Under GitHub Actions, basedpyright does not indent its findings.
        Pattern(rf"\s*{PLACE}:\d+ - error: {_MESSAGE}", continued_by=_DETAIL),
        Pattern(
            rf"\s*{PLACE}:\d+ - warning: {_MESSAGE}",
            continued_by=_DETAIL,
            only_from="basedpyright",  # which fails on a warning by default
        ),
    ),
    llm=LLMUse(forbidden=("--watch", "--createstub"), forbidden_letters="w"),
    settings_files=r"pyrightconfig\.json",
    directive=r"\b(?:type|pyright): *ignore|\bpyright: *\S.*",
)
