"""Judge a fix's changes to the tests by running the original tests against the fixed source."""

import re
from collections.abc import Collection, Mapping
from pathlib import PurePosixPath

from parrot._base.console import say
from parrot._checks.pytest_runs import run_tests
from parrot._gate.followed_renames import renamed_words
from parrot._gate.site import Site
from parrot._gate.unproven import flag_for
from parrot._review.probe import probe
from parrot._state.history import History, Proof, Verdict
from parrot._state.run import Run
from parrot._workspace.change import Change, with_moves_joined

_ORIGINALS_PASS = "the original tests pass against the fixed source"
_TEST_FILE = re.compile(r"(^|/)test_[^/]*\.py$")
_MOST_NAMED = 5


def prove(
    run: Run, history: History, verdict: Verdict, former_names: Mapping[str, str]
) -> Proof | None:
    """None if the env starts no pytest, so that nothing could be learned."""
    tree = verdict.tree
    workspace, site = run.workspace, run.site(tree, history.failure)
    workspace.restore(tree)
    changes = [c for c in workspace.fix(workspace.origin, tree) if _is_test_side(site, c)]
    if not changes:
        return Proof(_ORIGINALS_PASS)
    say("running the original tests against the fixed source")
    paths = {change.path for change in changes}
    original = run_tests(run.reruns, workspace.mixed(tree, workspace.origin, paths.__contains__))
    if original is None:
        return None
    workspace.restore(tree)
    joined = with_moves_joined(changes)
    renames = renamed_words(site, joined, original.log)
    rejection, flags = probe(
        run, history, tree, original.passed, former_names, only_renames=bool(renames)
    )
    if rejection:
        return Proof(rejection=rejection)
    # A partial fix leaves some tests red, and those say nothing about what it changed.
    turned_green = original.failed - set(
        verdict.failure.log.failed_tests if verdict.failure else ()
    )
    if original.passed and not turned_green:
        spare = filter(None, (flag_for(change, with_new_tests=False) for change in changes))
        return Proof(_ORIGINALS_PASS, (*flags, *spare))
    if renames:
        listed = ", ".join(f"{old} to {new}" for old, new in list(renames.items())[:_MOST_NAMED])
        return Proof(f"the tests expect what they did, and only follow a rename: {listed}", flags)
    lead = f"the fix changes what the tests expect: as they were, {_failing(turned_green)}"
    # A new file of tests is no reason for an old test to pass.
    new_tests = {each.path for each in joined if not each.before and _TEST_FILE.search(each.path)}
    return Proof("", (lead, *flags), tuple(sorted(paths - new_tests or paths)))


def _failing(tests: Collection[str]) -> str:
    if not tests:
        return "they cannot run"
    first = min(tests)
    return f"{first} fails" if len(tests) == 1 else f"{len(tests)} fail, such as {first}"


def _is_test_side(site: Site, change: Change) -> bool:
    """A golden file can be anywhere: tests name it or its folder, and no source does."""
    if site.policy.is_test_side(change.path):
        return True
    inner = PurePosixPath(change.path).relative_to(site.policy.charm_dir)
    is_new_module = inner.suffix == ".py" and not change.before
    if inner.parts[0] in ("src", "lib", "templates") or _is_the_charms_own(inner):
        return False
    if inner.suffix == ".py" and not is_new_module:
        return False
    mentions = [rf"""["'/]{re.escape(name)}["'/]""" for name in inner.parts]
    if is_new_module:
        mentions.append(rf"(from|import) .*\b{re.escape(inner.stem)}\b")
    readers = set(site.files_with(mentions, "*.py")) - {str(inner)}
    return {site.policy.is_test_side(site.in_repository(path)) for path in readers} == {True}


def _is_the_charms_own(path: PurePosixPath) -> bool:
    own = r"(charmcraft|metadata|config|actions)\.yaml|pyproject\.toml|.*\.lock|.*requirements.*"
    return bool(re.fullmatch(own, path.name))
