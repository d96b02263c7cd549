"""Make one fix of all the charms' fixes, and run the checks that were red on it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from parrot._base.console import say
from parrot._base.errors import ParrotError
from parrot._base.settings import Deliver, seconds
from parrot._checks.check import Check
from parrot._checks.confinement import Confinement
from parrot._checks.failure import Failure
from parrot._checks.log import Log
from parrot._checks.reruns import Reruns
from parrot._checks.tox import Tox
from parrot._delivery.remote import Remote
from parrot._delivery.stack import Stack
from parrot._pipeline.chain import Checked, Job, Plan
from parrot._pipeline.first_run import FirstRun
from parrot._pipeline.pool import in_workers
from parrot._pipeline.private_copy import private_copy
from parrot._pipeline.progress import Progress
from parrot._report.result import Fault, Outcome, Result
from parrot._report.statements import verified_together
from parrot._state.notes import Notes
from parrot._workspace.change import Fix
from parrot._workspace.fix import applied, is_within, side_by_side
from parrot._workspace.repo import Repo
from parrot._workspace.workspace import Commit


@dataclass(frozen=True)
class _Red:
    """A check that is not green with all the fixes."""

    why: str
    log: Log


@dataclass
class CombinedFix:
    plan: Plan
    notes: Notes
    repo: Repo
    checked: list[Checked]
    fix: Fix = ()
    """The whole, as last verified."""
    tox_runs: int = 0
    _has_misfits: bool = False

    def settle(self) -> None:
        """Make the whole, and have each result say what holds for it."""
        self._combine_what_fits()
        results = [each.result for each in self.checked]
        self.checked = [
            each.having(verified_together(each.result, results, self.fix)) for each in self.checked
        ]

    def _combine_what_fits(self) -> None:
        """A fix that does not go with the others is left out, and so are those built on it."""
        while True:
            self.fix, misfits = self._combined()
            misfits = misfits or self._verify_the_whole()
            if not misfits:
                return
            self._leave_out(misfits)
            if self.plan.deliver is Deliver.LOCAL:  # where the edits are still of use
                self.fix = self._combined()[0]
                return

    def verify(self, stack: Stack, results: Sequence[Result]) -> dict[str, str]:
        """For a fix branch that also holds other jobs' commits."""
        if (fix := stack.fix) == self.fix:
            return {}
        keys = {result.name.key for result in results}
        checks = [each for each in self.checked if each.result.name.key in keys]
        red = self._red(checks, fix, by_llm=stack.has_llm_code)
        return {key: each.why for key, each in red.items()}

    @property
    def tops(self) -> list[Checked]:
        """For each charm, the last check whose fix is taken. It holds the earlier ones."""
        taken = (each for each in self.checked if self.plan.takes(each.result))
        return list({each.job.label: each for each in taken}.values())

    def _combined(self) -> tuple[Fix, dict[str, str]]:
        fix: Fix = ()
        for top in self.tops:
            if (both := side_by_side(self.repo, fix, top.result.whole_fix)) is None:
                why = "it edits the same lines as the fix for another charm"
                return fix, {each.result.name.key: why for each in self._taken(top.job)}
            fix = both
        return fix, {}

    def _taken(self, job: Job) -> list[Checked]:
        return [e for e in self.checked if e.job.label == job.label and self.plan.takes(e.result)]

    def _verify_the_whole(self) -> dict[str, str]:
        doubtful = [each for each in self.checked if self._is_in_doubt(each)]
        taken = (each.result for each in self.checked if self.plan.takes(each.result))
        red = self._red(doubtful, self.fix, by_llm=any(each.needs_confinement for each in taken))
        misfits = {}
        for each in doubtful:
            result, key = each.result, each.result.name.key
            if key not in red and result.outcome in (Outcome.UNHEALED, Outcome.PARTIAL):
                self._replace(each, self._healed_by_the_others(each))
            elif key in red and result.outcome is Outcome.HEALED:
                misfits[key] = red[key].why
            elif key in red and self.plan.takes(result) and red[key].log.diagnostics:
                self._replace(each, result.leaving(red[key].log))
            elif key in red and result.is_green:
                why = f"it breaks {result.name}"
                misfits |= {other.result.name.key: why for other in self._intruders(each.job)}
        return misfits

    def _is_in_doubt(self, checked: Checked) -> bool:
        """Whether the whole has edits that the check's own healing has not seen."""
        result = checked.result
        if result.outcome is Outcome.HEALED:
            rides_on_a_misfit = self._has_misfits and not result.fix
            return result.has_a_fix_for_the_head and (len(self.tops) > 1 or rides_on_a_misfit)
        if result.is_green:
            return bool(self._intruders(checked.job))
        if result.left_alone or result.fault is Fault.BASE or checked.problem:
            return False
        later = self.checked[self.checked.index(checked) + 1 :]
        has_later_fixes = any(
            each in later and each.result.fix for each in self._taken(checked.job)
        )
        return has_later_fixes or bool(self._intruders(checked.job))

    def _intruders(self, job: Job) -> list[Checked]:
        """The fixes of other charms that edit this one's folder, as one inside it does."""
        return [
            each
            for each in self.checked
            if each.job.label != job.label
            and self.plan.takes(each.result)
            and any(is_within(change.path, job.charm_dir) for change in each.result.fix)
        ]

    def _healed_by_the_others(self, checked: Checked) -> Result:
        result = checked.result
        verified = [f"tox -e {result.env} passes with the other fixes"]
        result = replace(result, outcome=Outcome.HEALED, verified=verified).leaving(Log())
        if self.plan.takes(checked.result):
            return result
        earlier = self.checked[: self.checked.index(checked)]
        under = [each.result.whole_fix for each in self._taken(checked.job) if each in earlier]
        return replace(
            result,
            fix=(),
            under=under[-1] if under else (),
            files=(),
            flags=(),
            rules=(),
            gave_up_on="",
            patch_is_private=False,
        )

    def _replace(self, checked: Checked, result: Result) -> None:
        self.checked[self.checked.index(checked)] = checked.having(result)

    def _leave_out(self, misfits: dict[str, str]) -> None:
        fallen: set[str] = set()
        self._has_misfits = True
        for each in list(self.checked):
            why = misfits.get(each.result.name.key)
            is_built_on_one = each.job.label in fallen and self.plan.deliver is not Deliver.LOCAL
            if not why and is_built_on_one and self.plan.takes(each.result):
                why = "it was made on top of a fix that does not"
            if why:
                fallen.add(each.job.label)
                note = f"This fix does not go with the others: {why}."
                say(f"{each.job.label}: {note}")
                partly = replace(each.result, outcome=Outcome.PARTIAL, verified=())
                self._replace(each, partly.noting(note))

    def _red(self, checks: Sequence[Checked], fix: Fix, *, by_llm: bool) -> dict[str, _Red]:
        """By key, why any of the checks is not green with the fix."""
        by_charm: dict[str, list[Checked]] = {}
        for each in checks:
            by_charm.setdefault(each.job.label, []).append(each)
        with Progress(list(by_charm)) as progress:
            answers = in_workers(
                partial(_run_on, self.plan, self.notes, fix, by_llm),
                list(by_charm.values()),
                lambda group, line: progress.update(group[0].job.label, line),
            )
        red = {}
        for group, answer in zip(by_charm.values(), answers, strict=True):
            if isinstance(answer, ParrotError):
                why = f"it could not be run with the other fixes ({answer})"
                answer = {each.result.name.key: _Red(why, Log()) for each in group}, 0
            red |= answer[0]
            self.tox_runs += answer[1]
        return red


def _run_on(
    plan: Plan, notes: Notes, fix: Fix, by_llm: bool, group: list[Checked]
) -> tuple[dict[str, _Red], int]:
    """In a worker, for checks of one charm. Also returns the number of tox runs."""
    job, keys = group[0].job, {each.result.env: each.result.name.key for each in group}
    options = job.options(plan, group[0].result.collection, group[0].result.env)
    check = Check(
        job.charm, options.collection, Tox.find(job.charm.path, plan.environ), options.env
    )
    start = job.start
    first = FirstRun(
        options,
        plan.environ,
        check,
        start.checkout,
        start,
        None,
        False,
        None,
        False,
        time.monotonic(),
    )
    with private_copy(first, Failure(Log()), notes) as (workspace, toolchain):
        bottom, parent = workspace.tree_as_tested(), start.head
        if plan.target and plan.deliver is not Deliver.LOCAL:
            remote = Remote(workspace.repo, plan.target.host, Repo(start.checkout.root))
            bottom = parent = remote.fetch(plan.target.head)
        tree = applied(workspace.repo, fix, bottom)
        whole = Commit(workspace.repo.commit(tree, [parent], "All the fixes"))

        def save(name: str, text: str) -> None:
            notes.output.log(name.replace("tox-", f"tox-{group[0].folder.name}-", 1), text)

        timeout = seconds(plan.environ, "PARROT_CHECK_TIMEOUT", 0) or check.patience
        reruns = Reruns(check, workspace, toolchain, timeout, notes.redact, save)
        confinement = Confinement(reruns, plan.environ, cross_check=list(keys))
        known = {each.result.env: each.first_log for each in group if each.first_log}
        if by_llm and (obstacle := confinement.begin(workspace.as_found, known)):
            raise ParrotError(obstacle)
        say(f"running {' and '.join(keys)} with all the fixes")
        runs = reruns.side_by_side(whole, list(keys))
        for each in group:  # no fix is dropped for a blip, or for a port that two envs share
            if each.result.outcome is Outcome.HEALED and not runs[each.result.env].passed:
                runs |= reruns.side_by_side(whole, [each.result.env])
        red = {
            keys[env]: _Red(
                f"tox -e {env} fails with all of them"
                + "".join(f" ({found})" for found in rerun.log.diagnostics[:1]),
                rerun.log,
            )
            for env, rerun in runs.items()
            if not rerun.passed
        }
        return red, reruns.count
