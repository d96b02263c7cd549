"""One charm's part: run its quick envs, and heal each red one on top of those before it."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from parrot._base.charm import Charm, slug
from parrot._base.console import say
from parrot._base.errors import ParrotError, SetupError
from parrot._base.settings import Collection, Deliver, Options, Signing
from parrot._checks.log import Log
from parrot._checks.tox import Tox
from parrot._checks.turns import turn_at_tox
from parrot._delivery.context import Target
from parrot._pipeline.charms import checks_of
from parrot._pipeline.conclude import Mended, up_to_date
from parrot._pipeline.first_run import FirstRun, first_run
from parrot._pipeline.heal import heal_red
from parrot._report.names import digest
from parrot._report.output import CHECKS_FOLDER
from parrot._report.result import Obstacle, Outcome, Result
from parrot._state.memory import Part, PriorFixes
from parrot._state.notes import Notes
from parrot._workspace.start import Start


@dataclass(frozen=True)
class Plan:
    """What all the charms of one `parrot fix` have in common."""

    deliver: Deliver
    folder: Path
    environ: Mapping[str, str]
    target: Target | None
    extra_index: tuple[Path, ...] = ()
    signing: Signing = field(default_factory=Signing)

    def takes(self, result: Result) -> bool:
        """Whether its fix is part of the whole. A checkout also gets one that only helps."""
        is_partial = result.outcome is Outcome.PARTIAL and self.deliver is Deliver.LOCAL
        return is_partial or result.has_a_fix_for_the_head


@dataclass(frozen=True)
class Job:
    charm: Charm
    start: Start
    label: str

    @property
    def charm_dir(self) -> str:
        return self.charm.path.relative_to(self.start.checkout.root).as_posix()

    def options(self, plan: Plan, collection: Collection, env: str) -> Options:
        name = f"{slug(f'{self.charm.name[:50]} {env[:50]}')}-{digest(self.charm_dir, env)[:6]}"
        return Options(
            collection,
            self.charm.path,
            plan.deliver,
            output_dir=plan.folder / CHECKS_FOLDER / name,
            extra_index=plan.extra_index,
            env=env,
            signing=plan.signing,
        )


@dataclass(frozen=True)
class Checked:
    """One env of one charm, when its worker has finished."""

    job: Job
    folder: Path
    mended: Mended
    problem: str = ""
    is_setup_error: bool = False
    first_log: Log | None = None
    """How it failed in the checkout, if it did."""
    not_run: tuple[str, ...] = ()
    """Notes on the charm's envs that are named like quick ones, and deploy or pack."""

    @property
    def result(self) -> Result:
        return self.mended.result

    def having(self, result: Result) -> "Checked":
        return replace(self, mended=replace(self.mended, result=result))


def heal_charm(plan: Plan, job: Job) -> list[Checked]:
    # All of them first, as they would run without parrot.
    not_run: list[str] = []
    with turn_at_tox(job.charm.path):
        runs = [(options, _first(plan, job, options)) for options in _checks(plan, job, not_run)]
    checked, prior_fixes = [], PriorFixes()
    for options, first in runs:
        if isinstance(first, SetupError):
            checked.append(not_checked(plan, job, options, first))
        elif first.is_green:
            seconds = round(first.finished.seconds if first.finished else 0, 2)
            result = replace(_bare_result(plan, job, options), tox_runs=1, seconds=seconds)
            checked.append(Checked(job, options.output_dir or plan.folder, Mended(result)))
        else:
            checked.append(each := _heal(plan, job, first, prior_fixes))
            if plan.takes(each.result):
                by_llm = prior_fixes.by_llm or each.result.needs_confinement
                prior_fixes = PriorFixes(each.mended.edits, each.result.whole_fix, by_llm)
    say(", ".join(f"{each.result.env} {each.result.outcome}" for each in checked))
    return [replace(each, not_run=tuple(not_run)) for each in checked]


def not_checked(plan: Plan, job: Job, options: Options, error: ParrotError) -> Checked:
    problem = f"{job.label} was not checked: {error}"
    result = replace(
        _bare_result(plan, job, options),
        outcome=Outcome.UNHEALED,
        notes=[problem],
        obstacle=Obstacle.SET_UP,
    )
    folder = options.output_dir or plan.folder
    return Checked(job, folder, Mended(result), problem, isinstance(error, SetupError))


def _bare_result(plan: Plan, job: Job, options: Options) -> Result:
    return Result(
        Outcome.PASSED,
        options.collection,
        job.charm.name,
        charm_path=job.charm_dir,
        env=options.env,
        head=plan.target.head if plan.target else "",
    )


def _checks(plan: Plan, job: Job, not_run: list[str]) -> list[Options]:
    say("looking for its quick envs")
    checks = checks_of(Tox.find(job.charm.path, plan.environ), not_run.append)
    return [job.options(plan, collection, env) for env, collection in checks.items()]


def _first(plan: Plan, job: Job, options: Options) -> FirstRun | SetupError:
    say(f"running tox -e {options.env}")
    try:
        with first_run(options, plan.environ, job.start, is_part=True) as first:
            return first
    except SetupError as error:
        return error


def _heal(plan: Plan, job: Job, first: FirstRun, prior_fixes: PriorFixes) -> Checked:
    say(f"{first.check.env} is red; healing it")
    seconds = first.finished.seconds if first.finished else 0
    first = first._replace(started=time.monotonic() - seconds)
    notes = Notes.of(first)
    mended = heal_red(first, notes, Part(plan.target, prior_fixes))
    result = replace(
        up_to_date(first, mended.result, notes), head=plan.target.head if plan.target else ""
    )
    job = replace(job, start=mended.newer_start or job.start)
    mended, log = replace(mended, result=result), first.failure(notes.redact).log
    return Checked(job, notes.output.path, mended, notes.problem, first_log=log)
