"""What became of a repository's fix PRs, by rule and by month."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from itertools import islice
from typing import Any

from parrot._base.console import say
from parrot._delivery.context import FIX_BRANCH
from parrot._delivery.feedback import offer_in
from parrot._delivery.forges.forge import Forge, Json, head_repository
from parrot._delivery.forges.pull_text import WITHDRAWN

MOST_PULLS = 5000
_FEWEST_REFUSALS = 3
_AT_ONCE = timedelta(minutes=2)


class Fate(StrEnum):
    MERGED = "merged"
    CLOSED = "closed"
    """By a person, while it was still of use."""
    OVERTAKEN = "overtaken"
    """The check passed without it, or the PR that it was for ended first."""
    OPEN = "open"


@dataclass(frozen=True)
class FixPull:
    month: str
    fate: Fate
    rules: frozenset[str]
    by_llm: tuple[bool, ...]
    """For each check that it heals."""


def read_fix_pulls(forge: Forge) -> Iterator[FixPull]:
    listed = islice(forge.pages("pulls", state="all"), MOST_PULLS)
    pulls = {pull["number"]: pull for pull in listed}
    if len(pulls) == MOST_PULLS:
        say(
            f"warning: only the newest {MOST_PULLS:,} pull requests of {forge.repository} were read"
        )
    for pull in pulls.values():
        # Only someone who may push can make such a branch. A merged one may be gone by now.
        branch = pull["head"].get("label", "").rpartition(":")[2]
        is_a_fix = FIX_BRANCH.fullmatch(pull["head"]["ref"]) or FIX_BRANCH.fullmatch(branch)
        body = (pull.get("body") or "").replace("\r\n", "\n")
        if is_a_fix and head_repository(pull).lower() == forge.repository.lower():
            rules, by_llm = _from_the_marker(offer_in(body))
            if by_llm:
                fate = _fate(pull, body, pulls)
                yield FixPull(pull["created_at"][:7], fate, frozenset(rules), tuple(by_llm))


def _from_the_marker(offer: Mapping) -> tuple[list[str], list[bool]]:
    with suppress(KeyError, TypeError, AttributeError):  # as when someone has edited the body
        by_llm = [bool(check["llm"]) for check in offer["checks"].values()]
        return list(map(str, offer["rules"])), by_llm
    return [], []


def _fate(pull: Json, body: str, pulls: Mapping[int, Json]) -> Fate:
    if pull.get("merged_at"):
        return Fate.MERGED
    if pull["state"] == "open":
        return Fate.OPEN
    if body.rstrip().endswith(WITHDRAWN):
        return Fate.OVERTAKEN
    number = offer_in(body).get("source")
    source = pulls.get(number) if isinstance(number, int) else None
    if source and source.get("closed_at") and pull.get("closed_at"):
        ended, closed = (datetime.fromisoformat(each["closed_at"]) for each in (source, pull))
        if ended <= closed + _AT_ONCE:
            return Fate.OVERTAKEN
    return Fate.CLOSED


def add_up(pulls: Sequence[FixPull]) -> dict[str, Any]:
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
