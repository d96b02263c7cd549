"""The first run of the check, which is all that a green run does.

Keep its imports light. That is why the records it uses are named tuples: loading `dataclasses`
would be a fifth of what parrot adds.
"""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from time import monotonic
from typing import NamedTuple

from parrot._base.console import say
from parrot._base.errors import Interrupted, ParrotError
from parrot._base.process import Finished
from parrot._base.settings import Options
from parrot._checks.check import Check
from parrot._workspace.checkout import Checkout, find_checkout, locked


class FirstRun(NamedTuple):
    check: Check
    checkout: Checkout | None
    finished: Finished | None
    """None when it happened earlier, and `--failed-log` has its output."""
    is_green: bool
    started: float

    @property
    def charm_dir(self) -> str:
        path = self.check.charm.path
        return path.relative_to(self.checkout.root).as_posix() if self.checkout else "."


@contextmanager
def first_run(options: Options) -> Iterator[FirstRun]:
    """If the check is red, the checkout is this process's alone until the block ends."""
    started = monotonic()
    check = Check.of(options)
    checkout = find_checkout(check.charm.path)
    git_dir = checkout.git_dir if checkout else None
    with ExitStack() as stack:
        if options.destroy_model:
            stack.callback(destroy_model, check)
        finished = None
        if not options.failed_log:
            if checkout and checkout.journal.exists():
                with locked(git_dir):
                    _undo_killed_run(checkout)
            with locked(git_dir, shared=True):
                finished = check.first()
        is_green = finished is not None and check.is_green(finished)
        if not is_green:
            waited = stack.enter_context(locked(git_dir))
            # Another parrot may have changed the tree since, and then the log is not this tree's.
            if _undo_killed_run(checkout) or (waited and not check.live):
                finished = check.run(check.charm.path, echo=True)
                is_green = check.is_green(finished)
        yield FirstRun(check, checkout, finished, is_green, started)


def _undo_killed_run(checkout: Checkout | None) -> bool:
    """With the lock held, a journal can only be that of a run that died."""
    if not checkout or not checkout.journal.exists():
        return False
    from parrot._workspace.checkpoint import recover_killed_run

    recover_killed_run(checkout)
    return True


def destroy_model(check: Check) -> None:
    if check.live and not isinstance(sys.exception(), Interrupted):  # which leaves no time for it
        try:
            check.live.destroy()
            say(f"destroyed the model {check.live.name}")
        except ParrotError as error:
            say(str(error))
