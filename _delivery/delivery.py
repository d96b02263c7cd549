"""Put the results of one job on the forge: its fixes, and its rows of the comment."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from parrot._base.console import say
from parrot._base.redact import Redactor
from parrot._base.settings import Deliver
from parrot._delivery.branch_state import BranchState, HeadMoved
from parrot._delivery.entries import entry_for, gone
from parrot._delivery.feedback import Feedback
from parrot._delivery.forges.forge import DeliveryError, is_locked
from parrot._delivery.forms.pr import DoesNotFit, Verify, push_fixes
from parrot._delivery.forms.suggest import NotSuggestible, suggest
from parrot._delivery.ledger import Entry, Section, State
from parrot._delivery.merged import close_if_merged, close_reaimed_pulls
from parrot._delivery.stack import Stack
from parrot._report import markdown
from parrot._report.markup import plain_code, prose, titled
from parrot._report.names import CheckName, findings
from parrot._report.result import Fault, Result, main_url
from parrot._workspace.change import Fix
from parrot._workspace.fix import applied, difference, rebased, to_patch

UNKNOWN_CHECK = CheckName(".", "unknown charm", "lint", "unknown check")
"""Stands in the comment for refused results that do not say which check they are for."""


def veto(feedback: Feedback, result: Result) -> str:
    """Why a person does not want this failure healed, if one does not."""
    if feedback.skipped_by:
        return f"{feedback.skipped_by} said `/parrot skip`. Later /parrot guidance undoes that."
    if refusal := feedback.standing_refusal_of(result.name.key, findings(result.diagnostics)):
        return (
            f"The fix for this failure, pull request {refusal.pull}, was closed. Reopen it, or "
            "comment on it with /parrot and your guidance, and rerun the job."
        )
    return ""


class Delivery:
    def __init__(
        self,
        branch_state: BranchState,
        results: Sequence[Result],
        form: Deliver,
        redact: Redactor,
        refused: Mapping[CheckName, str] | None = None,
    ) -> None:
        """Each fix is to the target's head, on top of the earlier ones of its charm.

        `refused` has the reason for each red check whose result could not be accepted.
        """
        self._refused = refused or {}
        self._branch_state, self._form, self._redact = branch_state, form, redact
        self._results = {result.name.key: result for result in results}
        self._stack: Stack | None = None
        self._is_skipped = self._is_posted = False

    @property
    def results(self) -> list[Result]:
        """They gain the URL of their fix, or the reason why there is none."""
        return list(self._results.values())

    def send(self, verify: Verify | None = None, *, all_or_nothing: bool = False) -> None:
        """Raises DeliveryError if any part failed, after doing the parts that it could.

        With `all_or_nothing`, it raises DoesNotFit before anything is sent.
        """
        branch_state, problem = self._branch_state, None
        close_reaimed_pulls(branch_state)
        branch_state.require_a_reader()
        self._heed_people()
        offered = [result for result in self.results if self._is_offered(result)]
        if offered and (self._form is Deliver.SUGGEST or branch_state.target.fork):
            offered = self._suggest(offered)
        if offered and not branch_state.target.fork:
            try:
                self._open_pull_request(offered, verify, all_or_nothing=all_or_nothing)
            except DeliveryError as error:
                if isinstance(error, DoesNotFit) or (
                    isinstance(error, HeadMoved) and branch_state.source
                ):
                    raise
                problem = error
                self._note(offered, f"This fix is in no fix PR: {error}.")
        if offered:  # which may have taken minutes
            branch_state.require_a_reader()
        try:
            self._link_to_the_base()
            self._post(withdraws=not problem and not branch_state.is_overtaken)
        except DeliveryError as error:
            if branch_state.target.fork and not is_locked(str(error)):
                remedy = "run `parrot publish` from workflow_run to serve forks"
                raise DeliveryError(
                    f"the PR is from a fork, whose token cannot write; {remedy}"
                ) from error
            reviews = (result.review_url for result in self.results if result.review_url)
            if not problem and (url := main_url(self.results) or next(reviews, None)):
                raise DeliveryError(f"the fix is in {url}, but {error}", error.status) from None
            raise problem or error from None
        if problem:
            raise problem

    def amend(self, results: Sequence[Result]) -> None:
        """Bring the texts up to date with a later state of the results."""
        self._results |= {result.name.key: result for result in results}
        if self._is_posted and self._branch_state.head_now() == self._branch_state.target.head:
            self._branch_state.record(self._entries(self._branch_state.entries()))
            self._branch_state.show(create=False)

    def _update(self, result: Result) -> None:
        self._results[result.name.key] = result

    def _note(self, results: Sequence[Result], text: str) -> None:
        say(text := self._redact(text))
        for result in results:
            self._update(self._results[result.name.key].noting(text))

    def _is_offered(self, result: Result) -> bool:
        return result.has_a_fix_for_the_head and not result.left_alone

    def _heed_people(self) -> None:
        """Healing has asked too, but it may have had no token, and people may have spoken since."""
        red = [result for result in self.results if not result.is_green]
        if not red:
            return
        feedback = self._branch_state.feedback(self._branch_state.fix_pulls("open", "closed"))
        self._is_skipped = bool(feedback.skipped_by)
        for result in red:
            # Guidance asks for a new attempt, and a fix that was made without it is not one.
            heard = feedback if result.guidance == feedback.digest else replace(feedback, digest="")
            if why := veto(heard, result):
                say(f"{result.name} is left alone: {why}")
                self._update(replace(result, left_alone=why))

    def _suggest(self, offered: list[Result]) -> list[Result]:
        """Returns those that still need a fix PR."""
        branch_state = self._branch_state
        sections = {r.name: markdown.for_the_pull(r, self._redact) for r in offered}
        try:
            fix = self._as_one(offered)
            url = suggest(branch_state.forge, branch_state.target, fix, sections, self._redact)
        except NotSuggestible as why:
            self._note(offered, f"There are no suggestions, since {why}.")
            return [self._results[result.name.key] for result in offered]
        for result in offered:
            self._update(replace(result, review_url=url))
        return []

    def _as_one(self, results: Sequence[Result]) -> Fix:
        repo, head = self._branch_state.remote.repo, self._branch_state.target.head
        tree = self._branch_state.remote.fetch(head)
        for result in results:
            remaining, conflicts = rebased(repo, result.fix, tree)
            if conflicts:
                raise NotSuggestible(f"two fixes edit the same lines of {conflicts[0]}")
            tree = applied(repo, remaining, tree)
        if not (fix := difference(repo, head, tree)):
            raise NotSuggestible("the fix branch has the fix")
        return fix

    def _open_pull_request(
        self, offered: list[Result], verify: Verify | None, *, all_or_nothing: bool
    ) -> None:
        branch_state = self._branch_state
        self._require_an_unmerged_branch()
        stack, misfits = push_fixes(
            branch_state, offered, self._needless(offered), verify, all_or_nothing=all_or_nothing
        )
        for key, why in misfits.items():
            self._note(
                [self._results[key]],
                f"The fix for {self._results[key].name} is not in the fix PR: {why}. "
                "Merge that PR, and this check is healed again; or apply this patch in its place.",
            )
        fixed = [result for result in offered if result.name.key not in misfits]
        if not fixed or stack.is_empty:
            return
        self._stack = stack
        if verify:
            fixed = [replace(result, verified_tree=stack.tree) for result in fixed]
        known = branch_state.entries()
        # With a stand-in for the URL, which says that these are fixed.
        drafts = [self._entry(replace(result, pr_url="-"), known)[0] for result in fixed]
        text = branch_state.describe(stack, known | {entry.name.key: entry for entry in drafts})
        url = branch_state.forge.upsert_pull(
            branch_state.target.fix_branch, branch_state.target.branch, **text
        )
        self._require_an_unmerged_branch()  # the job for a merge may have looked a moment too soon
        for result in fixed:
            self._update(replace(result, pr_url=url))

    def _require_an_unmerged_branch(self) -> None:
        if close_if_merged(self._branch_state):
            branch = self._branch_state.target.branch
            raise DeliveryError(f"the pull request of {branch} has been merged or closed")

    def _needless(self, offered: Sequence[Result]) -> list[str]:
        """The keys of the checks whose earlier commits must go. A crash says nothing about one."""
        wanted = {result.name.key for result in offered}
        return [key for key, each in self._results.items() if key not in wanted and not each.crash]

    def _link_to_the_base(self) -> None:
        """Another PR's run, or the base's own, may have opened the fix for it."""
        branch_state = self._branch_state
        for result in self.results:
            if result.fault in (Fault.BASE, Fault.BOTH) and not result.base_pr_url:
                for pull in branch_state.forge.pulls(branch_state.target.base_at("").fix_branch):
                    if f'"{result.name.key}"' in (pull.get("body") or ""):
                        self._update(replace(result, base_pr_url=pull["html_url"]))

    def _post(self, *, withdraws: bool) -> None:
        branch_state, results = self._branch_state, self.results
        known = branch_state.entries()
        orphans = [] if branch_state.is_overtaken else branch_state.orphans(known)
        entries = [
            *self._entries(known),
            *((gone(each, branch_state.target.head), ()) for each in orphans),
            *self._refusals(known),
        ]
        branch_state.record(entries)
        done = []
        if withdraws and not self._is_skipped:
            if known and not any(r.pr_url and self._is_offered(r) for r in results):
                done += branch_state.withdraw([*self._needless(()), *(e.name.key for e in orphans)])
        is_red = bool(self._refused) or not all(result.is_green for result in results)
        is_news = is_red and not self._is_skipped
        if entries:
            branch_state.show(create=is_news)
        self._is_posted = True
        if is_news and not branch_state.comment and branch_state.shows_comments:
            done.append(
                "this forge has no commit comments, so the report is only in the output folder"
            )
        say("\n".join(done))
        if is_news and not known:
            with suppress(DeliveryError):  # which can wait for the next branch
                branch_state.ledger.forget_vanished_branches()

    def _refusals(self, known: dict[str, Entry]) -> list[tuple[Entry, Fix]]:
        """Return a row for each refused result. A fix that this commit already has stays."""
        branch_state, head, entries = self._branch_state, self._branch_state.target.head, []
        unknown = known.get(UNKNOWN_CHECK.key)
        if unknown and unknown.place and UNKNOWN_CHECK not in self._refused:
            # No result will ever replace this row, so it is taken out of the comment.
            entries.append((Entry(UNKNOWN_CHECK, head, State.GREEN, time.time()), ()))
        for name, why in self._refused.items():
            earlier = known.get(name.key) or Entry(name, "", State.RED, 0)
            if earlier.head == head and earlier.state in (State.FIXED, State.OFFERED):
                continue
            section = Section(
                f"Parrot refused the result of {plain_code(str(name))}",
                "not fixed: its result was refused",
                details=[titled("Why it was refused", prose([self._redact(why)]))],
            )
            entry = Entry(name, head, State.RED, time.time(), branch_state.place, section)
            entry = replace(entry, recollection=earlier.recollection)
            entries.append((entry, branch_state.ledger.fix_of(name.key)))
        return entries

    def _entries(self, known: dict[str, Entry]) -> list[tuple[Entry, Fix]]:
        """A check that has never been red gets no row."""
        return [
            self._entry(result, known)
            for result in self.results
            if not result.is_green
            or (result.name.key in known and known[result.name.key].state is not State.GREEN)
        ]

    def _entry(self, result: Result, known: dict[str, Entry]) -> tuple[Entry, Fix]:
        branch_state, key = self._branch_state, result.name.key
        patch = b"" if result.left_alone else to_patch(branch_state.remote.repo, result.whole_fix)
        own_commits = [layer.key for layer in self._stack.layers] if self._stack else []
        earlier = known.get(key)
        entry = entry_for(result, earlier, patch, self._redact)
        entry = replace(
            entry,
            head=branch_state.target.head,
            place=branch_state.place or (earlier.place if earlier else ""),
            has_commit=key in own_commits,
        )
        if result.is_worth_remembering:
            return entry, result.fix
        return entry, branch_state.ledger.fix_of(key) if entry.recollection.rules else ()
