"""All that parrot keeps on the forge for one source branch, which its jobs share.

A forge cannot edit a text only if nobody else has. So no job edits the comment or the fix PR's
body: it writes its own entry in the ledger, renders both from all entries, and does so again until
nothing has changed meanwhile. Whoever writes last has then seen everything.
"""

import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from parrot._base.console import say
from parrot._base.settings import Signing
from parrot._delivery.comment import Comment, carried_by
from parrot._delivery.commits import Committer
from parrot._delivery.context import Target
from parrot._delivery.feedback import Feedback, offer_marker, offer_of, read_wishes
from parrot._delivery.forges.forge import DeliveryError, Json
from parrot._delivery.forges.pull_text import WITHDRAWN, revised
from parrot._delivery.ledger import Entry, Ledger, State
from parrot._delivery.remote import PushRejected, Remote
from parrot._delivery.stack import Stack, read_stack
from parrot._report import overview
from parrot._report.markup import code
from parrot._report.names import CheckName
from parrot._workspace.change import Fix
from parrot._workspace.checkout import Checkout
from parrot._workspace.repo import Repo, borrowing_repo

MOST_RACES = 60
_MAY_NEED_ITS_COMMIT = (State.FIXED, State.WORKING, State.STOPPED)


class HeadMoved(DeliveryError):
    pass


class BranchState:
    def __init__(
        self,
        remote: Remote,
        target: Target,
        scratch: Path,
        signing: Signing,
        *,
        comments: bool = True,
    ) -> None:
        """`scratch` is a new folder. A board with no comments has only its fix PR."""
        self.remote, self.target = remote, target
        self.forge = target.host.connect()
        self._scratch, self._signing, self.shows_comments = scratch, signing, comments
        self._unwritten: dict[str, Entry] = {}
        """This job's entries, if it could not write the ledger."""
        self.is_overtaken = False
        """The branch has no PR and has moved on, so this job may only comment on its commit."""

    def for_the_base(self, tip: str) -> "BranchState":
        """The comments that speak of its fix PR are those on the PRs that met the fault."""
        scratch = self._scratch.with_name("base-ledger")
        return BranchState(
            self.remote, self.target.base_at(tip), scratch, self._signing, comments=False
        )

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.remote.beside(self._scratch, self.target.head), self.target)

    @cached_property
    def source(self) -> int | None:
        """The open PR of the branch. A workflow may also run for a push to it."""
        target = self.target
        if target.pr or not target.branch or not self.shows_comments:
            return target.pr
        return next((pull["number"] for pull in self.forge.pulls(target.branch)), None)

    @cached_property
    def comment(self) -> Comment | None:
        if not self.shows_comments:
            return None
        head = self.target.head
        if number := self.source or (self.forge.merged_pull(head) or {}).get("number"):
            paths = f"issues/{number}/comments", "issues/comments"
            return Comment(self.forge, self.ledger, str(number), paths)
        paths = self.forge.commit_comments(head)
        return Comment(self.forge, self.ledger, head, paths) if paths else None

    @property
    def place(self) -> str:
        return self.comment.place if self.comment else ""

    @property
    def has_a_fix_branch(self) -> bool:
        return bool(self.target.branch) and not self.target.fork

    def head_now(self) -> str:
        target = self.target
        if target.fork:
            return self.forge.call("GET", f"pulls/{target.pr}")["head"]["sha"]
        return (self.remote.tip(target.branch) or "") if target.branch else target.head

    def require_current_head(self) -> None:
        if self.head_now() != self.target.head:
            self.is_overtaken = not self.source
            raise HeadMoved(
                f"the head of {self.target.branch} has moved on from {self.target.head[:12]}, so "
                "this result is dropped; the run for the newer commit replaces it"
            )

    def require_a_reader(self) -> None:
        """A PR's comment is about its newest commit. Any other commit has a comment of its own."""
        with suppress(HeadMoved) if not self.source else nullcontext():
            self.require_current_head()

    def fix_pulls(self, *states: str) -> list[Json]:
        """Newest first."""
        if not self.has_a_fix_branch:
            return []
        pulls = (p for state in states for p in self.forge.pulls(self.target.fix_branch, state))
        return sorted(pulls, key=lambda pull: -pull["number"])

    def feedback(self, pulls: Sequence[Json]) -> Feedback:
        return read_wishes(self.forge, self.source, pulls)

    def stack(self, pulls: Sequence[Json] = ()) -> Stack:
        """The fix branch. What the last of these PRs was closed or merged with no longer counts."""
        stack = read_stack(self.remote, self.target.fix_branch, self.target.head)
        if not pulls or pulls[0]["state"] == "open":
            return stack
        if pulls[0].get("merged_at") and pulls[0]["head"]["sha"] == stack.tip:
            return replace(stack, is_blocked=False)
        closed = offer_of(pulls[0]).get("commits", ())
        return stack.without([layer.key for layer in stack.layers if layer.sha[:12] in closed])

    def as_required(self, stack: Stack) -> Stack:
        """A commit that lacks a wanted signature or sign-off is made again, with all above it."""
        layers, is_remade = [], False
        for layer in stack.layers:
            is_remade |= self._signing.signature and not layer.is_signed
            is_remade |= self._signing.sign_off and not layer.is_signed_off
            layers.append(replace(layer, sha="") if is_remade else layer)
        return replace(stack, layers=tuple(layers))

    def push(self, stack: Stack) -> None:
        """Raises PushRejected if the branch is no longer where the stack was read."""
        staging = f"{self.ledger.prefix}signing-"
        tip = Committer(self.remote, self.forge, self._signing, staging).commit(stack)
        self.remote.push(tip, f"refs/heads/{self.target.fix_branch}", replacing=stack.tip)

    def entries(self) -> dict[str, Entry]:
        """By the keys of their checks."""
        return self._with_the_unwritten(self.ledger.read(), self._first_listing)

    @cached_property
    def _first_listing(self) -> list[Json]:
        return self._own()

    def orphans(self, entries: dict[str, Entry]) -> list[Entry]:
        """Those that are still red, for a charm whose folder the head no longer has."""
        head = self.target.head
        stale = (e for e in entries.values() if e.state is not State.GREEN and e.head != head)
        return [
            entry
            for entry in stale
            if entry.name.charm_path != "."
            and not self.remote.repo.entries(self.remote.fetch(head), entry.name.charm_path)
        ]

    def _own(self) -> list[Json]:
        return self.comment.own() if self.comment else []

    def _with_the_unwritten(
        self, written: dict[str, Entry], own: Sequence[Json]
    ) -> dict[str, Entry]:
        others = [*carried_by(own), *self._unwritten.values()]
        by_age = sorted([*written.values(), *others], key=lambda entry: entry.time)
        return {entry.name.key: entry for entry in by_age}

    def record(self, entries: Sequence[tuple[Entry, Fix]]) -> None:
        """Each entry goes with the LLM's fix that a later run may try."""
        if not self.is_overtaken:
            with suppress(PushRejected):
                self.ledger.write(entries)
                return
            if not self._unwritten:
                say("warning: cannot push to refs/parrot/, so later runs will not reuse this work")
        self._unwritten |= {entry.name.key: entry for entry, _ in entries}

    def show(self, *, create: bool = True) -> None:
        """Bring the comment and the fix PR's body up to date."""
        seen = self._shared_state()
        for _ in range(MOST_RACES):
            self._render(*seen, create=create)
            seen, before = self._shared_state(), seen
            if seen == before:
                return

    def _shared_state(self) -> tuple[dict[str, Entry], Stack | None]:
        has_a_say = self.has_a_fix_branch and not self.is_overtaken
        return self.ledger.read(), self.stack() if has_a_say else None

    def _render(
        self,
        written: dict[str, Entry],
        stack: Stack | None,
        *,
        create: bool,
    ) -> None:
        own = self._own()
        entries = self._with_the_unwritten(written, own)
        head = (self.head_now() if self.source else "") or self.target.head
        if stack and head != stack.head:  # this job is the last of an earlier push
            stack = read_stack(self.remote, self.target.fix_branch, head)
        url, fixed = "", []
        for pull in self.fix_pulls("open") if stack and not stack.is_empty else ():
            assert stack
            url, fixed = pull["html_url"], _fixed_by(stack, entries)
            if fixed:
                self.forge.edit_pull(pull, revised(pull, **self.describe(stack, entries)))
        here = [entry for entry in entries.values() if entry.place == self.place]
        if self.comment and here and (create or own):
            keys, fix = [entry.name.key for entry in fixed], stack.fix if stack and url else ()
            text = overview.comment(here, head, url, keys, fix, self.remote)
            carried = [entry for entry in here if written.get(entry.name.key) != entry]
            self.comment.write(text, carried, own)

    def describe(self, stack: Stack, entries: dict[str, Entry]) -> Json:
        """The title and the body of the fix PR."""
        fixed = _fixed_by(stack, entries)
        where = f" in #{self.source}" if self.source else f" on {code(self.target.branch)}"
        unreported = len(set(stack.keys) - {entry.name.key for entry in fixed})
        text = overview.pull_request(fixed, where, _apart(stack, fixed), unreported, stack.fix)
        marker = offer_marker(fixed, [layer.sha for layer in stack.layers], self.source)
        return {"title": overview.title(fixed), "body": f"{text}\n{marker}"}

    def withdraw(self, keys: Collection[str]) -> list[str]:
        """Take these checks' commits off the fix branch, and close its PR if none is needed.

        Returns a line for each thing that was done.
        """
        for _ in range(MOST_RACES):
            pulls = self.fix_pulls("open")
            if not pulls:
                return []
            try:
                return self._withdraw(keys, pulls[0])
            except PushRejected as rejection:
                if not rejection.lost_race:
                    raise
        return []

    def _withdraw(self, keys: Collection[str], pull: Json) -> list[str]:
        found, entries, url = self.stack(), self.entries(), pull["html_url"]
        if found.has_a_persons_commit:
            return [f"left {url} open: it holds a person's commit"]
        rest = found.without(keys)
        if rest.layers:
            if rest.is_pushed:
                return []
            self.push(rest)
            return [f"took a commit that is no longer needed out of {url}"]
        waiting = (entries.get(key) for key in found.outdated if key not in keys)
        if any(entry and entry.state in _MAY_NEED_ITS_COMMIT for entry in waiting):
            return []  # that check's own job replaces the branch, or closes the PR
        body = pull.get("body") or ""
        self.forge.edit_pull(pull, {"state": "closed", "body": f"{body}\n{WITHDRAWN}"})
        try:
            self.remote.push("", f"refs/heads/{self.target.fix_branch}", replacing=found.tip)
        except PushRejected as rejection:
            if rejection.lost_race and self.remote.tip(self.target.fix_branch):
                with suppress(DeliveryError):  # the job that has just pushed may have opened one
                    self.forge.call("PATCH", f"pulls/{pull['number']}", {"state": "open"})
                return []
        return [f"closed {url}, which is no longer needed"]


@contextmanager
def scratch_branch_state(
    checkout: Checkout, target: Target, signing: Signing
) -> Iterator[BranchState]:
    """For a command with no private copy. Nothing is fetched into the checkout."""
    with tempfile.TemporaryDirectory(prefix="parrot-board-") as folder:
        repo = borrowing_repo(Path(folder, "repo"), checkout, target.head)
        remote = Remote(repo, target.host, Repo(checkout.root))
        yield BranchState(remote, target, Path(folder, "ledger"), signing)


def _fixed_by(stack: Stack, entries: dict[str, Entry]) -> list[Entry]:
    """In the order of their commits, and then those that need none of their own."""
    own = [entries[key] for key in dict.fromkeys(stack.keys) if key in entries]
    riding = [
        entry
        for entry in entries.values()
        if entry.head == stack.head and entry.state is State.FIXED and not entry.has_commit
    ]
    listed = (entry for entry in (*own, *riding) if entry.in_the_pull.heading)
    return list({entry.name.key: entry for entry in listed}.values())


def _apart(stack: Stack, fixed: Sequence[Entry]) -> dict[CheckName, list[CheckName]]:
    """A commit that was verified on its own tree, or a later one, has met those before it."""
    by_key, apart = {entry.name.key: entry for entry in fixed}, {}
    for index, layer in enumerate(stack.layers):
        entry = by_key.get(layer.key)
        if entry and entry.verified_tree not in (later.tree for later in stack.layers[index:]):
            others = [by_key[x.key].name for x in stack.layers[:index] if x.key in by_key]
            if others:
                apart[entry.name] = others
    return apart
