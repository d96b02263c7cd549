"""One run: the check, and if it is red, a private copy in which to mend it."""

from collections.abc import Mapping
from contextlib import nullcontext
from typing import TYPE_CHECKING

from parrot._base.settings import Collection, Options
from parrot._pipeline.first_run import FirstRun, first_run, run_again
from parrot._workspace.start import Start

if TYPE_CHECKING:
    from parrot._pipeline.conclude import Mended
    from parrot._state.memory import Part
    from parrot._state.notes import Notes

_MOST_RUNS_AGAIN = 2


def heal(options: Options, environ: Mapping[str, str], start: Start | None = None) -> int:
    """Returns the exit code, or raises ParrotHealed.

    `start` goes with `options.failed_log`: how the checkout stood before tox printed that log.
    """
    with first_run(options, environ, start) as first:
        if not first.is_green:
            # Imported here so that a green run pays for none of it.
            from parrot._pipeline.conclude import conclude
            from parrot._state.notes import Notes

            notes = Notes.of(first)
            return conclude(first, heal_red(first, notes).result, notes)
        if options.output_dir:
            from parrot._pipeline.passed import save_passed

            save_passed(first)
        return 0


def heal_red(first: FirstRun, notes: "Notes", part: "Part | None" = None) -> "Mended":
    """The copy holds the checkout as it was before tox ran, and tox may have seen a later save.

    So if the copy passes with no fix and a file has changed, the check is run again.
    """
    from dataclasses import replace

    from parrot._report.result import Outcome

    kept_notes = list(notes.lines)
    mended, changed = _heal_in_a_copy(first, notes, part)
    tries_left = 0 if first.options.collection is Collection.ITEST else _MOST_RUNS_AGAIN
    while changed:
        news = f"{', '.join(changed[:5])} changed while tox -e {first.check.env} ran"
        doubtful = replace(mended.result, outcome=Outcome.UNHEALED, verified=(), rules=())
        if not tries_left:
            notes.add(f"{news}, so its pass without that change proves nothing. Run parrot again.")
            return replace(mended, result=doubtful)
        tries_left -= 1
        notes.add(again := f"{news}, so it is checked again.")
        kept_notes.append(notes.redact(again))
        flaky, mended, changed = mended, replace(mended, result=doubtful), []
        with notes.catching():
            first = run_again(first, echo=part is None)
            if first.is_green:
                result = replace(flaky.result, tox_runs=flaky.result.tox_runs + 1)
                return replace(flaky, result=result)
            notes.lines[:] = kept_notes  # the others, such as that a test is unreliable, were wrong
            mended, changed = _heal_in_a_copy(first, notes, part)
            mended = replace(mended, newer_start=first.start)
    return mended


def _heal_in_a_copy(
    first: FirstRun, notes: "Notes", part: "Part | None"
) -> tuple["Mended", list[str]]:
    """If the check passes there with no fix, also return the files that the copy may lack."""
    from parrot._pipeline.conclude import Mended, unhealed
    from parrot._pipeline.private_copy import private_copy

    failure = first.failure(notes.redact)
    notes.output.log(f"logs/tox-{first.check.runs}-{first.check.env}.log", failure.log.output)
    mended, changed = Mended(unhealed(first, failure)), []
    with notes.catching(), private_copy(first, failure, notes) as copy:
        # Imported only now, because tox is being asked for its config meanwhile.
        from parrot._pipeline.later_saves import saves_that_may_have_failed_it
        from parrot._pipeline.mend import mend
        from parrot._runner import parrot
        from parrot._state.run import open_run

        run = open_run(first, copy, notes, parrot, failure, part)
        # `parrot fix` replaces the early word itself, when it delivers.
        with nullcontext() if part else run.early_word.replaced_in_the_end():
            mended = mend(run, failure)
        changed = saves_that_may_have_failed_it(run, mended.result)
    return mended, changed
