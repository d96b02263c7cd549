"""Describe woke, which finds terms that are not inclusive, in code as well as in prose."""

import re

from parrot._checks.checker import LINE, PLACE, Checker, Objection, Pattern, Role, WordFinding

_REASON = r"(?P<message>`[^`]+` may be insensitive, .+?)"
_CODE = "not-inclusive"


def _word_in(message: str) -> WordFinding:
    term, *alternatives = re.findall(r"`([^`]+)`", message.partition("` instead")[0] + "`")
    return WordFinding(term, Objection.NOT_INCLUSIVE, ", ".join(alternatives))


CHECKER = Checker(
    name="woke",
    role=Role.LINT,
    is_python=False,
    checks_spelling=True,
    word_in=_word_in,
    patterns=(
        Pattern(rf"{PLACE}:\d+-\d+: {_REASON} \(\w+\)$", code=_CODE),
        Pattern(rf"{PLACE}:\d+: \[\w+\] {_REASON}$", code=_CODE),
        Pattern(rf"::\w+ file=(?P<path>[^,]+),line={LINE},col=\d+::{_REASON}$", code=_CODE),
    ),
    is_quick=True,
    settings_files=r"\.woke(\.ya?ml|ignore)",
    directive_anywhere=r"wokeignore:rule=[\w,-]*|\bwoke-ignore\b",
)
