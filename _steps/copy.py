"""Make the private copy of a red run, and get tox ready in it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from parrot._base.errors import ParrotError
from parrot._checks.envs import Envs
from parrot._checks.failure import Failure
from parrot._checks.toolchain import Toolchain
from parrot._steps.check import FirstRun
from parrot._steps.notes import Notes
from parrot._workspace.copier import MAX_INPUT_BYTES, MAX_INPUT_FILES
from parrot._workspace.workspace import Workspace, scratch_folder


@contextmanager
def private_copy(
    first: FirstRun, failure: Failure, notes: Notes
) -> Iterator[tuple[Workspace, Toolchain]]:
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
        _require_the_faulty_files(workspace, check.charm.path, failure)
        envs = Envs(
            check.charm.path / ".tox",
            workspace.charm_path / ".tox",
            workspace.moves,
            first.start.time_ns,
        )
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


def _require_the_faulty_files(workspace: Workspace, charm_path: Path, failure: Failure) -> None:
    """A check that cannot see a faulty file would pass in the copy, and nowhere else."""
    faulty = {Path(os.path.normpath(charm_path / each.path)) for each in failure.log.diagnostics}
    if missing := sorted(map(str, faulty.intersection(workspace.left_out_as_new))):
        raise ParrotError(
            f"nothing was changed: {', '.join(missing[:5])} changed during the first run, and "
            "parrot cannot tell what was there before; run it again"
        )
