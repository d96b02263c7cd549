"""Tell whether a check asks git what has changed, as one does after it regenerates files."""

import re

from parrot._checks.tox_config import Env

_GIT = r"\bgit(?: -[Cc] \S+| --[\w-]+)* "
_ANY_CHANGE = re.compile(rf"{_GIT}(?:diff|status|ls-files)\b")
_FAILS_FOR_A_CHANGE = re.compile(rf"{_GIT}(?:status\b|diff[^;&|\n]* --(?:exit-code|quiet))")
_SINCE_THE_COMMIT = re.compile(
    rf"{_GIT}(?:status\b|diff[^;&|\n]* (?:HEAD|--cached|--staged)(?![\w~^]))"
)


def compares_with_git(env: Env | None) -> bool:
    return bool(env and _ANY_CHANGE.search(_script_of(env)))


def fails_for_uncommitted_edits(env: Env | None) -> bool:
    return bool(env and _FAILS_FOR_A_CHANGE.search(_script_of(env)))


def sees_staged_files(env: Env | None) -> bool:
    """Return whether the check would take a fix that is only staged for an uncommitted change."""
    return bool(env and _SINCE_THE_COMMIT.search(_script_of(env)))


def _script_of(env: Env) -> str:
    """Return the commands as text, since git is often called within a `$(...)`."""
    return "\n".join(" ".join(command.argv) for command in (*env.commands, *env.calls))
