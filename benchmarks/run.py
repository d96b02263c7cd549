"""Run the benchmarks that use the example charm. With no name, all of them run."""

import argparse
import os
import platform
import sys
import tempfile
from functools import partial
from pathlib import Path

import cheats
import healing
import large
import scale
import speed
from layouts import LAYOUTS

NAMES = ("healing", "cheats", "gate", "speed", "fresh", "overhead", "scale", "large")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    add("--layout", choices=LAYOUTS, help="for speed and fresh; default: uv and deps")
    add("--rounds", type=int, help="for speed; default: 61 passing runs and 21 heals")
    args = parser.parse_args()
    if unknown := set(args.names) - set(NAMES):
        parser.error(f"there is no benchmark {', '.join(unknown)}; choose from {', '.join(NAMES)}")
    layouts = [args.layout] if args.layout else ["uv", "deps"]
    benchmarks = {
        "healing": healing.measure,
        "cheats": cheats.measure,
        "gate": cheats.measure_gate,
        "speed": partial(speed.measure, layouts=layouts, rounds=args.rounds),
        "fresh": partial(speed.measure_fresh_runner, layouts=layouts),
        "overhead": speed.measure_overhead,
        "scale": scale.measure,
        "large": large.measure,
    }
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    with tempfile.TemporaryDirectory(prefix="parrot-benchmark-") as folder:
        os.environ.update(TMPDIR=folder, XDG_STATE_HOME=folder)
        passed = [benchmarks[name](Path(folder, name)) for name in args.names or NAMES]
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
