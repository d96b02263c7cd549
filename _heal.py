"""One run: the check, and if it is red, a private copy in which to mend it."""

from collections.abc import Mapping
from contextlib import nullcontext
from typing import TYPE_CHECKING

from parrot._base.settings import Options
from parrot._steps.check import FirstRun, first_run
from parrot._workspace.start import Start

if TYPE_CHECKING:
    from parrot._steps.conclude import Mended
    from parrot._steps.memory import Part
    from parrot._steps.notes import Notes


def heal(options: Options, environ: Mapping[str, str], start: Start | None = None) -> int:
    """Returns the exit code, or raises ParrotHealed.

    `start` goes with `options.failed_log`: how the checkout stood before tox printed that log.
    """
    with first_run(options, environ, start) as first:
        if not first.is_green:
            # Imported here so that a green run pays for none of it.
            from parrot._steps.conclude import conclude
            from parrot._steps.notes import Notes

            notes = Notes.of(first)
            return conclude(first, heal_red(first, notes).result, notes)
        if options.output_dir:
            from parrot._steps.passed import save_passed

            save_passed(first)
        return 0


def heal_red(first: FirstRun, notes: "Notes", part: "Part | None" = None) -> "Mended":
    from parrot._steps.conclude import Mended, unhealed
    from parrot._steps.copy import private_copy

    failure = first.failure(notes.redact)
    notes.output.log(f"logs/tox-{first.check.runs}-{first.check.env}.log", failure.log.output)
    mended = Mended(unhealed(first, failure))
    with notes.catching(), private_copy(first, failure, notes) as copy:
        # Imported only now, because tox is being asked for its config meanwhile.
        from parrot._mend import mend
        from parrot._runner import parrot
        from parrot._steps.run import open_run

        run = open_run(first, copy, notes, parrot, failure, part)
        # `parrot fix` replaces the early word itself, when it delivers.
        with nullcontext() if part else run.early_word.replaced_in_the_end():
            mended = mend(run, failure)
    return mended
