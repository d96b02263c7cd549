"""Describe shfmt, which formats shell scripts."""

from parrot._checks.checker import (
    HUNK,
    PLACE,
    Args,
    Checker,
    Pattern,
    Role,
    listed_as_unformatted,
    unformatted,
)


def _fixing(args: Args) -> Args:
    if {"-w", "--write"} & set(args):
        return args
    return ["-w", *(arg for arg in args if arg not in ("-d", "--diff"))]


CHECKER = Checker(
    name="shfmt",
    role=Role.LINT,
    is_python=False,
    patterns=(
        unformatted(HUNK, after=r"--- (?P<path>[^\t]+)\.orig$"),
        listed_as_unformatted(r"(?P<path>[\w./@-]+\.(?:sh|bash|bats))"),
        Pattern(rf"(?=\S+\.(?:ba)?sh:){PLACE}:\d+: (?P<message>.+)", is_ambiguous=True),
    ),
    fixing=_fixing,
    is_quick=True,
    settings_files=r"\.editorconfig",
)
