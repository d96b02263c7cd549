"""What 50,000 files elsewhere in the repository add to a heal, and to a tool call."""

import os
import resource
import subprocess
from collections.abc import Mapping
from pathlib import Path
from statistics import median

from layouts import Repository, build, environment
from pull_request import merge_checkout

from parrot._workspace.checkout import find_checkout
from parrot._workspace.start import record_start
from parrot._workspace.workspace import Workspace, scratch_folder

_FILES, _FILES_IN_A_FOLDER = 50_000, 100
_ROUNDS, _TOOL_CALLS = 3, 21


def measure(folder: Path) -> bool:
    pair = _red(folder / "small/repository", 0), _red(folder / "large/repository", _FILES)
    print(f"\nWith {_FILES:,} more files, medians of {_ROUNDS} rounds")
    _compare("heal", {repository: {} for repository in pair})
    _compare("heal in a merge checkout", dict(map(_merge_checkout, pair)))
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


def _merge_checkout(author: Repository) -> tuple[Repository, dict[str, str]]:
    """HEAD as a PR's head, merged with a base that has moved on."""
    author.git("tag", "head")
    author.git("checkout", "--detach", "HEAD^")
    author.edit("NOTES.md", "", "The base branch has moved on.\n")
    author.commit()
    author.git("tag", "base")
    author.git("checkout", "--detach", "head")
    job, variables = merge_checkout(author, "base", author.root.parent)
    job.passes("lint")  # which installs the env, as `build` has for the other pair
    return job, variables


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
