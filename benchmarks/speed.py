"""What parrot adds to a bare `tox -e lint`, in a PR's merge checkout that is one commit deep."""

import json
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median

from layouts import ROOT, TOX, Repository, create, environment
from pull_request import merge_checkout
from timing import paired

UNFORMATTED = "src/charm.py", "0 < port < 65536", "0<port<65536"
_STACKED = (
    UNFORMATTED,
    ("src/charm.py", "import logging\n", "import logging\nimport os\n"),
    ("src/charm.py", "restarts the service", "restarts teh service"),
)
_NOISE = 0.002
"""Seconds by which the medians of two equal runs can differ, or that a shell takes to start."""
# This runs parrot, and records the peak memory of its own process, without its children.
_WITH_PEAK = """\
import atexit, pathlib, runpy, sys
peak = pathlib.Path(sys.argv.pop(1))
status = lambda: pathlib.Path("/proc/self/status").read_text()
atexit.register(lambda: peak.write_text(status().split("VmHWM:")[1].split()[0]))
runpy.run_module("parrot", run_name="__main__")
"""


@dataclass(frozen=True)
class Job:
    """A CI job that runs the lint check. Each method that runs it returns the seconds it took."""

    checkout: Repository
    is_red: bool
    variables: dict[str, str] = field(default_factory=dict)
    options: Sequence[str] = ()

    @property
    def output(self) -> Path:
        return self.checkout.root.with_name("output")

    @property
    def report(self) -> dict:
        return json.loads((self.output / "report.json").read_text())

    @property
    def env(self) -> dict[str, str]:
        return environment() | {"PARROT_LLM": "none"} | self.variables

    def argv(self, python: str = sys.executable) -> list[str]:
        deliver = ["--deliver", "patch"] if self.is_red else []
        output = "--output-dir", str(self.output)
        return self.checkout.parrot("lint", *self.options, *deliver, *output, python=python)

    def tox(self) -> float:
        return self._run([*TOX, "-e", "lint"])

    def parrot(self, python: str = sys.executable) -> float:
        return self._run_parrot(self.argv(python))

    def parrot_with_peak(self) -> tuple[float, float]:
        """Return the seconds and the peak memory in MiB."""
        record = self.output.with_name("peak")
        python, _, _, *args = self.argv()
        seconds = self._run_parrot([python, "-c", _WITH_PEAK, str(record), *args])
        return seconds, int(record.read_text()) / 1024

    def _run_parrot(self, argv: list[str]) -> float:
        shutil.rmtree(self.output, ignore_errors=True)
        seconds = self._run(argv)
        assert self.report["outcome"] == ("healed" if self.is_red else "passed"), self.report
        return seconds

    def _run(self, argv: list[str]) -> float:
        env, quiet = self.env, {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        started = time.perf_counter()
        done = subprocess.run(argv, cwd=self.checkout.charm, env=env, text=True, **quiet)
        assert bool(done.returncode) == self.is_red, done.stderr
        return time.perf_counter() - started


def pull_request(author: Repository, *edits: tuple[str, str, str]) -> Job:
    """Return the job for a PR of these edits, with its env installed.

    The base branch has moved on, so the merge differs from the head and a fix is verified on both.
    """
    author.git("checkout", "--detach")
    author.edit("NOTES.md", "", "The base branch has moved on.\n")
    author.commit()
    author.git("tag", "base")
    author.git("checkout", "--detach", "HEAD^")
    for edit in edits:
        author.edit(*edit)
    author.commit()
    checkout, variables = merge_checkout(author, "base", author.root.with_name("job"))
    job = Job(checkout, bool(edits), variables)
    job.tox()
    return job


def _job(folder: Path, layout: str, *edits: tuple[str, str, str]) -> Job:
    return pull_request(create(layout, folder / "author"), *edits)


def measure(folder: Path, layouts: Sequence[str], rounds: int | None) -> bool:
    passed = [_measure_layout(folder / layout, layout, rounds) for layout in layouts]
    return all(passed)


def _measure_layout(folder: Path, layout: str, rounds: int | None) -> bool:
    """Return whether three stacked faults take no more runs of lint than one fault."""
    green, red = _job(folder / "green", layout), _job(folder / "red", layout, UNFORMATTED)
    print(f"\nSpeed with {layout}, medians of paired rounds")
    # These are timed apart, so that no passing run comes just after a heal.
    for name, job, usual_rounds in (("passing run", green, 61), ("formatting heal", red, 21)):
        job.parrot()  # to warm up
        pairs = paired(green.tox, job.parrot, rounds or usual_rounds)
        bare = pairs.baseline
        spread = f"{median(bare):.2f} s ({min(bare):.2f} to {max(bare):.2f})"
        print(f"  {name}: {pairs.ratio:.2f}x in {len(bare)} rounds; bare tox: {spread}", flush=True)
    assert len(red.report["verified"]) == 2, "the heal is verified on the merge and on the head"
    print(f"  passing run's peak memory: {green.parrot_with_peak()[1]:.0f} MiB")
    stacked = _job(folder / "stacked", layout, *_STACKED)
    stacked.parrot()
    for_one, for_three = (len([*job.output.rglob("tox-*-lint.log")]) for job in (red, stacked))
    print(f"  runs of lint: {for_one} for one fault, {for_three} for three stacked faults")
    return 0 < for_three <= for_one


def measure_fresh_runner(folder: Path, layouts: Sequence[str]) -> bool:
    """Time parrot's first run in a new environment, which has no bytecode."""
    for layout in layouts:
        green = _job(folder / layout / "green", layout)
        red = _job(folder / layout / "red", layout, UNFORMATTED)
        print(f"\nA fresh runner with {layout}, medians of 3 paired rounds")
        for name, job in (("passing run", green), ("formatting heal", red)):
            installs, ratios = [], []
            for _ in range(3):
                installs.append(_install(folder / "parrot"))
                ratios.append(job.parrot(str(folder / "parrot/.venv/bin/python")) / green.tox())
            print(f"  {name}: {median(ratios):.2f}x, after {median(installs):.1f} s of installing")
    return True


def _install(folder: Path) -> float:
    """Install a new copy of parrot from uv's warm cache, and return the seconds that it took."""
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info"))
    sync = ["uv", "sync", "-q", "--no-dev", "--python", sys.executable, "--project", str(folder)]
    started = time.perf_counter()
    subprocess.run(sync, env=environment(), check=True)
    return time.perf_counter() - started


def measure_overhead(folder: Path) -> bool:
    """Time passing runs whose check exits at once, since a check varies by more than parrot adds.

    Return whether a `--command` takes no longer than a tox env.
    """
    charm = shutil.copytree(ROOT / "examples/charm", folder / "charm")
    green = Repository(charm, charm)
    green.git("init")
    green.commit()
    for program in ("git", "bash"):
        (folder / program).symlink_to(str(shutil.which(program)))
    for program in ("uvx", "just"):
        (folder / program).write_text("#!/bin/sh\n")
        (folder / program).chmod(0o755)
    env = Job(green, is_red=False, variables={"PATH": str(folder)})
    command = replace(env, options=["--command", "just lint"])
    pairs = paired(env.parrot, command.parrot, 101)
    print("\nParrot's own time in a passing run, medians of 101 paired rounds")
    print(f"  a tox env: {median(pairs.baseline) * 1000:.0f} ms")
    print(f"  --command: {median(pairs.measured) * 1000:.0f} ms, {pairs.added * 1000:+.1f} ms")
    return pairs.added <= _NOISE
