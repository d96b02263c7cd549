"""The statements about one check's fix that another check's fix can make untrue.

Reports and the ledger store them as text, so each is worded here, beside the pattern that
recognises it.
"""

import posixpath
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from parrot._report.markup import Section
from parrot._report.result import Result
from parrot._workspace.change import Fix

WITH_THE_OTHERS = " with the other fixes"
_STILL_RED = re.compile(
    r"(?P<command>(?:`?tox -e |the check `?)(?P<env>[\w.-]+)`?) fails.* with or without this fix"
    r"(?! in )"  # which is about another folder's check of that name
)
_OLD_NAME = re.compile(r"\S+ is now \w+, and (?P<path>.+) still has a (?P<name>\w+)")


def still_red(env: str, command: str, where: str) -> str:
    """Return the line for a check that a fix neither heals nor breaks."""
    return f"{'the check' if command else 'tox -e'} {env} fails{where} with or without this fix"


def old_name_is_left(owner: str, old: str, new: str, path: str) -> str:
    """Return the flag for a file of the charm in which a renamed member's old name remains."""
    return f"{owner}.{old} is now {new}, and {path} still has a {old}"


def holds(flag: str, charm_path: str, fix: Fix) -> bool:
    """Return False if a flag warns of an old name that the fix has taken out of that file."""
    claim = _OLD_NAME.search(flag)
    if not claim:
        return True
    path = posixpath.normpath(f"{charm_path}/{claim['path']}")
    texts = (change.new for change in fix if change.path == path)
    return all(re.search(rf"(\.|def ){claim['name']}\b", text) for text in texts)


def verified_together(result: Result, others: Sequence[Result], fix: Fix) -> Result:
    """Restate a result of `parrot fix`, which has run the healed checks on the whole fix."""
    healed = [
        r.env for r in others if r.charm_path == result.charm_path and r.has_a_fix_for_the_head
    ]
    lines = (_restated(line, healed, "passes with the other fixes") for line in result.verified)
    flags = [flag for flag in result.flags if holds(flag, result.charm_path, fix)]
    return replace(result, verified=list(dict.fromkeys(lines)), flags=flags)


def in_a_shared_pull(
    section: Section, charm_path: str, healed: Collection[str], fix: Fix
) -> Section:
    """Restate a section for a fix PR that holds `fix`, and heals those envs of the same charm."""
    details = [
        _restated(text, healed, "has its own fix in the fix PR")
        if text.startswith("**Verified")
        else text
        for text in section.details
    ]
    warnings = (_without_stale_flags(text, charm_path, fix) for text in section.warnings)
    return replace(section, details=details, warnings=list(filter(None, warnings)))


def _restated(text: str, healed: Collection[str], now: str) -> str:
    return _STILL_RED.sub(lambda m: f"{m['command']} {now}" if m["env"] in healed else m[0], text)


def _without_stale_flags(warning: str, charm_path: str, fix: Fix) -> str:
    """Drop the flags that no longer hold from a warning, and the warning with its last flag."""
    heading, *flags = warning.split("\n> - ")
    kept = [flag for flag in flags if holds(flag, charm_path, fix)]
    return "\n> - ".join([heading, *kept]) if kept or not flags else ""
