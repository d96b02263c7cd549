"""The first stage for checks outside tox: keep red-to-green commits, and draw from them."""

import hashlib
import re
import subprocess
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from replay import candidates
from replay.ci_commands import STAND_IN, Workflows
from replay.clones import Clone, git, switch
from replay.command_kinds import WORD_LIST, confirmed_fix, kind_of_fix
from replay.find import NO_CHECKOUT, Search, dropped
from replay.kinds import MECHANICAL, Change, Kind
from replay.runner import STOP, Run, State
from replay.store import KEPT, Case, Work

_SUBJECT = re.compile(
    r"(?i)lint|format|fmt|ruff|black|style|spell|typo|vale|word|woke|inclusive|licen[sc]e|header"
    r"|copyright|shellcheck|markdown|whitespace|import|static|pyright|mypy|typ(e|ing)|unit"
    r"|\b(ci|checks?)\b|^\W*fix\w*\W*(docs?|tests?)?$"
)
_BOT = re.compile(r"(?i)\(deps|update .*dependenc|bump \S+ from|lock file maintenance")
_SLOW_OR_RARE = {
    "woke": "woke|inclusive",
    ("unit", "unit-tests"): "unit|test",
    "typecheck": "static|pyright|mypy|typ(e|ing)",
}
"""The checks that are tried only if the subject speaks of them."""
_DRAWN = {"mechanical": 36, "other": 10, "stand-in": 6}
_MOST_OF_A_CHECK = {"mechanical": 10, "other": 3, "stand-in": 6}
_MOST_OF_A_REPOSITORY = {"mechanical": 5, "other": 2, "stand-in": 2}


def find_commands(clone: Clone, work: Work, search: Search) -> None:
    """Try candidates in a random order, until each check has reached its cap or its tries."""
    done = [case for case in work.cases.read().values() if case.repository == clone.name]
    for options in _candidates(clone, work, search.since, done):
        if STOP.is_set():
            return
        case = None
        for option, changes in options:
            if _has_room(option, done, search):
                case = _try(clone, option, changes, work)
                done.append(case)
                if case.verdict == KEPT:
                    break
        if case:
            work.cases.add(case)
            print(f"{case.label} {case.env} {case.verdict}: {case.kind} {case.detail}", flush=True)


def group(case: Case) -> str:
    if case.env == STAND_IN:
        return "stand-in"
    return "mechanical" if case.kind in MECHANICAL else "other"


def draw(cases: Sequence[Case]) -> list[Case]:
    """Return kept cases in a random order, less those for which their group has no room."""
    drawn: list[Case] = []
    for case in _in_turns([case for case in cases if case.verdict == KEPT]):
        name = group(case)
        peers = [each for each in drawn if group(each) == name]
        checks, repositories = Counter(c.env for c in peers), Counter(c.repository for c in peers)
        if (
            len(peers) < _DRAWN[name]
            and checks[case.env] < _MOST_OF_A_CHECK[name]
            and repositories[case.repository] < _MOST_OF_A_REPOSITORY[name]
            and all(case.patch_id != each.patch_id for each in drawn)
        ):
            drawn.append(case)
    return drawn


def left_over(cases: Sequence[Case]) -> list[Case]:
    """Return the kept cases that are not drawn, with one of each patch."""
    drawn = {case.patch_id for case in draw(cases)}
    rest = (case for case in cases if case.verdict == KEPT and case.patch_id not in drawn)
    return list({case.patch_id: case for case in rest}.values())


def _in_turns(cases: Sequence[Case]) -> list[Case]:
    """Shuffle the cases so that each repository's check has one before any has a second."""
    turns: Counter[tuple[str, str, str]] = Counter()

    def turn(case: Case) -> int:
        key = case.repository, case.env, group(case)
        turns[key] += 1
        return turns[key]

    return sorted(sorted(cases, key=lambda case: _lot("draw", case.commit)), key=turn)


def _lot(seed: str, commit: str) -> bytes:
    """Return a commit's place in a random order that no other commit's presence changes."""
    return hashlib.sha256(f"{seed} {commit}".encode()).digest()


def _has_room(case: Case, done: Sequence[Case], search: Search) -> bool:
    """Return whether to try it. Fixes that are not mechanical get a quarter of the turns."""
    is_mechanical = case.kind in MECHANICAL
    peers = [c for c in done if c.env == case.env and (c.kind in MECHANICAL) == is_mechanical]
    share = 1 if is_mechanical else 0.25
    kept = sum(peer.verdict == KEPT for peer in peers)
    return kept < search.cap * share and len(peers) < search.tries * share


def _candidates(
    clone: Clone, work: Work, since: str, done: Sequence[Case]
) -> Iterator[list[tuple[Case, list[Change]]]]:
    """Yield, for each small commit, the checks that it may fix and the changes that each reads."""
    listed = git(clone.path, "log", "--all", "--no-merges", f"--since={since}", "--format=%H %s")
    lines = [line.partition(" ") for line in listed.splitlines()]
    commits = [
        c for c, _, subject in lines if _SUBJECT.search(subject) and not _BOT.search(subject)
    ]
    seen = {case.patch_id for case in done}
    entries = sorted(candidates.entries(clone, commits), key=lambda entry: _lot("find", entry[0]))
    for commit, parent, date, subject, paths in entries:
        if any(path.startswith(".github/") for path in paths):
            continue
        if not candidates.is_small(clone, commit, parent, paths):
            continue
        patch_id = clone.patch_id(commit)
        if patch_id in seen:
            continue
        seen.add(patch_id)
        options = []
        for command in Workflows(clone, parent, date, work.styles).commands():
            read = [path for path in paths if re.search(command.reads, path)]
            if command.name in ("make lint-md", "make woke"):
                read = [path for path in read if not WORD_LIST.search(path)]
            changes = [Change(p, clone.read(parent, p), clone.read(commit, p)) for p in read]
            if changes and _may_fix(command.name, kind := kind_of_fix(changes), subject):
                fields = date, subject, command.folder, patch_id, kind, command.name
                case = Case(clone.name, commit, parent, "", *fields, command=command.line)
                options.append((case, changes))
        yield options


def _may_fix(check: str, kind: Kind, subject: str) -> bool:
    """Return False where the run would almost surely be wasted."""
    if check == STAND_IN:
        return kind is Kind.HEADER or bool(re.search("(?i)licen[sc]e|header", subject))
    for ending, words in _SLOW_OR_RARE.items():
        if check.endswith(ending):
            return bool(re.search(words, subject, re.IGNORECASE))
    if check == "make lint-md":
        return kind is not Kind.SPELLING
    return not (check in ("make spelling", "vale") and kind is Kind.FORMATTING)


def _try(clone: Clone, case: Case, changes: Sequence[Change], work: Work) -> Case:
    started = time.monotonic()
    case = replace(case, main=clone.fork_point(case.parent))
    try:
        case = _run_both_sides(clone, case, changes, work)
    except subprocess.CalledProcessError as error:
        if error.cmd[0] != "git":
            raise
        case = replace(case, verdict=NO_CHECKOUT, detail=error.stderr.decode().split("\n")[0])
    return replace(case, seconds=round(time.monotonic() - started, 1))


def _run_both_sides(clone: Clone, case: Case, changes: Sequence[Change], work: Work) -> Case:
    runner = work.runner(clone, case)

    def is_in_code(word: str) -> bool:
        prose = [f":!*{suffix}" for suffix in (".md", ".rst", ".txt")]
        return bool(git(clone.path, "grep", "-lIiwFe", word, case.main, "--", *prose, check=False))

    with work.checkout(clone, case) as root:

        def check(side: str) -> Run:
            return runner.shell(case.command, root / case.charm, work.logs(case) / f"{side}.log")

        parent = check("parent")
        if parent.state is not State.RED:
            return dropped(case, parent, "parent is green")
        switch(root, case.commit)
        fixed = check("commit")
        if fixed.state is not State.GREEN:
            return dropped(case, fixed, "commit is red")
    return replace(case, verdict=KEPT, kind=confirmed_fix(changes, parent.log, is_in_code))
