"""A pytest plugin that puts the fake juju behind the real pytest-operator.

pytest-operator reaches a controller through python-libjuju's websocket. Only the three classes
that it takes from there are replaced, and a method that they lack is an error.
"""

import json
import subprocess
from types import SimpleNamespace

from juju.errors import JujuError
from pytest_operator import plugin


def _juju(*args):
    done = subprocess.run(["juju", *map(str, args)], capture_output=True, text=True)
    if done.returncode:
        raise JujuError(done.stderr.strip().removeprefix("ERROR "))
    return done.stdout


class Controller:
    controller_name = "fake"

    async def connect(self, name):
        assert name == self.controller_name

    async def disconnect(self):
        pass

    async def get_cloud(self):
        return "fake"

    async def list_models(self):
        return _juju("models").split()

    async def add_model(self, name, cloud, credential_name=None, config=None):
        _juju("add-model", "--no-switch", name)
        await (model := Model()).connect(name)
        return model

    async def destroy_model(self, name, **_):
        _juju("destroy-model", name, "--no-prompt", "--force")


class Model:
    async def connect(self, name):
        self.name = name.rpartition(":")[2]
        self.info, self.machines = SimpleNamespace(name=self.name), {}
        self._apps()

    async def disconnect(self):
        pass

    async def get_config(self):
        return {}

    async def get_controller(self):
        return Controller()

    async def deploy(self, charm, application_name, resources=None):
        flags = [f"--resource={name}={image}" for name, image in (resources or {}).items()]
        _juju("deploy", "-m", self.name, charm, application_name, *flags)

    async def wait_for_idle(self, apps, status):
        for name in apps:
            state = self._apps()[name]["application-status"]
            if state["current"] != status:
                raise JujuError(f"Unit in {state['current']}: {name}/0")

    @property
    def applications(self):
        async def destroy():
            """The Juju model goes next."""

        return {
            name: SimpleNamespace(
                status_message=app["application-status"].get("message", ""), destroy=destroy
            )
            for name, app in self._apps().items()
        }

    def _apps(self):
        return json.loads(_juju("status", "-m", self.name, "--format", "json"))["applications"]


plugin.Controller, plugin.Model = Controller, Model
plugin.FileJujuData = lambda: SimpleNamespace(current_controller=lambda: "fake", path="unused")
