"""What people have told parrot: by closing a fix PR, or in a comment that starts with /parrot."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from parrot._delivery.forge import Forge, Json
from parrot._delivery.pull_text import Offer, standing_offer
from parrot._report.names import digest, findings
from parrot._report.result import Result

_FENCED = re.compile(r"(?ms)^ {0,3}(`{3,}|~{3,}).*?(?:^ {0,3}\1|\Z)")
_COMMAND = re.compile(r"(?im)^ {0,3}/parrot(?:[:,]|(?=\s))")
_SKIP = re.compile(r"(?i)skip(\W+(it|this|one|pr|for|now|please|thanks))*\W*")
_MOST_PULLS_READ = 3
_LONGEST_GUIDANCE = 4000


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
        """Return whether the refused fix was for the failure with these findings."""
        if self.has_all_findings:
            return self.findings.issuperset(findings)
        return not self.findings.isdisjoint(findings)


@dataclass(frozen=True)
class Feedback:
    """All that maintainers have said about one branch's fixes."""

    skipped_by: str = ""
    """The person who said `/parrot skip`, unless guidance has followed."""
    guidance: tuple[str, ...] = ()
    """The texts of the `/parrot` comments, oldest first."""
    digest: str = ""
    """The digest of the latest guidance, or an empty string if there is none."""
    refusals: tuple[Refusal, ...] = ()
    """The refused fixes, newest first."""

    def refusal_of(self, key: str, findings: Sequence[str]) -> Refusal | None:
        """Return the newest refusal of a failure's fix, even if guidance has followed it."""
        matching = (each for each in self.refusals if each.key == key and each.covers(findings))
        return next(matching, None)


def veto(feedback: Feedback, result: Result) -> str:
    """Return why a person does not want a failure healed, or an empty string."""
    if feedback.skipped_by:
        return f"{feedback.skipped_by} said `/parrot skip`. Later /parrot guidance undoes that."
    refusal = feedback.refusal_of(result.name.key, findings(result.diagnostics))
    if refusal and feedback.digest in ("", refusal.guidance):
        return (
            f"The fix for this failure, pull request {refusal.pull}, was closed. Reopen it, or "
            "comment on it with /parrot and your guidance, and rerun the job."
        )
    return ""


def read_feedback(forge: Forge, source: int | None, fix_pulls: Sequence[Json]) -> Feedback:
    """Read the feedback on the PR `source` and on its branch's fix PRs, which come newest first."""
    numbers, refusals = [], []
    for pull in fix_pulls:
        offer = standing_offer(pull)
        if offer and _counts(forge, pull, offer, source):
            numbers.append(pull["number"])
            if pull["state"] == "closed":
                refusals += _refusals(pull["number"], offer)
    places = filter(None, [source, *numbers[:_MOST_PULLS_READ]])
    comments = (each for number in places for each in forge.pages(f"issues/{number}/comments"))
    skipped_by, guidance, latest = "", [], ""
    for comment in sorted(comments, key=lambda comment: comment["id"]):
        text = command_in(comment.get("body") or "")
        if not text or not forge.can_write(comment):
            continue
        if not _SKIP.fullmatch(text.splitlines()[0]):
            skipped_by, latest = "", digest(str(comment["id"]), text)
            guidance.append(text[:_LONGEST_GUIDANCE])
        elif source:  # a branch with no PR would stay skipped for ever
            skipped_by = comment["user"]["login"]
    return Feedback(skipped_by, tuple(guidance), latest, tuple(refusals))


def command_in(body: str) -> str:
    """Return what follows `/parrot` at the start of a line that is neither quoted nor code."""
    if body.startswith("<!-- parrot"):  # its own comments quote logs
        return ""
    found = _COMMAND.search(_FENCED.sub(lambda block: "`" * len(block[0]), body))
    return body[found.end() :].replace("\r\n", "\n").strip() if found else ""


def _counts(forge: Forge, pull: Json, offer: Offer, source: int | None) -> bool:
    """Return whether a fix PR is unmerged, is for this source PR, and has a trusted author."""
    if pull.get("merged_at") or (source and offer.source not in (source, None)):
        return False
    # Anyone may open a PR between two branches of a public repository, and write its body.
    return forge.is_own(pull) or forge.can_write(pull)


def _refusals(number: int, offer: Offer) -> list[Refusal]:
    return [
        Refusal(number, key, fix.findings, fix.has_all_findings, fix.guidance)
        for key, fix in offer.checks.items()
    ]
