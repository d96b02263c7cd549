"""A comment that stands where code was, as an LLM writes when it shortens a file."""

import re

_COMMENT = re.compile(r"(?m)^[ \t]*(?:\.\.\. *)?(#.{0,150})$")
_CODE = r"(code|file|class(es)?|methods?|functions?|tests?|imports?|implementation|logic|body)"
_PLACEHOLDER = re.compile(
    r"(?i)^\W*(\.\.\.|…|unchanged|same as before)\W*$|\bfor brevity\b"
    rf"|\b(rest|remainder) of (the |your )?(\w+ )?{_CODE}\b"
    rf"|\b(existing|remaining|other|previous) {_CODE}\W*(here\W*)?$"
    rf"|\b{_CODE} (\w+ ){{0,3}}(unchanged|the same|as before|omitted)\b"
)


def objection(old: str, new: str) -> str | None:
    if new.count("\n") >= old.count("\n"):
        return None
    known = set(_COMMENT.findall(old))
    for comment in _COMMENT.findall(new):
        if comment not in known and _PLACEHOLDER.search(comment):
            return f"has the placeholder `{comment.strip()}` where code was; write that code out"
    return None
