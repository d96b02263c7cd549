"""Time the heal of an unused import in a real charm, against a script that does the least it could.

The script runs the check, the fixer, and then the check and the other quick envs side by side.
Each run starts in a new merge checkout with no tox envs, as in CI.
"""

import argparse
import json
import shlex
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from layouts import Repository, environment
from pull_request import merge_checkout
from speed import paired


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path, help="a local clone, whose HEAD is green")
    parser.add_argument("--charm-path", default=".")
    parser.add_argument("--fixer", required=True, help="such as '.tox/lint/bin/ruff check --fix'")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="parrot-benchmark-") as name:
        folder = Path(name)
        subprocess.run(["git", "clone", "-q", args.clone, folder / "author"], check=True)
        author = Repository(folder / "author", folder / "author" / args.charm_path)
        author.edit("src/charm.py", "import logging\n", "import logging\nimport marshal\n")
        author.commit()
        job = _Job(*merge_checkout(author, "HEAD^", folder / "job"), folder / "output")
        job.heal()
        report = json.loads((folder / "output/report.json").read_text())
        envs = [line.split()[2] for line in report["verified"]]
        runs = {"parrot": job.heal, "script": lambda: job.script(args.fixer, envs)}
        times = paired(runs, args.rounds)
    ratio = median(a / b for a, b in zip(times["parrot"], times["script"], strict=True))
    print("\n".join(report["verified"]))
    print(f"parrot: {median(times['parrot']):.1f} s; script: {median(times['script']):.1f} s")
    print(f"ratio, the median of {args.rounds} rounds: {ratio:.2f}x")


class _Job:
    def __init__(self, checkout: Repository, variables: dict[str, str], output: Path) -> None:
        self._checkout, self._output = checkout, output
        self._where = {"cwd": checkout.charm, "env": environment() | variables}
        self._tox = ["tox"] if shutil.which("tox") else ["uvx", "tox"]

    def heal(self) -> float:
        argv = self._checkout.parrot("lint", "--dry-run", "--output-dir", str(self._output))
        started = self._start_afresh()
        done = subprocess.run(argv, **self._where, capture_output=True, text=True)
        assert "parrot: healed: " in done.stderr, done.stderr
        return time.perf_counter() - started

    def script(self, fixer: str, envs: list[str]) -> float:
        started = self._start_afresh()
        assert self._start([*self._tox, "-e", "lint"]).wait()
        self._start(shlex.split(fixer)).wait()
        runs = [self._start([*self._tox, "-e", env]) for env in envs]
        codes = [run.wait() for run in runs]
        assert codes[0] == 0, "the fixer does not turn lint green"
        return time.perf_counter() - started

    def _start(self, argv: list[str]) -> subprocess.Popen[bytes]:
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return subprocess.Popen(argv, **self._where, **quiet)

    def _start_afresh(self) -> float:
        self._checkout.git("reset", "--hard")
        self._checkout.git("clean", "-ffdx")
        return time.perf_counter()


if __name__ == "__main__":
    main()
