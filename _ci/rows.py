"""Describe a run's failed jobs for a page, with how each of them last ended on the base branch."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from parrot._base.text import one_line
from parrot._ci.causes import Kind
from parrot._ci.jobs import FAILED, FailedJob, Jobs
from parrot._delivery.ci_run import is_the_same_job
from parrot._delivery.flakes import Flake, Flakes
from parrot._delivery.forge import DeliveryError
from parrot._delivery.hosts import GitHub
from parrot._delivery.target import Target
from parrot._report.job_rows import JobRow
from parrot._report.names import digest

_MOST_RUNS_LISTED, _MOST_RUNS_READ = 100, 5
_MOST_ENVS, _MOST_TESTS, _MOST_LINES = 30, 20, 12
_EVENTS_OF_A_BRANCH = ("push", "schedule", "workflow_dispatch")


class _OnTheBase(NamedTuple):
    is_red: bool | None = None
    url: str = ""


def describe(jobs: Jobs, target: Target, flakes: Flakes) -> list[JobRow]:
    """Return a row for each job that failed."""
    on_the_base = _on_the_base(target, {job.name for job in jobs.failed if job.is_a_cause})
    flaky = flakes.among({test for job in jobs.failed for test in job.failed_tests})
    return [_row(job, on_the_base.get(job.name, _OnTheBase()), flaky) for job in jobs.failed]


def _row(job: FailedJob, on_the_base: _OnTheBase, flaky: Sequence[Flake]) -> JobRow:
    cause, tests = job.cause, job.failed_tests
    # A finding's path is relative to its charm, and two charms can have the same one.
    folders = [env.folder for env in job.quick_envs if env.folder not in (None, ".")]
    place = f"in {folders[0]}, " if folders and cause.kind in (Kind.FINDINGS, Kind.TESTS) else ""
    # Jobs whose cause is not known have not been shown to share one.
    is_apart = cause.kind is Kind.UNKNOWN and job.log
    signature = digest(cause.signature, job.name if is_apart else place)
    envs = [[env.name, env.folder or ""] for env in job.quick_envs]
    envs += ([check.name, folder] for folder, check in job.command_checks)
    return JobRow(
        job.name,
        job.url,
        job.step,
        command=one_line(job.log.command) if job.log else "",
        kind=cause.kind.value,
        cause=one_line(place + cause.summary),
        lines=[line[:400] for line in cause.lines[:_MOST_LINES]],
        signature=signature if job.is_a_cause else "",
        is_a_cause=job.is_a_cause,
        is_transient=cause.kind is Kind.OUTAGE,
        envs=envs[:_MOST_ENVS],
        may_hide_a_check=job.may_hide_a_check,
        tests=[test[:300] for test in tests[:_MOST_TESTS]],
        flakes=[str(each) for each in flaky if each.test in tests][:_MOST_TESTS],
        red_on_the_base=on_the_base.is_red,
        base_url=on_the_base.url,
    )


def _on_the_base(target: Target, names: Collection[str]) -> dict[str, _OnTheBase]:
    """Return how each of these jobs last ended on the PR's base, as far as the forge says."""
    forge, found = target.host.connect(), {}
    if not target.pr or not target.run or not isinstance(forge, GitHub):
        return {}
    with suppress(DeliveryError):
        for path, run_id in _latest_runs_of_the_base(forge, target):
            ended = [j for j in forge.jobs(run_id) if j["conclusion"] in (*FAILED, "success")]
            for name in set(names) - found.keys():
                same = [job for job in ended if job["name"] == name]
                if path != target.run.path:
                    same = [job for job in ended if is_the_same_job(job["name"], name)]
                if len(same) == 1:
                    url = f"{target.host.run_url(run_id)}/job/{int(same[0]['id'])}"
                    found[name] = _OnTheBase(same[0]["conclusion"] in FAILED, url)
            if len(found) == len(names):
                break
    return found


def _latest_runs_of_the_base(forge: GitHub, target: Target) -> list[tuple[str, int]]:
    """Return each workflow's file and newest run on the base, starting with the failed one."""
    assert target.run
    listed = forge.pages(
        "actions/runs", "workflow_runs", branch=target.base_branch, status="completed"
    )
    newest: dict[str, int] = {}
    for run in islice(listed, _MOST_RUNS_LISTED):
        if run["event"] in _EVENTS_OF_A_BRANCH and run["conclusion"] in (*FAILED, "success"):
            newest.setdefault(run.get("path") or run["name"], int(run["id"]))
    own = target.run.path
    return sorted(newest.items(), key=lambda item: item[0] != own)[:_MOST_RUNS_READ]
