"""Make one fix of all the checks' fixes, leaving out those that do not go with the rest."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from parrot._base.console import say
from parrot._base.options import Deliver
from parrot._checks.log import Log
from parrot._pipeline.batch import Batch, by_charm
from parrot._pipeline.check_state import CheckState
from parrot._pipeline.neighbours import broken_neighbours
from parrot._pipeline.verification import Whole, red_with
from parrot._report.result import Fault, Outcome, Result
from parrot._report.statements import verified_together
from parrot._workspace.change import Fix, combined, is_within, to_patch


def combine(batch: Batch) -> None:
    """Set the batch's fix, and have each result say what holds with the whole of it."""
    _CombinedFix(batch).combine_what_fits()
    _hold_the_bases_fixes_to_their_neighbours(batch)
    results = batch.results
    for each in batch.checks:
        each.result = verified_together(each.result, results, batch.fix)


def _hold_the_bases_fixes_to_their_neighbours(batch: Batch) -> None:
    for checks in by_charm(
        each for each in batch.on_the_base if each.result.has_a_fix_for_the_head
    ):
        _withdraw(checks, broken_neighbours(checks, checks[-1].result.whole_fix, batch))


def _withdraw(checks: Sequence[CheckState], reasons: Mapping[str, str]) -> None:
    """Drop the fixes whose keys have a reason, and the later ones that were made on top of them."""
    fallen: set[str] = set()
    for each in checks:
        if each.key in reasons or each.label in fallen:
            fallen.add(each.label)
            why = reasons.get(each.key, "it was made on top of one that is")
            each.notes.add(f"Parrot's fix is dropped: {why}.")
            each.notes.output.keep_patch(b"")
            each.edits, each.to_learn = (), None
            each.result = _without_its_edits(each.result, Outcome.UNHEALED).with_remaining(Log())


def _without_its_edits(result: Result, outcome: Outcome) -> Result:
    return replace(
        result,
        outcome=outcome,
        fix=(),
        under=(),
        files=(),
        flags=(),
        rules=(),
        verified=(),
        gave_up_on="",
        patch_is_private=False,
    )


class _CombinedFix:
    def __init__(self, batch: Batch) -> None:
        self._batch, self._checks = batch, batch.checks
        self._has_left_one_out = False

    def combine_what_fits(self) -> None:
        """Leave out each fix that does not go with the others, and those that are built on it."""
        batch = self._batch
        while True:
            batch.fix, misfits = self._merged_fix()
            misfits = misfits or self._verify_the_whole()
            if not misfits:
                broken = broken_neighbours(batch.taken, batch.fix, batch)
                if not broken:
                    return
                self._has_left_one_out = True
                _withdraw(batch.taken, broken)
                continue
            self._leave_out(misfits)
            if batch.request.deliver is Deliver.LOCAL:  # where the edits are still of use
                batch.fix = self._merged_fix()[0]
                return

    def _merged_fix(self) -> tuple[Fix, dict[str, str]]:
        """Return the charms' fixes as one and, by key, why any of them conflicts with the rest."""
        fix: Fix = ()
        for top in self._batch.last_fix_of_each_charm:
            own = top.result.whole_fix
            both = combined(self._batch.repo, fix, own) if fix else own
            if both is None:
                why = "it edits the same lines as the fix for another charm"
                return fix, {each.key: why for each in self._taken_of(top.label)}
            fix = both
        return fix, {}

    def _taken_of(self, label: str) -> list[CheckState]:
        return [each for each in self._batch.taken if each.label == label]

    def _verify_the_whole(self) -> dict[str, str]:
        """Run the checks that are in doubt, and return by key why any fix must be left out."""
        batch = self._batch
        doubtful = [each for each in self._checks if self._is_in_doubt(each)]
        if not doubtful:
            return {}
        by_llm = any(each.edits_need_confinement for each in batch.taken)
        red, misfits = red_with(Whole(batch.fix, by_llm), doubtful, batch), {}
        for each in doubtful:
            result, failure = each.result, red.get(each.key)
            if not failure and result.outcome in (Outcome.UNHEALED, Outcome.PARTIAL):
                self._mark_as_healed_by_the_others(each)
            elif failure and result.outcome is Outcome.HEALED:
                misfits[each.key] = failure.why
            elif failure and not result.is_green and failure.log.diagnostics:
                each.result = result.with_remaining(failure.log)
        return misfits

    def _is_in_doubt(self, state: CheckState) -> bool:
        """Return whether the whole has edits that the check's own healing has not seen."""
        result = state.result
        if result.outcome is Outcome.HEALED:
            # It may have passed only together with a fix that has been left out since.
            has_company = len(self._batch.last_fix_of_each_charm) > 1
            return result.has_a_fix_for_the_head and (has_company or self._has_left_one_out)
        if (
            result.is_green
            or result.left_alone
            or result.fault is Fault.BASE
            or state.notes.problems
        ):
            return False
        later = self._checks[self._checks.index(state) + 1 :]
        has_later_fixes = any(e in later and e.result.fix for e in self._taken_of(state.label))
        return has_later_fixes or bool(self._of_other_charms_in(state))

    def _of_other_charms_in(self, state: CheckState) -> list[CheckState]:
        """Return the checks of other charms, such as one inside it, that edit this one's folder."""
        folder = state.result.charm_path
        return [
            each
            for each in self._batch.taken
            if each.label != state.label
            and any(is_within(change.path, folder) for change in each.result.fix)
        ]

    def _mark_as_healed_by_the_others(self, state: CheckState) -> None:
        was_taken = self._batch.takes(state.result)
        earlier = self._checks[: self._checks.index(state)]
        under = [e.result.whole_fix for e in self._taken_of(state.label) if e in earlier]
        verified = [f"{state.result.title} passes with the other fixes"]
        result = replace(state.result, outcome=Outcome.HEALED).with_remaining(Log())
        if not was_taken:  # its own edits, if it has any, were not among those that passed
            result = _without_its_edits(result, Outcome.HEALED)
            result = replace(result, under=under[-1] if under else ())
            state.notes.output.keep_patch(to_patch(self._batch.repo, result.whole_fix))
        state.result = replace(result, verified=verified)

    def _leave_out(self, misfits: dict[str, str]) -> None:
        self._has_left_one_out = True
        is_local, fallen = self._batch.request.deliver is Deliver.LOCAL, set[str]()
        for each in self._checks:
            why = misfits.get(each.key)
            if not why and each.label in fallen and not is_local and self._batch.takes(each.result):
                why = "it was made on top of a fix that does not"
            if why:
                fallen.add(each.label)
                note = f"This fix does not go with the others: {why}."
                say(f"{each.label}: {note}")
                result = replace(each.result, outcome=Outcome.PARTIAL, verified=())
                each.result = result.with_notes(note)
