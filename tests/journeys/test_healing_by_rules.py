"""What only a real process shows about a run without an LLM: its imports and its own streams."""

import re
import subprocess
import sys

import pytest

from support import charms


def packages_in(stderr):
    return set(re.findall(r"(?m)^import time: +\d+ \| +\d+ \| +(\w+)", stderr))


def test_a_passing_job_imports_only_the_standard_library(world):
    world.seed().pull_request({"README.md": "Ports\n"})
    # The variable would reach tox too, so Python gets the option.
    python = [sys.executable, "-X", "importtime"]
    parrot = [
        "-m",
        "parrot",
        "lint",
        "--charm-path",
        world.charm,
        "--output-dir",
        world.folder / "out",
    ]

    bare, ran = (
        subprocess.run(argv, cwd=world.checkout, env=world.env, capture_output=True, text=True)
        for argv in ([*python, "-c", "pass"], [*python, *parrot])
    )

    assert ran.returncode == 0 and "congratulations" in ran.stdout
    imported = packages_in(ran.stderr) - packages_in(bare.stderr)
    assert imported - sys.stdlib_module_names == {"parrot"}
    assert "dataclasses" not in imported, "it is slow to import"


def test_healing_by_rules_loads_no_llm_sdk_and_runs_tox_twice(world):
    world.seed(charms.BAD_FORMAT)
    ran = world.parrot("lint", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = packages_in(ran.stderr)
    assert "theow" in imported
    assert not imported & {"anthropic", "openai", "chromadb", "pydantic_ai", "copilot", "logfire"}
    assert (ran.outcome, ran.report["tox_runs"]) == ((1, "healed"), 2)
    assert (world.charm / "src/charm.py").read_text() == charms.SOURCE
    assert world.git("status", "--porcelain") == "M charms/ports/src/charm.py"


@pytest.mark.matrix
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells how a file was opened")
@pytest.mark.parametrize("redirection", [">lint.log 2>&1", "2>&1 | tee lint.log"])
def test_a_log_of_parrots_own_output_in_the_charm_is_whole_and_not_in_the_fix(world, redirection):
    world.seed(charms.BAD_FORMAT)
    script = f'"$0" -m parrot lint --output-dir "$1" {redirection}'
    argv = ["sh", "-c", script, sys.executable, world.folder / "result"]
    subprocess.run(argv, cwd=world.charm, env=world.env, capture_output=True)
    assert "parrot: healed" in (world.charm / "lint.log").read_text()
    assert "lint.log" not in (world.folder / "result/fix.patch").read_text()
