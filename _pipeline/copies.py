"""Open the private copy of a charm, in which every run after the first happens."""

import os
import posixpath
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from parrot._base.errors import ParrotError
from parrot._base.options import Collection, under_actions
from parrot._checks.reruns import Reruns
from parrot._pipeline.batch import Batch
from parrot._pipeline.check_state import CheckState
from parrot._pipeline.request import OneCheck
from parrot._report.output import is_output
from parrot._report.result import Fault, Outcome
from parrot._state.private_copy import Original, PrivateCopy, private_copy
from parrot._workspace.copier import MAX_INPUT_BYTES, MAX_INPUT_FILES
from parrot._workspace.inputs import saves_since, with_inputs
from parrot._workspace.workspace import Workspace

if TYPE_CHECKING:
    from parrot._pipeline.check_healer import CheckHealer


@contextmanager
def copy_for(checks: Sequence[CheckState], batch: Batch) -> Iterator[PrivateCopy]:
    """Open a copy for these checks of one charm. Raises ParrotError if there can be none."""
    first, asked = checks[0].first, batch.request.checks
    if isinstance(first.obstacle, ParrotError | OSError):
        raise ParrotError(f"nothing was changed: {first.obstacle}")
    if first.obstacle:
        raise first.obstacle
    outputs = [batch.notes.output, *(each.notes.output for each in batch.checks)]
    left_out = [path for output in dict.fromkeys(outputs) for path in output.contents]
    if isinstance(asked, OneCheck) and asked.failed_log:
        left_out.append(asked.failed_log.resolve())
    executors = (each.first.check.executor for each in checks if each.first.check.was_provided_for)
    start = with_inputs(checks[0].start, batch.environ)
    original = Original(start, next(executors, first.check.executor), batch.environ, left_out)
    failures = {each.result.env: each.failure.log for each in checks if each.failure}
    with private_copy(original, first.check, failures) as copy:
        workspace = copy.workspace
        limit = f"{MAX_INPUT_BYTES // 2**30} GiB or {MAX_INPUT_FILES:,} files"
        for notes in (each.notes for each in checks):
            notes.redact.rename(workspace.top, workspace.original_top)
            for path in workspace.too_large:
                notes.add(f"Reruns of the check do not see {path}, which is over {limit}.")
        yield copy


def healer_for(state: CheckState, copy: PrivateCopy, batch: Batch) -> "CheckHealer":
    """Return the healer of a check in its open copy."""
    from parrot._pipeline.check_healer import (
        CheckHealer,  # which loads the engine; see `pipeline.py`
    )

    return CheckHealer(state, copy, batch.request, batch.environ)


def require_the_faulty_files(state: CheckState, workspace: Workspace) -> None:
    """Raise ParrotError if the copy lacks a file that the failure names, and so would pass."""
    assert state.failure
    charm_path, found = state.first.check.charm.path, state.failure.log.diagnostics
    faulty = {Path(os.path.normpath(charm_path / each.path)) for each in found}
    missing = sorted(map(str, faulty.intersection(workspace.left_out_as_new)))
    if missing:
        raise ParrotError(
            f"nothing was changed: {', '.join(missing[:5])} changed during the first run, and "
            "parrot cannot tell what was there before; run it again"
        )


def later_saves(state: CheckState, reruns: Reruns, batch: Batch) -> tuple[str, ...]:
    """Return the files that have changed in the checkout, if the copy passes with no fix.

    The first run may have seen them in a later state than the copy holds, and failed for that.
    """
    result, workspace = state.result, reruns.workspace
    is_unexplained = result.outcome is Outcome.UNHEALED and result.fault is not Fault.BASE
    if not state.first_seconds or not (result.is_green or is_unexplained):
        return ()
    changed = set(workspace.changed_since_start)
    if result.collection is not Collection.ITEST:
        changed.update(saves_since(state.start, batch.environ))
    elif under_actions(batch.environ):  # a suite packs there, and nobody else saves on a runner
        return ()
    root = state.start.checkout.root
    saves = sorted(p for p in changed if not p.endswith(".charm") and not is_output(root / p))
    if result.is_green:
        return tuple(saves)
    # No rule can mend a file that the copy lacks, so nothing may have run the check there yet.
    reported = {posixpath.normpath(f"{result.charm_path}/{e.path}") for e in result.diagnostics}
    lacks_one = any(path in reported and not (workspace.root / path).exists() for path in saves)
    passes = lacks_one and not reruns.failure_on(workspace.origin, "as the files were at its start")
    return tuple(saves) if passes else ()
