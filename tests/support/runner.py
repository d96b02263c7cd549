"""Just enough of an Actions runner to execute the shell steps of action.yml as they are written."""

import re
import subprocess
import sys
from pathlib import Path
from unittest import mock

import yaml

from parrot._cli import action
from support import in_process
from support.toolshed import ROOT


class ActionRun:
    def __init__(self, world, inputs, started=lambda step, process: None):
        definition = yaml.safe_load((ROOT / "action.yml").read_text())
        assert inputs.keys() <= definition["inputs"].keys()
        self.values = {"github.token": world.env["GITHUB_TOKEN"]}
        for name, spec in definition["inputs"].items():
            self.values[f"inputs.{name}"] = inputs.get(name) or self.expand(spec.get("default", ""))
        self.code, self.ran, self.log, self.uploaded = 0, [], "", None
        for number, step in enumerate(definition["runs"]["steps"]):
            if self._should_run(step.get("if", "")):
                self.ran.append(step["name"])
                if "uses" in step:
                    self.uploaded = {
                        key: self.expand(str(value)) for key, value in step["with"].items()
                    }
                else:
                    self._shell(world, step, world.folder / f"step{number}", started)
        self.outputs = {
            name: self.expand(spec["value"]) for name, spec in definition["outputs"].items()
        }
        print(self.log)

    def expand(self, text):
        def value(match):
            assert all(re.fullmatch(r"[\w.-]+", name) for name in match[1].split(" || "))
            return next(filter(None, map(self.values.get, match[1].split(" || "))), "")

        return re.sub(r"\$\{\{ (.*?) \}\}", value, text)

    def _should_run(self, condition):
        terms = [term for term in condition.split(" && ") if term]
        tests = (re.fullmatch(r"(\S+) == '(.*)'", term) for term in terms if term != "always()")
        return (self.code == 0 or "always()" in terms) and all(
            self.values.get(t[1]) == t[2] for t in tests
        )

    def _shell(self, world, step, outputs, started):
        assert step["shell"] == "bash" and "${{" not in step["run"]
        outputs.write_text("")
        env = {name: value for name, value in world.env.items() if name != "GITHUB_TOKEN"}
        env |= {
            "GITHUB_ACTION_PATH": str(ROOT),
            "GITHUB_OUTPUT": str(outputs),
            "RUNNER_TEMP": env["TMPDIR"],
        }
        env |= {name: self.expand(value) for name, value in step["env"].items()}
        self.code = self._run(world, step, env, started)
        for line in outputs.read_text().splitlines():
            name, _, value = line.partition("=")
            self.values[f"steps.{step.get('id')}.outputs.{name}"] = value

    def _run(self, world, step, env, started):
        world.use_tox(None)  # a runner has none
        env["PATH"] = f"{Path(sys._base_executable).parent}:{env['PATH']}"  # a runner has a Python
        env["UV_PYTHON_DOWNLOADS"] = "never"
        argv = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen(argv, cwd=world.checkout, env=env, **options) as process:
            started(step, process)
            self.log += process.communicate()[0]
        return process.returncode


class InProcessActionRun(ActionRun):
    """Runs the Python of each step in the test's own process, and so installs nothing."""

    def _run(self, world, step, env, started):
        call = re.search(r'action/main\.py" (\w+)$', step["run"].strip())
        if not call:
            return 0
        with (
            (world.folder / "action.log").open("ab") as log,
            mock.patch.object(in_process, "main", lambda: action.main(call[1])),
        ):
            code = in_process.run_parrot([], world.checkout, env, [log, log])
        self.log += (world.folder / "action.log").read_text()
        (world.folder / "action.log").unlink()
        return code
