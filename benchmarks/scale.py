"""How a heal's time and memory grow with the number of rules and the size of the log."""

import subprocess
import time
from dataclasses import replace
from pathlib import Path

from layouts import build
from speed import UNFORMATTED, Job
from timing import paired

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
_LINES = {"80-byte lines": "INFO charm:12 ".ljust(79, "x") + "\n", "one line": "x" * 80}


def measure(folder: Path) -> bool:
    red = build("deps", folder / "red")
    red.edit(*UNFORMATTED)
    red.commit()
    job = Job(red, is_red=True)
    job.parrot()  # to warm up
    print(f"\nScale\n  1,000 more rules: {_added_by_rules(job, folder / 'home'):.2f} s added")
    seconds, peak = job.parrot_with_peak()
    print(f"  a heal with a short log: {seconds:.1f} s, {peak:.0f} MiB")

    # From here on the check first runs this script. tox's own time for printing is taken off.
    script = folder / "script.py"
    red.edit("tox.ini", "    codespell src", f"    python {script}\n    codespell src")
    red.commit()
    script.write_text("")
    quiet_tox = job.tox()
    for shape, line in _LINES.items():
        for megabytes in (20, 200):
            script.write_text(_NOISE.format(line=line, megabytes=megabytes))
            printing = job.tox() - quiet_tox
            big_seconds, big_peak = job.parrot_with_peak()
            extra = f"{big_seconds - seconds - printing:+.1f} s, {big_peak - peak:+.0f} MiB"
            print(f"  {megabytes} MB in {shape}: {extra}", flush=True)
    print(f"  stopping a verification that ignores SIGTERM: {_cancel(job, script):.1f} s")
    return True


def _added_by_rules(job: Job, home: Path) -> float:
    """Return the seconds that 1,000 rules add when each is tried before the one that heals."""
    (home / "rules").mkdir(parents=True)
    for number in range(1000):
        (home / f"rules/rule_{number}.rule.yaml").write_text(_RULE.format(number))
    with_rules = replace(job, variables={"PARROT_HOME": str(home)})
    return paired(job.parrot, with_rules.parrot, rounds=7).added


def _cancel(job: Job, script: Path) -> float:
    """Return the seconds from SIGTERM to parrot's exit."""
    script.write_text(_STUBBORN)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(job.argv(), env=job.env, **quiet) as parrot:
        while not script.with_name("stuck").exists() and parrot.poll() is None:
            time.sleep(0.05)
        started = time.perf_counter()
        parrot.terminate()
    assert parrot.returncode == 143
    return time.perf_counter() - started
