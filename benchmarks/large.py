"""What 50,000 files elsewhere in the repository add to a heal, and to a tool call."""

import os
import resource
from pathlib import Path
from statistics import median

from layouts import Repository, build
from speed import UNFORMATTED, Job, pull_request
from timing import paired

from parrot._workspace.checkout import find_checkout, record_start
from parrot._workspace.workspace import Workspace, scratch_folder

_FILES, _FILES_IN_A_FOLDER = 50_000, 100
_ROUNDS, _TOOL_CALLS = 3, 21


def measure(folder: Path) -> bool:
    pair = _build(folder / "small/repository", 0), _build(folder / "large/repository", _FILES)
    print(f"\nWith {_FILES:,} more files, medians of {_ROUNDS} rounds")
    in_merge_checkouts = [pull_request(repository, UNFORMATTED) for repository in pair]
    # Making the PR has left each author's own repository on the red merge.
    _compare("heal", *(Job(repository, is_red=True) for repository in pair))
    _compare("heal in a merge checkout", *in_merge_checkouts)
    small, large = (_tool_call(repository) * 1000 for repository in pair)
    print(f"  tool call: {large:.0f} ms of CPU, and {small:.0f} ms without them")
    return True


def _cpu() -> float:
    """Return the user and system seconds so far, with those of the children that have ended."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def _build(root: Path, files: int) -> Repository:
    repository = build("uv", root)
    for number in range(files):
        path = root / f"other/{number // _FILES_IN_A_FOLDER}/{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"This is file {number}.\n" * 10)
    repository.git("config", "gc.auto", "0")
    repository.commit()
    repository.git("repack", "-ad")  # as in a clone
    return repository


def _compare(name: str, small: Job, large: Job) -> None:
    pairs = paired(lambda: _cpu_of_a_heal(small), lambda: _cpu_of_a_heal(large), _ROUNDS)
    seconds = f"{median(pairs.measured):.1f} s, and {median(pairs.baseline):.1f} s without them"
    print(f"  {name}: {pairs.ratio:.2f}x the CPU; {seconds}", flush=True)


def _cpu_of_a_heal(job: Job) -> float:
    started = _cpu()
    job.parrot()
    return _cpu() - started


def _tool_call(repository: Repository) -> float:
    """Return the CPU seconds that the copy spends on one edit by a tool, and on undoing it."""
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
