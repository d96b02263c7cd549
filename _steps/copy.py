"""Make the private copy of a red run, and get tox ready in it."""

from collections.abc import Iterator
from contextlib import contextmanager

from parrot._base.errors import ParrotError
from parrot._checks.envs import Envs
from parrot._checks.toolchain import Toolchain
from parrot._steps.check import FirstRun
from parrot._steps.notes import Notes
from parrot._workspace.copier import MAX_INPUT_BYTES, MAX_INPUT_FILES
from parrot._workspace.workspace import Workspace, scratch_folder


@contextmanager
def private_copy(first: FirstRun, notes: Notes) -> Iterator[tuple[Workspace, Toolchain]]:
    """Raises ParrotError where parrot cannot heal. The copy is gone when the block ends."""
    if isinstance(first.obstacle, ParrotError | OSError):
        raise ParrotError(f"nothing was changed: {first.obstacle}")
    if first.obstacle:
        raise first.obstacle
    assert first.start
    check, spare = first.check, notes.output.contents
    if first.options.failed_log:
        spare.append(first.options.failed_log.resolve())
    with scratch_folder() as scratch:
        workspace = Workspace(first.start, check.charm.path, scratch, first.environ, spare)
        notes.redact.rename(workspace.top, workspace.original_top)
        for path in workspace.too_large:
            limit = f"{MAX_INPUT_BYTES // 2**30} GiB or {MAX_INPUT_FILES:,} files"
            notes.add(f"Reruns of the check do not see {path}, which is over {limit}.")
        envs = Envs(check.charm.path / ".tox", workspace.charm_path / ".tox", workspace.moves)
        tox = check.tox._replace(
            charm_path=workspace.charm_path,
            environ=workspace.variables(check.tox.environ),
            workdir=envs.workdir,
        )
        toolchain = Toolchain(tox, envs, check.env)
        try:
            yield workspace, toolchain
        finally:
            toolchain.close()
