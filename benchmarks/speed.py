"""What parrot adds to a bare `uvx tox -e lint`, and how that grows with rules and logs."""

import json
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import median

from layouts import ROOT, Repository, build, environment
from pull_request import merge_checkout

_BARE = ["uvx", "tox", "-e", "lint"]
_ROUNDS = {"passing run": 61, "formatting heal": 21}
_UNFORMATTED = "src/charm.py", "0 < port < 65536", "0<port<65536"
_STACKED = (
    _UNFORMATTED,
    ("src/charm.py", "import logging\n", "import logging\nimport os\n"),
    ("src/charm.py", "restarts the service", "restarts teh service"),
)
# The peak of parrot's own process, without its children.
_WITH_PEAK = """\
import atexit, pathlib, runpy, sys
peak = pathlib.Path(sys.argv.pop(1))
status = lambda: pathlib.Path("/proc/self/status").read_text()
atexit.register(lambda: peak.write_text(status().split("VmHWM:")[1].split()[0]))
runpy.run_module("parrot", run_name="__main__")
"""
_NOISE = """\
import pathlib
if "0<port" in pathlib.Path("src/charm.py").read_text():
    for _ in range({megabytes}):
        print({line!r} * 12_500, end="")
    print()
"""
_STUBBORN = """\
import pathlib, signal, time
if "0<port" not in pathlib.Path("src/charm.py").read_text():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    pathlib.Path(__file__).with_name("stuck").touch()
    time.sleep(60)
"""
_RULE = """\
name: rule_{0}
description: Stands for a learned rule.
collection: lint
priority: 1
when:
  - fact: output
    regex: 'XY{0} (?P<name>\\w+) is deprecated'
    examples: ["XY{0} thing is deprecated"]
then:
  - action: replace_text
    params: {{glob: "*.py", pattern: "{{name}}", replacement: other}}
"""


def _seconds(argv: list[str], repository: Repository, code: int, **variables: str) -> float:
    env = environment() | {"PARROT_LLM": "none"} | variables
    started = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    done = subprocess.run(argv, cwd=repository.charm, env=env, text=True, **quiet)
    assert done.returncode == code and (not code or argv == _BARE or "healed: " in done.stderr), (
        done.stderr
    )
    return time.perf_counter() - started


def paired(runs: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, list[float]]:
    """Take turns, in alternating order, after one round to warm up."""
    times: dict[str, list[float]] = {name: [] for name in runs}
    for number in range(rounds + 1):
        for name in sorted(runs, reverse=bool(number % 2)):
            times[name].append(runs[name]())
    return {name: series[1:] for name, series in times.items()}


def _peak_mib(argv: list[str], repository: Repository, code: int) -> tuple[float, float]:
    record = repository.root.parent / "peak"
    seconds = _seconds([argv[0], "-c", _WITH_PEAK, str(record), *argv[3:]], repository, code)
    return int(record.read_text()) / 1024, seconds


def _pull_request(
    folder: Path, layout: str, *edits: tuple[str, str, str]
) -> tuple[Repository, dict[str, str]]:
    """The base branch has moved on, so the merge differs from the head, and both are verified."""
    author = build(layout, folder / "author")
    author.edit("NOTES.md", "", "The base branch has moved on.\n")
    author.commit()
    author.git("tag", "base")
    author.git("checkout", "--detach", "green")
    for edit in edits:
        author.edit(*edit)
    author.commit()
    return merge_checkout(author, "base", folder)


def measure(folder: Path) -> bool:
    sound = [_measure_layout(folder / layout, layout) for layout in ("uv", "deps")]
    return all(sound)


def _measure_layout(folder: Path, layout: str) -> bool:
    green, on_green = _pull_request(folder / "green", layout)
    red, on_red = _pull_request(folder / "red", layout, _UNFORMATTED)
    output = ["--output-dir", str(folder / "output")]
    as_patch = ["--deliver", "patch", *output]
    runs = {
        "passing run": lambda: _seconds(green.parrot("lint", *output), green, 0, **on_green),
        "formatting heal": lambda: _seconds(red.parrot("lint", *as_patch), red, 1, **on_red),
    }
    print(f"\nSpeed with {layout}, medians of paired rounds")
    for name, run in runs.items():  # apart, so that no passing run is timed just after a heal
        times = paired({"bare": lambda: _seconds(_BARE, green, 0), "parrot": run}, _ROUNDS[name])
        bare = times["bare"]
        ratio = median(a / b for a, b in zip(times["parrot"], bare, strict=True))
        spread = f"{min(bare):.2f} to {max(bare):.2f}"
        print(f"  {name}: {ratio:.2f}x; bare tox: {median(bare):.2f} s ({spread})", flush=True)
    assert len(json.loads((folder / "output/report.json").read_text())["verified"]) == 2
    print(f"  passing run's peak memory: {_peak_mib(green.parrot('lint'), green, 0)[0]:.0f} MiB")
    for name, repository, args in (("passing run", green, []), ("formatting heal", red, as_patch)):
        installs, ratios = [], []
        for _ in range(3):
            install, first = _fresh_runner(folder / "fresh", repository, args, on_red)
            installs.append(install)
            ratios.append(first / _seconds(_BARE, green, 0))
        install, ratio = median(installs), median(ratios)
        print(f"  {name} with no bytecode: {ratio:.2f}x, after {install:.1f} s of installing")
    stacked, on_stacked = _pull_request(folder / "stacked", layout, *_STACKED)
    _seconds(stacked.parrot("lint", *as_patch), stacked, 1, **on_stacked)
    # The first run and the one on the head are not verifications of the merge.
    verifications = len(list(folder.glob("output/logs/tox-*-lint.log"))) - 2
    print(f"  verifications for three stacked faults: {verifications}")
    return verifications == 1


def _fresh_runner(
    folder: Path, repository: Repository, args: list[str], variables: dict[str, str]
) -> tuple[float, float]:
    """Install from uv's warm cache into a new environment, and run once."""
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info"))
    sync = ["uv", "sync", "-q", "--no-dev", "--python", sys.executable, "--project", str(folder)]
    install = _seconds(sync, repository, 0)
    argv = repository.parrot("lint", *args, python=str(folder / ".venv/bin/python"))
    return install, _seconds(argv, repository, int(bool(args)), **variables)


def measure_overhead(folder: Path) -> bool:
    """tox's time varies by more than parrot adds, so here it is a script that exits at once."""
    charm = shutil.copytree(ROOT / "examples/charm", folder / "charm")
    green = Repository(charm, charm)
    green.git("init")
    green.commit()
    (folder / "git").symlink_to(str(shutil.which("git")))
    (folder / "uvx").write_text("#!/bin/sh\n")
    (folder / "uvx").chmod(0o755)
    argv = green.parrot("lint", "--output-dir", str(folder / "output"))
    times = [_seconds(argv, green, 0, PATH=str(folder)) for _ in range(101)]
    print(f"\nParrot's own time in a passing run, median of 101: {median(times) * 1000:.0f} ms")
    return True


def measure_scale(folder: Path) -> bool:
    red = build("deps", folder / "red")
    red.edit(*_UNFORMATTED)
    red.commit()
    heal = red.parrot("lint", "--deliver", "patch", "--output-dir", str(folder / "output"))
    (folder / "home/rules").mkdir(parents=True)
    for number in range(1000):  # each is tried, and fails to match, before the one that heals
        (folder / f"home/rules/rule_{number}.rule.yaml").write_text(_RULE.format(number))
    times = paired(
        {
            "shipped": lambda: _seconds(heal, red, 1),
            "many": lambda: _seconds(heal, red, 1, PARROT_HOME=str(folder / "home")),
        },
        rounds=7,
    )
    added = median(a - b for a, b in zip(times["many"], times["shipped"], strict=True))
    print(f"\nScale\n  1,000 more rules: {added:.2f} s added to a heal")
    peak, seconds = _peak_mib(heal, red, 1)
    print(f"  a heal with a short log: {seconds:.1f} s, {peak:.0f} MiB")
    # The check prints the log while it is red. tox's own time for that is measured and taken off.
    noise = folder / "noise.py"
    red.edit("tox.ini", "    codespell src", f"    python {noise}\n    codespell src")
    red.commit()
    noise.write_text("")
    quiet_tox = _seconds(_BARE, red, 1)
    for shape, line in (
        ("80-byte lines", "INFO charm:12 ".ljust(79, "x") + "\n"),
        ("one line", "x" * 80),
    ):
        for megabytes in (20, 200):
            noise.write_text(_NOISE.format(line=line, megabytes=megabytes))
            printing = _seconds(_BARE, red, 1) - quiet_tox
            big_peak, big_seconds = _peak_mib(heal, red, 1)
            extra = f"{big_seconds - seconds - printing:+.1f} s, {big_peak - peak:+.0f} MiB"
            print(f"  {megabytes} MB in {shape}: {extra}", flush=True)
    print(f"  stopping a verification that ignores SIGTERM: {_cancel(heal, noise):.1f} s")
    return True


def _cancel(heal: list[str], noise: Path) -> float:
    noise.write_text(_STUBBORN)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(heal, env=environment() | {"PARROT_LLM": "none"}, **quiet) as parrot:
        while not noise.with_name("stuck").exists() and parrot.poll() is None:
            time.sleep(0.05)
        started = time.perf_counter()
        parrot.terminate()
    assert parrot.returncode == 143
    return time.perf_counter() - started
