"""Rerun the failed jobs of a pull request's run, once, if an outage is all that went wrong."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from parrot._base.console import say
from parrot._base.errors import ParrotError
from parrot._base.settings import CharmSettings
from parrot._ci.causes import Kind
from parrot._ci.jobs import FailedJob
from parrot._delivery.branch_state import BranchState
from parrot._delivery.forge import DeliveryError

_NAMES_A_RELEASE = re.compile(r"(?i)(?<![\w/-])(release|publish|promote)\b|\bto charmhub")
_RELEASES = re.compile(
    r"craft (upload|release|promote|publish)|(upload|release|promote)-charm|release-libraries"
    r"|(terraform|tofu)\b.{0,80} apply|(docker|podman) push|twine upload|uv publish|gh release"
)
_DEPLOYS, _TESTS = re.compile(r"(?i)deploy"), re.compile(r"(?i)test|integration|e2e|spread")


def rerun_if_unlucky(state: BranchState, jobs: Sequence[FailedJob]) -> bool:
    """Return whether the jobs were started again. They must come from the forge's own logs."""
    run, causes = state.target.run, [job for job in jobs if job.is_a_cause]
    if not run or not causes or not all(job.cause.kind is Kind.OUTAGE for job in causes):
        return False
    try:
        why = _why_not(state, jobs)
        if not why:
            state.forge.call("POST", f"actions/runs/{run.id}/rerun-failed-jobs")
    except ParrotError as error:
        is_forbidden = isinstance(error, DeliveryError) and error.status == 403
        why = "the job needs `actions: write`" if is_forbidden else str(error)
    say(f"the failed jobs are not rerun: {why}" if why else "rerunning the failed jobs, once")
    return not why


def _why_not(state: BranchState, jobs: Sequence[FailedJob]) -> str:
    target = state.target
    assert target.run
    for job in filter(_may_release, jobs):
        return f"{job.name} may release or deploy something, which must not happen twice"
    now = state.forge.call("GET", f"actions/runs/{target.run.id}")
    if now["event"] != "pull_request" or not target.pr:
        return "the run is not for a pull request"
    if now["run_attempt"] > 1 or now["status"] != "completed":
        return "they have been rerun already"
    base = state.remote.tip(target.base_branch) or target.base
    if not all(_allows_a_rerun(state, commit) for commit in (base, target.head)):
        return "[tool.parrot] has rerun = false"
    return ""


def _may_release(job: FailedJob) -> bool:
    """Return whether a job may change anything beyond its runner. A test's deployment does not."""
    names, command = (job.name, *job.steps_begun), job.log.command if job.log else ""
    is_named_so = any(map(_NAMES_A_RELEASE.search, names))
    deploys = _DEPLOYS.search(job.name) and not _TESTS.search(job.name)
    return is_named_so or bool(deploys) or any(map(_RELEASES.search, (*names, command)))


def _allows_a_rerun(state: BranchState, commit: str) -> bool:
    """Return False if any charm says no, since the jobs of a run can only be rerun together."""
    repo = state.remote.repo
    files = repo.entries(state.remote.fetch(commit))
    paths = (
        path for path in files if PurePosixPath(path).name in ("pyproject.toml", "parrot.toml")
    )
    texts = {path: repo.read(commit, path) or b"" for path in paths}
    tables = (
        CharmSettings.parse(text, path)
        for path, text in texts.items()
        if b"parrot" in text or path.endswith("parrot.toml")
    )
    return all(settings.rerun for settings in tables)
