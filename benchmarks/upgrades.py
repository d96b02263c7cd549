"""The shipped rules on real upgrades: uv run python benchmarks/upgrades.py --work DIR CASE...

A case is CLONE:COMMIT:ENV, where the commit is a charm's own move to Scenario 7. Its parent gets
that commit's dependencies and nothing else, and parrot, with no LLM, gets the red env.

With `plan` for the env, the parent's pytest-jubilant is raised to 2. No Juju is at hand, so there
a test counts as passing if it is collected and its fixtures are found.

It runs the charms' code, and exits 1 on a false heal: an outcome that a fresh checkout with the
patch does not bear out, a test that passed and no longer does, or another quick env turned red.
"""

import argparse
import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from replay.charms import Charm
from replay.clones import Clone, git
from replay.runner import Run, Runner, State

_DEPENDENCIES = re.compile(r"(.*requirements.*\.(txt|in)|.*\.lock|pyproject\.toml|tox\.ini)")
_PLAN_ENV = """
[testenv:plan]
allowlist_externals = uv
commands = uv run --frozen --isolated --all-extras --with "{}" \\
    python -m pytest -p plan tests/integration
"""
_PLAN_PLUGIN = """\
import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_fixture_setup(fixturedef, request):
    fixturedef.cached_result = (None, fixturedef.cache_key(request), None)
    return fixturedef.cached_result


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call():
    return True
"""
_TIMEOUT = 900


@dataclass(frozen=True)
class Row:
    name: str
    broken: int
    fixed: int
    outcome: str
    seconds: float
    faults: list[str]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", metavar="CLONE:COMMIT:ENV")
    parser.add_argument("--work", type=Path, required=True, metavar="DIR")
    args = parser.parse_args()
    rows = []
    for case in args.cases:
        path, commit, env = case.rsplit(":", 2)
        if row := _measure(Clone(Path(path).resolve()), commit, env, args.work.resolve()):
            rows.append(row)
            counts = f"{row.fixed} of {row.broken} turned green"
            faults = "; ".join(row.faults) or "no false heal"
            print(f"{row.name}: {counts}, {row.outcome}, {row.seconds:.0f} s, {faults}", flush=True)
    print(f"in all: {sum(row.fixed for row in rows)} of {sum(row.broken for row in rows)}")
    return int(not rows or any(row.faults for row in rows))


def _measure(clone: Clone, commit: str, env: str, work: Path) -> Row | None:
    name, parent = f"{clone.name} {commit[:9]}", clone.resolve(f"{commit}^")
    charm, folder = Charm(clone, commit, "."), work / f"{clone.name}-{commit[:9]}"
    if host := charm.other_host() or Charm(clone, parent, ".").other_host():
        print(f"{name}: left out, since it would reach another host ({host})")
        return None
    date = git(clone.path, "log", "-1", "--format=%cI", commit).strip()
    runner = Runner.of_day(date, work / "tools", is_locked=charm.has_uv_lock, timeout=_TIMEOUT)
    root = folder / "charm"

    def fresh(stage: str, *envs: str) -> dict[str, Run]:
        git(root, "clean", "-ffdx")
        return {each: runner.tox(each, root, folder / f"{stage}-{each}.log") for each in envs}

    clone.check_out(parent, parent, root)
    if env == "plan":
        _plan_with(root, "pytest-jubilant<2")
    before = fresh("before", env)[env]
    _raise_the_dependency(clone, commit, env, root)
    others = [each for each in charm.quick_envs if each != env]
    raised = fresh("raised", env)[env]
    if raised.state is not State.RED or _passed(raised) >= _passed(before):
        print(f"{name}: left out, since raising it leaves {env} {raised.state} ({_passed(raised)})")
        return None
    argv = [sys.executable, "-P", "-m", "parrot", "unit", "--env", env, "--dry-run"]
    ran = runner.run([*argv, "--output-dir", str(folder / "out")], root, folder / "parrot.log", 4)
    outcome = json.loads((folder / "out/report.json").read_text())["outcome"]
    patch, faults, after = folder / "out/fix.patch", [], {env: raised}
    if patch.exists():
        git(root, "apply", "--index", str(patch))
        after = fresh("patched", env, *others)
        git(root, "reset", "--hard")
        red = [each for each in others if after[each].state is not State.GREEN]
        faults += (f"it breaks {e}" for e, r in fresh("raised", *red).items() if not r.code)
    if outcome == "healed" and after[env].state is not State.GREEN:
        faults.append("it is still red")
    if lost := _names_passed(raised) - _names_passed(after[env]):
        faults.append(f"it breaks {min(lost)}")
    broken, fixed = (_passed(each) - _passed(raised) for each in (before, after[env]))
    return Row(name, broken, fixed, outcome, ran.seconds, faults)


def _raise_the_dependency(clone: Clone, commit: str, env: str, root: Path) -> None:
    git(root, "reset", "--hard")
    if env == "plan":
        git(root, "reset", "--hard", "HEAD^")
        _plan_with(root, "pytest-jubilant>=2,<3")
        return
    git(root, "checkout", commit, "--", *filter(_DEPENDENCIES.fullmatch, clone.files(commit)))
    _commit(root)


def _plan_with(root: Path, requirement: str) -> None:
    with (root / "tox.ini").open("a") as config:
        config.write(_PLAN_ENV.format(requirement))
    (root / "plan.py").write_text(_PLAN_PLUGIN)
    git(root, "add", "plan.py")
    _commit(root)


def _commit(root: Path) -> None:
    identity = "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com"
    git(root, *identity, "commit", "--all", "--message=Raise a dependency")


def _passed(run: Run) -> int:
    return sum(map(int, re.findall(r"(?m)^=+ (?:.*, )?(\d+) passed\b", run.log)))


def _names_passed(run: Run) -> set[str]:
    """Return the tests that passed, as far as the env's pytest names them."""
    return set(re.findall(r"(?m)^(\S+::\S+) PASSED", run.log))


if __name__ == "__main__":
    sys.exit(main())
