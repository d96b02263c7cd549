"""The second stage: run parrot on a kept commit and on its parent, and check what it claims."""

import json
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

from replay.charms import Charm
from replay.ci_commands import Command, Workflows
from replay.clones import Clone, git, switch
from replay.runner import Run, State
from replay.store import Case, Heal, Verdict, Work

_PATIENCE = 4
"""Parrot runs tox several times, so it gets this many times the timeout of one run."""
_DEFINES_CHECKS = re.compile(r"(^|/)(tox\.(ini|toml)|justfile|Makefile|\.pre-commit-config\.yaml)$")
_NO_INSTALLS = {"PIP_DRY_RUN": "1", "PIP_NO_DEPS": "1"}
"""Parrot repeats a docs Makefile's `pip install`, and PyPI's vale would download its program."""
_SETTINGS = """\
# Copyright {year} Canonical Ltd.
# See LICENSE file for licensing details.

cross-check = []
"""
"""The header keeps the file from failing a check of licences."""


def heal(clone: Clone, case: Case, work: Work, python: str) -> None:
    runner, logs = work.runner(clone, case), work.logs(case)
    if case.command and case.charm == "docs":
        runner = replace(runner, environ={**runner.environ, **_NO_INSTALLS})

    def parrot(root: Path, side: str) -> Run:
        shutil.rmtree(logs / side, ignore_errors=True)
        check = _arguments(case)
        if case.command:
            _turn_off_cross_checks(root, case, is_found="--command" not in check)
        argv = [python, "-P", "-m", "parrot", *check, "--charm-path", str(root / case.charm)]
        argv += ["--deliver", "patch", "--output-dir", str(logs / side)]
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


def _arguments(case: Case) -> list[str]:
    """Return the arguments that tell parrot which check to run."""
    if not case.command:
        collection = case.env.partition("-")[0]
        return [collection, *(["--env", case.env] if case.env != collection else [])]
    if found := re.fullmatch(r"(?:just|make) (lint|static|unit)", case.command):
        return [found[1]]
    collection = {"typecheck": "static", "unit": "unit", "unit-tests": "unit"}
    return [collection.get(case.env.split()[-1], "lint"), "--command", case.command]


def _turn_off_cross_checks(root: Path, case: Case, *, is_found: bool) -> None:
    """Commit `cross-check = []` for each folder with checks, since they may reach other hosts.

    Where parrot finds the recipe by itself, that folder is left as it is.
    """
    names = git(root, "ls-files").splitlines()
    folders = {(root / name).parent for name in names if _DEFINES_CHECKS.search(name)}
    own = {root / case.charm}
    for folder in folders - own if is_found else folders | own:
        (folder / "parrot.toml").write_text(_SETTINGS.format(year=case.date[:4]))
        git(folder, "add", "--force", "parrot.toml")
    author = "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com"
    git(root, *author, "commit", "--allow-empty", "--no-gpg-sign", "--message=Set parrot up")


def _commands(clone: Clone, case: Case, work: Work, touched: list[str]) -> dict[str, Command]:
    """Return the case's own command, and the others in its CI that read a touched file."""
    if not case.command:
        return {}
    others = Workflows(clone, case.parent, case.date, work.styles).commands()
    affected = {c.name: c for c in others if any(re.search(c.reads, path) for path in touched)}
    return affected | {case.env: Command(case.env, case.command, "", case.charm)}


def _envs(charm: Charm, case: Case, root: Path) -> list[str]:
    """Return the tox envs that the patch in a checkout's index may have broken."""
    if not case.command:
        return [case.env, *charm.quick_envs]
    changes_code = git(root, "diff", "--cached", r"-G^\s*[^#[:space:]]", "--name-only", "*.py")
    return charm.quick_envs if changes_code and not charm.other_host() else []


def verify(clone: Clone, case: Case, work: Work, patch: Path) -> tuple[bool, dict[str, State]]:
    """Return whether the patch gives the person's tree, and the checks that it leaves broken."""
    runner = work.runner(clone, case)
    charm = Charm(clone, case.parent, "." if case.command else case.charm)

    def run(name: str, root: Path, side: str) -> Run:
        log = work.logs(case) / f"{side}-{name}.log"
        if name in commands:
            return runner.shell(commands[name].line, root / commands[name].folder, log)
        return runner.tox(name, root / charm.folder, log)

    def state(env: str, root: Path, side: str) -> State:
        key = " ".join([case.commit, git(root, "write-tree").strip(), env])
        if known := work.verdicts.read().get(key):
            return State(known.state)
        found = run(env, root, side).state
        if found in (State.GREEN, State.RED):
            work.verdicts.add(Verdict(key, found))
        return found

    with work.checkout(clone, case) as root:
        try:
            # The benchmark's own settings files may have got a header, and are not here.
            git(root, "apply", "--index", "--exclude=*parrot.toml", str(patch))
        except subprocess.CalledProcessError:
            return False, {case.env: State.RED}
        if git(root, "write-tree") == git(root, "rev-parse", f"{case.commit}^{{tree}}"):
            return True, {}
        touched = git(root, "diff", "--cached", "--name-only").splitlines()
        commands = _commands(clone, case, work, touched)
        envs = dict.fromkeys([*commands, *_envs(charm, case, root)])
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
