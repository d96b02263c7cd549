"""Write parrot's part of a pull request's title and body, and read its hidden markers.

A body can have three markers, each an HTML comment:

- `parrot-offer` says which fixes the PR holds, so that a later run knows what a person refused.
- `parrot-seal` ends parrot's text. It has that text's length and digest and the title's digest, so
  that parrot replaces only what nobody else has edited.
- `parrot-withdrawn` ends the body of a PR that parrot closed itself.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from parrot._delivery.forge import DeliveryError, Forge, Json
from parrot._delivery.ledger import Entry
from parrot._report.names import digest

WITHDRAWN = "<!-- parrot-withdrawn -->"
_SEAL = re.compile(r"\n<!-- parrot-seal (\d{1,6}) (\w+) (\w+) -->")
_OFFER = re.compile(r"(?m)^<!-- parrot-offer (\{.*\}) -->\s*$")
_RULE_NAME = re.compile(r"[\w-]{1,80}")
_LONGEST_BODY = 65_000
_MOST_RULES = 20
_MOST_CHECKS = 80
_MOST_FINDINGS_OF_A_CHECK = 100
_MOST_FINDINGS = 600
_ALREADY_EXISTS = (409, 422)


@dataclass(frozen=True)
class OfferedFix:
    """What the offer marker says about the fix for one check."""

    findings: frozenset[str]
    has_all_findings: bool
    """False if the check had more findings than the marker has room for."""
    guidance: str
    """The digest of the guidance under which the fix was made."""
    by_llm: bool


@dataclass(frozen=True)
class Offer:
    """The contents of a fix PR's offer marker."""

    source: int | None
    """The number of the PR that the fixes are for."""
    commits: tuple[str, ...]
    """The first 12 digits of each of parrot's commits."""
    checks: Mapping[str, OfferedFix]
    """The fixes, by the keys of their checks."""
    rules: tuple[str, ...]


def offer_marker(entries: Sequence[Entry], commits: Sequence[str], source: int | None) -> str:
    """Return the offer marker for a PR with the fixes of these entries."""
    entries, commits = entries[:_MOST_CHECKS], commits[:_MOST_CHECKS]
    most = min(_MOST_FINDINGS_OF_A_CHECK, _MOST_FINDINGS // max(1, len(entries)))
    rules = (rule for entry in entries for rule in entry.rules if _RULE_NAME.fullmatch(rule))
    data = {
        "source": source,
        "commits": [sha[:12] for sha in commits],
        "checks": {
            entry.name.key: {
                "findings": entry.findings[:most],
                "all": len(entry.findings) <= most,
                "guidance": entry.prior_attempt.guidance,
                "llm": entry.by_llm,
            }
            for entry in entries
        },
        "rules": list(dict.fromkeys(rules))[:_MOST_RULES],
    }
    return f"<!-- parrot-offer {json.dumps(data, separators=(',', ':'))} -->"


def read_offer(pull: Json) -> Offer | None:
    """Return a PR's offer marker, or None if it has none or someone has broken it."""
    try:
        data = json.loads(_OFFER.findall(pull.get("body") or "")[-1])
        checks = {
            key: OfferedFix(
                frozenset(check["findings"]), check["all"], check["guidance"], bool(check["llm"])
            )
            for key, check in data["checks"].items()
        }
        source = None if data["source"] is None else int(data["source"])
        return Offer(source, tuple(data["commits"]), checks, tuple(map(str, data["rules"])))
    except (LookupError, ValueError, TypeError, AttributeError, OverflowError, RecursionError):
        return None


def standing_offer(pull: Json) -> Offer | None:
    """Return a PR's offer marker, unless parrot has withdrawn the PR."""
    return None if is_withdrawn(pull) else read_offer(pull)


def is_withdrawn(pull: Json) -> bool:
    """Return whether parrot closed a PR itself, in which case nobody has refused it."""
    return (pull.get("body") or "").rstrip().endswith(WITHDRAWN)


def close_as_withdrawn(forge: Forge, pull: Json, why: str = "") -> None:
    """Close a PR, and mark it as closed by parrot."""
    remark = f"\n\n**Parrot closed this: {why}.**" if why else ""
    body = f"{pull.get('body') or ''}{remark}\n{WITHDRAWN}"
    forge.call("PATCH", f"pulls/{pull['number']}", {"state": "closed", "body": body})


def open_or_update_pull(forge: Forge, branch: str, base: str, title: str, body: str) -> str:
    """See that a branch has an open PR with this text, and return its URL."""

    def once() -> Json:
        existing = forge.pulls(branch)
        if existing:
            return update_pull(forge, existing[0], title, body)
        fields = {**_merged_text({}, title, body), "head": branch, "base": base}
        try:
            return forge.call("POST", "pulls", fields)
        except DeliveryError as error:
            existing = forge.pulls(branch) if error.status in _ALREADY_EXISTS else []
            if existing:  # another job has just opened it
                return existing[0]
            raise forge.why_no_pull(error) from None

    return forge.retrying(lambda: once()["html_url"])


def update_pull(forge: Forge, pull: Json, title: str, body: str) -> Json:
    """Replace parrot's text in a PR, and keep what others have written. Return the PR."""
    fields = _merged_text(pull, title, body)
    if all(pull.get(name) == value for name, value in fields.items()):
        return pull
    return forge.call("PATCH", f"pulls/{pull['number']}", fields)


def _merged_text(pull: Json, title: str, body: str) -> dict[str, str]:
    """Return the title and the body to give a PR. `pull` is empty for one that is yet to open."""
    body = body.replace("\r\n", "\n").strip()
    sealed = f"{body}\n<!-- parrot-seal {len(body)} {digest(body)} {digest(title)} -->"
    old = (pull.get("body") or "").replace("\r\n", "\n").replace(f"\n{WITHDRAWN}", "")
    seals = list(_SEAL.finditer(old))
    new = f"{old}\n\n{sealed}".lstrip()
    if seals:
        seal = seals[-1]
        start = max(seal.start() - int(seal[1]), 0)
        if digest(old[start : seal.start()]) == seal[2]:
            new = old[:start] + sealed + old[seal.end() :]
    if old and len(new) > _LONGEST_BODY:  # the comment on the source PR is still kept up to date
        new = old
    old_title = pull.get("title") or ""
    is_own_title = not old_title or any(seal[3] == digest(old_title) for seal in seals)
    return {"title": title if is_own_title else old_title, "body": new}
