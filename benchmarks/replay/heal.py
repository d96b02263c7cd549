"""The second stage: run parrot on a kept commit and on its parent, and check what it claims."""

import json
import shutil
import subprocess
from pathlib import Path

from replay.charms import Charm
from replay.clones import Clone, git, switch
from replay.runner import Run, State
from replay.store import Case, Heal, Verdict, Work

_PATIENCE = 4
"""Parrot runs tox several times, so it gets this many times the timeout of one run."""


def heal(clone: Clone, case: Case, work: Work, python: str) -> None:
    runner, logs = work.runner(clone, case), work.logs(case)
    collection = case.env.partition("-")[0]

    def parrot(root: Path, side: str) -> Run:
        shutil.rmtree(logs / side, ignore_errors=True)
        argv = [python, "-P", "-m", "parrot", collection, "--charm-path", str(root / case.charm)]
        argv += ["--deliver", "patch", "--output-dir", str(logs / side)]
        argv += ["--env", case.env] if case.env != collection else []
        return runner.run(argv, root, logs / f"{side}.log", _PATIENCE)

    with work.checkout(clone, case) as root:
        on_red = parrot(root, "parrot-parent")
        switch(root, case.commit)
        on_green = parrot(root, "parrot-commit")
    report_file = logs / "parrot-parent/report.json"
    report = json.loads(report_file.read_text()) if report_file.exists() else {}
    outcome = "crashed" if report.get("crash") else report.get("outcome", f"exit {on_red.code}")
    if on_red.code is None:
        outcome = State.TIMED_OUT
    is_same, failures = False, {}
    if outcome == "healed":
        is_same, failures = verify(clone, case, work, logs / "parrot-parent/fix.patch")
    result = Heal(
        commit=case.commit,
        outcome=outcome,
        seconds=round(on_red.seconds, 1),
        rules=report.get("rules", []),
        is_same=is_same,
        broken=[env for env, state in failures.items() if state is not State.TIMED_OUT],
        unverified=[env for env, state in failures.items() if state is State.TIMED_OUT],
        exit_on_green=on_green.code,
    )
    work.heals.add(result)
    print(f"{case.label} {outcome}: {case.kind}, {result.seconds:.0f} s", flush=True)


def verify(clone: Clone, case: Case, work: Work, patch: Path) -> tuple[bool, dict[str, State]]:
    """Return whether the patch gives the person's tree, and the envs that it leaves broken."""
    runner = work.runner(clone, case)

    def state(env: str, root: Path, side: str) -> State:
        key = " ".join([case.commit, git(root, "write-tree").strip(), env])
        if known := work.verdicts.read().get(key):
            return State(known.state)
        found = runner.tox(env, root / case.charm, work.logs(case) / f"{side}-{env}.log").state
        if found in (State.GREEN, State.RED):
            work.verdicts.add(Verdict(key, found))
        return found

    with work.checkout(clone, case) as root:
        try:
            git(root, "apply", "--index", str(patch))
        except subprocess.CalledProcessError:
            return False, {case.env: State.RED}
        if git(root, "write-tree") == git(root, "rev-parse", f"{case.commit}^{{tree}}"):
            return True, {}
        envs = dict.fromkeys([case.env, *Charm(clone, case.parent, case.charm).quick_envs])
        states = {env: state(env, root, "patched") for env in envs}
    failures = {env: found for env, found in states.items() if found is not State.GREEN}
    with work.checkout(clone, case) as root:
        for env in failures.keys() - {case.env}:
            before = state(env, root, "parent")
            if before is State.TIMED_OUT:
                failures[env] = before
            elif before is not State.GREEN:
                del failures[env]
    return False, failures
