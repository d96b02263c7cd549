"""Describe PyMarkdown. It cannot add the blank lines that it asks for, so mend_layout does."""

from parrot._checks.checker import PLACE, Checker, LLMUse, Pattern, Role

CHECKER = Checker(
    name="pymarkdown",
    role=Role.LINT,
    aliases=("pymarkdownlnt",),
    is_check=lambda args: "scan" in args or "fix" in args,
    patterns=(Pattern(rf"{PLACE}:\d+: (?P<code>(?:MD|PML)\d{{3}}): (?P<message>.+)"),),
    fixing=lambda args: ["fix" if arg == "scan" else arg for arg in args],
    is_quick=True,
    llm=LLMUse(start=r"scan ", example="pymarkdown scan README.md"),
    settings_files=r"\.pymarkdown(?:\.(?:json|ya?ml|toml))?",
    directive_anywhere=r"(?i:<!---?\s*pyml +disable[\w ,-]*)",
)
