"""A pytest plugin with the options of pytest-jubilant 1, which loads in a fraction of its time.

tests/juju/test_frameworks.py runs the real plugins.
"""

import json
import os
import subprocess

import pytest


class Juju:
    def __init__(self, model=None):
        self.model = model

    def __call__(self, command, *args):
        takes_a_model = self.model and command not in ("add-model", "destroy-model", "models")
        argv = ["juju", command, *(["-m", self.model] if takes_a_model else []), *args]
        done = subprocess.run(argv, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return done.stdout

    def apps(self):
        return json.loads(self("status", "--format", "json"))["applications"]

    def message_once_active(self, app, stop_on_error=True):
        status = self.apps()[app]["application-status"]
        if status["current"] == "error" and stop_on_error:
            raise RuntimeError(f"{app} is in error: {status['message']}")
        if status["current"] != "active":
            raise TimeoutError(
                f"timed out waiting: {app} is {status['current']}: {status['message']}"
            )
        return status.get("message", "")


def pytest_addoption(parser):
    parser.addoption("--model")
    parser.addoption("--keep-models", action="store_true")


@pytest.fixture(scope="module")
def juju(pytestconfig):
    juju = Juju(pytestconfig.getoption("--model") or f"temporary-{os.urandom(4).hex()}")
    if juju.model not in juju("models").split():
        juju("add-model", "--no-switch", juju.model)
    yield juju
    if not pytestconfig.getoption("--keep-models"):
        juju("destroy-model", juju.model, "--no-prompt")
