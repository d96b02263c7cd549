"""Judge a fix's changes to the tests by running them, since syntax cannot show what they test.

The original tests run against the fixed source, which shows whether the fix changes what they
expect. The changed tests run against broken source, which shows whether they still test anything.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from parrot._base.console import say
from parrot._checks.log import Log
from parrot._checks.pytest_runs import Breakage, Outcomes, run_tests
from parrot._checks.reruns import Reruns
from parrot._gate import Policy
from parrot._gate.changed_tests import flag_for, renamed_words
from parrot._gate.policy import path_refusal
from parrot._gate.site import Site
from parrot._python.imports import imports_of
from parrot._state.change_under_test import ChangeUnderTest
from parrot._state.history import Proof
from parrot._workspace.change import Change, with_moves_joined
from parrot._workspace.checkpoints import Tree
from parrot._workspace.repo import Repo
from parrot._workspace.workspace import Commit, Version

_ORIGINALS_PASS = "the original tests pass against the fixed source"
_WRONG_VALUE = "a wrong value"
_IGNORES_THE_CODE = (
    "passes with the charm's functions emptied, and with them returning a wrong value"
)
_COMPARES_WITH_ITSELF = "compares what the charm's code returns with what that same code returns"
_TEST_FILE = re.compile(r"(^|/)test_[^/]*\.py$")
_INEQUALITY = re.compile(r"!=|assertNotEqual|assert not .*==")
_CHARMS_OWN_FILE = re.compile(
    r"(charmcraft|metadata|config|actions)\.yaml|pyproject\.toml|.*\.lock|.*requirements.*"
)
_MOST_NAMED = 5
_MOST_COMMITS = 4


@dataclass(frozen=True)
class _GreenVersion:
    """A test at the last commit at which it passed."""

    commit: str
    notices_broken_code: bool


@dataclass(frozen=True)
class Experiments:
    reruns: Reruns
    policy: Policy
    change: ChangeUnderTest
    timeout: float
    """The seconds for a run on broken code, which can make a test wait for ever."""
    _green_versions: dict[str, _GreenVersion | None] = field(default_factory=dict)

    def prove(
        self, site: Site, still_red: Collection[str], former_names: Mapping[str, str]
    ) -> Proof | None:
        """Judge the fix that the site's checkpoint holds, or return None if no pytest starts.

        `still_red` are the tests that fail with the fix, and `former_names` those that it renames.
        """
        workspace, tree = site.workspace, site.checkpoint
        workspace.restore(tree)
        changes = [c for c in workspace.fix(workspace.origin, tree) if _is_test_side(site, c)]
        if not changes:
            return Proof(_ORIGINALS_PASS)
        say("running the original tests against the fixed source")
        paths = {change.path for change in changes}
        original_tests = workspace.mixed(tree, workspace.origin, paths.__contains__)
        original = run_tests(self.reruns, original_tests)
        if original is None:
            return None
        workspace.restore(tree)
        moves = with_moves_joined(changes)
        renames = renamed_words(site, moves, original.log)
        say("running the changed tests against broken code")
        blind = self._blind_tests(tree, None, original.passed, with_distortion=not renames)
        rejection, flags = self._judge_blind_tests(tree, blind, former_names)
        if rejection:
            return Proof(rejection=rejection)
        turned_green = original.failed - set(still_red)
        if original.passed and not turned_green:
            needless = filter(None, (flag_for(each, with_new_tests=False) for each in changes))
            return Proof(_ORIGINALS_PASS, (*flags, *needless))
        if renames:
            pairs = list(renames.items())[:_MOST_NAMED]
            listed = ", ".join(f"{old} to {new}" for old, new in pairs)
            line = f"the tests expect what they did, and only follow a rename: {listed}"
            return Proof(line, flags)
        lead = f"the fix changes what the tests expect: as they were, {_failing(turned_green)}"
        # A new file of tests is no reason for an old test to pass.
        new_tests = {e.path for e in moves if not e.before and _TEST_FILE.search(e.path)}
        return Proof("", (lead, *flags), tuple(sorted(paths - new_tests or paths)))

    def _blind_tests(
        self,
        version: Version,
        only: Collection[str] | None,
        skipped: Collection[str] = (),
        *,
        with_distortion: bool = True,
    ) -> dict[str, str]:
        """Return the tests that do not notice broken code, each with how that shows."""
        self.reruns.workspace.prepare(version)
        sources = self._sources()

        def outcomes(tests: Collection[str] | None, breakage: Breakage) -> Outcomes:
            ran = None
            if tests is None or tests:
                ran = run_tests(
                    self.reruns,
                    version,
                    only=tests,
                    skipped=skipped,
                    breakage=breakage,
                    timeout=self.timeout,
                )
            return ran or Outcomes(frozenset(), frozenset(), frozenset(), Log())

        emptied = outcomes(only, Breakage(sources))
        ignoring = outcomes(emptied.passed, Breakage(sources, _WRONG_VALUE)).passed
        blind = dict.fromkeys(ignoring, _IGNORES_THE_CODE)
        if with_distortion:
            # A test whose expected value comes from the code passes as long as the code is wrong in
            # the same way each time. One that ignores the results passes in either case.
            others = (emptied.passed | emptied.failed) - ignoring
            steady = outcomes(others, Breakage(sources, distortion="steady"))
            varying = outcomes(steady.passed, Breakage(sources, distortion="varying"))
            blind |= dict.fromkeys(steady.passed & varying.disproved, _COMPARES_WITH_ITSELF)
        return blind

    def _judge_blind_tests(
        self, tree: Tree, blind: Mapping[str, str], former_names: Mapping[str, str]
    ) -> tuple[str, tuple[str, ...]]:
        """Return a rejection if the fix has made a test blind, and otherwise flags for doubts."""
        prefix = "" if self.policy.charm_dir == "." else f"{self.policy.charm_dir}/"
        former = {
            test: former_names.get(prefix + test, prefix + test).removeprefix(prefix)
            for test in sorted(blind)
        }
        self._find_green_versions(tree, set(former.values()))
        flags = []
        for test, how in sorted(blind.items()):
            version = self._green_versions[former[test]]
            if version is None:
                flags.append(f"{test} may test nothing: it {how}")
            elif not version.notices_broken_code:
                continue
            elif how == _IGNORES_THE_CODE and self._asserts_an_absence(tree, test, version):
                flags.append(f"{test} now only tests that something is absent: it {how}")
            else:
                rejection = (
                    f"{test} no longer tests the charm: it {how}, which its last green version "
                    "does not. Assert on what the charm's code does"
                )
                return rejection, ()
        return "", tuple(flags)

    def _asserts_an_absence(self, tree: Tree, test: str, version: _GreenVersion) -> bool:
        """Return whether the test says "no longer does X", which the code that did X fails.

        That code fails "is not the old value" too, which says nothing about the new one.
        """
        workspace = self.reruns.workspace
        for change in workspace.fix(workspace.origin, tree):
            if len(_INEQUALITY.findall(change.new)) > len(_INEQUALITY.findall(change.old)):
                return False
        old_source = workspace.mixed(tree, workspace.repo.tree_of(version.commit), self._is_source)
        ran = run_tests(self.reruns, old_source, only=[test])
        return bool(ran and test in ran.disproved)

    def _find_green_versions(self, tree: Tree, tests: set[str]) -> None:
        """Look for the last commit at which each test passed, and run it on broken code there."""
        known = self._green_versions
        tests = tests - known.keys()
        if not tests:
            return
        known |= dict.fromkeys(tests)
        for commit in self._earlier_commits():
            say(f"looking for a green version of {min(tests)} at {commit.sha[:12]}")
            self._install_for(commit)  # it may have been green with other dependencies
            ran = run_tests(self.reruns, commit, only=tests)
            green = tests & ran.passed if ran else set()
            if green:
                blind = self._blind_tests(commit, green)
                known |= {test: _GreenVersion(commit.sha, test not in blind) for test in green}
            tests -= green
            if not tests:
                break
        self._install_for(tree)

    def _install_for(self, version: Version) -> None:
        self.reruns.prepare(version, [self.reruns.check.env])
        self.reruns.toolchain.update_check_env()

    def _earlier_commits(self) -> Iterator[Commit]:
        """Yield the latest commits that changed the charm, and then the base of the change."""
        workspace = self.reruns.workspace
        repo, limit = workspace.repo, f"--max-count={_MOST_COMMITS}"
        listed = repo.maybe("rev-list", limit, workspace.start.head, "--", self.policy.charm_dir)
        seen = {workspace.tree_as_tested()}
        for commit in filter(None, [*(listed or "").split(), self.change.base()]):
            tree = repo.maybe("rev-parse", "--verify", "--quiet", f"{commit}^{{tree}}")
            if tree and tree not in seen:
                seen.add(tree)
                yield Commit(commit)

    def _sources(self) -> list[Path]:
        workspace = self.reruns.workspace
        flags = ["-z", "--cached", "--others", "--exclude-standard", "--full-name"]
        paths = Repo(workspace.charm_path).names("ls-files", *flags, "--", "*.py", ":!.*")
        return [workspace.root / path for path in paths if self._is_source(path)]

    def _is_source(self, path: str) -> bool:
        is_own = not path_refusal(path, self.policy) and not self.policy.is_test_side(path)
        return is_own and path.endswith(".py")


def _failing(tests: Collection[str]) -> str:
    if not tests:
        return "they cannot run"
    first = min(tests)
    return f"{first} fails" if len(tests) == 1 else f"{len(tests)} fail, such as {first}"


def _is_test_side(site: Site, change: Change) -> bool:
    """Return whether the file is in the tests' folders, or is used by them and by nothing else."""
    if site.policy.is_test_side(change.path):
        return True
    path = PurePosixPath(site.policy.in_charm(change.path))
    if path.parts[0] in ("src", "lib", "templates") or _CHARMS_OWN_FILE.fullmatch(path.name):
        return False
    if path.suffix == ".py" and change.before:
        return False
    quoted = [rf"""["'/]{re.escape(name)}["'/]""" for name in path.parts]
    users = set(site.files_with(quoted, "*.py"))
    if path.suffix == ".py":
        for other, text in site.texts(site.files_with([re.escape(path.stem)], "*.py")):
            if any(path.stem in (*each.loads.split("."), each.name) for each in imports_of(text)):
                users.add(other)
    users.discard(str(path))
    return bool(users) and all(site.policy.is_test_side(site.in_repository(u)) for u in users)
