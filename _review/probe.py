"""Whether the tests that a fix has turned green would notice broken code."""

import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from parrot._base.console import say
from parrot._checks.log import Log
from parrot._checks.pytest_runs import Breakage, Outcomes, run_tests
from parrot._gate.paths import path_refusal
from parrot._review.author import fetched_base
from parrot._state.history import GreenVersion, History
from parrot._state.run import Run
from parrot._workspace.checkpoints import Tree
from parrot._workspace.repo import Repo
from parrot._workspace.workspace import Commit, Version

_WRONG_VALUE = "a wrong value"
_INEQUALITY = re.compile(r"!=|assertNotEqual|assert not .*==")
_MOST_COMMITS = 4
_LEAST_SECONDS = 120
_HOW = "with the charm's functions emptied, and with them returning a wrong value"
_COMPARES_WITH_ITSELF = "compares what the charm's code returns with what that same code returns"


def probe(
    run: Run,
    history: History,
    tree: Tree,
    green: Collection[str],
    former_names: Mapping[str, str],
    *,
    only_renames: bool,
) -> tuple[str, tuple[str, ...]]:
    """Return a rejection, and flags. `green` are the tests that pass as they were."""
    say("running the changed tests against broken code")
    survivors = _survivors(run, tree, None, green, with_distortion=not only_renames)
    prefix = "" if run.policy.charm_dir == "." else f"{run.policy.charm_dir}/"
    former = {
        test: former_names.get(prefix + test, prefix + test).removeprefix(prefix)
        for test in sorted(survivors)
    }
    _find_last_green_versions(run, history, tree, set(former.values()))
    flags = []
    for test, was in former.items():
        version, how = history.green_versions[was], survivors[test]
        if version is None:
            flags.append(f"{test} may test nothing: it {how}")
        elif not version.notices_broken_code:
            continue
        elif how != _COMPARES_WITH_ITSELF and _asserts_an_absence(run, tree, test, version):
            flags.append(f"{test} now only tests that something is absent: it {how}")
        else:
            return (
                f"{test} no longer tests the charm: it {how}, "
                "which its last green version does not. Assert on what the charm's code does"
            ), ()
    return "", tuple(flags)


def _asserts_an_absence(run: Run, tree: Tree, test: str, version: GreenVersion) -> bool:
    """Emptied code passes an honest "no longer does X", but the code that did X fails it.

    That code fails "is not the old value" too, which says nothing about the new one.
    """
    workspace = run.workspace
    for change in workspace.fix(workspace.origin, tree):
        if len(_INEQUALITY.findall(change.new)) > len(_INEQUALITY.findall(change.old)):
            return False
    earlier = workspace.repo.tree_of(version.commit)
    mixed = workspace.mixed(tree, earlier, lambda path: _is_source(run, path))
    ran = run_tests(run.reruns, mixed, only=[test])
    return bool(ran and test in ran.disproved)


def _survivors(
    run: Run,
    version: Version,
    only: Collection[str] | None,
    skipped: Collection[str] = (),
    *,
    with_distortion: bool = True,
) -> dict[str, str]:
    """Return the tests that do not notice broken code, each with how that shows."""
    first_seconds = run.first.finished.seconds if run.first.finished else 0
    timeout = max(_LEAST_SECONDS, 5 * first_seconds)  # Broken code can make a test wait for ever.
    run.workspace.prepare(version)
    sources = _sources(run)

    def outcomes(tests: Collection[str] | None, breakage: Breakage) -> Outcomes:
        ran = None
        if tests is None or tests:
            ran = run_tests(
                run.reruns, version, only=tests, skipped=skipped, breakage=breakage, timeout=timeout
            )
        return ran or Outcomes(frozenset(), frozenset(), frozenset(), Log())

    emptied = outcomes(only, Breakage(sources))
    blind = outcomes(emptied.passed, Breakage(sources, _WRONG_VALUE)).passed
    survivors = dict.fromkeys(blind, f"passes {_HOW}")
    if with_distortion:
        # A test whose expected value comes from the code passes as long as the code is wrong in
        # the same way each time. One that ignores the results passes in either case.
        others = (emptied.passed | emptied.failed) - blind
        steady = outcomes(others, Breakage(sources, distortion="steady"))
        varying = outcomes(steady.passed, Breakage(sources, distortion="varying"))
        survivors |= dict.fromkeys(steady.passed & varying.disproved, _COMPARES_WITH_ITSELF)
    return survivors


def _sources(run: Run) -> list[Path]:
    workspace = run.workspace
    flags = ["-z", "--cached", "--others", "--exclude-standard", "--full-name"]
    paths = Repo(workspace.charm_path).names("ls-files", *flags, "--", "*.py", ":!.*")
    return [workspace.root / path for path in paths if _is_source(run, path)]


def _is_source(run: Run, path: str) -> bool:
    is_own = not path_refusal(path, run.policy) and not run.policy.is_test_side(path)
    return is_own and path.endswith(".py")


def _find_last_green_versions(run: Run, history: History, tree: Tree, tests: set[str]) -> None:
    known = history.green_versions
    if not (tests := tests - known.keys()):
        return
    known |= dict.fromkeys(tests)
    for commit in _earlier_commits(run):
        say(f"looking for a green version of {min(tests)} at {commit.sha[:12]}")
        _install_for(run, commit)
        ran = run_tests(run.reruns, commit, only=tests)
        if green := tests & ran.passed if ran else set():
            survivors = _survivors(run, commit, green)
            known |= {test: GreenVersion(commit.sha, test not in survivors) for test in green}
        if not (tests := tests - green):
            break
    _install_for(run, tree)


def _install_for(run: Run, version: Version) -> None:
    """An earlier commit may have been green with other dependencies."""
    run.reruns.prepare(version, [run.check.env])
    run.reruns.toolchain.update_check_env()


def _earlier_commits(run: Run) -> Iterator[Commit]:
    """The latest that changed the charm, then the base of the change."""
    workspace = run.workspace
    repo, head = workspace.repo, workspace.start.head
    limit = f"--max-count={_MOST_COMMITS}"
    commits = (repo.maybe("rev-list", limit, head, "--", run.policy.charm_dir) or "").split()
    commits += filter(None, [fetched_base(run)])
    seen = {workspace.tree_as_tested()}
    for commit in commits:
        tree = repo.maybe("rev-parse", "--verify", "--quiet", f"{commit}^{{tree}}")
        if tree and tree not in seen:
            seen.add(tree)
            yield Commit(commit)
