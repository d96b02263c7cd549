"""Hand a Result over, in the form that the command line asked for."""

from dataclasses import replace

from parrot._base.settings import Deliver
from parrot._delivery import explain
from parrot._delivery.forms.local import apply_to_checkout
from parrot._delivery.forms.pr import Delivery
from parrot._delivery.report import Outcome, Result
from parrot._steps.conclude import up_to_date
from parrot._steps.history import History
from parrot._steps.run import Run
from parrot._workspace.fix import to_patch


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
        conflicts = apply_to_checkout(workspace.repo, workspace.start.checkout.root, *fixes)
        notes.is_applied = not conflicts
        if conflicts:
            notes.add(
                f"Nothing was changed: the lines that the fix edits in {', '.join(conflicts[:10])} "
                f"have changed since the run began. The fix is in {notes.output.path}/fix.patch."
            )
