"""Tell which of a repository's command checks the failed step of a job has run."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath

from parrot._base.command_checks import configured_checks, found_checks
from parrot._base.errors import ParrotError
from parrot._base.options import CommandCheck
from parrot._checks.charm_folders import Layout
from parrot._ci.jobs import Jobs
from parrot._delivery.branch_state import BranchState

_HOOK_RUNNERS = re.compile(r"pre-commit/action@|pre-commit-ci/|\bpre-commit run\b")


def with_their_commands(jobs: Jobs, state: BranchState) -> Jobs:
    """Return the jobs, each with the checks of the tested commit that its step's script has."""
    if not any(job.log and job.is_a_cause for job in jobs.failed):
        return jobs
    try:
        layout = Layout.of_a_commit(state.remote.repo, state.remote.fetch(state.target.head))
    except ParrotError:  # The jobs are explained all the same.
        return jobs
    checks, failed = list(_checks_in(layout)), []
    for job in jobs.failed:
        script = job.log.command if job.log and job.is_a_cause else ""
        run = tuple((folder, check) for folder, check in checks if is_run_by(script, check))
        failed.append(replace(job, command_checks=run))
    return replace(jobs, failed=failed)


def _checks_in(layout: Layout) -> Iterator[tuple[str, CommandCheck]]:
    for folder in layout.folders_with_checks():
        read = layout.in_folder(folder)
        with suppress(ParrotError):  # The heal job reports settings that are wrong.
            checks = found_checks(read) | configured_checks(read, PurePosixPath(folder))
            yield from ((folder, check) for check in checks.values())


def is_run_by(script: str, check: CommandCheck) -> bool:
    """Return whether a step's script, or the action that it names, has a check's command."""
    if _HOOK_RUNNERS.search(script) and _HOOK_RUNNERS.search(check.command):
        return True
    theirs = list(_commands(script))
    # A step's folder is often given beside its script, and so is in no log.
    ours = [words for words in _commands(check.command) if words[0] != "cd"]
    return bool(ours) and all(any(_has(line, words) for line in theirs) for words in ours)


def _commands(script: str) -> Iterator[list[str]]:
    """Yield the words of each command in a script, without their quotes."""
    for line in re.split(r"\n|&&|;", script.replace("\\\n", " ")):
        words = re.sub(r"(^|\s)#.*|['\"]", "", line).split()
        if words:
            yield words


def _has(line: list[str], command: list[str]) -> bool:
    """Return whether a line has a command, be it behind a launcher or among other recipes."""
    if command[0] in ("make", "just") and len(command) == 2:
        return command[0] in line and command[1] in line[line.index(command[0]) :]
    return any(line[start : start + len(command)] == command for start in range(len(line)))
