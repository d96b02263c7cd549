"""What people have told parrot: by closing a fix PR, or in a comment that starts with /parrot."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from parrot._delivery.forges.forge import Forge, Json
from parrot._delivery.forges.pull_text import WITHDRAWN
from parrot._delivery.ledger import Entry
from parrot._report.names import digest

_OFFER = re.compile(r"(?m)^<!-- parrot-offer (\{.*\}) -->\s*$")
_FENCED = re.compile(r"(?ms)^ {0,3}(`{3,}|~{3,}).*?(?:^ {0,3}\1|\Z)")
_COMMAND = re.compile(r"(?im)^ {0,3}/parrot(?:[:,]|(?=\s))")
_SKIP = re.compile(r"(?i)skip(\W+(it|this|one|pr|for|now|please|thanks))*\W*")
_RULE = re.compile(r"[\w-]{1,80}")
_MOST_RULES = 20
_MOST_CHECKS, _MOST_FINDINGS, _ROOM_FOR_FINDINGS = 80, 100, 600
_PULLS_HEARD, _LONGEST_GUIDANCE = 3, 4000


@dataclass(frozen=True)
class Refusal:
    """One check's fix, in a fix PR that a person closed."""

    pull: int
    key: str
    findings: frozenset[str]
    has_all_findings: bool
    guidance: str
    """The digest of the guidance under which the fix was made."""

    def covers(self, findings: Iterable[str]) -> bool:
        if self.has_all_findings:
            return self.findings.issuperset(findings)
        return not self.findings.isdisjoint(findings)


@dataclass(frozen=True)
class Feedback:
    skipped_by: str = ""
    guidance: tuple[str, ...] = ()
    """Oldest first."""
    digest: str = ""
    """Of the latest guidance. Empty if there is none."""
    refusals: tuple[Refusal, ...] = ()
    """Newest first."""

    def refusal_of(self, key: str, findings: Sequence[str]) -> Refusal | None:
        """Whether or not guidance has since asked for a new attempt."""
        return next((r for r in self.refusals if r.key == key and r.covers(findings)), None)

    def standing_refusal_of(self, key: str, findings: Sequence[str]) -> Refusal | None:
        refusal = self.refusal_of(key, findings)
        return refusal if refusal and self.digest in ("", refusal.guidance) else None


def offer_marker(entries: Sequence[Entry], commits: Sequence[str], source: int | None) -> str:
    """A line of a fix PR, from which a later run learns what was refused, and whose work."""
    entries, commits = entries[:_MOST_CHECKS], commits[:_MOST_CHECKS]
    most = min(_MOST_FINDINGS, max(1, _ROOM_FOR_FINDINGS // max(1, len(entries))))
    named = (rule for entry in entries for rule in entry.rules if _RULE.fullmatch(rule))
    rules = list(dict.fromkeys(named))[:_MOST_RULES]
    checks = {
        entry.name.key: {
            "findings": entry.findings[:most],
            "all": len(entry.findings) <= most,
            "guidance": entry.recollection.guidance,
            "llm": entry.by_llm,
        }
        for entry in entries
    }
    data = {"source": source, "commits": [sha[:12] for sha in commits], "checks": checks}
    text = json.dumps(data | {"rules": rules}, separators=(",", ":"))
    return f"<!-- parrot-offer {text} -->"


def offer_of(pull: Json) -> Mapping:
    """Empty for a PR that parrot has withdrawn, or that is not its own."""
    body = pull.get("body") or ""
    return {} if body.rstrip().endswith(WITHDRAWN) else offer_in(body)


def offer_in(body: str) -> Mapping:
    with suppress(IndexError, ValueError):
        return json.loads(_OFFER.findall(body)[-1])
    return {}


def read_wishes(forge: Forge, source: int | None, fix_pulls: Sequence[Json]) -> Feedback:
    """`source` is the PR that is being healed, and `fix_pulls` are its branch's, newest first."""
    # Anyone may open a PR between two branches of a public repository, and write its body.
    own = [
        pull
        for pull in fix_pulls
        if not pull.get("merged_at")
        and offer_of(pull)
        and (source is None or offer_of(pull).get("source") in (source, None))
        and (forge.is_own(pull) or forge.can_write(pull))
    ]
    refusals = tuple(each for pull in own if pull["state"] == "closed" for each in _refusals(pull))
    places = [*filter(None, [source]), *(pull["number"] for pull in own[:_PULLS_HEARD])]
    comments = (each for number in places for each in forge.pages(f"issues/{number}/comments"))
    skipped_by, guidance, latest = "", [], ""
    for comment in sorted(comments, key=lambda comment: comment["id"]):
        if not (text := command_in(comment.get("body") or "")) or not forge.can_write(comment):
            continue
        if not _SKIP.fullmatch(text.splitlines()[0]):
            skipped_by, latest = "", digest(str(comment["id"]), text)
            guidance.append(text[:_LONGEST_GUIDANCE])
        elif source:  # a branch with no PR would stay skipped for ever
            skipped_by = comment["user"]["login"]
    return Feedback(skipped_by, tuple(guidance), latest, refusals)


def command_in(body: str) -> str:
    """What follows `/parrot` at the start of a line that is neither quoted nor code."""
    if body.startswith("<!-- parrot"):  # its own comments quote logs
        return ""
    found = _COMMAND.search(_FENCED.sub(lambda block: "`" * len(block[0]), body))
    return body[found.end() :].replace("\r\n", "\n").strip() if found else ""


def _refusals(pull: Json) -> Iterator[Refusal]:
    with suppress(KeyError, TypeError, AttributeError):  # someone has edited the body
        for key, check in offer_of(pull)["checks"].items():
            found = frozenset(check["findings"])
            yield Refusal(pull["number"], key, found, check["all"], check["guidance"])
