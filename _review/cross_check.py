"""Run the charm's other quick envs on a fix, which must break none of them."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from parrot._base.console import say
from parrot._checks.compare import is_worse
from parrot._checks.env_kinds import sort_envs
from parrot._checks.failure import Failure
from parrot._checks.log import Log
from parrot._checks.reruns import Rerun
from parrot._report.statements import still_red
from parrot._review.visibility import could_notice
from parrot._state.history import Verdict
from parrot._state.run import Run
from parrot._workspace.change import Fix, joined
from parrot._workspace.workspace import Version

TRANSIENT_TRIES = 3


@dataclass(frozen=True)
class Trial:
    """A fix, and what it is tested on: the tree as it was found, or the PR's head."""

    fix: Fix
    with_fix: Version
    without_fix: Version
    by_llm: bool
    baselines: dict[str, Rerun] = field(default_factory=dict)
    where: str = ""
    under: Fix = ()
    """The fixes for other checks that are there with or without it."""

    @property
    def all_edits(self) -> Fix:
        return joined(self.under, self.fix)


def cross_checked(run: Run, trial: Trial, verdict: Verdict) -> Verdict:
    if not trial.fix:
        return verdict
    envs, left_out = _chosen_envs(run, trial.fix)
    after = _side_by_side(run, envs, trial.with_fix, f"the fix{trial.where}")
    unknown = [env for env in envs if not after[env].passed and env not in trial.baselines]
    trial.baselines.update(
        _side_by_side(run, unknown, trial.without_fix, "the tree without the fix")
    )
    if len(envs) > 1:  # they may share a port or a file, so no fix is blamed on that evidence alone
        for env in [env for env in envs if _is_broken(after[env], trial.baselines.get(env))]:
            after |= _side_by_side(run, [env], trial.with_fix, f"the fix{trial.where}")
    lines = list(verdict.verified)
    for env, rerun in after.items():
        if rerun.passed and not rerun.log.commands_started:
            left_out[env] = "tox skips it here"
        elif rerun.passed:
            lines.append(f"tox -e {env} passes{trial.where}")
        elif _is_broken(rerun, trial.baselines[env]):
            details = "; ".join(map(str, rerun.log.diagnostics[:3])) or rerun.log.output[-600:]
            return replace(verdict, rejection=f"it breaks tox -e {env}: {details}")
        elif rerun.log.red_commands:
            lines.append(still_red(env, trial.where))
        else:
            left_out[env] = "it cannot be set up here, with or without this fix"
    reasons = tuple(f"{env}: {reason}" for env, reason in left_out.items())
    return replace(verdict, verified=tuple(lines), left_out=reasons)


def _is_broken(after: Rerun, before: Rerun | None) -> bool:
    if after.passed or before is None:
        return False
    return before.passed or is_worse(before.log, after.log)


def _chosen_envs(run: Run, fix: Fix) -> tuple[list[str], dict[str, str]]:
    """The envs to run, and the others with the reason for each."""
    known, named = run.reruns.toolchain.envs, run.policy.settings.cross_check
    others = {name: env for name, env in known.items() if name != run.check.env}
    quick, reasons = sort_envs(others, named)
    site = run.site(run.workspace.origin, Failure(Log()))
    chosen = [env.name for env in quick if could_notice(site, env, fix)]
    blind = {env.name: "it cannot tell the difference" for env in quick if env.name not in chosen}
    return chosen, blind | reasons


def _side_by_side(run: Run, envs: Sequence[str], version: Version, what: str) -> dict[str, Rerun]:
    """Those that fail for a transient reason are run again."""
    results: dict[str, Rerun] = {}
    for tries_made in range(TRANSIENT_TRIES):
        if not envs:
            break
        time.sleep(run.settings.backoff * tries_made)
        say(f"running {' and '.join(envs)} on {what}")
        results |= run.reruns.side_by_side(version, envs)
        red = (env for env in envs if not results[env].passed)
        envs = [env for env in red if run.is_transient(Failure(results[env].log))]
    return results
