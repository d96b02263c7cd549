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
_NO_VERDICT = {"cd", "popd", "echo", "exit", "true", "then", "else", "fi", "done", "esac", ")", "}"}


def with_their_commands(jobs: Jobs, state: BranchState) -> Jobs:
    """Return the jobs, each with the checks that its failed step has run."""
    if not any(job.log and job.is_a_cause for job in jobs.failed):
        return jobs
    remote, target = state.remote, state.target
    try:
        # CI tests a PR's merge, which also has the checks that the base has gained since it began.
        base = [remote.tip(target.base_branch) or target.base] if target.pr else []
        commits = map(remote.fetch, [*base, target.head])
        checks = [
            each for sha in commits for each in _checks_in(Layout.of_a_commit(remote.repo, sha))
        ]
    except ParrotError:  # The jobs are explained all the same.
        return jobs
    failed = []
    for job in jobs.failed:
        script = job.log.command if job.log and job.is_a_cause else ""
        run = {(folder, c.name): (folder, c) for folder, c in checks if is_run_by(script, c)}
        failed.append(replace(job, command_checks=tuple(run.values())))
    return replace(jobs, failed=failed)


def _checks_in(layout: Layout) -> Iterator[tuple[str, CommandCheck]]:
    for folder in layout.folders_with_checks():
        read = layout.in_folder(folder)
        with suppress(ParrotError):  # The heal job reports settings that are wrong.
            checks = found_checks(read) | configured_checks(read, PurePosixPath(folder))
            yield from ((folder, check) for check in checks.values())


def is_run_by(script: str, check: CommandCheck) -> bool:
    """Return whether a step's script, or the action that it names, has a check's last command.

    The earlier ones may stand for the step's folder and variables, or for steps before it.
    """
    if _HOOK_RUNNERS.search(script) and _HOOK_RUNNERS.search(check.command):
        return True
    ours = [words for words in _commands(check.command) if words[0] not in _NO_VERDICT]
    return bool(ours) and any(_has(line, ours[-1]) for line in _commands(script))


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
