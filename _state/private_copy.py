"""The private copy of a charm with a red check, with its checks ready to run in it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from parrot._checks.check import Check
from parrot._checks.copy_sandbox import confined_to_the_copy
from parrot._checks.env_folders import EnvFolders
from parrot._checks.executor import Executor
from parrot._checks.log import Log
from parrot._checks.reruns import KnownRuns
from parrot._checks.toolchain import Toolchain
from parrot._workspace.checkout import Start
from parrot._workspace.workspace import Workspace, scratch_folder


@dataclass(frozen=True)
class Original:
    """What a private copy is made from."""

    start: Start
    executor: Executor
    """The executor of the first run, which knows the charm's folder."""
    environ: Mapping[str, str]
    left_out: Sequence[Path]
    """Parrot's own files, which may lie in the checkout."""

    def copy_to(self, folder: Path, *also_left_out: Path) -> tuple[Workspace, Executor, EnvFolders]:
        """Copy the checkout, and return the copy with its own executor and envs."""
        charm_path = self.executor.charm_path
        workspace = Workspace(
            self.start,
            charm_path,
            folder,
            self.environ,
            [*self.left_out, *also_left_out],
            # Code that is confined from the start must not choose what parrot copies in for it.
            with_siblings=not self.executor.sandbox,
        )
        workdir, environ = workspace.charm_path / ".tox", workspace.variables(self.executor.environ)
        executor = self.executor._replace(
            charm_path=workspace.charm_path, environ=environ, workdir=workdir
        )
        envs = EnvFolders(charm_path / ".tox", workdir, workspace.moves, self.start.time_ns)
        return workspace, executor, envs


@dataclass(frozen=True)
class PrivateCopy:
    """What all the checks of one charm share while they are healed."""

    original: Original
    workspace: Workspace
    toolchain: Toolchain
    first_failures: Mapping[str, Log]
    """The log of each env that has failed in the checkout."""
    known_runs: KnownRuns = field(default_factory=dict)


@contextmanager
def private_copy(
    original: Original, check: Check, first_failures: Mapping[str, Log]
) -> Iterator[PrivateCopy]:
    """Make the copy, starting with the env of this check, and remove it when the block ends."""
    with scratch_folder(check.scratch_parent()) as scratch:
        workspace, executor, envs = original.copy_to(scratch)
        tools = scratch / "tools"
        tools.mkdir()
        if original.executor.sandbox:
            executor = confined_to_the_copy(executor, workspace, tools, original.executor.sandbox)
        toolchain = Toolchain(executor, envs, check.env, tools)
        try:
            with check.being_healed(workspace):
                yield PrivateCopy(original, workspace, toolchain, first_failures)
        finally:
            toolchain.close()
