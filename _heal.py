"""One run: check, recover, review, deliver, learn."""

from collections.abc import Mapping

from parrot._base.settings import Options
from parrot._steps.check import FirstRun, first_run
from parrot._workspace.start import Start


def heal(options: Options, environ: Mapping[str, str], start: Start | None = None) -> int:
    """Returns the exit code, or raises ParrotHealed.

    `start` goes with `options.failed_log`: how the checkout stood before tox printed that log.
    """
    with first_run(options, environ, start) as first:  # 1. Check.
        if not first.is_green:
            return _heal_red(first)
        if options.output_dir:
            from parrot._steps.passed import save_passed

            save_passed(first)
        return 0


def _heal_red(first: FirstRun) -> int:
    # Imported here so that a green run pays for none of it.
    from parrot._steps.conclude import conclude, unhealed
    from parrot._steps.copy import private_copy
    from parrot._steps.notes import Notes

    notes = Notes(first)
    failure = first.failure(notes.redact)
    notes.output.log(f"logs/tox-{first.check.runs}-{first.check.env}.log", failure.log.output)
    result = unhealed(first, failure)
    with notes.catching(), private_copy(first, failure, notes) as copy:
        # Imported only now, because tox is being asked for its config meanwhile.
        from parrot._runner import MARKED, parrot
        from parrot._steps.deliver import Handover
        from parrot._steps.learn import learn
        from parrot._steps.recover import Recovery
        from parrot._steps.run import open_run
        from parrot._steps.settle import settle

        run = open_run(first, copy, notes, parrot)
        recovery = Recovery(run, parrot, failure)
        with parrot.driven_by(recovery, run.settings, run.workspace.scratch):
            with notes.catching():
                recovery.recover(MARKED[run.check.collection])  # 2. Recover, 3. review.
            result = settle(run, recovery.history, recovery.agent.transcript)
            handover = Handover(run, recovery.history)
            result = handover.send(result)  # 4. Deliver.
            with notes.catching():
                result = learn(recovery, result)  # 5. Learn.
        result = handover.finish(result)
    return conclude(first, result, notes)
