"""Describe `terraform fmt` and `tofu fmt`. The errors of `validate` are only read."""

import re

from parrot._checks.checker import (
    HUNK,
    LINE,
    Args,
    Checker,
    LLMUse,
    Pattern,
    Role,
    listed_as_unformatted,
    unformatted,
)

_FILE = r"(?P<path>[\w./@-]+\.(?:tf|tofu|tfvars|hcl))"
_BOX = "(?:\u2502 )?"  # A message is in a box, unless colour is off.
# `terraform apply` reports a failed deployment in the same form, but in other words.
_FAULT = r"(?P<message>(?:Argument|Duplicate|Invalid|Missing|Reference|Unclosed|Unsupported) .+)"


def _is_fmt(args: Args) -> bool:
    return [arg for arg in args if not arg.startswith("-")][:1] == ["fmt"]


def _fixing(args: Args) -> Args:
    return [arg for arg in args if not re.fullmatch(r"--?(check|diff|write)(=.*)?", arg)]


CHECKER = Checker(
    name="terraform",
    role=Role.LINT,
    aliases=("tofu",),
    is_python=False,
    is_check=_is_fmt,
    patterns=(
        listed_as_unformatted(_FILE),
        unformatted(HUNK, after=rf"\+\+\+ new/{_FILE}"),
        Pattern(
            rf"{_BOX}  on {_FILE} line {LINE}",
            after=rf"{_BOX}Error: {_FAULT}",
            continued_by="\u2502(?P<message>.+)",
        ),
    ),
    fixing=_fixing,
    is_quick=True,
    llm=LLMUse(start=r"fmt( |$)", example="terraform fmt -check -diff -recursive"),
)
