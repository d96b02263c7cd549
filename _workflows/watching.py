"""Find the workflows that run checks, and the jobs in them that run the quick ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from parrot._workflows.expansion import Expander, Leg
from parrot._workflows.job_checks import JobCheck, checks_of_a_job
from parrot._workflows.reading import Workflow, as_list
from parrot._workflows.shared_workflows import as_if_local, checks_by_name
from parrot._workflows.step_commands import OTHER, QUICK, UNIT, checks_in, kind_of_name

_EVENTS = ("pull_request", "merge_group", "push", "schedule")


@dataclass(frozen=True)
class QuickJob:
    """A leg that runs quick checks. Its steps end with the last that runs one."""

    leg: Leg
    kinds: frozenset[str]


@dataclass(frozen=True)
class Checks:
    """The checks that a workflow runs."""

    workflow: Workflow
    events: Sequence[str]
    """The events that start it for a change to the code, or on a schedule."""
    quick: Sequence[QuickJob]
    has_others: bool
    """True if it also runs checks that parrot only explains, such as integration tests."""
    outside_tox: Sequence[JobCheck]

    @property
    def is_worth_watching(self) -> bool:
        usable = any(not check.why_not for check in self.outside_tox)
        return bool(self.events and (self.quick or self.has_others or usable))

    def has_one_to_heal(self, usable: Sequence[JobCheck]) -> bool:
        """Return whether it runs a quick check, or one of these checks outside tox."""
        return bool(self.quick) or any(check in usable for check in self.outside_tox)


def find_checks(
    root: Path, workflow: Workflow, workflows: Sequence[Workflow], is_named: bool = False
) -> Checks:
    """Return what a workflow checks.

    If the user named it and no check is recognised, each job's last command is taken for one.
    """
    events = [event for event in _EVENTS if _starts(workflow, event)]
    expander, legs = Expander(root, workflows), []
    for event in events or workflow.triggers:
        known = {(leg.path, leg.job) for leg in legs}
        legs += [leg for leg in expander.legs(workflow, event) if (leg.path, leg.job) not in known]
    quick, has_others = [], False
    for leg in legs:
        by_step = [checks_in(step, root) for step in leg.steps]
        kinds = checks_by_name(leg) if leg.calls else set().union(*by_step)
        if kinds and kind_of_name(leg.job) == OTHER and not _names_a_quick_check(leg, kinds):
            kinds = {OTHER}
        has_others |= OTHER in kinds
        if kinds & QUICK and leg.calls:
            quick += (QuickJob(each, QUICK & kinds) for each in as_if_local(leg))
        elif kinds & QUICK:
            last = max(index for index, found in enumerate(by_step) if found & QUICK)
            quick.append(QuickJob(replace(leg, steps=leg.steps[: last + 1]), QUICK & kinds))
    if is_named and not quick and not has_others:
        quick = [QuickJob(each, QUICK) for leg in legs for each in _with_a_check_last(leg)]
    is_for_changes = not {"pull_request", "push"}.isdisjoint(events)
    outside_tox = [check for leg in legs if is_for_changes for check in checks_of_a_job(leg, root)]
    return Checks(workflow, events, quick, has_others, outside_tox)


def checks_outside_tox(watched: Sequence[Checks]) -> list[JobCheck]:
    """Return the checks that a pull request gets, or a push if no workflow checks pull requests."""
    for_every_change = [each for each in watched if _is_for_every_change(each)]
    return [check for each in for_every_change or watched for check in each.outside_tox]


def _is_for_every_change(checks: Checks) -> bool:
    for_every_push = "push" in checks.events and "branches" not in checks.workflow.triggers["push"]
    return for_every_push or "pull_request" in checks.events


def jobs_to_imitate(watched: Sequence[Checks]) -> list[QuickJob]:
    """Return the jobs whose set-up the heal job needs, with those that run unit tests first.

    A job for pushes or a schedule counts only for a kind of check that no pull request gets.
    """
    jobs: list[QuickJob] = []
    for event in (*_EVENTS, None):
        covered = {kind for job in jobs for kind in job.kinds}
        started = (each for each in watched if next(iter(each.events), None) == event)
        jobs += [job for each in started for job in each.quick if job.kinds - covered]
    return sorted(jobs, key=lambda job: (_shows_little(job.leg), UNIT not in job.kinds))


def _shows_little(leg: Leg) -> bool:
    """Return True for a job in another repository whose caller names no runner and no Python."""
    return not leg.data.get("runs-on") and not any("uses" in step for step in leg.steps)


def _starts(workflow: Workflow, event: str) -> bool:
    """Return whether the workflow runs on the event, and not just for a tag or a closed PR."""
    filters = workflow.triggers.get(event)
    if filters is None:
        return False
    if event == "pull_request" and "types" in filters:
        return any(kind in as_list(filters["types"]) for kind in ("opened", "synchronize"))
    return "tags" not in filters or "branches" in filters or "branches-ignore" in filters


def _names_a_quick_check(leg: Leg, kinds: set[str]) -> bool:
    """Tell `tox -e unit` in a job named `build` from `tox -e $SUITE` in one named `integration`."""
    text = " ".join([leg.calls, *(str(step.get("run", "")) for step in leg.steps)])
    return kind_of_name(leg.job.replace("build", "")) != OTHER or any(
        kind in text for kind in kinds & QUICK
    )


def _with_a_check_last(leg: Leg) -> list[Leg]:
    if leg.calls:
        return as_if_local(leg)
    commands = [index for index, step in enumerate(leg.steps) if "run" in step]
    if not commands:
        return []
    check = {**leg.steps[commands[-1]], "run": "tox"}
    return [replace(leg, steps=[*leg.steps[: commands[-1]], check])]
