"""Run a rule alone from a checkpoint, to see what it does and whether that heals."""

from dataclasses import dataclass

from parrot._base.errors import ParrotError
from parrot._base.text import one_line
from parrot._review.reviewer import Reviewer
from parrot._review.unrelated_edits import apply_match
from parrot._state.active_rules import Match
from parrot._state.history import History, Verdict
from parrot._workspace.change import to_patch
from parrot._workspace.checkpoints import Tree
from parrot._workspace.workspace import Workspace

CHANGES_NOTHING = "it changes nothing"


@dataclass(frozen=True)
class Replay:
    verdict: Verdict
    diff: str = ""
    flags: tuple[str, ...] = ()
    refused: tuple[str, ...] = ()
    """Why each of the rule's other edits was left out."""

    @property
    def result(self) -> str:
        verdict = self.verdict
        if verdict.failure:
            return "the check stays red" + (", but gets further" if verdict.is_progress else "")
        return verdict.rejection or "the check is green"


def replay(match: Match, history: History, reviewer: Reviewer) -> Replay:
    """Apply a rule to the latest checkpoint and review it, leaving the copy as it was."""
    workspace, redact = reviewer.workspace, reviewer.notes.redact
    found = workspace.snapshot()
    workspace.prepare(history.tree)
    site = reviewer.sites.latest(history)
    try:
        try:
            tree = apply_match(match, site, history, reviewer)
        except (ParrotError, OSError) as error:
            return Replay(Verdict(history.tree, redact(one_line(str(error), 500))))
        if tree == history.tree and not site.wants_rerun:
            return Replay(Verdict(tree, CHANGES_NOTHING))
        verdict = reviewer.review(tree, history, by_llm=match.rule.is_learned)
        diff = redact(diff_of(workspace, history.tree, verdict.tree))
        return Replay(verdict, diff, (*site.flags,), (*map(redact, site.unwritten.values()),))
    finally:
        workspace.prepare(found)


def diff_of(workspace: Workspace, before: Tree, after: Tree) -> str:
    return to_patch(workspace.repo, workspace.fix(before, after)).decode(errors="replace")
