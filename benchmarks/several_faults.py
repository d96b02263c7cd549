"""Time the heal of several small faults in a real charm, against running its quick envs once.

One commit renames something in src/ that the tests still use, and adds a formatting fault, an
unused import and a typo to src/charm.py. `parrot fix` gets that commit, and tox gets its green
parent. The envs are installed for both, and the tools' caches are removed before each run.

It runs the charm's code, so give it only a clone that you trust. It exits 1 over the target.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from layouts import TOX, Repository, environment
from pull_request import merge_checkout
from timing import paired

_TARGET = 3
_LOGGER = "logger = logging.getLogger(__name__)\n"


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("clone", type=Path, help="a local clone, whose HEAD is green")
    add("--rename", nargs=2, required=True, metavar=("OLD", "NEW"))
    add("--charm-path", default=".")
    add("--envs", default="lint,static,unit", help="the quick envs; default: %(default)s")
    add("--pull-request", action="store_true", help="heal in a PR's merge checkout, as in CI")
    add("--rounds", type=int, default=3)
    add("--output-dir", type=Path, help="keep the last heal's report and logs there")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="parrot-benchmark-") as folder:
        return int(_measure(Path(folder), args) > _TARGET)


def _measure(folder: Path, args: argparse.Namespace) -> float:
    """Print the figures, and return the ratio."""
    green, red = (_clone(args.clone, folder / name, args.charm_path) for name in ("green", "red"))
    _commit_the_faults(red, *args.rename)
    variables = {}
    if args.pull_request:
        red, variables = merge_checkout(red, "HEAD^", folder / "job")
    output = (args.output_dir or folder / "output").resolve()
    tox = [*TOX, "-e", args.envs]
    fix = red.parrot("fix", "--deliver", "patch", "--output-dir", str(output))

    def heal() -> float:
        seconds = _seconds(fix, red, variables, code=1)
        outcome = json.loads((output / "report.json").read_text())["outcome"]
        assert outcome == "healed", (output / "report.md").read_text()
        return seconds

    _seconds(tox, green, {}, code=0)  # These two runs install the envs.
    subprocess.run(tox, cwd=red.charm, env=environment(), capture_output=True)
    pairs = paired(lambda: _seconds(tox, green, {}, code=0), heal, args.rounds)

    report = json.loads((output / "report.json").read_text())
    print(", ".join(f"{check['env']} {check['outcome']}" for check in report["checks"]))
    print(f"tox -e {args.envs}: {median(pairs.baseline):.1f} s")
    print(f"parrot fix: {median(pairs.measured):.1f} s, {report['tox_runs']} tox runs")
    print(f"ratio, the median of {args.rounds} rounds: {pairs.ratio:.2f}x (target {_TARGET}x)")
    return pairs.ratio


def _clone(source: Path, root: Path, charm_path: str) -> Repository:
    subprocess.run(["git", "clone", "-q", source, root], check=True)
    return Repository(root, root / charm_path)


def _commit_the_faults(repository: Repository, old: str, new: str) -> None:
    repository.git("switch", "--create", "several-faults")
    name = re.compile(rf"\b{re.escape(old)}\b")
    files = [path for path in repository.charm.glob("src/**/*.py") if name.search(path.read_text())]
    if not files:
        sys.exit(f"nothing under src/ is named {old}")
    for path in files:
        path.write_text(name.sub(new, path.read_text()))
    repository.edit("src/charm.py", "import logging\n", "import logging\nimport marshal\n")
    repository.edit("src/charm.py", _LOGGER, "# Log under teh module's name.\n" + _LOGGER)
    repository.edit("src/charm.py", _LOGGER, _LOGGER.replace(" = ", "="))
    repository.commit()


def _seconds(
    argv: list[str], repository: Repository, variables: dict[str, str], code: int
) -> float:
    """Time a command in a checkout that holds only its commit and its installed envs."""
    repository.git("clean", "-ffdx", "--exclude=.tox", "--exclude=.venv")
    env = environment() | {"PARROT_LLM": "none"} | variables
    started = time.perf_counter()
    done = subprocess.run(argv, cwd=repository.charm, env=env, capture_output=True, text=True)
    assert done.returncode == code, done.stdout[-3000:] + done.stderr[-3000:]
    return time.perf_counter() - started


if __name__ == "__main__":
    sys.exit(main())
