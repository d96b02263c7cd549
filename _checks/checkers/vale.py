"""Describe Vale, which checks prose against a style, and the messages of Canonical's style."""

import re

from parrot._checks.checker import (
    LINE,
    PLACE,
    Checker,
    LLMUse,
    Objection,
    Pattern,
    Role,
    WordFinding,
)

# Canonical's Makefile for docs appends the word lists to Vale's own before each run.
_LISTS = r"accept\.txt|\.(custom_)?wordlist\.txt"
_RULE = r"(?P<code>[\w-]+\.[\w-]+)"
_QUOTED = re.compile(r"(?<!\w)'(.+?)'(?!\w)")
_OF_SPELLING = re.compile(r"Did you really mean '|The word '.+' seems to be misspel")
_OF_INCLUSION = re.compile(r"Replace '.+' with an inclusive term")
_OF_A_TERM = re.compile(r"Use '(?P<meant>.+)' instead of '(?P<word>.+)'")


def _word_in(message: str) -> WordFinding | None:
    """Read the messages of Vale's own rules and of Canonical's, whatever a style calls the rule."""
    quoted, term = _QUOTED.search(message), _OF_A_TERM.match(message)
    if term and term["word"].lower() == term["meant"].lower():
        return WordFinding(term["word"], Objection.CAPITALS, term["meant"], skips_code=True)
    if quoted and _OF_SPELLING.match(message):
        return WordFinding(quoted[1], Objection.UNKNOWN, skips_code=True)
    if quoted and _OF_INCLUSION.match(message):
        return WordFinding(quoted[1], Objection.NOT_INCLUSIVE, skips_code=True)
    return None


CHECKER = Checker(
    name="vale",
    role=Role.LINT,
    is_python=False,
    checks_spelling=True,
    word_in=_word_in,
    is_check=lambda args: not {"sync", "ls-config", "--version", "-v"}.intersection(args),
    patterns=(
        # Only errors fail the check. The table wraps a message below its first line.
        Pattern(
            rf" {LINE}:\d+ +error +(?P<message>\S.*?)  +{_RULE} *$",
            after=r" (?!\d+:\d+ )(?P<path>\S.*\.\w+)$",
            heads_several=True,
            continued_by=r" {12,}(?P<message>\S.*)",
        ),
        Pattern(rf"{PLACE}:\d+:{_RULE}:(?P<message>\S.*)"),
        # In JSON, the rule and the line are too far from the message to be read with it.
        Pattern(
            r' {6}"Message": "(?P<message>.+)",$',
            after=r'  "(?P<path>.+\.\w+)": \[$',
            heads_several=True,
            code="alert",
        ),
    ),
    is_quick=True,
    llm=LLMUse(start=r"(?!.*\bsync\b)", example="vale README.md"),
    settings_files=rf"[._]?vale\.ini|reject\.txt|{_LISTS}",
    word_lists=_LISTS,
    directive_anywhere=(
        r"(?:<!--|\.\.|/\*)\s*vale +(?:off|styles? *=.*|\S.*?= *(?:NO|off))|\bvale-ignore\b"
    ),
)
