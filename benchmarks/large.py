"""What 50,000 files elsewhere in the repository add to a heal, and to a tool call."""

import json
import os
import resource
import subprocess
from collections.abc import Mapping
from pathlib import Path
from statistics import median

from layouts import Repository, build, environment

from parrot._workspace.checkout import find_checkout
from parrot._workspace.start import record_start
from parrot._workspace.workspace import Workspace, scratch_folder

_FILES, _FILES_IN_A_FOLDER = 50_000, 100
_ROUNDS, _TOOL_CALLS = 3, 21


def measure(folder: Path) -> bool:
    pair = _red(folder / "small/repository", 0), _red(folder / "large/repository", _FILES)
    print(f"\nWith {_FILES:,} more files, medians of {_ROUNDS} rounds")
    _compare("heal", {repository: {} for repository in pair})
    _compare("heal in a merge checkout", {each: _merge_checkout(each) for each in pair})
    small, large = (_tool_call(repository) * 1000 for repository in pair)
    print(f"  tool call: {large:.0f} ms of CPU, and {small:.0f} ms without them")
    return True


def _cpu() -> float:
    """User and system seconds so far, with those of the children that have ended."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def _red(root: Path, files: int) -> Repository:
    repository = build("uv", root)
    for number in range(files):
        path = root / f"other/{number // _FILES_IN_A_FOLDER}/{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"This is file {number}.\n" * 10)
    repository.edit("src/charm.py", "0 < port < 65536", "0<port<65536")
    repository.git("config", "gc.auto", "0")
    repository.commit()
    repository.git("repack", "-ad")  # as in a clone
    return repository


def _merge_checkout(repository: Repository) -> dict[str, str]:
    """Make HEAD a PR's head, and merge it with a base that has moved on. Returns CI's variables."""
    root = repository.root
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=root, text=True).strip()
    repository.git("checkout", "--detach")
    (root / "NEWS.md").write_text("From the base branch\n")
    repository.commit()
    repository.git("remote", "add", "origin", str(root))
    side = {"repo": {"full_name": "acme/charms"}, "sha": head}
    pull = {"number": 1, "head": side | {"ref": "feature"}, "base": side | {"ref": "main"}}
    event = root.with_name("event.json")
    event.write_text(json.dumps({"pull_request": pull}))
    return {
        "GITHUB_ACTIONS": "true",
        "GITHUB_EVENT_NAME": "pull_request",
        "GITHUB_EVENT_PATH": str(event),
        "GITHUB_REPOSITORY": "acme/charms",
    }


def _compare(name: str, variables: Mapping[Repository, dict[str, str]]) -> None:
    """Take turns, in alternating order. The small repository comes first in `variables`."""
    times: dict[Repository, list[float]] = {repository: [] for repository in variables}
    for number in range(_ROUNDS):
        for repository in list(variables)[:: -1 if number % 2 else 1]:
            times[repository].append(_cpu_of_a_heal(repository, variables[repository]))
    small, large = times.values()
    ratio = median(b / a for a, b in zip(small, large, strict=True))
    seconds = f"{median(large):.1f} s, and {median(small):.1f} s without them"
    print(f"  {name}: {ratio:.2f}x the CPU; {seconds}", flush=True)


def _cpu_of_a_heal(repository: Repository, variables: dict[str, str]) -> float:
    output = repository.root.with_name("output")
    argv = repository.parrot("lint", "--deliver", "patch", "--output-dir", str(output))
    env = environment() | {"PARROT_LLM": "none"} | variables
    started = _cpu()
    done = subprocess.run(argv, cwd=repository.charm, env=env, text=True, capture_output=True)
    assert "healed: " in done.stderr and "unhealed" not in done.stderr, done.stderr
    assert ("verifying the fix there too" in done.stderr) == bool(variables), done.stderr
    return _cpu() - started


def _tool_call(repository: Repository) -> float:
    """The CPU seconds that the copy spends on a tool that edits a file, and has that undone."""
    start = record_start(find_checkout(repository.charm), repository.charm, os.environ)
    times = []
    with scratch_folder() as scratch:
        workspace = Workspace(start, repository.charm, scratch, os.environ)
        new = workspace.charm_path / "src/new.py"
        for number in range(_TOOL_CALLS):
            started = _cpu()
            before = workspace.snapshot()
            assert not workspace.is_ignored(str(new.relative_to(workspace.root)))
            new.write_text(f"NUMBER = {number}\n")
            assert workspace.fix(before, workspace.snapshot())
            workspace.restore(before)
            times.append(_cpu() - started)
    return median(times)
