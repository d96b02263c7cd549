"""Hand a Result over, in the form that the command line asked for."""

from dataclasses import replace

from parrot._base.settings import Deliver
from parrot._delivery import explain
from parrot._delivery.forms.local import apply_to_checkout, merged_paths, why_not_here
from parrot._delivery.forms.pr import Delivery
from parrot._delivery.report import Outcome, Result
from parrot._steps.conclude import up_to_date
from parrot._steps.history import History
from parrot._steps.run import Run
from parrot._workspace.fix import to_patch
from parrot._workspace.repo import Repo


class Handover:
    def __init__(self, run: Run, history: History) -> None:
        self._run, self._history = run, history
        self._delivery: Delivery | None = None

    def send(self, result: Result) -> Result:
        """The patch is saved before anything is sent, so no failure to send can lose it."""
        run, notes = self._run, self._run.notes
        with notes.catching():
            if result.fix:
                notes.output.write("fix.patch", to_patch(run.workspace.repo, result.fix))
            result = self._saved(result)
            is_for_a_forge = (
                run.options.deliver is Deliver.PR and result.outcome is not Outcome.FLAKY
            )
            if is_for_a_forge and run.target and not notes.problem:
                self._delivery = Delivery(run.remote(run.target), run.target, result, notes.redact)
                self._delivery.send()
        return self._delivery.result if self._delivery else result

    def finish(self, result: Result) -> Result:
        """The checkout is written last, so that a cancelled run never changes it."""
        run = self._run
        with run.notes.catching():
            if result.fix and run.options.deliver is Deliver.LOCAL:
                self._apply()
            if result.fix and not run.notes.is_applied and not result.pr_url:
                run.notes.patch_applies = self._patch_applies()
            if self._delivery and result.learned:
                self._delivery.amend(self._saved(result))
        return replace(result, tox_runs=run.reruns.count)

    def _saved(self, result: Result) -> Result:
        notes = self._run.notes
        result = up_to_date(self._run.first, result, notes)
        explain.save(result, notes.output, notes.redact)
        return result

    def _apply(self) -> None:
        workspace, history, notes = self._run.workspace, self._history, self._run.notes
        # A check that fixes files itself has already made its edits in the checkout.
        bases = filter(None, (workspace.origin, history.first_check_edits))
        fixes = [workspace.fix(base, history.tree) for base in bases]
        root = workspace.start.checkout.root
        obstacle = why_not_here(workspace.start, fixes[0])
        if not obstacle and (conflicts := apply_to_checkout(workspace.repo, root, *fixes)):
            obstacle = f"the lines that the fix edits in {', '.join(conflicts[:10])} have changed"
        if obstacle:
            notes.add(
                f"Nothing was changed: {obstacle} since the run began. "
                f"The fix is in {notes.output.path}/fix.patch."
            )
            return
        notes.is_applied = True
        if merged := merged_paths(root, fixes[0]):
            notes.add(
                f"The fix was merged with later edits to {', '.join(merged[:10])}. "
                "The check has not been run on the two together."
            )

    def _patch_applies(self) -> bool:
        """It does not where a person, or a check that fixes files, has edited the same lines."""
        checkout = Repo(self._run.workspace.start.checkout.root)
        patch = self._run.notes.output.path.resolve() / "fix.patch"
        return checkout.maybe("apply", "--check", "--whitespace=nowarn", str(patch)) is not None
