"""The whole of a run, for one check or for many.

    find the checks -> run them -> for each red one: recall, blame, recover, review
                    -> combine the fixes -> deliver -> learn -> report

The command line, the action and the worker all come here. The modules that load the engine are
imported only once a private copy is open, because tox is asked for its configuration meanwhile.
"""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial

from parrot._base.console import say
from parrot._base.options import Deliver
from parrot._delivery.fix_pull import DoesNotFit
from parrot._pipeline import batch_report, deliver
from parrot._pipeline.batch import Batch
from parrot._pipeline.check_state import CheckState
from parrot._pipeline.closing import Summary, report
from parrot._pipeline.combined_fix import combine
from parrot._pipeline.copies import copy_for
from parrot._pipeline.first_run import FirstRun
from parrot._pipeline.request import Request
from parrot._pipeline.running import run_again_after_saves, run_the_checks

_MOST_PASSES = 4
_MOST_PASSES_FOR_SAVES = 3


def heal(request: Request, environ: Mapping[str, str], first: FirstRun | None = None) -> Summary:
    """Run the request's checks, heal those that are red, and deliver the fixes as one.

    `first` is the run of a single check, if the caller has made it. Raises SetupError if the
    request cannot be carried out at all; any other error ends up in the summary and the reports.
    """
    with ExitStack() as stack:
        batch = run_the_checks(request, dict(environ), first, stack)
        if batch.target and batch.target.is_fix_branch:
            batch.notes.fail("this is parrot's own fix branch, which it does not heal")
            return report(batch)
        with batch.notes.catching(), deliver.early_comments_replaced(batch):
            deliveries = _heal_and_deliver(batch)
            with batch.notes.catching():
                _learn(batch, deliveries)
            # The checkout is written last, so that a cancelled run never changes it.
            if request.deliver is Deliver.LOCAL:
                deliver.to_the_checkout(batch)
        return report(batch)


def _heal_and_deliver(batch: Batch) -> list[deliver.ForgeDelivery]:
    """Heal the red checks, and send the results to the forge if they are for one.

    That takes one pass, unless the ground moves meanwhile: a person saves a file just as its check
    starts, or another job pushes a fix that ours do not fit on.
    """
    checks, after_a_race = batch.checks, False
    for number in range(1, _MOST_PASSES + 1):
        _heal_each_charm(checks, batch, after_a_race)
        checks = run_again_after_saves(batch, may_run=number < _MOST_PASSES_FOR_SAVES)
        if checks:
            continue
        combine(batch)
        if not batch.is_one_check:  # so that a cancellation during delivery loses nothing
            batch_report.save(batch)
        try:
            return deliver.to_the_forge(batch, may_heal_again=number < _MOST_PASSES)
        except DoesNotFit as why:
            say(f"another job has pushed to the fix branch, and now {why}; healing on top of it")
            checks, after_a_race = batch.checks, True
    raise AssertionError("the last pass always delivers")


def _heal_each_charm(checks: Sequence[CheckState], batch: Batch, after_a_race: bool) -> None:
    red = [each for each in checks if each.failure]
    for of_a_charm, error in batch.for_each_charm(partial(_heal_a_charm, batch, after_a_race), red):
        if error:
            for state in of_a_charm:
                state.give_up(error)


def _heal_a_charm(batch: Batch, after_a_race: bool, checks: list[CheckState]) -> None:
    with checks[0].notes.catching(), copy_for(checks, batch) as copy:
        from parrot._pipeline.charm_healer import CharmHealer

        CharmHealer(batch, copy, after_a_race).heal(checks)


def _learn(batch: Batch, deliveries: Sequence[deliver.ForgeDelivery]) -> None:
    if any(each.to_learn for each in (*batch.checks, *batch.on_the_base)):
        from parrot._pipeline.lessons import learn

        learn(batch)
        for delivery in deliveries:
            delivery.amend()
