"""Recognise the failures that come from how the runner is set up, and from no commit."""

import re
from pathlib import Path

from parrot._checks.checker import STALE_LOCK
from parrot._checks.confinement import DENIED, Confinement
from parrot._checks.lacks import what_is_lacking
from parrot._checks.log import Log
from parrot._gate.site import Site
from parrot._state.notes import Notes
from parrot.actions._locks import MIRROR_ADVICE, uses_a_mirror


def set_up_faults(log: Log, charm_path: Path, confinement: Confinement) -> list[str]:
    """Return a sentence for each thing that the check was denied, or that it lacks."""
    denials = [f"{DENIED}: {line}" for line in confinement.denials(log)[:3]]
    return [*denials, *what_is_lacking(log.output, charm_path)]


def fails_on_the_mirror(site: Site, notes: Notes) -> bool:
    """Return whether a lock check is red only because the runner has its own package mirror.

    No commit could pass such a check, so it is no branch's fault and no LLM can mend it. The
    author is told so in a note.
    """
    if not _is_about_the_lock(site.log):
        return False
    site.workspace.restore(site.checkpoint)
    is_mirrored = uses_a_mirror(site)
    if is_mirrored:
        notes.add(MIRROR_ADVICE)
    return is_mirrored


def reports_a_stale_lock(log: Log) -> bool:
    return any(each.code == STALE_LOCK for each in log.diagnostics)


def _is_about_the_lock(log: Log) -> bool:
    # A check may also rewrite the lock and fail for that, as a hook or `git diff` makes it.
    has_other_findings = bool(log.tests) or any(each.line for each in log.diagnostics)
    names_the_lock = bool(re.search(r"\buv[.-]lock\b", log.output))
    return reports_a_stale_lock(log) or (names_the_lock and not has_other_findings)
