"""Move a fix to the head. What was tested is usually a merge, and may hold uncommitted work."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from parrot._base import process
from parrot._base.errors import ParrotError
from parrot._checks.checker import Role
from parrot._checks.log import read_run
from parrot._checks.reruns import Rerun, Reruns
from parrot._checks.tox_config import PROVISIONING_ENV
from parrot._delivery.remote import Remote
from parrot._report.statements import WITH_THE_OTHERS
from parrot._review.verifier import Trial
from parrot._state.memory import PriorFixes
from parrot._state.private_copy import Original
from parrot._workspace.change import Fix, applied, moved_to
from parrot._workspace.checkpoints import Tree
from parrot._workspace.workspace import Commit

_SLOWEST_COPY_SECONDS = 1.0
_ONLY_READ = (Role.LINT, Role.ANALYSIS, Role.LOCK)


@dataclass(frozen=True)
class Head:
    """The commit that a fix PR goes on top of."""

    sha: str
    remote: Remote
    prior_fixes: PriorFixes
    reruns: Reruns
    original: Original

    def trial_of(self, fix: Fix) -> tuple[Trial, list[str]] | None:
        """Return the edits that fit the head, ready to be verified, and the paths of the others.

        Returns None if the head's tree is the one that was tested.
        """
        workspace, prior = self.reruns.workspace, self.prior_fixes
        repo, head = workspace.repo, self.remote.fetch(self.sha)
        floor_tree = applied(repo, prior.on_head, head)
        if applied(repo, prior.tested, workspace.tree_as_tested()) == floor_tree:
            return None
        floor = repo.commit(floor_tree, [head], "The other fixes") if prior.on_head else head
        moved, left_out = moved_to(repo, fix, floor) if fix else ((), [])
        whole = {change.path: change.line_counts for change in fix}
        left_out += (change.path for change in moved if change.line_counts != whole[change.path])
        fixed = repo.commit(applied(repo, moved, floor), [floor], "The fix")
        where = f" on {self.sha[:12]}" + (WITH_THE_OTHERS if prior.on_head else "")
        return Trial(moved, Commit(fixed), Commit(floor), prior.on_head, where), left_out

    @contextmanager
    def checked_meanwhile(self, tree: Tree) -> Iterator[None]:
        """While the block reviews the tree, run the check on the head in a second copy.

        This only saves time: a pass becomes a known run, and anything else is found out again.
        """
        if not self._is_worth_a_second_copy:
            yield
            return
        with ThreadPoolExecutor(1) as pool:
            job = pool.submit(self._run_aside, self.reruns.workspace.fix_to_commit(tree))
            try:
                yield
                with suppress(ParrotError, OSError):
                    if passed := job.result():
                        commit, rerun = passed
                        self.reruns.add(commit, self.reruns.check.env, rerun)
            finally:
                process.abandon(until=job.done)

    @property
    def _is_worth_a_second_copy(self) -> bool:
        workspace, toolchain = self.reruns.workspace, self.reruns.toolchain
        return (
            # Tests and unknown commands may use a port or a file that both copies would share.
            all(each.installs or each.role in _ONLY_READ for each in toolchain.check_calls)
            and not toolchain.executor.sandbox  # which would not cover the second copy
            and workspace.seconds_to_copy < _SLOWEST_COPY_SECONDS
            and not (workspace.scratch / "head").exists()
        )

    def _run_aside(self, fix: Fix) -> tuple[Commit, Rerun] | None:
        moved = self.trial_of(fix)
        if not moved or not moved[0].fix:
            return None
        reruns, commit = self.reruns, moved[0].with_fix
        assert isinstance(commit, Commit)
        folder = reruns.workspace.scratch / "head"
        folder.mkdir()
        workspace, executor, envs = self.original.copy_to(folder, reruns.workspace.scratch)
        workspace.prepare(commit, lender=reruns.workspace)
        envs.copy_from_checkout(PROVISIONING_ENV)
        envs.copy_from_checkout(reruns.check.env)
        envs.remove_run_output()
        executor = executor._replace(tox=reruns.toolchain.executor.tox)
        finished = executor.run(reruns.check.env, timeout=reruns.timeout)
        if not finished.ok:
            return None
        reruns.redact.rename(workspace.top, workspace.original_top)
        log = read_run(finished, workspace.charm_path, reruns.redact, reruns.check.command)
        return commit, Rerun(True, log)
