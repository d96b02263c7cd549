"""Describe Prettier, which formats Markdown, YAML and JSON, among others."""

from parrot._checks.checker import (
    LINE,
    PATH,
    Args,
    Checker,
    LLMUse,
    Pattern,
    Role,
    listed_as_unformatted,
    unformatted,
)

_FILE = r"(?P<path>[\w./@-]+\.\w+)"


def _fixing(args: Args) -> Args:
    return args if {"--write", "-w"} & set(args) else ["--write", *args]


CHECKER = Checker(
    name="prettier",
    role=Role.LINT,
    is_python=False,
    patterns=(
        unformatted(rf"\[warn\] {_FILE}$"),
        listed_as_unformatted(_FILE),
        Pattern(rf"\[error\] {PATH}: (?P<message>\w*Error: .+) \({LINE}:\d+\)$"),
    ),
    fixing=_fixing,
    is_quick=True,
    llm=LLMUse(forbidden=("--plugin", "--config", "--cache-location", "--ignore-path")),
    settings_files=r"\.prettier(?:rc(?:\.\w+)?|ignore)|prettier\.config\.\w+|\.editorconfig",
    directive_anywhere=r"(?:#|//|/\*|<!--) *prettier-ignore[\w-]*",
)
