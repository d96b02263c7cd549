"""Count what became of a repository's fix PRs, by rule and by month."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from itertools import islice
from typing import Any

from parrot._base.console import say
from parrot._delivery.forge import Forge, Json
from parrot._delivery.pull_text import is_withdrawn, read_offer
from parrot._delivery.target import FIX_BRANCH

_MOST_PULLS = 5000
_FEWEST_REFUSALS = 3
_AT_ONCE = timedelta(minutes=2)


class Fate(StrEnum):
    MERGED = "merged"
    CLOSED = "closed"
    """A person closed the PR while it was still of use."""
    OVERTAKEN = "overtaken"
    """The check passed without it, or the PR that it was for ended first."""
    OPEN = "open"


@dataclass(frozen=True)
class FixPull:
    month: str
    fate: Fate
    rules: frozenset[str]
    by_llm: tuple[bool, ...]
    """Whether an LLM made the fix, for each check that the PR heals."""


def read_fix_pulls(forge: Forge) -> Iterator[FixPull]:
    """Yield each fix PR among the repository's newest pull requests."""
    listed = islice(forge.pages("pulls", state="all"), _MOST_PULLS)
    pulls = {pull["number"]: pull for pull in listed}
    if len(pulls) == _MOST_PULLS:
        newest = f"the newest {_MOST_PULLS:,} pull requests of {forge.repository}"
        say(f"warning: only {newest} were read")
    for pull in pulls.values():
        offer = read_offer(pull)
        if offer and offer.checks and _is_from_a_fix_branch(forge, pull):
            fate = _fate(pull, pulls.get(offer.source))
            by_llm = tuple(fix.by_llm for fix in offer.checks.values())
            yield FixPull(pull["created_at"][:7], fate, frozenset(offer.rules), by_llm)


def _is_from_a_fix_branch(forge: Forge, pull: Json) -> bool:
    """Return whether a PR is from a fix branch, which only someone who may push can make."""
    # Once a merged branch is gone, Gitea has its name only in the label.
    names = pull["head"]["ref"], pull["head"].get("label", "").rpartition(":")[2]
    return any(map(FIX_BRANCH.fullmatch, names)) and forge.is_from_here(pull)


def _fate(pull: Json, source: Json | None) -> Fate:
    if pull.get("merged_at"):
        return Fate.MERGED
    if pull["state"] == "open":
        return Fate.OPEN
    if is_withdrawn(pull):
        return Fate.OVERTAKEN
    if source and source.get("closed_at") and pull.get("closed_at"):
        ended, closed = (datetime.fromisoformat(each["closed_at"]) for each in (source, pull))
        if ended <= closed + _AT_ONCE:
            return Fate.OVERTAKEN
    return Fate.CLOSED


def add_up(pulls: Sequence[FixPull]) -> dict[str, Any]:
    """Return the totals that `parrot rules stats --repo --json` prints."""
    fates: dict[str, Counter[Fate]] = defaultdict(Counter)
    months: dict[str, list[bool]] = defaultdict(list)
    for pull in pulls:
        months[pull.month] += pull.by_llm
        for rule in pull.rules:
            fates[rule][pull.fate] += 1
    rules = sorted(fates, key=lambda rule: (-fates[rule].total(), rule))
    return {
        "fix_prs": len(pulls),
        "rules": [
            {"rule": rule} | {fate.value: fates[rule][fate] for fate in Fate} for rule in rules
        ],
        "months": [
            {
                "month": month,
                "heals": len(by_llm),
                "share_without_llm": by_llm.count(False) / len(by_llm),
            }
            for month, by_llm in sorted(months.items())
        ],
        "refused": [rule for rule in rules if _is_refused(fates[rule])],
    }


def _is_refused(fates: Counter[Fate]) -> bool:
    return fates[Fate.CLOSED] >= _FEWEST_REFUSALS and fates[Fate.CLOSED] > fates[Fate.MERGED]
