"""The failed CI run that `parrot fix` starts from: which checks to run, and how CI failed them."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from parrot._base.charm import Charm
from parrot._base.command_checks import checks_in
from parrot._base.options import CommandCheck
from parrot._checks.env_kinds import FORMAT_ENVS
from parrot._checks.log import Log
from parrot._checks.tox_config import Env
from parrot._ci.causes import Kind
from parrot._ci.job_log import FailedEnv
from parrot._ci.jobs import FailedJob, Jobs, is_of_a_quick_check
from parrot._report.job_rows import JobRow


@dataclass(frozen=True)
class InCI:
    """How one job failed in one check."""

    job: FailedJob
    log: Log

    @property
    def is_transient(self) -> bool:
        return self.job.cause.kind is Kind.OUTAGE

    @property
    def formats_first(self) -> bool:
        """True if the job has also run the charm's format env, as a bare `tox` can."""
        return bool(self.job.log and set(FORMAT_ENVS) & set(self.job.log.passed_envs))


@dataclass
class Suspicion:
    """What the failed jobs say about one charm."""

    envs: dict[str, list[InCI]] = field(default_factory=dict)
    """The failures of each check that a log names."""
    possible: dict[str, list[InCI]] = field(default_factory=dict)
    """The failures of the steps that ran a check's command, but also others or in another place."""
    outside_tox: list[InCI] = field(default_factory=list)
    """The findings that a job reported with no tox env, which may be of any of the charm's."""
    unread: list[FailedJob] = field(default_factory=list)
    """The jobs whose logs could not be read."""

    @property
    def jobs(self) -> list[FailedJob]:
        failures = [*chain(*self.envs.values(), *self.possible.values()), *self.outside_tox]
        return [*(each.job for each in failures), *self.unread]

    def loose_ends(self, quick_envs: Collection[str]) -> list[InCI]:
        """Return the findings that belong to none of these envs by name."""
        others = (each for env, seen in self.envs.items() if env not in quick_envs for each in seen)
        return [*self.outside_tox, *(each for each in others if is_of_a_quick_check(each.log))]

    def points_to(self, env: Env) -> bool:
        """Return whether a failed job has run a check, or names one of the check's checkers."""
        clues = [f"{job.name} {job.log.command if job.log else ''}" for job in self.jobs]
        clues += (found.tool for each in self.outside_tox for found in each.log.diagnostics)
        names = {env.name, *(call.checker.name for call in env.calls if call.checker)}
        is_named = any(name.lower() in clue.lower() for name in names for clue in clues)
        return is_named or env.name in self.envs or env.name in self.possible

    def envs_to_run(self, quick_envs: Collection[str]) -> list[str]:
        """Return the quick envs that failed, or all of them if that cannot be told."""
        is_a_guess = self.unread or self.loose_ends(quick_envs)
        return [env for env in quick_envs if is_a_guess or env in self.envs or env in self.possible]


@dataclass
class FailedRun:
    jobs: Jobs
    rows: Sequence[JobRow]
    base_branch: str

    def suspicions(
        self, charms: Sequence[Charm], likely: Callable[[], Sequence[Charm]], root: Path
    ) -> Mapping[Charm, Suspicion]:
        """Return the charms in which a job failed. A log that names none points to the `likely`."""
        folders = {charm: charm.path.relative_to(root).as_posix() for charm in charms}
        of_the_root = [charm for charm in charms if charm.path == root and checks_in(root)]
        found: dict[Charm, Suspicion] = {}
        for job in self.jobs.failed:
            commands = _commands_of(job, folders, likely)
            script = job.log.command.strip() if job.log else ""
            for charm, check in commands:
                assert job.log
                suspicion = found.setdefault(charm, Suspicion())
                is_sure = len(commands) == 1 and script.split() == check.command.split()
                failures = suspicion.envs if is_sure else suspicion.possible
                failures.setdefault(check.name, []).append(InCI(job, job.log.log))
            if not job.quick_envs and any(script in check.command for _, check in commands):
                continue  # The step ran nothing else.
            is_unplaced = job.may_hide_a_check or any(env.folder is None for env in job.quick_envs)
            unplaced = (_named_by(job, folders) or likely()) if is_unplaced else ()
            for env in job.quick_envs:
                for charm in unplaced if env.folder is None else _holding(env, folders):
                    failures = found.setdefault(charm, Suspicion()).envs.setdefault(env.name, [])
                    failures.append(InCI(job, env.log))
            # A job that is named for one charm may also run an action on the whole repository.
            for charm in {*unplaced, *of_the_root} if job.may_hide_a_check else ():
                suspicion = found.setdefault(charm, Suspicion())
                if job.log:
                    suspicion.outside_tox.append(InCI(job, job.log.log))
                else:
                    suspicion.unread.append(job)
        return {charm: found[charm] for charm in charms if charm in found}


def _commands_of(
    job: FailedJob, folders: Mapping[Charm, str], likely: Callable[[], Sequence[Charm]]
) -> list[tuple[Charm, CommandCheck]]:
    """Return the command checks that a job may have failed in, each with its charm."""
    charms = {folder: charm for charm, folder in folders.items()}
    found = [(charms[folder], check) for folder, check in job.command_checks if folder in charms]
    if len({charm for charm, _ in found}) > 1:
        chosen = _named_by(job, folders) or likely()
        return [each for each in found if each[0] in chosen] or found
    return found


def _holding(env: FailedEnv, folders: Mapping[Charm, str]) -> list[Charm]:
    """Return the innermost charm that holds the env's folder, if any does."""
    around = [
        charm
        for charm, folder in folders.items()
        if folder == "." or f"{env.folder}/".startswith(f"{folder}/")
    ]
    return sorted(around, key=lambda charm: len(charm.path.parts))[-1:]


def _named_by(job: FailedJob, folders: Mapping[Charm, str]) -> list[Charm]:
    """Return the charms that the job's name or command mentions, as a matrix's job does."""
    words = set(re.findall(r"[\w.-]+", f"{job.name} {job.log.command if job.log else ''}"))
    return [charm for charm, folder in folders.items() if folder != "." and _names(charm) & words]


def _names(charm: Charm) -> set[str]:
    return {charm.name, charm.path.name}
