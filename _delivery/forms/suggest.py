"""Post a fix as one review of inline suggestions, which GitHub takes only within the PR's diff."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from parrot._base.redact import Redactor
from parrot._base.text import longest_backtick_run
from parrot._delivery.context import Target
from parrot._delivery.forges.forge import DeliveryError, Forge, Json
from parrot._delivery.ledger import Section
from parrot._report import overview
from parrot._report.markup import plain_code
from parrot._report.names import CheckName, digest
from parrot._workspace.change import Change, Fix

_HUNK = re.compile(r"(?m)^@@ -\S+ \+(\d+)(?:,(\d+))? @@")
_MOST_SUGGESTIONS, _LONGEST = 50, 20_000


class NotSuggestible(Exception):
    """Says why, in words that follow "There are no suggestions, since"."""


@dataclass(frozen=True)
class Suggestion:
    path: str
    first: int
    last: int
    """Lines of the head's file, counted from 1."""
    old: str
    new: str

    def as_comment(self) -> Json:
        fence = "`" * max(3, longest_backtick_run(self.new) + 1)
        comment = {"path": self.path, "line": self.last, "side": "RIGHT"}
        if self.first < self.last:  # GitHub refuses a range of one line
            comment |= {"start_line": self.first, "start_side": "RIGHT"}
        return comment | {"body": f"{fence}suggestion\n{self.new}{fence}"}


def suggest(
    forge: Forge, target: Target, fix: Fix, sections: dict[CheckName, Section], redact: Redactor
) -> str:
    """Returns the URL of the review. The same suggestions are not posted twice."""
    if not forge.takes_suggestions:
        raise NotSuggestible("this forge has none")
    if not target.pr:
        raise NotSuggestible("this run is not for a pull request")
    files = forge.pages(f"pulls/{target.pr}/files")
    suggestions = suggestions_for(fix, {f["filename"]: f.get("patch") or "" for f in files})
    if any(redact(each.new) != each.new for each in suggestions):
        raise NotSuggestible("the lines that the fix edits may hold a secret")
    marker = f"<!-- parrot-suggestions {digest(*map(repr, suggestions))} -->"
    review = {
        "commit_id": target.head,
        "event": "COMMENT",
        "body": f"{marker}\n{_body(sections)}",
        "comments": [each.as_comment() for each in suggestions],
    }

    def once() -> str:
        for earlier in forge.pages(f"pulls/{target.pr}/reviews"):
            if (earlier.get("body") or "").startswith(marker) and forge.is_own(earlier):
                return earlier["html_url"]
        return forge.call("POST", f"pulls/{target.pr}/reviews", review)["html_url"]

    try:
        return forge.retrying(once)
    except DeliveryError as error:
        raise NotSuggestible(str(error)) from None


def _body(sections: dict[CheckName, Section]) -> str:
    names = ", ".join(plain_code(str(name)) for name in list(sections)[:20])
    advice = f"These suggestions fix {names}. Add all of them to one batch, and commit that."
    return "\n\n".join([*overview.warnings(list(sections.values()), 40_000), advice])


def suggestions_for(fix: Fix, patches: dict[str, str]) -> list[Suggestion]:
    """`patches` has the PR's diff of each file."""
    suggestions = []
    for change in fix:
        found = _HUNK.findall(patches.get(change.path, ""))
        hunks = [range(int(start), int(start) + int(size or 1)) for start, size in found]
        suggestions += _within(hunks, change)
    if len(suggestions) > _MOST_SUGGESTIONS or any(len(s.new) > _LONGEST for s in suggestions):
        raise NotSuggestible("the fix is too large for a review")
    return suggestions


def _within(hunks: Sequence[range], change: Change) -> list[Suggestion]:
    old, new = _lines(change)
    spans: list[tuple[int, int, int, int]] = []
    matcher = difflib.SequenceMatcher(None, old, new, autojunk=False)
    for kind, *span in matcher.get_opcodes() if hunks else [("outside", 0, 0, 0, 0)]:
        if kind == "equal":
            continue
        start, end, new_start, new_end = span
        ways = [(0, 0)]
        # A suggestion replaces at least one line, and one of only blank lines reads as a deletion.
        if start == end or (new_start < new_end and not "".join(new[new_start:new_end]).strip()):
            ways = [(1, 0), (0, 1)]
        fitting = (
            (start - above, end + below, new_start - above, new_end + below)
            for above, below in ways
            if any(start - above + 1 in hunk and end + below in hunk for hunk in hunks)
        )
        if not (chosen := next(fitting, None)):
            raise NotSuggestible(f"the fix edits lines of {change.path} outside this PR's diff")
        if spans and chosen[0] < spans[-1][1]:  # both took the one line between them
            earlier = spans.pop()
            chosen = (earlier[0], chosen[1], earlier[2], chosen[3])
        spans.append(chosen)
    return [
        Suggestion(change.path, start + 1, end, "".join(old[start:end]), "".join(new[first:last]))
        for start, end, first, last in spans
    ]


def _lines(change: Change) -> tuple[list[str], list[str]]:
    if not change.before or not change.after or change.before.mode != change.after.mode:
        raise NotSuggestible(f"the fix adds, removes or changes the mode of {change.path}")
    for file, text in ((change.before, change.old), (change.after, change.new)):
        if text.encode() != file.data or not text.endswith("\n") or re.search("[\r\0]", text):
            raise NotSuggestible(
                f"a suggestion would not keep the encoding or the line ends of {change.path}"
            )
    return re.findall(".*\n", change.old), re.findall(".*\n", change.new)
