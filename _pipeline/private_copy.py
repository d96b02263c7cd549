"""Make the private copy of a red run, and get tox ready in it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from parrot._base.errors import ParrotError
from parrot._checks.confinement import confined_to_the_copy
from parrot._checks.envs import Envs
from parrot._checks.failure import Failure
from parrot._checks.seeds import Seeds
from parrot._checks.toolchain import Toolchain
from parrot._checks.tox import Tox
from parrot._pipeline.first_run import FirstRun
from parrot._state.notes import Notes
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
    with scratch_folder(first.check.scratch_parent()) as scratch:
        workspace = make_copy(first, notes, scratch)
        notes.redact.rename(workspace.top, workspace.original_top)
        for path in workspace.too_large:
            limit = f"{MAX_INPUT_BYTES // 2**30} GiB or {MAX_INPUT_FILES:,} files"
            notes.add(f"Reruns of the check do not see {path}, which is over {limit}.")
        _require_the_faulty_files(workspace, first.check.charm.path, failure)
        seeds = Seeds.of_the_run(first.check.charm.path, first.check.env, failure.log.output)
        (tools := scratch / "tools").mkdir()
        tox, envs = tox_in(first, workspace)
        if outer := first.check.tox.sandbox:
            tox = confined_to_the_copy(tox, workspace, tools, outer)
        toolchain = Toolchain(tox, envs, first.check.env, tools, seeds)
        try:
            with first.check.being_healed(workspace):
                yield workspace, toolchain
        finally:
            toolchain.close()


def make_copy(first: FirstRun, notes: Notes, scratch: Path, *left_out: Path) -> Workspace:
    assert first.start
    spare = [*notes.output.contents, *left_out]
    if first.options.failed_log:
        spare.append(first.options.failed_log.resolve())
    # Code that is confined from the start must not choose what parrot copies in for it.
    with_siblings = not first.check.tox.sandbox
    path = first.check.charm.path
    return Workspace(first.start, path, scratch, first.environ, spare, with_siblings=with_siblings)


def tox_in(first: FirstRun, workspace: Workspace) -> tuple[Tox, Envs]:
    check, workdir = first.check, workspace.charm_path / ".tox"
    environ = workspace.variables(check.tox.environ)
    tox = check.tox._replace(charm_path=workspace.charm_path, environ=environ, workdir=workdir)
    return tox, Envs(check.charm.path / ".tox", workdir, workspace.moves, workspace.start.time_ns)


def _require_the_faulty_files(workspace: Workspace, charm_path: Path, failure: Failure) -> None:
    """A check that cannot see a faulty file would pass in the copy, and nowhere else."""
    faulty = {Path(os.path.normpath(charm_path / each.path)) for each in failure.log.diagnostics}
    if missing := sorted(map(str, faulty.intersection(workspace.left_out_as_new))):
        raise ParrotError(
            f"nothing was changed: {', '.join(missing[:5])} changed during the first run, and "
            "parrot cannot tell what was there before; run it again"
        )
