"""The action's mode `explain`, which answers a failed run before anything is healed."""

import os
from collections.abc import Callable
from pathlib import Path

from parrot._base.errors import Outdated, SetupError
from parrot._base.options import Signing
from parrot._base.redact import Redactor
from parrot._ci.answer import answer_the_run
from parrot._delivery.branch_state import scratch_branch_state
from parrot._delivery.target import read_target, ref_to_check_out
from parrot._report import job_rows
from parrot._report.workflow import append_to_workflow_file
from parrot._workspace.checkout import find_checkout


def explain_for_the_event(set_ref: Callable[[str], None]) -> None:
    """Comment on the run's failed jobs. `set_ref` gets what to check out, or "" to heal nothing."""
    checkout, target = find_checkout(Path.cwd()), read_target(os.environ)
    if not checkout:
        raise SetupError("the mode explain needs a checkout of the repository")
    # This stands if the comment cannot be written, which must not hold back a fix.
    set_ref("" if target.fork else ref_to_check_out(os.environ))
    try:
        with scratch_branch_state(checkout, target, Signing()) as state:
            record = answer_the_run(state, Redactor.from_environment(os.environ))
    except Outdated:
        set_ref("")
        raise
    if not record.is_worth_healing:
        set_ref("")
    blocks = job_rows.blocks(record.jobs, target.base_branch, are_open=True)
    append_to_workflow_file("GITHUB_STEP_SUMMARY", "".join(f"{each}\n\n" for each in blocks))
