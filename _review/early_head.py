"""Run a lint check on the PR's head while review runs it on the merge, in a second private copy.

This only saves time. A pass is handed to `Reruns`, and in every other case the head is verified
afterwards as usual.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from parrot._base import process
from parrot._base.errors import ParrotError
from parrot._base.settings import Deliver
from parrot._checks.checker import Role
from parrot._checks.envs import PROVISIONING_ENV
from parrot._checks.log import read_run
from parrot._checks.reruns import Rerun
from parrot._delivery.context import Target
from parrot._pipeline.private_copy import make_copy, tox_in
from parrot._review.moved_fix import moved_to_the_head
from parrot._state.run import Run
from parrot._workspace.change import Fix
from parrot._workspace.checkpoints import Tree
from parrot._workspace.workspace import Workspace

SLOWEST_COPY_SECONDS = 1.0


@contextmanager
def head_checked_meanwhile(run: Run, tree: Tree) -> Iterator[None]:
    if not run.target or not _is_worth_it(run):
        yield
        return
    fix = run.workspace.fix_to_commit(tree)
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(_run_on_the_head, run, run.target, fix)
        try:
            yield
            with suppress(ParrotError, OSError):  # which the usual verification will meet again
                if ran := job.result():
                    _hand_over(run, *ran)
        finally:
            process.abandon(until=job.done)


def _is_worth_it(run: Run) -> bool:
    """Tests and unknown commands may use a port or a file that both copies would share."""
    commands = run.reruns.toolchain.check_commands
    only_reads = all(
        c.installs or c.role in (Role.LINT, Role.ANALYSIS, Role.LOCK) for c in commands
    )
    is_quick = run.workspace.seconds_to_copy < SLOWEST_COPY_SECONDS
    is_first = not (run.workspace.scratch / "head").exists()
    if run.reruns.toolchain.tox.sandbox:  # which does not cover a second copy
        return False
    return run.options.deliver is not Deliver.LOCAL and only_reads and is_quick and is_first


def _run_on_the_head(
    run: Run, target: Target, fix: Fix
) -> tuple[str, Workspace, process.Finished] | None:
    """The git tree that was checked, where, and how that went."""
    moved = moved_to_the_head(run, target, fix)
    if not moved or not moved.fix:
        return None
    scratch = run.workspace.scratch / "head"
    scratch.mkdir()
    copy = make_copy(run.first, run.notes, scratch, run.workspace.scratch)
    copy.prepare(moved.fixed, lender=run.workspace)
    tox, envs = tox_in(run.first, copy)
    envs.bring(PROVISIONING_ENV)
    envs.bring(run.check.env)
    envs.tidy()
    tox = tox._replace(command=run.reruns.toolchain.tox.command)
    finished = tox.run(run.check.env, timeout=run.reruns.timeout)
    return run.workspace.repo.tree_of(moved.fixed.sha), copy, finished


def _hand_over(run: Run, tree: str, copy: Workspace, finished: process.Finished) -> None:
    if finished.ok:
        run.notes.redact.rename(copy.top, copy.original_top)
        log = read_run(finished, copy.charm_path, run.notes.redact)
        run.reruns.passed_early[tree] = Rerun(True, log)
