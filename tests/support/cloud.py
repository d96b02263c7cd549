"""The example charm, with its suite pointed at the fakes of juju and charmcraft."""

import copy
import json
import os
import platform
import re
import subprocess
from pathlib import Path

from parrot._base import process
from parrot._base.charm import Charm
from parrot._base.settings import CharmSettings
from parrot._juju.invocation import Invocation
from parrot._juju.model_allocator import ModelAllocator
from parrot._juju.suite import Suite
from parrot._juju.suite_inspection import JUBILANT_1, SuiteInfo, sources_of
from parrot._juju.suite_runner import SuiteRunner
from support import toolshed
from support.cloud_fakes.server import PROGRAMS, CloudServer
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
SMALL_SUITE = """\
import os


def test_deploy(juju):
    if "greeter" not in juju.apps():
        image = "hashicorp/http-echo:1.0"
        juju("deploy", os.environ["CHARM_PATH"], "greeter", f"--resource=greeter-image={image}")
    assert juju.message_once_active("greeter") == "serving on port 8080"
"""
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


def in_the_last_env(old, new):
    """Return an edit to the env `integration`, which is the last in tox.ini."""
    return {"tox.ini": lambda text: new.join(text.rsplit(old, 1))}


def fix_with_a_rule(world, old='config["prot"]', new='config["port"]', glob="src/*.py"):
    """Add a rule that makes this edit, which is quicker than a scripted LLM."""
    rule = {
        "name": "edit",
        "description": "Fixes the fault of one test.",
        "collection": "itest",
        "when": [{"fact": "collection", "equals": "itest"}],
        "then": [{"action": "replace_text", "params": {"glob": glob}}],
    }
    rule["then"][0]["params"] |= {"pattern": re.escape(old), "replacement": new}
    write_files(world.home, {"rules/edit.rule.yaml": json.dumps(rule)})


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
    """A controller, and the example charm committed in the world.

    `files` has texts, or functions that edit them. `plugins` names the toolshed's pytest for the
    example's own suite. Without it, SMALL_SUITE runs with small_juju_plugin.
    """

    def __init__(self, world, files=None, *, plugins=None, **state):
        self.world = world
        blank = {
            **{"models": {}, "instances": {}, "calls": [], "misuse": [], "transients": []},
            **{"current": "", "python": str(world.tools / "python")},
            **{"version": "3.6.26", "type": "caas", "arch": ARCH, "home": str(world.folder)},
            **{"ignore_refresh": False, "is_down": False, "machine_problem": "", "lxd": True},
        }
        self._server = CloudServer(blank | state)
        toolshed.current_test.addfinalizer(self._server.close)
        self.bin = world.folder / "bin"
        for program in PROGRAMS:
            write_files(self.bin, {program: self._server.script(program)})
            (self.bin / program).chmod(0o755)
        Path(world.env["KUBECONFIG"]).write_text(json.dumps(_NO_CLUSTER))
        # As on a runner: the checkout is in the home, and temporary files are not.
        outside = world.folder.with_name(f"{world.folder.name}-tmp")
        outside.mkdir()
        self.tmp = world.toolshed.temporary_folder(outside)
        world.env |= {
            "PATH": f"{self.bin}{os.pathsep}{world.env['PATH']}",
            "HOME": str(world.folder),
            "TMPDIR": str(self.tmp),
            "XDG_CACHE_HOME": str(Path.home() / ".cache"),
            "XDG_CONFIG_HOME": str(Path.home() / ".config"),
        }
        charm = example_files()
        self.pytest = [str(world.toolshed.bin(plugins or "tools") / "pytest")]
        ini = world.tox_ini().replace("PROBE_*", "CHARM_PATH")
        ini = ini.replace("set_env =\n", f"set_env =\n    PYTHONPATH = {FAKES}\n")
        if plugins == "operator":
            self.pytest += ["-p", "fake_libjuju"]
        elif not plugins:
            self.pytest += ["-p", "small_juju_plugin"]
            charm[TEST] = SMALL_SUITE
        pytest = " ".join(self.pytest)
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
        """Provide the CI build as a workflow does, by default untracked in the charm's folder."""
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
        state = copy.deepcopy(self._server.state)
        assert state["misuse"] == []
        return state

    def set(self, **values):
        self._server.state.update(values)

    def calls(self, start):
        return [each for each in self.state["calls"] if each.startswith(start)]

    def app(self, name="greeter"):
        return self.state["models"][MODEL]["apps"][name]

    @property
    def leftovers(self):
        """The LXD instances and the folders of parrot's that still exist."""
        folders = (*self.world.folder.glob("parrot-*"), *self.tmp.glob("parrot-*"))
        return [*self.state["instances"], *folders]


class SuiteRuns:
    """A SuiteRunner that starts the cloud's pytest directly, and takes it to have these options."""

    def __init__(self, cloud, options=JUBILANT_1):
        self._cloud, charm = cloud, cloud.world.charm
        os.environ.update(cloud.world.env)
        suite = Suite.find(Charm(charm, "greeter-k8s"), "test_deploy.py")
        info = SuiteInfo(options, sources=sources_of(charm, suite))
        self.allocator = ModelAllocator(Invocation(suite, info, CharmSettings()), cloud.world.env)
        self.runner, self.posargs = SuiteRunner(self.allocator), []

    def start(self, posargs, variables):
        self.posargs.append(posargs)
        world, argv = self._cloud.world, [*self._cloud.pytest, "-pno:pytest-bdd", TEST, *posargs]
        env = world.env | variables | {"PYTHONPATH": f"{FAKES}{os.pathsep}{world.charm}"}
        return process.run(argv, cwd=world.charm, env=env, timeout=120, label="pytest")

    def first(self):
        return self.runner.first(self.start, None)

    def decide(self):
        return self.runner.decide(self.start, None)

    def try_out(self):
        return self.runner.try_out(self.start, None)
