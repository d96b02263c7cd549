"""Which parts of a private copy confined code may use."""

import re
from pathlib import Path

from parrot._checks.executor import Executor
from parrot._sandbox.readable import programs_named_in
from parrot._sandbox.sandbox import Area, Sandbox
from parrot._workspace.workspace import Workspace

_HOLDS_LOGINS = re.compile(
    r"(?i)(^|/)(\.env[^/]*(/.*)?|[^/]*\.(env|auth)|\.(netrc|pypirc|npmrc|git-credentials|secrets)"
    r"|gha-creds-[^/]*|[^/]*kubeconfig[^/]*)$"
)


def confined_to_the_copy(
    executor: Executor, workspace: Workspace, tools: Path, first: Sandbox
) -> Executor:
    """Return the copy's executor in a worker, with the first run's home and caches."""
    sandbox = first.moved_to(area_of(workspace, tools), program_folders(workspace))
    return executor._replace(sandbox=sandbox)


def area_of(workspace: Workspace, tools: Path) -> Area:
    """Return the folders that confined code may use, and the files in them that it may not."""
    objects, private = workspace.scratch / "checkpoints/objects", private_files(workspace)
    # The checkpoints hold those files too.
    blobs = [workspace.repo.store(path.read_bytes()) for path in private if path.is_file()]
    return Area(
        trees=[workspace.top, tools],
        git_folders=workspace.git_folders,
        checkout=workspace.start.checkout.root,
        private_files=[*private, *(objects / sha[:2] / sha[2:] for sha in blobs)],
        also_readable=[objects],  # for a run on a fix's commit
    )


def private_files(workspace: Workspace) -> list[Path]:
    """Return the copies of files such as `.env`, which no commit holds since they have logins."""
    names = (path.relative_to(workspace.original_top) for path in workspace.uncommitted_inputs)
    return [workspace.top / name for name in names if _HOLDS_LOGINS.search(str(name))]


def program_folders(workspace: Workspace) -> list[Path]:
    """Return the folders from which the charm's checks start programs."""
    charm = workspace.charm_path
    return [*programs_named_in(charm), *charm.glob(".tox/*/bin"), *charm.glob("*env*/bin")]
