"""Hand a Result over, in the form that the command line asked for."""

from collections.abc import Sequence
from dataclasses import replace

from parrot._base.console import say
from parrot._base.errors import ParrotError
from parrot._base.settings import Collection, Deliver
from parrot._delivery.delivery import Delivery
from parrot._delivery.forms.local import apply_to_checkout, merged_paths, why_not_here
from parrot._delivery.forms.pr import DoesNotFit
from parrot._delivery.stack import Stack
from parrot._pipeline.conclude import up_to_date
from parrot._report import explain
from parrot._report.result import Result
from parrot._review.review import review_on_the_branch
from parrot._state.history import History
from parrot._state.notes import Notes
from parrot._state.run import Run
from parrot._workspace.change import Fix, between
from parrot._workspace.fix import difference, to_patch
from parrot._workspace.repo import Repo
from parrot._workspace.start import Start


class Handover:
    def __init__(self, run: Run, history: History) -> None:
        self._run, self._history = run, history
        self._delivery: Delivery | None = None
        self._verified_tree = ""

    def send(self, result: Result, *, may_heal_again: bool = False) -> Result | None:
        """None if another job has pushed a fix with which this one must be healed again.

        The patch is saved before anything is sent, so no failure to send can lose it.
        """
        run, notes = self._run, self._run.notes
        with notes.catching():
            notes.output.keep_patch(to_patch(run.workspace.repo, result.whole_fix))
            result = self._saved(result)
            if not run.branch_state or not run.options.deliver.is_to_a_forge or run.is_part:
                return result
            is_news = not result.is_green or run.memory.is_known or run.early_word.is_given
            if notes.problem or not is_news:
                return result
            self._verified_tree = result.verified_tree
            self._delivery = Delivery(run.branch_state, [result], run.options.deliver, notes.redact)
            try:
                self._delivery.send(self._verify, all_or_nothing=may_heal_again)
            except DoesNotFit as why:
                say(
                    f"another job has pushed to the fix branch, and now {why}; healing on top of it"
                )
                return None
            except ParrotError as error:
                if not result.is_green:
                    raise
                say(f"warning: could not tidy up after earlier runs: {error}")
        return self._delivery.results[0] if self._delivery else result

    def _verify(self, stack: Stack, results: Sequence[Result]) -> dict[str, str]:
        """The very tree that would be pushed."""
        run, (result,) = self._run, results
        if stack.tree == self._verified_tree:
            return {}
        is_new = bool(difference(stack.repo, self._verified_tree, stack.tree, result.charm_path))
        if is_new or result.collection is not Collection.ITEST:  # which would deploy the same build
            as_tested = self._history.as_tested or self._history.failures[0]
            if stack.has_llm_code and (obstacle := run.confine(run.workspace.as_found, as_tested)):
                return {result.name.key: f"the fix branch holds an LLM's code, and {obstacle}"}
            verdict = review_on_the_branch(run, self._history, stack, has_the_charm_changed=is_new)
            if not verdict.is_green:
                return {result.name.key: verdict.rejection or "the check is red with the fix"}
        self._verified_tree = stack.tree
        return {}

    def finish(self, result: Result) -> Result:
        """The checkout is written last, so that a cancelled run never changes it."""
        run, notes = self._run, self._run.notes
        workspace, result = run.workspace, replace(result, tox_runs=run.reruns.count)
        with notes.catching():
            if result.fix and not run.is_part and not run.is_for_the_base:
                if run.options.deliver is Deliver.LOCAL:
                    apply_locally(workspace.start, workspace.repo, *self.edits, notes)
                if not notes.is_applied and not result.pr_url:
                    notes.patch_applies = patch_applies(workspace.start, notes)
            if self._delivery and result.learned:
                self._delivery.amend([self._saved(result)])
        return result

    @property
    def edits(self) -> tuple[Fix, Fix]:
        """To the charm's files as they were found: all of them, and those of the check itself."""
        workspace, history = self._run.workspace, self._history
        trees = history.tree, history.first_check_edits or workspace.as_found
        whole, of_the_check = (workspace.fix(workspace.as_found, tree) for tree in trees)
        return whole, of_the_check

    def _saved(self, result: Result) -> Result:
        notes = self._run.notes
        result = up_to_date(self._run.first, result, notes)
        explain.save(result, notes.output, notes.redact)
        return result


def apply_locally(
    start: Start, repo: Repo, fix: Fix, check_edits: Fix, notes: Notes, where: str = ""
) -> None:
    """A check that fixes files itself has already made its edits in the checkout.

    `where` names the charm, if the fix is one of several.
    """
    root = start.checkout.root
    obstacle = why_not_here(start, fix)
    rest = between(check_edits, fix) if check_edits else ()
    if not obstacle and (conflicts := apply_to_checkout(repo, root, fix, rest)):
        obstacle = f"the lines that the fix edits in {', '.join(conflicts[:10])} have changed"
    if obstacle:
        notes.add(
            f"Nothing was changed{where}: {obstacle} since the run began. "
            f"The fix is in {notes.output.path}/fix.patch."
        )
        return
    notes.is_applied = True
    if merged := merged_paths(root, fix):
        notes.add(
            f"The fix was merged with later edits to {', '.join(merged[:10])}. "
            "The check has not been run on the two together."
        )


def patch_applies(start: Start, notes: Notes) -> bool:
    """It does not where a person, or a check that fixes files, has edited the same lines."""
    patch = notes.output.path.resolve() / "fix.patch"
    checkout = Repo(start.checkout.root)
    return checkout.maybe("apply", "--check", "--whitespace=nowarn", str(patch)) is not None
