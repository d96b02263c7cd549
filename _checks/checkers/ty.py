"""Describe ty, the type checker."""

from parrot._checks.checker import PLACE, Checker, LLMUse, Pattern, Role

_FINDING = r"(?:error|warning)\[(?P<code>[a-z-]+)\]:? (?P<message>.+)"
_ANNOTATION = rf"{PLACE}:\d+: (?P<code>[a-z-]+): (?P<message>.+)"

CHECKER = Checker(
    name="ty",
    role=Role.ANALYSIS,
    patterns=(
        Pattern(rf" *--> {PLACE}:\d+", after=_FINDING),
        Pattern(rf"{PLACE}:\d+: {_FINDING}"),
        Pattern(rf"::(?:error|warning) title=ty [^:]*::{_ANNOTATION}"),
        Pattern(_ANNOTATION, is_ambiguous=True),  # as a log saved from Actions shows it
    ),
    llm=LLMUse(
        start=r"(check|--version)( |$)",
        example="ty check src",
        forbidden=("--watch", "--add-ignore"),
        forbidden_letters="W",
    ),
    settings_files=r"ty\.toml",
    directive=r"\b(?:type|ty): *ignore",
)
