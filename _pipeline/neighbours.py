"""Hold a fix to the checks of the other folders that its files are in.

A check of the repository's root can edit a charm, and the root's checks read every charm.
"""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from parrot._base.charm import Charm
from parrot._base.errors import ParrotError
from parrot._base.options import Collection, CommandCheck
from parrot._base.settings import CharmSettings
from parrot._checks.check import Check
from parrot._checks.executor import Executor
from parrot._checks.setup_commands import run_setups
from parrot._pipeline.batch import Batch
from parrot._pipeline.charms import find_charms
from parrot._pipeline.check_state import CheckState
from parrot._pipeline.copies import copy_for, healer_for
from parrot._pipeline.first_run import FirstRun
from parrot._report.statements import WITH_THE_OTHERS
from parrot._state.history import Verdict
from parrot._state.notes import Notes
from parrot._workspace.change import Fix, is_within
from parrot._workspace.checkout import Start, find_checkout, record_start

_NO_CHECK = CommandCheck("parrot-neighbour", "true")
"""Stands for the healed check in another folder, all of whose own checks are then the others."""


def broken_neighbours(healed: Sequence[CheckState], whole: Fix, batch: Batch) -> dict[str, str]:
    """Return, by key, how each of these fixes breaks a check of another folder.

    They are all for one commit, and `whole` is all of them together.
    """
    if not healed:
        return {}
    root = healed[0].start.checkout.root
    verdicts: list[tuple[CheckState, str, Verdict]] = []
    for charm in find_charms(root):
        folder = charm.path.relative_to(root).as_posix()
        editors = [
            each
            for each in healed
            if each.result.charm_path != folder
            and any(is_within(change.path, folder) for change in each.result.fix)
        ]
        if editors:
            verdict = _cross_check(charm, editors, whole, batch)
            verdicts += (
                (each, "the root" if folder == "." else folder, verdict) for each in editors
            )
    broken = {each.key: f"in {place}, {v.rejection}" for each, place, v in verdicts if v.rejection}
    # If a fix is to be left out, what has been seen with it says nothing about the rest.
    for each, place, verdict in () if broken else verdicts:
        lines = (f"{line} in {place}" for line in verdict.verified)
        left_out = (f"{place} {line}" for line in verdict.left_out)
        each.result = replace(
            each.result,
            verified=list(dict.fromkeys([*each.result.verified, *lines])),
            left_out=list(dict.fromkeys([*each.result.left_out, *left_out])),
        )
    return broken


def _cross_check(charm: Charm, editors: Sequence[CheckState], whole: Fix, batch: Batch) -> Verdict:
    """Run a folder's quick checks with the whole fix, and any that fails without it too."""
    editor, orders = editors[0], batch.request.orders
    sandbox_folder = orders.sandbox_folder if orders else None
    try:
        start = _set_up(charm, batch, sandbox_folder) or editor.start
        executor = Executor.find(charm.path, batch.environ, sandbox_folder)
        check = Check(charm, Collection.LINT, executor.with_check(_NO_CHECK), _NO_CHECK.name)
        check.provide_ahead()
        first = FirstRun(check, start.checkout, start, time.monotonic())
        notes = Notes(editor.notes.output, editor.notes.redact)
        state = CheckState.of(first, charm.name, editor.target, notes)
        with copy_for([state], batch) as copy:
            healer, found = healer_for(state, copy, batch), copy.workspace.as_found
            by_llm = any(each.edits_need_confinement for each in (*batch.taken, *editors))
            obstacle = by_llm and healer.confinement.begin(found, {})
            if obstacle:
                raise ParrotError(f"the fix holds an LLM's code, and {obstacle}")
            is_alone = all(each.result.whole_fix == whole for each in editors)
            trial = healer.trial_of_commits(whole, (), "" if is_alone else WITH_THE_OTHERS)
            return healer.verifier.cross_check(trial, Verdict(found))
    except ParrotError as error:
        return Verdict(editor.result.verified_tree, f"the checks could not be run ({error})")


def _set_up(charm: Charm, batch: Batch, sandbox_folder: Path | None) -> Start | None:
    """Return how the checkout stands once a folder's `setup` has run, if it has any."""
    if not CharmSettings.before_the_check(charm.path).setup:
        return None
    for each in batch.checks:
        if each.first.check.charm == charm:
            return each.start
    for error in run_setups([charm], batch.environ, sandbox_folder).values():
        raise error
    return record_start(find_checkout(charm.path), charm.path, batch.environ)
