"""Logs of failed CI jobs: for how many does parrot name the cause?

The cases are in job_logs/, divided at random into two halves. Mend the faults that one half
shows, and measure on the other. The labels are model-made.
"""

import argparse
import io
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

import yaml
from pydantic import BaseModel

from parrot._base.redact import Redactor
from parrot._ci.causes import Cause, Kind, cause_of
from parrot._ci.job_log import read_job_log

HALVES = ("first", "second")
ROOT = "/home/runner/work/sample-operator/sample-operator"
SITE = f"{ROOT}/.tox/integration/lib/python3.10/site-packages"
ERROR = "##[error]"

SET_UP_JOB = """\
Current runner version: '2.328.0'
##[group]Operating System
Ubuntu
24.04.3
##[endgroup]
##[group]GITHUB_TOKEN Permissions
Contents: read
##[endgroup]
Prepare workflow directory
Getting action download info
Download action repository 'actions/checkout@v4' (SHA:0f6d2c9b1a7e48d35c60b9e2f4a18d7c3e5b9a01)
"""
CHECKOUT = f"""\
Syncing repository: acme/sample-operator
##[group]Getting Git version info
Working directory is '{ROOT}'
[command]/usr/bin/git version
git version 2.51.0
##[endgroup]
##[group]Checking out the ref
[command]/usr/bin/git checkout --progress --force refs/remotes/pull/7/merge
HEAD is now at 3c9e1f0 Merge 8a41d27 into b60f5e3
##[endgroup]
"""
CLEAN_UP = f"""\
Post job cleanup.
[command]/usr/bin/git config --global --add safe.directory {ROOT}
[command]/usr/bin/git config --local --name-only --get-regexp core\\.sshCommand
Cleaning up orphan processes
"""


class Step(BaseModel, extra="forbid"):
    """A step's script or action, and its output, where <root> and <site> stand for folders."""

    run: str | None = None
    uses: str | None = None
    output: str = ""


class Case(Step):
    """The step that failed, and its label.

    With neither `run` nor `uses`, the job failed before its first step. With no output either,
    the job has no log.
    """

    name: str
    basis: Literal["quoted", "reconstructed"]
    """Whether a public thread quotes the deciding message, or it follows the tool's format."""
    kinds: list[str]
    """The names of the kinds that count as right."""
    phrases: list[str]
    """A summary names the cause if it has one of these, in any case."""
    transient: bool | Literal["unclear"] = False
    """Whether a rerun would likely cure it. An unclear case is no missed or false outage."""
    exit: int | None = 1
    """The script's exit code, or None if the runner stopped it."""
    later: Step | None = None
    """A step that ran after the failure."""
    annotations: list[str] = []
    """What the forge says of the job, beyond the log's own errors."""

    def has_phrase(self, text: str) -> bool:
        return any(phrase.lower() in text.lower() for phrase in self.phrases)


class RunnerLog:
    """A job's log as an Actions runner writes it, with a time on each line."""

    def __init__(self) -> None:
        self.now = datetime(2026, 6, 1, 9, 0, tzinfo=UTC)
        self.lines: list[str] = []

    def write(self, text: str) -> None:
        for line in text.replace("<site>", SITE).replace("<root>", ROOT).splitlines():
            self.now += timedelta(milliseconds=370)
            self.lines.append(f"{self.now:%Y-%m-%dT%H:%M:%S.%f}0Z {line}\n")

    def write_step(self, step: Step) -> None:
        if step.run:
            script = step.run.splitlines()
            self.write(f"##[group]Run {script[0]}")
            self.write("".join(f"\x1b[36;1m{line}\x1b[0m\n" for line in script))
            self.write("shell: /usr/bin/bash -e {0}\n##[endgroup]")
        elif step.uses:
            self.write(f"##[group]Run {step.uses}\nwith:\n  token: ***\n##[endgroup]")
        self.write(step.output)

    def api_time(self) -> str:
        """Return the time as the API gives it, in whole seconds."""
        return f"{self.now:%Y-%m-%dT%H:%M:%SZ}"


def load(half: str) -> list[Case]:
    path = Path(__file__).parent / "job_logs" / f"{half}.yaml"
    return [Case(**fields) for fields in yaml.safe_load(path.read_text(encoding="utf-8"))]


def job_log(case: Case) -> tuple[str, tuple[str, str]]:
    """Return the whole log of the case's job, and when its failed step began and ended."""
    log = RunnerLog()
    began = log.api_time()
    log.write(SET_UP_JOB)
    has_steps = bool(case.run or case.uses)
    if has_steps:
        log.write("Complete job name: checks")
        log.write_step(Step(uses="actions/checkout@v4", output=CHECKOUT))
        log.write_step(Step(run="pipx install tox", output="  installed package tox 4.30.2"))
        began = log.api_time()
    log.write_step(case)
    if case.run and case.exit is not None:
        log.write(f"{ERROR}Process completed with exit code {case.exit}.")
    ended = log.api_time()
    if case.later:
        log.write_step(case.later)
    if has_steps:
        log.write(CLEAN_UP)
    return "\N{BYTE ORDER MARK}" + "".join(log.lines), (began, ended)


def diagnose(case: Case) -> Cause:
    """Return the cause that parrot finds. As on GitHub, each error is also an annotation."""
    if not case.output:
        return cause_of(None, case.annotations)
    text, failed_between = job_log(case)
    errors = [line.partition(ERROR)[2] for line in text.splitlines() if ERROR in line]
    log = read_job_log(io.BytesIO(text.encode()), Redactor(), failed_between)
    return cause_of(log, [*case.annotations, *errors])


def is_named(case: Case, cause: Cause) -> bool:
    return cause.kind in [Kind[name] for name in case.kinds] and case.has_phrase(cause.summary)


def print_scores(title: str, results: list[tuple[Case, Cause]]) -> None:
    named = [is_named(case, cause) for case, cause in results]
    quoted = [is_named(case, cause) for case, cause in results if case.basis == "quoted"]
    shown = [case.has_phrase("\n".join([cause.summary, *cause.lines])) for case, cause in results]
    missed = [cause.kind is not Kind.OUTAGE for case, cause in results if case.transient is True]
    false = [cause.kind is Kind.OUTAGE for case, cause in results if case.transient is False]
    print(title)
    for label, outcomes in (
        ("named correctly", named),
        ("named correctly, of those whose message is quoted in public", quoted),
        ("in the summary or the lines shown", shown),
        ("outages missed", missed),
        ("false outages", false),
    ):
        print(f"  {label}: {sum(outcomes)} of {len(outcomes)}")


def print_misses(results: list[tuple[Case, Cause]]) -> None:
    for case, cause in results:
        if not is_named(case, cause):
            print(f"  missed: {case.name}")
            print(f"    wanted {' or '.join(case.kinds)}, with one of {case.phrases}")
            print(f"    got {cause.kind.name}: {cause.summary}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", choices=HALVES, help="default: both")
    parser.add_argument("--misses", action="store_true", help="list the causes not named")
    options = parser.parse_args()
    everything = []
    for half in [options.half] if options.half else HALVES:
        results = [(case, diagnose(case)) for case in load(half)]
        print_scores(f"the {half} half", results)
        if options.misses:
            print_misses(results)
        everything += results
    if not options.half:
        print_scores("in all", everything)
    return 0


if __name__ == "__main__":
    sys.exit(main())
