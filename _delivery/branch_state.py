"""All that parrot keeps on the forge for one source branch, which its jobs share.

A forge cannot edit a text only if nobody else has. So no job edits the comment or the fix PR's
body in place. It writes its own entry in the ledger, renders both from all entries, and does so
again until nothing has changed meanwhile. Whoever writes last has then seen everything.
"""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from parrot._base.console import say
from parrot._base.errors import Outdated
from parrot._base.options import Signing
from parrot._delivery import pages
from parrot._delivery.comment import Comment, embedded_entries
from parrot._delivery.feedback import Feedback, read_feedback
from parrot._delivery.flakes import Flakes
from parrot._delivery.forge import DeliveryError, Json
from parrot._delivery.ledger import Entry, Ledger, State
from parrot._delivery.pull_text import offer_marker, standing_offer, update_pull
from parrot._delivery.remote import PushRejected, Remote
from parrot._delivery.stack import Committer, Stack, read_stack
from parrot._delivery.target import Target
from parrot._report.markup import code
from parrot._report.names import CheckName
from parrot._workspace.change import Fix
from parrot._workspace.checkout import Checkout
from parrot._workspace.repo import Repo, borrowing_repo

MOST_RACES = 60


class HeadMoved(DeliveryError, Outdated):
    """The source branch has a newer commit than the one that this job is for."""


class BranchState:
    """One job's view of a source branch's ledger, fix branch, fix PR and comment."""

    def __init__(
        self,
        remote: Remote,
        target: Target,
        scratch: Path,
        signing: Signing,
        *,
        comments: bool = True,
    ) -> None:
        """Keep the ledger's copy in `scratch`, a new folder. Only with `comments` is one posted."""
        self.remote, self.target, self.signing = remote, target, signing
        self.forge = target.host.connect()
        self.shows_comments = comments
        self.is_outdated = False
        """True if the branch has no PR and has moved on, so this job may only comment."""
        self._scratch = scratch
        self._unwritten: dict[str, Entry] = {}
        """This job's entries that it could not write to the ledger."""

    def for_the_base(self, tip: str) -> "BranchState":
        """Return the state of the base branch. Its fix PR gets no comment of its own."""
        scratch = self._scratch.with_name("base-ledger")
        target = self.target.base_at(tip)
        return BranchState(self.remote, target, scratch, self.signing, comments=False)

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.remote.beside(self._scratch, self.target.head), self.target)

    @cached_property
    def flakes(self) -> Flakes:
        return Flakes(self.remote.beside(self._scratch.with_name("flakes"), self.target.head))

    @cached_property
    def source(self) -> int | None:
        """The number of the branch's open PR, also if the workflow runs for a push."""
        target = self.target
        if target.pr or not target.branch or not self.shows_comments:
            return target.pr
        return next((pull["number"] for pull in self.forge.pulls(target.branch)), None)

    @cached_property
    def comment(self) -> Comment | None:
        """The comment on the open PR, else on the merged PR, else on the commit if that can be."""
        if not self.shows_comments:
            return None
        head = self.target.head
        number = self.source or (self.forge.merged_pull(head) or {}).get("number")
        if number:
            paths = f"issues/{number}/comments", "issues/comments"
            return Comment(self.forge, self.ledger, str(number), *paths)
        paths = self.forge.commit_comments(head)
        return Comment(self.forge, self.ledger, head, *paths) if paths else None

    @property
    def place(self) -> str:
        """The PR or the commit that has the comment, or an empty string if there is none."""
        return self.comment.place if self.comment else ""

    @property
    def has_a_fix_branch(self) -> bool:
        """True if a fix branch can exist, as it cannot for a fork or an old tag."""
        return bool(self.target.branch) and not self.target.fork

    def head_now(self) -> str:
        """Return the source branch's newest commit, or an empty string if it has been deleted."""
        target = self.target
        if target.fork:
            return self.forge.call("GET", f"pulls/{target.pr}")["head"]["sha"]
        return (self.remote.tip(target.branch) or "") if target.branch else target.head

    def is_current(self) -> bool:
        """Return whether this job's commit is still the source branch's newest."""
        return self.head_now() == self.target.head

    def require_current_head(self) -> None:
        """Raise `HeadMoved` if the source branch has a newer commit."""
        if not self.is_current():
            self.is_outdated = not self.source
            raise HeadMoved(
                f"the head of {self.target.branch} has moved on from {self.target.head[:12]}, so "
                "this result is dropped; the run for the newer commit replaces it"
            )

    def require_current_pr(self) -> None:
        """Raise `HeadMoved` only for a PR. Any other old commit still gets a comment of its own."""
        try:
            self.require_current_head()
        except HeadMoved:
            if self.source:
                raise

    def fix_pulls(self, *states: str) -> list[Json]:
        """Return the fix PRs in those states, newest first."""
        if not self.has_a_fix_branch:
            return []
        branch = self.target.fix_branch
        pulls = (pull for state in states for pull in self.forge.pulls(branch, state))
        return sorted(pulls, key=lambda pull: pull["number"], reverse=True)

    def feedback(self, pulls: Sequence[Json]) -> Feedback:
        """Return what people have said on the source PR and on these fix PRs."""
        return read_feedback(self.forge, self.source, pulls)

    def stack(self, pulls: Sequence[Json] = ()) -> Stack:
        """Return the fix branch, without the commits that the first of `pulls` was closed with."""
        stack = read_stack(self.remote, self.target.fix_branch, self.target.head)
        if not pulls or pulls[0]["state"] == "open":
            return stack
        if pulls[0].get("merged_at") and pulls[0]["head"]["sha"] == stack.tip:
            return replace(stack, is_blocked=False)
        offer = standing_offer(pulls[0])
        closed = offer.commits if offer else ()
        return stack.without([commit.key for commit in stack.commits if commit.sha[:12] in closed])

    def push(self, stack: Stack) -> None:
        """Push a stack. Raise `PushRejected` if the fix branch has moved since it was read."""
        tip = Committer(stack, self.remote, self.forge, self.signing).commit(self.ledger.prefix)
        self.remote.push(tip, f"refs/heads/{self.target.fix_branch}", replacing=stack.tip)

    def entries(self) -> dict[str, Entry]:
        """Return each check's newest entry, by its key."""
        return self._newest(self.ledger.read(), self._embedded_at_first)

    def record(self, entries: Sequence[tuple[Entry, Fix]]) -> None:
        """Write entries to the ledger, each with the LLM's fix that a later run may try.

        If that is not possible, `show` embeds them in the comment.
        """
        if not self.is_outdated:
            with suppress(PushRejected):
                self.ledger.write(entries)
                return
            if not self._unwritten:
                say("warning: cannot push to refs/parrot/, so later runs will not reuse this work")
        self._unwritten |= {entry.name.key: entry for entry, _ in entries}

    def show(self, *, create: bool = True) -> None:
        """Bring the fix PR's text and the comment up to date. `create` allows a new comment."""
        seen = self._read_shared_state()
        for _ in range(MOST_RACES):
            self._render(*seen, create=create)
            seen, before = self._read_shared_state(), seen
            if seen == before:
                return

    def describe(self, stack: Stack, entries: dict[str, Entry]) -> tuple[str, str]:
        """Return the title and the body of the fix PR."""
        fixed = _fixed_by(stack, entries)
        where = f" in #{self.source}" if self.source else f" on {code(self.target.branch)}"
        unreported = len(set(stack.keys) - {entry.name.key for entry in fixed})
        body = pages.pull_body(fixed, where, _verified_without(stack, fixed), unreported, stack.fix)
        marker = offer_marker(fixed, [commit.sha for commit in stack.commits], self.source)
        return pages.pull_title(fixed), f"{body}\n{marker}"

    @cached_property
    def _embedded_at_first(self) -> list[Entry]:
        """The entries in the comment when it was first read, which spares later requests."""
        return embedded_entries(self.comment.copies()) if self.comment else []

    def _newest(self, written: dict[str, Entry], embedded: Sequence[Entry]) -> dict[str, Entry]:
        entries = [*written.values(), *embedded, *self._unwritten.values()]
        return {entry.name.key: entry for entry in sorted(entries, key=lambda entry: entry.time)}

    def _read_shared_state(self) -> tuple[dict[str, Entry], Stack | None]:
        may_edit_the_pull = self.has_a_fix_branch and not self.is_outdated
        return self.ledger.read(), self.stack() if may_edit_the_pull else None

    def _render(self, written: dict[str, Entry], stack: Stack | None, *, create: bool) -> None:
        copies = self.comment.copies() if self.comment else []
        entries = self._newest(written, embedded_entries(copies))
        head = (self.head_now() if self.source else "") or self.target.head
        if stack and head != stack.head:  # this job is the last of an earlier push
            stack = read_stack(self.remote, self.target.fix_branch, head)
        url, fixed, fix = "", [], ()
        if stack and not stack.is_empty:
            for pull in self.fix_pulls("open"):
                url, fixed, fix = pull["html_url"], _fixed_by(stack, entries), stack.fix
                if fixed:
                    update_pull(self.forge, pull, *self.describe(stack, entries))
        shown = [entry for entry in entries.values() if entry.place == self.place]
        if self.comment and shown and (create or copies):
            base = self.target.base_branch
            text = pages.comment_text(shown, head, self.remote, url, fixed, fix, base)
            unwritten = [entry for entry in shown if written.get(entry.name.key) != entry]
            self.comment.write(text, unwritten, copies)


@contextmanager
def scratch_branch_state(
    checkout: Checkout, target: Target, signing: Signing
) -> Iterator[BranchState]:
    """Yield a `BranchState` that works in a temporary repository, and not in the checkout."""
    with tempfile.TemporaryDirectory(prefix="parrot-branch-") as folder:
        repo = borrowing_repo(Path(folder, "repo"), checkout, target.head)
        remote = Remote(repo, target.host, Repo(checkout.root))
        yield BranchState(remote, target, Path(folder, "ledger"), signing)


def _fixed_by(stack: Stack, entries: dict[str, Entry]) -> list[Entry]:
    """Return the entries that a stack heals: by their commits' order, then those with no commit."""
    with_a_commit = [entries[key] for key in stack.keys if key in entries]
    without_one = [
        entry
        for entry in entries.values()
        if entry.head == stack.head and entry.state is State.FIXED and not entry.has_commit
    ]
    described = (entry for entry in (*with_a_commit, *without_one) if entry.in_the_pull.heading)
    return list({entry.name.key: entry for entry in described}.values())


def _verified_without(stack: Stack, fixed: Sequence[Entry]) -> dict[CheckName, list[CheckName]]:
    """Return, for each check, the checks whose commits are below its own and were not tested."""
    by_key = {entry.name.key: entry for entry in fixed}
    untested = {}
    for index, commit in enumerate(stack.commits):
        entry = by_key.get(commit.key)
        earlier = [by_key[each.key].name for each in stack.commits[:index] if each.key in by_key]
        trees_with_those = [each.tree for each in stack.commits[index:]]
        if entry and earlier and entry.verified_tree not in trees_with_those:
            untested[entry.name] = earlier
    return untested
