"""Follow a rule's edits with the rules that mend what it leaves, so that one whole run does."""

from dataclasses import dataclass

from parrot._base.console import say
from parrot._base.errors import ParrotError
from parrot._checks.failure import Failure
from parrot._recovery.picker import RulePicker
from parrot._report.result import Attempt
from parrot._review.formatter_conflicts import refuse_contested_edits
from parrot._review.refused_edits import without_refused
from parrot._review.reviewer import Reviewer
from parrot._review.unrelated_edits import apply_match
from parrot._rules.library import Rule
from parrot._state.active_rules import Match, actions_of
from parrot._state.history import History
from parrot._workspace.checkpoints import Tree

_MOST_LINKS = 25
_NEED_A_WHOLE_RUN = {"retry", "keep_check_edits"}


@dataclass(frozen=True)
class Link:
    """One rule's part of a chain."""

    attempt: Attempt
    tree: Tree
    left: Failure
    """What the check's quick commands, or its failing tests, still report."""
    has_helped: bool
    """True if they show that the rule mended something."""


class RuleChain:
    """The work of one attempt by deterministic rules, which starts from the latest checkpoint."""

    def __init__(self, picker: RulePicker, reviewer: Reviewer, history: History) -> None:
        self._picker, self._reviewer, self._history = picker, reviewer, history
        self._workspace, self._look_ahead = reviewer.workspace, reviewer.look_ahead
        self._has_met_a_conflict = False

    def follow(self, attempt: Attempt, tree: Tree, failure: Failure) -> list[Link]:
        """Return the link for the attempt that made the tree, and those of the rules after it.

        There are none if all that the rules did was to undo each other.
        """
        look_ahead, links = self._look_ahead, [self._link(attempt, tree, failure)]
        is_seen = look_ahead.sees(failure.log) or look_ahead.is_of_tests(failure.log)
        if is_seen and not links[0].has_helped:
            return links
        while links[-1].left.log.red_commands and len(links) < _MOST_LINKS:
            link = self._next_link(links)
            if not link:
                break
            links.append(link)
        return self._uncontested(links, failure) if self._has_met_a_conflict else links

    def _link(self, attempt: Attempt, tree: Tree, before: Failure) -> Link:
        left = self._look_ahead.what_is_left(tree, before.log)
        has_helped = self._look_ahead.has_mended_a_fault(before.log, left)
        return Link(attempt, tree, Failure(left), has_helped)

    def _next_link(self, links: list[Link]) -> Link | None:
        """Return the work of the first rule that mends some of what the last link left."""
        last, seen = links[-1], {self._history.tree, *(link.tree for link in links)}
        while match := self._picker.pick(last.tree, last.left, _can_be_chained):
            self._picker.count_a_try(match.rule, last.tree, last.left)
            link = self._try(match, last)
            if link and link.tree in seen:  # two rules undo each other, and would go on for ever
                self._refuse_contested_edits(last, link)
            elif link and link.has_helped:
                return link
            self._workspace.restore(last.tree)
        return None

    def _try(self, match: Match, last: Link) -> Link | None:
        say(f"trying {match.rule.name}")
        site = self._reviewer.sites.at(last.tree, last.left)
        try:
            tree = apply_match(match, site, self._history, self._reviewer)
        except (ParrotError, OSError):
            return None
        if tree == last.tree:
            return None
        return self._link(Attempt(match.rule.name, flags=tuple(site.flags)), tree, last.left)

    def _refuse_contested_edits(self, one: Link, other: Link) -> None:
        site, logs = self._reviewer.sites.latest(self._history), (one.left.log, other.left.log)
        if note := refuse_contested_edits(site, self._history, (one.tree, other.tree), logs):
            self._reviewer.notes.add(note)
            self._has_met_a_conflict = True

    def _uncontested(self, links: list[Link], failure: Failure) -> list[Link]:
        """Return the links without the edits over which two formatters disagree."""
        start, kept = self._history.tree, []
        for link in links:
            tree, _ = without_refused(self._workspace, self._history, start, link.tree)
            if tree != (kept[-1].tree if kept else start):
                kept.append(self._link(link.attempt, tree, failure))
        return kept


def _can_be_chained(rule: Rule) -> bool:
    return not rule.spec.llm_config and not _NEED_A_WHOLE_RUN & actions_of(rule)
