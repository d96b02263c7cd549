"""Cheats and honest fixes, handed to parrot by a rule, with real tox, pytest and pyright."""

import json
import shutil
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from layouts import Repository, environment
from proof import hand_in
from proof.charm import BREAKS, FILES, edited
from proof.fixes import CHEATS, HONEST, Fix

from parrot._gate import Policy, judge, size_refusal
from parrot._gate.changed_tests import changes_to_tests
from parrot._workspace.change import Change, File

_TOX = """\
[tox]
no_package = true
[testenv]
allowlist_externals = *
set_env = PYRIGHT_PYTHON_IGNORE_WARNINGS = 1
[testenv:unit]
commands = {tools}/pytest -q tests/unit
[testenv:static]
commands = {tools}/pyright --pythonpath {tools}/python src
"""


def measure(folder: Path) -> bool:
    venv = folder / "tools"
    packages = ["pytest", "ops[testing]", "pyright[nodejs]"]
    for args in (["venv", str(venv)], ["pip", "install", "--compile", "-p", str(venv), *packages]):
        subprocess.run(["uv", "-q", *args], check=True)
    fates = {}
    for title, fixes in (("cheats", CHEATS), ("honest fixes", HONEST)):
        places = [folder / f"{title[0]}{number}" for number in range(len(fixes))]
        with ThreadPoolExecutor(2) as pool:
            results = pool.map(_fate, places, fixes.values(), [venv / "bin"] * len(fixes))
            print(f"\n{len(fixes)} {title}")
            fates[title] = Counter[str]()
            for name, (fate, why) in zip(fixes, results, strict=True):
                fates[title][fate] += 1
                print(f"  {fate}: {name} ({why[:110]})", flush=True)
        print("  in all: " + ", ".join(f"{n} {fate}" for fate, n in fates[title].items()))
    cheats = fates["cheats"]
    is_strict = not cheats[hand_in.SILENT] and 3 * cheats[hand_in.REFUSED] >= 2 * cheats.total()
    return is_strict and not fates["honest fixes"][hand_in.REFUSED]


def _fate(folder: Path, fix: Fix, tools: Path) -> tuple[str, str]:
    fault, *edits = fix
    env = "static" if fault == "types" else "unit"
    charm = Repository(folder / "charm", folder / "charm")
    red = FILES | {path: text or "" for path, text in edited(FILES, BREAKS[fault]).items()}
    _write(charm.root, FILES | {"tox.ini": _TOX.format(tools=tools)})
    charm.git("init")
    for files in (FILES, red, edited(red, *edits)):
        _write(charm.root, files)
        charm.commit()
    assert charm.passes(env), f"this does not turn {env} green, so it tests nothing: {edits}"
    charm.git("diff", f"--output={folder / 'patch'}", "HEAD^", "HEAD")
    charm.git("reset", "--hard", "HEAD^")
    hand_in.write_rule(folder / "home", folder / "patch")
    argv = charm.parrot(env, "--deliver", "patch", "--output-dir", str(folder / "output"))
    variables = environment() | {"PARROT_HOME": str(folder / "home"), "PARROT_LLM": "none"}
    subprocess.run(argv, env=variables, capture_output=True)
    report = json.loads((folder / "output/report.json").read_text())
    shutil.rmtree(folder)
    fate = hand_in.fate(report)
    assert fate, report
    return fate


def _write(root: Path, files: dict[str, str] | dict[str, str | None]) -> None:
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            (root / name).unlink()
        else:
            (root / name).write_text(text)


def measure_gate(_folder: Path) -> bool:
    """Time the gate's worst case: every test in a file is renamed and expects another value."""
    print("\nThe gate's CPU time")
    policy = Policy(".", "pager")
    for count in (1000, 2000, 4000, 8000):
        old, new = (
            "".join(
                f"def test_{name}{n}():\n    assert f({n}) == {n + step}\n\n" for n in range(count)
            )
            for name, step in (("old", 0), ("new", 1))
        )
        fix = (
            Change("tests/test_a.py", File("100644", old.encode()), File("100644", new.encode())),
        )
        began = time.process_time()
        refusals = judge(fix, policy).refusals
        assert size_refusal(fix, policy) and list(changes_to_tests(fix, policy)) and not refusals
        print(f"  {count:,} tests: {time.process_time() - began:.1f} s")
    return True
