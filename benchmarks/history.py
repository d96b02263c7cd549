"""Parrot on real history: uv run python benchmarks/history.py --work DIR CLONE...

`find` looks through each clone, bare or not, for small commits whose subject suggests the fix of a
check. It keeps those that are green and whose parent is red. It is slow, does not involve parrot,
and resumes where it stopped. `heal` runs parrot on each kept commit and on its parent, and checks
each claimed heal on a fresh checkout. `report` prints what DIR holds, and follows the other two.

The kept commits are not a fair sample of all fixes. Candidates whose diff looks mechanical get most
of the turns, and the others at most about a quarter of a repository's cap, so read the rates by
kind.

With --outside-tox the checks are the commands that each commit's workflows ran, and parrot runs on
a fixed random draw of the kept commits. Their programs must be on PATH.

It runs the charms' own code, so give it only clones that you trust. It needs uv, and Python 3.10
and 3.12 where uv can find them. It exits 1 if parrot misses a target.
"""

import argparse
import signal
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from pathlib import Path

from replay import report
from replay.ci_commands import STAND_IN
from replay.clones import Clone
from replay.find import Search, find
from replay.find_commands import draw, find_commands, left_over
from replay.heal import heal
from replay.runner import STOP
from replay.store import KEPT, Case, Work


def _clone(path: str) -> Clone:
    return Clone(Path(path).resolve())


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("clones", nargs="+", type=_clone, metavar="CLONE")
    add("--work", required=True, type=Path, metavar="DIR", help="for results, logs and tools")
    add("--stage", choices=("find", "heal", "report"), help="default: all three")
    add("--jobs", type=int, default=1)
    add("--timeout", type=float, default=600, help="seconds for one check; default 600")
    add = parser.add_argument_group("checks outside tox").add_argument
    add("--outside-tox", action="store_true", help="measure those, in a DIR of their own")
    add("--rest", action="store_true", help="the verified commits that the draw leaves over")
    add("--style-guide", type=_clone, metavar="CLONE", help="Canonical's styles for Vale")
    add(
        "--vale-package",
        type=_clone,
        action="append",
        default=[],
        metavar="CLONE",
        help="in place of `vale sync`; repeatable, each after those that it names",
    )
    add = parser.add_argument_group("find").add_argument
    add("--commit", action="append", default=[], metavar="SHA", help="force it; repeatable")
    add("--cap", type=int, default=4, help="commits to keep from a repository; default 4")
    add("--tries", type=int, default=20, help="candidates to run in a repository; default 20")
    add("--since", default="2023-01-01", metavar="DATE", help="default: 2023, the start of tox 4")
    add(
        "--registries-only",
        action="store_true",
        help="skip commits whose quick or format envs would reach any other host",
    )
    add = parser.add_argument_group("heal, by default of the commits with no result").add_argument
    add("--again", choices=("all", "unhealed"), help="unhealed includes any miss of a target")
    add("--only", action="append", default=[], metavar="SHA", help="just this one; repeatable")
    add("--check", action="append", default=[], metavar="NAME", help="just its commits; repeatable")
    add("--python", default=sys.executable, help="the Python whose parrot is measured")
    return parser


def main() -> int:
    parser = _parser()
    args = parser.parse_args()
    clones = {clone.name: clone for clone in args.clones}
    if len(clones) < len(args.clones):
        parser.error("two clones have the same name")
    for clone in filter(None, [*args.clones, args.style_guide, *args.vale_package]):
        if not clone.resolve("HEAD"):
            parser.error(f"{clone.path} is not a git repository with commits")
    for commit in (*args.commit, *args.only):
        if not any(clone.resolve(commit) for clone in clones.values()):
            parser.error(f"no clone has the commit {commit}")
    work = Work(args.work, args.timeout, args.style_guide, args.vale_package)

    if args.stage in (None, "find"):
        search = Search(args.commit, args.cap, args.tries, args.since, args.registries_only)
        finder = find_commands if args.outside_tox else find
        _run_all([partial(finder, clone, work, search) for clone in clones.values()], args.jobs)
    found = list(work.cases.read().values())
    chosen = (left_over if args.rest else draw)(found) if args.outside_tox else found
    cases = [case for case in chosen if case.repository in clones]
    for name in set(args.check) - {case.env for case in cases}:
        parser.error(f"no commit is for the check {name}")
    cases = [case for case in cases if case.env in args.check or not args.check]
    if args.stage in (None, "heal"):
        due = _due(cases, work, args.only, args.again)
        _run_all(
            [partial(heal, clones[c.repository], c, work, args.python) for c in due], args.jobs
        )
    report.print_found([case for case in found if case.repository in clones])
    if args.outside_tox:
        report.print_drawn(cases)
    return int(args.stage != "find" and not _report_heals(cases, work, args.outside_tox))


def _report_heals(cases: Sequence[Case], work: Work, is_outside_tox: bool) -> bool:
    """Print the figures, and return whether they meet the targets."""
    heals = work.heals.read()
    target = report.COMMAND_TARGET if is_outside_tox else report.TOX_TARGET
    is_met = report.print_healed([case for case in cases if case.env != STAND_IN], heals, target)
    apart = [case for case in cases if case.env == STAND_IN]
    if apart:
        print(f"\nApart, on a stand-in for {STAND_IN}:", end="")
        report.print_healed(apart, heals, target)
    report.print_patches(cases, work)
    return is_met


def _due(cases: Sequence[Case], work: Work, only: Sequence[str], again: str | None) -> list[Case]:
    heals = work.heals.read()

    def is_due(case: Case) -> bool:
        if only:
            return case.commit.startswith(tuple(only))
        if again == "all" or not (last := heals.get(case.commit)):
            return True
        return again == "unhealed" and not (report.is_healed(last) and last.exit_on_green == 0)

    return [case for case in cases if case.verdict == KEPT and is_due(case)]


def _run_all(tasks: Sequence[Callable[[], None]], jobs: int) -> None:
    pool = ThreadPoolExecutor(jobs)
    try:
        for future in as_completed([pool.submit(task) for task in tasks]):
            future.result()
    except BaseException:
        STOP.set()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    sys.exit(main())
