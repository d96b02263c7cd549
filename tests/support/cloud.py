"""The example charm, with its suite pointed at the fake juju."""

import json
import shlex
import subprocess
from pathlib import Path

from support.toolshed import ROOT
from support.world import IGNORED, write_files

EXAMPLE = ROOT / "examples/charm"
MODEL = "parrot-greeter-k8s-test-deploy"


def example_files():
    paths = (path for path in EXAMPLE.rglob("*") if path.is_file())
    litter = {".tox", ".venv", "__pycache__", ".ruff_cache", ".pytest_cache", "uv.lock"}
    return {
        str(path.relative_to(EXAMPLE)): path.read_text()
        for path in paths
        if litter.isdisjoint(path.relative_to(EXAMPLE).parts)
    }


class Cloud:
    def __init__(self, world, files=None, *, major=2, pinned=True):
        self.world, self._state = world, world.folder / "juju.json"
        blank = {
            "models": {},
            "calls": [],
            "transients": [],
            "ignore_refresh": False,
            "type": "iaas",
        }
        self._state.write_text(json.dumps(blank))
        self.bin = world.folder / "bin"
        fake = Path(__file__).with_name("fake_juju.py")
        for program in ("juju", "charmcraft"):
            argv = [world.tools / "python", "-I", fake, program, self._state]
            script = f'#!/bin/sh\nexec {shlex.join(map(str, argv))} "$@"\n'
            write_files(self.bin, {program: script})
            (self.bin / program).chmod(0o755)
        world.env["PATH"] = f"{self.bin}:{world.env['PATH']}"
        charm = example_files()
        suite = charm["tests/integration/test_deploy.py"].replace(
            "timeout=600", "timeout=2, delay=0.1"
        )
        pytest = world.toolshed.bin(f"jubilant{major}") / "pytest"
        ini = world.tox_ini().replace("PROBE_*", "CHARM_PATH")
        charm |= {
            ".gitignore": "",
            "tox.ini": f"{ini}\n[testenv:integration]\ncommands = {pytest} -v tests/integration {{posargs}}\n",
            "tests/integration/test_deploy.py": suite,
        }
        if major == 1 and pinned:
            charm["pyproject.toml"] = charm["pyproject.toml"].replace(
                "jubilant>=2,<3", "jubilant<2"
            )
        edits = {
            name: edit(charm[name]) if callable(edit) else edit
            for name, edit in (files or {}).items()
        }
        self.sha = world.commit(charm | edits, root_files={".gitignore": IGNORED})

    def download_build(self):
        """As the publish workflow does: into the charm's folder, untracked."""
        self.run("charmcraft", "pack", "-p", self.world.charm, "-o", self.world.charm)
        self.world.env["CHARM_PATH"] = str(self.world.charm / "greeter-k8s_amd64.charm")
        self.set(calls=[])
        return Path(self.world.env["CHARM_PATH"])

    def run(self, program, *args):
        subprocess.run([self.bin / program, *args], env={}, check=True)

    @property
    def state(self):
        return json.loads(self._state.read_text())

    def set(self, **values):
        self._state.write_text(json.dumps(self.state | values))

    def calls(self, start):
        return [each for each in self.state["calls"] if each.startswith(start)]
