"""The example charm, with its suite pointed at the fakes of juju and charmcraft."""

import json
import os
import platform
import re
import shlex
import subprocess
from pathlib import Path

from support.toolshed import ROOT
from support.world import IGNORED, write_files

EXAMPLE = ROOT / "examples/charm"
FAKES = Path(__file__).with_name("cloud_fakes")
MODEL = "parrot-greeter-k8s-test-deploy"
SUITE = ("itest", "--suite", "test_deploy.py")
TEST = "tests/integration/test_deploy.py"
CONFTEST = "tests/integration/conftest.py"
CRASH = {"src/charm.py": lambda text: text.replace('config["port"]', 'config["prot"]')}
ARCH = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
BUILD = f"greeter-k8s_{ARCH}.charm"
_MACHINE_CHARM = """\
import ops


class GreeterCharm(ops.CharmBase):
    def __init__(self, framework):
        super().__init__(framework)
        framework.observe(self.on.config_changed, self._configure)

    def _configure(self, _):
        port = self.config["port"]
        self.unit.status = ops.ActiveStatus(f"serving on port {port}")
"""
_NO_CLUSTER = {
    "current-context": "none",
    "contexts": [{"name": "none", "context": {"cluster": "none"}}],
    "clusters": [{"name": "none", "cluster": {"server": "http://127.0.0.1:1"}}],
}


def _without_containers(text):
    return re.sub(r"(?s)containers:.*?(?=config:)", "", text)


def on_machines(*, is_subordinate=False, crashes=False):
    scope = "subordinate: true\nrequires: {host: {interface: juju-info, scope: container}}\n"
    return {
        "charmcraft.yaml": lambda text: (
            _without_containers(text) + (scope if is_subordinate else "")
        ),
        "src/charm.py": CRASH["src/charm.py"](_MACHINE_CHARM) if crashes else _MACHINE_CHARM,
    }


def mend_with_a_rule(world, old='config["prot"]', new='config["port"]', glob="src/*.py"):
    """Quicker than a scripted LLM, for tests about what happens to a fix."""
    rule = {
        "name": "mend",
        "description": "Mends the fault of one test.",
        "collection": "itest",
        "when": [{"fact": "collection", "equals": "itest"}],
        "then": [{"action": "replace_text", "params": {"glob": glob}}],
    }
    rule["then"][0]["params"] |= {"pattern": re.escape(old), "replacement": new}
    write_files(world.home, {"rules/mend.rule.yaml": json.dumps(rule)})


def example_files():
    paths = (path for path in EXAMPLE.rglob("*") if path.is_file())
    litter = {".tox", ".venv", "__pycache__", ".ruff_cache", ".pytest_cache", "uv.lock"}
    files = {
        str(path.relative_to(EXAMPLE)): path.read_text()
        for path in paths
        if litter.isdisjoint(path.relative_to(EXAMPLE).parts)
    }
    return files | {"charmcraft.yaml": files["charmcraft.yaml"].replace("amd64", ARCH)}


class Cloud:
    """`plugins` names the toolshed's pytest. `files` has texts, or functions that edit them."""

    def __init__(self, world, files=None, *, plugins="jubilant2", **state):
        self.world, self._state = world, world.folder / "juju.json"
        blank = {
            **{"models": {}, "instances": {}, "calls": [], "misuse": [], "transients": []},
            "current": "",
            **{"version": "3.6.26", "type": "caas", "arch": ARCH, "home": str(world.folder)},
            **{"ignore_refresh": False, "is_down": False, "machine_problem": "", "lxd": True},
        }
        self._state.write_text(json.dumps(blank | state))
        self.bin = world.folder / "bin"
        for program in ("juju", "charmcraft", "lxc"):
            argv = [world.tools / "python", "-E", FAKES, program, self._state]
            script = f'#!/bin/sh\nexec {shlex.join(map(str, argv))} "$@"\n'
            write_files(self.bin, {program: script})
            (self.bin / program).chmod(0o755)
        Path(world.env["KUBECONFIG"]).write_text(json.dumps(_NO_CLUSTER))
        # As on a runner: the checkout is in the home, and temporary files are not.
        self.tmp = world.folder.with_name(f"{world.folder.name}-tmp")
        self.tmp.mkdir()
        world.env |= {
            "PATH": f"{self.bin}{os.pathsep}{world.env['PATH']}",
            "HOME": str(world.folder),
            "TMPDIR": str(self.tmp),
            "XDG_CACHE_HOME": str(Path.home() / ".cache"),
            "XDG_CONFIG_HOME": str(Path.home() / ".config"),
        }
        charm = example_files()
        pytest = str(world.toolshed.bin(plugins) / "pytest")
        ini = world.tox_ini().replace("PROBE_*", "CHARM_PATH")
        if plugins == "operator":
            ini = ini.replace("set_env =\n", f"set_env =\n    PYTHONPATH = {FAKES}\n")
            pytest += " -p fake_libjuju"
        charm |= {
            ".gitignore": "*.charm\n",
            "pyproject.toml": charm["pyproject.toml"] + "\n[tool.parrot]\ncross-check = []\n",
            "tox.ini": f"{ini}\n[testenv:integration]\ncommands = {pytest} -v tests/integration {{posargs}}\n",
            TEST: charm[TEST].replace("timeout=600", "timeout=2, delay=0.1"),
        }
        edits = {
            name: edit(charm[name]) if callable(edit) else edit
            for name, edit in (files or {}).items()
        }
        charm = {name: text for name, text in (charm | edits).items() if text is not None}
        self.sha = world.commit(charm, root_files={".gitignore": IGNORED})

    def download_build(self, to=None):
        """As a workflow does: by default into the charm's folder, untracked."""
        self.run("charmcraft", "pack", "-p", self.world.charm)
        build = min(self.world.charm.glob(f"*{ARCH}.charm"))
        if to:
            to.parent.mkdir(exist_ok=True)
            build = build.rename(to)
        self.world.env["CHARM_PATH"] = str(build)
        self.set(calls=[], instances={})
        return build

    def run(self, program, *args):
        subprocess.run([self.bin / program, *args], env={"PATH": os.environ["PATH"]}, check=True)

    @property
    def state(self):
        state = json.loads(self._state.read_text())
        assert state["misuse"] == []
        return state

    def set(self, **values):
        self._state.write_text(json.dumps(self.state | values))

    def calls(self, start):
        return [each for each in self.state["calls"] if each.startswith(start)]

    def app(self, name="greeter"):
        return self.state["models"][MODEL]["apps"][name]

    @property
    def leavings(self):
        """LXD instances, and parrot's folders."""
        folders = (*self.world.folder.glob("parrot-*"), *self.tmp.glob("parrot-*"))
        return [*self.state["instances"], *folders]
