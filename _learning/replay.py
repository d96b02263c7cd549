"""Run a rule alone from a checkpoint, to see what it does and whether that heals."""

from collections.abc import Mapping
from dataclasses import dataclass

from parrot._base.errors import ParrotError
from parrot._base.text import one_line
from parrot._review.review import review
from parrot._review.unrelated_edits import apply_with_care
from parrot._rules.library import Rule
from parrot._state.history import History, Verdict
from parrot._state.run import Run
from parrot._workspace.checkpoints import Tree
from parrot._workspace.fix import to_patch

CHANGES_NOTHING = "it changes nothing"


@dataclass(frozen=True)
class Replay:
    verdict: Verdict
    diff: str = ""
    flags: tuple[str, ...] = ()

    @property
    def result(self) -> str:
        verdict = self.verdict
        if verdict.failure:
            return "the check stays red" + (", but gets further" if verdict.is_progress else "")
        return verdict.rejection or "the check is green"


def replay(run: Run, history: History, rule: Rule, captures: Mapping[str, str]) -> Replay:
    """Afterwards the copy's files are as they were before."""
    workspace, found = run.workspace, run.workspace.snapshot()
    workspace.prepare(history.tree)
    site = run.site(history.tree, history.failure)
    try:
        try:
            tree = apply_with_care(run, history, site, rule, captures)
        except (ParrotError, OSError) as error:
            return Replay(Verdict(history.tree, run.notes.redact(one_line(str(error), 500))))
        if tree == history.tree and not site.wants_rerun:
            return Replay(Verdict(tree, CHANGES_NOTHING))
        verdict = review(run, history, by_llm=rule.is_learned)
        return Replay(verdict, diff_of(run, history.tree, verdict.tree), tuple(site.flags))
    finally:
        workspace.prepare(found)


def diff_of(run: Run, before: Tree, after: Tree) -> str:
    patch = to_patch(run.workspace.repo, run.workspace.fix(before, after))
    return run.notes.redact(patch.decode(errors="replace"))
