"""A charm that serves a greeting over HTTP."""

import logging
import shlex

import ops

logger = logging.getLogger(__name__)


class GreeterCharm(ops.CharmBase):
    """Keeps the greeter service in line with the config."""

    def __init__(self, framework: ops.Framework):
        super().__init__(framework)
        self.container = self.unit.get_container("greeter")
        framework.observe(self.on.greeter_pebble_ready, self._reconcile)
        framework.observe(self.on.config_changed, self._reconcile)

    def _reconcile(self, _event: ops.EventBase) -> None:
        port = int(self.config["port"])
        if not 0 < port < 65536:
            self.unit.status = ops.BlockedStatus(f"port {port} is out of range")
            return
        if not self.container.can_connect():
            self.unit.status = ops.WaitingStatus("waiting for Pebble")
            return
        # Pebble restarts the service only if the layer has changed.
        self.container.add_layer("greeter", self._layer(port), combine=True)
        self.container.replan()
        self.unit.set_ports(port)
        logger.info("greeter is listening on %d", port)
        self.unit.status = ops.ActiveStatus(f"serving on port {port}")

    def _layer(self, port: int) -> ops.pebble.LayerDict:
        command = ["/http-echo", f"-listen=:{port}", f"-text={self.config['greeting']}"]
        service: ops.pebble.ServiceDict = {
            "override": "replace",
            "startup": "enabled",
            "command": shlex.join(command),
        }
        return {"services": {"greeter": service}}


if __name__ == "__main__":
    ops.main(GreeterCharm)
