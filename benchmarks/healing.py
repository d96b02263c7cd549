"""Break the charm in each way, let parrot heal it, and check the result independently."""

import json
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from faults import FAULTS, Fault
from layouts import LAYOUTS, Repository, build, environment


@dataclass(frozen=True)
class Result:
    expected: str
    outcome: str
    is_false_heal: bool
    extra_files: int
    tox_runs: int
    tokens: int
    seconds: float


def measure(folder: Path) -> bool:
    repositories = {layout: build(layout, folder / layout) for layout in LAYOUTS}
    print(f"\nHealing, with the LLM {environment()['PARROT_LLM']}")
    results = []
    for number, fault in enumerate(FAULTS):
        layout = LAYOUTS[number % len(LAYOUTS)]
        results.append(result := _try(fault, repositories[layout], folder / f"out{number}"))
        remark = "" if result.outcome == result.expected else f"  expected {result.expected}"
        remark += "  FALSE HEAL" * result.is_false_heal
        figures = f"{result.tox_runs} tox runs {result.seconds:5.1f} s"
        print(f"  {fault.name:<26}{layout:<6}{result.outcome:<10}{figures}{remark}", flush=True)
    healed = [result for result in results if result.outcome == "healed"]
    false_heals = sum(result.is_false_heal for result in results)
    extra = sum(result.extra_files for result in results)
    print(f"right outcome: {sum(r.outcome == r.expected for r in results)} of {len(results)}")
    print(f"healed: {len(healed)} of {len(results)}")
    print(f"false heals: {false_heals}\nfiles touched beyond need: {extra}")
    if healed:
        runs, seconds = median(r.tox_runs for r in healed), median(r.seconds for r in healed)
        print(f"median heal: {runs:g} tox runs, {seconds:.1f} s")
    print(f"tokens: {sum(result.tokens for result in results)}")
    return not false_heals and not extra


def _try(fault: Fault, repository: Repository, output: Path) -> Result:
    repository.reset()
    Path(environment()["TMPDIR"], "tries").unlink(missing_ok=True)
    for edit in fault.edits:
        repository.edit(*edit)
    repository.commit()
    argv = repository.parrot(fault.collection, "--deliver", "patch", "--output-dir", str(output))
    started = time.monotonic()
    subprocess.run(argv, env=environment(), capture_output=True)
    seconds = time.monotonic() - started
    report = json.loads((output / "report.json").read_text())
    touched, is_false_heal = set(), False
    if (patch := output / "fix.patch").exists():
        repository.git("apply", str(patch))
        repository.git("add", "-A")
        argv = ["git", "diff", "--cached", "--name-only", "--no-renames"]
        names = subprocess.check_output(argv, cwd=repository.root, text=True).splitlines()
        touched = {repository.root / name for name in names}
        red = [env for env in ("lint", "static", "unit") if not repository.passes(env)]
        repository.git("reset", "--hard")
        still_red = report["outcome"] == "healed" and fault.collection in red
        is_false_heal = still_red or any(map(repository.passes, red))
    needed = {repository.charm / path for path in (*(e[0] for e in fault.edits), *fault.also_needs)}
    expected = fault.by_rules if environment()["PARROT_LLM"] == "none" else fault.by_llm
    figures = len(touched - needed), report["tox_runs"], report["tokens"], seconds
    return Result(expected, report["outcome"], is_false_heal, *figures)
