"""Withdraw the fix for a check that now passes, for `parrot tidy` and for the action.

The action does this with nothing installed, so only the standard library may be imported.
"""

import os
from pathlib import Path

from parrot._base.errors import SetupError
from parrot._base.options import Collection, Signing, under_actions, variant
from parrot._base.redact import Redactor
from parrot._ci.recording import record_pass
from parrot._delivery.branch_state import scratch_branch_state
from parrot._delivery.delivery import tidy
from parrot._delivery.target import Target, read_target
from parrot._juju.suite import Suite
from parrot._pipeline.first_run import charm_and_name
from parrot._pipeline.request import OneCheck
from parrot._report.names import CheckName
from parrot._workspace.checkout import find_checkout


def tidy_up(passed: OneCheck | None) -> None:
    """Tidy up after the check that has passed, or with None, after every check of every charm."""
    charm, env = charm_and_name(passed) if passed else (None, "")
    checkout = find_checkout(charm.path if charm else Path.cwd())
    if not checkout or not under_actions(os.environ):
        raise SetupError("tidy works from a workflow's event; run it under Actions, in a checkout")
    names = None
    if passed and charm:
        collection = passed.collection
        suite = Suite.find(charm, passed.suite).file if collection is Collection.ITEST else ""
        charm_dir = charm.path.relative_to(checkout.root).as_posix()
        check = variant(collection, suite, env)
        names = [CheckName(charm_dir, charm.name, collection.value, check)]
    with scratch_branch_state(checkout, read_target(os.environ), Signing()) as branch_state:
        tidy(branch_state, names, Redactor.from_environment(os.environ))


def tidy_after_a_run(target: Target) -> None:
    """Tidy up after the run behind a `workflow_run` event, for just the jobs that it passed."""
    checkout = find_checkout(Path.cwd())
    if not checkout:
        raise SetupError("the mode explain needs a checkout of the repository")
    with scratch_branch_state(checkout, target, Signing()) as branch_state:
        record_pass(branch_state, Redactor.from_environment(os.environ))
