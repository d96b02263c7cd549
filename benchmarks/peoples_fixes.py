"""People's own fixes to tests: uv run python benchmarks/peoples_fixes.py CLONE...

It takes each small commit whose subject speaks of fixing tests and that edits a charm's tests, and
puts its edits inside that charm to the gate. That only reads history. With --work, the accepted
edits to unit tests also go through the experiments, which run the charms' code and need Python 3.10
and 3.12 where uv can find them. It exits 1 if more than 5% are refused for anything but what the
policy forbids.
"""

import argparse
import posixpath
import re
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from proof import hand_in, real_fixes
from replay.clones import Clone, git

from parrot._base.charm import METADATA_FILES, charm_name
from parrot._gate import Policy, judge
from parrot._workspace.change import Change, File, Fix

_SUBJECT = re.compile(
    r"(?i)(\b(fix\w*|updat\w+|adjust\w*|adapt\w*|repair\w*|correct\w*)\b.*\b(unit)?tests?\b"
    r"|\btests?\b.*\bfix)"
)
_TEST_FILE = re.compile(r"((?:.*/)?)tests/(?:.*/)?(?:test_[^/]*|conftest)\.py")
_MOST_FILES, _MOST_COMMITS = 20, 20
_FORBIDDEN = {
    "a path": r"outside the charm|CI configuration|vendored|packed charm|symlink|in place of",
    "a setting": r"decides what|changes the settings|version of a checker|downgrades",
    "a suppression": r"adds the suppression|new stub",
    "a skip": r"skips, xfails|when a test is skipped|which tests are collected|can skip",
    "a hook": r"pytest hook",
    "a secret": r"holds a secret",
    "a syntax error": r"does not parse",
}
_LOSS = re.compile(r"is removed|no longer run|loses|replaces or deletes")
_TARGET, _UNFAIR = 0.05, "refused for another reason"


type Found = tuple[Clone, str, Fix, Policy]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", nargs="+", type=Path, metavar="CLONE")
    parser.add_argument("--work", type=Path, metavar="DIR", help="for logs; a run resumes there")
    args = parser.parse_args()
    fates, repositories, accepted = Counter[str](), set(), list[Found]()
    for clone in (Clone(path.resolve()) for path in args.clones):
        for commit, fix, policy in _fixes(clone):
            reasons = {_kind(each, fix): each for each in judge(fix, policy).refusals}
            repositories.add(clone.name)
            if other := reasons.get(None):
                print(f"{clone.name} {commit[:9]}: {other[:200]}")
            fates[_UNFAIR if other else _fate(list(reasons))] += 1
            if not reasons:
                accepted.append((clone, commit, fix, policy))
    _print(f"{fates.total()} commits from {len(repositories)} repositories", fates)
    is_fair = bool(fates) and fates[_UNFAIR] <= _TARGET * fates.total()
    if args.work:
        fates = _reviewed(accepted, args.work.resolve())
        _print(f"{fates.total()} of them turned red unit tests green", fates)
        is_fair &= bool(fates) and fates[hand_in.REFUSED] <= _TARGET * fates.total()
    return int(not is_fair)


def _print(title: str, fates: Counter[str]) -> None:
    print(f"\n{title}")
    for fate, count in fates.most_common():
        print(f"  {fate}: {count}", flush=True)


def _reviewed(accepted: list[Found], work: Path) -> Counter[str]:
    def review(found: Found) -> str | None:
        clone, commit, fix, policy = found
        tests = [each.path for each in fix if policy.is_test_side(each.path)]
        if not real_fixes.can_run(clone, commit, policy.charm_dir, tests):
            return None
        fate, why = real_fixes.review(clone, commit, policy.charm_dir, tests, work) or (None, "")
        print(f"{clone.name} {commit[:9]}: {fate or 'not red, then green'} {why[:200]}", flush=True)
        return fate

    with ThreadPoolExecutor(2) as pool:
        return Counter(filter(None, pool.map(review, accepted)))


def _fate(kinds: list[str | None]) -> str:
    return f"refused for {kinds[0]}" if kinds else "accepted"


def _kind(refusal: str, fix: Fix) -> str | None:
    """Return the kind of a refusal. A test counts as deleted only if fewer tests are defined."""
    if _LOSS.search(refusal):
        old, new = ("\n".join(getattr(each, side) for each in fix) for side in ("old", "new"))
        before, after = (len(re.findall(r"(?m)^\s*(async )?def test", text)) for text in (old, new))
        return "a deleted test" if after < before else None
    return next((kind for kind, words in _FORBIDDEN.items() if re.search(words, refusal)), None)


def _fixes(clone: Clone) -> Iterator[tuple[str, Fix, Policy]]:
    seen = set()
    for line in git(clone.path, "log", "--all", "--no-merges", "--format=%H %s").splitlines():
        commit, _, subject = line.partition(" ")
        if len(seen) == _MOST_COMMITS:
            return
        if not _SUBJECT.search(subject) or not (found := _fix_in(clone, commit)):
            continue
        if (key := tuple((each.path, each.new) for each in found[0])) not in seen:
            seen.add(key)
            yield commit, *found


def _fix_in(clone: Clone, commit: str) -> tuple[Fix, Policy] | None:
    listed = git(clone.path, "diff-tree", "-r", "--name-status", commit, check=False)
    states = dict(reversed(line.split("\t")) for line in listed.splitlines()[1:])
    edited = (_TEST_FILE.fullmatch(path) for path, state in states.items() if state == "M")
    if len(states) > _MOST_FILES or not (test := next(filter(None, edited), None)):
        return None

    def file(revision: str, path: str) -> File | None:
        text = clone.read(revision, path)
        return File("100644", text.encode()) if text else None

    folder = test[1]
    metadata = [each.data for name in METADATA_FILES if (each := file(commit, folder + name))]
    paths = (path for path in states if path.startswith(folder))
    fix = tuple(Change(path, file(f"{commit}^", path), file(commit, path)) for path in paths)
    return (fix, Policy(posixpath.normpath(folder), charm_name(metadata, ""))) if metadata else None


if __name__ == "__main__":
    sys.exit(main())
