"""Run the check on a fix, and then the charm's other quick envs, which the fix must not break."""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from parrot._base.console import count, say
from parrot._base.errors import ParrotError
from parrot._checks.compare import is_worse, why_fewer_tests, why_hollow
from parrot._checks.env_kinds import sort_envs
from parrot._checks.failure import Failure
from parrot._checks.lacks import missing_program
from parrot._checks.log import Log
from parrot._checks.reruns import Rerun, Reruns
from parrot._report.statements import WITH_THE_OTHERS, still_red
from parrot._review.visibility import could_notice
from parrot._state.active_rules import ActiveRules
from parrot._state.history import History, Verdict
from parrot._state.sites import Sites
from parrot._workspace.change import Fix, joined
from parrot._workspace.workspace import Commit, Version

_TRANSIENT_TRIES = 3


@dataclass(frozen=True)
class Trial:
    """A fix, and the files that it is tested on: those that were found, or a commit's."""

    fix: Fix
    with_fix: Version
    without_fix: Version
    under: Fix = ()
    """The fixes for other checks, which are there with or without it."""
    where: str = ""
    """The words that follow "passes" in the report, such as " on 0123abc"."""

    @property
    def all_edits(self) -> Fix:
        return joined(self.under, self.fix)


@dataclass(frozen=True)
class Verifier:
    reruns: Reruns
    sites: Sites
    rules: ActiveRules
    doubtful_files: Sequence[str]
    """Files in the copy that the failing run may have written, for all that parrot knows."""

    def verify_all(self, trial: Trial, history: History) -> Verdict:
        """Run the check on a fix that has been reviewed already, and then the other envs."""
        verdict = self.verify(trial, history)
        return self.cross_check(trial, verdict) if verdict.is_green else verdict

    def verify(
        self, trial: Trial, history: History, renamed_tests: Collection[str] | None = None
    ) -> Verdict:
        """Run the check, and accept a pass only if it did all that the failing runs did.

        With `renamed_tests`, every other test of those runs must have run too. Leave it out for
        files whose tests may differ from the first run's.
        """
        check, fix, tree = self.reruns.check, trial.all_edits, history.tree
        if check.needs_tests:  # a build is packed from the files
            self.reruns.workspace.prepare(trial.with_fix)
        try:
            check.deploy(fix, trial.with_fix)
        except ParrotError as error:
            return Verdict(tree, f"the fix could not be deployed: {error}")
        log = self._run_the_check(trial, history)
        if isinstance(log, Failure):
            return Verdict(tree, failure=log)
        for earlier in history.failures:
            doubt = why_hollow(earlier.log, log, needs_tests=check.needs_tests)
            if not doubt and renamed_tests is not None:
                doubt = why_fewer_tests(earlier.log, log, renamed_tests)
            if doubt:
                return Verdict(tree, doubt)
        if doubt := check.why_not_proof(fix):
            return Verdict(tree, doubt)
        if not fix and self.doubtful_files:
            return Verdict(tree, "it passes, but with files that the failing run may have written")
        line = f"{check.title} passes{trial.where}"
        if log.tests:
            line += f" ({count(log.tests.passed, 'test')})"
        return Verdict(tree, verified=(line + check.what_was_tested(),), output=log.output)

    def _run_the_check(self, trial: Trial, history: History) -> Log | Failure:
        """Return the log if the check passes, and otherwise its failure."""
        reruns, check = self.reruns, self.reruns.check
        seen = reruns.seen(trial.with_fix, check.env)
        if seen and seen.passed and trial.all_edits and not check.needs_tests:
            return seen.log
        # A network error is no verdict on new edits. With none, trying again is up to a rule.
        tries_left = 1 if trial.with_fix == history.tree else _TRANSIENT_TRIES
        # A pass with no fix exits 0, so not even what the failing run installed may help it.
        # A check that rewrites files is expected to fail again, and is reinstalled only if not.
        reinstall = not trial.all_edits and not history.failure.rewritten
        while True:
            say(f"running {check.title}{trial.where}")
            rerun = reruns.of_the_check(trial.with_fix, reinstall=reinstall)
            if rerun.passed and (trial.all_edits or reinstall):
                return rerun.log
            if rerun.passed:
                reinstall = True
                continue
            failure = check.failure(rerun.log, reruns.redact)
            tries_left -= 1
            if not tries_left or not self.rules.is_transient(failure):
                return failure
            time.sleep(self.sites.backoff)

    def cross_check(self, trial: Trial, verdict: Verdict) -> Verdict:
        """Add to a verdict how the other envs fare, and reject the fix if it breaks one."""
        if not trial.fix:
            return verdict
        envs, left_out = self._envs_that_could_notice(trial.fix)
        with_the_fix = f"the fix{trial.where}"
        after = self._seen_or_run(envs, trial.with_fix, with_the_fix)
        red = [env for env in envs if not after[env].passed]
        before = self._without_the_fix({env: after[env] for env in red}, trial.without_fix)
        for env in red:
            # Envs may share a port or a file, so a fix is blamed only for what it breaks alone.
            if len(envs) > 1 and _is_broken(before[env], after[env]):
                after |= self._run([env], trial.with_fix, with_the_fix)
        lines, executor = list(verdict.verified), self.reruns.check.executor
        for env in envs:
            log = after[env].log
            if after[env].passed and not log.commands_started:
                left_out[env] = "tox skips it here"
            elif after[env].passed:
                lines.append(f"{executor.title(env)} passes{trial.where}")
            elif _is_broken(before[env], after[env]):
                details = "; ".join(map(str, log.diagnostics[:3])) or log.output[-600:]
                rejection = f"it breaks {executor.title(env)}: {details}"
                return replace(verdict, rejection=rejection, refused_by="env")
            elif log.red_commands and not missing_program(log.output):
                where = trial.where.removesuffix(WITH_THE_OTHERS)
                lines.append(still_red(env, executor.command_of(env), where))
            else:
                left_out[env] = "it cannot be set up here, with or without this fix"
        reasons = tuple(f"{env}: {reason}" for env, reason in left_out.items())
        return replace(verdict, verified=tuple(lines), left_out=reasons)

    def _envs_that_could_notice(self, fix: Fix) -> tuple[list[str], dict[str, str]]:
        """Return the envs to cross-check, and the others with the reason for leaving each out."""
        reruns = self.reruns
        known = reruns.toolchain.envs
        others = {name: env for name, env in known.items() if name != reruns.check.env}
        quick, reasons = sort_envs(others, self.sites.policy.settings.cross_check)
        site = self.sites.at(reruns.workspace.origin, Failure(Log()))
        chosen = [env.name for env in quick if could_notice(site, env, fix)]
        blind = [env.name for env in quick if env.name not in chosen]
        if reruns.check.executor.lacks_tox:
            reasons["tox"] = "neither uv nor tox is installed here"
        return chosen, dict.fromkeys(blind, "it cannot tell the difference") | reasons

    def _without_the_fix(self, red: Mapping[str, Rerun], version: Version) -> dict[str, Rerun]:
        """Return how the envs that are red with a fix fare without it.

        For one that has been red all along and is no worse now, its first run shows enough.
        """
        excused = {}
        for env, after in red.items():
            first = None if isinstance(version, Commit) else self.reruns.standing_failure(env)
            if first and not _is_broken(first, after):
                excused[env] = first
        others = [env for env in red if env not in excused]
        return excused | self._seen_or_run(others, version, "the tree without the fix")

    def _seen_or_run(self, envs: Sequence[str], version: Version, what: str) -> dict[str, Rerun]:
        seen = {env: rerun for env in envs if (rerun := self.reruns.seen(version, env))}
        return seen | self._run([env for env in envs if env not in seen], version, what)

    def _run(self, envs: Sequence[str], version: Version, what: str) -> dict[str, Rerun]:
        """Run the envs side by side, and again those that fail for a transient reason."""
        results: dict[str, Rerun] = {}
        for tries_made in range(_TRANSIENT_TRIES):
            if not envs:
                break
            time.sleep(self.sites.backoff * tries_made)
            say(f"running {' and '.join(envs)} on {what}")
            results |= self.reruns.side_by_side(version, envs)
            red = [env for env in envs if not results[env].passed]
            envs = [env for env in red if self.rules.is_transient(Failure(results[env].log))]
        return results


def _is_broken(before: Rerun, after: Rerun) -> bool:
    return not after.passed and (before.passed or is_worse(before.log, after.log))
