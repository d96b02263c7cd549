"""Describe mypy, the type checker."""

from parrot._checks.checker import PLACE, Checker, LLMUse, Pattern, Role

CHECKER = Checker(
    name="mypy",
    role=Role.ANALYSIS,
    patterns=(
        Pattern(rf"{PLACE}(?::\d+){{0,3}}: error: (?P<message>.+?)(?: +\[(?P<code>[a-z-]+)\])?$"),
    ),
    llm=LLMUse(
        forbidden=("--install-types", "--python-executable", "--cache-dir", "--junit-xml", "--pdb")
    ),
    settings_files=r"\.?mypy\.ini",
    directive=r"\btype: *ignore|\bmypy: *\S.*",
)
