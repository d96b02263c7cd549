"""Decide what an attempt is worth: the gate, the check itself, then the charm's other envs."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from parrot._base import process
from parrot._base.console import count, say
from parrot._base.errors import ParrotError
from parrot._checks.compare import is_further, is_worse, why_fewer_tests, why_hollow
from parrot._checks.log import Log
from parrot._checks.tox import QUICK_ENVS, run_tox
from parrot._gate import judge, size_refusal
from parrot._gate.syntax import is_cosmetic
from parrot._juju.evidence import Failure
from parrot._steps.run import Run, Verdict
from parrot._workspace.fix import Fix, applied, checked_out

_TRANSIENT_TRIES = 3


@dataclass(frozen=True)
class _Site:
    """A place where a fix is tested: the checkout, or a copy of the PR's head."""

    charm_path: Path
    without_fix: Callable[[], AbstractContextManager[Path]]
    baselines: dict[str, Log | None]
    where: str = ""


def review(run: Run) -> Verdict:
    """Judge the working tree as it is now."""
    tree = run.workspace.snapshot()
    fix = run.fix_since(run.workspace.origin)
    ruling = judge(fix, run.policy)
    if run.before_model is not None and (
        too_big := size_refusal(run.fix_since(run.before_model), run.policy)
    ):
        ruling.refusals.append(too_big)
    if ruling.refusals:
        return Verdict(tree, "; ".join(ruling.refusals[:5]))
    verdict = replace(_verify(run, fix, _checkout(run), ruling.renamed_tests), tree=tree)
    if verdict.failure and not verdict.rejection:
        return replace(verdict, is_progress=_is_progress(run, verdict))
    if verdict.is_green:
        return _cross_checked(run, fix, _checkout(run), verdict)
    return verdict


def review_partial(run: Run, fix: Fix) -> Verdict:
    """A fix that leaves the check red must not break another env either."""
    return _cross_checked(run, fix, _checkout(run), Verdict(run.tree))


def review_on_head(run: Run, fix: Fix, head: str) -> Verdict:
    """Test the very tree that would be pushed."""
    repo, linked = run.workspace.repo, run.workspace.files.surroundings

    @contextmanager
    def copy_of(tree: str) -> Iterator[Path]:
        with checked_out(repo, tree, head, linked) as root:
            yield root / run.policy.charm_dir

    say(f"the tested tree differs from the head, {head[:12]}; verifying the fix there too")
    ruling = judge(fix, run.policy)
    if ruling.refusals:
        return Verdict(run.tree, "; ".join(ruling.refusals[:5]))
    with copy_of(applied(repo, fix, head)) as charm_path:
        if not charm_path.is_dir():
            return Verdict(run.tree, "the charm's folder is not in that commit")
        site = _Site(charm_path, lambda: copy_of(f"{head}^{{tree}}"), {}, f" on {head[:12]}")
        verdict = _verify(run, fix, site, None)
        return _cross_checked(run, fix, site, verdict) if verdict.is_green else verdict


def _checkout(run: Run) -> _Site:
    @contextmanager
    def as_found() -> Iterator[Path]:
        fixed = run.workspace.snapshot()
        run.workspace.restore(run.workspace.origin)
        try:
            yield run.charm.path
        finally:
            run.workspace.restore(fixed)

    return _Site(run.charm.path, as_found, run.baselines)


def _verify(run: Run, fix: Fix, site: _Site, renamed: set[str] | None) -> Verdict:
    """Run the failing env. `renamed` is None where the tests are not those of the first run."""
    builds = run.builds
    try:
        build = builds.stage(site.charm_path, fix, isolate=True) if builds else None
    except ParrotError as error:
        return Verdict(run.tree, f"the fix could not be deployed: {error}")
    # A network blip is no verdict on a fix. For a bare retry, trying again is the rule's business.
    log = _run_check(run, site, build, _TRANSIENT_TRIES if fix and not run.attempt.is_retry else 1)
    if isinstance(log, Failure):
        return Verdict(run.tree, failure=log)
    for earlier in run.failures:
        if doubt := why_hollow(earlier.log, log, needs_tests=bool(builds)):
            return Verdict(run.tree, doubt)
        if renamed is not None and (doubt := why_fewer_tests(earlier.log, log, renamed)):
            return Verdict(run.tree, doubt)
    if builds and (doubt := builds.why_not_proof(fix)):
        return Verdict(run.tree, doubt)
    if not fix and run.attempt.by_model and run.workspace.was_ever_changed:
        # Edited code has run, and may have changed what no diff shows, such as tox's env.
        return Verdict(run.tree, "it passes with no diff, but only after edited code was run")
    line = f"tox -e {run.check.collection.tox_env} passes{site.where}"
    line += f" ({count(log.tests.passed, 'test')})" if log.tests else ""
    line += f" against {builds.describe(build)}" if builds else ""
    return Verdict(run.tree, verified=(line,), output=log.output)


def _run_check(run: Run, site: _Site, build: Path | None, tries: int) -> Log | Failure:
    check, env = run.check, run.check.collection.tox_env
    say(f"running tox -e {env}{site.where}")
    finished = check.run(site.charm_path, build=build, timeout=run.check_timeout)
    log = run.read_log(finished, env, site.charm_path)
    if finished.ok:
        return log
    failure = Failure.of(log, check.live, run.redact)
    if tries == 1 or not _is_transient(run, failure):
        return failure
    time.sleep(run.environment.backoff)
    run.workspace.sweep()
    return _run_check(run, site, build, tries - 1)


def _is_transient(run: Run, failure: Failure) -> bool:
    facts = run.facts(failure)
    for rule in run.rules:
        if [step.action for step in rule.spec.then] == ["retry"]:
            with suppress(TimeoutError):
                if isinstance(rule.spec.match(facts), dict):
                    return True
    return False


def _is_progress(run: Run, verdict: Verdict) -> bool:
    """Whether a tree that is still red is a better place to go on from."""
    assert verdict.failure
    if verdict.tree == run.tree:  # a retry got past a blip, to the real failure
        return _is_transient(run, run.failure) and not _is_transient(run, verdict.failure)
    if any(verdict.tree == step.before for step in run.steps):
        return False
    return is_further(run.failure.log, verdict.failure.log)


def _cross_checked(run: Run, fix: Fix, site: _Site, verdict: Verdict) -> Verdict:
    # A model's comment can hold a typo, so only a fixer's cosmetic change is taken on trust.
    by_a_fixer = run.before_model is None and run.check.collection == "lint"
    if not fix or (by_a_fixer and all(map(is_cosmetic, fix))):
        return verdict
    own = run.check.collection.tox_env
    envs = [env for env in QUICK_ENVS if env != own and run.toolchain.has_env(env)]
    after = _side_by_side(run, envs, site.charm_path, f"the fix{site.where}")
    if unknown := [env for env, log in after.items() if log and env not in site.baselines]:
        with site.without_fix() as charm_path:
            site.baselines.update(
                _side_by_side(run, unknown, charm_path, "the tree without the fix")
            )
    lines = list(verdict.verified)
    for env, log in after.items():
        if log is None:
            lines.append(f"tox -e {env} passes{site.where}")
        elif (before := site.baselines[env]) and not is_worse(before, log):
            lines.append(f"tox -e {env} fails{site.where} with or without this fix")
        else:
            details = "; ".join(map(str, log.diagnostics[:3])) or log.output[-600:]
            return replace(verdict, rejection=f"it breaks tox -e {env}: {details}")
    return replace(verdict, verified=tuple(lines))


def _side_by_side(
    run: Run, envs: Sequence[str], charm_path: Path, what: str
) -> dict[str, Log | None]:
    """Each env's log if it failed, else None."""
    results: dict[str, Log | None] = {}
    for tries in range(1, _TRANSIENT_TRIES + 1):
        if not envs:
            break
        say(f"running {' and '.join(envs)} on {what}")
        run.workspace.sweep()
        with ThreadPoolExecutor(len(envs)) as pool:
            try:
                runs = list(
                    pool.map(lambda env: run_tox(charm_path, env, timeout=run.check_timeout), envs)
                )
            except BaseException:
                process.stop_all()
                raise
        for env, finished in zip(envs, runs, strict=True):
            run.case.other_runs += 1
            log = run.read_log(finished, env, charm_path)
            results[env] = None if finished.ok else log
        envs = [env for env in envs if (log := results[env]) and _is_transient(run, Failure(log))]
        time.sleep(run.environment.backoff * tries * bool(envs))
    return results
