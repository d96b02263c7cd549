"""One push turns many charms of a real monorepo red: `parrot fix`, against one check at a time.

The push raises ruff's line length in each charm, and plants a bug in one. Fixes go to the tests'
stand-in for GitHub, and a scripted LLM undoes the bug. It exits 1 unless each way ends as one PR
and one comment, with every check green once that PR is merged.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from support.model import FakeModel, done, edit
from support.toolshed import Toolshed
from support.world import World

ENVS = ("lint", "static", "unit")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path, help="a local clone, whose HEAD is green")
    parser.add_argument("charms", nargs="+", help="their folders; the first gets the bug")
    parser.add_argument("--bug", nargs=3, required=True, metavar=("FILE", "RIGHT", "WRONG"))
    args = parser.parse_args()
    everything = [[env, "--charm-path", charm] for charm in args.charms for env in ENVS]
    with tempfile.TemporaryDirectory(prefix="parrot-benchmark-") as folder:
        ways = {"parrot fix": [["fix"]], "one by one": everything}
        sound = [_measure(Path(folder), args, *way) for way in ways.items()]
    return int(not all(sound))


def _measure(folder: Path, args: argparse.Namespace, name: str, jobs: list[list[str]]) -> bool:
    world, model = World(folder / name.replace(" ", "-"), Toolshed(folder)), FakeModel()
    world.use_real_gh().confine()
    _push(world, args)
    file, right, wrong = args.bug
    model.script(edit(file, wrong, right), done("The change had a bug."))
    rows = []
    for job in jobs:
        world.next_job()  # a new checkout, with no tox envs
        began = time.monotonic()
        started = world.start(*job, env=model.variables("anthropic"))
        started.process.wait()
        seconds = time.monotonic() - began
        report = started.finish(is_quiet=True).report
        rows.append((seconds, report["tox_runs"], report["outcome"]))
    seconds, runs, _ = zip(*rows, strict=True)
    print(f"{name}: {sum(seconds):.0f} s, {sum(runs)} tox runs, {len(model.requests)} LLM calls")
    if len(rows) > 1:
        seconds, runs, _ = zip(*(row for row in rows if row[2] != "passed"), strict=True)
        print(f"  of which the {len(runs)} red checks: {sum(seconds):.0f} s, {sum(runs)} tox runs")
    pulls, comments = world.github.fix_pulls, world.github.comments
    commits = len(world.commits_of(pulls[0]))
    world.github.merge(pulls[0])
    root = world.fresh_clone("feature")
    red = [charm for charm in args.charms if world.tox(root / charm, ",".join(ENVS))]
    print(
        f"  {len(pulls)} PR of {commits} commits, {len(comments)} comment; red once merged: {red}"
    )
    world.github.close()
    model.close()
    return len(pulls) == len(comments) == 1 and not red


def _push(world: World, args: argparse.Namespace) -> None:
    world.charm_dir = "."
    archive = subprocess.run(["git", "archive", "HEAD"], cwd=args.clone, capture_output=True)
    subprocess.run(["tar", "x"], cwd=world.author, input=archive.stdout, check=True)
    world.git("add", "--all", "--force")
    world.commit({})
    files = {}
    for charm in args.charms:
        settings = (world.author / charm / "pyproject.toml").read_text()
        files[f"{charm}/pyproject.toml"] = re.sub(
            r"(?m)^line-length = \d+", "line-length = 120", settings
        )
    file, right, wrong = args.bug
    source = (world.author / args.charms[0] / file).read_text()
    assert source.count(right) == 1 and wrong not in source, "the bug must be one exact edit"
    world.pull_request(files | {f"{args.charms[0]}/{file}": source.replace(right, wrong)})


if __name__ == "__main__":
    sys.exit(main())
