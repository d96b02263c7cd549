"""One charm's part: run its quick envs, and heal each red one on top of those before it."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from parrot._base.charm import Charm, slug
from parrot._base.console import say
from parrot._base.errors import SetupError
from parrot._base.settings import CharmSettings, Collection, Deliver, Options, Signing
from parrot._checks.env_kinds import quick_checks
from parrot._checks.tox import Tox
from parrot._checks.tox_config import ask_for_config, read_config
from parrot._delivery.context import Target
from parrot._delivery.names import digest
from parrot._delivery.output import CHECKS_FOLDER
from parrot._delivery.report import Outcome, Result
from parrot._heal import heal_red
from parrot._steps.check import FirstRun, first_run
from parrot._steps.conclude import Mended, up_to_date
from parrot._steps.memory import Footing, Part
from parrot._steps.notes import Notes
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

    @property
    def result(self) -> Result:
        return self.mended.result

    def having(self, result: Result) -> "Checked":
        return replace(self, mended=replace(self.mended, result=result))


def heal_charm(plan: Plan, job: Job) -> list[Checked]:
    # All of them first, as they would run without parrot.
    runs = [(options, _first(plan, job, options)) for options in _checks(plan, job)]
    checked, footing = [], Footing()
    for options, first in runs:
        assert options.output_dir
        result = Result(
            Outcome.PASSED,
            options.collection,
            job.charm.name,
            charm_path=job.charm_dir,
            env=options.env,
            head=plan.target.head if plan.target else "",
            tox_runs=1,
        )
        if isinstance(first, SetupError):
            mended = Mended(replace(result, outcome=Outcome.UNHEALED, notes=[str(first)]))
            checked.append(Checked(job, options.output_dir, mended, str(first), True))
        elif first.is_green:
            seconds = round(first.finished.seconds if first.finished else 0, 2)
            checked.append(
                Checked(job, options.output_dir, Mended(replace(result, seconds=seconds)))
            )
        else:
            checked.append(each := _heal(plan, job, first, footing))
            if plan.takes(each.result):
                footing = Footing(each.mended.edits, each.result.whole_fix)
    say(", ".join(f"{each.result.env} {each.result.outcome}" for each in checked))
    return checked


def _checks(plan: Plan, job: Job) -> list[Options]:
    say("looking for its quick envs")
    path, named = job.charm.path, None
    if (pyproject := path / "pyproject.toml").is_file():
        named = CharmSettings.parse(pyproject.read_bytes(), str(pyproject)).cross_check
    tox = Tox.find(path, plan.environ)
    checks = quick_checks(read_config(ask_for_config(tox), tox), named)
    if not checks:
        raise SetupError(
            "it has no quick tox env, such as lint or unit; "
            "name its own under `cross-check` in [tool.parrot]"
        )
    return [job.options(plan, collection, env) for env, collection in checks.items()]


def _first(plan: Plan, job: Job, options: Options) -> FirstRun | SetupError:
    say(f"running tox -e {options.env}")
    try:
        with first_run(options, plan.environ, job.start, is_quiet=True) as first:
            return first
    except SetupError as error:
        return error


def _heal(plan: Plan, job: Job, first: FirstRun, footing: Footing) -> Checked:
    say(f"{first.check.env} is red; healing it")
    seconds = first.finished.seconds if first.finished else 0
    first = first._replace(started=time.monotonic() - seconds)
    notes = Notes.of(first)
    mended = heal_red(first, notes, Part(plan.target, footing))
    result = replace(
        up_to_date(first, mended.result, notes), head=plan.target.head if plan.target else ""
    )
    return Checked(job, notes.output.path, replace(mended, result=result), notes.problem)
